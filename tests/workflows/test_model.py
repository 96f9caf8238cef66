import json
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from sklearn.metrics import cohen_kappa_score
from toys import QUICK, blobs

import simtrip

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_model_predicts_the_same_after_it_is_saved_moved_and_loaded_with_no_network(toy, tmp_path, monkeypatch):
    before = simtrip.fit(toy / "train", out=tmp_path / "run", settings=QUICK).predict(toy / "test")
    shutil.move(tmp_path / "run" / "model.safetensors", tmp_path / "elsewhere.safetensors")
    shutil.rmtree(tmp_path / "run")
    monkeypatch.setattr(socket, "socket", None)
    after = simtrip.load(tmp_path / "elsewhere.safetensors").predict(toy / "test")
    np.testing.assert_array_equal(after.probabilities, before.probabilities)


def test_a_prediction_depends_on_the_image_alone(toy, toy_run):
    model, files = simtrip.load(toy_run), sorted((toy / "test").glob("*/*"))
    together = model.predict(files).probabilities
    for row in (0, 17):
        image = Image.open(files[row])
        for form in (files[row], str(files[row]), image, np.asarray(image), files[row].read_bytes()):
            np.testing.assert_allclose(model.predict(form).probabilities[0], together[row], atol=1e-5)


def test_the_module_is_differentiable_from_pixels_to_the_same_probabilities(toy, toy_run):
    model, file = simtrip.load(toy_run, "cpu"), next((toy / "test").glob("*/*"))
    pixels = torch.from_numpy(model.card.preprocessing.read(file, model.card.size)).permute(2, 0, 1)[None].float()
    probabilities = model.module(pixels.requires_grad_())
    probabilities[0, 0].backward()
    assert pixels.grad.abs().sum() > 0
    np.testing.assert_allclose(probabilities.detach(), model.predict(file).probabilities, atol=0.02)


def test_an_unreadable_file_keeps_its_row(toy, toy_run, tmp_path):
    (tmp_path / "broken.png").write_bytes(b"no picture")
    predictions = simtrip.predict(toy_run, [tmp_path / "broken.png", next((toy / "test" / "red").iterdir())])
    assert predictions.labels == [None, "red"]
    assert predictions.to_csv().splitlines()[1].endswith("broken.png,,,,,,")


