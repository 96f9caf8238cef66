from itertools import islice

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from simtrip.classify.selection import Selector

NONE = np.zeros(0, int)


def clusters(sizes, seed=0):
    y = np.repeat(np.arange(len(sizes)), sizes)
    features = np.eye(16)[y] + np.random.default_rng(seed).normal(0, 0.05, (len(y), 16))
    return (features / np.linalg.norm(features, axis=1, keepdims=True)).astype(np.float32), y


def test_the_first_picks_reach_every_cluster_that_has_no_label():
    features, y = clusters([200, 100, 30, 15])
    selector = Selector(features, np.arange(len(y)), np.arange(len(y)))
    assert y[list(islice(selector.picks(NONE), 4))].tolist() == [0, 1, 2, 3]
    assert y[list(islice(selector.picks(np.array([0, 310])), 2))].tolist() == [1, 3]


def test_doubt_draws_picks_and_groups_share_them():
    features, y = clusters([60, 60])
    doubt = np.where(y[:, None] == 1, 0.5, [1.0, 0.0])
    assert y[next(Selector(features, np.arange(120), np.arange(120)).picks(NONE, doubt))] == 1
    groups = np.arange(120) % 6
    assert len(set(groups[list(islice(Selector(features, np.arange(120), groups).picks(NONE), 6))])) >= 5


@given(st.lists(st.integers(0, 12), min_size=1, max_size=30), st.integers(0, 3))
def test_each_family_without_a_label_is_picked_exactly_once(families, labelled):
    families, known = np.array(families), np.arange(len(families))[:labelled]
    picks = list(Selector(clusters([len(families)])[0], families, families).picks(known))
    assert sorted(families[picks]) == sorted(set(families) - set(families[known]))
