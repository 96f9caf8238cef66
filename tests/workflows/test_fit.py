import csv
import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from toys import COLOURS, QUICK, blobs, write_classes

import simtrip
from simtrip.data.sample import Sample
from simtrip.recipes.loading import load_recipe, recipe_names
from simtrip.workflows.fitting.run_folder import FILES


def rows_of(file):
    with file.open(encoding="utf-8-sig") as table:
        return list(csv.DictReader(table))


def model_bytes(run):
    return (run / "model.safetensors").read_bytes()


def test_a_run_holds_every_file_and_figure(toy_run):
    assert {file.name for file in toy_run.iterdir()} - {".lock"} == set(FILES)
    metrics = json.loads((toy_run / "metrics.json").read_text())
    for figures in (owner[part] for owner in (metrics, metrics["baseline"]) for part in ("estimate", "test")):
        assert figures["accuracy_interval"][0] <= figures["accuracy"] <= figures["accuracy_interval"][1]
        assert min(figures[name] for name in ("balanced_accuracy", "macro_f1", "mcc", "kappa")) > 0.8
    scored = [row for row in rows_of(toy_run / "scored.csv") if row["part"] == "test"]
    assert np.mean([row["label"] == row["predicted"] for row in scored]) == metrics["test"]["accuracy"]
    guesses = rows_of(toy_run / "predictions.csv")
    assert len(guesses) == 42
    assert np.mean([row["label"] == list(COLOURS)[int(row["path"][-7:-4]) % 3] for row in guesses]) > 0.9


def test_changing_or_removing_test_images_leaves_the_model_identical(toy, toy_run, tmp_path):
    other = write_classes(tmp_path / "other", 3, seed=5, colours={"red": (0, 0, 0), "new": (255, 255, 0)})
    changed = simtrip.fit(toy / "train", test=other, out=tmp_path / "changed", settings=QUICK)
    removed = simtrip.fit(toy / "train", out=tmp_path / "removed", recipe=toy_run / "recipe.toml")
    assert model_bytes(toy_run) == model_bytes(changed.run) == model_bytes(removed.run)
    assert changed.metrics["test"]["unknown_classes"] == ["new"]
    assert changed.metrics["test"]["accuracy"] <= 0.5


def test_small_findings_get_aimed_views_and_the_recipe_repeats_the_run(tmp_path):
    rng, labels = np.random.default_rng(0), list(COLOURS) * 12
    images = [rng.integers(100, 120, (96, 96, 3), np.uint8) for _ in labels]
    for image, label in zip(images, labels, strict=True):
        cv2.circle(image, rng.integers(12, 84, 2).tolist(), 11, COLOURS[label], -1)
    model = simtrip.fit(images, labels[:12] + [None] * 24, out=tmp_path / "run", settings=QUICK)
    planned = load_recipe(model.run / "recipe.toml")
    assert (planned.views.aim, planned.encoder.power, planned.encoder.size) == (8, 3, QUICK["encoder.size"])
    assert simtrip.views(images, settings=QUICK).settings.aim == 8
    assert (
        np.mean([row["label"] == labels[12 + n] for n, row in enumerate(rows_of(model.run / "predictions.csv"))]) > 0.9
    )
    again = simtrip.fit(images, labels[:12] + [None] * 24, out=tmp_path / "again", recipe=model.run / "recipe.toml")
    assert model_bytes(again.run) == model_bytes(model.run)


