"""`export`: a model as ONNX, and its encoder as weights that timm loads."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor, nn

from simtrip import __version__
from simtrip.errors import UserError
from simtrip.files import replacing
from simtrip.model.predictor import Predictor
from simtrip.model.pretrained import ENCODER, load_pretrained
from simtrip.model.storage import load_predictor
from simtrip.networks.encoder import Encoder
from simtrip.progress import log
from simtrip.tensors import FORMAT_VERSION
from simtrip.workflows.looking.embed import out_file
from simtrip.workflows.model import Model

TOLERANCE = 1e-3


class _Answers(nn.Module):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.predictor = predictor

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        features = self.predictor.features(pixels)
        return self.predictor.logits(features).softmax(1), self.predictor.unfamiliar(pixels, features)


def export(run: str | Path | Model, out: str | Path) -> tuple[Path, Path]:
    """Writes `out`, an `.onnx` file, and the encoder's weights beside it. Returns the two."""
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise UserError("Export needs ONNX. Install it, under Python 3.14, with: pip install 'simtrip[onnx]'")
    file, source = out_file(out, ".onnx"), run.run if isinstance(run, Model) else Path(run).expanduser()
    predictor = load_predictor(source)
    encoder = load_pretrained(source).encoder if (source / ENCODER).is_file() else predictor.members[0].encoder
    write_onnx(predictor, file)
    _write_body(encoder, weights := file.with_suffix(".encoder.safetensors"))
    return file, weights


def write_onnx(predictor: Predictor, file: Path) -> None:
    """Only a graph that ONNX Runtime has been seen to agree with is written."""
    import onnxruntime

    card = predictor.card
    shape = (3, card.preprocessing.channels, card.size, card.size)
    pixels = torch.from_numpy(np.random.default_rng(0).integers(0, 256, shape)).float()
    log.info("Converting the model to ONNX.")
    graph = _converted(predictor, pixels[:2])
    (answered, _) = onnxruntime.InferenceSession(graph).run(None, {"pixels": pixels.numpy()})
    if not (gap := np.abs(answered - predictor(pixels).numpy()).max()) <= TOLERANCE:
        raise UserError(f"ONNX Runtime's probabilities differ from this model's by {gap:.2g}. Fit another encoder.")
    with replacing(file) as scratch:
        scratch.write_bytes(graph)


def _converted(predictor: Predictor, pixels: Tensor) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # They are about PyTorch's own insides.
        program = torch.onnx.export(
            _Answers(predictor).eval(),
            (pixels,),
            input_names=["pixels"],
            output_names=["probabilities", "unfamiliar"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            dynamo=True,
            verbose=False,
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:
        node.ClearField("metadata_props")  # Stack traces, with this computer's paths.
    about = {"format_version": FORMAT_VERSION, "simtrip": __version__} | predictor.card.model_dump()
    for key, value in about.items():
        model.metadata_props.add(key=key, value=json.dumps(value))
    return bytes(model.SerializeToString())


def _write_body(encoder: Encoder, file: Path) -> None:
    weights = {name: values.contiguous().clone() for name, values in encoder.body.state_dict().items()}
    about = {"model_name": encoder.settings.name, "in_chans": encoder.channels, "size": encoder.settings.size}
    with replacing(file) as scratch:
        scratch.write_bytes(save(weights, {key: str(value) for key, value in about.items()}))
