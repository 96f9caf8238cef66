import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import make_blobs
from sklearn.neighbors import NearestCentroid

from simtrip.analysis import maps


@pytest.mark.parametrize("method", ["tsne", "pca"])
def test_clusters_stay_apart_when_most_images_are_placed_by_their_neighbours(method, monkeypatch):
    monkeypatch.setattr(maps, "LANDMARKS", 120)
    features, y = make_blobs(900, 20, centers=3, random_state=0)
    points = maps.project(features.astype(np.float32), method)
    assert NearestCentroid().fit(points, y).score(points, y) > 0.99
    assert len(np.unique(points, axis=0)) == 900


def test_a_random_projection_is_linear_and_follows_the_seed():
    a, b = np.random.default_rng(0).normal(size=(2, 5, 30))
    np.testing.assert_allclose(maps.project(a + b, "random"), maps.project(a, "random") + maps.project(b, "random"))
    assert not np.allclose(maps.project(a, "random", seed=1), maps.project(a, "random"))


@pytest.mark.parametrize("features", [np.ones((1, 4)), np.eye(2), np.eye(9), np.ones((20, 4)), np.eye(2).repeat(9, 0)])
def test_tiny_and_identical_collections_get_a_map(features):
    points = maps.project(features.astype(np.float32))
    assert points.shape == (len(features), 2) and np.isfinite(points).all()


@given(arrays(float, st.tuples(st.integers(1, 60), st.just(2)), elements=st.floats(-1e3, 1e3)), st.integers(1, 9))
def test_thumbnails_never_share_a_cell(points, cells):
    rows, places = maps.spread_out(points, cells)
    assert len(set(rows)) == len(set(map(tuple, places))) == len(rows) > 0
    assert places.min() >= 0 and places.max() < cells