def test_shifted_copies_flatter_neither_the_estimate_nor_the_test(tmp_path):
    rng, images, labels = np.random.default_rng(0), [], []
    for photograph in range(24):
        noise = cv2.GaussianBlur(rng.normal(size=(160, 160, 3)), (0, 0), 2)
        scene = (rng.integers(60, 200, 3) + 200 * noise).clip(0, 255).astype(np.uint8)
        images += [scene[top : top + 128, left : left + 128] for top, left in [(0, 0), (0, 14), (14, 0), (14, 14)]]
        labels += ["ab"[photograph % 2]] * 4
    test = [Sample(images[row], f"test-{row}", labels[row]) for row in (1, 7, 88, 92)]
    training = [row for row in range(88) if row not in (1, 7)]
    images, labels = ([values[row] for row in training] for values in (images, labels))
    model = simtrip.fit(images, labels, test=test, out=tmp_path / "run", settings=QUICK | {"images.size": 128})
    assert "64 images are copies of others." in model.metrics["audit"]
    assert model.metrics["left_out"]["test"] == {"a copy of a training image": 2}
    assert simtrip.evaluate(model, test)["left_out"] == model.metrics["left_out"]["test"]
    assert model.metrics["estimate"]["accuracy_interval"][0] < 0.5


def test_from_takes_the_encoder_that_no_label_touched(toy, toy_run, tmp_path):
    pretrained = simtrip.pretrain(toy / "train", out=tmp_path / "pretrained", settings=QUICK)
    assert (pretrained / "encoder.safetensors").read_bytes() == (toy_run / "encoder.safetensors").read_bytes()
    assert model_bytes(simtrip.fit(toy / "train", from_run=pretrained, out=tmp_path / "fit").run) == model_bytes(
        toy_run
    )
    with pytest.raises(simtrip.UserError, match="no classes"):
        simtrip.load(pretrained)
    longer = simtrip.pretrain(toy / "train", from_run=pretrained, out=tmp_path / "longer")
    assert len(rows_of(longer / "curves.csv")) == 2 * QUICK["pretrain.steps"]


def test_images_that_an_inherited_encoder_saw_are_not_test_images(toy, toy_run, tmp_path):
    images, labels = blobs(5, seed=9)
    shutil.copytree(toy / "train" / "red", tmp_path / "test" / "red")
    metrics = simtrip.fit(images, labels, test=tmp_path / "test", from_run=toy_run, out=tmp_path / "run").metrics
    assert (metrics["test"], metrics["test_as_given"]["count"]) == (None, 6)


def test_with_shuffled_labels_the_estimate_is_at_chance(tmp_path):
    images, labels = blobs(50)
    shuffled = [*np.random.default_rng(0).permutation(labels[:120]), *[None] * 30]
    estimate = simtrip.fit(images, shuffled, out=tmp_path, settings=QUICK | {"classifier.steps": 30}).metrics[
        "estimate"
    ]
    assert estimate["accuracy_interval"][0] < 1 / 3 < estimate["accuracy_interval"][1]


def test_only_the_top_of_the_estimate_allows_for_the_labels_that_folds_lack(tmp_path):
    images, labels = blobs(20)
    shuffled = np.random.default_rng(0).permutation(labels).tolist()
    estimate = simtrip.fit(images, shuffled, out=tmp_path, recipe="frozen", settings=QUICK).metrics["estimate"]
    low, high = binomtest(round(60 * estimate["accuracy"]), 60).proportion_ci(method="wilson")
    assert estimate["accuracy_interval"] == pytest.approx([low, 1 - (1 - high) * 0.9**0.5])


def test_a_class_with_one_label_is_predicted_but_unscored(tmp_path):
    images, labels = blobs(12)
    known = [label if row < 3 or (row < 18 and label != "red") else None for row, label in enumerate(labels)]
    model = simtrip.fit(images, known, out=tmp_path, settings=QUICK)
    assert model.metrics["unscored_classes"] == ["red"]
    assert model.metrics["estimate"]["count"] == 12
    assert model.predict(images[2::3]).labels.count("red") >= 10


def test_confirmed_guesses_and_picks_do_not_grade_beside_a_random_sample(tmp_path):
    images, labels = blobs(12)
    origins = ["random"] * 21 + ["suggested"] * 9 + ["confirmed guess"] * 6
    samples = [Sample(images[n], str(n), labels[n], columns={"origin": origins[n]}) for n in range(36)]
    metrics = simtrip.fit(samples, out=tmp_path, settings=QUICK).metrics
    assert metrics["left_out"]["estimate"] == {"not picked at random": 9, "a confirmed guess": 6}


