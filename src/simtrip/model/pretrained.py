"""`encoder.safetensors`: the encoder as pretraining left it, before any label touched it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from simtrip.data.preprocessing import Preprocessing
from simtrip.errors import UserError
from simtrip.model.storage import file_of_run
from simtrip.networks.encoder import Encoder
from simtrip.recipes.settings import Recipe
from simtrip.tensors import read_tensors, under, write_tensors

ENCODER = "encoder.safetensors"


@dataclass(frozen=True)
class Pretrained:
    encoder: Encoder
    recipe: Recipe
    preprocessing: Preprocessing
    heads: dict[str, Tensor] = field(default_factory=dict)
    """The method's own weights, with which pretraining can go on."""
    history: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.float32))
    """Each step's loss and collapse level."""

    def save(self, folder: Path) -> None:
        tensors = {f"encoder.{name}": value for name, value in self.encoder.state_dict().items()}
        tensors |= {f"heads.{name}": value for name, value in self.heads.items()}
        about = {"recipe": self.recipe.model_dump(), "preprocessing": self.preprocessing.model_dump()}
        write_tensors(folder / ENCODER, tensors | {"history": torch.from_numpy(self.history)}, about)


def load_pretrained(run: Path) -> Pretrained:
    file = file_of_run(run, ENCODER)
    tensors, about = read_tensors(file)
    try:
        recipe = Recipe.model_validate(about["recipe"])
        preprocessing = Preprocessing.model_validate(about["preprocessing"])
        encoder = Encoder(recipe.encoder.but(weights="random"), preprocessing.channels)
        encoder.load_state_dict(under("encoder", tensors))
    except (KeyError, RuntimeError) as error:
        raise UserError(f"{file} does not hold a pretrained encoder. Give a run's folder.") from error
    encoder.settings = recipe.encoder
    return Pretrained(encoder, recipe, preprocessing, under("heads", tensors), tensors["history"].numpy())
