"""`sweep`: accuracy against the number of labels, for several recipes and settings."""

import hashlib
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from simtrip.data.collection import Collection, gather
from simtrip.data.preprocessing import choose_preprocessing
from simtrip.data.sample import Sample
from simtrip.errors import UserError
from simtrip.model.pretrained import load_pretrained
from simtrip.recipes.loading import as_requested
from simtrip.report.sweep import write_results
from simtrip.tensors import checksum
from simtrip.training.cost import Job
from simtrip.training.hardware import find_hardware
from simtrip.training.plan import parse_time
from simtrip.workflows.fitting.goal import Goal
from simtrip.workflows.fitting.options import Options
from simtrip.workflows.fitting.run_folder import open_run
from simtrip.workflows.images import SURVEY_SIZE, read_images, shows_spots
from simtrip.workflows.sweeping.arms import ABLATIONS, Varied, list_arms
from simtrip.workflows.sweeping.draws import given_draw, random_draw, table_name, wanted_draws, with_test_split
from simtrip.workflows.sweeping.fits import announce, fit_arm, plan_arm
from simtrip.workflows.sweeping.folder import SweepFolder


def sweep(
    images: Any,
    labels: Any = None,
    *,
    out: str | Path,
    test: Any = None,
    unlabelled: Any = (),
    recipes: Sequence[str | Path] = (),
    vary: Varied = (),
    ablation: str | None = None,
    shares: Sequence[float] | None = None,
    draws: int | None = None,
    given: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    group_from: str | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Fits and scores each arm on each draw of labels, writes the tables and the plot, and returns every fit in `out`.

    `shares` are per cents of the training labels. `options` are those of `fit`, and apply to every arm.
    """
    chosen, tables = Options(**options), Path(given).expanduser() if given else None
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise UserError("A sweep is one process. Run `simtrip pretrain` under torchrun, then sweep with --from.")
    before = load_pretrained(Path(chosen.from_run).expanduser()) if chosen.from_run else None
    named = [recipes] if isinstance(recipes, str | Path) else [*recipes]
    arms = list_arms(
        [*named, options["recipe"]] if chosen.recipe else named,
        vary,
        ablation,
        chosen,
        before.recipe if before else None,
    )
    wanted = wanted_draws(shares or (ABLATIONS[ablation].shares if ablation else None), draws, tables)
    budget, seed = None if chosen.time is None else parse_time(chosen.time), chosen.seed or 0
    hardware = find_hardware(chosen.device)

    with open_run(out, chosen.overwrite) as run:
        folder = SweepFolder(run.out, chosen.overwrite)
        read = partial(gather, images, unlabelled=unlabelled, test=test, columns=columns, group_from=group_from)
        if labels is None and tables:
            labels = next(t for d in [(100, 0), *reversed(wanted)] if (t := tables / table_name(*d)).is_file())
        collection = read(labels)
        _check(collection, run.out, chosen, bool(tables))
        rule = choose_preprocessing([sample.source for sample in collection.train])
        readable = read_images(collection.train, rule, SURVEY_SIZE, hardware)
        pixels = [readable.loaded.pixels.digest(), [sample.name for sample in collection.train]]
        if collection.test:
            pixels.append(read_images(collection.test, rule, SURVEY_SIZE, hardware).loaded.pixels.digest())
        else:
            collection = with_test_split(collection, readable, seed)
        train = [sample for sample in collection.train if sample.name not in readable.skipped]
        drawn = [given_draw(train, *d, tables, read) if tables else random_draw(train, *d, seed) for d in wanted]

        folder.ask(
            {f"{key} of {arm.name}": value for arm in arms for key, value in as_requested(arm.recipe).items()}
            | {"--time": budget, "#the encoder of --from": before and checksum(before.encoder.state_dict(), {})}
            | {"#the images": _digest(pixels), "#the groups": _digest([sample.group for sample in train])}
            | {"#the test set": _digest([(sample.label, sample.group) for sample in collection.test])}
            | {f"#the labels of {draw.name}": _digest(draw.labels) for draw in drawn}
        )
        job = Job(len(train), max(len(draw.labels) for draw in drawn), rule.channels, pretrains=not before)
        for arm in arms:
            if arm.name not in folder.plans:
                plan_arm(arm, folder, replace(job, spots=shows_spots(train, rule, arm.recipe)), hardware, budget)
        left = [(arm, [draw for draw in drawn if not folder.has(arm.name, draw.share, draw.number)]) for arm in arms]
        if pending := [(arm, own) for arm, own in left if own]:
            announce(pending, folder, job, hardware)
        folder.begin()
        for draw in drawn:
            draw.save(folder.draws, collection)
        try:
            for arm, own in pending:
                fit_arm(arm, own, collection, folder, chosen)
        finally:
            if folder.fits:
                write_results(run.out, folder.fits, collection.unit)
        shutil.rmtree(folder.work, ignore_errors=True)
    return folder.fits


def _check(collection: Collection, out: Path, options: Options, given: bool) -> None:
    Goal().card(collection.train, by_group=False)
    if collection.by_group:
        raise UserError("A sweep draws images' labels, and this table labels groups. Give a table with a path column.")
    if collection.test and not any(sample.label for sample in collection.test):
        raise UserError("No test image has a label. Put them in one subfolder a class, or give them rows in --labels.")
    if given and not collection.test:
        raise UserError("--given needs the test images that its draws leave out. Give --test, or a split column.")
    inputs = [*map(_file, collection.train + collection.test), options.from_run]
    if any(Path(path).expanduser().absolute().is_relative_to(out.absolute()) for path in inputs if path):
        raise UserError(f"{out} holds this sweep's inputs. --out names a folder of its own, such as {out / 'sweep'}.")


def _file(sample: Sample) -> Path | None:
    return sample.source if isinstance(sample.source, Path) else None


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
