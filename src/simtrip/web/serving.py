"""`serve`: the web app, until Ctrl+C."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from simtrip.errors import UserError
from simtrip.progress import log


def serve(
    run: str | Path | None = None,
    images: str | Path | None = None,
    labels: str | Path | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    **options: Any,
) -> None:
    """`run` predicts, and `images` are labelled and explored.

    `options` are `group_from`, `store`, `device`, and for the full fit `recipe`, `settings` and `time`.
    """
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise UserError("The web app needs an extra: pip install 'simtrip[web]'")
    from simtrip.web.app import empty_app, furnish
    from simtrip.web.server import Server
    from simtrip.workflows.labelling.workbench import open_workbench

    app, level = empty_app(), log.level
    server = Server(app, host, port, token)  # First, so that a busy port is found before any long work.
    with server.socket, open_workbench(run, images, labels, **options) as bench:
        furnish(app, bench)
        print(f"Open {server.link} (Ctrl+C stops it)", flush=True)
        log.setLevel("ERROR")  # No bar for each upload, and no upload's name in a log.
        try:
            server.serve_forever()
        finally:
            log.setLevel(level)
