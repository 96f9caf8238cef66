import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from simtrip.data.splits import draw_labels, folds, join_groups, train_test


def pairs_of(first, second):
    pair = st.tuples(st.integers(0, first), st.integers(0, second))
    return st.lists(pair, min_size=1, max_size=50).map(np.array)


seeds = st.integers(0, 99)


@given(pairs_of(29, 29))
def test_units_are_the_connected_parts_of_groups_and_copies(pairs):
    units = join_groups(["p", "p", "q", *[None] * 27], pairs)
    edges = np.vstack([pairs, [0, 1]])
    expected = connected_components(coo_array((np.ones(len(edges)), edges.T), (30, 30)), directed=False)[1]
    assert np.array_equal(units[:, None] == units, expected[:, None] == expected)


@given(pairs_of(3, 12), st.integers(2, 6), seeds)
def test_folds_hold_out_every_row_once_and_never_split_a_unit(rows, count, seed):
    y, units = rows.T
    held_out = folds(y, units, count, seed)
    if len(set(units)) == 1:
        assert held_out == []
        return
    assert len(held_out) == min(count, len(set(units))) and all(map(len, held_out))
    assert sorted(np.concatenate(held_out)) == list(range(len(y)))
    assert sum(len(set(units[fold])) for fold in held_out) == len(set(units))


@given(pairs_of(5, 3), st.integers(2, 6), seeds)
def test_a_class_with_two_units_is_left_to_learn_from_in_every_fold(rows, count, seed):
    y, units = rows[:, 0], rows @ [4, 1]
    learnable = {label for label in y if len(set(units[y == label])) > 1}
    assert all(learnable <= set(np.delete(y, fold)) for fold in folds(y, units, count, seed))


def test_folds_are_stratified_and_follow_the_seed():
    y, units = np.repeat([0, 1, 2], [50, 25, 5]), np.arange(80)
    assert [np.bincount(y[fold]).tolist() for fold in folds(y, units, 5, 0)] == [[10, 5, 1]] * 5
    first, again, other = (folds(y, units, 5, seed)[0].tolist() for seed in (0, 0, 1))
    assert first == again != other


@given(pairs_of(3, 12), st.floats(0.05, 0.95), seeds)
def test_a_test_split_shares_no_unit_and_leaves_every_class_in_training(rows, share, seed):
    y, units = rows.T
    train, test = train_test(y, units, share, seed)
    assert len(train) + len(test) == len(y)
    assert not set(units[train]) & set(units[test])
    assert set(y[train]) == set(y)


def test_a_test_split_takes_its_share_of_each_class():
    y = np.repeat([0, 1], [100, 20])
    assert np.bincount(y[train_test(y, np.arange(120) // 2, 0.2, 0)[1]]).tolist() == [20, 4]


@given(seeds)
def test_drawn_labels_are_stratified_and_nested(seed):
    y = np.repeat(["a", "b"], [100, 3])
    few, more = draw_labels(y, 0.1, seed), draw_labels(y, 0.3, seed)
    assert y[few].tolist() == ["a"] * 10 + ["b"]
    assert set(few) < set(more)
