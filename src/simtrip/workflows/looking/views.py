"""`views`: what a recipe's augmentation makes of a few images."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simtrip.data.finding import as_samples
from simtrip.data.preprocessing import Crop, as_rgb, choose_preprocessing
from simtrip.networks.encoder import starting_encoder
from simtrip.recipes.loading import Changes
from simtrip.recipes.settings import Recipe, ViewSettings
from simtrip.report.figures import sheet
from simtrip.report.pictures import Tile
from simtrip.training.hardware import find_hardware
from simtrip.training.plan import with_plans
from simtrip.training.upright import respect_orientation
from simtrip.workflows.fitting.options import Options
from simtrip.workflows.images import looked_at, read_images, shows_spots
from simtrip.workflows.looking.showing import FIGURES, Drawn, out_file, thumbnail

IMAGES, VIEWS = 5, 6


@dataclass(frozen=True, eq=False)
class ViewSheet(Drawn):
    settings: ViewSettings
    """Without the flips and rotations that this collection rules out."""
    rows: list[list[Tile]] = field(repr=False)

    def _draw(self) -> Figure:
        return sheet(self.rows)


def views(
    images: Any,
    *,
    recipe: str | Path | Recipe | None = None,
    settings: Changes = (),
    out: str | Path | None = None,
    crop: Crop | None = None,
    seed: int | None = None,
    device: str = "auto",
) -> ViewSheet:
    """A row for each of a few images: the image, then views as pretraining draws them."""
    samples, (chosen, fixed) = as_samples(images), Options(recipe, settings, seed=seed, crop=crop).resolve(None)
    file = out and out_file(out, *FIGURES, inputs=(sample.source for sample in samples))
    rule = choose_preprocessing([s.source for s in samples], bands=chosen.images.bands or None, crop=chosen.images.crop)
    chosen = with_plans(chosen, ["spots"] * shows_spots(samples, rule, chosen), fixed)
    readable, drawn = read_images(looked_at(samples), rule, chosen.images.size, find_hardware(device)), chosen.views
    if drawn.detect_up and len(readable.samples) > 1:
        drawn = respect_orientation(drawn, starting_encoder(chosen.encoder, rule.channels, chosen.seed), readable.feed)

    rng, rows = np.random.default_rng(chosen.seed), []
    for row in rng.permutation(len(readable.samples))[:IMAGES].tolist():
        made = readable.feed.views(np.array([row]), drawn, rng, VIEWS).permute(0, 2, 3, 1).byte().cpu().numpy()
        original = Tile(thumbnail(readable, rule.crop, row), "image", readable.samples[row].name)
        rows.append([original, *(Tile(as_rgb(view), "view") for view in made)])
    result = ViewSheet(drawn, rows)
    if file:
        result.save(file)
    return result
