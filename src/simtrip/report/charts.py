"""The report's charts, as data for `templates/parts.html` to draw in SVG."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_curve

from simtrip.classify.cases import Case
from simtrip.measures.metrics import CALIBRATION_BINS
from simtrip.report.palette import Style, style

MOST_POINTS = 300
Span = tuple[float, float]


@dataclass(frozen=True)
class Series:
    points: list[list[float]]
    """From 0 to 1 along each axis."""
    style: Style
    marks: Sequence[tuple[int, float]] = ()
    """The points that get a marker, each with its radius."""


@dataclass(frozen=True)
class Chart:
    title: str
    x: str
    y: str
    series: list[Series]
    x_span: Span = (0, 1)
    y_span: Span = (0, 1)
    diagonal: bool = False


def calibration(cases: Sequence[Case], classes: Sequence[str]) -> Chart:
    confidence = np.array([case.probabilities.max() for case in cases], float)
    correct = np.array([classes[int(case.probabilities.argmax())] == case.sample.label for case in cases])
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    members = [bins == number for number in np.unique(bins)]
    points = [[confidence[rows].mean(), correct[rows].mean()] for rows in members]
    marks = [(number, 2 + 7 * rows.mean() ** 0.5) for number, rows in enumerate(members)]
    return Chart("Calibration", "confidence", "share correct", [Series(points, style(0), marks)], diagonal=True)


def roc(cases: Sequence[Case], classes: Sequence[str]) -> Chart:
    probabilities, series = np.array([case.probabilities for case in cases]), []
    for number, name in enumerate(classes):
        member = np.array([case.sample.label == name for case in cases])
        if member.any() and not member.all():
            curve = np.column_stack(roc_curve(member, probabilities[:, number])[:2])
            curve = curve[np.unique(np.linspace(0, len(curve) - 1, MOST_POINTS).astype(int))]
            corner = int((curve[:, 1] - curve[:, 0]).argmax())
            series.append(Series(curve.tolist(), style(number), [(corner, 4)]))
    return Chart("ROC, each class against the rest", "1 − specificity", "sensitivity", series, diagonal=True)


def curves(history: np.ndarray) -> list[Chart]:
    """Loss and collapse level, averaged over enough steps to keep the page small."""
    if not len(history):
        return []
    steps = np.column_stack([np.arange(1, len(history) + 1) / len(history), history])
    at, loss, level = np.array([part.mean(0) for part in np.array_split(steps, min(len(steps), MOST_POINTS))]).T
    low, high = float(np.floor(loss.min() * 10) / 10), float(np.floor(loss.max() * 10 + 1) / 10)

    def chart(title: str, y: str, values: np.ndarray, span: Span) -> Chart:
        points = np.column_stack([at, (values - span[0]) / (span[1] - span[0])]).tolist()
        return Chart(title, "step", y, [Series(points, style(0), [(len(points) - 1, 3)])], (0, len(history)), span)

    return [chart("Pretraining loss", "loss", loss, (low, high)), chart("Collapse level", "level", level, (0, 1))]
