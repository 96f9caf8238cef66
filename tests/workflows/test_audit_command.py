import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from pydicom.dataset import Dataset
from pydicom.uid import SecondaryCaptureImageStorage, generate_uid
from toys import blobs, write_classes
from typer.testing import CliRunner

import simtrip
from simtrip.cli import app
from simtrip.data.collection import gather


@pytest.fixture
def leaky(tmp_path):
    """Two folders whose files have the same names, with a copy within training and a copy across."""
    write_classes(tmp_path / "a", 4)
    for file in write_classes(tmp_path / "b", 4, seed=1).glob("*/*"):
        file.rename(file.with_name("0" + file.name[1:]))
    shutil.copy(tmp_path / "a/red/0-002.png", tmp_path / "a/red/again.png")
    Image.open(tmp_path / "a/blue/0-000.png").rotate(90).save(tmp_path / "b/blue/turned.png")
    return tmp_path


def test_json_names_the_duplicates_and_the_leaks(leaky, toy_run):
    words = ["audit", leaky / "a", "--test", leaky / "b", "--from", toy_run, "--json", "--out", leaky / "out"]
    found = json.loads(CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout)
    leak = (leaky / "b/blue/turned.png").as_posix()
    assert found["leaks"] == [leak]
    assert sorted(found["duplicates"]) == [["blue/0-000.png", leak], ["red/0-002.png", "red/again.png"]]
    assert (leaky / "out/audit.html").read_text(encoding="utf-8").count("<img") == 6


def test_fit_reads_the_table_with_copies_in_one_group(leaky, toy_run):
    table = simtrip.audit(leaky / "a", test=leaky / "b", from_run=toy_run, out=leaky / "out").table
    before, after = gather(leaky / "a", test=leaky / "b"), gather(leaky / "a", table, test=leaky / "b")
    for own, theirs in ((before.train, after.train), (before.test, after.test)):
        assert [(s.name, s.label) for s in own] == [(s.name, s.label) for s in theirs]
    group = {sample.name: sample.group for sample in after.train + after.test}
    assert group["red/0-002.png"] == group["red/again.png"]
    assert len(set(group.values())) == len(group) - 2


def test_the_table_keeps_validation_rows_and_the_names_of_patients_who_share_a_copy(leaky, toy_run):
    rows = "red/0-002.png,red,P1, red/again.png,red,P2, blue/0-000.png,blue,P3,val green/0-001.png,green,P4,test"
    (leaky / "t.csv").write_text("\n".join(["path,label,group,split", *rows.split()]))
    table = simtrip.audit(leaky / "a", leaky / "t.csv", from_run=toy_run, out=leaky / "out").table
    found = gather(leaky / "a", table)
    assert [[s.group for s in part if s.label] for part in (found.train, found.unused)] == [["P1", "P2"], ["P3"]]


def test_an_edited_table_is_never_replaced(leaky, toy_run):
    result = simtrip.audit(leaky / "a", from_run=toy_run, out=leaky / "out")
    assert result.save(leaky / "out").table == result.table
    result.table.write_text("my corrections")
    assert result.save(leaky / "out").table.name == "groups-2.csv"
    assert result.table.read_text() == "my corrections"


def test_the_crop_that_it_gives_removes_a_burned_in_mark(toy_run):
    images, _ = blobs(20, size=96)
    labels = ["marked", "plain"] * 30
    for image in images[::2]:
        cv2.rectangle(image, (20, 4), (70, 12), (255, 255, 255), -1)
    # A second crop is given in fractions of the whole image, not of the first.
    found = simtrip.audit(images, labels, from_run=toy_run, crop=(0, 0, 1, 0.9))
    assert found.crop[1] >= 12 / 96 and found.crop[3] == 0.9 and "--crop 0," in found.lines()[-1]
    assert not simtrip.audit(images, labels, from_run=toy_run, crop=found.crop).findings.shortcuts


def test_patient_ids_group_the_images_but_are_never_written(tmp_path, toy_run):
    (tmp_path / "scans").mkdir()
    for number, image in enumerate(blobs(2)[0]):
        scan = Dataset()
        scan.PatientID, scan.SOPInstanceUID = f"SECRET{number // 2}", generate_uid()
        scan.SOPClassUID = SecondaryCaptureImageStorage
        scan.set_pixel_data(image, "RGB", 8)
        scan.save_as(tmp_path / f"scans/{number}.dcm", enforce_file_format=True)
    result = simtrip.audit(tmp_path / "scans", from_run=toy_run, out=tmp_path / "out")
    drawn = simtrip.map(tmp_path / "scans", from_run=toy_run, colour="group", out=tmp_path / "out/map.svg")
    drawn.save(tmp_path / "out/map.csv")
    assert not any(b"SECRET" in file.read_bytes() for file in (tmp_path / "out").iterdir())
    groups = [sample.group for sample in gather(tmp_path / "scans", result.table).train]
    assert np.unique(groups, return_counts=True)[1].tolist() == [2, 2, 2]
