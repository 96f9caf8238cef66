"""Which image each row of a label table means."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from simtrip.data.headers import how_to_name
from simtrip.data.layout import SPLITS, Entry
from simtrip.data.spelling import composed, fold, tidy
from simtrip.data.tables import Table
from simtrip.errors import UserError, some

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Record:
    """A row by its roles. What is blank or absent is empty."""

    line: int
    path: str
    label: str
    group: str
    split: str
    columns: dict[str, str]


def read_records(table: Table) -> list[Record]:
    path, label, group, split, site = map(table.column, ["path", "label", "group", "split", "site"])
    if path is None and (group is None or label is None):
        role = "path" if group is None else "label"
        raise UserError(f"{table.name} has no {role} column among {some(table.header, 12)}. {how_to_name(role)}")
    others = {tidy(name).lower(): at for at, name in enumerate(table.header) if at not in (path, label, group)}
    others.pop("", None)
    if site is not None:
        others["site"] = site
    records = []
    for line, cells in table.rows:
        *texts, side = (cells[at] if at is not None and tidy(cells[at]) else "" for at in (path, label, group, split))
        if side and fold(side) not in SPLITS:
            raise UserError(f"{table.name} has the split {side!r} on line {line}. Use train, test or a blank.")
        columns = {name: tidy(cells[at]) for name, at in others.items()}
        records.append(Record(line, texts[0].strip(), texts[1], texts[2], SPLITS.get(fold(side), ""), columns))
    return records


def apply_records(entry: Entry, records: Sequence[Record], subject: str) -> None:
    """Give an entry what its rows say. They may repeat or complete each other, but not disagree."""
    label, group, split = (_agreed(records, role, subject) for role in ("label", "group", "split"))
    entry.label, entry.group, entry.has_row = label or entry.label, group or entry.group, True
    if split and entry.given_as != "test":
        entry.split = split
    for record in records:
        entry.columns |= {name: cell for name, cell in record.columns.items() if not entry.columns.get(name)}


def match_rows(table: Table, records: Sequence[Record], entries: Sequence[Entry]) -> list[str]:
    """Apply each row to the image that its path names. Returns notes on the rows that name none."""
    index = _Index(entries)
    rows_of: defaultdict[object, list[Record]] = defaultdict(list)
    unmatched = []
    for record in records:
        matches = index.best(record)
        if len({entry.identity for entry in matches}) > 1:
            lines = [other.line for other in records if other.path == record.path]
            raise UserError(
                f"{record.path!r}, on line {some(lines)} of {table.name}, matches several files: "
                f"{some([entry.name for entry in matches])}. Give its folder and extension too."
            )
        if matches:
            rows_of[matches[0].identity].append(record)
        else:
            unmatched.append(f"line {record.line} ({record.path or 'no path'})")
    if records and not rows_of:
        raise UserError(
            f"{table.name} names no existing image: {some(unmatched, 3)}. "
            f"Give paths from the image folder, such as {'/'.join(entries[0].found.parts)}."
        )
    for entry in entries:
        if entry.identity in rows_of:
            apply_records(entry, rows_of[entry.identity], f"{table.name} gives {entry.name}")
    return [f"Rows that name no image ({len(unmatched):,}): {some(unmatched)}."] if unmatched else []


def _agreed(records: Sequence[Record], role: str, subject: str) -> str | None:
    given = [(getattr(record, role), record.line) for record in records if getattr(record, role)]
    if len(given) > 1 and len({fold(value) for value, _ in given}) > 1:
        firsts = dict(reversed(given))
        rows = [f"{value!r} on line {firsts[value]}" for value in sorted(firsts, key=firsts.__getitem__)]
        raise UserError(f"{subject} more than one {role}: {some(rows)}. Keep one.")
    return given[0][0] if given else None


class _Index:
    """Images by the ends of their paths, with and without the extension."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.whole: defaultdict[Parts, list[Entry]] = defaultdict(list)
        self.ends: defaultdict[Parts, list[Entry]] = defaultdict(list)
        self.above = cache(lambda folder: _key(os.path.abspath(folder)))  # noqa: PTH100 (links stay as typed)
        for entry in entries:
            *folders, file = _key("/".join(entry.found.parts)) or ("",)
            for name in {file, file.rpartition(".")[0] or file}:
                parts = (*folders, name)
                self.whole[parts].append(entry)
                for start in range(1, len(parts)):
                    self.ends[parts[start:]].append(entry)

    def best(self, record: Record) -> list[Entry]:
        """The entries that fit a row best: several if it is ambiguous."""
        parts = _key(record.path)
        candidates = [(entry, len(parts), False) for entry in self.ends.get(parts, ())]
        for start in range(len(parts)):
            for entry in self.whole.get(parts[start:], ()):
                # The row may start above the image folder, or on another machine.
                shared = _shared_end(parts[:start], self._folders_above(entry))
                names_test = start and not shared and SPLITS.get(parts[start - 1], "train") != "train"
                if not names_test or entry.given_as == "test":
                    candidates.append((entry, len(parts) - start + shared, start == 0))
        if len(candidates) < 2:
            return [entry for entry, _, _ in candidates]
        typed = composed(record.path).replace("\\", "/")
        ranks = []
        for entry, length, exact in candidates:
            path = composed("/".join(entry.found.parts))
            same_case = any(a.endswith(b) for a, b in [(typed, path), (path, typed)])
            ranks.append((length, entry.split == record.split, entry.given_as == "images", exact, same_case))
        top = max(ranks)
        return [entry for (entry, _, _), rank in zip(candidates, ranks, strict=True) if rank == top]

    def _folders_above(self, entry: Entry) -> Parts:
        source = entry.found.sample.source
        return self.above(entry.found.root or source.parent) if isinstance(source, Path) else ()


def _key(path: str) -> Parts:
    return tuple(part for part in map(tidy, re.split(r"[\\/]", path.casefold())) if part not in ("", "."))


def _shared_end(one: Parts, other: Parts) -> int:
    pairs = list(zip(reversed(one), reversed(other), strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(pairs))
