"""The commands that come before labelling."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import simtrip
from simtrip.cli import shared
from simtrip.cli.shared import app, command, listed, named_columns, quoted


@app.command()
def suggest(
    images: shared.Images,
    n: Annotated[int, Option("-n", metavar="N", help="How many images to pick.")],
    out: Annotated[Path, Option(metavar="FILE.csv", help="The table to write, or to add to.")],
    labels: shared.Labels = None,
    from_run: shared.FromRun = None,
    test: Annotated[Path | None, Option(metavar="IMAGES", help="Test images, which are never picked.")] = None,
    columns: shared.Columns = None,
    group_from: shared.GroupFrom = None,
    seed: shared.Seed = None,
    device: shared.Device = "auto",
) -> None:
    """Pick the images that are most worth labelling."""
    picks = simtrip.suggest(
        images,
        n,
        labels,
        out=out,
        from_run=from_run,
        test=test,
        columns=named_columns(columns),
        group_from=group_from,
        seed=seed or 0,
        device=device,
    )
    if picks:
        print(f"The last {len(picks):,} rows of {out} are the images to label, the most useful first.")
    same = {"--test": test, "--column": columns, "--group-from": group_from, "--from": from_run}
    print("Next:", command("fit", images, {"--labels": out, **same, "--out": "runs/first"}))


@app.command()
def frames(
    videos: Annotated[list[Path], Argument(metavar="VIDEOS...", help="Recordings, or folders that hold them.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="Gets a subfolder for each recording, and labels.csv.")],
    per_second: Annotated[float, Option(metavar="N", help="How many frames to look at in each second.")] = 1.0,
    crop: shared.Crop = None,
) -> None:
    """Take frames from recordings, without the dark, blurred and repeated ones."""
    for each in simtrip.frames(videos, out=out, per_second=per_second, crop=listed(crop, float, "--crop")):
        dropped = f"dropped {each.dark:,} dark, {each.blurred:,} blurred and {each.repeated:,} repeated"
        outcome = f"skipped, because {each.unreadable}" if each.unreadable else f"kept {each.kept:,}; {dropped}"
        print(f"{each.video}: {outcome}.")
    print(f"Next: simtrip suggest {quoted(out)} -n 40 --out {quoted(out / 'labels.csv')}")