def test_two_images_with_one_label_each_give_a_model_and_no_estimate(tmp_path):
    images, labels = blobs(1)
    model = simtrip.fit(images[:2], labels[:2], out=tmp_path, settings=QUICK)
    assert model.metrics["estimate"] is None
    assert model.predict(images[:2]).labels == labels[:2]


@pytest.mark.parametrize("recipe", recipe_names())
def test_every_recipe_learns_a_small_task(recipe, toy, tmp_path):
    trains = simtrip.load_recipe(recipe).classifier.steps_for(18) > 0
    shrunk = QUICK | {"classifier.steps": 50 * trains, "classifier.epochs": 0, "classifier.fold_length": 0.1}
    shrunk |= {
        "pretrain.prediction": 8,
        "pretrain.epochs": 0,
        "pretrain.steps": 4 * (recipe not in ("frozen", "supervised-transfer")),
    }
    shrunk |= {"encoder.name": "ltrans"} if recipe == "ukssl" else {}
    model = simtrip.fit(toy / "train", test=toy / "test", out=tmp_path, recipe=recipe, settings=shrunk)
    assert model.metrics["test"]["accuracy"] >= 0.8
    assert len(model.module.members) == 1 or recipe == "default"


@pytest.mark.parametrize(
    ("change", "refits"), [({}, True), ({"classifier.head": "dense"}, False), ({"classifier.trains": "none"}, False)]
)
def test_the_methods_claim_a_second_solving_only_where_there_was_one(change, refits, toy, tmp_path):
    alone = {"probe.use": False, "classifier.guessed": 0}
    simtrip.fit(toy / "train", out=tmp_path, settings=QUICK | alone | change)
    assert ("solved again" in (tmp_path / "report.html").read_text(encoding="utf-8")) == refits


def test_a_saved_model_with_a_partner_gives_the_fits_own_probabilities(toy, tmp_path, monkeypatch):
    unpublished = lambda name, recipe: recipe.encoder.but(name=name)  # noqa: E731
    for module in ("trained", "training"):
        monkeypatch.setattr(f"simtrip.workflows.fitting.{module}.partner", unpublished)
    simtrip.fit(toy / "train", out=tmp_path, settings=QUICK | {"probe.partners": ["test_convnext"]})
    model, guesses = simtrip.load(tmp_path), rows_of(tmp_path / "predictions.csv")
    assert model.metrics["blend"]["side by side, propagated"] > 0
    assert "test_convnext, side by side" in (tmp_path / "report.html").read_text(encoding="utf-8")
    fitted = [[float(row[f"p_{name}"]) for name in model.classes] for row in guesses]
    predicted = model.predict([toy / "train" / row["path"] for row in guesses]).probabilities
    np.testing.assert_allclose(predicted, fitted, atol=0.02)


def test_a_collapsed_run_is_flagged(toy, tmp_path, monkeypatch):
    monkeypatch.setattr("simtrip.training.loop.collapse_level", lambda outputs: torch.tensor(0.99))
    run = simtrip.pretrain(toy / "train", out=tmp_path, settings=QUICK)
    assert json.loads((run / "metrics.json").read_text())["pretraining"]["collapsed"]
    assert "collapsed" in (run / "report.html").read_text(encoding="utf-8")


@pytest.mark.gpu
def test_a_fit_on_a_gpu_predicts_the_same_on_the_cpu(toy, tmp_path):
    model = simtrip.fit(
        toy / "train", out=tmp_path, settings=QUICK | {"probe.partners": [], "pretrain.steps": 20}, device="cuda"
    )
    on_cpu = simtrip.load(tmp_path, "cpu").predict(toy / "test")
    np.testing.assert_allclose(model.predict(toy / "test").probabilities, on_cpu.probabilities, atol=0.05)
