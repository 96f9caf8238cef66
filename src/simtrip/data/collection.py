"""A user's folders and table, as training and test samples."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simtrip.data import groups
from simtrip.data.cells import as_text
from simtrip.data.entries import keep_once, list_entries
from simtrip.data.headers import how_to_name
from simtrip.data.layout import Entry
from simtrip.data.matching import match_rows, read_records
from simtrip.data.sample import Sample
from simtrip.data.spelling import composed, fold, match_classes, respell, tidy
from simtrip.data.tables import Row, Table, read_table
from simtrip.errors import UserError, some

__all__ = ["Collection", "gather", "match_classes"]

DICOM_PATIENT = "DICOM patient"


@dataclass(frozen=True)
class Collection:
    train: list[Sample]
    test: list[Sample]
    classes: list[str]
    """Those of the training labels, sorted."""
    unit: str | None
    """What a group is, in words. None when images are taken as independent."""
    by_group: bool
    """Whether each label is its group's, and so need not show in every image."""
    notes: list[str]
    unused: list[Sample]
    """Validation images, where there are test images too."""
    header_ids: set[str | None]
    """The groups that only DICOM headers name. They may identify people."""


def gather(
    images: Any,
    labels: Any = None,
    *,
    unlabelled: Any = (),
    test: Any = None,
    columns: Mapping[str, str] | None = None,
    group_from: str | None = None,
    is_real: Callable[[str], bool] = lambda group: False,
) -> Collection:
    """Find the images, and give each its label, group and split.

    `labels` is a table's path, one label for each image, or a mapping from name to label. `columns` maps a
    role to its header in the table. `group_from` is "folder" or a regular expression on the file name.
    A group that is the only one is taken for an anonymiser's placeholder, unless it `is_real`.
    """
    table = _as_table(labels, columns)
    entries, notes = list_entries(images, unlabelled, test)
    records = read_records(table) if table else []
    by_group = table is not None and table.column("path") is None
    pattern = groups.from_pattern(group_from) if group_from and group_from != "folder" else None
    if pattern and not any(map(pattern, entries)):
        raise UserError(f"--group-from {group_from} matches no file name, such as {entries[0].found.parts[-1]}.")

    if table and by_group:
        chosen = groups.from_folder(set(), anywhere=True) if group_from == "folder" else pattern
        notes += groups.match_groups(table.name, records, entries, chosen)
    elif table:
        notes += match_rows(table, records, entries)
    elif labels is not None:
        _label_in_order(entries, labels)
    from_folders = labels is None or (table is not None and table.column("label") is None)
    notes += _label_by_folder(entries, training_too=from_folders, folder_is_group=group_from == "folder")
    if table and from_folders:
        notes += _check_without_labels(table, entries)
    entries, repeated = keep_once(entries)
    notes += repeated + _settle_validation(entries) + _merge_spellings(entries)

    unit: str | None = _group_header(table)
    if not by_group:
        unit, remarks = groups.assign_groups(entries, _readers(entries, table, group_from, pattern), is_real)
        notes += remarks
    groups.spell_alike(entries)
    train, held_out, unused = ([_sample(e) for e in entries if e.split == part] for part in ("train", "test", "val"))
    classes = sorted({sample.label for sample in train if sample.label})
    if classes and (unknown := sorted({s.label for s in held_out if s.label} - set(classes))):
        notes.append(f"Test classes that training lacks count as wrong: {some(unknown)}.")
    header_ids = {entry.group for entry in entries if entry.named_by == DICOM_PATIENT}
    return Collection(train, held_out, classes, unit, by_group, notes, unused, header_ids)


def _as_table(labels: Any, columns: Mapping[str, str] | None) -> Table | None:
    if isinstance(labels, Table):
        return labels
    if isinstance(labels, str | os.PathLike):
        return read_table(Path(labels), columns)
    if columns:
        raise UserError("Columns were named, but there is no table. Give one with --labels.")
    if isinstance(labels, Mapping):
        pairs = enumerate(labels.items(), 1)
        rows = [Row(line, [str(name), as_text(label)]) for line, (name, label) in pairs]
        return Table("`labels`", ["path", "label"], rows)
    return None


