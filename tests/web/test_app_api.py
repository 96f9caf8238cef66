import io
import struct
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import numpy as np
import pytest
from PIL import Image

import simtrip
from simtrip.data.preprocessing import Preprocessing
from simtrip.errors import UserError
from simtrip.web.images import for_viewer, preview
from simtrip.workflows.labelling.book import LabelBook


def encoded(pixels, kind="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


def upload(url, *contents, path="predict"):
    files = [("files", (f"{number}.png", content)) for number, content in enumerate(contents)]
    return httpx.post(f"{url}/api/{path}", files=files, timeout=60)


def test_simultaneous_uploads_each_get_the_models_own_answer(start, toy_run, folder):
    url, files = start(toy_run)[0], sorted(folder.iterdir())[::4]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda file: upload(url, file.read_bytes()).json()["predictions"], files))
    for (answer,), wanted in zip(answers, simtrip.load(toy_run).predict(files), strict=True):
        assert (answer["label"], answer["confidence"]) == (wanted.label, pytest.approx(wanted.confidence, abs=1e-3))
        assert answer["probabilities"] == pytest.approx(wanted.probabilities, abs=1e-3)


def test_bad_uploads_get_their_reason_and_spoil_no_others(start, toy_run, folder):
    url, good = start(toy_run)[0], next(folder.iterdir()).read_bytes()
    bad, fine = upload(url, b"", good).json()["predictions"]
    assert (bad["label"], bad["error"], fine["error"]) == (None, "it is empty", None)
    refusals = {
        "past the limit": upload(url, b"P5 20000 20000 255 "),
        "multipart/form-data": httpx.post(f"{url}/api/predict", json={}),
        "No file arrived": httpx.post(f"{url}/api/predict", files={"other": good}),
    }
    for reason, response in refusals.items():
        assert response.status_code == 400 and reason in response.json()["detail"]


def test_a_large_upload_never_touches_the_disk(start, toy_run, monkeypatch):
    spilled = []
    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "rollover", spilled.append)
    large = encoded(np.random.default_rng(0).integers(0, 256, (900, 900, 3), np.uint8), "BMP")
    (answer,) = upload(start(toy_run)[0], large, path="explain").json()["predictions"]
    assert answer["heatmap"].startswith("data:image/jpeg") and not spilled


def test_images_are_served_by_id_alone(start, toy_run, folder):
    url, bench = start(toy_run, folder)
    labelling = bench.desk.labelling
    body = httpx.get(f"{url}/api/images/{labelling.ids[0]}/pixels").content
    assert body[16:] == np.array(Image.open(labelling.samples[0].source)).tobytes()
    assert httpx.get(f"{url}/api/images/{labelling.samples[0].name}/pixels").status_code == 400


def test_the_viewer_gets_every_level_of_a_deep_image():
    pixels = np.arange(65_536, dtype=np.uint16).reshape(128, 512)
    body = for_viewer(encoded(pixels), Preprocessing()).body
    assert struct.unpack("<4I", body[:16]) == (512, 128, 1, 4)
    assert len(np.unique(np.frombuffer(body, "<f4", offset=16))) == 65_536


def test_no_picture_shows_what_the_crop_cuts_away():
    pixels = np.zeros((40, 80, 3), np.uint8)
    pixels[:20] = 255
    source, rule = encoded(pixels), Preprocessing(crop=(0, 0.5, 1, 1))
    small = preview(source, rule, 40)
    assert small.shape == (10, 40, 3) and not small.any()
    assert not any(for_viewer(source, rule).body[16:])


def test_a_kill_loses_no_label_that_was_acknowledged(toy_run, folder):
    command = [sys.executable, "-m", "simtrip", "serve", str(toy_run), "--images", str(folder), "--port", "0"]
    acknowledged, enough = {}, threading.Event()

    def label(url):
        with httpx.Client(base_url=f"{url}api/", timeout=60) as client, suppress(httpx.TransportError):
            upcoming = client.get("state").json()["next"]
            while upcoming:
                name = client.get(f"images/{upcoming[0]}").json()["name"]
                colour = name.partition("-")[0]
                upcoming = client.post("label", json={"image": upcoming[0], "label": colour}).json()["next"]
                acknowledged[name] = colour
                if len(acknowledged) >= 10:
                    enough.set()

    with ThreadPoolExecutor(3) as pool, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            pool.map(label, [server.stdout.readline().split()[1]] * 3)
            assert enough.wait(60)
        finally:
            server.kill()
    with closing(LabelBook(folder)) as book:
        assert acknowledged.items() <= {name: answer.label for name, answer in book.answers.items()}.items()


def test_serve_says_what_it_lacks(monkeypatch):
    with pytest.raises(UserError, match="Give a RUN"):
        simtrip.serve(port=0)
    monkeypatch.setitem(sys.modules, "fastapi", None)
    with pytest.raises(UserError, match=r"pip install 'simtrip\[web\]'"):
        simtrip.serve("run", port=0)
