import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as reference

from simtrip.measures.intervals import allowing_for_folds, proportion, wilson
from simtrip.measures.metrics import compare, labels_needed, score

CLASSES = ["a", "b", "c", "d"]


def simulate(random, count, size=1):
    """Units of `size` images that share a class and half of their noise."""
    units = np.arange(count) // size
    y = random.choice(4, count, p=[0.4, 0.3, 0.2, 0.1])[units]
    odds = np.exp(3 * np.eye(4)[y] + random.normal(size=(count, 4))[units] + random.normal(size=(count, 4)))
    return y, odds / odds.sum(1, keepdims=True), units


def scored(y, probabilities, units):
    truth, predicted = np.take(CLASSES, y), np.take(CLASSES, probabilities.argmax(1))
    return score(truth, predicted, CLASSES, probabilities=probabilities, units=units, scale=CLASSES)


def figures(y, probabilities):
    guess = probabilities.argmax(1)
    return {
        "accuracy": reference.accuracy_score(y, guess),
        "balanced_accuracy": reference.balanced_accuracy_score(y, guess),
        "macro_precision": reference.precision_score(y, guess, average="macro"),
        "macro_recall": reference.recall_score(y, guess, average="macro"),
        "macro_f1": reference.f1_score(y, guess, average="macro"),
        "mcc": reference.matthews_corrcoef(y, guess),
        "kappa": reference.cohen_kappa_score(y, guess),
        "kappa_linear": reference.cohen_kappa_score(y, guess, weights="linear"),
        "kappa_quadratic": reference.cohen_kappa_score(y, guess, weights="quadratic"),
        "auroc": np.mean([reference.roc_auc_score(y == c, probabilities[:, c]) for c in range(4)]),
    }


def test_figures_equal_those_of_scikit_learn():
    y, probabilities, units = simulate(np.random.default_rng(0), 200, 2)
    probabilities = probabilities.round(1)  # Ties.
    metrics, guess = scored(y, probabilities, units), probabilities.argmax(1)
    expected = figures(y, probabilities)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    assert metrics["confusion"] == reference.confusion_matrix(y, guess).tolist()
    for c, row in enumerate(zip(*reference.precision_recall_fscore_support(y, guess, average=None), strict=True)):
        own = metrics["per_class"][CLASSES[c]]
        assert [own[name] for name in ["precision", "recall", "f1", "count"]] == pytest.approx(row)
        assert own["specificity"] == pytest.approx(reference.recall_score(y != c, guess != c))
        assert own["auroc"] == pytest.approx(reference.roc_auc_score(y == c, probabilities[:, c]))


def test_calibration_error_is_the_mean_gap_over_bins():
    probabilities = np.array([[0.95, 0.05], [0.95, 0.05], [0.35, 0.65], [0, 1]])
    metrics = score(list("abbb"), list("aabb"), ["a", "b"], probabilities=probabilities)
    assert metrics["calibration_error"] == pytest.approx((abs(2 - 2.9) + abs(1 - 0.65)) / 4)


@given(st.lists(st.tuples(st.sampled_from("abz"), st.integers(0, 2), st.integers(0, 3)), min_size=1, max_size=9))
def test_any_predictions_give_strict_json_with_figures_inside_their_intervals(rows):
    truth, guess, units = zip(*rows, strict=True)
    predicted, probabilities = ["abc"[c] for c in guess], np.eye(3)[list(guess)]
    metrics = score(truth, predicted, list("abc"), probabilities=probabilities, units=units, scale="abc")
    assert json.loads(json.dumps(metrics, allow_nan=False)) == metrics
    for part in [metrics, *metrics["per_class"].values()]:
        for name, value in part.items():
            if interval := part.get(f"{name}_interval"):
                assert interval[0] <= value <= interval[1]


def test_a_class_that_the_model_lacks_counts_as_wrong():
    metrics = score(list("abz"), list("abb"), ["a", "b"])
    assert (metrics["classes"], metrics["unknown_classes"]) == (["a", "b", "z"], ["z"])
    assert metrics["accuracy"] == metrics["balanced_accuracy"] == pytest.approx(2 / 3)


def test_thirty_right_answers_leave_room_for_doubt():
    y = np.arange(30) % 4
    alone, in_threes = (
        scored(y, np.eye(4)[y], None),
        scored(np.sort(y), np.eye(4)[np.sort(y)], np.arange(30) // 3),
    )
    assert alone["accuracy_interval"] == pytest.approx(binomtest(30, 30).proportion_ci(method="wilson"))
    assert in_threes["accuracy_interval"] == pytest.approx(binomtest(10, 10).proportion_ci(method="wilson"))
    assert all(alone[f"{name}_interval"][0] < 0.95 for name in ["balanced_accuracy", "macro_f1", "mcc", "auroc"])


@pytest.mark.parametrize(("count", "size"), [(32, 1), (300, 10)])
def test_intervals_hold_the_true_figures(count, size):
    random = np.random.default_rng(0)
    truth = figures(*simulate(random, 20_000)[:2])
    runs = [scored(*simulate(random, count, size)) for _ in range(100)]
    for name, value in truth.items():
        intervals = np.array([run[f"{name}_interval"] for run in runs])
        assert np.mean((intervals[:, 0] <= value) & (value <= intervals[:, 1])) >= 0.89, name


def test_groups_widen_an_interval_only_as_far_as_their_images_agree():
    random, units = np.random.default_rng(0), np.arange(2000) // 10
    hits = random.random(2000) < 0.8
    for outcomes, worth in [(hits, 2000), (hits[units], 200)]:
        width = np.ptp(proportion("share", outcomes, units)["share_interval"])
        assert 0.999 <= width / np.ptp(wilson(outcomes.mean(), worth)) < 1.15


def test_a_comparison_of_single_images_is_mcnemars_exact_test():
    result = compare(np.repeat([1, 0, 1], [9, 2, 29]), np.repeat([0, 1, 1], [9, 2, 29]))
    assert result["p_value"] == pytest.approx(binomtest(2, 11).pvalue)
    assert result["interval"][0] < result["difference"] == 7 / 40 < result["interval"][1]
    tie = compare(np.ones(30, bool), np.ones(30, bool))
    assert tie["p_value"] == 1 and tie["interval"][0] < 0 < tie["interval"][1]


def test_a_comparison_of_groups_flips_whole_groups():
    gains = np.array([5, 3, 3, -2, 1])
    wins, units = np.repeat(gains > 0, abs(gains)), np.repeat(range(5), abs(gains))
    as_extreme = [abs(gains @ signs) >= gains.sum() for signs in itertools.product([-1, 1], repeat=5)]
    assert compare(wins, ~wins, units)["p_value"] == pytest.approx(np.mean(as_extreme))


def test_folds_with_a_quarter_of_the_labels_may_have_twice_the_error():
    figures = {"f1": 0.5, "f1_interval": [0.3, 0.6], "mcc_interval": None}
    expected = figures | {"f1_interval": [0.3, 0.8]}
    assert allowing_for_folds({"per_class": {"qt_interval": figures}}, 0.25) == {"per_class": {"qt_interval": expected}}
    assert allowing_for_folds(figures, 1) == figures


def test_the_labels_said_to_be_needed_narrow_the_interval():
    more = labels_needed(0.8, 30, wilson(0.8, 30))
    assert 0.04 < np.ptp(wilson(0.8, 30 + more)) / 2 <= 0.05
    assert labels_needed(0.8, 90, wilson(0.8, 30)) == pytest.approx(3 * more, abs=3)
    assert labels_needed(0.8, 1000, wilson(0.8, 1000)) == 0
