"""Accuracy per label on real tasks, and how well the estimate holds.

    python benchmarks/accuracy.py TASKS OUT [--only pbc eurosat] [--shares 1 10] [--draws 0 1 2] [--validate]

TASKS has a folder for each task, with `train/`, `test/CLASS/`, `labels-SHARE-DRAW.csv` and `labels-100.csv`. Each
task is pretrained once. Finished runs in OUT are reused, and the table covers all of them.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import simtrip
from simtrip.data.splits import join_groups, train_test

UNEQUAL_CLASSES = ("ham10000", "busi")
"""These are reported by balanced accuracy."""


def validation_table(task: Path, labels: Path | None, folder: Path) -> Path:
    """The labels, with a fixed fifth of `train/` marked as test. Choices are made on that, never on `test/`."""
    table = pd.read_csv(task / "labels-100.csv")
    units = join_groups(table["group"].tolist() if "group" in table else [None] * len(table))
    held = table.index.isin(train_test(pd.factorize(table["label"])[0], units, 0.2, seed=0)[1])
    table["split"] = np.where(held, "test", "train")
    drawn = pd.read_csv(labels).dropna(subset="label")["path"] if labels else []
    table.loc[~held & ~table["path"].isin(drawn), "label"] = ""
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(file := folder / (labels.name if labels else "split.csv"), index=False)
    return file


def run_task(task: Path, out: Path, arguments: argparse.Namespace) -> None:
    def table(labels: Path | None) -> Path | None:
        return validation_table(task, labels, out / "tables") if arguments.validate else labels

    pretrained, options = out / "pretrained", {"recipe": arguments.recipe, "settings": arguments.set}
    if not (pretrained / "metrics.json").exists():
        simtrip.pretrain(task / "train", labels=table(None), out=pretrained, **options)
    for draw in arguments.draws:
        for share in arguments.shares:
            if not ((run := out / f"{share}-{draw}") / "metrics.json").exists():
                labels, test = task / f"labels-{share}-{draw}.csv", None if arguments.validate else task / "test"
                simtrip.fit(task / "train", table(labels), test=test, from_run=pretrained, out=run, **options)


def row_of(file: Path) -> dict[str, object]:
    metrics, task = json.loads(file.read_text(encoding="utf-8")), file.parts[-3]
    name = "balanced_accuracy" if task in UNEQUAL_CLASSES else "accuracy"
    test, estimate = metrics["test"] or metrics["test_as_given"], metrics["estimate"]
    low, high = estimate["accuracy_interval"]
    wilson = binomtest(round(estimate["accuracy"] * estimate["count"]), estimate["count"]).proportion_ci(
        method="wilson"
    )
    return {
        "task": task,
        "share": int(file.parent.name.split("-")[0]),
        "baseline": 100 * metrics["baseline"]["test_as_given"][name],
        "simtrip": 100 * metrics["test_as_given"][name],
        "calibration error": test["calibration_error"],
        "estimate - test": 100 * (estimate["accuracy"] - test["accuracy"]),
        "interval holds": low <= test["accuracy"] <= high,
        "width / Wilson": (high - low) / (wilson.high - wilson.low),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="*")
    parser.add_argument("--shares", nargs="*", type=int, default=[1, 10])
    parser.add_argument("--draws", nargs="*", type=int, default=range(5))
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--validate", action="store_true")
    arguments = parser.parse_args()
    everything = sorted(table.parent.name for table in arguments.tasks.glob("*/labels-100.csv"))
    for name in everything if arguments.only is None else arguments.only:
        run_task(arguments.tasks / name, arguments.out / name, arguments)

    rows = pd.DataFrame(map(row_of, sorted(arguments.out.glob("*/*-*/metrics.json"))))
    if len(rows):
        by_task = rows.groupby(["task", "share"])
        print(by_task.mean().assign(draws=by_task.size()).round(3).to_string())
        print(f"\nOver {len(rows)} fits:\n{rows.iloc[:, -3:].mean().round(3).to_string()}")


if __name__ == "__main__":
    main()
