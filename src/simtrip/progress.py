"""Progress on standard error: a live bar on a terminal, plain lines in a log file."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

log = logging.getLogger("simtrip")
"""Every line goes through this logger; `log.setLevel("WARNING")` silences the bars too."""

SECONDS_BETWEEN_LINES = 15
QUICK_SECONDS = 1


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up on each line, because a live bar and a notebook both replace the stream.
        print(record.getMessage(), file=sys.stderr, flush=True)


log.addHandler(_StandardError())
log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
log.propagate = False


def duration(seconds: float) -> str:
    """A time for people to read.

    >>> duration(42), duration(200), duration(7200)
    ('42 s', '3 min', '2.0 h')
    """
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def stage(name: str, total: int) -> Iterator[Callable[..., None]]:
    """Show a stage of `total` units. Yields `advance(units=1, detail="")`."""
    live = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
    bar = Progress(
        TextColumn(name, markup=False),
        BarColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True, quiet=not live),
        transient=True,
        redirect_stdout=False,
        disable=not live,
    )
    task = bar.add_task("", total=total)
    start = last_line = time.monotonic()
    done, last_detail = 0, ""

    def advance(units: int = 1, detail: str = "") -> None:
        nonlocal done, last_line, last_detail
        done += units
        now = time.monotonic()
        last_detail = f", {detail}" if detail else last_detail
        status = f"{done:,}/{total:,}, {duration((now - start) * (total - done) / max(done, 1))} left{last_detail}"
        bar.update(task, completed=done, description=status)
        if not live and now - last_line > SECONDS_BETWEEN_LINES:
            last_line = now
            log.info("%s: %s", name, status)

    with bar:
        yield advance
    if (seconds := time.monotonic() - start) > QUICK_SECONDS:
        log.info("%s: done in %s%s", name, duration(seconds), last_detail)
