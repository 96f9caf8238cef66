import errno
import json
import os
import shutil
from itertools import count

import numpy as np
import pytest
from toys import QUICK, write_classes

import simtrip
from simtrip.training import loop
from simtrip.workflows.fitting.run_folder import open_run


def interrupt(monkeypatch, at_write, error=KeyboardInterrupt):
    """Checkpoints after every step, and fails just before the given file would have been put in place."""
    writes, fsync = count(), os.fsync

    def failing(descriptor):
        if next(writes) == at_write:
            raise error
        fsync(descriptor)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(os, "fsync", failing)


def unfinished(monkeypatch, images, out, **options):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, 7)
        simtrip.fit(images, out=out, settings=QUICK, **options)


def test_an_interrupted_fit_ends_with_the_weights_of_an_unbroken_one(toy, toy_run, tmp_path, monkeypatch):
    errors = [KeyboardInterrupt, OSError(errno.ENOSPC, "No space left on device")]
    for number, at_write in enumerate([1, *np.random.default_rng(0).integers(6, 12, 5)]):
        with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, OSError)):
            interrupt(patch, at_write, errors[number % 2])
            simtrip.fit(toy / "train", out=tmp_path, settings=QUICK)
    simtrip.fit(toy / "train", out=tmp_path, recipe=tmp_path / "recipe.toml")
    assert (tmp_path / "model.safetensors").read_bytes() == (toy_run / "model.safetensors").read_bytes()


def test_other_settings_or_images_are_named(tmp_path, monkeypatch):
    images = write_classes(tmp_path / "images", 6)
    unfinished(monkeypatch, images, tmp_path / "run")
    with pytest.raises(simtrip.UserError, match="seed was 0 and is now 1"):
        simtrip.fit(images, out=tmp_path / "run", settings=QUICK, seed=1)
    write_classes(images, 1, seed=3)
    with pytest.raises(simtrip.UserError, match="images have changed"):
        simtrip.fit(images, out=tmp_path / "run", settings=QUICK)
    with pytest.raises(simtrip.UserError, match="not finished"):
        simtrip.load(tmp_path / "run")


@pytest.mark.parametrize(
    "change", [{"order": ["red", "blue", "green"]}, {"settings": QUICK | {"classifier.rate": 1e-3}}]
)
def test_another_classifier_keeps_the_pretraining_and_nothing_after_it(change, toy, tmp_path, monkeypatch, capsys):
    options = {"test": toy / "test", "settings": QUICK, "overwrite": True}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("simtrip.workflows.fit.write_report", lambda *arguments: 1 / 0)
        simtrip.fit(toy / "train", out=tmp_path / "broken", **options)
    resumed, fresh = (simtrip.fit(toy / "train", out=tmp_path / n, **options | change).run for n in ("broken", "fresh"))
    assert "pretraining is kept" in capsys.readouterr().err
    assert (resumed / "model.safetensors").read_bytes() == (fresh / "model.safetensors").read_bytes()


def test_an_upgrade_keeps_the_pretraining_and_nothing_after_it(toy, toy_run, tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("simtrip.workflows.fitting.training.__version__", "0.0.1")
        patch.setattr("simtrip.classify.self_training.SHARPNESS", 1)
        patch.setattr("simtrip.workflows.fit.write_report", lambda *arguments: 1 / 0)
        simtrip.fit(toy / "train", out=tmp_path, settings=QUICK)
    simtrip.fit(toy / "train", out=tmp_path, settings=QUICK)
    assert "pretraining is kept" in capsys.readouterr().err
    assert (tmp_path / "model.safetensors").read_bytes() == (toy_run / "model.safetensors").read_bytes()


def test_a_run_goes_on_under_a_version_with_new_settings_and_plans(toy, toy_run, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("simtrip.recipes.loading.__version__", "0.0.1")
        patch.setattr("simtrip.workflows.fit.classify", lambda *arguments: 1 / 0)
        simtrip.fit(toy / "train", out=tmp_path, settings=QUICK)
    noted = json.loads((file := tmp_path / ".unfinished/request.json").read_text())
    del noted["request"]["views.blur"]
    noted["request"]["plans"] = {"2": {"probe": {"partners": []}}}
    file.write_text(json.dumps(noted))
    with pytest.raises(simtrip.UserError, match=r"views\.blur was 0\S* and is now 0\.5"):
        simtrip.fit(toy / "train", out=tmp_path, settings=QUICK | {"views.blur": 0.5})
    simtrip.fit(toy / "train", out=tmp_path, settings=QUICK)
    assert (tmp_path / "model.safetensors").read_bytes() == (toy_run / "model.safetensors").read_bytes()


@pytest.mark.parametrize("order", [1, -1])
def test_a_run_does_not_go_on_with_other_plans(toy, tmp_path, monkeypatch, order):
    first, second = [QUICK, QUICK | {"plans": {"9": {"seed": 1}}}][::order]
    monkeypatch.setattr("simtrip.workflows.fit.classify", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        simtrip.fit(toy / "train", out=tmp_path, settings=first)
    with pytest.raises(simtrip.UserError, match="plans in version"):
        simtrip.fit(toy / "train", out=tmp_path, settings=second)


def test_a_finished_run_stays_whole_until_its_replacement_is_ready(toy, toy_run, tmp_path, monkeypatch):
    run = shutil.copytree(toy_run, tmp_path / "run")
    before = {file.name: file.read_bytes() for file in run.glob("[a-z]*")}
    with pytest.raises(simtrip.UserError, match="--overwrite"):
        simtrip.fit(toy / "train", out=run, settings=QUICK)
    unfinished(monkeypatch, toy / "train", run, seed=1, overwrite=True)
    assert {file.name: file.read_bytes() for file in run.glob("[a-z]*")} == before
    simtrip.pretrain(toy / "train", out=run, settings=QUICK, overwrite=True)
    assert not (run / "model.safetensors").exists()


def test_two_commands_cannot_write_one_run(toy, tmp_path):
    with open_run(tmp_path, False), pytest.raises(simtrip.UserError, match="Another command"):
        simtrip.fit(toy / "train", out=tmp_path, settings=QUICK)


def test_the_image_folder_cannot_be_the_run(toy):
    with pytest.raises(simtrip.UserError, match="holds the images"):
        simtrip.fit(toy / "train", out=toy / "train", settings=QUICK)
    assert not (toy / "train" / "recipe.toml").exists()
