from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from simtrip.classify.calibration import blend_weights
from simtrip.classify.grading import too_easy
from simtrip.classify.labels import UNLABELLED, Labels
from simtrip.classify.probe import LOGIT_SCALE, SideBySide, Space, ridge
from simtrip.classify.propagation import Graph, guess, levelled
from simtrip.measures import neighbors
from simtrip.model.card import softmax


def clusters(count, classes, spread, width=16, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(count) % classes
    points = rng.normal(size=(classes, width))[y] + spread * rng.normal(size=(count, width))
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32), y


def first_labelled(y, count, classes):
    return Labels(np.where(np.arange(len(y)) < count, y, UNLABELLED), np.arange(len(y)), classes)


@pytest.mark.parametrize("count", [9, 60])
def test_ridge_is_scikit_learns(count):
    (x, y), weights = clusters(count, 3, 1), np.linspace(0.5, 2, count)
    expected = (
        Ridge(0.3, fit_intercept=False)
        .fit(np.c_[x, np.ones(count)], LOGIT_SCALE * (np.eye(3)[y] - 1 / 3), weights)
        .coef_.T
    )
    np.testing.assert_allclose(np.vstack(ridge(x, y, 3, weights, 0.3)), expected, atol=1e-3)


def test_propagation_beats_the_labels_alone():
    gains = []
    for seed in range(4):
        x, y = clusters(600, 4, 1.2, seed=seed)
        space, labels = Space(SimpleNamespace(widths=[16]), x), first_labelled(y, 8, 4)
        plain, propagated = ((space.solve(labels, p)(space.features).argmax(1) == y).mean() for p in (False, True))
        gains.append(propagated - plain)
    assert np.mean(gains) > 0.05


@pytest.mark.parametrize("propagate", [False, True])
def test_a_rare_class_does_not_take_over_when_it_has_half_the_labels(propagate):
    x, y = clusters(2000, 2, 0.8, width=32)
    kept = (y == 0) | (np.arange(2000) < 100)
    space, y = Space(SimpleNamespace(widths=[32]), x[kept]), y[kept]
    assert (space.solve(first_labelled(y, 20, 2), propagate)(space.features).argmax(1) == y).mean() > 0.95


@given(st.lists(st.tuples(st.integers(2, 9), st.floats(0.5, 3)), min_size=1, max_size=3))
def test_the_members_of_a_probe_on_several_encoders_add_up_to_it(encoders):
    spaces = {Space(SimpleNamespace(widths=[n]), clusters(30, 3, 1, width=n)[0]): weight for n, weight in encoders}
    together = SideBySide(spaces)
    linear = together.solve(first_labelled(np.arange(30) % 3, 10, 3))
    logits = sum(member.logits_of(embeddings) for member, embeddings in together.parts(linear))
    np.testing.assert_allclose(logits, linear(together.features), atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(together.features, axis=1), 1, atol=1e-5)


def test_neighbours_follow_the_class_and_not_a_stronger_nuisance():
    x, y = clusters(1000, 20, 1, width=128)
    x[:, :6] += np.random.default_rng(1).normal(size=(1000, 6)).astype(np.float32)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    by_distance = neighbors.mutual_search(x, 10)[1]
    assert (y[by_distance] == y[:, None]).mean() < 0.7
    assert (y[Graph(x).neighbours] == y[:, None]).mean() > 0.95


@given(st.integers(2, 99), st.integers(1, 200))
def test_a_small_collection_is_not_levelled(count, width):
    x, _ = clusters(count, 2, 1, width)
    np.testing.assert_allclose(levelled(x), x, atol=1e-5)


def test_identical_images_still_make_a_graph():
    assert np.isfinite(Graph(np.zeros((300, 64), np.float32)).links.data).all()


def test_images_of_no_known_class_get_no_guess():
    x, y = clusters(300, 3, 0.2)
    guesses = guess(Graph(x), x @ x[:2].T, first_labelled(y, 2, 2))
    assert set(y[guesses.rows]) == {0, 1}
    rows, guessed = guesses.confident()
    assert len(rows) > 150
    assert (guessed == y[rows]).all()


@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(0, 9)), min_size=4, max_size=40))
def test_a_fold_sees_nothing_of_its_held_out_groups(rows):
    labels = Labels(*np.array([*rows, (0, 10), (1, 11)]).T, classes=3)
    for held in labels.folds(3, seed=0):
        rest = labels.without(held)
        assert not set(rest.units[np.r_[rest.known, rest.unlabelled]]) & set(labels.units[held])


@given(st.lists(st.integers(-2, 3), max_size=60), st.integers(1, 10))
def test_a_sample_has_every_class_and_nothing_withheld(y, count):
    labels = Labels(np.array([0, *y]), np.arange(len(y) + 1), classes=4)
    sampled = labels.subset(labels.sample(count, seed=0))
    assert set(sampled.y) == set(labels.y) - {-2}
    assert len(sampled.y) <= 2 * count + 4


def test_balancing_evens_out_classes_and_the_sites_within_them():
    y, sites = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 0, 1])
    weights = Labels(y, np.arange(6), 2, sites).balance(np.arange(6), y)
    np.testing.assert_allclose(np.bincount(2 * y + sites, weights), 1.5)


def test_the_blend_ignores_a_voter_that_knows_nothing_and_recovers_the_temperature():
    rng = np.random.default_rng(0)
    true_logits = 2 * rng.normal(size=(3000, 4))
    y = (softmax(true_logits).cumsum(1) > rng.random((3000, 1))).argmax(1)
    weights = blend_weights(np.stack([3 * rng.normal(size=(3000, 4)), 4 * true_logits]), y, prior=np.array([5.0, 1]))
    assert weights.tolist() == pytest.approx([0, 0.25], abs=0.02)


def test_easy_labels_are_set_aside_and_random_ones_are_not():
    collection = np.random.default_rng(0).normal(size=(1040, 3))
    random, rest = collection[:40], collection[40:]
    assert len(too_easy(random, rest, chosen=False)) == 0
    textbook = np.vstack([random[:20], np.tile([9.0, 0, 0], (20, 1))])
    set_aside = too_easy(textbook, rest, chosen=True)
    assert len(set_aside) >= 15
    assert set_aside.min() >= 20


def test_the_approximate_search_finds_nearly_all_true_neighbours(monkeypatch):
    x, _ = clusters(3000, 30, 0.5)
    exact = neighbors.mutual_search(x, 5)[1]
    np.testing.assert_array_equal(exact[7], np.argsort(np.linalg.norm(x - x[7], axis=1))[1:6])
    monkeypatch.setattr(neighbors, "EXACT_UP_TO", 100)
    assert (neighbors.mutual_search(x, 5)[1][:, :, None] == exact[:, None]).any(2).mean() > 0.95
