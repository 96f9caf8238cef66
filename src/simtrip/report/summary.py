"""A run's `metrics.json` in plain sentences, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import Any

from simtrip.errors import some

Figures = Mapping[str, Any]
WIDE = 0.14
"""An interval wider than this gets advice on how many more labels would narrow it."""


def percent(figures: Figures, name: str = "accuracy") -> str:
    """A figure with its 95% interval.

    >>> percent({"accuracy": 0.875, "accuracy_interval": [0.72, 0.95]})
    '87.5% (72.0 to 95.0)'
    """
    if figures.get(name) is None:
        return "undefined"
    low, high = figures[f"{name}_interval"] or (0, 1)
    if name.startswith(("auroc", "mcc", "kappa")):  # These are not shares of anything.
        return f"{figures[name]:z.3f} ({low:z.3f} to {high:z.3f})"
    return f"{figures[name]:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def found_lines(data: Figures) -> list[str]:
    labelled = data["labelled"]
    counts = f"Found {data['images']:,} training images: "
    counts += f"{sum(labelled.values()):,} labelled, {data['unlabelled']:,} unlabelled"
    counts += f"; {data['test']:,} test images" if data["test"] else ""
    counts += f"; {len(data['skipped']):,} unreadable, and skipped." if data["skipped"] else "."
    classes = [f"Labels: {some([f'{name} {count:,}' for name, count in labelled.items()], 20)}."] if labelled else []
    return [counts, *classes, *data["notes"]]


def unit_sentence(unit: str | None) -> str:
    if unit is None:
        return "Images were taken as independent; if several come from one patient or slide, give their groups."
    return f"Splits and intervals are by {unit}."


def accuracy_sentence(metrics: Figures) -> str:
    """How accurate, and how sure, from the best evidence that there is."""
    if test := metrics["test"]:
        return f"Accuracy is {percent(test)} on {test['count']:,} test {test['counted']}; brackets give 95% intervals."
    return estimate_sentence(metrics)


def estimate_sentence(metrics: Figures) -> str:
    if not (estimate := metrics[metrics["leading"]]):
        return "Accuracy cannot be estimated: that needs two labelled cases of a class, from different groups."
    where = " at a new site" if metrics["leading"] == "site_estimate" else ""
    basis = f"{estimate['count']:,} held-out labelled {estimate['counted']}"
    return f"Estimated accuracy{where} is {percent(estimate)}, from {basis}."


def baseline_sentence(metrics: Figures) -> str:
    """Whether pretraining helped, by a paired comparison."""
    part = "test" if metrics["test"] else "estimate"
    if not (compared := metrics["against_baseline"][part]):
        return "There is nothing to compare with the frozen encoder on."
    low, high = compared["interval"]
    subject = "Pretraining" if metrics["pretraining"]["steps"] else "Training"
    verdict = (
        f"{subject} helped"
        if low > 0
        else f"{subject} hurt"
        if high < 0
        else f"It is not clear whether {subject.lower()} helped"
    )
    return (
        f"{verdict}: the frozen starting encoder gets {metrics['baseline'][part]['accuracy']:.1%} on the same "
        f"{metrics[part]['counted']}, a difference of "
        f"{100 * compared['difference']:+.1f} points ({100 * low:+.1f} to {100 * high:+.1f})."
    )


def decision_lines(figures: Figures | None, positive: str) -> list[str]:
    if not figures or not (decision := figures.get("decision")):
        return []
    names = {"sensitivity": "sensitivity", "specificity": "specificity", "ppv": "PPV", "npv": "NPV"}
    lines = [f"For {positive}: " + ", ".join(f"{shown} {percent(decision, key)}" for key, shown in names.items()) + "."]
    if other := decision.get("at_prevalence"):
        lines.append(
            f"At a prevalence of {other['prevalence']:.1%}: PPV {percent(other, 'ppv')}, NPV {percent(other, 'npv')}."
        )
    return lines


def left_out_lines(counts: Mapping[str, int], what: str) -> list[str]:
    return [f"{what} left out as {reason}: {count:,}." for reason, count in counts.items()]


def caution_lines(metrics: Figures) -> list[str]:
    """All that qualifies the result."""
    lines = []
    if metrics["pretraining"]["collapsed"]:
        lines.append(
            f"WARNING: pretraining collapsed (level {metrics['pretraining']['collapse']:.2f}), so images look alike "
            "to its heads. Lower pretrain.rate, or use the default recipe."
        )
    if "classes" not in metrics:
        return lines + metrics["audit"]
    if metrics["site_shortcut"]:
        remedy = "" if metrics["site_estimate"] else " No site can be held out; the figures may reflect the site alone."
        lines.append(metrics["site_shortcut"] + remedy)
    lines += left_out_lines(metrics["left_out"].get("test", {}), "Test images")
    if (given := metrics["test_as_given"]) and metrics["left_out"]["test"]:
        lines.append(f"With them, accuracy is {percent(given)}, which may flatter the model.")
    if given and given["unknown_classes"]:
        lines.append(f"Test classes that training lacks count as wrong: {some(given['unknown_classes'])}.")
    lines += left_out_lines(metrics["left_out"]["estimate"], "Labels that train but do not grade,")
    if metrics["unscored_classes"]:
        lines.append(f"Unscored, with labels on only one image or group each: {some(metrics['unscored_classes'])}.")
    estimate = metrics["estimate"]
    if estimate and not metrics["test"] and estimate["accuracy_interval"][1] - estimate["accuracy_interval"][0] > WIDE:
        lines.append(
            f"The labels are too few to tell closely: "
            f"about {metrics['labels_needed']:,} more would narrow it to ±5 points."
        )
    return [*lines, *metrics["audit"], unit_sentence(metrics["data"]["unit"])]


def result_lines(metrics: Figures) -> list[str]:
    if "classes" not in metrics:
        steps, images = metrics["pretraining"]["steps"], metrics["data"]["images"]
        return [f"Pretrained for {steps:,} steps on {images:,} images.", *caution_lines(metrics)]
    lines = [accuracy_sentence(metrics), baseline_sentence(metrics)]
    if metrics["test"]:
        lines.append(estimate_sentence(metrics))
    for name, where in (("site_estimate", "Holding out whole sites"), ("estimate", "Within the same sites")):
        if metrics["site_estimate"] and metrics[name] and name != metrics["leading"]:
            lines.append(f"{where}, it is {percent(metrics[name])}.")
    if best := metrics["test"] or metrics[metrics["leading"]]:
        if abs(best["balanced_accuracy"] - best["accuracy"]) > 0.03:
            lines.append(f"Balanced accuracy, where each class counts alike, is {percent(best, 'balanced_accuracy')}.")
        lines += decision_lines(best, (metrics["decision"] or {}).get("positive", ""))
    return lines + caution_lines(metrics)
