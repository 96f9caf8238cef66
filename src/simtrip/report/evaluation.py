"""The result of `evaluate`, for a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from simtrip.errors import some
from simtrip.model.seen import SAME_GROUP
from simtrip.report.summary import Figures, decision_lines, left_out_lines, percent, unit_sentence

OVERALL = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
    "auroc": "AUROC",
    "mcc": "MCC",
    "kappa": "kappa",
    "kappa_linear": "kappa, linear weights",
    "kappa_quadratic": "kappa, quadratic weights",
}
PER_CLASS = {"precision": "precision", "recall": "recall", "specificity": "specificity", "f1": "F1"}
MOST_CLASSES_IN_MATRIX = 12


def evaluation_parts(result: Figures) -> Iterator[str | Table]:
    yield from left_out_lines(result["left_out"], "Images")
    if SAME_GROUP in result["left_out"]:
        yield "Groups are matched by name. If these are other patients than in training, give them other names."
    if not (test := result["test"]):
        yield "None of these images can test the model."
        return
    yield f"Accuracy is {percent(test)} on {test['count']:,} {test['counted']}; brackets give 95% intervals."
    if test["unknown_classes"]:
        yield f"Classes that the model lacks count as wrong: {some(test['unknown_classes'])}."
    yield from decision_lines(test, result["positive"])
    if groups := test.get("by_group"):
        yield f"With one answer a group, accuracy is {percent(groups)} on {groups['count']:,} groups."
    yield _table(["figure", "value"], ([shown, percent(test, key)] for key, shown in OVERALL.items() if key in test))
    yield _rows("class", test["per_class"], PER_CLASS)
    if len(test["classes"]) <= MOST_CLASSES_IN_MATRIX:
        rows = zip(test["classes"], test["confusion"], strict=True)
        numbered = ([f"{number} {name}", *counts] for number, (name, counts) in enumerate(rows, 1))
        yield _table(["true \\ answered", *range(1, len(test["classes"]) + 1)], numbered)
    if result["by"]:
        scored = {value: figures for value, figures in result["by"].items() if figures}
        yield _rows("value", scored, {key: OVERALL[key] for key in ("accuracy", "balanced_accuracy", "auroc")})
    yield from [*result["notes"], unit_sentence(result["unit"])]


def _rows(title: str, figures: Figures, shown: dict[str, str]) -> Table:
    rows = ([name, own["count"], *(percent(own, key) for key in shown)] for name, own in figures.items())
    return _table([title, "count", *shown.values()], rows)


def _table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for name in header:
        table.add_column(Text(str(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    return table
