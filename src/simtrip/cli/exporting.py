"""The command that takes a model elsewhere."""

from pathlib import Path
from typing import Annotated

from typer import Option

import simtrip
from simtrip.cli import shared
from simtrip.cli.shared import app


@app.command()
def export(run: shared.Run, out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")]) -> None:
    """Write the model as ONNX, and its encoder as weights that timm loads."""
    model, encoder = simtrip.export(run, out)
    print(f"Model: {model}\nEncoder: {encoder}")
