import shlex
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
from toys import flags, write_classes
from typer.testing import CliRunner

import simtrip
from simtrip.cli import app
from simtrip.data.collection import gather


def read(file):
    return pd.read_csv(file, dtype=str, keep_default_na=False)


def test_folder_labels_are_kept_and_a_second_call_adds_other_images(toy, toy_run, tmp_path):
    command = ["suggest", str(toy / "train"), "-n", "4", "--from", str(toy_run), "--out", str(tmp_path / "t.csv")]
    CliRunner().invoke(app, command, catch_exceptions=False)
    table = read(tmp_path / "t.csv")
    assert table[["label", "origin"]][18:].to_numpy().tolist() == [["", "suggested"]] * 4
    table.loc[18, "label"] = "red"
    table.to_csv(tmp_path / "t.csv", index=False)
    CliRunner().invoke(app, command, catch_exceptions=False)
    again = read(tmp_path / "t.csv")
    assert again[:22].equals(table) and again["path"].nunique() == len(again) == 26
    assert sum(bool(sample.label) for sample in gather(toy / "train", tmp_path / "t.csv").train) == 19


def test_both_tables_keep_their_cells_and_no_test_image_or_copy_is_picked(toy_run, tmp_path):
    images = write_classes(tmp_path / "images", 0, unlabelled=2) / "unlabelled"
    shutil.copy(images / "0-000.png", images / "copy.png")
    (tmp_path / "mine.csv").write_text("File;dx;Patient;split;Age\n0-000;blue;P1;;007\n0-001;;P2;test;\n0-002;;P3;;9\n")
    (tmp_path / "out.csv").write_text("path,label,note\n0-000,blue,sure\n0-003.png,blue,typed\ngone.png,red,\n")
    picks = simtrip.suggest(images, 9, tmp_path / "mine.csv", out=tmp_path / "out.csv", from_run=toy_run)
    assert sorted(picks) == ["0-002.png", "0-004.png", "0-005.png"]
    lines = (tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines[:3] == ["File,dx,Patient,split,Age,note,origin", "0-000,blue,P1,,007,sure,", "0-001,,P2,test,,,"]
    assert lines[3:5] == ["0-003.png,blue,,,,typed,", "gone.png,red,,,,,"]
    assert sorted(lines[5:]) == ["0-002,,P3,,9,,suggested", "0-004.png,,,,,,suggested", "0-005.png,,,,,,suggested"]


def run(*words):
    """What the command prints, and the words of the command that it proposes."""
    printed = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout
    return printed, shlex.split(printed.partition("Next: simtrip")[2].splitlines()[0])


def test_the_proposed_fit_keeps_the_test_images_and_the_columns(toy_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = write_classes(tmp_path / "my images", 0, unlabelled=4)
    write_classes(images / "held back", 2, seed=1)
    (tmp_path / "t.csv").write_text("Bild,Befund\n0-000,red\n0-001,green\n0-003,red\n0-004,green\n")
    options = ["--test", images / "held back", "--column", "path=Bild", "--column", "label=Befund", "--from", toy_run]
    _, fit = run("suggest", images, "-n", 2, "--out", "t.csv", *options)
    run(*fit, *flags())
    data = simtrip.load("runs/first").metrics["data"]
    assert (data["images"], data["test"], data["labelled"]) == (12, 6, {"green": 2, "red": 2})


def test_the_suggest_that_pretrain_proposes_spares_the_test_split(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = write_classes(tmp_path / "images", 0, unlabelled=4)
    (tmp_path / "split.csv").write_text("path,split\n0-000,test\n0-001,test\n")
    _, suggest = run("pretrain", images, "--labels", "split.csv", "--out", "run", *flags())
    assert "last 10 rows" in run(*suggest)[0]
    assert len(gather(images, "labels.csv").test) == 2
    assert "rows" not in run(*suggest)[0]


def test_patients_folders_stay_groups_in_later_rounds(toy_run, tmp_path):
    images, table = write_classes(tmp_path / "images", 3), tmp_path / "t.csv"
    simtrip.suggest(images, 3, out=table, from_run=toy_run, group_from="folder")
    simtrip.suggest(images, 3, out=table, from_run=toy_run)
    assert all(sample.group == sample.source.parent.name for sample in gather(images, table).train)
    read(table).replace({"group": {"red": "P7"}}).to_csv(table, index=False)
    assert sum(sample.group is None for sample in gather(images, table).train) == 6


def test_a_column_of_the_users_named_origin_is_left_alone(toy, toy_run, tmp_path):
    names = sorted(file.name for file in (toy / "train/unlabelled").iterdir())
    pd.DataFrame({"path": names, "label": "", "Origin": "marrow"}).to_csv(table := tmp_path / "t.csv", index=False)
    first, second = (simtrip.suggest(toy / "train", 20, out=table, from_run=toy_run) for _ in range(2))
    assert not set(first) & set(second)
    assert (read(table)["Origin"] == "marrow").sum() == len(names)
    assert (read(table)["simtrip origin"] == "suggested").sum() == 40


def test_a_table_of_names_can_still_be_read_once_it_has_groups(toy, toy_run, tmp_path):
    (table := tmp_path / "t.csv").write_text("name,label\n0-020.png,red\n")
    simtrip.suggest(toy / "train", 2, out=table, from_run=toy_run, group_from=r"0-(\d\d)")
    assert [(s.label, s.group) for s in gather(toy / "train", table).train if s.label] == [("red", "02")]


def test_tables_that_disagree_are_left_alone(toy, tmp_path):
    (tmp_path / "a.csv").write_text("path,label\n0-020.png,red\n")
    (tmp_path / "b.csv").write_text(typed := "path,label\n0-020.png,blue\n")
    with pytest.raises(simtrip.UserError, match="more than one label"):
        simtrip.suggest(toy / "train", 2, tmp_path / "a.csv", out=tmp_path / "b.csv")
    assert (tmp_path / "b.csv").read_text() == typed


def test_frames_are_grouped_by_recording_and_typed_labels_outlast_a_second_call(tmp_path):
    def take(name):
        writer = cv2.VideoWriter(str(tmp_path / name), cv2.VideoWriter.fourcc(*"mp4v"), 1, (64, 64))
        for scene in np.random.default_rng(list(name.encode())).integers(60, 256, (2, 16, 16, 3), np.uint8):
            writer.write(scene.repeat(4, 0).repeat(4, 1))
        writer.release()
        return CliRunner().invoke(app, ["frames", str(tmp_path), "--out", str(tmp_path / "out")]).stdout

    assert "kept 2" in take("a.mp4")
    read(table := tmp_path / "out/labels.csv").assign(label=["polyp", ""]).to_csv(table, index=False)
    take("b.mp4")
    found = [(sample.label, sample.group) for sample in gather(tmp_path / "out", table).train]
    assert found == [("polyp", "a"), (None, "a"), (None, "b"), (None, "b")]
    shutil.rmtree(tmp_path / "out/a")
    (tmp_path / "a.mp4").unlink()
    take("a.avi")
    assert not any(sample.label for sample in gather(tmp_path / "out", table).train)
