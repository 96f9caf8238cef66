"""Each recipe against the figures of its paper."""

import pytest
import torch
from torch import nn

from simtrip.errors import UserError
from simtrip.methods import build_method
from simtrip.model.member import Member, Standardise
from simtrip.networks.encoder import Encoder
from simtrip.networks.freezing import train_only
from simtrip.networks.heads import hidden_widths
from simtrip.recipes.loading import as_toml, load_recipe, recipe_names


def layers(network):
    """A dense layer as its width, batch norm as B (b without affine terms), and ReLU as R."""
    named = {nn.Linear: lambda m: m.out_features, nn.BatchNorm1d: lambda m: "bB"[m.affine], nn.ReLU: lambda m: "R"}
    return " ".join(str(named[type(module)](module)) for module in network)


def parts(name, **changes):
    recipe = load_recipe(name, changes)
    with torch.device("meta"):
        encoder = Encoder(recipe.encoder.but(weights="random"))
        method = build_method(sum(encoder.widths), recipe.pretrain)
        head = Member(encoder, Standardise(encoder.widths), hidden_widths(recipe.classifier), 5).head
    return recipe, encoder, method, head


def has(settings, **expected):
    return {key: getattr(settings, key) for key in expected} == expected


def trainable(encoder, setting):
    train_only(encoder, setting)
    return {name.rpartition(".")[0] for name, weight in encoder.named_parameters() if weight.requires_grad}


def test_simtrip_paper():
    recipe, encoder, method, head = parts("simtrip-paper")
    assert sum(weight.numel() for weight in encoder.parameters()) == 23_508_032
    assert layers(method.project) == "8192 B R 8192 B R 8192 B"
    assert layers(method.predict) == "2048 B R 8192"
    assert (layers(head), recipe.classifier.dropout) == ("5", 0.2)
    assert has(recipe.views, count=3, size=256, area=(0.08, 1), jitter=0.8, grey=0.2, blur=1, blur_sigma=(0.1, 2))
    assert has(recipe.views, brightness=0.32, contrast=0.32, saturation=0.32, hue=0.02)
    assert has(recipe.views, horizontal_flip=0.5, vertical_flip=0.5, rotation=0)
    assert has(recipe.pretrain, optimiser="sgd", rate=0.05, momentum=0.9, weight_decay=5e-4, schedule="cosine")
    assert has(recipe.pretrain, batch=256, epochs=200, loss_scale=3, trains="all")


def test_ukssl():
    recipe, encoder, method, head = parts("ukssl")
    assert encoder.body.patch_embed.weight.shape == (64, 3, 6, 6)
    assert encoder.body.pos_embed.shape == (1, 145, 64)
    assert [block.attn.num_heads for block in encoder.body.blocks] == [4]
    assert (layers(encoder.dense), layers(method.project)) == ("128", "128 R 128")
    assert layers(head).split(" R ") == "256 256 256 512 512 1024 1024 512 512 256 256 256 5".split()  # noqa: SIM905
    assert has(recipe.pretrain, batch=500, epochs=200, temperature=0.1)
    assert recipe.classifier.trains == "all"


def test_endoscopy_simclr_and_its_baseline():
    last = {"body.layer4.2.conv1", "body.layer4.2.conv2", "body.layer4.2.conv3", "dense.0", "dense.2", "dense.4"}
    recipe, encoder, method, head = parts("endoscopy-simclr")
    assert (layers(encoder.dense), layers(method.project), layers(head)) == ("2048 R 256 R 128", "", "64 R 16 R 5")
    assert trainable(encoder, recipe.pretrain.trains) == last
    assert trainable(encoder, recipe.classifier.trains) == set()
    baseline = load_recipe("supervised-transfer")
    assert baseline.pretrain.steps_for(1000) == 0
    assert trainable(encoder, baseline.classifier.trains) == last


