"""What the exploring commands share: results that draw themselves, and the files that they go to."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from simtrip.data.preprocessing import Crop, as_rgb
from simtrip.data.tables import format_table, write_table
from simtrip.errors import UserError, some
from simtrip.files import check_not_among, replacing
from simtrip.workflows.images import Images

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = (".png", ".svg", ".pdf")
Rows = tuple[list[str], list[list[object]]]


class Drawn(ABC):
    """A result that shows in a notebook, and is saved as PNG, SVG or PDF."""

    @abstractmethod
    def _draw(self) -> Figure: ...

    def save(self, file: str | Path) -> None:
        file = out_file(file, *FIGURES)
        content = self._rendered(file.suffix[1:].lower())
        with replacing(file) as scratch:
            scratch.write_bytes(content)

    def _repr_png_(self) -> bytes | None:
        return self._rendered("png")

    def _rendered(self, kind: str) -> bytes:
        from simtrip.report.figures import rendered

        return rendered(self._draw, kind)


class Tabled(Drawn):
    """A drawn result that is a table too, and is saved as one under `.csv`."""

    @abstractmethod
    def _table(self) -> Rows: ...

    def save(self, file: str | Path) -> None:
        file = out_file(file, *FIGURES, ".csv")
        if file.suffix.lower() == ".csv":
            write_table(file, *self._table())
        else:
            super().save(file)

    def to_csv(self) -> str:
        return format_table(*self._table())

    def to_pandas(self) -> Any:
        import pandas

        header, rows = self._table()
        return pandas.DataFrame(rows, columns=header)


def out_file(out: str | Path, *suffixes: str, inputs: Iterable[object] = ()) -> Path:
    """Checked before any long work. It is never one of the files in `inputs`."""
    file = Path(out).expanduser()
    if file.suffix.lower() not in suffixes or file.is_dir():
        raise UserError(f"--out names a file that ends in one of {some(suffixes)}, not {out}.")
    check_not_among(file, inputs)
    return file


def thumbnail(images: Images, crop: Crop | None, row: int, side: int = 192) -> np.ndarray:
    """RGB in the cropped image's own shape. It comes from the cache, so it is what the encoder saw."""
    left, top, right, bottom = crop or (0, 0, 1, 1)
    shape = images.loaded.original_sizes[row] * (right - left, bottom - top)
    size = np.maximum(shape * side / shape.max(), 1).round().astype(int).tolist()
    return cv2.resize(as_rgb(images.loaded.pixels[row]), size, interpolation=cv2.INTER_AREA)


def group_names(images: Images, keys: Sequence[object]) -> list[str | None]:
    """A name for each image's set, where equal `keys` make a set and None makes none.

    A set takes the name of a group in it, unless there are DICOM files, whose groups may be patients' IDs.
    Otherwise it is named by its first image, so that the sets of two collections never share a name by chance.
    """
    names: dict[object, str] = {}
    if "DICOM" not in images.loaded.formats:
        names = {key: sample.group for key, sample in zip(keys, images.samples, strict=True) if sample.group}
    for row, key in enumerate(keys):
        if key is not None and key not in names:
            content = images.loaded.pixels[row].tobytes() + os.fsencode(images.samples[row].name)
            names[key] = f"set-{hashlib.sha256(content).hexdigest()[:12]}"
    return [names.get(key) for key in keys]
