"""Which column of a table is which."""

import re
from collections.abc import Mapping, Sequence

from simtrip.data.spelling import fold
from simtrip.errors import UserError, some

_NAMES = {
    "path": "path filepath imagepath imgpath filename imagefilename imagefile file fname imagename "
    "imgname image img imageid imgid",
    "label": "label labels class classname classlabel diagnosis dx category target",
    "group": "group groupid patientid patient subjectid subject caseid case lesionid slideid slide "
    "recording videoid video",
    "split": "split partition subset set",
    "site": "site siteid hospital centre center institution clinic",
}
ALIASES = {role: names.split() for role, names in _NAMES.items()}
"""The headers that mean each role, best first: a patient is a safer group than their lesions or slides."""
VAGUE_PATHS = ["id", "name"]
"""These name the images only in a table with no group column."""


def find_column(header: Sequence[str], role: str, named: Mapping[str, str]) -> int | None:
    """The position of the column that plays `role`. `named` holds the user's own choices."""
    keys = [_key(name) for name in header]
    taken = {_key(name) for other, name in named.items() if other != role}
    if role in named:
        wanted = [_key(named[role])]
    else:
        vague = role == "path" and find_column(header, "group", named) is None
        wanted = [key for key in ALIASES[role] + (VAGUE_PATHS if vague else []) if key not in taken]
    present = [key for key in wanted if key in keys]
    if not present:
        if role in named:
            raise UserError(f"The table has no column {named[role]!r}. Its columns are {some(header, 12)}.")
        return None
    rivals = present if role == "label" and present[0] != "label" else present[:1]
    columns = [column for column, key in enumerate(keys) if key in rivals]
    if len(columns) > 1:
        raise UserError(
            f"The columns {some([repr(header[column]) for column in columns])} could each be the {role}. "
            f"{how_to_name(role)}"
        )
    return columns[0]


def count_roles(cells: Sequence[str], named: Mapping[str, str]) -> int:
    """How many roles these cells would name, if they were the header."""
    keys = set(map(_key, cells))
    known = ALIASES | {"path": ALIASES["path"] + VAGUE_PATHS}
    known |= {role: [_key(name)] for role, name in named.items()}
    return sum(not keys.isdisjoint(names) for names in known.values())


def check_roles(named: Mapping[str, str]) -> None:
    if unknown := [role for role in named if role not in ALIASES]:
        raise UserError(f"{unknown[0]!r} is not a role that a column can have. Use {', '.join(ALIASES)}.")


def how_to_name(role: str) -> str:
    return f"Head just one column `{role}`, or name it with --column {role}=HEADER."


def _key(name: str) -> str:
    return re.sub(r"[_.:*-]", "", fold(name))
