"""Kills a fit at ten random moments, and compares its model with that of an unbroken fit.

python benchmarks/kills.py IMAGES [any options of `simtrip fit`]
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Checkpoints come every half second here, so that a short fit is resumed from many of them.
PROGRAM = "from simtrip.training import loop; loop.CHECKPOINT_SECONDS = 0.5; from simtrip.cli import main; main()"


def start(out: Path) -> subprocess.Popen:
    """Returns once the images are found, so that the time to import libraries is not counted."""
    command = [sys.executable, "-c", PROGRAM, "fit", *sys.argv[1:], "--out", out]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    next(line for line in process.stderr if line.startswith("Found"))
    return process


with tempfile.TemporaryDirectory() as name:
    unbroken, broken = Path(name, "unbroken"), Path(name, "broken")
    process, began = start(unbroken), time.monotonic()
    process.communicate()
    seconds, kills, moments = time.monotonic() - began, 0, random.Random(0)
    while not (broken / "metrics.json").exists():
        process = start(broken)
        try:
            process.communicate(timeout=moments.uniform(0, seconds / 5) if kills < 10 else None)
            assert process.returncode == 0
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            kills += 1
    same = (unbroken / "model.safetensors").read_bytes() == (broken / "model.safetensors").read_bytes()
    print(f"After {kills} kills the model is {'identical' if same else 'DIFFERENT'}.")
