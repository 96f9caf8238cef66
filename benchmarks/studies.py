"""Patients, sites, thresholds, foreign images, burned-in text and bands, on tasks built from `pbc` and `eurosat`.

    python benchmarks/studies.py TASKS RUNS SCRATCH [--only patients sites ...]

RUNS is the output of accuracy.py; its `pbc` pretraining and its fits at 10% are reused.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile
from PIL import Image

import simtrip
from simtrip.data.sample import Sample
from simtrip.measures.decisions import threshold_for

rng = np.random.default_rng(0)


def files_of(task: str, part: str) -> pd.DataFrame:
    if part == "test":
        files = sorted((TASKS / task / "test").glob("*/*"))
        return pd.DataFrame({"path": files, "label": [file.parent.name for file in files]})
    table = pd.read_csv(TASKS / task / "labels-100.csv")
    return table.assign(path=[TASKS / task / "train" / name for name in table["path"]])


def pixels_of(file: Path) -> np.ndarray:
    return np.array(Image.open(file).convert("RGB").resize((192, 192)))


def fit(name: str, *arguments, **options) -> simtrip.Model:
    return simtrip.fit(*arguments, out=SCRATCH / name, overwrite=True, **options)


def patients() -> None:
    """Twenty cells each; a positive patient has two of a class that the others lack."""
    for rare in sorted(set(files_of("pbc", "test")["label"])):
        parts = []
        for part, count in (("train", 60), ("test", 32)):
            table, folder = files_of("pbc", part).sample(frac=1, random_state=0), SCRATCH / rare / part
            ill, well = (iter(table["path"][(table["label"] == rare) == wanted]) for wanted in (True, False))
            for number in range(count):
                (patient := folder / f"{part}-{number}").mkdir(parents=True, exist_ok=True)
                for cell in range(20):
                    (patient / f"{cell}.jpg").write_bytes(next(ill if number % 2 and cell < 2 else well).read_bytes())
            sheet = {"group": [f"{part}-{n}" for n in range(count)], "label": ["well", "ill"] * (count // 2)}
            pd.DataFrame(sheet).to_csv(folder.with_suffix(".csv"), index=False)
            parts.append((folder, folder.with_suffix(".csv")))
        model = fit("patients", *parts[0], from_run=PRETRAINED, settings={"images.size": 128})
        print(f"patients with {rare}: AUROC {model.evaluate(*parts[1])['test_as_given']['auroc']:.3f}", flush=True)


def sites() -> None:
    """Two sites differ by a tint, and one has 90% of the positives; the test set is balanced."""

    def write(part: str, each: int, skew: float) -> tuple[Path, Path]:
        table = files_of("pbc", part).query("label in ('ig', 'monocyte')").groupby("label").head(each)
        usual = table.groupby("label").cumcount() < skew * each
        table["site"] = np.where((table["label"] == "ig") == usual, "A", "B")
        (folder := SCRATCH / f"sites-{part}").mkdir(parents=True, exist_ok=True)
        for file, site in zip(table["path"], table["site"], strict=True):
            tint = [1, 0.88, 1] if site == "A" else [0.88, 1, 0.95]
            Image.fromarray((pixels_of(file) * tint).astype(np.uint8)).save(folder / f"{file.stem}.png")
        table.assign(path=[f"{file.stem}.png" for file in table["path"]]).to_csv(f"{folder}.csv", index=False)
        return folder, Path(f"{folder}.csv")

    model = fit("sites", *write("train", 100, 0.9), from_run=PRETRAINED)
    metrics, test = model.metrics, model.evaluate(*write("test", 100, 0.5))
    leading = metrics[metrics["leading"]]
    print(f"sites: {metrics['site_shortcut']} {metrics['leading']} leads with {leading['accuracy']:.3f}")
    print(f"  interval {np.round(leading['accuracy_interval'], 3)}; balanced test set {test['accuracy']:.3f}")


def thresholds() -> None:
    """Each class in turn is the positive one, with the threshold that `fit` would take from its held-out labels."""
    for task in sorted(RUNS.iterdir()):
        found = []
        for file in task.glob("10-*/scored.csv"):
            scored = pd.read_csv(file, dtype={"label": str}).query("left_out.isna()")
            for label, rows in scored.groupby("label"):
                held, test = (rows[f"p_{label}"][rows["part"] == part].to_numpy() for part in ("held out", "test"))
                found += [np.mean(test >= threshold_for(held, 0.95))] if len(held) and len(test) else []
        if found:
            print(f"threshold for 95% sensitivity on {task.name}: {np.mean(found):.3f} over {len(found)} cases")


def foreign() -> None:
    """As many satellite tiles as blood cells among the unlabelled images."""
    pbc, tiles = TASKS / "pbc", files_of("eurosat", "train")["path"][:3200].tolist()
    mixed = fit("foreign", pbc / "train", pbc / "labels-10-0.csv", unlabelled=[tiles], test=pbc / "test")
    clean = simtrip.load(RUNS / "pbc" / "10-0")
    print(
        f"foreign images: accuracy {clean.metrics['test']['accuracy']:.3f} to {mixed.metrics['test']['accuracy']:.3f}"
    )


def unfamiliar() -> None:
    model = simtrip.load(RUNS / "pbc" / "10-0")
    for task in ("pbc", "eurosat", "ham10000"):
        images = [pixels_of(file) for file in files_of(task, "test")["path"].sample(400, random_state=0)]
        print(f"unfamiliar to a pbc model, {task}: {model.predict(images).unfamiliar.mean():.3f}")


def text() -> None:
    """The class is written in a corner. In the test images it is written wrongly."""

    def marked(part: str, each: int, truthful: bool) -> list[Sample]:
        samples = []
        for file, label in (
            files_of("pbc", part).query("label in ('ig', 'monocyte')").groupby("label").head(each).values
        ):
            word = "IG" if (label == "ig") == truthful else "MONO"
            image = cv2.putText(pixels_of(file), word, (4, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 2)
            samples.append(Sample(image, file.name, label))
        return samples

    train, test = marked("train", 60, True), marked("test", 100, False)
    crop = next(s.crop for s in simtrip.audit(train, from_run=PRETRAINED).findings.shortcuts if s.crop)
    for used in (None, crop):
        accuracy = fit("text", train, test=test, from_run=PRETRAINED, crop=used).metrics["test"]["accuracy"]
        print(f"burned-in text, crop {used}: accuracy {accuracy:.3f} where the text is wrong")


def bands() -> None:
    """Six 16-bit bands from two unrelated tiles; the class is a small bright spot in band 5."""
    tiles = iter(files_of("eurosat", "train")["path"])
    for number in range(260):
        image = np.dstack([np.array(Image.open(next(tiles))) for _ in range(2)]).astype(np.uint16) * 16
        row, column = rng.integers(8, 44, 2)
        image[row : row + 12, column : column + 12, 4] += np.uint16(1200 * (number % 2))
        part = "train" if number < 160 else "test"
        folder = SCRATCH / "bands-images" / part / ("unlabelled" if 60 <= number < 160 else f"class-{number % 2}")
        folder.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / f"{number}.tif", image, photometric="minisblack", planarconfig="contig")
    print(f"band 5 of 6: accuracy {fit('bands', SCRATCH / 'bands-images').metrics['test']['accuracy']:.3f}")


STUDIES = {study.__name__: study for study in (patients, sites, thresholds, foreign, unfamiliar, text, bands)}
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
for folder in ("tasks", "runs", "scratch"):
    parser.add_argument(folder, type=Path)
parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
arguments = parser.parse_args()
TASKS, RUNS, SCRATCH = arguments.tasks, arguments.runs, arguments.scratch
PRETRAINED = RUNS / "pbc" / "pretrained"
for chosen in arguments.only:
    STUDIES[chosen]()
