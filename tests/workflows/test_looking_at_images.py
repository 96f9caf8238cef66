"""embed, map, neighbors, explain and views."""

import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from toys import QUICK, blobs
from typer.testing import CliRunner

import simtrip
from simtrip.cli import app
from simtrip.data.tables import read_table


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_embeddings_load_without_pickle_and_are_those_of_the_run(toy, toy_run, tmp_path):
    command("embed", toy / "train", "--from", toy_run, "--out", tmp_path / "e.npz")
    saved = np.load(tmp_path / "e.npz", allow_pickle=False)
    assert len(saved["paths"]) == len(saved["embeddings"]) == 60
    alone = simtrip.load(toy_run).embed(saved["paths"][7])
    np.testing.assert_allclose(alone.embeddings[0], saved["embeddings"][7], atol=1e-4)


@pytest.mark.parametrize("rows", [[3], [3, 40, 41]])
def test_neighbors_equal_a_brute_force_search_and_leave_out_the_examples(toy, toy_run, rows):
    embedded = simtrip.embed(toy / "train", toy_run)
    found = simtrip.neighbors(embedded, [embedded.paths[row] for row in rows], k=10)
    distances = cdist(embedded.embeddings[rows].mean(0, keepdims=True), embedded.embeddings)[0]
    expected = [row for row in distances.argsort() if row not in rows][:10]
    assert found.paths == [embedded.paths[row] for row in expected]
    np.testing.assert_allclose(found.distances, distances[expected], atol=1e-3)


def test_an_example_need_not_be_in_the_collection(toy, toy_run, tmp_path):
    example = next((toy / "train/red").iterdir())
    printed = command("neighbors", toy / "test", example, "--from", toy_run, "-k", 3, "--out", tmp_path / "n.pdf")
    assert [line.split("/")[-2] for line in printed.splitlines()[1:]] == ["red"] * 3
    assert (tmp_path / "n.pdf").read_bytes().startswith(b"%PDF")


def test_a_map_gives_each_image_coordinates_and_its_prediction(toy, toy_run, tmp_path):
    command("map", toy / "test", "--from", toy_run, "--colour", "prediction", "--out", tmp_path / "m.csv")
    table = read_table(tmp_path / "m.csv")
    assert table.header == ["path", "x", "y", "label", "group", "prediction"]
    assert [row.cells[-1] for row in table.rows] == simtrip.predict(toy_run, toy / "test").labels


@pytest.mark.parametrize("colour", [None, "label"])
def test_a_map_shows_in_a_notebook_whatever_the_classes_are_called(toy_run, colour):
    images, _ = blobs(15)
    labels = [rf"<b>$\notacommand_{number}$" for number in range(45)]
    assert simtrip.map(images, labels, from_run=toy_run, method="pca", colour=colour)._repr_png_()[1:4] == b"PNG"


def test_a_heat_map_has_the_size_of_the_cropped_image(toy, tmp_path):
    quick = QUICK | {"pretrain.steps": 0}
    model = simtrip.fit(toy / "train", out=tmp_path / "run", settings=quick, crop=(0, 0.5, 1, 1))
    Image.open(next((toy / "test/red").iterdir())).resize((200, 120)).save(tmp_path / "wide.png")
    command("explain", model.run, tmp_path / "wide.png", "--out", tmp_path / "heat")
    assert Image.open(tmp_path / "heat/0001-wide-heat.png").size == (200, 60)


def test_explain_takes_the_predicted_or_the_chosen_class(toy, toy_run, tmp_path):
    model, image = simtrip.load(toy_run), next((toy / "test/red").iterdir())
    (own,), predicted = model.explain(image, out=tmp_path / "e.svg"), model.predict(image)[0]
    assert (own.label, own.probability) == (predicted.label, pytest.approx(predicted.confidence, abs=1e-3))
    assert [label for _, label in own.similar] == ["red"] * 3
    (other,) = model.explain(image, label="BLUE")
    assert other.label == "blue" and not np.allclose(other.heat, own.heat)
    assert "Classifier report" in model._repr_html_()


def test_a_model_copied_without_its_run_is_still_explained(toy, toy_run, tmp_path):
    shutil.copy(toy_run / "model.safetensors", tmp_path)
    assert simtrip.explain(tmp_path / "model.safetensors", next((toy / "test/red").iterdir()))[0].similar == []


def test_views_stay_upright_in_a_collection_that_has_an_up(tmp_path):
    images, _ = blobs(10)
    assert simtrip.views(images, settings=QUICK).settings.rotation == 180
    for image in images:
        image[:12] = 255
    assert simtrip.views(images, settings=QUICK, out=tmp_path / "v.png").settings.rotation < 45
    assert Image.open(tmp_path / "v.png").width > 1000


def test_out_never_replaces_a_file_that_is_read(toy, toy_run, tmp_path):
    image, table = shutil.copy(next((toy / "test/red").iterdir()), tmp_path / "a.png"), tmp_path / "labels.csv"
    table.write_text("path,label\na.png,red\n")
    for mistake in (
        lambda: simtrip.explain(toy_run, image, out=image),
        lambda: simtrip.map(tmp_path, table, from_run=toy_run, out=table),
        lambda: simtrip.neighbors(toy / "test", image, from_run=toy_run, out=image),
        lambda: simtrip.views(tmp_path, out=image),
    ):
        with pytest.raises(simtrip.UserError, match="would be lost"):
            mistake()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "umap"}, "tsne, pca, random"),
        ({"colour": "site"}, "label, prediction, group"),
        ({"colour": "prediction"}, "--from"),
        ({"colour": "group"}, "No image has a group"),
        ({"out": "map.gif"}, ".png, .svg, .pdf, .csv"),
    ],
)
def test_a_mistaken_map_is_refused_before_any_work(toy, options, message):
    with pytest.raises(simtrip.UserError, match=message):
        simtrip.map(toy / "test", **options)
