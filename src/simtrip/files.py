"""Files that are written whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from simtrip.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` once the block has written it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def check_not_among(out: Path, inputs: Iterable[object]) -> None:
    paths = (Path(each).expanduser() for each in inputs if isinstance(each, str | os.PathLike))
    if out.exists() and any(path.exists() and out.samefile(path) for path in paths):
        raise UserError(f"{out} is one of the files to read, and would be lost. Choose an --out elsewhere.")
