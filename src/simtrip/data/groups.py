"""Which patient, slide or recording each image belongs to. Only training images decide how that is read."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from simtrip.data.decode import patient_id
from simtrip.data.layout import Entry
from simtrip.data.matching import Record, apply_records
from simtrip.data.spelling import composed, fold, respell
from simtrip.errors import UserError, some
from simtrip.progress import log

Reader = Callable[[Entry], str | None]
"""One way to read an image's group."""


def deciding(entries: Sequence[Entry]) -> Sequence[Entry]:
    """The training images, or all of them if there are only test images."""
    return [entry for entry in entries if entry.split == "train"] or entries


def from_dicom(entry: Entry) -> str | None:
    source = entry.found.sample.source
    return patient_id(source) if isinstance(source, Path) else None


def from_pattern(pattern: str) -> Reader:
    try:
        compiled = re.compile(composed(pattern))
    except re.error as error:
        raise UserError(f"--group-from {pattern} is not `folder` or a regular expression: {error}.") from error

    def read(entry: Entry) -> str | None:
        match = compiled.search(composed(entry.found.parts[-1]))
        return match[min(1, compiled.groups)] if match else None

    return read


def from_folder(classes: set[str], *, anywhere: bool) -> Reader:
    """The folder under the class's folder. With `anywhere`, other images take the folder that holds them."""

    def read(entry: Entry) -> str | None:
        folders, source = entry.folders, entry.found.sample.source
        if folders and fold(folders[0]) in classes:
            return folders[1] if len(folders) > 1 else None
        if anywhere:
            if entry.found.root is None and isinstance(source, Path):
                return source.absolute().parent.name
            return folders[-1] if folders else None
        rest = folders[1:] if entry.classed else folders
        return rest[0] if rest else None

    return read


def from_only_folder(entries: Sequence[Entry]) -> Reader | None:
    """For one patient's folder, given on its own."""
    sources = [entry.found.sample.source for entry in entries]
    parents = {source.parent for source in sources if isinstance(source, Path)}
    if len(parents) != 1:
        return None
    name = parents.pop().absolute().name
    return lambda entry: name


def from_patient_folders(entries: Sequence[Entry]) -> Reader | None:
    """For the layout `patient/image`, if the table's groups show that it is that."""
    train = deciding(entries)
    grouped = [entry for entry in train if entry.group]
    agree = all(list(map(fold, entry.folders)) == [fold(entry.group or "")] for entry in grouped)
    if not agree or len({entry.folders for entry in grouped}) < 2:
        return None
    patients = {entry.folders for entry in train if len(entry.folders) == 1}
    patients -= {(entry.label,) for entry in entries}
    return lambda entry: entry.folders[0] if entry.folders in patients else None


def assign_groups(
    entries: Sequence[Entry], readers: dict[str, Reader], is_real: Callable[[str], bool]
) -> tuple[str | None, list[str]]:
    """Give each entry its group from the first reader that has one. Returns the unit's name, and notes."""
    train = deciding(entries)
    groups: dict[Entry, str] = {}
    used: Counter[str] = Counter()
    notes = []
    for unit, read in readers.items():
        if len(groups) == len(entries):
            break
        ids = {entry: found for entry in entries if (found := read(entry)) and fold(found)}
        judges = train if any(entry in ids for entry in train) else entries
        counts = Counter(fold(ids[entry]) for entry in judges if entry in ids)
        if len(counts) == 1 and counts.total() > len(judges) / 2 and not is_real(*counts):
            ids = {entry: found for entry, found in ids.items() if fold(found) not in counts}
            notes.append(f"Every image with a {unit} has the same one, so it is not used as a group.")
        # A patient whom the table names on some images keeps that name on the others.
        known: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for entry in train:
            if entry in ids and entry in groups:
                known[fold(ids[entry])][fold(groups[entry])] = groups[entry]
        used[unit] = sum(entry in ids and entry not in groups for entry in train)
        for entry, found in ids.items():
            names = list(known.get(fold(found), {}).values())
            if entry not in groups:
                groups[entry], entry.named_by = (names[0], None) if len(names) == 1 else (found, unit)
    for entry in entries:
        entry.group = groups.get(entry)
    if used.total() and (alone := sum(entry.group is None for entry in train)):
        notes.append(f"Images with no group ({alone:,}) are each taken as independent.")
    return next((unit for unit, count in used.items() if count), None), notes


def spell_alike(entries: Sequence[Entry]) -> None:
    spelled = respell([entry.group for entry in entries], (entry.group for entry in deciding(entries)))
    for entry, group in zip(entries, spelled, strict=True):
        entry.group = group


def match_groups(table: str, records: Sequence[Record], entries: Sequence[Entry], chosen: Reader | None) -> list[str]:
    """Apply a table of groups to the images of each. Returns notes on what matches nothing."""
    rows_of: defaultdict[str, list[Record]] = defaultdict(list)
    for record in records:
        rows_of[fold(record.group)].append(record)
    rows_of.pop("", None)
    train = deciding(entries)
    read = chosen or _where_ids_are(table, train, set(rows_of))
    matched = set()
    rowless: dict[str, str] = {}
    for entry in entries:
        entry.group = read(entry)
        if (key := fold(entry.group or "")) in rows_of:
            apply_records(entry, rows_of[key], f"{table} gives the group {entry.group}")
            matched.add(key)
        elif key:
            rowless.setdefault(key, entry.name)
    unmatched = [record for record in records if fold(record.group) not in matched]
    if not matched:
        examples = some([record.group for record in records], 3)
        raise UserError(
            f"{table} has no path column, and its groups ({examples}) match "
            "no folder, file name or DICOM patient. Add a `path` column, or give --group-from a pattern that "
            "finds the group in each file's name."
        )
    notes = []
    # Notes go into the report, so they name lines and files, and the identifiers go only to the terminal.
    if unmatched:
        log.warning("No image belongs to %s.", some([record.group or "a blank group" for record in unmatched]))
        lines = some([record.line for record in unmatched], 20)
        notes.append(f"Rows whose group has no image ({len(unmatched):,}): line {lines}.")
    if rowless:
        notes.append(f"Groups with no row ({len(rowless):,}): those of {some(list(rowless.values()), 20)}.")
    return notes


def _where_ids_are(table: str, train: Sequence[Entry], ids: set[str]) -> Reader:
    def named_folder(entry: Entry) -> str | None:
        return next((folder for folder in reversed(entry.folders) if fold(folder) in ids), None)

    depths = Counter(entry.folders.index(name) for entry in train if (name := named_folder(entry)))
    depth = max(depths, key=depths.__getitem__, default=0)

    def folder(entry: Entry) -> str | None:
        return named_folder(entry) or (entry.folders[depth] if depth < len(entry.folders) else None)

    def file(entry: Entry) -> str | None:
        return Path(entry.found.parts[-1]).stem

    readers: list[Reader] = [lambda entry: entry.group, cache(from_dicom), folder, file]
    found = {read: [key for entry in train if (key := fold(read(entry) or "")) in ids] for read in readers}
    best = max(found, key=lambda read: len(found[read]))
    # Files named 1, 2, 3 in every patient's folder would fit a table of numbered patients.
    if best is file and len(set(found[file])) < len(found[file]) and sum(map(bool, found.values())) > 1:
        raise UserError(
            f"The groups of {table} match folders or DICOM patients, and also file names that recur. "
            "Say which is meant: add --group-from folder, or a pattern that finds the group in each file's name."
        )
    return best
