"""Tables as spreadsheets save and open them: CSV, TSV and xlsx."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from simtrip.data.cells import as_text, escape, unescape
from simtrip.data.headers import check_roles, count_roles, find_column
from simtrip.errors import UserError, some
from simtrip.files import replacing
from simtrip.progress import log

HEADER_WITHIN = 30
"""How many rows are searched for the header, which may be under a title."""
DELIMITERS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


class Row(NamedTuple):
    line: int
    """Where it starts in the file, from 1."""
    cells: list[str]
    """As typed, one for each column of the header."""


@dataclass(frozen=True)
class Table:
    name: str
    """What messages call it."""
    header: list[str]
    rows: list[Row]
    named: Mapping[str, str] = field(default_factory=dict)

    def column(self, role: str) -> int | None:
        """The position of the path, label, group, split or site column."""
        return find_column(self.header, role, self.named)


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]], delimiter: str = ",") -> str:
    """The table as CSV, each line ended by a line feed."""
    lines = []
    for row in chain([header], rows):
        line = io.StringIO()
        # The writer quotes a cell's own line breaks only if they are in its line ending, so that stays CR LF.
        csv.writer(line, delimiter=delimiter).writerow([escape(as_text(value)) for value in row])
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines)


def write_table(path: Path | str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV, or by the suffix TSV or xlsx, whole or not at all."""
    suffix = Path(path).suffix.lower()
    with replacing(Path(path)) as scratch:
        if suffix == ".xlsx":
            from simtrip.data.workbooks import write_workbook

            write_workbook(scratch, chain([header], rows))
        else:
            text = format_table(header, rows, "\t" if suffix == ".tsv" else ",")
            scratch.write_bytes(text.encode("utf-8-sig", errors="replace"))


def read_table(path: Path | str, columns: Mapping[str, str] | None = None) -> Table:
    """Every row under the header that is not blank, as text. `columns` maps a role to its header."""
    path, named = Path(path).expanduser(), dict(columns or {})
    check_roles(named)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read the table {path}: {error.strerror}. Check the path.") from error
    parse = _parse_workbook if content.startswith(b"PK\x03\x04") else _parse_text
    rows = parse(path, content, named)
    if not rows:
        raise UserError(f"{path} is empty. Give it the columns `path` and `label`.")
    top = max(range(min(len(rows), HEADER_WITHIN)), key=lambda row: _likeness(rows[row], named))
    header, body = rows[top].cells, rows[top + 1 :]
    if long := [row.line for row in body if any(map(str.strip, row.cells[len(header) :]))]:
        raise UserError(
            f"{path} has more cells than headers on line {some(long)}. "
            "Give each column a header, and put quotes around a cell that holds the separator."
        )
    padding = [""] * len(header)
    return Table(str(path), header, [Row(line, (cells + padding)[: len(header)]) for line, cells in body], named)


def _parse_text(path: Path, content: bytes, named: Mapping[str, str]) -> list[Row]:
    from charset_normalizer import from_bytes

    # File names and codes look like noise to the detector, so it neither refuses them nor overrules UTF-8.
    matches = from_bytes(content, cp_isolation=ENCODINGS, threshold=100, preemptive_behaviour=False)
    match = max(matches, key=lambda match: match.encoding == "utf_8", default=None)
    if match is None or "\0" in (text := str(match)):
        raise UserError(f"{path} is not a table that can be read. Save it as CSV UTF-8 or as .xlsx.")
    head = list(islice(io.StringIO(text, newline=""), 10 * HEADER_WITHIN))
    order = "\t" + DELIMITERS if path.suffix.lower() == ".tsv" else DELIMITERS
    delimiter = max(order, key=lambda d: _best_likeness(_split(path, head, d, strict=False), named))
    return _split(path, io.StringIO(text, newline=""), delimiter, strict=True)


def _split(path: Path, lines: Iterable[str], delimiter: str, *, strict: bool) -> list[Row]:
    reader = csv.reader(lines, delimiter=delimiter, strict=strict)
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise UserError(f"{path} cannot be read from line {line} ({error}). Check its quotes.") from error
    return _filled(rows)


def _parse_workbook(path: Path, content: bytes, named: Mapping[str, str]) -> list[Row]:
    from simtrip.data.workbooks import read_workbook

    sheets = {title: _filled(enumerate(rows, 1)) for title, rows in read_workbook(path, content).items()}
    best = max(sheets, key=lambda title: _best_likeness(sheets[title], named), default="")
    if others := [title for title, rows in sheets.items() if rows and title != best]:
        log.warning("Read the sheet %s of %s, and not %s.", best, path, some(others))
    return sheets.get(best, [])


def _filled(rows: Iterable[tuple[int, list[str]]]) -> list[Row]:
    return [Row(line, list(map(unescape, cells))) for line, cells in rows if any(map(str.strip, cells))]


def _likeness(row: Row, named: Mapping[str, str]) -> tuple[int, bool]:
    """How much a row looks like the header."""
    return count_roles(row.cells, named), sum(bool(cell.strip()) for cell in row.cells) > 1


def _best_likeness(rows: list[Row], named: Mapping[str, str]) -> tuple[int, bool]:
    return max((_likeness(row, named) for row in rows[:HEADER_WITHIN]), default=(-1, False))
