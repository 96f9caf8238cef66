import shutil
import threading
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from loose import write_loose

from simtrip.web.server import Server


@pytest.fixture
def serve():
    """`serve(app, token=None)` runs a real, guarded server on a free loopback port until the test ends: its URL."""
    running = []

    def start(app, token=None):
        server = Server(app, token=token)
        thread = threading.Thread(target=server.serve_forever, daemon=True)
        thread.start()
        running.append((server, thread))
        return server.url

    yield start
    for server, thread in running:
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome", "chrome"))), None)
    assert found, "The browser tests need Chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def expect():
    """Playwright's assertions, which wait."""
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    return expect


@pytest.fixture
def problems():
    """What `page` saw go wrong. A test that provokes an error checks it here and clears it."""
    return []


@pytest.fixture
def page(browser, serve, problems):
    """A laptop-sized page that fails its test on a console error, or on a request to another host, which it blocks."""

    def block(route):
        problems.append(f"request to {route.request.url}")
        route.abort()

    context = browser.new_context(viewport={"width": 1366, "height": 768})
    context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", block)
    context.on("console", lambda message: message.type == "error" and problems.append(message.text))
    context.on("weberror", lambda error: problems.append(str(error.error)))
    yield context.new_page()
    seen = list(problems)
    context.close()
    assert not seen


@pytest.fixture
def folder(tmp_path):
    """`images/`, with 15 loose images of each of three colours. Each file's name starts with its colour."""
    return write_loose(tmp_path / "images", 15)


@pytest.fixture
def start(serve):
    """`start(run, images, ...)` serves the app as `simtrip serve` would: its URL and its workbench."""
    from simtrip.web.app import empty_app, furnish
    from simtrip.workflows.labelling.workbench import open_workbench

    with ExitStack() as stack:

        def started(*arguments, **options):
            bench = stack.enter_context(open_workbench(*arguments, **options))
            return serve(furnish(empty_app(), bench)), bench

        yield started


@pytest.fixture(scope="session")
def toy_encoder(toy_run, tmp_path_factory):
    """`toy_run` as pretraining left it, with no classes."""
    return shutil.copytree(
        toy_run, tmp_path_factory.mktemp("runs") / "encoder", ignore=lambda *_: ["model.safetensors"]
    )
