"""What every app shares: static files, errors as JSON, and a guarded server."""

import mimetypes
import re
import secrets
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from simtrip import __version__
from simtrip.errors import UserError
from simtrip.web.guard import MOST_BYTES, Guard, is_loopback

STATIC = Path(__file__).parent / "static"

mimetypes.add_type("text/javascript", ".js")  # Windows may call it text/plain, which browsers refuse to run.


def new_app(title: str, own_paths: Sequence[str] = (), most_bytes: int = MOST_BYTES) -> FastAPI:
    """An app that serves `/static/` and answers a `UserError` with 400 and `{"detail": message}`.

    `own_paths` are the prefixes, such as `/read/`, that the app authorises itself and that need no token.
    """
    app = FastAPI(title=title, version=__version__, docs_url=None, redoc_url=None)
    app.state.own_paths, app.state.most_bytes = own_paths, most_bytes
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_api_route("/favicon.ico", lambda: FileResponse(STATIC / "icon.svg"), include_in_schema=False)

    @app.exception_handler(UserError)
    def refuse(request: Request, error: UserError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 400)

    @app.exception_handler(RequestValidationError)
    def refuse_malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return JSONResponse({"detail": f"{'.'.join(map(str, first['loc']))}: {first['msg']}."}, 422)

    return app


class Server(uvicorn.Server):
    """`app` behind the guard, listening from the moment it is made. Port 0 takes any free one.

    Off loopback there is always a token: a random one if none is given.
    """

    def __init__(self, app: FastAPI, host: str = "127.0.0.1", port: int = 0, token: str | None = None) -> None:
        if token is not None and not re.fullmatch(r"[\w.~-]{16,}", token, re.ASCII):
            raise UserError("A token needs 16 or more letters, digits, dashes or underscores. Give a longer one.")
        self.token = token or (None if is_loopback(host) else secrets.token_urlsafe(24))
        guarded = Guard(app, self.token, app.state.own_paths, app.state.most_bytes)
        # No access log: addresses can hold a token.
        config = uvicorn.Config(
            guarded, log_level="warning", access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=3
        )
        super().__init__(config)
        self.socket = _listen(host, port)
        name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        self.url = f"http://{name}:{self.socket.getsockname()[1]}"
        self.link = self.url + (f"/?token={self.token}" if self.token else "/")

    def serve_forever(self) -> None:
        """Until Ctrl+C, or until another thread sets `should_exit`."""
        with self.socket, suppress(KeyboardInterrupt):
            self.run([self.socket])


def run(
    app: FastAPI,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    announce: Callable[[Server], None] = lambda server: print(f"Open {server.link} (Ctrl+C stops it)", flush=True),
) -> None:
    """Serves `app` until Ctrl+C. `announce` is called once it listens."""
    server = Server(app, host, port, token)
    announce(server)
    server.serve_forever()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on {host}, port {port}: {error}. Give another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each small answer waits 40 ms.
    return listener
