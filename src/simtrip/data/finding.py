"""Finding the images in whatever a user passes: files, folders, pixels in memory."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from simtrip.data.decode import is_image
from simtrip.data.sample import Sample
from simtrip.data.spelling import composed
from simtrip.errors import UserError, some
from simtrip.progress import log

JUNK = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}


@dataclass(frozen=True, eq=False)
class Found:
    sample: Sample
    root: Path | None
    """The folder that was searched, or None for an image that was given by itself."""
    parts: tuple[str, ...]
    """Its path from that folder."""


def as_samples(images: Any) -> list[Sample]:
    """One sample for each image in a path, PIL image, bytes, array or sample, or in an iterable of them."""
    return [found.sample for found in locate(images)[0]]


def locate(images: Any, prefix: str = "") -> tuple[list[Found], list[str]]:
    """The images, and the names of the other files beside them. `prefix` starts in-memory images' names."""
    found: list[Found] = []
    others: list[str] = []
    for item in flatten(images):
        if not isinstance(item, Path):
            sample = item if isinstance(item, Sample) else Sample(item, f"{prefix}{len(found)}")
            found.append(Found(sample, None, (sample.name,)))
        elif (path := item.expanduser()).is_dir():
            inside, passed_over = scan(path)
            names = [item.joinpath(*parts).as_posix() for parts in passed_over]
            if not inside:
                holds = f"It holds only {some(names, 3)}. " if names else ""
                raise UserError(f"There are no images in {item}. {holds}Give the folder that holds them.")
            others += names
            for parts in inside:
                sample = Sample(path.joinpath(*parts), item.joinpath(*parts).as_posix())
                found.append(Found(sample, path, parts))
        elif path.exists():
            found.append(Found(Sample(path, item.as_posix()), None, (path.name,)))
        else:
            raise UserError(f"There is no file or folder {item}. Check the path.")
    if not found:
        raise UserError("No images were given. Give a folder, files, PIL images or arrays.")
    return found, others


def flatten(images: Any) -> Iterator[Path | bytes | Image.Image | np.ndarray | Sample]:
    """Each single image or path in `images`."""
    if isinstance(images, str | os.PathLike):
        yield Path(images)
    elif isinstance(images, bytes | Image.Image | Sample) or (isinstance(images, np.ndarray) and images.ndim in (2, 3)):
        yield images
    elif isinstance(images, Iterable) and getattr(images, "ndim", 1) in (1, 4):
        for item in images:
            yield from flatten(item)
    else:
        raise UserError(
            f"A value of type {type(images).__name__} is not an image. Give paths, PIL images, bytes, "
            "or NumPy arrays shaped H × W, H × W × C or N × H × W × C."
        )


def scan(root: Path) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    """The images and the other files under `root`, as paths from it."""
    images, others = [], []
    top = root.resolve()
    # A link to a folder above the root is a loop too, and would bring in the root's neighbours.
    visited = set(top.parents)
    waiting: deque[tuple[str, ...]] = deque([()])
    while waiting:
        parts = waiting.popleft()
        folder = root.joinpath(*parts)
        if (real := folder.resolve()) in visited:
            continue
        visited.add(real)
        entries = _entries(folder)
        if parts and any(entry.name == "recipe.toml" for entry in entries):
            continue
        for entry in entries:
            inner, path = (*parts, entry.name), Path(entry.path)
            linked = entry.is_symlink()
            if os.path.isdir(entry) if linked else entry.is_dir():  # noqa: PTH112 (never raises on a bad link)
                # Links wait until last, so that a folder is found under its own name.
                (waiting.append if linked else waiting.appendleft)(inner)
            elif (linked or entry.is_file()) and is_image(path):
                images.append(inner)
            else:
                others.append(inner)
    return sorted(images, key=_order), sorted(others, key=_order)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            shown = [e for e in listing if not e.name.startswith(".") and e.name.lower() not in JUNK]
    except OSError as error:
        log.warning("Skipped the folder %s: %s.", folder, error.strerror)
        return []
    return sorted(shown, key=lambda entry: composed(entry.name))


def _order(parts: tuple[str, ...]) -> tuple[list[str], tuple[str, ...]]:
    return [composed(part) for part in parts], parts
