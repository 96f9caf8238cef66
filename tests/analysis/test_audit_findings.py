import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from simtrip.analysis.audit import audit
from simtrip.analysis.oddities import find_outliers, rank_suspects
from simtrip.data.cache import Loaded, Pixels
from simtrip.data.sample import Sample
from simtrip.data.splits import join_groups
from simtrip.measures.copies import copies_within, fingerprints


def textures(count, channels=3):
    noise = np.random.default_rng(0).integers(0, 255, (count, 32, 32, channels), np.uint8)
    return np.array([cv2.resize(image, (64, 64)) for image in noise], np.uint8).reshape(-1, 64, 64, channels)


def clusters(y, spread=1.0):
    random = np.random.default_rng(0)
    points = random.normal(size=(10, 32))[y] + spread * random.normal(size=(len(y), 32))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def run(images, labels=None, groups=None, test=(), features=None):
    count = len(images)
    rows = zip(images, labels or [None] * count, groups or [None] * count, strict=True)
    samples = [Sample(image, "name", label, group) for image, label, group in rows]
    loaded = Loaded(Pixels.from_array(images), np.arange(count), {}, [], np.full((count, 2), 64), ["PNG"] * count)
    pairs = copies_within(fingerprints(images))
    families, units = (join_groups(names, pairs) for names in ([None] * count, groups or [None] * count))
    return audit(samples, np.isin(np.arange(count), test), loaded, features, families, units)


def test_copies_groups_and_conflicts_are_traced_across_the_split():
    images = textures(10)
    images[1], images[6], images[9] = images[0], images[2, ::-1], images[8]
    labels = ["a", "b", "a", "a", "b", "b", "a", "b", "a", None]
    groups = [None, None, None, "p", None, None, None, "p", "q", "q"]
    findings = run(images, labels, groups, test=[5, 6, 7, 8, 9])
    assert findings.duplicates == [[0, 1], [2, 6], [8, 9]]
    assert findings.leaks == {6: "copy", 7: "group"}
    assert findings.conflicts == [[0, 1]]
    assert findings.sentences() == [
        "1 test image is a copy of a training image.",
        "1 test image shares a group with a training image.",
        "3 images are copies of others.",
        "1 set of copies has conflicting labels.",
    ]


def test_a_clean_collection_has_nothing_to_report():
    y = np.arange(30) % 3
    assert run(textures(30), [str(c) for c in y], features=clusters(y)).sentences() == []


def test_blank_and_outlying_images_are_found_without_labels():
    images, features = textures(40, channels=6), clusters(np.zeros(40, int), 0.3)
    images[4] = [0, 50, 100, 150, 200, 250]
    features[[4, 9]] *= -1
    findings = run(images, features=features)
    assert (findings.blank, findings.outliers, findings.suspects) == ([4], [9], [])


def test_copies_of_an_outlier_do_not_hide_it():
    features = clusters(np.zeros(60, int), 0.3)
    features[:6] = -features[0]
    assert sorted(find_outliers(features, np.maximum(np.arange(60), 5))) == list(range(6))


def test_changed_labels_come_first_with_their_true_class():
    y = np.arange(400) % 4
    given_labels = [str((c + 1) % 4 if row < 20 else c) for row, c in enumerate(y)]
    suspects = rank_suspects(given_labels, clusters(y), np.arange(400))
    assert {(s.row, s.suggested) for s in suspects if s.flagged} == {(row, str(y[row])) for row in range(20)}
    assert {suspect.row for suspect in suspects[:20]} == set(range(20))


def test_a_mislabelled_patient_cannot_vouch_for_itself():
    y, units = np.arange(400) // 200, np.arange(400) // 20
    features = np.hstack([clusters(y), np.eye(20)[units]]) / 2**0.5
    labels = ["1"] * 20 + [str(c) for c in y[20:]]
    assert {suspect.row for suspect in rank_suspects(labels, features, units)[:20]} == set(range(20))


def test_features_that_know_nothing_flag_nothing():
    labels = [str(row % 3) for row in range(90)]
    assert not any(s.flagged for s in rank_suspects(labels, clusters(np.zeros(90, int)), np.arange(90)))


@given(st.lists(st.tuples(st.sampled_from([None, "a", "b"]), st.sampled_from([None, None, "p", "q"])), max_size=30))
def test_every_labelled_row_is_ranked_once_and_leaks_follow_groups(rows):
    labels, groups = [label for label, _ in rows], [group for _, group in rows]
    test = range(1, len(rows), 2)
    findings = run(textures(len(rows)), labels, groups, test, clusters(np.arange(len(rows)) % 2))
    assert sorted(s.row for s in findings.suspects) == [row for row, label in enumerate(labels) if label]
    assert findings.leaks == {row: "group" for row in test if groups[row] and groups[row] in groups[::2]}
