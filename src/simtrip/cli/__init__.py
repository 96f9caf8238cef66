"""The command line: parse, call a workflow, show the result. Workflows are imported only when a command runs."""

import gc
import io
import sys
from importlib import import_module

from simtrip.cli.shared import app
from simtrip.errors import UserError

# Importing a module adds its commands, and `--help` lists them in this order.
for module in ("training", "using", "preparing", "exploring", "comparing", "serving", "studying", "exporting"):
    import_module(f"{__name__}.{module}")


def main() -> None:
    # Full collections walk PyTorch's million objects again and again during its import.
    gc.set_threshold(2000, 10, 300)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="simtrip")
    except UserError as error:
        _fail(str(error))
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        _fail(f"{error.strerror or error}{where}. Put that right and repeat the command; no finished work is lost.")


def _fail(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