def _label_in_order(entries: Sequence[Entry], labels: Any) -> None:
    own = [entry for entry in entries if entry.given_as == "images"]
    texts = list(map(as_text, labels.tolist() if hasattr(labels, "tolist") else labels))
    if len(texts) != len(own):
        raise UserError(f"There are {len(texts):,} labels for {len(own):,} images. Give one each, or None.")
    for entry, text in zip(own, texts, strict=True):
        entry.label = text if tidy(text) else None


def _label_by_folder(entries: Sequence[Entry], *, training_too: bool, folder_is_group: bool) -> list[str]:
    """Give images their subfolder's class: all of them, or only test images that no row labels."""
    notes = []
    for training in (True, False) if training_too else (False,):
        known = {fold(entry.label) for entry in entries if entry.label and entry.split == "train"}
        for entry in entries:
            if (entry.split == "train") != training or entry.label or not (folder := entry.class_folder):
                continue
            is_group = fold(folder) == fold(entry.group or "") or (folder_is_group and len(entry.folders) == 1)
            if fold(folder) in known or not (is_group or (entry.has_row and not training_too)):
                entry.label = folder
            elif training:
                notes = ["The folders that hold the images are their groups, so they are not classes."]
    return notes


def _check_without_labels(table: Table, entries: Sequence[Entry]) -> list[str]:
    missing = f"{table.name} has no label column among {some(table.header, 12)}"
    if any(entry.label for entry in entries):
        return [f"{missing}, so the subfolders are the classes."]
    if len(table.header) > sum(table.column(role) is not None for role in ("path", "group", "split", "site")):
        raise UserError(f"{missing}. {how_to_name('label')}")
    return []


def _settle_validation(entries: Sequence[Entry]) -> list[str]:
    """Validation images stand in for a missing test set. They never train, so no test set changes a model."""
    validation = [entry for entry in entries if entry.split == "val"]
    if validation and any(entry.split == "test" for entry in entries):
        return [f"Validation images ({len(validation):,}) are not used. To train on them, move them to train."]
    for entry in validation:
        entry.split = "test"
    return [f"Validation images ({len(validation):,}) are the test set."] if validation else []


def _merge_spellings(entries: Sequence[Entry]) -> list[str]:
    merged = respell([e.label for e in entries], (e.label for e in entries if e.split == "train"))
    spellings = defaultdict(set)
    for entry, label in zip(entries, merged, strict=True):
        if entry.label and label:
            spellings[label].add(composed(entry.label))
        entry.label = label
    return [
        f"The labels {some([repr(name) for name in sorted(typed)])} are one class, {label!r}."
        for label, typed in sorted(spellings.items())
        if len(typed) > 1
    ]


def _group_header(table: Table | None) -> str:
    column = table.column("group") if table else None
    return "group" if table is None or column is None else tidy(table.header[column])


def _readers(
    entries: Sequence[Entry], table: Table | None, group_from: str | None, pattern: groups.Reader | None
) -> dict[str, groups.Reader]:
    """The sources of groups, most trusted first, by the name of their unit."""
    labelled = [entry for entry in groups.deciding(entries) if entry.label]
    classes = {fold(entry.label or "") for entry in labelled}
    readers: dict[str, groups.Reader] = {_group_header(table): lambda entry: entry.group}
    if group_from == "folder":
        readers["folder"] = groups.from_only_folder(entries) or groups.from_folder(classes, anywhere=True)
    if pattern:
        readers["file name pattern"] = pattern
    readers[DICOM_PATIENT] = groups.from_dicom
    in_class_folders = [entry for entry in labelled if fold(entry.class_folder or "") in classes]
    nested = {fold(entry.folders[1]) for entry in in_class_folders if len(entry.folders) > 1}
    if not group_from and len(nested) > 1 and len(in_class_folders) > len(labelled) / 2:
        readers.setdefault("folder", groups.from_folder(classes, anywhere=False))
    if not group_from and (as_in_table := groups.from_patient_folders(entries)):
        readers.setdefault("folder", as_in_table)
    return readers


def _sample(entry: Entry) -> Sample:
    return Sample(entry.found.sample.source, entry.name, entry.label, entry.group, entry.columns)
