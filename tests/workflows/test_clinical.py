"""Patients, sites, thresholds, crops and bands."""

import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image
from toys import COLOURS, QUICK, blob, blobs

import simtrip
from simtrip.data.tables import write_table

FROZEN = QUICK | {"pretrain.steps": 0, "classifier.steps": 0}


def write_patients(folder, numbers, seed):
    """Odd patients are ill: one of their six images is red."""
    rng = np.random.default_rng(seed)
    for number in numbers:
        (folder / f"p{number}").mkdir(parents=True)
        for image in range(6):
            colour = "red" if number % 2 and not image else rng.choice(["blue", "green"])
            Image.fromarray(blob(COLOURS[colour], rng)).save(folder / f"p{number}" / f"{image}.png")
    write_table(
        table := folder.with_suffix(".csv"), ["group", "label"], [[f"p{n}", ["well", "ill"][n % 2]] for n in numbers]
    )
    return folder, table


def test_a_sheet_of_diagnoses_trains_a_model_that_finds_one_ill_image(tmp_path):
    train, new = write_patients(tmp_path / "train", range(24), 0), write_patients(tmp_path / "new", range(30, 50), 1)
    model = simtrip.fit(*train, out=tmp_path / "run", settings=QUICK, positive="ill", sensitivity=0.9)
    assert (model.metrics["estimate"]["counted"], model.metrics["estimate"]["count"]) == ("groups", 24)
    result = model.evaluate(*new)
    assert (result["count"], result["auroc"]) == (20, pytest.approx(1, abs=0.05))
    answers = model.predict_groups(new[0], group_from="folder")
    assert (
        np.mean([row.label == ["well", "ill"][int(row.path[1:]) % 2] for row in answers]) == result["accuracy"] >= 0.8
    )
    assert model.evaluate(*train)["test"] is None


def test_every_patient_and_loose_image_gets_one_row(toy_run, tmp_path):
    images, table = write_patients(tmp_path / "new", range(4), 0)
    for file in (images / "p3").iterdir():
        file.write_text("damaged")
    (images / "p0/0.png").rename(images / "loose.png")
    splits = {"p0": "train", "p1": "val", "p2": "test", "p3": ""}
    rows = [[file, file.parent.name, splits[file.parent.name]] for file in images.glob("*/*")]
    write_table(table, ["path", "group", "split"], rows)
    model = simtrip.load(toy_run)
    answered = {row.path: bool(row.label) for row in model.predict_groups(images, table)}
    assert answered == {"loose.png": True, "p0": True, "p1": True, "p2": True, "p3": False}
    assert model.predict_groups(images).paths == sorted(answered)
    assert model.predict_groups(images / "p2", group_from="folder").paths == ["p2"]


def test_folders_inside_patients_folders_are_not_pooled_as_patients(toy_run, tmp_path):
    for patient in ("first", "second"):
        write_patients(tmp_path / patient, range(2), 0)
    with pytest.raises(simtrip.UserError, match="p0 in each of first"):
        simtrip.load(toy_run).predict_groups(tmp_path)
    with pytest.raises(simtrip.UserError, match="p0 in each of first"):
        simtrip.load(toy_run).predict_groups([tmp_path / "first", tmp_path / "second"], group_from="folder")


def test_an_anonymisers_id_does_not_pool_the_patients_of_folders(toy_run, tmp_path, monkeypatch):
    monkeypatch.setattr("simtrip.data.groups.patient_id", lambda path: "ANONYMOUS")
    write_patients(tmp_path / "red", range(2), 0)
    assert simtrip.load(toy_run).predict_groups(tmp_path).paths == ["p0", "p1"]


def test_diagnoses_of_patients_score_patients_under_a_model_of_images(toy_run, tmp_path):
    images, table = write_patients(tmp_path / "new", range(10), 5)
    table.write_text(table.read_text("utf-8-sig").replace("ill", "red").replace("well", "green"))
    result = simtrip.evaluate(toy_run, images, table, positive="red")
    assert (result["counted"], result["count"], result["decision"]["sensitivity"]) == ("groups", 10, 1)


def test_a_training_patient_is_recognised_when_evaluated_alone(tmp_path):
    train, new = write_patients(tmp_path / "train", range(6), 0), write_patients(tmp_path / "new", [1], 1)[0]
    model = simtrip.fit(*train, out=tmp_path / "run", settings=FROZEN)
    write_table(tmp_path / "t.csv", ["path", "label", "group"], [[f"p1/{n}.png", "ill", "p1"] for n in range(6)])
    assert model.evaluate(new, tmp_path / "t.csv")["left_out"] == {"in a group with a training image": 6}


