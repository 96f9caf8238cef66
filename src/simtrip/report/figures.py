"""Maps and contact sheets, as PNG, SVG or PDF."""

import io
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePath

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from simtrip.data.spelling import printable
from simtrip.report.palette import DISTINCT, GREY, style
from simtrip.report.pictures import Tile

CJK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei"),
    *("PingFang SC", "Hiragino Sans GB", "Arial Unicode MS"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
)
CELL, CAPTION, GAP = 1.5, 0.5, 0.08
"""In inches."""


def rendered(draw: Callable[[], Figure], kind: str) -> bytes:
    """Names are never read as formulas, and fall back on the system's fonts for Chinese, Japanese and Korean."""
    installed = get_font_names()
    fonts = ["DejaVu Sans", *(name for name in CJK_FONTS if name in installed)]
    file = io.BytesIO()
    with matplotlib.rc_context({"font.family": fonts, "font.size": 8, "text.parse_math": False, "text.usetex": False}):
        draw().savefig(file, format=kind, dpi=150, bbox_inches="tight", facecolor="white")
    return file.getvalue()


def sheet(rows: Sequence[Sequence[Tile]]) -> Figure:
    width, height = max(map(len, rows)) * (CELL + GAP), len(rows) * (CELL + CAPTION)
    figure = Figure((width, height))
    for line, tiles in enumerate(rows):
        for column, tile in enumerate(tiles):
            left, bottom = column * (CELL + GAP), height - line * (CELL + CAPTION) - CELL
            axes = figure.add_axes((left / width, bottom / height, CELL / width, CELL / height), anchor="S")
            axes.imshow(tile.rgb)
            axes.set_axis_off()
            lines = [_shortened(text, 23) for text in [*tile.caption.split("\n"), PurePath(tile.name).name]]
            figure.text((left + CELL / 2) / width, (bottom - 0.04) / height, "\n".join(lines), ha="center", va="top")
    return figure


def picture(rgb: np.ndarray) -> Figure:
    figure = Figure((rgb.shape[1] / 150, rgb.shape[0] / 150))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(rgb, interpolation="none")
    axes.set_axis_off()
    return figure


def scatter(points: np.ndarray, values: Sequence[str | None], title: str) -> Figure:
    """Points by their value. Those with none are grey, as are the rarest when the styles run out."""
    figure = Figure((7, 7))
    axes = figure.add_subplot(xticks=[], yticks=[])
    names = sorted(name for name, _ in Counter(filter(None, values)).most_common(DISTINCT))
    number = {name: position for position, name in enumerate(names)}
    numbers = np.array([number.get(value or "", -1) for value in values])
    rest = "others, or none" if len(set(filter(None, values))) > DISTINCT else "none"
    handles, labels = [], []
    for position in np.unique(numbers).tolist():
        own = points[numbers == position]
        colour, marker = GREY if position < 0 else style(position)
        area = np.clip(30_000 / (len(points) if position < 0 else (numbers >= 0).sum()), 2, 36)
        handles.append(axes.scatter(own[:, 0], own[:, 1], area, colour, marker=marker, linewidths=0))
        labels.append(f"{rest if position < 0 else _shortened(names[position], 44)} ({len(own):,})")

    legend = axes.legend(handles, labels, title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for handle in filter(None, legend.legend_handles):
        handle.set(sizes=[36])
    return figure


def _shortened(text: str, most: int) -> str:
    """Without its middle, if it is wider than `most` Latin letters."""
    text = printable(text)
    ends = np.cumsum([1.7 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text])
    if not text or ends[-1] <= most:
        return text
    return f"{text[: ends.searchsorted(most / 2 - 1)]}…{text[ends.searchsorted(ends[-1] - most / 2) + 1 :]}"
