import cv2
import numpy as np
import pytest
import torch
from captum.attr import LayerGradCam
from torch import nn
from torch.nn import functional

from simtrip.analysis.gradcam import evidence, grad_cam
from simtrip.classify.labels import Labels
from simtrip.classify.probe import Space
from simtrip.model.card import Card
from simtrip.model.member import HEAD_GAIN, Member, Standardise
from simtrip.model.predictor import Predictor
from simtrip.networks.encoder import starting_encoder
from simtrip.recipes.settings import EncoderSettings

SIZE, PATCH = 96, 32
PATCHES = [(230, 40, 40), (40, 40, 230), (40, 220, 40)]


def patched(count, seed=0):
    """Textures with one patch each, whose colour is the class."""
    rng, y = np.random.default_rng(seed), np.arange(count) % len(PATCHES)
    images = np.stack([cv2.GaussianBlur(rng.integers(0, 256, (SIZE, SIZE, 3), np.uint8), (0, 0), 1) for _ in y])
    corners = rng.integers(0, SIZE - PATCH, (count, 2))
    for image, number, (top, left) in zip(images, y, corners, strict=True):
        image[top : top + PATCH, left : left + PATCH] = PATCHES[number]
    return torch.from_numpy(images).permute(0, 3, 1, 2), y, corners


def fitted(*encoders):
    pixels, y, _ = patched(45)
    members = []
    for seed, settings in enumerate(encoders):
        encoder = starting_encoder(EncoderSettings(weights="random", **settings), 3, seed)
        with torch.no_grad():
            space = Space(encoder, encoder(encoder.resize(pixels)).numpy())
        members.append(space.member(space.solve(Labels(y, np.arange(len(y)), 3))))
    return Predictor(members, torch.zeros(1, 1), Card(classes=("a", "b", "c"), size=SIZE))


class PlainNetwork(nn.Module):
    """A one-stage member as an ordinary CNN: a map, its average, and a dense layer."""

    def __init__(self, member):
        super().__init__()
        self.member, self.layer = member, nn.Identity()

    def forward(self, pixels):
        scaling = self.member.standardise
        stage = self.layer(self.member.encoder.maps(pixels)[0] - scaling.mean[:, None, None])
        logits = stage.mean((2, 3)) / scaling.scale @ self.member.last.weight.T * HEAD_GAIN
        return logits - logits.mean(1, keepdim=True)


def test_it_equals_captum_on_a_cnn():
    predictor, (pixels, y, _) = fitted({"name": "test_resnet", "size": SIZE}), patched(6, seed=1)
    plain = PlainNetwork(predictor.members[0])
    assert torch.equal(plain(pixels).argmax(1), predictor(pixels).argmax(1))
    theirs = LayerGradCam(plain, plain.layer).attribute(pixels.float().requires_grad_(), target=y.tolist())
    theirs = functional.interpolate(theirs.detach(), (SIZE, SIZE), mode="bilinear")[:, 0].relu()
    expected = theirs / theirs.amax((1, 2), keepdim=True)
    np.testing.assert_allclose(grad_cam(predictor, pixels, y), expected, atol=1e-3)


DEFAULT_SHAPE = [{"name": "test_resnet", "size": size, "stages": 3} for size in (64, 64, SIZE)]
FOR_SPOTS = [member | {"power": 3} for member in DEFAULT_SHAPE[:2]] + DEFAULT_SHAPE[2:]
TRANSFORMER = [{"name": "test_vit", "size": SIZE, "stages": 3}]


@pytest.mark.parametrize("encoders", [DEFAULT_SHAPE, FOR_SPOTS, TRANSFORMER, [{"name": "ltrans", "size": 48}]])
def test_the_peak_falls_on_the_patch_that_decides_the_class(encoders):
    pixels, y, corners = patched(30, seed=1)
    heat = grad_cam(fitted(*encoders), pixels, y)
    peaks = np.column_stack(np.unravel_index(heat.reshape(len(y), -1).argmax(1), (SIZE, SIZE)))
    assert ((corners <= peaks) & (peaks < corners + PATCH)).all(1).mean() >= 0.9


def test_the_evidence_adds_up_to_the_logit_of_the_model_that_predicts():
    predictor, (pixels, y, _) = fitted(*DEFAULT_SHAPE, *FOR_SPOTS, *TRANSFORMER), patched(6, seed=1)
    logits = predictor.logits(predictor.features(pixels)) - sum(member.last.bias for member in predictor.members)
    expected = logits[range(6), y] - logits.mean(1)
    torch.testing.assert_close(evidence(predictor, pixels, y).mean((1, 2)), expected, atol=0.02, rtol=0.02)


def test_dense_layers_are_explained_and_no_image_depends_on_its_batch():
    encoder = starting_encoder(EncoderSettings(name="test_resnet", weights="random", size=64, dense=(16, 8)), 3, 0)
    member = Member(encoder, Standardise(encoder.widths), (8,), 3)
    predictor, (pixels, y, _) = Predictor([member], torch.zeros(1, 1), Card(classes=("a", "b", "c"))), patched(3)
    with torch.no_grad():
        heat = grad_cam(predictor, pixels, y)
    assert heat.shape == (3, SIZE, SIZE) and heat.min() >= 0 and heat.max() == 1
    np.testing.assert_allclose(heat[:1], grad_cam(predictor, pixels[:1], y[:1]), atol=1e-3)
