"""Decoding a collection once, into a cache on disk that later commands reuse."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simtrip.data import store
from simtrip.data.decode import Unreadable
from simtrip.data.pixels import MOST_RESIDENT, MappedImages, Pixels, short_hash
from simtrip.data.preprocessing import Preprocessing
from simtrip.data.sample import Source
from simtrip.data.store import ENTRY, SegmentWriter, cache_bytes, cache_folder, cache_limit, clear_cache
from simtrip.data.threads import in_threads
from simtrip.errors import UserError
from simtrip.progress import log, stage

__all__ = ["Loaded", "Pixels", "cache_bytes", "cache_folder", "cache_limit", "clear_cache", "load_pixels"]

VERSION = 1
"""Raise this when the same file and rule come to give other pixels."""
MOST_SEGMENTS = 32
"""Each is an open file. Images scattered over more are decoded again, into one."""
WORTH_WAITING_FOR = 100


@dataclass(frozen=True, eq=False)
class Loaded:
    pixels: Pixels
    """The readable images, in order."""
    readable: np.ndarray
    """Their indices among the sources."""
    failures: dict[int, str]
    notes: list[str]
    """Sentences for the summary."""
    original_sizes: np.ndarray
    """`[readable, 2]`: width and height."""
    formats: list[str]


def load_pixels(sources: Sequence[Source], preprocessing: Preprocessing, size: int) -> Loaded:
    loading = _Loading(sources, preprocessing, size)
    try:
        with _one_at_a_time(loading.rule, list(loading.missing)):
            loading.reuse()
            loading.decode()
    except OSError as error:
        raise UserError(
            f"The cache in {cache_folder()} cannot be written: {error.strerror or error}. "
            "Free some space there, or set SIMTRIP_CACHE to another folder."
        ) from error
    return loading.result()


class _Loading:
    def __init__(self, sources: Sequence[Source], preprocessing: Preprocessing, size: int) -> None:
        self.sources, self.preprocessing = sources, preprocessing
        self.shape = (size, size, preprocessing.channels)
        self.rule = short_hash(f"{VERSION} {size} {preprocessing.model_dump_json()}".encode()).hex()
        self.blocks: list[MappedImages] = []
        self.places = np.full((len(sources), 2), -1)
        self.entries = np.zeros(len(sources), ENTRY)
        self.failures: dict[int, str] = {}
        self.notes: list[str] = []
        self.in_use: set[Path] = set()
        self.missing: dict[bytes, list[int]] = {}
        """The indices of each file that is yet to be found or decoded."""
        self.keyless: list[int] = []
        for index, source in enumerate(sources):
            key = _key(source)
            (self.missing.setdefault(key, []) if key else self.keyless).append(index)

    def reuse(self) -> None:
        for segment, _ in store.segments(self.rule):
            if not self.missing or len(self.blocks) == MOST_SEGMENTS:
                break
            with suppress(FileNotFoundError):
                entries = store.read_entries(segment, math.prod(self.shape))
                hits = {key: row for row, key in enumerate(entries["key"].tolist()) if key in self.missing}
                if hits:
                    os.utime(segment)
                    self.blocks.append(MappedImages(segment.open("rb", buffering=0), self.shape))
                    self.in_use.add(segment)
                    for key, row in hits.items():
                        self._place(self.missing.pop(key), len(self.blocks) - 1, row, entries[row])

    def decode(self) -> None:
        needed = len(self.missing) * (math.prod(self.shape) + ENTRY.itemsize)
        fits = not needed or store.make_room(needed, spared=self.in_use)
        if not fits:
            self.notes.append(
                f"The decoded images need {needed / 1e9:.2g} GB, more than the cache may hold, "
                "so each command decodes them again. Raise SIMTRIP_CACHE_GB to keep them."
            )
        jobs = [*self.missing.items(), *((None, [index]) for index in self.keyless)]
        writers: dict[str | None, tuple[int, SegmentWriter]] = {}
        with stage("Reading images", len(jobs)) as advance, ExitStack() as finishing:
            for (key, indices), outcome in zip(jobs, in_threads(self._read, jobs), strict=True):
                advance()
                if isinstance(outcome, str):
                    self.failures |= dict.fromkeys(indices, outcome)
                    continue
                rule = self.rule if key and fits else None
                if rule not in writers:
                    writer = SegmentWriter(rule)
                    finishing.callback(writer.finish)
                    writers[rule] = len(self.blocks), writer
                    self.blocks.append(MappedImages(writer.file, self.shape))
                block, writer = writers[rule]
                self._place(indices, block, writer.append(*outcome), outcome[1])

    def result(self) -> Loaded:
        readable = np.flatnonzero(self.places[:, 0] >= 0)
        entries, places = self.entries[readable], self.places[readable]
        for block, share in zip(self.blocks, np.bincount(places[:, 0]) / len(places), strict=True):
            block.most_resident = int(MOST_RESIDENT * share)
        return Loaded(
            Pixels(self.shape[0], self.shape[2], self.blocks, places, entries["digest"]),
            readable,
            dict(sorted(self.failures.items())),
            _frame_notes(entries) + self.notes,
            entries["size"].astype(int),
            entries["format"].astype(str).tolist(),
        )

    def _read(self, job: tuple[bytes | None, list[int]]) -> tuple[np.ndarray, np.ndarray] | str:
        """An image and its index entry, or the reason that there is none."""
        key, indices = job
        try:
            shown = self.preprocessing.show(self.sources[indices[0]], self.shape[0])
        except Unreadable as error:
            return str(error)
        entry = (key or b"", short_hash(shown.pixels.data), shown.size, shown.frames, shown.format)
        return shown.pixels, np.array(entry, ENTRY)

    def _place(self, indices: list[int], block: int, row: int, entry: np.ndarray) -> None:
        for index in indices:
            self.places[index], self.entries[index] = (block, row), entry


def _key(source: Source) -> bytes | None:
    """Names one state of a file. None for an image in memory, and for a file that has gone."""
    if isinstance(source, Path):
        with suppress(OSError):
            status = source.stat()
            return short_hash(bytes(source.resolve()) + b" %d %d" % (status.st_mtime_ns, status.st_size))
    return None


@contextmanager
def _one_at_a_time(rule: str, keys: list[bytes]) -> Iterator[None]:
    """Commands that start on the same files, as the ranks of one job do, leave the decoding to the first."""
    if len(keys) < WORTH_WAITING_FOR:
        yield
        return
    from filelock import FileLock, Timeout

    name = short_hash(rule.encode() + b"".join(keys)).hex()[:3]  # Short, so that few lock files ever exist.
    lock = FileLock(store.segment_folder() / f"{name}.lock", mode=0o600)
    try:
        held = lock.acquire(timeout=2)
    except Timeout:
        log.info("Waiting for another command that is reading images")
        held = lock.acquire()
    with held:
        yield


def _frame_notes(entries: np.ndarray) -> list[str]:
    several, camera = entries["frames"] > 1, entries["format"] == b"MPO"
    rules = {
        "several frames or pages; the middle one is used": several & ~camera,
        "several pictures from a camera; the main one is used": several & camera,
    }
    return [
        f"{count:,} {'file has' if count == 1 else 'files have'} {rule}."
        for rule, which in rules.items()
        if (count := int(which.sum()))
    ]
