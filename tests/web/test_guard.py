import socket

import httpx
import pytest
from fastapi import Request

from simtrip.errors import UserError
from simtrip.web import server
from simtrip.web.guard import MEGABYTE

TOKEN = "a-token-of-some-length"


@pytest.fixture
def app():
    app = server.new_app("Test", own_paths=["/own/"], most_bytes=MEGABYTE)

    @app.api_route("/{path:path}", methods=["GET", "POST"])
    async def length(request: Request):
        return len(await request.body())

    return app


def test_only_the_servers_own_pages_may_drive_it(serve, app):
    url = serve(app)
    cases = [
        ("POST", {}, 200),
        ("POST", {"origin": url}, 200),
        ("GET", {"host": "localhost:9000"}, 200),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate"}, 200),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-mode": "no-cors"}, 403),
        ("GET", {"host": "other.example"}, 403),
        ("GET", {"host": "localhost.other.example"}, 403),
        ("GET", {"host": "["}, 403),
        ("POST", {"origin": "https://other.example"}, 403),
        ("POST", {"origin": "http://127.0.0.1:1"}, 403),
        ("POST", {"origin": "null"}, 403),
    ]
    with httpx.Client() as client:
        for method, headers, status in cases:
            response = client.request(method, url, headers=headers)
            assert response.status_code == status, headers
            assert "default-src 'self'" in response.headers["content-security-policy"]


def test_a_token_is_needed_everywhere_but_on_the_apps_own_paths(serve, app):
    with httpx.Client(base_url=serve(app, TOKEN)) as client:
        statuses = [client.get(path).status_code for path in ("/", "/?token=é", "/openapi.json", "/own/link")]
        assert statuses == [401, 401, 401, 200]
        assert client.post("/", headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200
        welcome = client.get(f"/?token={TOKEN}")
        assert welcome.headers["location"] == "/" and "HttpOnly" in welcome.headers["set-cookie"]
        assert client.post("/").status_code == 200
        assert client.post("/", headers={"origin": "https://other.example"}).status_code == 403


def test_off_loopback_there_is_always_a_token(app, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as stand_in:
        monkeypatch.setattr(server, "_listen", lambda host, port: stand_in)
        assert server.Server(app).token is None
        assert len(server.Server(app, "0.0.0.0").token) >= 32
        with pytest.raises(UserError, match="16 or more"):
            server.Server(app, "0.0.0.0", token="short")


def test_a_body_past_the_limit_is_refused_whether_or_not_it_declares_its_size(serve, app):
    url, part = serve(app), bytes(MEGABYTE)
    assert httpx.post(url, content=part).json() == MEGABYTE
    for content in (part + b"!", iter([part, b"!"])):
        response = httpx.post(url, content=content)
        assert response.status_code == 413 and "limit of 1 MB" in response.json()["detail"]


def test_a_busy_port_names_the_remedy(app):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(UserError, match="another --port"):
        server.Server(app, port=busy.getsockname()[1])
