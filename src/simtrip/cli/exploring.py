"""The commands for looking at a collection and at a model."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import simtrip
from simtrip.cli import shared
from simtrip.cli.shared import app, command, listed, named_columns


@app.command()
def audit(
    images: shared.Images,
    labels: shared.Labels = None,
    test: shared.Test = None,
    from_run: shared.FromRun = None,
    out: Annotated[Path, Option(metavar="FOLDER", help="For the page and the table of groups.")] = Path("audit"),
    columns: shared.Columns = None,
    group_from: shared.GroupFrom = None,
    crop: shared.Crop = None,
    device: shared.Device = "auto",
    as_json: shared.Json = False,
) -> None:
    """Find copies, leaks, doubtful labels, odd images and shortcuts."""
    result = simtrip.audit(
        images,
        labels,
        test=test,
        from_run=from_run,
        out=out,
        columns=named_columns(columns),
        group_from=group_from,
        crop=listed(crop, float, "--crop"),
        device=device,
    )
    if as_json:
        print(json.dumps(result.to_dict(), indent=2, ensure_ascii=False))
        return
    print(*result.lines(), "", f"Page: {result.page}", f"Table: {result.table}", sep="\n")
    if result.collection.classes and not result.collection.by_group:
        from simtrip.report.findings import crop_option

        kept = result.crop or result.embedded.preprocessing.crop
        fit = command("fit", images, {"--labels": result.table, "--test": test})
        print("Next:", fit, *[crop_option(kept)] if kept else [], "--out runs/first")


@app.command()
def embed(
    images: shared.ManyImages,
    out: Annotated[Path, Option(metavar="FILE.npz", help="Gets the arrays paths and embeddings.")],
    from_run: shared.FromRun = None,
    device: shared.Device = "auto",
) -> None:
    """Write each image's embedding."""
    count, width = simtrip.embed(images, from_run, out, device).embeddings.shape
    print(f"Wrote {count:,} embeddings of width {width:,} to {out}.")


@app.command("map")
def map_(
    images: shared.Images,
    out: Annotated[Path, Option(metavar="FILE", help="A .png, .svg or .pdf, or a .csv of the coordinates.")],
    from_run: shared.FromRun = None,
    labels: shared.Labels = None,
    method: Annotated[str, Option(metavar="tsne|pca|random", help="How to project.")] = "tsne",
    colour: Annotated[
        str | None, Option("--colour", "--color", metavar="label|prediction|group", help="Points, not thumbnails.")
    ] = None,
    columns: shared.Columns = None,
    group_from: shared.GroupFrom = None,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**31 - 1, help="The same seed repeats a map.")] = 0,
    device: shared.Device = "auto",
) -> None:
    """Draw the collection in two dimensions."""
    result = simtrip.map(
        images,
        labels,
        from_run=from_run,
        out=out,
        method=method,
        colour=colour,
        columns=named_columns(columns),
        group_from=group_from,
        seed=seed,
        device=device,
    )
    print(f"Wrote a map of {len(result.points):,} images to {out}.")


@app.command()
def neighbors(
    images: shared.Images,
    examples: Annotated[list[Path], Argument(metavar="EXAMPLE...", help="Images like those to find.")],
    from_run: shared.FromRun = None,
    k: Annotated[int, Option("-k", metavar="N", help="How many to find.")] = 8,
    out: Annotated[Path | None, Option(metavar="FILE", help="A .png, .svg or .pdf sheet, or a .csv.")] = None,
    device: shared.Device = "auto",
) -> None:
    """List the images most like one or several examples."""
    print(simtrip.neighbors(images, examples, from_run=from_run, k=k, out=out, device=device).to_csv(), end="")


@app.command()
def explain(
    run: shared.Run,
    images: shared.ManyImages,
    out: Annotated[Path, Option(metavar="FILE|FOLDER", help="A .png, .svg or .pdf sheet, or a folder of heat maps.")],
    label: Annotated[str | None, Option("--class", metavar="CLASS", help="By default, the predicted one.")] = None,
    device: shared.Device = "auto",
) -> None:
    """Show where the model looks, beside the most similar labelled images."""
    print(simtrip.explain(run, images, label=label, out=out, device=device).to_csv(), end="")


@app.command()
def views(
    images: shared.Images,
    out: Annotated[Path, Option(metavar="FILE", help="A .png, .svg or .pdf sheet.")],
    recipe: shared.Recipe = None,
    settings: shared.Settings = None,
    crop: shared.Crop = None,
    seed: Annotated[int | None, Option(metavar="N", help="Another seed shows other images.")] = None,
    device: shared.Device = "auto",
) -> None:
    """Show the augmented views that a recipe makes of a few images."""
    kept = listed(crop, float, "--crop")
    drawn = simtrip.views(images, recipe=recipe, settings=settings or (), out=out, crop=kept, seed=seed, device=device)
    mirrored = "may be" if drawn.settings.horizontal_flip else "are never"
    print(f"Wrote {out}. Views rotate by up to {drawn.settings.rotation:g} degrees, and {mirrored} mirrored.")
