"""The cache's files.

A command writes what it decodes into a segment of its own, so no file has two writers. A segment is a file
of images and an index. Both only grow, and an index entry is written after its image is safely on disk.
"""

import os
import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
import platformdirs

from simtrip.data.pixels import DIGEST_BYTES
from simtrip.errors import UserError

DEFAULT_GB = 20
SECONDS_BETWEEN_SAVES = 1
ENTRY = np.dtype(
    [
        ("key", f"V{DIGEST_BYTES}"),
        ("digest", f"V{DIGEST_BYTES}"),
        ("size", "<i4", 2),
        ("frames", "<i4"),
        ("format", "S12"),
    ]
)


def cache_folder() -> Path:
    return Path(os.environ.get("SIMTRIP_CACHE") or platformdirs.user_cache_path("simtrip")).expanduser()


def cache_limit() -> int:
    """In bytes."""
    text = os.environ.get("SIMTRIP_CACHE_GB") or DEFAULT_GB
    with suppress(ValueError, OverflowError):
        if float(text) >= 0:
            return int(float(text) * 1e9)
    raise UserError(f"SIMTRIP_CACHE_GB is {text!r}. Set it to a number of gigabytes, such as {DEFAULT_GB}.")


def cache_bytes() -> int:
    return sum(size for _, size in segments())


def clear_cache() -> None:
    """Commands that are running keep the images that they have open."""
    for segment, _ in segments():
        _remove(segment)


def segment_folder() -> Path:
    """Made if need be, for its owner only."""
    for folder in (cache_folder(), cache_folder() / "pixels"):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def derived_file(key: str) -> Path:
    """Where to keep an array worked out from cached images. It is counted, evicted and cleared with them."""
    return segment_folder() / f"derived-{key}.npy"


def segments(rule: str = "") -> list[tuple[Path, int]]:
    """Each segment's image file and size in bytes, the most recently used first."""
    found = []
    for path in (cache_folder() / "pixels").glob(f"{rule}*"):
        if path.suffix not in (".pixels", ".npy"):
            continue
        with suppress(FileNotFoundError):  # Another command may remove it at any time.
            index, images = _index(path), path.stat()
            size = images.st_size + (index.stat().st_size if index.exists() else 0)
            found.append((images.st_mtime_ns, path, size))
    return [(path, size) for _, path, size in sorted(found, reverse=True)]


def read_entries(segment: Path, image_bytes: int) -> np.ndarray:
    """The entries that are whole and have their image."""
    index = _index(segment).read_bytes()
    count = min(len(index) // ENTRY.itemsize, segment.stat().st_size // image_bytes)
    return np.frombuffer(index, ENTRY, count)


def make_room(needed: int, spared: Collection[Path]) -> bool:
    """Remove the least recently used segments until `needed` bytes fit. False if they never would."""
    present = segments()
    spare_room = cache_limit() - sum(size for path, size in present if path in spared)
    fits = needed <= spare_room
    spare_room -= needed if fits else 0
    for path, size in present:
        if path not in spared and (spare_room := spare_room - size) < 0:
            _remove(path)
    return fits


class SegmentWriter:
    """Appends images. With no `rule`, to a nameless file that goes when the command ends."""

    def __init__(self, rule: str | None) -> None:
        self.count, self._unsaved, self._saved_at = 0, bytearray(), time.monotonic()
        self.file: IO[bytes]
        self._index: IO[bytes] | None = None
        if rule is None:
            import tempfile

            self.file = tempfile.TemporaryFile(dir=segment_folder(), buffering=0)  # noqa: SIM115
        else:
            path = segment_folder() / f"{rule}-{secrets.token_hex(8)}.pixels"
            self.file, self._index = _create(path), _create(_index(path))

    def append(self, image: np.ndarray, entry: np.ndarray) -> int:
        """Returns the image's row."""
        _write(self.file, image.data.cast("B"))
        self._unsaved += entry.tobytes()
        self.count += 1
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES:
            self._save()
        return self.count - 1

    def finish(self) -> None:
        """Leaves `file` open for reading."""
        if self._index:
            with self._index:
                self._save()

    def _save(self) -> None:
        # Taken first: after a failed write, a second try would put entries out of step with their images.
        entries, self._unsaved = self._unsaved, bytearray()
        if self._index and entries:
            os.fsync(self.file.fileno())
            _write(self._index, memoryview(entries))
        self._saved_at = time.monotonic()


def _index(segment: Path) -> Path:
    return segment.with_suffix(".index")


def _create(path: Path) -> IO[bytes]:
    return open(path, "xb+", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


def _write(file: IO[bytes], data: memoryview) -> None:
    while data:  # A filling disk takes a part, and raises on the rest.
        data = data[file.write(data) :]


def _remove(segment: Path) -> None:
    with suppress(PermissionError):  # Windows keeps a file that is in use.
        _index(segment).unlink(missing_ok=True)
        segment.unlink(missing_ok=True)
