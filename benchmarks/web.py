"""The web app's latencies, and its answers and memory under load.

    python benchmarks/web.py RUN IMAGES

It starts its own server on loopback, with a temporary label store. To label, it plays a user who agrees with the
model. The last figure needs Playwright and Chromium, and is left out without them.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path

import httpx
import numpy as np
import psutil

import simtrip
from simtrip.data.finding import as_samples
from simtrip.data.tables import write_table

DISTINCT_UPLOADS, MAP_POINTS = 100, 40_000

PAN_A_LARGE_MAP = """async (count) => {
  const { Scatter } = await import("/static/scatter.js");
  const rows = [...Array(count).keys()];
  const canvas = document.createElement("canvas");
  Object.assign(canvas.style, { width: "960px", height: "550px" });
  document.querySelector("main").replaceChildren(canvas);
  const places = { x: rows.map(Math.random), y: rows.map(Math.random) };
  const { next } = await (await fetch("/api/state")).json();
  const map = new Scatter(canvas, places, () => `/api/images/${next[0]}/thumbnail`, () => {});
  Object.assign(map, { order: rows, colours: rows.map((row) => [row % 255, 100, 150]) });
  const times = [];
  for (let frame = 0; frame < 120; frame++) {
    map.zoom(1.005, 100, 50);
    await new Promise(requestAnimationFrame);
    times.push(performance.now() / 1000);
  }
  return times;
}"""


def show(name, seconds):
    median, slow = 1000 * np.percentile(seconds, [50, 95])
    print(f"{name}: median {median:.0f} ms, 95th percentile {slow:.0f} ms, of {len(seconds)}", flush=True)


def upload(client, route, file):
    response = client.post(route, files={"files": (file.name, file.read_bytes())})
    return response.raise_for_status().json()["predictions"][0]


def time_uploads(client, files):
    for route, name in (("predict", "Upload"), ("explain", "Upload with its heat map")):
        upload(client, route, files[0])
        seconds = []
        for file in files[:30]:
            start = time.perf_counter()
            upload(client, route, file)
            seconds.append(time.perf_counter() - start)
        show(name, seconds)


def time_labelling(client, images, count):
    """First with a pause for each refit, and then as fast as it goes, so that labels arrive during refits."""
    state = client.get("state").json()
    for waits in (True, False):
        next_image, refits = [], []
        for _ in range(min(count // 2, state["images"] // 3)):
            image = state["next"][0]
            label = upload(client, "predict", images / client.get(f"images/{image}").json()["name"])["label"]
            start = time.perf_counter()
            state = client.post("label", json={"image": image, "label": label}).raise_for_status().json()
            client.get(f"images/{state['next'][0]}/pixels").raise_for_status()
            next_image.append(time.perf_counter() - start)
            if waits:
                client.get("guesses", params={"label": label})  # It answers once the refit is done.
                refits.append(time.perf_counter() - start)
        show(f"Label saved and next image fetched, {'between' if waits else 'during'} refits", next_image)
        if waits:
            show(f"Refit on {state['images']:,} images", refits)


def check_load(url, server, wanted, clients, uploads):
    memory = []

    def client(jobs):
        right = 0
        with httpx.Client(base_url=url, timeout=300) as own:
            for file, truth in jobs:
                answer = upload(own, "predict", file)
                gap = max(abs(answer["probabilities"][name] - p) for name, p in truth.probabilities.items())
                right += (answer["path"], answer["label"]) == (file.name, truth.label) and gap < 0.01
                memory.append(server.memory_info().rss / 1e6)
        return right

    jobs, start = list(islice(cycle(wanted.items()), uploads)), time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        right = sum(pool.map(client, [jobs[at::clients] for at in range(clients)]))
    print(f"{clients} clients: {right:,} of {uploads:,} answers right, in {time.perf_counter() - start:.1f} s")
    print("Server memory by quarter:", ", ".join(f"{part.max():.0f} MB" for part in np.array_split(memory, 4)))


def time_map(link):
    if not (find_spec("playwright") and (chromium := shutil.which("chromium"))):
        return
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(f"{link}predict")
        times = page.evaluate(PAN_A_LARGE_MAP, MAP_POINTS)
    show(f"Frame while zooming a map of {MAP_POINTS:,} random points", np.diff(times))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("images", type=Path)
    parser.add_argument("--picks", type=int, default=100, help="how many images to label")
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--uploads", type=int, default=1000)
    given = parser.parse_args()

    files = [sample.source for sample in as_samples(given.images)]
    files = files[:: max(1, len(files) // DISTINCT_UPLOADS)][:DISTINCT_UPLOADS]
    wanted = dict(zip(files, simtrip.load(given.run).predict(files), strict=True))
    with tempfile.TemporaryDirectory() as store:
        write_table(table := Path(store, "none.csv"), ["path", "label"], [])  # So that subfolders give no labels.
        flags = [given.run, "--images", given.images, "--labels", table, "--store", store, "--port", "0"]
        command = [sys.executable, "-m", "simtrip", "serve", *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                link = (server.stdout.readline() or sys.exit("The server did not start.")).split()[1]
                with httpx.Client(base_url=f"{link}api/", timeout=300) as client:
                    time_uploads(client, files)
                    time_labelling(client, given.images, given.picks)
                check_load(f"{link}api/", psutil.Process(server.pid), wanted, given.clients, given.uploads)
                time_map(link)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
