"""A label table that people type in, and that commands add rows to without losing a cell."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from simtrip.data.headers import find_column, how_to_name
from simtrip.data.tables import Row, Table, read_table, write_table
from simtrip.errors import UserError

ROLES = ("path", "label", "group", "split", "site")
Cells = dict[str, str]
"""A row, by each column's role or else its header in lower case."""


class LabelSheet:
    def __init__(self, file: Path | None, columns: Mapping[str, str] | None = None) -> None:
        self.file, self.columns = file, dict(columns or {})
        self.header: dict[str, str] = {}
        self.rows: list[Cells] = []
        self._sources: list[Path] = []
        self._found = self._content()
        if self._found.startswith(b"PK\x03\x04"):
            raise UserError(
                f"{file} is a workbook, and rewriting it would drop its formulas and other sheets. "
                "Give it as --labels, and a new file as --out."
            )

    def take(self, path: Path) -> None:
        """Adds a table's rows. One that repeats an earlier table's row completes it, unless they disagree."""
        table, earlier = read_table(path, self.columns), defaultdict(list)
        if table.column("path") is None:
            raise UserError(f"{path} has no path column, so images cannot be added to it. {how_to_name('path')}")
        keys = _keys(table)
        self.header |= {key: name for key, name in zip(keys, table.header, strict=True) if key not in self.header}
        self._sources.append(path)
        for row in self.rows:
            earlier[row["path"]].append(row)
        for _, cells in table.rows:
            new = {key: cell for key, cell in zip(keys, cells, strict=True) if cell.strip() or key == "path"}
            same = next((row for row in earlier[new["path"]] if row | new == new | row), None)
            if same is None:
                self.rows.append(new)
            else:
                same |= new

    def take_own(self) -> None:
        if self.file and self._found and not any(map(self.file.samefile, self._sources)):
            self.take(self.file)

    def add(self, cells: Cells) -> Cells:
        self.require(*cells)
        self.rows.append(cells)
        return cells

    def require(self, *keys: str) -> None:
        self.header |= {key: key for key in keys if key not in self.header}

    def move_last(self, rows: Sequence[Cells]) -> None:
        moved = set(map(id, rows))
        self.rows = [*(row for row in self.rows if id(row) not in moved), *rows]

    def table(self) -> Table:
        rows = [Row(line, [row.get(key, "") for key in self.header]) for line, row in enumerate(self.rows, 2)]
        named = {role: self.header[role] for role in ROLES if role in self.header}
        return Table(" with ".join(map(str, self._sources)) or "`labels`", list(self.header.values()), rows, named)

    def save(self) -> None:
        assert self.file
        if self._content() != self._found:
            raise UserError(f"{self.file} was changed while this ran, and is left as it is. Repeat the command.")
        if find_column(list(self.header.values()), "path", self.columns) is None:
            self.header["path"] = "path"  # Beside a group column, `name` or `id` would not be taken for it.
        table = self.table()
        write_table(self.file, table.header, (row.cells for row in table.rows))

    def _content(self) -> bytes:
        return self.file.read_bytes() if self.file and self.file.exists() else b""


def _keys(table: Table) -> list[str]:
    roles, seen = {table.column(role): role for role in ROLES}, Counter(ROLES)
    keys = []
    for at, name in enumerate(header.strip().lower() for header in table.header):
        keys.append(roles.get(at) or (f"{name} {seen[name]}" if seen[name] else name))
        seen[name] += 1
    return keys
