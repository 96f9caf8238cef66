"""`study serve`: a private link for each reader."""

from importlib.util import find_spec
from pathlib import Path

from simtrip.errors import UserError
from simtrip.workflows.studying.store import Study


def serve_study(folder: str | Path, host: str = "127.0.0.1", port: int = 8000, token: str | None = None) -> None:
    """Prints the readers' links, and serves them until Ctrl+C."""
    if not all(map(find_spec, ("fastapi", "uvicorn"))):
        raise UserError("Serving a study needs an extra: pip install 'simtrip[web]'")
    from simtrip.web.server import Server
    from simtrip.web.study_app import study_app

    with Study.open(folder) as study:
        server = Server(study_app(study), host, port, token)
        for reader in study.readers():
            now = study.progress(reader)
            print(
                f"{reader.name} ({now['stage']}, {now['position']} of {now['total']}): {server.url}/read/{reader.token}"
            )
        print("Give each reader their own link. Ctrl+C stops the server.", flush=True)
        server.serve_forever()
