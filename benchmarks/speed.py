"""Speed beside lightly and timm, run alternately, as ratios. Needs no network and no data.

    python benchmarks/speed.py [--images FOLDER] [--rounds 3] [--only training inference start]

On a machine with a CUDA device everything runs on it, and `simtrip-paper` is timed too.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import peers


def write_photographs(folder: Path, count: int) -> Path:
    """768 px JPEGs with detail at every scale, which cost about what photographs do to decode."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number in range(count):
        scales = [cv2.resize(rng.integers(0, 64, (side, side, 3), np.uint8), (768, 768)) for side in (6, 24, 96, 256)]
        cv2.imwrite(str(folder / f"{number}.jpg"), sum(scales), [cv2.IMWRITE_JPEG_QUALITY, 85])
    return folder


def race(contenders: dict[str, partial], rounds: int, processes: dict) -> dict[str, float]:
    """Each contender's median speed. The first word of its name says which process runs it."""
    speeds = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            speeds[name].append(processes[name.split()[0]].submit(peers.released, contender).result())
    return {name: median(values) for name, values in speeds.items()}


def training(images: Path, rounds: int, processes: dict) -> None:
    on_cpu = peers.DEVICE == "cpu"
    plans = [("simsiam-tutorial", 256, 32, 4), ("simsiam-tutorial", 96, 64, 8)]
    if not on_cpu:  # At the paper's batch of 256, lightly in float32 needs more than 80 GB.
        plans = [("simsiam-tutorial", 256, 128, 48), ("simsiam-tutorial", 96, 256, 48), ("simtrip-paper", 256, 128, 32)]
    for plan in plans:
        lightly, own = partial(peers.lightly_training, images, *plan), partial(peers.simtrip_training, images, *plan)
        contenders = {"simtrip": own, "simtrip bare": partial(own, bare=True)}
        contenders["peer tutorial"] = partial(lightly, tuned=False, workers=min(8, os.cpu_count()))
        for workers in (0, os.cpu_count()) if on_cpu else [os.cpu_count()]:
            contenders[f"peer tuned {workers}"] = partial(lightly, tuned=True, workers=workers)
        speed = race(contenders, rounds, processes)
        tuned = max(value for name, value in speed.items() if "tuned" in name)
        print(
            f"{plan[0]}, {plan[1]} px, batch {plan[2]}: {speed['simtrip'] * plan[2]:.1f} images a second; "
            f"{speed['simtrip'] / speed['peer tutorial']:.2f}× lightly's tutorial, "
            f"{speed['simtrip'] / tuned:.2f}× hand-tuned, {speed['simtrip'] / speed['simtrip bare']:.0%} of the limit",
            flush=True,
        )


def frozen_run(photographs: Path, out: Path) -> None:
    import simtrip

    files = sorted(photographs.iterdir())[:20]
    simtrip.fit(files, ["a", "b"] * 10, out=out, recipe="frozen", settings={"encoder.weights": "random"})


def inference(photographs: Path, run: Path, rounds: int, processes: dict) -> None:
    contenders = {f"simtrip {c}": partial(peers.simtrip_inference, photographs, run, c) for c in ("predict", "embed")}
    speed = race(contenders | {"peer": partial(peers.timm_inference, photographs, "resnet18", 192)}, rounds, processes)
    for name in contenders:
        print(
            f"{name}, ResNet-18 at 192 px: {speed[name]:.0f} images a second, {speed[name] / speed['peer']:.2f}× timm"
        )


def cold_start(photographs: Path, run: Path, rounds: int) -> None:
    def seconds(*arguments: object) -> float:
        start = time.perf_counter()
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
        return time.perf_counter() - start

    commands = {
        "import torch": ("-c", "import torch"),
        "predict, one image": ("-m", "simtrip", "predict", run, photographs / "0.jpg"),
        "--help": ("-m", "simtrip", "--help"),
    }
    for name, arguments in commands.items():
        print(f"{name}: {median(seconds(*arguments) for _ in range(rounds)):.2f} s from a cold start")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=Path, help="to train on, in place of synthetic 768 px JPEGs")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=["training", "inference", "start"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        scratch = Path(name)
        os.environ["SIMTRIP_CACHE"] = str(scratch / "cache")
        processes = {p: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for p in ("simtrip", "peer")}
        photographs = write_photographs(scratch / "photographs", 300)
        if "training" in arguments.only:
            training(arguments.images or photographs, arguments.rounds, processes)
        processes["simtrip"].submit(frozen_run, photographs, scratch / "run").result()
        if "inference" in arguments.only:
            inference(photographs, scratch / "run", arguments.rounds, processes)
        if "start" in arguments.only:
            cold_start(photographs, scratch / "run", arguments.rounds)


if __name__ == "__main__":
    main()
