"""The column of a label table that says how each image came to be labelled."""

from collections.abc import Iterable, Mapping

from simtrip.data.spelling import fold

SUGGESTED, RANDOM, CONFIRMED = "suggested", "random", "confirmed guess"
ORIGIN, SIMTRIP_ORIGIN = "origin", "simtrip origin"
"""The column's header; the second where the user has an `origin` of their own, such as a tissue's."""

_ORIGINS = {fold(origin): origin for origin in (SUGGESTED, RANDOM, CONFIRMED)}


def origin_of(cells: Mapping[str, str]) -> str:
    """Empty for a label of the user's own choosing."""
    return _ORIGINS.get(fold(cells.get(SIMTRIP_ORIGIN) or cells.get(ORIGIN, "")), "")


def origin_column(rows: Iterable[Mapping[str, str]]) -> str:
    """The header under which origins overwrite nothing of the user's."""
    taken = any(SIMTRIP_ORIGIN in cells or fold(cells.get(ORIGIN, "")) not in ("", *_ORIGINS) for cells in rows)
    return SIMTRIP_ORIGIN if taken else ORIGIN
