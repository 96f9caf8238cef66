"""The file that models, encoders and checkpoints share: safetensors, with JSON metadata and a checksum."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from simtrip.errors import UserError
from simtrip.files import replacing

FORMAT_VERSION = 1


def write_tensors(file: Path, tensors: Mapping[str, Tensor], about: Mapping[str, Any]) -> None:
    plain = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    # One metadata key: safetensors writes several in a random order, and equal runs should give equal bytes.
    header = {"format_version": FORMAT_VERSION, "checksum": checksum(plain, about), "about": about}
    with replacing(file) as scratch:
        scratch.write_bytes(save(plain, {"simtrip": json.dumps(header)}))


def read_tensors(file: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    damaged = UserError(f"{file} is damaged, or simtrip did not write it. Restore it from a copy, or train again.")
    try:
        with safe_open(file, "pt") as opened:
            header = json.loads((opened.metadata() or {})["simtrip"])
            if header["format_version"] > FORMAT_VERSION:
                raise UserError(f"{file} has the newer format {header['format_version']}. Upgrade simtrip to open it.")
            tensors = {name: opened.get_tensor(name).clone() for name in opened.keys()}  # noqa: SIM118
        if checksum(tensors, header["about"]) != header["checksum"]:
            raise damaged
    except SafetensorError, KeyError, json.JSONDecodeError:
        raise damaged from None
    return tensors, header["about"]


def checksum(tensors: Mapping[str, Tensor], about: Mapping[str, Any]) -> int:
    total = zlib.crc32(json.dumps(about).encode())
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].cpu().contiguous().numpy().tobytes(), total)
    return total


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors named `prefix.*`, without the prefix."""
    return {name.removeprefix(f"{prefix}."): t for name, t in tensors.items() if name.startswith(f"{prefix}.")}
