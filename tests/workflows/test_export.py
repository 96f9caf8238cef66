import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from PIL import Image
from toys import blobs
from typer.testing import CliRunner

import simtrip
from simtrip.cli import app
from simtrip.model.card import Card
from simtrip.model.member import Member, Standardise
from simtrip.model.predictor import Predictor
from simtrip.model.pretrained import load_pretrained
from simtrip.networks.encoder import Encoder
from simtrip.networks.heads import hidden_widths
from simtrip.recipes.loading import recipe_names
from simtrip.training.plan import with_plans
from simtrip.workflows.export import write_onnx


def gap(file, predictor, count):
    pixels = torch.from_numpy(np.array(blobs(3, size=predictor.card.size)[0][:count])).permute(0, 3, 1, 2).float()
    answered = onnxruntime.InferenceSession(file).run(None, {"pixels": pixels.numpy()})[0]
    return np.abs(answered - predictor(pixels).numpy()).max()


def test_a_fitted_model_runs_as_the_manual_shows_and_its_encoder_loads_in_timm(toy_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CliRunner().invoke(app, ["export", str(toy_run), "--out", "model.onnx"], catch_exceptions=False)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model.encoder.safetensors", "model.onnx"]
    assert b"predictor.py" not in Path("model.onnx").read_bytes()
    model = simtrip.load(toy_run, "cpu")
    assert max(gap("model.onnx", model.module, count) for count in (1, 7)) < 1e-3

    Image.fromarray(blobs(1)[0][2]).save("image.png")
    manual, names = (Path(__file__).parents[2] / "docs/export.md").read_text(encoding="utf-8"), {}
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0], names)
    pixels = torch.from_numpy(model.card.preprocessing.read(Path("image.png"), model.card.size)).permute(2, 0, 1)
    assert names["probabilities"] == pytest.approx(model.module(pixels[None].float()).numpy(), abs=1e-3)
    assert names["about"]["classes"] == model.classes

    loaded = timm.create_model("test_resnet", num_classes=0, checkpoint_path="model.encoder.safetensors")
    torch.testing.assert_close(loaded.state_dict(), load_pretrained(toy_run).encoder.body.state_dict())


def test_the_shape_of_every_recipe_converts(tmp_path):
    """One blend holds them all, shrunk: an error in any member shows in the sum."""
    torch.manual_seed(0)
    shapes = {}
    for recipe in [*map(simtrip.load_recipe, recipe_names()), with_plans(simtrip.load_recipe(), ["spots"], ())]:
        name = "ltrans" if recipe.encoder.name == "ltrans" else "test_resnet"
        shapes[recipe.encoder.but(name=name, weights="random", size=24), hidden_widths(recipe.classifier)] = None
    encoders = {settings: Encoder(settings) for settings, _ in shapes}
    members = [
        Member(encoders[settings], Standardise(encoders[settings].widths), hidden, 3) for settings, hidden in shapes
    ]
    predictor = Predictor(members, torch.ones(1, sum(members[0].encoder.widths)), Card(classes=tuple("abc"), size=60))
    write_onnx(predictor, tmp_path / "all.onnx")
    assert gap(tmp_path / "all.onnx", predictor, 5) < 1e-3


def test_a_missing_extra_says_how_to_install_it(toy_run, tmp_path, monkeypatch):
    monkeypatch.setattr("simtrip.workflows.export.find_spec", lambda name: None)
    with pytest.raises(simtrip.UserError, match=r"pip install 'simtrip\[onnx\]'"):
        simtrip.export(toy_run, tmp_path / "model.onnx")
