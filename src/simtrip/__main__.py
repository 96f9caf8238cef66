"""The `simtrip` process."""

import atexit
import os
import sys

from simtrip.cli import main


def run() -> None:
    """Ends once every other exit handler has run, since freeing PyTorch's objects one by one takes a second."""
    status = 1

    @atexit.register
    def leave() -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)

    try:
        main()
    except SystemExit as stop:
        status = int(stop.code or 0)
        raise


if __name__ == "__main__":
    run()
