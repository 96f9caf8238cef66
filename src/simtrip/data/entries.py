"""Everything that was passed as images, unlabelled images and test images, with each file counted once."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from simtrip.data.finding import Found, flatten, locate
from simtrip.data.layout import SPLITS, Entry, read_layout
from simtrip.data.spelling import fold
from simtrip.errors import UserError, some


def list_entries(images: Any, unlabelled: Any, test: Any) -> tuple[list[Entry], list[str]]:
    """An entry for each way that an image is reached, with what its folders say, and notes."""
    real = cache(os.path.realpath)
    items, extras = list(flatten(images)), list(flatten(() if unlabelled is None else unlabelled))
    found, others = locate(items)
    if len(items) == 1:
        found = [replace(one, sample=replace(one.sample, name="/".join(one.parts))) for one in found]
    own = [Entry(one, "images", _identity(one, real)) for one in found]
    spare, held_out = [], []
    if extras:
        found, more = locate(extras, "unlabelled/")
        spare = [Entry(one, "unlabelled", _identity(one, real), classed=False) for one in found]
        others += more
    if test is not None:
        found, more = locate(test, "test/")
        held_out = [Entry(one, "test", _identity(one, real), split="test") for one in found]
        others += more

    tested = {entry.identity for entry in held_out}
    if all(entry.identity in tested for entry in own):
        raise UserError("Every image is also a test image. Give --test a folder of other images.")
    # An --unlabelled folder inside the image folder is not a class.
    roots = {real(entry.found.root) for entry in own if entry.found.root}
    inner = {
        root
        for root in {entry.found.root for entry in spare}
        if root and not roots.isdisjoint(map(str, Path(real(root)).parents))
    }
    moved = {entry.identity for entry in spare if entry.found.root in inner}
    own = [entry for entry in own if entry.identity not in moved]
    for entry in own:
        if entry.identity in tested:
            entry.split, entry.classed = "test", False
    for entry in own + spare + held_out:
        sample = entry.found.sample
        entry.label, entry.group, entry.columns = sample.label, sample.group, dict(sample.columns)

    notes = []
    # Nor is a --test folder, though one named test/ still shows that train/ beside it is a split.
    shown = [entry for entry in own if entry.classed or fold(entry.found.parts[0]) in SPLITS]
    laid_out = shown + spare + held_out
    for _, together in groupby(laid_out, lambda entry: (entry.given_as, entry.found.root)):
        notes += read_layout(list(together))
    if others := list(dict.fromkeys(others)):
        notes.append(f"Files that are not images were passed over ({len(others):,}): {some(others, 3)}.")
    return own + spare + held_out, notes


def keep_once(entries: Sequence[Entry]) -> tuple[list[Entry], list[str]]:
    """One entry for each file. A file that is held out by any route is held out."""
    routes: dict[object, list[Entry]] = {}
    for entry in entries:
        routes.setdefault(entry.identity, []).append(entry)
    kept = set()
    for same in routes.values():
        best = max(same, key=lambda e: (e.given_as == "test", e.split != "train", e.label is not None))
        rivals = [e for e in same if e.label and (e.split, e.given_as) == (best.split, best.given_as)]
        if len(rivals) > 1 and len({fold(entry.label or "") for entry in rivals}) > 1:
            names = [f"{entry.name} ({entry.label})" for entry in rivals]
            raise UserError(f"{some(names)} are one file with more than one label. Keep one.")
        kept.add(best)
    repeated = [same[0].name for same in routes.values() if len(same) > 1]
    note = f"Files reached twice ({len(repeated):,}) count once, as test images if either way says so"
    return [entry for entry in entries if entry in kept], [f"{note}: {some(repeated, 3)}."] if repeated else []


def _identity(found: Found, real: Callable[[Path], str]) -> object:
    source = found.sample.source
    if not isinstance(source, Path):
        return found
    linked = os.path.islink(source)  # noqa: PTH114 (never raises)
    return os.path.normcase(real(source) if linked else Path(real(source.parent), source.name))
