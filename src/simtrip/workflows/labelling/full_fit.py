"""`simtrip fit` on the labels so far, in a process of its own, so that the pages stay quick and it can be stopped."""

import re
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simtrip.data.spelling import printable
from simtrip.data.tables import write_table
from simtrip.errors import UserError
from simtrip.workflows.fitting.run_folder import METRICS
from simtrip.workflows.labelling.loop import Labelling

MOST_LINES = 100
PROGRESS = re.compile(r": ([\d,]+)/([\d,]+), ")


class FullFit:
    """Runs go to `fit-1`, `fit-2` and so on beside the label store. `flags` are added to each command."""

    def __init__(self, labelling: Labelling, flags: Sequence[str] = ()) -> None:
        self.labelling, self.flags, self.folder = labelling, flags, labelling.book.folder
        self._lock, self._lines = threading.Lock(), deque[str](maxlen=MOST_LINES)
        self._process: subprocess.Popen[str] | None = None
        self._status, self._started = "idle", 0.0

    def latest(self) -> Path | None:
        """The newest finished run."""
        return self.folder / f"fit-{number}" if (number := self._last_number()) else None

    def start(self) -> None:
        with self._lock:
            if self._status == "running":
                raise UserError("A model is being trained already. Wait for it, or stop it.")
            if len({answer.label for answer in self.labelling.answers()} - {None}) < 2:
                raise UserError("Label at least one image in each of two classes first.")
            out = self.folder / f"fit-{self._last_number() + 1}"
            table = out.with_suffix(".csv")
            write_table(table, *self.labelling.table())
            # `out` holds no finished run. --overwrite lets a stopped one start again if it cannot go on.
            arguments = [str(self.labelling.book.images), f"--labels={table}", f"--out={out}", "--overwrite"]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "simtrip", "fit", *arguments, *self.flags],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            )
            self._lines.clear()
            self._status, self._started = "running", time.monotonic()
            threading.Thread(target=self._follow, args=[self._process], daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            if self._process and self._status == "running":
                self._status = "stopped"
                self._process.terminate()
                self._process.wait()

    def state(self) -> dict[str, Any]:
        """`status` is idle, running, stopped, failed or finished; `progress` is that of the present stage."""
        with self._lock:
            lines, run = list(self._lines), self.latest()
            counts = PROGRESS.search(lines[-1]) if lines else None
            done, total = (int(count.replace(",", "")) for count in counts.groups()) if counts else (0, 0)
            return {
                "status": self._status,
                "lines": lines,
                "progress": done / total if total else None,
                "seconds": round(time.monotonic() - self._started) if self._status == "running" else None,
                "run": run and printable(str(run)),
            }

    def _last_number(self) -> int:
        suffixes = (file.parent.name.removeprefix("fit-") for file in self.folder.glob(f"fit-*/{METRICS}"))
        return max((int(suffix) for suffix in suffixes if suffix.isdecimal()), default=0)

    def _follow(self, process: subprocess.Popen[str]) -> None:
        with process:
            for line in process.stderr or ():
                with self._lock:
                    self._lines.append(line.rstrip())
        with self._lock:
            if process is self._process and self._status == "running":
                self._status = "failed" if process.returncode else "finished"
