"""The commands that train."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import simtrip
from simtrip.cli import shared
from simtrip.cli.shared import app, command, listed, named_columns, quoted
from simtrip.report.summary import result_lines


@app.command()
def demo(
    out: shared.OutRun = Path("runs/demo"),
    device: shared.Device = "auto",
    overwrite: shared.Overwrite = False,
) -> None:
    """Fit on handwritten digits with 40 labels, in about a minute."""
    simtrip.demo(out, device=device, overwrite=overwrite)
    _show(out, "simtrip fit YOUR_IMAGES --labels YOUR_TABLE.csv --out runs/first")


@app.command()
def fit(
    images: shared.Images,
    out: shared.OutRun,
    labels: shared.Labels = None,
    unlabelled: Annotated[
        list[Path] | None,
        Option("--unlabelled", "--unlabeled", metavar="IMAGES", help="More images, with no labels."),
    ] = None,
    test: shared.Test = None,
    from_run: shared.FromRun = None,
    recipe: shared.Recipe = None,
    settings: shared.Settings = None,
    time: shared.Time = None,
    seed: shared.Seed = None,
    device: shared.Device = "auto",
    overwrite: shared.Overwrite = False,
    columns: shared.Columns = None,
    group_from: shared.GroupFrom = None,
    crop: shared.Crop = None,
    bands: shared.Bands = None,
    positive: shared.Positive = None,
    sensitivity: Annotated[
        float | None, Option(metavar="0.95", help="Set the threshold of --positive for this.")
    ] = None,
    prevalence: shared.Prevalence = None,
    order: shared.Order = None,
    anonymous: shared.Anonymous = False,
) -> None:
    """Train a classifier from a few labels, and estimate its accuracy."""
    model = simtrip.fit(
        images,
        labels,
        out=out,
        unlabelled=unlabelled or (),
        test=test,
        columns=named_columns(columns),
        group_from=group_from,
        positive=positive,
        sensitivity=sensitivity,
        prevalence=prevalence,
        order=listed(order, str, "--order"),
        from_run=from_run,
        recipe=recipe,
        settings=settings or (),
        time=time,
        seed=seed,
        device=device,
        overwrite=overwrite,
        crop=listed(crop, float, "--crop"),
        bands=listed(bands, int, "--bands"),
        anonymous=anonymous,
    )
    grouping = ""
    if model.card.pooling:
        grouping = f" --group-from {quoted(group_from)}" if group_from else " --by-group"
    _show(out, f"simtrip predict {quoted(out)} NEW_IMAGES{grouping}")


@app.command()
def pretrain(
    images: shared.ManyImages,
    out: shared.OutRun,
    labels: Annotated[Path | None, Option(metavar="TABLE", help="Read only for its groups and its test split.")] = None,
    from_run: shared.FromRun = None,
    recipe: shared.Recipe = None,
    settings: shared.Settings = None,
    time: shared.Time = None,
    seed: shared.Seed = None,
    device: shared.Device = "auto",
    overwrite: shared.Overwrite = False,
    group_from: shared.GroupFrom = None,
    crop: shared.Crop = None,
    bands: shared.Bands = None,
    anonymous: shared.Anonymous = False,
) -> None:
    """Learn from images with no labels, once, for many later fits."""
    from simtrip.training.ranks import rank

    simtrip.pretrain(
        images if len(images) > 1 else images[0],
        out=out,
        labels=labels,
        group_from=group_from,
        from_run=from_run,
        recipe=recipe,
        settings=settings or (),
        time=time,
        seed=seed,
        device=device,
        overwrite=overwrite,
        crop=listed(crop, float, "--crop"),
        bands=listed(bands, int, "--bands"),
        anonymous=anonymous,
    )
    if not rank():
        same = {"--labels": labels, "--group-from": group_from, "--from": out}
        if _metrics(out)["data"]["labels_by_group"]:
            _show(out, command("fit", images[0], same | {"--out": "runs/first"}))
        else:
            _show(out, command("suggest", images[0], {"-n": "40", **same, "--out": "labels.csv"}))


@app.command()
def recipes(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Print this recipe, to edit.")] = None,
) -> None:
    """List the recipes, or print one with every setting."""
    from simtrip.recipes.loading import as_toml, load_recipe, recipe_names

    if name:
        print(as_toml(load_recipe(name)), end="")
    else:
        print("\n".join(f"{each:21}{load_recipe(each).description}" for each in recipe_names()))


def _metrics(run: Path) -> dict[str, Any]:
    return dict(json.loads((run.expanduser() / "metrics.json").read_text(encoding="utf-8")))


def _show(run: Path, next_command: str) -> None:
    print("", *result_lines(_metrics(run)), "", f"Next: {next_command}", f"Report: {run / 'report.html'}", sep="\n")
