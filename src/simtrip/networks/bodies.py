"""Builds an encoder's network by name, and loads its starting weights."""

import difflib
from pathlib import Path
from typing import Any
from unittest.mock import patch

import timm
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.models import adapt_input_conv, get_pretrained_cfg, split_model_name_tag
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import nn

from simtrip.errors import UserError, some
from simtrip.networks.kernels import use_quick_kernels
from simtrip.networks.ltrans import LTrans
from simtrip.recipes.settings import EncoderSettings


def build_body(settings: EncoderSettings, channels: int) -> nn.Module:
    body = (
        LTrans(settings.size, channels, settings.depth)
        if settings.name == "ltrans"
        else _timm_model(settings, channels)
    )
    if settings.weights not in ("pretrained", "random"):
        _load_weights(body, Path(settings.weights), settings.name, channels)
    use_quick_kernels(body)
    return body


def _timm_model(settings: EncoderSettings, channels: int) -> nn.Module:
    architecture = split_model_name_tag(settings.name)[0]
    if not timm.is_model(architecture):
        close = difflib.get_close_matches(architecture, timm.list_models())
        hint = f" Did you mean {some(close)}?" if close else ""
        raise UserError(f"There is no encoder {settings.name}. Give a timm model's name, or ltrans.{hint}")
    try:
        published = get_pretrained_cfg(settings.name)
    except RuntimeError as error:
        raise UserError(f"timm has no weights {settings.name}: {error}") from None
    options: dict[str, Any] = {"num_classes": 0, "in_chans": channels}
    if published and published.fixed_input_size:
        options["img_size"] = settings.size
        if architecture.startswith(("vit_", "deit", "eva")):
            options |= {"dynamic_img_size": True, "dynamic_img_pad": True}
    if settings.weights == "pretrained":
        options |= {"pretrained": True, "pretrained_cfg_overlay": {"file": _published_weights(settings.name)}}
    body: Any = timm.create_model(settings.name, **options)
    if architecture.startswith("vgg"):
        body.pre_logits = nn.Identity()  # 120 million weights of ImageNet's head, which nothing here uses.
    return body


def _published_weights(name: str) -> str:
    """The file on this machine, downloaded if it is not there yet; so a second run needs no network."""
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    published = get_pretrained_cfg(name)
    repository = published.hf_hub_id if published else None
    remedy = "Give a local file with --set encoder.weights=FILE.safetensors"
    if not repository:
        raise UserError(f"timm publishes no weights for {name}. {remedy}, or use encoder.weights=random.")
    if isinstance(cached := try_to_load_from_cache(repository, "model.safetensors"), str):
        return cached
    # The client would report on the user's setup, and its sockets overflow on a timeout of weeks.
    patience = min(constants.HF_HUB_ETAG_TIMEOUT, 3600)
    try:
        with patch.multiple(constants, HF_HUB_DISABLE_TELEMETRY=True, HF_HUB_ETAG_TIMEOUT=patience):
            return hf_hub_download(repository, "model.safetensors")
    except Exception as error:  # The hub's client raises many kinds for "not reachable".
        raise UserError(
            f"The weights of {name} are not on this machine and could not be downloaded. {remedy}; "
            f"it is model.safetensors at https://huggingface.co/{repository}. "
            "If it is a partner encoder, do without it: --set probe.partners=[]"
        ) from error


def _load_weights(body: Any, file: Path, name: str, channels: int) -> None:
    """All of the body's weights or none. Extra ones are allowed only for the head that was cut off."""
    if not file.is_file():
        raise UserError(f"There is no weights file {file}. encoder.weights is pretrained, random or a file.")
    try:
        weights = load_file(file)
    except SafetensorError:
        raise UserError(f"{file} is damaged or is not a safetensors file. Save the weights with safetensors.") from None
    published, wanted = getattr(body, "pretrained_cfg", {}), body.state_dict()
    first = f"{published.get('first_conv')}.weight"
    if channels != 3 and first in weights and weights[first].shape[1] == 3:
        weights[first] = adapt_input_conv(channels, weights[first])
    if "pos_embed" in weights and hasattr(body, "patch_embed") and hasattr(body.patch_embed, "grid_size"):
        weights = checkpoint_filter_fn(weights, body)
    head = (str(published.get("classifier")), "head", "pre_logits")
    unfit = [key for key, value in wanted.items() if key not in weights or weights[key].shape != value.shape]
    unfit = [key for key in unfit if not key.endswith("num_batches_tracked")]
    unfit += [key for key in weights if key not in wanted and not key.startswith(head)]
    if unfit:
        raise UserError(f"The weights in {file} do not fit {name} ({some(unfit, 3)}). Set encoder.name to their model.")
    body.load_state_dict({key: value for key, value in weights.items() if key in wanted}, strict=False)
