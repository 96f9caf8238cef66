"""A trained model, ready to use."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from simtrip.data.decode import Unreadable
from simtrip.data.finding import as_samples
from simtrip.data.sample import Sample
from simtrip.data.threads import in_threads
from simtrip.model.predictor import Predictor
from simtrip.model.storage import load_predictor
from simtrip.progress import log, stage
from simtrip.training.embedding import inference_batch
from simtrip.training.hardware import Hardware, explaining_lack_of_memory, find_hardware
from simtrip.workflows.predictions import Predictions


class Model:
    def __init__(self, module: Predictor, run: Path, hardware: Hardware) -> None:
        self.module = module.to(hardware.device)
        """The differentiable network, from pixels to calibrated probabilities."""
        self.card, self.run, self.hardware = module.card, run, hardware

    @property
    def classes(self) -> list[str]:
        return list(self.card.classes)

    @property
    def metrics(self) -> dict[str, Any]:
        """The run's `metrics.json`."""
        return dict(json.loads((self.run / "metrics.json").read_text(encoding="utf-8")))

    @explaining_lack_of_memory()
    def predict(self, images: Any) -> Predictions:
        """`images` are files, folders, PIL images, arrays or bytes. An unreadable one keeps its row, with no label."""
        samples = as_samples(images)
        probabilities = np.full((len(samples), len(self.classes)), np.nan, np.float32)
        unfamiliar, errors = np.zeros(len(samples), bool), dict[int, str]()
        readable = self._read(samples, errors)
        with stage("Predicting", len(samples)) as advance, torch.no_grad():
            while batch := dict(islice(readable, inference_batch(self.card.size, self.hardware))):
                pixels = torch.from_numpy(np.stack(list(batch.values()))).to(self.hardware.device).permute(0, 3, 1, 2)
                with self.hardware.autocast():
                    features = self.module.features(pixels)
                probabilities[list(batch)] = self.module.logits(features).softmax(1).cpu().numpy()
                unfamiliar[list(batch)] = self.module.unfamiliar(pixels, features).cpu().numpy()
                advance(len(batch))
        return Predictions(self.card, samples, probabilities, unfamiliar, errors)

    def predict_groups(self, images: Any, groups: Any = None, **grouping: Any) -> Predictions:
        """One answer a group. Groups come from the table `groups`, `group_from`, the folders or DICOM headers."""
        from simtrip.workflows.grouping import grouped_samples

        return self.predict(grouped_samples(images, groups, self.classes, **grouping)).by_group()

    def evaluate(self, images: Any, labels: Any = None, **options: Any) -> dict[str, Any]:
        """The same as `simtrip.evaluate`."""
        from simtrip.workflows.evaluate import evaluate

        return evaluate(self, images, labels, **options)

    def explain(self, images: Any, **options: Any) -> Any:
        """The same as `simtrip.explain`."""
        from simtrip.workflows.looking.explain import explain

        return explain(self, images, **options)

    def embed(self, images: Any, out: str | Path | None = None) -> Any:
        """The same as `simtrip.embed`, with this run's pretrained encoder."""
        from simtrip.workflows.looking.embed import embed

        return embed(images, self.run, out, str(self.hardware.device))

    def _repr_html_(self) -> str | None:
        from simtrip.report.pages import framed

        report = self.run / "report.html"
        return framed(report.read_text(encoding="utf-8")) if report.exists() else None

    def _read(self, samples: Sequence[Sample], errors: dict[int, str]) -> Iterator[tuple[int, np.ndarray]]:
        def read(sample: Sample) -> np.ndarray | str:
            try:
                return self.card.preprocessing.read(sample.source, self.card.size)
            except Unreadable as error:
                return str(error)

        for row, pixels in enumerate(in_threads(read, samples)):
            if isinstance(pixels, str):
                errors[row] = pixels
                log.warning("Could not read %s: %s.", samples[row].name, pixels.rstrip("."))
            else:
                yield row, pixels

    def __repr__(self) -> str:
        return f"Model({str(self.run)!r}, classes={self.classes})"


def load(run: str | Path | Model, device: str = "auto") -> Model:
    """The model in a run's folder, or in a `model.safetensors` on its own."""
    if isinstance(run, Model):
        return run
    path = Path(run).expanduser()
    return Model(load_predictor(path), path if path.is_dir() else path.parent, find_hardware(device))


def predict(run: str | Path | Model, images: Any, device: str = "auto") -> Predictions:
    return load(run, device).predict(images)
