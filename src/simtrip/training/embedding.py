"""An encoder's features of whole images, kept in the cache so that each is computed once."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from simtrip.data import store
from simtrip.files import replacing
from simtrip.networks.encoder import Encoder
from simtrip.progress import stage
from simtrip.training.feed import Feed
from simtrip.training.hardware import Hardware, explaining_lack_of_memory

BLOCK = 1024
"""Images are kept this many at a time, so that an interruption loses little."""


def inference_batch(size: int, hardware: Hardware) -> int:
    """A CPU is fastest while a batch's activations fit its cache; a GPU needs more to fill it."""
    return max(1, min(512, (2**19 if hardware.device.type == "cpu" else 2**23) // size**2))


@explaining_lack_of_memory()
def embed(encoder: Encoder, feed: Feed, name: str = "Embedding") -> np.ndarray:
    """`[images, width]`."""
    hardware, count = feed.hardware, len(feed.pixels)
    features, encoder_key = np.empty((count, sum(encoder.widths)), np.float32), _key(encoder, hardware)
    encoder.to(hardware.device).eval()
    with stage(name, count) as advance:
        for rows in np.split(np.arange(count), range(BLOCK, count, BLOCK)):
            block = Feed(feed.pixels.subset(rows), hardware)
            file = store.derived_file(f"{encoder_key}-{block.pixels.digest()}")
            try:
                features[rows] = np.load(file)
                advance(len(rows))
            except FileNotFoundError:
                features[rows] = _encode(encoder, block, advance)
                _keep(file, features[rows])
    return features


def _encode(encoder: Encoder, feed: Feed, advance: Callable[[int], None]) -> np.ndarray:
    batches = []
    with torch.no_grad(), feed.hardware.autocast():
        for pixels in feed.in_order(inference_batch(encoder.settings.size, feed.hardware)):
            batches.append(encoder(encoder.resize(pixels)))
            advance(len(pixels))
    return torch.cat(batches).cpu().numpy()


def _keep(file: Path, features: np.ndarray) -> None:
    with suppress(OSError):  # A full disk costs only the reuse.
        if store.make_room(features.nbytes, spared=()):
            with replacing(file) as scratch:
                np.save(scratch, features)


def _key(encoder: Encoder, hardware: Hardware) -> str:
    digest = hashlib.sha256(repr((encoder.settings.but(weights=""), hardware.device.type, hardware.precision)).encode())
    for weights in encoder.state_dict().values():
        digest.update(weights.cpu().contiguous().numpy())
    return digest.hexdigest()[:32]
