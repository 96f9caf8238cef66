import re
import subprocess
import sys
import threading
import time
from contextlib import suppress

import httpx
import numpy as np
import pytest
import tifffile

import simtrip
from simtrip.web.study_app import study_app
from simtrip.workflows.studying.store import Study


@pytest.fixture
def study(toy, tmp_path):
    with Study.open(simtrip.create_study(toy / "train", test=toy / "test", out=tmp_path / "study")) as opened:
        yield opened


def links(url, study):
    return [f"{url}/read/{reader.token}" for reader in study.readers()]


def let_time_pass(study, seconds):
    with study.database.transaction() as sql:
        sql.execute("UPDATE readers SET started = started - ?", (seconds,))


def test_the_server_keeps_the_order_the_clock_and_the_secrets(study, serve):
    link, other = links(serve(study_app(study)), study)
    assert len({tuple(reader.sequence) for reader in study.readers()}) == 2
    with httpx.Client() as client:

        def answer(position, label="red"):
            return client.post(f"{link}/answer", json={"position": position, "label": label}).status_code

        assert client.get(f"{link}x/state").status_code == 404
        assert (client.get(f"{link}/case/0").status_code, answer(0)) == (403, 400)
        client.post(f"{link}/start")
        assert [answer(0), answer(0), answer(0, "blue"), answer(2), answer(1, "pink")] == [200, 200, 400, 400, 400]
        assert client.get(f"{link}/case/3").status_code == 403
        assert client.get(f"{other}/state").json()["position"] == 0

        image, case = client.get(f"{link}/case/1"), study.content(study.readers()[0].sequence[1])
        assert image.content[16:] == study.design.preprocessing.read(case).tobytes()
        assert not re.search("png|blue|green|red", str(image.headers))
        assert "png" not in client.get(f"{link}/state").text

        let_time_pass(study, 3601)
        assert client.post(f"{link}/start").json()["stage"] == "timed out"
        assert (answer(1), client.get(f"{link}/case/1").status_code) == (400, 403)


def test_a_deep_image_reaches_the_reader_with_all_its_levels(tmp_path, serve):
    for number, name in enumerate(["train/a", "train/b", "test/a", "test/b"]):
        (tmp_path / name).mkdir(parents=True)
        levels = np.random.default_rng(number).permutation(4096).astype(np.uint16)
        tifffile.imwrite(tmp_path / name / "scan.tif", levels.reshape(64, 64))
    with Study.open(simtrip.create_study(tmp_path, out=tmp_path / "study")) as study:
        link = links(serve(study_app(study)), study)[0]
        httpx.post(f"{link}/start")
        assert len(np.unique(np.frombuffer(httpx.get(f"{link}/case/0").content[16:], "<f4"))) == 4096


def test_killing_the_server_loses_no_acknowledged_answer_and_no_time(study):
    def launch():
        command = [sys.executable, "-m", "simtrip", "study", "serve", str(study.database.path.parent), "--port", "0"]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        return server, server.stdout.readline().split()[-1]

    acknowledged, (server, link) = 0, launch()
    with server, httpx.Client(timeout=30) as client:
        try:
            began = time.time()
            client.post(f"{link}/start")
            with suppress(httpx.TransportError):
                for position in range(29):
                    client.post(f"{link}/answer", json={"position": position, "label": "red"}).raise_for_status()
                    acknowledged += 1
                    if acknowledged == 10:
                        threading.Timer(0.01, server.kill).start()
        finally:
            server.kill()
    server, link = launch()
    with server:
        try:
            state = httpx.get(f"{link}/state", timeout=30).json()
        finally:
            server.kill()
    assert 10 <= acknowledged <= state["position"] <= acknowledged + 1
    assert 3600 - (time.time() - began) <= state["seconds_left"] < 3600


@pytest.mark.browser
def test_a_reader_goes_through_by_keyboard_and_a_reload_loses_nothing(study, serve, page, expect):
    def answer(position, key):
        expect(page.locator("#viewer")).to_have_attribute("data-shown", re.compile(f"/case/{position}$"))
        page.keyboard.press(key)
        page.keyboard.press("Enter")
        expect(page.locator("#title")).to_have_text(f"Image {position + 2} of 30")

    page.goto(links(serve(study_app(study)), study)[0])
    expect(page.locator("#title")).to_have_text("Reference: blue")
    page.get_by_role("button", name="Reference: red").first.press("Enter")
    expect(page.locator("#title")).to_have_text("Reference: red")
    page.get_by_role("button", name="Start the clock").press("Enter")
    answer(0, "2")
    answer(1, "3")
    page.reload()
    answer(2, "1")
    assert [row["label"] for row in study.answers(study.readers()[0])] == ["green", "red", "blue"]

    page.get_by_text("Reference images", exact=True).press("Enter")
    page.get_by_role("button", name="Reference: green").first.press("Enter")
    expect(page.locator("#question")).to_be_hidden()
    page.get_by_role("button", name="Back to your image").press("Enter")
    answer(3, "1")
    page.set_viewport_size({"width": 390, "height": 760})
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.wait_for_load_state("networkidle")
    let_time_pass(study, study.progress(study.readers()[0])["seconds_left"] - 4)
    page.reload()
    expect(page.locator("#ending")).to_be_visible()
    expect(page.locator("#end")).to_contain_text("Time is upYour answers are saved: 4 of 30.")
