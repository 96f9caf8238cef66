"""The arms of a sweep: each recipe, in each variation."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from simtrip.errors import UserError
from simtrip.recipes.loading import parse_value
from simtrip.recipes.settings import Recipe
from simtrip.workflows.fitting.options import Options

Varied = Mapping[str, Sequence[Any]] | Sequence[str]
"""`{"pretrain.batch": [24, 48]}`, or `["pretrain.batch=24,48"]` as the command line gives them."""

PRETRAINING = ("seed", "images", "encoder", "views", "pretrain")
"""The parts of a recipe that shape its pretrained encoder."""


@dataclass(frozen=True)
class Ablation:
    shares: tuple[int, ...]
    arms: dict[str, dict[str, Any]]


_UNAUGMENTED, _UNPROJECTED, _UNPREDICTED = (
    {"views.augment": False},
    {"pretrain.projection": list[int]()},
    {"pretrain.prediction": 0},
)
ABLATIONS = {
    "simtrip": Ablation(
        (1, 10),
        {
            "none of the three": {**_UNAUGMENTED, **_UNPROJECTED, **_UNPREDICTED},
            "augmentation alone": {**_UNPROJECTED, **_UNPREDICTED},
            "projection alone": {**_UNAUGMENTED, **_UNPREDICTED},
            "prediction alone": {**_UNAUGMENTED, **_UNPROJECTED},
            "all three": {},
        },
    ),
    "ukssl": Ablation((50,), {"UKMLP": {"classifier.head": "ukmlp"}, "linear": {"classifier.head": "linear"}}),
}
"""Each is named after the recipe that it takes apart."""


@dataclass(frozen=True)
class Arm:
    name: str
    recipe: Recipe
    fixed: set[str]
    """The settings that planning must leave alone."""

    @property
    def pretraining(self) -> str:
        """A folder's name, the same for all arms that can share one encoder."""
        settings = self.recipe.model_dump_json(include={*PRETRAINING, "plans"})
        return f"{self.recipe.pretrain.method}-{hashlib.sha256(settings.encode()).hexdigest()[:8]}"


def list_arms(
    recipes: Sequence[str | Path], vary: Varied, ablation: str | None, options: Options, inherited: Recipe | None
) -> list[Arm]:
    if ablation is not None and ablation not in ABLATIONS:
        raise UserError(f"There is no ablation {ablation}. Give {' or '.join(ABLATIONS)}.")
    varied = parse_varied(vary)
    usual: list[Any] = [ablation] if ablation or inherited else ["simtrip"] if varied else ["frozen", "simtrip"]
    # An encoder from elsewhere must not pass as the recipe's own.
    source = [f"from {Path(options.from_run).absolute().name}"] if options.from_run else []
    axes = [list(ABLATIONS[ablation].arms.items())] if ablation else []
    axes += [[(f"{key}={value}", {key: value}) for value in values] for key, values in varied.items()]
    arms: dict[str, Arm] = {}
    for recipe, *choices in product(recipes or usual, *axes):
        name = ", ".join([*([Path(recipe).stem] if recipe else []), *source, *(words for words, _ in choices)])
        changes = options.changes() | {key: value for _, change in choices for key, value in change.items()}
        if name in arms:
            raise UserError(f"Two arms are both named {name}. Give each recipe and value once, under its own name.")
        asked = replace(options, recipe=recipe, settings=changes, seed=None, crop=None, bands=None)
        arms[name] = Arm(name, *asked.resolve(inherited))
    if inherited and len({arm.pretraining for arm in arms.values()}) > 1:
        raise UserError("These arms differ in their pretraining, which --from skips. Drop --from.")
    return list(arms.values())


def parse_varied(vary: Varied) -> dict[str, Sequence[Any]]:
    """
    >>> parse_varied(["pretrain.projection=[64,32],[]", "classifier.head=linear,ukmlp"])
    {'pretrain.projection': [[64, 32], []], 'classifier.head': ['linear', 'ukmlp']}
    """
    if isinstance(vary, Mapping):
        varied = dict(vary)
    else:
        varied = {}
        for key, _, values in (text.partition("=") for text in vary):
            parts = re.findall(r'\s*(\[[^\]]*\]|"[^"]*"|[^,]+)', values)
            varied[key.strip()] = [*varied.get(key.strip(), ()), *(parse_value(part.strip()) for part in parts)]
    if empty := [key for key, values in varied.items() if isinstance(values, str) or not len(values)]:
        raise UserError(f"--vary takes KEY=V1,V2, such as pretrain.batch=24,48, and {empty[0]} has no such values.")
    return varied
