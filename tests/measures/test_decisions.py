import json

import numpy as np
import pytest

from simtrip.errors import UserError
from simtrip.measures.decisions import decision_metrics, threshold_for


@pytest.mark.parametrize("count", [3, 10, 19, 30, 200])
def test_a_threshold_finds_its_share_of_new_positives(count):
    # Scores with the distribution function x², so a threshold t misses t² of them.
    draws = np.sqrt(np.random.default_rng(0).random((1000, count)))
    found = np.mean([1 - threshold_for(scores, 0.95) ** 2 for scores in draws])
    assert 0.945 <= found < 0.995


def test_a_threshold_is_the_highest_order_statistic_that_keeps_the_promise():
    assert threshold_for(np.arange(1, 20) / 20, 0.9) == 0.1
    assert threshold_for(np.array([-3.0, 2.0]), 0.95) < -3


@pytest.mark.parametrize(("scores", "sensitivity"), [([0.5], 95), ([], 0.95)])
def test_an_impossible_threshold_is_refused(scores, sensitivity):
    with pytest.raises(UserError):
        threshold_for(np.array(scores), sensitivity)


def test_predictive_values_follow_bayes_rule():
    counts = [45, 5, 20, 80]
    metrics = decision_metrics(np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts), prevalence=0.01)
    names = ["sensitivity", "specificity", "ppv", "npv"]
    assert [metrics[name] for name in names] == pytest.approx([0.9, 0.8, 45 / 65, 80 / 85])
    rare = metrics["at_prevalence"]
    assert (rare["ppv"], rare["npv"]) == pytest.approx((0.009 / (0.009 + 0.198), 0.792 / (0.792 + 0.001)))
    assert rare["ppv_interval"][0] < rare["ppv"] < rare["ppv_interval"][1]


def test_with_no_positives_what_needs_them_is_undefined():
    metrics = decision_metrics(np.zeros(5), np.zeros(5), units=list("ppqqr"), prevalence=0.1)
    metrics = json.loads(json.dumps(metrics, allow_nan=False))
    assert (metrics["sensitivity"], metrics["at_prevalence"]["npv"], metrics["specificity"]) == (
        None,
        None,
        1,
    )
