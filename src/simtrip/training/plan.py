"""Turns a recipe, and perhaps a time budget, into a plan of fixed steps that fits the machine."""

import re
from collections.abc import Collection, Sequence

from simtrip.errors import UserError
from simtrip.progress import duration, log
from simtrip.recipes.loading import flatten, load_recipe
from simtrip.recipes.settings import Recipe, TrainingSettings
from simtrip.training.cost import Job, memory_cost, time_cost
from simtrip.training.hardware import Hardware
from simtrip.training.ranks import highest, world_size

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
TIED = (
    {"images.size", "encoder.size"},
    {"pretrain.steps", "pretrain.epochs"},
    {"classifier.steps", "classifier.epochs"},
)
"""A user who sets one of a pair has decided both."""
LONG = 3600
FEWEST_STEPS = 10
HEADROOM = 1.3
"""Gradients of activations and the allocator's slack, beyond what the forward pass keeps."""
SMALLEST_CHUNK = 32
"""Batch norm works within a chunk, and is too noisy in a smaller one."""


def parse_time(budget: str | float) -> float:
    """Seconds.

    >>> parse_time("1h30m"), parse_time("90 sec"), parse_time(45)
    (5400.0, 90.0, 45.0)
    """
    part = r"\s*(\d+(?:\.\d+)?)\s*(?:(s)(?:ec|econd)?|(m)(?:in|inute)?|(h)(?:r|our)?|(d)(?:ay)?)s?\s*"
    seconds = 0.0 if isinstance(budget, str) else float(budget)
    if isinstance(budget, str) and re.fullmatch(f"({part})+", budget.lower()):
        seconds = sum(float(number) * UNITS["".join(unit)] for number, *unit in re.findall(part, budget.lower()))
    if not seconds > 0:
        raise UserError(f"{budget} is not a time. Give one with its unit, such as 90s, 10m or 2h.")
    return seconds


def with_plans(recipe: Recipe, names: Sequence[str | None], fixed: Collection[str]) -> Recipe:
    """The recipe with the changes of those plans, in turn, but for the settings in `fixed`."""
    changes = {key: value for name in names for key, value in flatten(recipe.plans.get(name or "", {})).items()}
    return load_recipe(recipe, {key: value for key, value in changes.items() if key not in fixed} | {"plans": {}})


def make_plan(recipe: Recipe, job: Job, hardware: Hardware, budget: float | None, fixed: Collection[str]) -> Recipe:
    """The recipe as it will run. The settings named in `fixed` are the user's, and stay."""
    fixed = {*fixed, *(key for tied in TIED if tied & set(fixed) for key in tied)}
    if recipe.encoder.weights != "pretrained" or recipe.encoder.name == "ltrans":
        fixed |= {"encoder.name", "probe.partners"}  # This user may have no way to download.

    def changed(plan: str | None) -> Recipe:
        return with_plans(recipe, ["spots" if job.spots else None, plan], fixed)

    planned = changed("gpu" if hardware.device.type == "cuda" and not budget else None)
    if not budget and not (job.pretrains and planned.pretrain.steps_for(job.images)):
        return planned
    cost = time_cost(planned, job, hardware)
    if budget:
        affordable = [name for name in recipe.plans if name[0].isdigit() and float(name) <= budget / cost.seconds]
        if (other := changed(max(affordable, key=float, default=None))) != planned:
            planned, cost = other, time_cost(other, job, hardware)
        factor = max(0, budget - cost.fixed) / cost.training if cost.training else 1
        if job.pretrains and "pretrain.steps" not in fixed:
            planned = planned.but(pretrain=_scaled(planned.pretrain, factor))
        if job.labels and planned.classifier.trains != "none" and "classifier.steps" not in fixed:
            planned = planned.but(classifier=_scaled(planned.classifier, factor))
        cost = time_cost(planned, job, hardware)
    if job.pretrains and planned.pretrain.steps_for(job.images):
        planned = _within_memory(planned, job, hardware)
    log.info("This will take about %s on %s.", duration(cost.seconds), hardware)
    if cost.seconds > LONG and not budget:
        log.warning("That is more than an hour. To shrink the plan, stop now and add --time 30m --overwrite.")
    return planned


def _scaled[Stage: TrainingSettings](settings: Stage, factor: float) -> Stage:
    factor = max(factor, FEWEST_STEPS / settings.steps if settings.steps else 1e-3)
    return settings.but(steps=round(settings.steps * factor), epochs=round(settings.epochs * factor, 3))


def _within_memory(recipe: Recipe, job: Job, hardware: Hardware) -> Recipe:
    """Encodes fewer views at a time, recomputing their activations, until a step fits."""
    weights, per_view = memory_cost(recipe, job, hardware)
    free = -highest(-hardware.free_bytes(), hardware)
    batch = min(recipe.pretrain.batch, job.images) // world_size()
    views = batch * recipe.views.count
    halves = [batch >> times for times in range(batch.bit_length()) if batch >> times >= SMALLEST_CHUNK]
    for chunk in [recipe.pretrain.chunk] if recipe.pretrain.chunk else [views, batch, *halves]:
        needed = weights + HEADROOM * per_view * min(chunk, views) + 5 * views * job.channels * recipe.views.size**2
        if needed < free:
            if chunk < views:
                log.info(
                    "To fit in memory, %d views are encoded at a time, and their activations recomputed.",
                    chunk,
                )
            return recipe.but(pretrain=recipe.pretrain.but(chunk=chunk if chunk < views else 0))
    raise UserError(
        f"Pretraining needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
        "Lower pretrain.batch, views.size or pretrain.projection with --set."
    )