@pytest.mark.parametrize("backbone", ["vgg16", "mobilenetv1_100", "legacy_xception"])
def test_the_endoscopy_backbones_train_their_last_three_convolutions(backbone):
    recipe, encoder, *_ = parts("endoscopy-simclr", **{"encoder.name": backbone})
    convolutions = [name for name, module in encoder.named_modules() if isinstance(module, nn.Conv2d)]
    assert trainable(encoder, recipe.pretrain.trains) == {*convolutions[-3:], "dense.0", "dense.2", "dense.4"}
    assert not any("pre_logits" in name for name in convolutions)


def test_simsiam_tutorial():
    recipe, _, method, _ = parts("simsiam-tutorial")
    assert (layers(method.project), layers(method.predict)) == ("512 B R 512 B R 512 b", "128 B R 512")
    assert has(recipe.encoder, name="resnet18", weights="random", size=256)
    assert has(recipe.views, count=2, area=(0.5, 1), turn=0.5, jitter=0.2, hue=0.1, grey=0.2, blur=0.5)
    assert has(recipe.pretrain, rate=0.05 * 128 / 256, batch=128, epochs=200, schedule="constant", optimiser="sgd")


@pytest.mark.parametrize("name", recipe_names())
def test_a_classifier_that_starts_from_random_weights_trains_long_enough_on_few_labels(name):
    recipe = load_recipe(name)
    assert recipe.probe.use or recipe.classifier.steps_for(10) >= 200


def test_the_three_methods_share_one_budget():
    recipes = [load_recipe(name) for name in ("simtrip", "simsiam", "simclr")]
    views = [r.pretrain.steps * r.pretrain.batch * r.views.count for r in recipes]
    assert max(views) / min(views) < 1.01
    assert len({(r.encoder, r.views.but(count=2), r.classifier) for r in recipes}) == 1


@pytest.mark.parametrize("name", sorted(set(recipe_names()) - {"default"}))
def test_only_the_default_has_extras(name):
    recipe = load_recipe(name)
    assert has(recipe.probe, propagate=False, blend_baseline=False, partners=())
    assert has(recipe.classifier, guessed=0, balanced=False, label_smoothing=0)
    assert not recipe.views.detect_up


@pytest.mark.parametrize("name", recipe_names())
def test_a_printed_recipe_reads_back_the_same(name, tmp_path):
    (tmp_path / "mine.toml").write_text(as_toml(load_recipe(name)), encoding="utf-8-sig")
    assert load_recipe(tmp_path / "mine.toml") == load_recipe(name)


def test_a_change_does_what_it_says():
    assert [load_recipe("default", [f"pretrain.steps={n}"]).pretrain.steps_for(3200) for n in (0, 5000)] == [0, 5000]
    assert load_recipe("default", ["pretrain.epochs=30"]).pretrain.steps_for(4800) == 3000
    assert load_recipe("default", ["images.size=64"]).encoder.size == 64
    assert load_recipe("default", ["encoder.size=320"]).images.size == 320
    assert load_recipe("default", ["pretrain.method=simtrip"]).pretrain.prediction > 0
    assert load_recipe("simtrip-paper", ["pretrain.method=simsiam"]).pretrain.prediction == 2048
    ukmlp = load_recipe("frozen", ["classifier.head=ukmlp"])
    assert ukmlp.classifier.steps and not ukmlp.probe.use


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("pretrain.step=3", "Did you mean pretrain.steps"),
        ("temperature=1", "pretrain.temperature"),
        ("pretrain.steps", "KEY=VALUE"),
        ("pretrain.steps=many", "pretrain.steps is not valid"),
        ("pretrain.rate=nan", "pretrain.rate is not valid"),
        ("views.area=[1, 0.5]", "lower end"),
    ],
)
def test_a_bad_setting_is_named(change, message):
    with pytest.raises(UserError, match=message):
        load_recipe("default", [change])


def test_an_empty_recipe_is_refused(tmp_path):
    (tmp_path / "mine.toml").touch()
    with pytest.raises(UserError, match="no settings"):
        load_recipe(tmp_path / "mine.toml")
