import json
import re
from html import unescape

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from toys import QUICK, blobs, write_classes

import simtrip
from simtrip.networks.encoder import starting_encoder
from simtrip.report.palette import DISTINCT, style
from simtrip.report.pictures import overlay
from simtrip.report.summary import result_lines


def report(run):
    return (run / "report.html").read_text(encoding="utf-8")


def headings(page):
    return [heading.split()[0] for heading in re.findall("<h2>(.*?)</h2>", page)]


def test_the_result_comes_first_and_the_page_needs_no_other_file(toy_run):
    page, metrics = report(toy_run), json.loads((toy_run / "metrics.json").read_text(encoding="utf-8"))
    assert all(line in unescape(page.partition("<h2>")[0]) for line in result_lines(metrics))
    assert headings(page) == ["What", "Confusion", "Calibration", "Map", "What", "Loss", "Data", "Methods"]
    assert "not a medical device" in page and "Before pretraining" in page
    assert set(re.findall('(?:src|href)="(.{5})', page)) == {"data:"}


def test_a_pretrain_run_gets_the_parts_that_need_no_labels(toy, tmp_path):
    page = report(simtrip.pretrain(toy / "train", out=tmp_path, settings=QUICK))
    assert headings(page) == ["What", "Map", "Loss", "Data", "Methods"]
    assert page.count('alt="Before pretraining"') == page.count('alt="After pretraining"') == 1


@pytest.mark.parametrize("train", [simtrip.fit, simtrip.pretrain])
def test_an_anonymous_report_has_no_image_and_no_name(train, tmp_path):
    images = write_classes(tmp_path / "private", 4)
    (images / "red/private-broken.png").write_bytes(b"\x89PNG broken")
    (images / "private-notes.txt").write_text("")
    (images / "red/private-copy.png").write_bytes((images / "red/0-002.png").read_bytes())
    encoder = starting_encoder(simtrip.load_recipe("default", QUICK).encoder, 3, 0)
    save_file({k: v.contiguous() for k, v in encoder.body.state_dict().items()}, tmp_path / "private.safetensors")
    settings = QUICK | {"encoder.weights": str(tmp_path / "private.safetensors")}
    train(images, out=tmp_path / "run", settings=settings, anonymous=True)
    page = report(tmp_path / "run")
    assert not re.search(rf"private|\.png|<img|{tmp_path.name}", page)
    assert "1 unreadable" in page


def test_names_stay_text_and_one_label_a_class_still_gets_a_report(tmp_path):
    images, _ = blobs(2)
    labels = ["<b>$x$", "</style><i>淋巴细胞", None, None, None, None]
    page = report(simtrip.fit(images, labels, out=tmp_path, settings=QUICK).run)
    assert "&lt;b&gt;$x$" in page and "淋巴细胞" in page and "<i>" not in page and "<b>$" not in page
    assert "Confusion" not in headings(page)


def test_forty_classes_each_have_a_style_of_their_own():
    assert len({style(number) for number in range(DISTINCT)}) == DISTINCT == 40


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 255))
def test_an_overlay_keeps_the_shape_and_gets_lighter_with_heat(height, width, level):
    rgb = np.full((height, width, 3), level, np.uint8)
    shown = [overlay(rgb, np.full((8, 8), heat)) for heat in np.linspace(0, 1, 5)]
    assert shown[0].shape == rgb.shape
    assert (np.diff([picture[0, 0] @ [0.21, 0.72, 0.07] for picture in shown]) > 0).all()
