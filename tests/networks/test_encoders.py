import copy

import huggingface_hub
import pytest
import timm
import torch
from safetensors.torch import save_file
from scipy.stats import pmean

from simtrip.errors import UserError
from simtrip.networks.encoder import Encoder, power_mean
from simtrip.networks.freezing import train_only
from simtrip.networks.kernels import use_quick_kernels
from simtrip.recipes.settings import EncoderSettings


def encoder(name, channels=3, **settings):
    return Encoder(EncoderSettings(**{"name": name, "weights": "random", "size": 64} | settings), channels)


@pytest.mark.parametrize("stages", [1, 3])
@pytest.mark.parametrize("name", ["test_resnet", "test_convnext", "test_efficientnet", "test_vit", "ltrans"])
def test_any_encoder_takes_whole_images_and_smaller_views(name, stages):
    network = encoder(name, channels=5, stages=stages)
    train_only(network, "late")
    for pixels in (network.resize(torch.rand(2, 5, 100, 100)), torch.rand(2, 5, 48, 48)):
        assert network(pixels).shape == (2, sum(network.widths))


def test_the_power_mean_equals_scipys_and_takes_dead_and_negative_maps():
    maps = torch.rand(2, 5, 4, 4, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(power_mean(maps, 3), torch.tensor(pmean(maps.flatten(2).numpy(), 3, axis=2)))
    torch.testing.assert_close(power_mean(-maps, 3), -maps.mean((2, 3)), atol=0.011, rtol=0)
    dead = torch.zeros(1, 1, 4, 4, requires_grad=True)
    assert torch.autograd.grad(power_mean(dead, 3).sum(), dead)[0].isfinite().all()


def test_ltrans_has_any_depth():
    assert len(encoder("ltrans", depth=3).body.blocks) == 3


def test_late_layers_leave_the_stem_and_first_stage():
    network = encoder("resnet18")
    train_only(network, "late")
    training = {name.split(".")[0] for name, weight in network.body.named_parameters() if weight.requires_grad}
    assert training == {"layer2", "layer3", "layer4"}


@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
def test_a_local_file_gives_the_features_that_timm_does(name, tmp_path):
    original = timm.create_model(name).eval()
    save_file(original.state_dict(), tmp_path / "weights.safetensors")
    network, pixels = encoder(name, weights=str(tmp_path / "weights.safetensors"), size=160), torch.rand(2, 3, 160, 160)
    last = original.forward_features((255 * pixels - network.mean) / network.std)
    torch.testing.assert_close(network(255 * pixels), last.mean((2, 3)) if last.ndim == 4 else last[:, 1:].mean(1))


def test_weights_that_do_not_fit_are_refused_by_name(tmp_path):
    save_file(timm.create_model("test_convnext").state_dict(), tmp_path / "other.safetensors")
    (tmp_path / "pickled.pt").write_bytes(b"\x80\x04 not safetensors")
    for file, message in (
        ("other.safetensors", "do not fit"),
        ("pickled.pt", "not a safetensors"),
        ("gone", "no weights"),
    ):
        with pytest.raises(UserError, match=message) as refusal:
            encoder("test_resnet", weights=str(tmp_path / file))
        assert file in str(refusal.value)


def test_with_no_network_downloaded_weights_are_used_and_missing_ones_name_the_remedy(tmp_path, monkeypatch):
    def unreachable(*arguments):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *arguments: None)
    with pytest.raises(UserError, match=r"--set encoder\.weights="):
        encoder("test_resnet", weights="pretrained")
    original = timm.create_model("test_resnet")
    save_file(original.state_dict(), file := tmp_path / "model.safetensors")
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *arguments: str(file))
    assert torch.equal(encoder("test_resnet", weights="pretrained").body.bn1.weight, original.bn1.weight)


def test_a_download_tells_nothing_of_the_users_setup(tmp_path, monkeypatch):
    save_file(timm.create_model("test_resnet").state_dict(), file := tmp_path / "model.safetensors")
    sent = []

    def download(*arguments):
        sent.append(huggingface_hub.utils.build_hf_headers()["user-agent"])
        return str(file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *arguments: None)
    encoder("test_resnet", weights="pretrained")
    assert "torch" not in sent[0]


def test_a_misspelt_encoder_gets_a_hint():
    with pytest.raises(UserError, match="resnet18"):
        encoder("resent18")


@pytest.mark.parametrize(("rows", "columns", "stride"), [(1, 1, 1), (2, 3, 1), (3, 3, 2), (4, 5, 2), (6, 6, 2)])
def test_the_convolution_for_small_maps_equals_pytorchs_in_value_and_gradient(rows, columns, stride):
    torch.manual_seed(0)
    plain = torch.nn.Conv2d(8, 6, 3, stride, padding=1)
    use_quick_kernels(quick := copy.deepcopy(plain))
    maps = torch.randn(4, 8, rows, columns).bfloat16().requires_grad_()
    with torch.autocast("cpu"):
        output = quick(maps)
    expected = plain(maps.float())
    assert "Convolution" not in output.grad_fn.name()
    torch.testing.assert_close(output.float(), expected, atol=0.02, rtol=0.02)
    slope = torch.randn_like(expected)
    gradients = [torch.autograd.grad(y, [maps, c.weight], slope) for y, c in ((output, quick), (expected, plain))]
    torch.testing.assert_close(*gradients, atol=0.1, rtol=0.02)


@pytest.mark.parametrize("side", range(2, 12))
def test_winograds_convolution_equals_pytorchs_in_value_and_gradient(side):
    torch.manual_seed(0)
    plain = torch.nn.Conv2d(128, 6, 3, padding=1, bias=False)
    use_quick_kernels(quick := copy.deepcopy(plain))
    maps = torch.randn(64, 128, side, side, requires_grad=True)
    output, expected = quick(maps), plain(maps)
    assert "Convolution" not in output.grad_fn.name()
    torch.testing.assert_close(output, expected, atol=1e-4, rtol=0)
    slope = torch.randn_like(expected) / side
    gradients = [torch.autograd.grad(y, [maps, c.weight], slope) for y, c in ((output, quick), (expected, plain))]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


def test_attention_gives_the_same_features_in_training_as_when_fused():
    network, pixels = encoder("ltrans"), 255 * torch.rand(2, 3, 64, 64)
    with torch.autocast("cpu"):
        plain = network.train()(pixels)
        assert not network.body.blocks[0].attn.fused_attn
        torch.testing.assert_close(plain, network.eval()(pixels), atol=0.02, rtol=0.02)
        assert network.body.blocks[0].attn.fused_attn
