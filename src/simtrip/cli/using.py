"""The commands that use a trained model, and look after the cache."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

import simtrip
from simtrip.cli import shared
from simtrip.cli.shared import app, listed, named_columns
from simtrip.errors import UserError
from simtrip.files import check_not_among


@app.command()
def predict(
    run: shared.Run,
    images: shared.ManyImages,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="By default, standard output.")] = None,
    by_group: Annotated[bool, Option("--by-group", help="One answer a patient, slide or recording.")] = False,
    groups: Annotated[Path | None, Option(metavar="TABLE", help="A table with path and group.")] = None,
    group_from: shared.GroupFrom = None,
    columns: shared.Columns = None,
    device: shared.Device = "auto",
) -> None:
    """Give each image a label, a confidence and every class's probability."""
    if out:
        check_not_among(out, [groups, *images])
    model = simtrip.load(run, device)
    if by_group or groups or group_from:
        given = images if len(images) > 1 else images[0]
        predictions = model.predict_groups(given, groups, group_from=group_from, columns=named_columns(columns))
    else:
        predictions = model.predict(images)
    if out:
        predictions.save(out)
    else:
        print(predictions.to_csv(), end="")
    if len(predictions.errors) == len(predictions):
        raise UserError(f"No image could be read. {predictions[0].path}: {predictions[0].error}.")


@app.command()
def evaluate(
    run: shared.Run,
    images: shared.Images,
    labels: shared.Labels = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Give the figures for each value of this column too.")
    ] = None,
    columns: shared.Columns = None,
    group_from: shared.GroupFrom = None,
    positive: shared.Positive = None,
    prevalence: shared.Prevalence = None,
    order: shared.Order = None,
    device: shared.Device = "auto",
    as_json: shared.Json = False,
) -> None:
    """Score a model on labelled images that it has not seen."""
    from rich.console import Console

    from simtrip.report.evaluation import evaluation_parts

    result = simtrip.evaluate(
        run,
        images,
        labels,
        by=by,
        columns=named_columns(columns),
        group_from=group_from,
        positive=positive,
        prevalence=prevalence,
        order=listed(order, str, "--order"),
        device=device,
    )
    if as_json:
        print(json.dumps(result, indent=2, ensure_ascii=False))
        return
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 160
    for part in evaluation_parts(result):
        console.print(part)


@app.command()
def cache(clear: Annotated[bool, Option("--clear", help="Delete it all.")] = False) -> None:
    """Show or clear the cache of decoded images and embeddings."""
    from simtrip.data.store import cache_bytes, cache_folder, cache_limit, clear_cache

    if clear:
        clear_cache()
    print(f"{cache_folder()} holds {cache_bytes() / 1e9:.2f} GB of at most {cache_limit() / 1e9:g} GB.")
