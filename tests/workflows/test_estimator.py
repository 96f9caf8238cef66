import os
import tempfile

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from toys import QUICK, blobs

import simtrip


def test_it_cross_validates_on_arrays_with_unlabelled_ones_and_leaves_no_files(tmp_path, monkeypatch):
    images, names = blobs(16)
    y = np.array([{"blue": 2, "green": 10, "red": 7}[name] for name in names])
    y[24:] = -1
    monkeypatch.setenv("SIMTRIP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    scores = cross_val_score(simtrip.SimTripClassifier(settings=QUICK), np.array(images), y, cv=2, error_score="raise")
    assert scores.min() > 0.8
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert os.environ["SIMTRIP_CACHE"] == str(tmp_path / "cache")


def test_it_takes_paths_and_answers_in_the_classes_it_was_given(toy):
    paths, tests = (sorted((toy / part).glob("*/*.png")) for part in ("train", "test"))
    classifier = simtrip.SimTripClassifier(settings=QUICK)
    with pytest.raises(NotFittedError):
        classifier.predict(tests)
    classifier.fit(paths, [-1 if path.parent.name == "unlabelled" else path.parent.name for path in paths])
    assert classifier.classes_.tolist() == ["blue", "green", "red"]
    assert classifier.score(tests, [path.parent.name for path in tests]) > 0.8
    assert classifier.predict_proba(tests).sum(1) == pytest.approx(1, abs=1e-5)
    with pytest.raises(simtrip.UserError, match="not folders"):
        classifier.predict([toy / "test"])
