"""What an image's folders say about it: its split, and the folders that may be its class and group."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from simtrip.data.finding import Found
from simtrip.data.spelling import fold

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
UNLABELLED = {"unlabelled", "unlabeled"}

Folders = tuple[str, ...]


@dataclass(eq=False)
class Entry:
    """An image while its label, group and split are being worked out."""

    found: Found
    given_as: Literal["images", "unlabelled", "test"]
    identity: object
    """The same for two entries that reach one file."""
    split: str = "train"
    folders: Folders = ()
    """Those between the root, or the split's folder, and the image."""
    classed: bool = True
    """Whether the first of `folders` may be its class."""
    label: str | None = None
    group: str | None = None
    named_by: str | None = None
    """Where its group's name was read."""
    columns: dict[str, str] = field(default_factory=dict)
    has_row: bool = False

    @property
    def name(self) -> str:
        return self.found.sample.name

    @property
    def class_folder(self) -> str | None:
        return self.folders[0] if self.classed and self.folders else None


def read_layout(entries: Sequence[Entry]) -> list[str]:
    """Set the split and folders of entries that share a root. Returns notes on what was recognised."""
    paths = {entry.found.parts[:-1] for entry in entries}
    markers = _split_folders(paths) if entries[0].given_as == "images" else {}
    has_train = "train" in markers.values()
    read = {path: _read_path(path, markers) for path in paths}
    strays = 0
    for entry in entries:
        split, folders = read[entry.found.parts[:-1]]
        entry.split = split or entry.split
        entry.folders = folders
        if folders and fold(folders[0]) in UNLABELLED:
            entry.folders, entry.classed = folders[1:], False
        elif has_train and not split:
            entry.classed = False
            strays += 1
    names = sorted({f"{marker[-1]}/" for marker in markers})
    notes = [f"The folders {', '.join(names)} were read as splits, not as classes."] if names else []
    if strays:
        notes.append(f"Images outside those folders ({strays:,}) take no class from their folder.")
    return notes


def _split_folders(paths: set[Folders]) -> dict[Folders, str]:
    """The folders that hold a split. Among classes, one named `train` or `test` is just another class."""
    children: defaultdict[Folders, set[str]] = defaultdict(set)
    for path in paths:
        for depth, name in enumerate(path):
            if fold(name) not in UNLABELLED:
                children[path[:depth]].add(name)
    markers = {}
    for parent, names in children.items():
        splits = {name: SPLITS[fold(name)] for name in names if fold(name) in SPLITS}
        others = {fold(name) for name in names - splits.keys()}
        paired = "train" in splits.values() and len(set(splits.values())) > 1
        for name, split in splits.items():
            repeats_classes = not others.isdisjoint(map(fold, children.get((*parent, name), ())))
            if paired or not others or repeats_classes:
                markers[*parent, name] = split
    return markers


def _read_path(path: Folders, markers: dict[Folders, str]) -> tuple[str | None, Folders]:
    split = None
    for depth in range(len(path)):
        if split := markers.get(path[: depth + 1]):
            path = path[depth + 1 :] or path[:depth]  # train/class, or class/train
            break
    # Unpacking an archive often leaves class/class.
    return split, path[1:] if len(path) > 1 and path[0] == path[1] else path
