"""A parallel map for work that releases the interpreter lock, as decoders do."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

WORKERS = min(16, os.process_cpu_count() or 1)


def in_threads[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order. Only a few are made ahead, so memory stays flat and an interruption is prompt."""
    with ThreadPoolExecutor(WORKERS) as pool:
        yield from pool.map(work, items, buffersize=8 * WORKERS)
