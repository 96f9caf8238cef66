"""A reader study's results, as a page and as lines for the terminal."""

from collections.abc import Iterator

from simtrip.report.pages import page
from simtrip.report.summary import Figures, percent, unit_sentence


def study_page(results: Figures) -> str:
    everyone = [*results["readers"].items(), *results["models"].items()]
    scored = [(name, own["metrics"]) for name, own in everyone if own["metrics"]]
    columns = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "mcc": "MCC", "kappa": "kappa"}
    if any("kappa_linear" in metrics for _, metrics in scored):
        columns |= {"kappa_linear": "linear kappa", "kappa_quadratic": "quadratic kappa"}
    unit = unit_sentence(results["unit"])
    return page("study.html", **results, lines=list(study_lines(results)), scored=scored, columns=columns, units=unit)


def study_lines(results: Figures) -> Iterator[str]:
    for name, own in [*results["readers"].items(), *results["models"].items()]:
        if not (metrics := own["metrics"]):
            yield f"{name}: no answers."
        elif metrics["count"] == results["cases"]:
            yield f"{name}: accuracy {percent(metrics)} on all {results['cases']:,} cases."
        else:
            why = "before time ran out" if own["stage"] == "timed out" else "so far"
            yield (
                f"{name}: accuracy {percent(metrics)} on the {metrics['count']:,} of {results['cases']:,} cases "
                f"answered {why}; {own['accuracy_of_all']:.1%} if the rest count as wrong."
            )
    if seen := results["seen_by_a_model"]:
        yield f"Cases that a model was trained on, or on their patient, are left out for everyone: {seen:,}."