def test_a_site_that_tells_the_label_is_reported_and_its_estimate_leads(tmp_path):
    images, labels = blobs(40, colours={name: COLOURS[name] for name in ("blue", "red")})
    rows = [[f"{n}.png", label, "AB"[(label == "red") ^ (n % 20 < 2)]] for n, label in enumerate(labels)]
    (tmp_path / "images").mkdir()
    for image, row in zip(images, rows, strict=True):
        Image.fromarray(image).save(tmp_path / "images" / row[0])
    write_table(tmp_path / "labels.csv", ["path", "label", "Site"], rows)
    metrics = simtrip.fit(tmp_path / "images", tmp_path / "labels.csv", out=tmp_path / "run", settings=QUICK).metrics
    assert (metrics["leading"], metrics["site_estimate"]["count"]) == ("site_estimate", 80)
    assert "Site alone tells" in metrics["site_shortcut"]


def test_evaluate_gives_the_figures_for_each_value_of_a_column(toy, toy_run, tmp_path):
    files = sorted((toy / "test").glob("*/*"))
    rows = [
        [file.name, file.parent.name if n % 3 else "other", "new" if n % 3 else "old"] for n, file in enumerate(files)
    ]
    write_table(tmp_path / "labels.csv", ["path", "label", "Scanner"], rows)
    by = simtrip.evaluate(toy_run, toy / "test", tmp_path / "labels.csv", by="scanner")["by"]
    assert (by["old"]["count"], by["old"]["accuracy"], by["new"]["count"]) == (10, 0, 20)
    with pytest.raises(simtrip.UserError, match="scanner"):
        simtrip.evaluate(toy_run, toy / "test", tmp_path / "labels.csv", by="sex")


def test_a_threshold_is_stored_and_gives_its_sensitivity(tmp_path):
    alike = {"ill": (135, 125, 125), "well": (128, 128, 128)}
    (images, labels), new = blobs(60, colours=alike), blobs(150, seed=1, colours=alike)
    simtrip.fit(images, labels, out=tmp_path, settings=FROZEN, positive="ILL", sensitivity=0.95)
    model = simtrip.load(tmp_path)
    decision, predictions = model.evaluate(*new, prevalence=0.01)["decision"], model.predict(new[0])
    assert decision["sensitivity"] >= 0.88
    assert decision["at_prevalence"]["ppv"] < decision["ppv"]
    called = predictions.probabilities[:, 0] >= model.card.decision.threshold
    assert predictions.labels == np.where(called, "ill", "well").tolist()


def test_what_a_crop_removes_cannot_change_a_prediction(toy, tmp_path):
    model, image = simtrip.fit(toy / "train", out=tmp_path, settings=FROZEN, crop=(0, 0.25, 1, 1)), blobs(1)[0][0]
    marked = image.copy()
    marked[:12] = 255
    np.testing.assert_array_equal(*simtrip.load(model.run).predict([image, marked]).probabilities)


def test_a_class_in_band_5_of_6_is_learned(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(60):
        bands = rng.normal(1000, 100, (6, 32, 32)).astype(np.float32)
        bands[4, 8:24, 8:24] += 300 * (number % 2)
        bands[0, 0, :5] = np.nan
        (folder := tmp_path / ("train" if number < 40 else "test") / f"class {number % 2}").mkdir(
            parents=True, exist_ok=True
        )
        tifffile.imwrite(folder / f"{number}.tif", bands, photometric="minisblack", planarconfig="separate")
    model = simtrip.fit(tmp_path / "train", test=tmp_path / "test", out=tmp_path / "run", settings=QUICK)
    assert model.metrics["test"]["accuracy"] >= 0.95
    assert "3 bands" in model.predict(blobs(1)[0][0])[0].error


def test_dicom_patients_are_groups_but_no_identifier_is_written(tmp_path):
    for number, (image, label) in enumerate(zip(*blobs(8), strict=True)):
        dataset = pydicom.Dataset()
        dataset.PatientID, dataset.SOPClassUID = f"SECRET{number // 6}{label}", pydicom.uid.SecondaryCaptureImageStorage
        dataset.set_pixel_data(image, "RGB", 8)
        (tmp_path / "images" / label).mkdir(parents=True, exist_ok=True)
        dataset.save_as(tmp_path / "images" / label / str(number), enforce_file_format=True)
    model = simtrip.fit(tmp_path / "images", out=tmp_path / "run", settings=FROZEN)
    assert (model.metrics["data"]["unit"], model.metrics["estimate"]["units"]) == ("DICOM patient", 12)
    assert not any(b"secret" in file.read_bytes().lower() for file in model.run.iterdir())
