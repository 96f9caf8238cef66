"""The command that compares recipes."""

from pathlib import Path
from typing import Annotated

from typer import Option

import simtrip
from simtrip.cli import shared
from simtrip.cli.shared import app, listed, named_columns


@app.command()
def sweep(
    images: shared.Images,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the tables, the plot and the draws.")],
    labels: shared.Labels = None,
    test: shared.Test = None,
    unlabelled: Annotated[
        list[Path] | None, Option("--unlabelled", "--unlabeled", metavar="IMAGES", help="More images, with no labels.")
    ] = None,
    recipes: Annotated[
        list[str] | None, Option("--recipe", metavar="NAME|FILE", help="Repeat it. By default, frozen and simtrip.")
    ] = None,
    settings: shared.Settings = None,
    vary: Annotated[list[str] | None, Option(metavar="KEY=V1,V2", help="One arm for each value of a setting.")] = None,
    ablation: Annotated[str | None, Option(metavar="simtrip|ukssl", help="The arms of that paper's ablation.")] = None,
    shares: Annotated[str | None, Option(metavar="1,10,25,50,100", help="Per cents of the labels.")] = None,
    draws: Annotated[int | None, Option(metavar="3", help="Draws of labels at each share.")] = None,
    given: Annotated[Path | None, Option(metavar="FOLDER", help="Use its labels-SHARE-DRAW.csv as the draws.")] = None,
    from_run: shared.FromRun = None,
    time: Annotated[str | None, Option(metavar="10m", help="The budget for one pretraining and fit.")] = None,
    seed: shared.Seed = None,
    device: shared.Device = "auto",
    overwrite: shared.Overwrite = False,
    columns: shared.Columns = None,
    group_from: shared.GroupFrom = None,
    crop: shared.Crop = None,
    bands: shared.Bands = None,
) -> None:
    """Compare recipes and settings at several shares of the labels."""
    simtrip.sweep(
        images,
        labels,
        out=out,
        test=test,
        unlabelled=unlabelled or (),
        recipes=recipes or (),
        settings=settings or (),
        vary=vary or (),
        ablation=ablation,
        shares=listed(shares, float, "--shares"),
        draws=draws,
        given=given,
        from_run=from_run,
        time=time,
        seed=seed,
        device=device,
        overwrite=overwrite,
        columns=named_columns(columns),
        group_from=group_from,
        crop=listed(crop, float, "--crop"),
        bands=listed(bands, int, "--bands"),
    )
    print((out.expanduser() / "results.md").read_text(encoding="utf-8"))
    print(f"Each fit: {out / 'results.csv'}\nPlot: {out / 'accuracy.svg'}")
