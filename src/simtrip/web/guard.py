"""Who may use the server, and how much they may send. `server.run` puts this in front of every app."""

import hashlib
import hmac
import ipaddress
from collections.abc import Sequence
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse, RedirectResponse, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MEGABYTE = 1 << 20
MOST_BYTES = 4 * MEGABYTE
"""The largest request, unless an app sets its own limit."""

HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "cache-control": "no-store",  # Patients' images stay out of the browser's disk cache.
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
"""On every response that does not set its own. Pages therefore have no inline script or style."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    """With no token, only requests addressed to loopback pass, which defeats DNS rebinding.

    With one, a request carries it as `Authorization: Bearer`, or in the cookie that opening `?token=` sets.
    Paths that start with one of `own_paths` need no token, because the app authorises them itself.
    """

    def __init__(
        self, app: ASGIApp, token: str | None = None, own_paths: Sequence[str] = (), most_bytes: int = MOST_BYTES
    ) -> None:
        self.app, self.token, self.most_bytes = app, token, most_bytes
        self.open_paths = ("/static/", *own_paths)
        # Cookies ignore the port, so two servers on one machine need two names.
        self.cookie = "simtrip-" + hashlib.sha256((token or "").encode()).hexdigest()[:4]
        self.too_large = f"That is past the limit of {most_bytes // MEGABYTE} MB at once. Send fewer or smaller files."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self.most_bytes:
                raise HTTPException(413, self.too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._intercept(Request(scope)) or self.app)(scope, receive_counted, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not self.token and not is_loopback(_parts(f"//{host}")[1]):
            return _refusal(403, "This server answers only at localhost. To use another name, start it with --token.")
        if _from_another_site(request, host):
            return _refusal(403, "Another site may not use this server. Open its own page.")
        if self.token and not path.startswith(self.open_paths):
            if request.method == "GET" and self._is_token(request.query_params.get("token", "")):
                welcome = RedirectResponse("/", 303)
                secure = request.scope["scheme"] == "https"
                welcome.set_cookie(self.cookie, self.token, httponly=True, samesite="lax", secure=secure)
                return welcome
            bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
            if not (self._is_token(bearer) or self._is_token(request.cookies.get(self.cookie, ""))):
                return _refusal(401, "This server needs its token. Open the whole link that it printed on starting.")
        if int(request.headers.get("content-length", 0)) > self.most_bytes:
            return _refusal(413, self.too_large)
        return None

    def _is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(), (self.token or "").encode())


def _from_another_site(request: Request, host: str) -> bool:
    """Following a link from elsewhere is allowed, since it changes nothing and shows the other site nothing."""
    if origin := request.headers.get("origin"):
        return _parts(origin)[0] != host.lower()
    follows_link = request.method == "GET" and request.headers.get("sec-fetch-mode") == "navigate"
    return request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_link


def _parts(url: str) -> tuple[str, str]:
    """The host with its port, and without."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "", ""
    return parts.netloc.lower(), parts.hostname or ""


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)
