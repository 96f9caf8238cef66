"""The options that every training command takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simtrip.data.preprocessing import Crop
from simtrip.errors import UserError
from simtrip.recipes.loading import Changes, flatten, load_recipe, parse_changes
from simtrip.recipes.settings import Recipe


@dataclass(frozen=True)
class Options:
    recipe: str | Path | Recipe | None = None
    """By default that of `from_run`, or else `default`."""
    settings: Changes = ()
    time: str | float | None = None
    seed: int | None = None
    device: str = "auto"
    overwrite: bool = False
    from_run: str | Path | None = None
    crop: Crop | None = None
    bands: Sequence[int] | None = None
    anonymous: bool = False
    """Leave every image and file name out of the report."""

    def changes(self) -> dict[str, Any]:
        named = {"seed": self.seed, "images.crop": self.crop, "images.bands": self.bands}
        return parse_changes(self.settings) | {key: value for key, value in named.items() if value is not None}

    def resolve(self, inherited: Recipe | None) -> tuple[Recipe, set[str]]:
        """The recipe that was asked for, and the settings that planning must leave alone."""
        changes = self.changes()
        if inherited:
            own = flatten(inherited.model_dump(include={"images", "encoder"}))
            for key in own.keys() & changes.keys() - {"images.size", "images.crop"}:
                if changes[key] != (list(own[key]) if isinstance(own[key], tuple) else own[key]):
                    raise UserError(
                        f"{key} is {own[key]} in {self.from_run}, and --from keeps it. Drop one of the two."
                    )
            changes = flatten(load_recipe(inherited, changes).model_dump(include={"images", "encoder"})) | changes
        recipe = load_recipe(self.recipe or inherited or "default", changes)
        if not inherited and recipe.encoder.weights not in ("pretrained", "random"):
            recipe = load_recipe(recipe, {"encoder.weights": str(Path(recipe.encoder.weights).expanduser().absolute())})
        return recipe, set(changes)
