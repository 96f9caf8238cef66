"""How well copies are found on the benchmark tasks: `python benchmarks/copies.py --tasks FOLDER`."""

import argparse
from collections import Counter
from collections.abc import Hashable, Iterable
from pathlib import Path

import numpy as np

from simtrip.data.cache import load_pixels
from simtrip.data.collection import gather
from simtrip.data.pixels import Pixels
from simtrip.data.preprocessing import Preprocessing
from simtrip.data.splits import join_groups
from simtrip.measures.copies import copies_between, copies_within, fingerprints
from simtrip.measures.families import link_copies

TASKS = ["lc25000", "lc25000-random", "pbc", "all", "eurosat", "ham10000", "busi", "bccd", "bccd-random"]


def pair_count(keys: Iterable[Hashable]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(keys).values())


def families(pixels: Pixels, prints: np.ndarray) -> np.ndarray:
    return join_groups([None] * len(prints), link_copies(pixels, copies_within(prints)))


def measure(task: Path, size: int) -> list[str]:
    collection = gather(task / "train", task / "labels-100.csv", test=task / "test")
    sources = [sample.source for sample in collection.train + collection.test]
    loaded = load_pixels(sources, Preprocessing(), size)
    if loaded.failures:
        raise SystemExit(f"{len(loaded.failures)} images in {task} cannot be read. Prepare it again.")
    prints, count = fingerprints(loaded.pixels), len(collection.train)
    joined = families(loaded.pixels, prints)
    files = [hash(Path(source).read_bytes()) for source in sources]
    leaked = np.isin(joined[count:], joined[:count]).mean()
    tested = families(loaded.pixels.subset(range(count, len(prints))), prints[count:])
    recognised = np.isin(tested, tested[copies_between(prints[count:], prints[:count])[:, 0]]).mean()
    lines = [
        f"{len(joined) - len(set(joined)):,} of {len(joined):,} images are copies of others",
        f"{pair_count(zip(files, joined, strict=True))} of {pair_count(files)} identical pairs are joined",
        f"{leaked:.1%} of test images leak; {recognised:.1%} are recognised from saved fingerprints",
    ]
    if all(groups := [sample.group for sample in collection.train]):
        found = families(loaded.pixels.subset(range(count)), prints[:count])
        right = pair_count(zip(groups, found, strict=True))
        precision, recall = right / max(1, pair_count(found)), right / pair_count(groups)
        lines.append(f"training pairs against the withheld groups: precision {precision:.3f}, recall {recall:.3f}")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=Path, required=True, help="the folder that holds the prepared tasks")
    parser.add_argument("--size", type=int, default=192, help="the size that images are read at")
    parser.add_argument("names", nargs="*", default=TASKS, help="the tasks to measure")
    arguments = parser.parse_args()
    for name in arguments.names:
        task = arguments.tasks / name
        print(name, *(measure(task, arguments.size) if task.is_dir() else ["not prepared"]), sep="\n  ")


if __name__ == "__main__":
    main()
