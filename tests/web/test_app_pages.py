"""Each page, as a user goes through it."""

import csv

import numpy as np
import pytest
from loose import colour_of
from PIL import Image
from toys import COLOURS, QUICK

import simtrip

pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror=alert(1)>"


def on_screen(page):
    return page.wait_for_selector("#viewer[data-shown]").get_attribute("data-shown").split("/")[3]


def label_by_key(page, labelling, count):
    for _ in range(count):
        image = on_screen(page)
        page.keyboard.press(str(list(COLOURS).index(colour_of(labelling, image)) + 1))
        page.wait_for_selector(f'#viewer[data-shown]:not([data-shown*="{image}"])')


def picture(page, selector="#viewer canvas"):
    page.evaluate("new Promise((done) => requestAnimationFrame(done))")
    return page.locator(selector).evaluate("(canvas) => canvas.toDataURL()")


def test_predict_shows_each_answer_with_its_warnings_and_downloads_them(start, toy_run, folder, page, expect):
    files = sorted(folder.glob("*-0[0-2].png"))
    Image.new("RGB", (48, 48)).save(blank := folder / "=blank.png")
    uploads = [{"name": file.name, "mimeType": "image/png", "buffer": file.read_bytes()} for file in [*files, blank]]
    page.goto(start(toy_run)[0])
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose images").press("Enter")
    chooser.value.set_files([*uploads, {"name": MARKUP, "mimeType": "image/png", "buffer": b"no image"}])

    cards, wanted = page.locator(".result"), simtrip.load(toy_run).predict([*files, blank]).labels
    expect(cards.locator("h3")).to_have_text(wanted)
    expect(cards.nth(3)).to_contain_text("Unfamiliar image")
    expect(cards.nth(4)).to_contain_text(MARKUP + "Not classified")
    expect(page.locator(".heat").first).to_be_visible()
    page.keyboard.press("h")
    expect(page.locator(".heat").first).to_be_hidden()

    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row["label"] for row in rows] == [*wanted, ""]
    assert rows[3]["path"] == "'=blank.png"


def test_a_newcomer_goes_from_a_folder_to_a_model(start, toy_encoder, folder, page, expect):
    url, bench = start(toy_encoder, folder, settings=QUICK)
    labelling = bench.desk.labelling
    page.goto(url)
    for name in COLOURS:
        page.get_by_label("New class").fill(name)
        page.keyboard.press("Enter")
        expect(page.locator("#classes")).to_contain_text(name)

    skipped = on_screen(page)
    page.keyboard.press("s")
    expect(page.locator("#last")).to_have_text("Skipped.")
    assert on_screen(page) != skipped
    page.keyboard.press("u")
    expect(page.locator("#last")).to_contain_text("Undone")
    assert on_screen(page) == skipped

    label_by_key(page, labelling, 24)
    expect(page.locator("#estimate")).to_contain_text("likely")
    assert all(name.startswith(answer.label) for name, answer in labelling.book.answers.items())

    page.get_by_role("button", name="Confirm guesses").click()
    page.get_by_label("Image 1 is blue").press("Space")
    ticked = page.locator("#grid :checked").count()
    page.wait_for_function("() => document.querySelector('#confirm').onclick !== null")
    page.get_by_role("button", name=f"Confirm {ticked} as blue").press("Enter")
    expect(page.locator("#count")).to_have_text(f"{24 + ticked} of 45 labelled")

    page.get_by_role("button", name="Train", exact=True).click()
    page.get_by_role("button", name="Train the model").click()
    expect(page.locator("#fit-progress")).to_be_visible()
    expect(page.locator("#fit-title")).to_have_text("Your model is ready", timeout=180_000)
    expect(page.frame_locator("#report").locator("body")).to_contain_text("accuracy")
    page.get_by_role("link", name="Use it on new images").click()
    expect(page.locator(".lead")).to_contain_text("fit-1 tells apart: blue, green, red")


def test_explore_shows_neighbours_and_labels_a_selection(start, toy_run, folder, page, expect):
    url, bench = start(toy_run, folder)
    bench.desk.labelling.change_class(None, MARKUP)
    page.goto(f"{url}/explore")
    expect(page.locator("#waiting")).to_be_hidden()
    expect(page.locator("#legend")).to_contain_text(MARKUP)
    page.get_by_label("Thumbnails").uncheck()
    seen = {picture(page, "#map")}
    for name in ("Confidence", "Label", "Zoom in"):
        page.get_by_role("button", name=name, exact=True).click()
        seen.add(picture(page, "#map"))
    assert len(seen) == 4

    page.locator("#map").press("0")
    page.locator("#map").press("Enter")
    expect(page.locator("#alike img")).to_have_count(8)

    page.get_by_role("button", name="Select an area").click()
    box = page.locator("#map").bounding_box()
    page.mouse.move(box["x"] + 9, box["y"] + 9)
    page.mouse.down()
    for across, down in ((0.02, 0.02), (0.5, 0.01), (0.5, 0.99), (0.01, 0.99)):
        page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
    page.mouse.up()
    left = sum(x < 0.5 for x in bench.desk.exploring.places()["x"])
    page.get_by_label("Class").select_option("red")
    page.get_by_role("button", name=f"Label {left} images").click()
    expect(page.locator(".toast")).to_have_text(f"Saved {left} images as red.")
    assert bench.desk.labelling.book.counts()["red"] == left

    expect(page.locator("#chosen")).to_be_hidden()
    page.locator("#map").press("a")
    expect(page.locator("#apply")).to_have_text(f"Label {45 - left} images")


def test_windowing_shows_what_eight_bits_would_lose(start, toy_encoder, tmp_path, page):
    pixels = np.full((64, 64), 30_000, np.uint16)
    pixels[:, 32:] += 20
    pixels[:8], pixels[-8:] = 0, 65_535
    (tmp_path / "deep").mkdir()
    Image.fromarray(pixels).save(tmp_path / "deep" / "step.png")
    page.goto(start(toy_encoder, tmp_path / "deep")[0])
    on_screen(page)
    canvas = page.locator("#viewer canvas")

    def step():
        picture(page)
        grey = "(c, x) => c.getContext('2d').getImageData(c.width / 2 + x, c.height / 2, 1, 1).data[0]"
        return canvas.evaluate(grey, 40) - canvas.evaluate(grey, -40)

    assert step() == 0
    page.get_by_label("Brightness").evaluate("(slider) => { slider.value = 0.5 - 30010 / 65535 }")
    page.get_by_label("Contrast").press("End")
    assert step() > 50

    seen = {picture(page)}
    for key in ("+", "r", "ArrowLeft", "Shift+ArrowUp", "0"):
        canvas.press(key)
        seen.add(picture(page))
    assert len(seen) == 6


def test_every_page_fits_a_phone_and_the_api_docs_work_offline(start, toy_run, folder, page, expect):
    url, _ = start(toy_run, folder)
    page.set_viewport_size({"width": 360, "height": 740})
    ready = {"predict": "#drop", "label": "#viewer[data-shown]", "explore": ".swatch", "docs": "#operations h2"}
    for name, selector in ready.items():
        page.goto(f"{url}/{name}")
        page.wait_for_selector(selector)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name
    expect(page.locator("#operations .card").first).to_contain_text("probabilities")
