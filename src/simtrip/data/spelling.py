"""Names that people type in several ways and mean as one."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff"))


def composed(text: str) -> str:
    """`text` with its accents in one form, since macOS stores them decomposed."""
    return unicodedata.normalize("NFC", text)


def printable(text: str) -> str:
    """`text` as valid Unicode, which a file's name need not be."""
    return text.encode(errors="replace").decode()


def tidy(text: str) -> str:
    return " ".join(composed(text).translate(_INVISIBLE).split())


def fold(text: str) -> str:
    """What is left of a name without its case and spaces.

    >>> fold(" Non  Tumour") == fold("nontumour")
    True
    """
    return tidy(text).casefold().replace(" ", "")


def respell(names: Sequence[str | None], preferred: Iterable[str | None]) -> list[str | None]:
    """`names` in one spelling each: its commonest among `preferred`, or else among `names`."""
    spellings = _commonest(names) | _commonest(preferred)
    chosen = {name: spellings.get(fold(name)) for name in set(names) if name}
    return [chosen[name] if name else None for name in names]


def match_classes(labels: Sequence[str | None], classes: Sequence[str]) -> list[str | None]:
    """`labels` spelled as in `classes`, where they differ only in case, spaces or the form of accents."""
    stored = {fold(name): name for name in classes}
    return [label and stored.get(fold(label), label) for label in respell(labels, ())]


def _commonest(names: Iterable[str | None]) -> dict[str, str]:
    counts = Counter(filter(None, (tidy(name) for name in names if name)))
    ranked = sorted(counts, key=lambda name: (counts[name], name))
    return {fold(name): name for name in ranked}
