"""Each command's time on synthetic inputs of unusual shapes, from the command line and from Python.

    python benchmarks/timings.py SCRATCH [--only small large ...] [--set KEY=VALUE]...

Every command starts with an empty cache. The command line's time includes starting Python; Python's does not.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
import tifffile
from pydicom import Dataset
from pydicom.uid import SecondaryCaptureImageStorage, generate_uid

import simtrip
from simtrip.data.store import clear_cache


class Shape(NamedTuple):
    count: int
    width: int
    height: int
    classes: int
    suffix: str


INPUTS = {
    "small": Shape(60, 28, 28, 2, "png"),
    "12-megapixel": Shape(60, 4000, 3000, 2, "jpg"),
    "tiff": Shape(60, 2048, 2048, 2, "tif"),
    "dicom": Shape(60, 512, 512, 2, "dcm"),
    "100-classes": Shape(1000, 64, 64, 100, "png"),
    "4000": Shape(4000, 28, 28, 10, "png"),
    "40000": Shape(40_000, 28, 28, 10, "png"),
    "50000": Shape(50_000, 28, 28, 10, "png"),
}


def write_image(file: Path, pixels: np.ndarray) -> None:
    deep = pixels[..., 0].astype(np.uint16) * 16
    if file.suffix == ".tif":
        tifffile.imwrite(file, deep)
    elif file.suffix == ".dcm":
        dicom = Dataset()
        dicom.SOPClassUID, dicom.SOPInstanceUID = SecondaryCaptureImageStorage, generate_uid()
        dicom.set_pixel_data(deep, "MONOCHROME2", 12)
        dicom.save_as(file, enforce_file_format=True)
    else:
        cv2.imwrite(str(file), pixels)


def write_input(folder: Path, shape: Shape) -> None:
    """Noise over a pattern for each class, with five labels a class."""
    rng = np.random.default_rng(0)
    patterns, names = rng.integers(0, 96, (shape.classes, 3, 3, 3), np.uint8), []
    folder.mkdir(parents=True)
    for number in range(shape.count):
        layers = [patterns[number % shape.classes], *(rng.integers(0, 80, (n, n, 3), np.uint8) for n in (12, 200))]
        names.append(f"{number}.{shape.suffix}")
        write_image(folder / names[-1], sum(cv2.resize(layer, (shape.width, shape.height)) for layer in layers))
    labels = pd.DataFrame({"path": names, "label": [f"c{number % shape.classes}" for number in range(shape.count)]})
    labels.head(5 * shape.classes).to_csv(folder.with_suffix(".csv"), index=False)
    labels.to_csv(folder.with_suffix(".all.csv"), index=False)


def from_command_line(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    clear_cache()
    start, command = time.perf_counter(), [sys.executable, "-m", "simtrip", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def from_python(work) -> float:
    clear_cache()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(images: Path, out: Path, settings: list[str], chosen: list[str] | None) -> dict[str, str]:
    labels, run, one = images.with_suffix(".csv"), out / "run", min(images.iterdir())
    more = [word for setting in settings for word in ("--set", setting)]
    commands = {
        "fit": (["fit", images, "--labels", labels, "--out", run, "--overwrite", *more], None),
        "predict": (["predict", run, images], lambda: simtrip.predict(run, images)),
        "predict one": (["predict", run, one], lambda: simtrip.predict(run, one)),
        "evaluate": (["evaluate", run, images, "--labels", images.with_suffix(".all.csv")], None),
        "embed": (["embed", images, "--from", run, "--out", out / "e.npz"], lambda: simtrip.embed(images, run)),
        "suggest": (["suggest", images, "-n", 10, "--from", run, "--out", out / f"{time.time_ns()}.csv"], None),
        "audit": (["audit", images, "--labels", labels, "--from", run, "--out", out / "audit"], None),
        "map": (["map", images, "--from", run, "--out", out / "map.png"], None),
        "neighbors": (["neighbors", images, one, "--from", run], None),
        "explain one": (["explain", run, one, "--out", out / "heat.png"], lambda: simtrip.explain(run, one)),
    }
    row = {}
    for name in chosen or commands:
        arguments, work = commands[name]
        seconds, memory = from_command_line(*arguments)
        row[name] = f"{seconds:.0f}" + (f" ({from_python(work):.1f})" if work else "")
        row["peak GB"] = max(row.get("peak GB", 0), round(memory, 1))
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--only", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--commands", nargs="+", help="by default all; the others need fit")
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    os.environ["SIMTRIP_CACHE"] = str(arguments.scratch / "cache")
    print("Seconds from the command line, and in brackets from Python.")
    for name in arguments.only:
        if not (images := arguments.scratch / name).exists():
            write_input(images, INPUTS[name])
        print(name, json.dumps(measure(images, arguments.scratch / f"{name}-out", arguments.set, arguments.commands)))


if __name__ == "__main__":
    main()
