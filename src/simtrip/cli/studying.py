"""The commands of a reader study."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import simtrip
from simtrip.cli import shared
from simtrip.cli.shared import app, listed, named_columns, quoted

study = Typer(no_args_is_help=True, rich_markup_mode=None, help="Score people beside models, blind and timed.")
app.add_typer(study, name="study")

Folder = Annotated[Path, Argument(metavar="STUDY", help="A study's folder.")]


@study.command()
def create(
    images: shared.Images,
    out: Annotated[Path, Option(metavar="STUDY", help="The folder to write the study to.")],
    labels: shared.Labels = None,
    test: Annotated[Path | None, Option(metavar="IMAGES", help="The cases, which readers class.")] = None,
    models: Annotated[
        list[Path] | None, Option("--model", metavar="RUN", help="A model to compare; repeat it.")
    ] = None,
    readers: Annotated[str, Option(metavar="N|A,B,C", help="How many readers, or their names.")] = "2",
    minutes: Annotated[float, Option(metavar="N", help="Each reader's time for all the cases.")] = 60,
    references: Annotated[int, Option(metavar="N", help="Labelled images to show of each class.")] = 6,
    cases: Annotated[int | None, Option(metavar="N", help="Use this many test images, drawn at random.")] = None,
    order: shared.Order = None,
    crop: shared.Crop = None,
    columns: shared.Columns = None,
    group_from: shared.GroupFrom = None,
    seed: shared.Seed = None,
    device: shared.Device = "auto",
) -> None:
    """Gather the reference images, the cases and the models' answers."""
    simtrip.create_study(
        images,
        labels,
        out=out,
        test=test,
        models=models or (),
        readers=int(readers) if readers.isdecimal() else listed(readers, str, "--readers"),
        minutes=minutes,
        references=references,
        cases=cases,
        order=listed(order, str, "--order"),
        crop=listed(crop, float, "--crop"),
        columns=named_columns(columns),
        group_from=group_from,
        seed=seed or 0,
        device=device,
    )
    print(f"Next: simtrip study serve {quoted(out)}")


@study.command()
def serve(
    folder: Folder,
    host: Annotated[str, Option(metavar="ADDRESS", help="0.0.0.0 lets other computers in.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="0 takes any free one.")] = 8000,
    token: Annotated[str | None, Option(metavar="SECRET", help="Needed only behind a proxy.")] = None,
) -> None:
    """Print each reader's private link, and serve the study."""
    simtrip.serve_study(folder, host, port, token)


@study.command()
def report(folder: Folder) -> None:
    """Set the readers and the models side by side."""
    from simtrip.report.study import study_lines

    print(*study_lines(simtrip.report_study(folder)), "", f"Report: {folder / 'report.html'}", sep="\n")
