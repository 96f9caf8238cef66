"""How classes are told apart: by colours of Okabe and Ito and of Tol, for colour-blind readers, and by shape."""

from typing import NamedTuple

COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#222222", "#d9c800"),
    *("#882255", "#332288", "#999933"),
)
SHAPES = {
    "o": "m-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0",
    "^": "m0-1.25l1.2 2.1h-2.4z",
    "s": "m-.9-.9h1.8v1.8h-1.8z",
    "D": "m0-1.25l1.25 1.25l-1.25 1.25l-1.25-1.25z",
    "v": "m0 1.25l1.2-2.1h-2.4z",
}
"""Matplotlib's markers, and the same as SVG paths."""
DISTINCT = 40


class Style(NamedTuple):
    colour: str
    marker: str

    @property
    def path(self) -> str:
        return SHAPES[self.marker]


GREY = Style("#b0b0b0", "o")


def style(number: int) -> Style:
    """The first `DISTINCT` all differ, since the two counts share no factor."""
    return Style(COLOURS[number % len(COLOURS)], list(SHAPES)[number % len(SHAPES)])
