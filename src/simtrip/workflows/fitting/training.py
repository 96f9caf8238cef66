"""The steps that `pretrain` and `fit` share: plan, read the images, pretrain."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from simtrip import __version__
from simtrip.data.collection import Collection
from simtrip.data.preprocessing import Preprocessing, choose_preprocessing
from simtrip.errors import UserError
from simtrip.model.pretrained import Pretrained, load_pretrained
from simtrip.model.seen import load_seen
from simtrip.networks.encoder import starting_encoder
from simtrip.progress import log
from simtrip.recipes.loading import as_requested
from simtrip.recipes.settings import Recipe
from simtrip.report.summary import found_lines
from simtrip.tensors import checksum
from simtrip.training.collapse import COLLAPSED
from simtrip.training.cost import Job, partner
from simtrip.training.hardware import Hardware, find_hardware
from simtrip.training.plan import make_plan, parse_time
from simtrip.training.pretraining import Pretraining
from simtrip.training.ranks import together, wait_for_all, world_size
from simtrip.training.upright import respect_orientation
from simtrip.workflows.fitting.options import Options
from simtrip.workflows.fitting.run_folder import Digests, RunFolder
from simtrip.workflows.fitting.trained import Trained
from simtrip.workflows.images import Images, account, read_images, shows_spots

WHOLE = (0, 0, 1, 1)


def pretrain_on(
    collection: Collection, options: Options, run: RunFolder, check: Callable[[Images], object] | None = None
) -> Trained:
    """With `check`, a classifier is to follow: `--from` then skips pretraining.

    `check` vets the readable images, and returns whatever else the classifier's checkpoints depend on.
    """
    _check_places(collection, run.out)
    source = Path(options.from_run).expanduser() if options.from_run else None
    before, inherited = (load_pretrained(source), load_seen(source)) if source else (None, None)
    if before and not inherited:
        collection.notes.append("The --from run has no seen.safetensors: test images that it saw are not recognised.")
    asked, fixed = options.resolve(before.recipe if before else None)
    budget = None if options.time is None else parse_time(options.time)
    hardware, preprocessing = find_hardware(options.device), _preprocessing(collection, asked, before)
    origin = before and checksum(before.encoder.state_dict(), {})
    request = as_requested(asked) | {"--time": budget, "the encoder of --from": origin, "fitting": bool(check)}
    labelled = sum(bool(sample.label) for sample in collection.train) if check else 0
    pretrains, spots = not (before and check), shows_spots(collection.train, preprocessing, asked)
    job = Job(
        len(collection.train), labelled, preprocessing.channels, pretrains=pretrains, spots=spots, baseline=bool(check)
    )

    with together(hardware):
        resumed = run.resumed(request)
        plan = resumed or make_plan(asked, job, hardware, budget, fixed)
        # Built now, even where `--from` replaces it, so that missing weights are found before any long work.
        encoder = starting_encoder(plan.encoder, job.channels, plan.seed)
        for name in plan.probe.partners if check else ():
            starting_encoder(partner(name, plan), job.channels, plan.seed)
        images, test, found = _read(collection, preprocessing, plan, hardware, with_test=bool(check))
        # Another version may train its classifier otherwise, so only pretraining outlasts an upgrade.
        told = [(sample.label, sample.group, sample.columns) for sample in images.samples]
        labels = _digest(__version__, check and check(images), told)
        pixels = images.loaded.pixels.digest()
        pretraining = _digest(pixels, origin, bool(check), plan.model_dump(exclude={"probe", "classifier"}))
        wait_for_all(hardware)
        run.begin(request, plan, bool(resumed), Digests(pixels, labels, pretraining))
        wait_for_all(hardware)

        recipe = plan.but(views=respect_orientation(plan.views, encoder, images.feed)) if plan.views.detect_up else plan
        pretrained = (
            replace(before, preprocessing=preprocessing) if before else Pretrained(encoder, plan, preprocessing)
        )
        if job.pretrains and plan.pretrain.steps_for(job.images):
            pretrained = _continued(replace(pretrained, recipe=plan), recipe, images, run)
    return Trained(recipe, pretrained, images, test, found, inherited)


def _check_places(collection: Collection, out: Path) -> None:
    if len(collection.train) < 2:
        raise UserError(f"Training needs at least two images, and there are {len(collection.train)}.")
    folders = {sample.source.parent for sample in collection.train if isinstance(sample.source, Path)}
    if any(folder.resolve().is_relative_to(out.resolve()) for folder in folders):
        raise UserError(f"{out} holds the images. --out names a folder of the run's own, such as {out / 'run'}.")


def _preprocessing(collection: Collection, recipe: Recipe, before: Pretrained | None) -> Preprocessing:
    sources, crop = [sample.source for sample in collection.train], recipe.images.crop
    rule = choose_preprocessing(sources, bands=recipe.images.bands or None, crop=None if crop == WHOLE else crop)
    if before and rule.channels != before.encoder.channels:
        raise UserError(
            f"These images have {rule.channels} bands, and the encoder of --from takes {before.encoder.channels}. "
            "Pretrain on images like these."
        )
    if before and before.preprocessing.levels and rule.levels:
        # The encoder knows deep images only as its own run scaled them.
        return rule.model_copy(update={"levels": before.preprocessing.levels})
    return rule


def _read(
    collection: Collection, preprocessing: Preprocessing, plan: Recipe, hardware: Hardware, with_test: bool
) -> tuple[Images, Images | None, dict[str, Any]]:
    """The training images, the test images, and the account of them, which is also shown."""
    read = partial(read_images, preprocessing=preprocessing, size=plan.images.size, hardware=hardware)
    images, test = read(collection.train), read(collection.test) if collection.test and with_test else None
    found = account(collection, images, test)
    log.info("\n".join(found_lines(found)))
    if min(plan.pretrain.batch, len(images.samples)) < 2 * world_size():
        raise UserError("Training needs at least two readable images in a batch for each process.")
    return images, test, found


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def _continued(so_far: Pretrained, recipe: Recipe, images: Images, run: RunFolder) -> Pretrained:
    # Another seed for each continuation, which would otherwise see the same views again.
    task = Pretraining(so_far.encoder, recipe.but(seed=recipe.seed + len(so_far.history)))
    shapes = [
        {name: value.shape for name, value in heads.items()} for heads in (so_far.heads, task.method.state_dict())
    ]
    if shapes[0] == shapes[1]:
        task.method.load_state_dict(so_far.heads)
    history = task.run(images.feed, run.work / "pretraining.safetensors")
    if history[-1, 1] > COLLAPSED:
        log.warning("Pretraining collapsed: its heads give nearly the same output for every image.")
    return replace(so_far, heads=task.method.state_dict(), history=np.vstack([so_far.history, history]))