def test_blank_and_foreign_images_are_unfamiliar(toy, toy_run):
    stripes = np.tile(np.arange(48) // 4 % 2 * 255, (48, 1)).astype(np.uint8)
    model = simtrip.load(toy_run)
    assert model.predict([np.zeros((48, 48, 3), np.uint8), stripes]).unfamiliar.all()
    assert model.predict(toy / "test").unfamiliar.mean() <= 0.1


@pytest.mark.parametrize("labels_of_blanks, flagged", [([None] * 3, True), (["empty"] * 3, False)])
def test_blank_frames_are_familiar_only_if_they_were_labelled(toy_run, tmp_path, labels_of_blanks, flagged):
    (images, labels), blanks = blobs(4), [np.full((48, 48, 3), level, np.uint8) for level in range(3)]
    model = simtrip.fit(images + blanks, labels + labels_of_blanks, from_run=toy_run, out=tmp_path, settings=QUICK)
    assert model.predict(blanks).unfamiliar.tolist() == [flagged] * 3


def test_a_scale_of_numbers_may_have_a_grade_that_training_lacks(toy_run, tmp_path):
    grades = {"red": 0, "green": 2, "blue": 3}
    (images, labels), (new, truth) = blobs(4), blobs(4, seed=1)
    options = {"from_run": toy_run, "out": tmp_path, "settings": QUICK}
    model = simtrip.fit(images, [grades[label] for label in labels], order=range(4), positive=0, **options)
    truth = [1, 1, 1, *(grades[label] for label in truth[3:])]
    answers = np.array(model.classes, int)[model.predict(new).probabilities.argmax(1)]
    expected = cohen_kappa_score(truth, answers, labels=range(4), weights="quadratic")
    assert model.evaluate(new, truth)["kappa_quadratic"] == pytest.approx(expected)
    assert model.evaluate(new, truth, order=np.arange(4)[::-1])["kappa_quadratic"] == pytest.approx(expected)
    for order in ([0, 1, 2], [0, 2, 2, 3]):
        with pytest.raises(simtrip.UserError, match="each class once"):
            model.evaluate(new, truth, order=order)


def test_evaluate_says_that_it_passes_over_a_training_split(toy, toy_run):
    assert "Only the test split is scored, and not the other 60 images." in simtrip.evaluate(toy_run, toy)["notes"]


def test_evaluate_agrees_with_fit_and_does_not_count_training_images(toy, toy_run, tmp_path):
    model = simtrip.load(toy_run)
    assert model.evaluate(toy / "test")["test"] == model.metrics["test"]
    mixed = shutil.copytree(toy / "test", tmp_path / "mixed")
    Image.open(next((toy / "train" / "red").iterdir())).rotate(90).save(mixed / "red" / "turned.png")
    result = model.evaluate(mixed, order=["Red", "green", "blue"])
    assert (result["count"], result["test_as_given"]["count"]) == (30, 31)
    assert (result["classes"], result["accuracy"]) == (["red", "green", "blue"], model.metrics["test"]["accuracy"])
    assert result["kappa_quadratic"] > 0.8
    assert model.evaluate(toy / "train")["test"] is None


def test_damaged_and_newer_models_are_refused_by_name(toy_run, tmp_path):
    whole = (toy_run / "model.safetensors").read_bytes()
    (tmp_path / "cut").write_bytes(whole[:-100])
    (tmp_path / "flipped").write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    with safe_open(toy_run / "model.safetensors", "pt") as file:
        header = json.loads(file.metadata()["simtrip"]) | {"format_version": 99}
    save_file(load_file(toy_run / "model.safetensors"), tmp_path / "newer", {"simtrip": json.dumps(header)})
    for name, message in (("cut", "damaged"), ("flipped", "damaged"), ("newer", "newer format")):
        with pytest.raises(simtrip.UserError, match=f"{name}.*{message}"):
            simtrip.load(tmp_path / name)
    with pytest.raises(simtrip.UserError, match="does not hold a model"):
        simtrip.load(toy_run / "encoder.safetensors")


def test_a_run_of_format_1_still_opens(tmp_path):
    """The fixture is an LTrans fitted on `blobs(8)`; it is never written again."""
    run, (images, labels) = FIXTURES / "run-v1", blobs(8)
    expected = np.loadtxt(FIXTURES / "run-v1-probabilities.csv", delimiter=",")
    np.testing.assert_allclose(simtrip.load(run).predict(blobs(1, seed=1)[0]).probabilities, expected, atol=0.02)
    assert simtrip.evaluate(run, images, labels)["test"] is None
    assert simtrip.fit(images, labels, from_run=run, recipe=run / "recipe.toml", out=tmp_path).classes == sorted(
        set(labels)
    )


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA"), RuntimeError("MPS backend out of memory")])
def test_a_lack_of_memory_is_one_message_in_training_and_in_prediction(error, toy, toy_run, tmp_path, monkeypatch):
    def fail(*_):
        raise error

    model = simtrip.load(toy_run)
    monkeypatch.setattr("simtrip.networks.encoder.Encoder.forward", fail)
    with pytest.raises(simtrip.UserError, match="Close other programs"):
        model.predict(toy / "test")
    monkeypatch.undo()
    monkeypatch.setattr("simtrip.training.pretraining.Pretraining.forward", fail)
    with pytest.raises(simtrip.UserError, match=r"Lower pretrain\.batch"):
        simtrip.pretrain(toy / "train", out=tmp_path / "run", settings=QUICK)
