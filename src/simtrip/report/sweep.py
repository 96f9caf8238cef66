"""A sweep's results: a row for each fit, a table of their means, and a plot."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from scipy.stats import t as student

from simtrip.data.tables import write_table
from simtrip.files import replacing, write_text
from simtrip.report.summary import Figures, percent, unit_sentence

FIGURES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_precision": "precision",
    "macro_recall": "recall",
    "macro_f1": "F1",
    "mcc": "MCC",
    "kappa": "kappa",
}
ABOUT = ("arm", "share", "draw", "labels", "collapsed")
TITLES = {"test": "Without the test images that leak", "test_as_given": "All test images, as given"}


def write_results(folder: Path, fits: Sequence[Figures], unit: str | None) -> None:
    names = ["count", "accuracy_low", "accuracy_high", *FIGURES]
    header = [*ABOUT, *names, *(f"{name}_as_given" for name in names)]
    rows = ([*map(fit.get, ABOUT), *_cells(fit["test"]), *_cells(fit["test_as_given"])] for fit in fits)
    write_table(folder / "results.csv", header, rows)
    write_text(folder / "results.md", "\n".join(_markdown(fits, unit)) + "\n")
    with replacing(folder / "accuracy.svg") as scratch:
        plot(fits).savefig(scratch)


def means(fits: Sequence[Figures], part: str) -> list[dict[str, Any]]:
    """Each arm and share, over its draws. The interval joins the test set's uncertainty and the draws'."""
    cells = defaultdict(list)
    for fit in fits:
        if fit[part]:
            cells[fit["arm"], fit["share"]].append(fit | fit[part])
    arms, rows = list(dict.fromkeys(arm for arm, _ in cells)), []
    for arm, share in sorted(cells, key=lambda cell: (arms.index(cell[0]), cell[1])):
        own = cells[arm, share]
        row = {name: _mean([fit[name] for fit in own]) for name in ("labels", *FIGURES)}
        accuracy, count = np.array([fit["accuracy"] for fit in own]), len(own)
        between = student.ppf(0.975, count - 1) * accuracy.std(ddof=1) / count**0.5 if count > 1 else 0
        within = np.mean([fit["accuracy_interval"] for fit in own], axis=0) - accuracy.mean()
        interval = (accuracy.mean() + np.hypot(within, between) * [-1, 1]).clip(0, 1).tolist()
        rows.append({**own[0], **row, "draws": count, "accuracy_interval": interval})
    return rows


def plot(fits: Sequence[Figures]) -> Figure:
    parts = _parts(fits)
    figure = Figure(figsize=(3 + 4.5 * len(parts), 5), layout="constrained")
    for axes, part in zip(figure.subplots(1, len(parts), sharey=True, squeeze=False)[0], parts, strict=True):
        rows = means(fits, part)
        arms = list(dict.fromkeys(row["arm"] for row in rows))
        for number, arm in enumerate(arms):
            own = [row for row in rows if row["arm"] == arm]
            labels, accuracy, bounds = (
                np.array([r[k] for r in own]) for k in ("labels", "accuracy", "accuracy_interval")
            )
            apart = 1.012 ** (number - (len(arms) - 1) / 2)  # So that one arm's bar does not hide another's.
            name, style = _name(own[0]).replace("$", r"\$"), f"{'os^Dv'[number % 5]}-"
            axes.errorbar(labels * apart, 100 * accuracy, 100 * abs(bounds.T - accuracy), fmt=style, label=name)
        ticks = {row["share"]: row["labels"] for row in rows}
        axes.set(xscale="log", xlabel="labels", title=TITLES[part] if len(parts) > 1 else "")
        axes.set_xticks(list(ticks.values()), [f"{count:,.0f}\n{share:g}%" for share, count in ticks.items()])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("test accuracy, %, with 95% intervals")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def _parts(fits: Sequence[Figures]) -> list[str]:
    if all(fit["test"] == fit["test_as_given"] for fit in fits):
        return ["test"]
    return [part for part in TITLES if any(fit[part] for fit in fits)]


def _markdown(fits: Sequence[Figures], unit: str | None) -> Iterator[str]:
    parts = _parts(fits)
    if "test" not in parts:
        yield "Every test image copies a training image or shares its group, so these say nothing of new images.\n"
    for part in parts:
        if len(parts) > 1:
            yield f"## {TITLES[part]}\n"
        header = ["arm", "share", "labels", "draws", "test images", *FIGURES.values()]
        yield f"| {' | '.join(header)} |\n|{'---|' * len(header)}"
        for row in means(fits, part):
            name = re.sub(r"([\\|<*`])", r"\\\1", _name(row))
            counts = [f"{row['share']:g}%", f"{row['labels']:,.0f}", str(row["draws"]), f"{row['count']:,}"]
            yield f"| {' | '.join([name, *counts, percent(row), *(_shown(row, key) for key in list(FIGURES)[1:])])} |"
        yield ""
    yield "Figures are means over draws; precision, recall and F1 are also means over classes."
    yield f"Brackets give 95% intervals, for the test images and the draws together. {unit_sentence(unit)}"
    if any(fit["collapsed"] for fit in fits):
        yield "In a collapsed arm, pretraining ended with nearly the same output for every image."


def _name(row: Figures) -> str:
    return str(row["arm"]) + " (collapsed)" * row["collapsed"]


def _shown(row: Figures, key: str) -> str:
    return "undefined" if row[key] is None else format(row[key], ".3f" if key in ("mcc", "kappa") else ".1%")


def _mean(values: list[float | None]) -> float | None:
    return None if None in values else float(np.mean(np.array(values)))


def _cells(figures: Figures | None) -> list[object]:
    if not figures:
        return [0, *[None] * (2 + len(FIGURES))]
    return [figures["count"], *figures["accuracy_interval"], *map(figures.get, FIGURES)]
