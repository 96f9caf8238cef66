"""The error with labels that `suggest` picks, against as many drawn at random.

    python benchmarks/suggest.py TASKS OUT [--only pbc eurosat all] [-n 32] [--draws 5] [--quick] [--stock]

OUT is the folder that accuracy.py wrote, whose pretrained runs are reused. Each set of labels is fitted with
`fit --from` and scored on `test/`. Draw 0 of `suggest` is what a user gets; the others change its seed.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

import simtrip

PROBE_ONLY = {"classifier.steps": 0, "classifier.epochs": 0, "classifier.trains": "none"}


def error(task: Path, out: Path, way: str, draw: int, arguments: argparse.Namespace) -> float:
    pretrained = out / "pretrained"
    run = out / "suggest" / f"{way}-{arguments.n}-{draw}{'-quick' * arguments.quick}"
    if not (run / "metrics.json").exists():
        table = pd.read_csv(task / "labels-100.csv", dtype=str)
        if way == "random":
            picks = np.random.default_rng(draw).choice(table["path"], arguments.n, replace=False)
        else:
            table.assign(label="").to_csv(groups := out / "groups.csv", index=False)
            source = None if way == "stock" else pretrained
            picks = simtrip.suggest(task / "train", arguments.n, groups, from_run=source, seed=draw)
            table["origin"] = np.where(table["path"].isin(picks), "suggested", "")
        table.loc[~table["path"].isin(picks), "label"] = ""
        run.parent.mkdir(exist_ok=True)
        table.to_csv(labels := run.with_suffix(".csv"), index=False)
        settings = PROBE_ONLY if arguments.quick else {}
        simtrip.fit(task / "train", labels, test=task / "test", from_run=pretrained, out=run, settings=settings)
    return 100 * (1 - json.loads((run / "metrics.json").read_text(encoding="utf-8"))["test_as_given"]["accuracy"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", default=["pbc", "eurosat", "all"])
    parser.add_argument("-n", type=int, default=32)
    parser.add_argument("--draws", type=int, default=5, help="random draws")
    parser.add_argument("--suggestions", type=int, default=1, help="draws of suggest")
    parser.add_argument("--quick", action="store_true", help="linear classifiers only, with no fine-tuning")
    parser.add_argument("--stock", action="store_true", help="pick with the stock encoder, as without --from")
    arguments = parser.parse_args()
    ways = {"random": arguments.draws, "stock" if arguments.stock else "suggested": arguments.suggestions}
    rows = {}
    for name in arguments.only:
        task, out = arguments.tasks / name, arguments.out / name
        random, picked = ([error(task, out, way, d, arguments) for d in range(count)] for way, count in ways.items())
        rows[name] = {
            "random error": np.mean(random),
            "best draw": min(random),
            "worst draw": max(random),
            "suggested error": np.mean(picked),
            "ratio": np.mean(picked) / np.mean(random),
        }
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
