"""An encoder's features of whole images, kept in the cache so that each is computed once."""

import hashlib
from contextlib import suppress

import numpy as np
import torch

from simtrip.data import store
from simtrip.files import replacing
from simtrip.networks.encoder import Encoder
from simtrip.progress import stage
from simtrip.training.feed import Feed
from simtrip.training.hardware import Hardware


def inference_batch(size: int, hardware: Hardware) -> int:
    """A CPU is fastest while a batch's activations fit its cache; a GPU needs more to fill it."""
    return max(1, min(512, (2**19 if hardware.device.type == "cpu" else 2**23) // size**2))


def embed(encoder: Encoder, feed: Feed, name: str = "Embedding") -> np.ndarray:
    """`[images, width]`."""
    file = store.derived_file(_key(encoder, feed))
    with suppress(FileNotFoundError):
        return np.asarray(np.load(file))
    hardware, features = feed.hardware, torch.empty(len(feed.pixels), sum(encoder.widths))
    batch = inference_batch(encoder.settings.size, hardware)
    encoder.to(hardware.device).eval()
    with stage(name, len(features)) as advance, torch.no_grad(), hardware.autocast():
        for rows, pixels in zip(features.split(batch), feed.in_order(batch), strict=False):
            rows.copy_(encoder(encoder.resize(pixels)))
            advance(len(rows))
    # A full disk costs only the reuse.
    with suppress(OSError):
        if store.make_room(features.nbytes, spared=()):
            with replacing(file) as scratch:
                np.save(scratch, features.numpy())
    return features.numpy()


def _key(encoder: Encoder, feed: Feed) -> str:
    about = (encoder.settings, feed.pixels.digest(), feed.hardware.device.type, feed.hardware.precision)
    digest = hashlib.sha256(repr(about).encode())
    for weights in encoder.state_dict().values():
        digest.update(weights.cpu().contiguous().numpy())
    return digest.hexdigest()[:32]
