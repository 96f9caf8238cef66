"""The application, and the arguments that several commands share."""

import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from simtrip import __version__
from simtrip.errors import UserError

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

Images = Annotated[Path, Argument(metavar="IMAGES", help="An image, or a folder searched at any depth.")]
ManyImages = Annotated[list[Path], Argument(metavar="IMAGES...", help="Images, or folders searched at any depth.")]
Run = Annotated[Path, Argument(metavar="RUN", help="A run's folder.")]
OutRun = Annotated[Path, Option("--out", metavar="RUN", help="The folder to write the run to.")]
Labels = Annotated[
    Path | None,
    Option(
        "--labels",
        metavar="TABLE",
        help="A table with path and label. Without it, subfolders are the classes.",
    ),
]
Test = Annotated[Path | None, Option("--test", metavar="IMAGES", help="Images that are only scored.")]
FromRun = Annotated[Path | None, Option("--from", metavar="RUN", help="Use this run's pretrained encoder.")]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="ROLE=HEADER", help="Name the table's path, label, group, split or site column."),
]
GroupFrom = Annotated[
    str | None,
    Option(
        "--group-from",
        metavar="folder|PATTERN",
        help="Take groups from the folder, or from a regular expression on the file name.",
    ),
]
Recipe = Annotated[str | None, Option("--recipe", metavar="NAME|FILE", help="See `simtrip recipes`.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one setting of the recipe.")]
Time = Annotated[str | None, Option("--time", metavar="10m", help="Grow or shrink the plan to this budget.")]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="The same seed repeats a run on one machine.")]
Device = Annotated[str, Option("--device", metavar="DEVICE", help="auto, cpu, cuda, cuda:N or mps.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what --out holds.")]
Crop = Annotated[str | None, Option("--crop", metavar="L,T,R,B", help="The part of each image to keep, as fractions.")]
Bands = Annotated[str | None, Option("--bands", metavar="1,2,5", help="The bands to use. By default, all.")]
Anonymous = Annotated[bool, Option("--anonymous", help="Leave all images and file names out of the report.")]
Positive = Annotated[str | None, Option("--positive", metavar="CLASS", help="The class to detect.")]
Prevalence = Annotated[
    float | None, Option("--prevalence", metavar="0.02", help="Give PPV and NPV at this prevalence too.")
]
Order = Annotated[str | None, Option("--order", metavar="A,B,C", help="The classes as grades, for weighted kappa.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"simtrip {__version__}")
        raise typer.Exit


@app.callback()
def simtrip(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Image classifiers from a few labels and many unlabelled images. Try `simtrip demo`."""


def listed[Item](text: str | None, kind: Callable[[str], Item], option: str) -> list[Item] | None:
    """The comma-separated values of an option."""
    try:
        return None if text is None else [kind(part.strip()) for part in text.split(",")]
    except ValueError:
        raise UserError(f"{option} takes numbers with commas between them, not {text}.") from None


def named_columns(pairs: list[str] | None) -> dict[str, str]:
    if malformed := [pair for pair in pairs or [] if "=" not in pair]:
        raise UserError(f"--column takes ROLE=HEADER, such as label=diagnosis, not {malformed[0]}.")
    return {role.strip().lower(): header for role, _, header in (pair.partition("=") for pair in pairs or [])}


def quoted(value: Path | str) -> str:
    return shlex.quote(value.as_posix() if isinstance(value, Path) else value)


def command(name: str, argument: Path, options: Mapping[str, Path | str | list[str] | None]) -> str:
    """A line to type next, with those options that have a value.

    >>> command("fit", Path("my images"), {"--test": None, "--column": ["path=Bild", "label=Befund"]})
    "simtrip fit 'my images' --column path=Bild --column label=Befund"
    """
    values = {option: given if isinstance(given, list) else [given] for option, given in options.items() if given}
    words = [f"{option} {quoted(value)}" for option in values for value in values[option]]
    return " ".join(["simtrip", name, quoted(argument), *words])
