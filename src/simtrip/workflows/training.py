"""The steps that `pretrain` and `fit` share: plan, read the images, pretrain."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from simtrip import __version__
from simtrip.classify.probe import Space
from simtrip.data.collection import Collection
from simtrip.data.preprocessing import Preprocessing, choose_preprocessing
from simtrip.data.tables import write_table
from simtrip.errors import UserError
from simtrip.model.pretrained import Pretrained, load_pretrained
from simtrip.model.seen import Seen, load_seen
from simtrip.networks.encoder import starting_encoder
from simtrip.progress import log
from simtrip.recipes.loading import flatten
from simtrip.recipes.settings import EncoderSettings, Recipe
from simtrip.report.summary import found_lines
from simtrip.tensors import FORMAT_VERSION, checksum
from simtrip.training.collapse import COLLAPSED
from simtrip.training.cost import Job, partner
from simtrip.training.embedding import embed
from simtrip.training.hardware import Hardware, find_hardware
from simtrip.training.plan import make_plan, parse_time
from simtrip.training.pretraining import Pretraining
from simtrip.training.ranks import highest, together, world_size
from simtrip.training.upright import respect_orientation
from simtrip.workflows.images import Images, account, read_images
from simtrip.workflows.options import Options
from simtrip.workflows.run_folder import RunFolder

WHOLE = (0, 0, 1, 1)


@dataclass(frozen=True, eq=False)
class Trained:
    """A pretrained encoder with the images at hand."""

    recipe: Recipe
    """As it runs: planned, and with the views that suit the collection."""
    pretrained: Pretrained
    images: Images
    test: Images | None
    found: dict[str, Any]
    inherited: Seen | None

    @cached_property
    def embeddings(self) -> np.ndarray:
        return embed(self.pretrained.encoder, self.images.feed, "Embedding with the pretrained encoder")

    @cached_property
    def space(self) -> Space:
        return Space(self.pretrained.encoder, self.embeddings)

    @cached_property
    def baseline(self) -> Space:
        """The frozen starting encoder, at the stored size."""
        settings = self.recipe.encoder
        return self._frozen(settings.but(size=self.recipe.images.size, dense=()))

    @cached_property
    def partners(self) -> dict[str, Space]:
        return {name: self._frozen(partner(name, self.recipe)) for name in self.recipe.probe.partners}

    @cached_property
    def seen(self) -> Seen:
        return Seen.of(self.images.samples, self.images.prints, self.embeddings, self.inherited)

    def save(self, folder: Path) -> None:
        self.pretrained.save(folder)
        self.seen.save(folder)
        curves = ([step, *row] for step, row in enumerate(self.pretrained.history.tolist(), 1))
        write_table(folder / "curves.csv", ["step", "loss", "collapse"], curves)

    def metrics(self) -> dict[str, Any]:
        history, views = self.pretrained.history, self.recipe.views
        loss, level = history[-1].tolist() if len(history) else (None, 0)
        pretraining = {"steps": len(history), "loss": loss, "collapse": level, "collapsed": level > COLLAPSED}
        pretraining |= {"rotation": views.rotation, "mirrored": views.horizontal_flip > 0}
        about = {
            "format_version": FORMAT_VERSION,
            "version": __version__,
            "hardware": str(self.images.feed.hardware),
        }
        return about | {"data": self.found, "pretraining": pretraining}

    def _frozen(self, settings: EncoderSettings) -> Space:
        encoder = starting_encoder(settings, self.pretrained.encoder.channels, self.pretrained.recipe.seed)
        return Space(encoder, embed(encoder, self.images.feed, f"Embedding with the frozen {settings.name}"))


def pretrain_on(
    collection: Collection, options: Options, run: RunFolder, check: Callable[[Images], object] | None = None
) -> Trained:
    """With `check`, a classifier is to follow: it vets the readable images, and `--from` skips pretraining."""
    before = load_pretrained(Path(options.from_run).expanduser()) if options.from_run else None
    inherited = load_seen(Path(options.from_run).expanduser()) if options.from_run else None
    asked, fixed = options.resolve(before.recipe if before else None)
    budget = None if options.time is None else parse_time(options.time)
    hardware = find_hardware(options.device)
    if len(collection.train) < 2:
        raise UserError(f"Training needs at least two images, and there are {len(collection.train)}.")
    if any(
        isinstance(s.source, Path) and s.source.absolute().is_relative_to(run.out.absolute()) for s in collection.train
    ):
        raise UserError(
            f"{run.out} holds the images. --out names a folder of the run's own, such as {run.out / 'run'}."
        )
    preprocessing = _preprocessing(collection, asked, before)
    start = before and checksum(before.encoder.state_dict(), {})
    request = flatten(asked.model_dump()) | {
        "--time": budget,
        "the encoder of --from": start,
        "fitting": bool(check),
    }
    labelled = sum(bool(sample.label) for sample in collection.train) if check else 0
    job = Job(len(collection.train), labelled, preprocessing.channels, pretrains=not (before and check))

    with together(hardware):
        resumed = run.resumed(request)
        recipe = resumed or make_plan(asked, job, hardware, budget, fixed)
        # Built now, even where `--from` replaces it, so that missing weights are found before any long work.
        encoder = starting_encoder(recipe.encoder, preprocessing.channels, recipe.seed)
        for name in recipe.probe.partners if check else ():
            starting_encoder(partner(name, recipe), preprocessing.channels, recipe.seed)
        images = read_images(collection.train, preprocessing, recipe.images.size, hardware)
        test = (
            read_images(collection.test, preprocessing, recipe.images.size, hardware)
            if collection.test and check
            else None
        )
        found = account(collection, images, test)
        log.info("\n".join(found_lines(found)))
        if check:
            check(images)
        if min(recipe.pretrain.batch, len(images.samples)) < 2 * world_size():
            raise UserError("Training needs at least two readable images in a batch for each process.")
        labels = hashlib.sha256(repr([(s.label, s.group, s.columns) for s in images.samples]).encode()).hexdigest()
        _in_step(hardware)
        run.begin(request, recipe, bool(resumed), images.loaded.pixels.digest(), labels)
        _in_step(hardware)

        plan = recipe
        if recipe.views.detect_up:
            recipe = recipe.but(views=respect_orientation(recipe.views, encoder, images.feed))
        pretrained = before or Pretrained(encoder, plan, preprocessing)
        heads, history = pretrained.heads, pretrained.history
        if job.pretrains and recipe.pretrain.steps_for(job.images):
            task = Pretraining(pretrained.encoder, recipe)
            if {k: v.shape for k, v in heads.items()} == {k: v.shape for k, v in task.method.state_dict().items()}:
                task.method.load_state_dict(heads)
            history = np.vstack([history, task.run(images.feed, run.work / "pretraining.safetensors")])
            heads = task.method.state_dict()
    kept = plan if job.pretrains else pretrained.recipe
    return Trained(
        recipe,
        Pretrained(pretrained.encoder, kept, preprocessing, heads, history),
        images,
        test,
        found,
        inherited,
    )


def _preprocessing(collection: Collection, recipe: Recipe, before: Pretrained | None) -> Preprocessing:
    sources, crop = [sample.source for sample in collection.train], recipe.images.crop
    rule = choose_preprocessing(sources, bands=recipe.images.bands or None, crop=None if crop == WHOLE else crop)
    if before and rule.channels != before.encoder.channels:
        raise UserError(
            f"These images have {rule.channels} bands, and the encoder of --from takes {before.encoder.channels}. "
            "Pretrain on images like these."
        )
    # The encoder knows deep images only as its own run scaled them.
    return (
        rule.model_copy(update={"levels": before.preprocessing.levels})
        if before and before.preprocessing.levels and rule.levels
        else rule
    )


def _in_step(hardware: Hardware) -> None:
    highest(0, hardware)
