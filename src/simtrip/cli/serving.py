"""The command that starts the web app."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import simtrip
from simtrip.cli import shared
from simtrip.cli.shared import app


@app.command()
def serve(
    run: Annotated[Path | None, Argument(metavar="[RUN]", help="A run to predict with, or to start from.")] = None,
    images: Annotated[Path | None, Option("--images", metavar="IMAGES", help="A folder to label and explore.")] = None,
    labels: shared.Labels = None,
    group_from: shared.GroupFrom = None,
    store: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where labels and runs are kept. By default, IMAGES/.simtrip.")
    ] = None,
    port: Annotated[int, Option(metavar="N", help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback requires a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(metavar="SECRET", envvar="SIMTRIP_TOKEN", help="Made for you if one is required.")
    ] = None,
    recipe: shared.Recipe = None,
    settings: shared.Settings = None,
    time: shared.Time = None,
    device: shared.Device = "auto",
) -> None:
    """Predict, label and explore in the browser. --recipe, --set and --time go to the full fit."""
    simtrip.serve(
        run,
        images,
        labels,
        host=host,
        port=port,
        token=token,
        group_from=group_from,
        store=store,
        device=device,
        recipe=recipe,
        settings=settings or (),
        time=time,
    )
