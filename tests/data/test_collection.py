from pathlib import Path

import numpy as np
import pytest

from simtrip.data import groups
from simtrip.data.collection import gather, match_classes
from simtrip.errors import UserError


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(names, table=None):
    """Empty images, and a table whose lines are parted by spaces."""
    for name in names.split():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    if table:
        Path("t.csv").write_text(table.replace(" ", "\n"), encoding="utf-8")


def labels(samples):
    return [sample.label for sample in samples]


def groups_of(samples):
    return [sample.group for sample in samples]


def said(collection, words):
    return any(words in note for note in collection.notes)


def test_subfolders_are_classes_and_the_rest_is_unlabelled():
    make("d/cat/1.png d/Dog/2.png d/loose.png d/Unlabeled/3.png d/notes.txt d/pool/4.png more/cat/5.png")
    found = gather("d", unlabelled=["more", "d/pool"])
    assert {s.name: s.label for s in found.train} == {
        **{"cat/1.png": "cat", "Dog/2.png": "Dog"},
        **dict.fromkeys(["loose.png", "Unlabeled/3.png", "d/pool/4.png", "more/cat/5.png"]),
    }
    assert (found.classes, found.unit) == (["Dog", "cat"], None)
    assert said(found, "notes.txt")


@pytest.mark.parametrize("form", ["d/{0}/{1}", "d/unzipped/{0}/{1}", "d/{1}/{0}"])
@pytest.mark.parametrize("held_out", ["test", "Val"])
def test_train_and_test_folders_are_never_classes(form, held_out):
    make(" ".join(form.format(split, name) + "/1.png" for split in ["train", held_out] for name in "ab"))
    found = gather("d")
    assert labels(found.train) == labels(found.test) == ["a", "b"]
    assert all("train" in sample.name for sample in found.train)


def test_a_class_may_be_called_train_or_test():
    make("d/train/1.png d/car/1.png e/test/1.png e/control/1.png")
    assert (gather("d").classes, gather("e").classes) == (["car", "train"], ["control", "test"])


def test_validation_images_beside_a_test_set_are_not_used():
    make("d/train/a/1.png d/val/a/2.png d/test/a/3.png")
    found = gather("d")
    assert [s.name for s in found.train + found.test] == ["train/a/1.png", "test/a/3.png"]
    assert said(found, "not used")


@pytest.mark.parametrize("inner", ["test", "later"])
def test_a_test_folder_inside_the_images_never_trains(inner):
    make(f"d/train/a/1.png d/train/b/2.png d/{inner}/a/3.png")
    found = gather("d", test=Path("d", inner).absolute(), unlabelled="d")
    assert (labels(found.train), labels(found.test)) == (["a", "b"], ["a"])


def test_a_linked_file_counts_once():
    make("d/a/1.png d/b/2.png t/a/3.png")
    try:
        Path("d/a/again.png").symlink_to("1.png")
        Path("d/a/leak.png").symlink_to("../../t/a/3.png")
    except OSError:
        pytest.skip("this account may not make links")
    assert [sample.name for sample in gather("d", test="t").train] == ["a/1.png", "b/2.png"]
    Path("d/b/other.png").symlink_to("../a/1.png")
    with pytest.raises(UserError, match="more than one label"):
        gather("d")


@pytest.mark.parametrize(
    "typed",
    ["x/é.1.png", "./x\\é.1.png", "e\u0301.1.png", "É.1", "d/x/é.1.PNG", "C:\\old\\x\\é.1.png", "{}/d/x/é.1"],
)
def test_a_row_finds_its_image_however_the_path_is_typed(typed):
    make("d/x/é.1.png d/y/2.png", f"Filename,Class {typed.format(Path.cwd().as_posix().replace(' ', '_'))},007")
    assert labels(gather("d", "t.csv").train) == ["007", None]


def test_a_row_never_labels_a_namesake_from_another_split():
    make("d/1.png d/2.png test/a/1.png", "path,label 2.png,a test/1.png,b")
    found = gather("d", "t.csv")
    assert labels(found.train) == [None, "a"]
    assert said(found, "line 3")


def test_the_split_column_tells_namesakes_apart():
    make("d/train/1.png d/test/1.png", "path,label,split 1.png,a,train 1.png,b,TEST")
    found = gather("d", "t.csv")
    assert (labels(found.train), labels(found.test)) == (["a"], ["b"])
    assert said(found, "training lacks")


def test_rows_give_test_images_their_label_group_and_columns():
    table = "path,label,patient_id,Hospital,Sex 1.png,a,p,H1,f 2.png,b,q,H1,m t/a/3.png,b,r,H2,f a/4.png,,s,H2,m"
    make("d/1.png d/2.png t/a/3.png t/a/4.png t/b/1.png", table)
    found = gather("d", "t.csv", test="t")
    assert (labels(found.test), groups_of(found.test)) == (["b", "a", "b"], ["r", "s", None])
    assert (found.test[0].name, found.unit) == ("t/a/3.png", "patient_id")
    assert found.test[0].columns == {"hospital": "H2", "site": "H2", "sex": "f"}


def test_test_images_change_nothing_about_training():
    rows = "path,label,group,split 1.png,Cat,anon, 2.png,dog,anon, 3.png,cat,P1,test 4.png,cat,P2,test"
    make("d/1.png d/2.png d/3.png d/4.png", rows)
    found = gather("d", "t.csv")
    assert (found.classes, found.unit, groups_of(found.train)) == (["Cat", "dog"], None, [None, None])
    assert labels(found.test) == ["Cat", "Cat"]
    assert said(found, "one class")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("path,label 1.png,a", "line 2.*several files"),
        ("path,label x/1.png,a x/1,b", "'a' on line 2, 'b' on line 3"),
        ("path,label z/1.png,a", "names no existing image"),
        ("path,label,split x/1.png,a,maybe", "line 2"),
        ("photo,label x/1.png,a", "no path column"),
        ("group,label p,a", "match no folder"),
        ("group,label x,a X,b", "more than one label"),
    ],
)
def test_an_unclear_table_is_refused(table, message):
    make("d/x/1.png d/y/1.png", table)
    with pytest.raises(UserError, match=message):
        gather("d", "t.csv")


def test_an_unknown_label_header_is_refused_until_it_is_named():
    make("d/1.png", "path,Befund 1.png,a")
    with pytest.raises(UserError, match="no label column"):
        gather("d", "t.csv")
    assert gather("d", "t.csv", columns={"label": "Befund"}).classes == ["a"]


def test_a_table_of_groups_alone_leaves_the_classes_to_the_folders():
    make("d/a/1.png d/b/2.png", "path,group a/1.png,p b/2.png,q")
    found = gather("d", "t.csv")
    assert (labels(found.train), groups_of(found.train)) == (["a", "b"], ["p", "q"])


def test_patient_folders_under_classes_are_groups():
    make("d/a/p1/1.png d/a/p2/left/1.png d/b/P1/1.png d/unlabelled/p3/1.png t/a/p4/1.png u/p5/1.png")
    found = gather("d", test="t", unlabelled=["u"])
    assert (groups_of(found.train + found.test), found.unit) == (
        ["p1", "p2", "p1", "p3", "p5", "p4"],
        "folder",
    )


@pytest.mark.parametrize("names", ["d/a/images/1.png d/b/images/1.png", "d/a/a/1.png d/b/b/1.png"])
def test_a_mere_inner_folder_is_not_a_patient(names):
    make(names)
    assert gather("d").unit is None


def test_groups_come_from_folders_or_names_on_request():
    make("d/p1/s1_a.png d/p2/s2_a.png t/p3/s3_a.png u/p4/s4_a.png")
    for source, letter in [("folder", "p"), (r"(s\d)_", "s"), (r"s\d", "s")]:
        found = gather("d", test="t", unlabelled=["u"], group_from=source)
        assert groups_of(found.train + found.test) == [letter + number for number in "1243"]
    assert gather("d", group_from="folder").classes == []
    for source in ["(", "nowhere"]:
        with pytest.raises(UserError, match="--group-from"):
            gather("d", group_from=source)


def test_folders_that_the_table_names_as_groups_are_groups_where_nothing_else_is(monkeypatch):
    monkeypatch.setattr(groups, "patient_id", lambda path: "P1" if path.suffix == ".dcm" else None)
    make("d/P1/a.png d/P1/b.png d/P2/c.png d/P3/d.png d/later/e.dcm", "path,label,group a,x,P1 c,y,P2")
    make("t/z/f.png t/x/study/g.dcm")
    found = gather("d", "t.csv", test="t")
    assert groups_of(found.train + found.test) == ["P1", "P1", "P2", "P3", "P1", "P1", None]


@pytest.mark.parametrize("rows", ["1,ill 2,well", "1,ill 2,well 3,ill 9,well"])
def test_numbered_files_are_not_taken_for_numbered_patients(rows):
    make(" ".join(f"d/{patient}/{file}.png" for patient in range(1, 7) for file in (1, 2)), f"patient,label {rows}")
    with pytest.raises(UserError, match="file names that recur"):
        gather("d", "t.csv")
    assert groups_of(gather("d", "t.csv", group_from="folder").train) == list("112233445566")


def test_the_table_wins_over_dicom_and_keeps_a_patient_whole(monkeypatch):
    monkeypatch.setattr(groups, "patient_id", lambda path: f"header-{path.stem[0]}")
    make("d/a1.dcm d/a2.dcm d/b1.dcm d/c1.dcm", "path,label,group a1,x,P1 b1,y,P2")
    assert groups_of(gather("d", "t.csv").train) == ["P1", "P1", "P2", "header-c"]
    assert (gather("d").unit, gather("d", "t.csv").header_ids) == ("DICOM patient", {"header-c"})
    monkeypatch.setattr(groups, "patient_id", lambda path: "ANONYMOUS")
    assert gather("d").unit is None


@pytest.mark.parametrize(("form", "source"), [("d/{}/{}.png", None), ("d/x/{}/{}.png", None), ("d/{}_{}.png", r"p\d")])
def test_a_sheet_of_diagnoses_labels_each_patients_images(form, source):
    names = [form.format(patient, number) for patient in ["p1", "p2", "p3"] for number in "ab"]
    make(" ".join(names), "patient,diagnosis,split P1,ill, p2,well,test secret,ill,")
    found = gather("d", "t.csv", group_from=source)
    assert (found.by_group, found.unit) == (True, "patient")
    assert (labels(found.train), labels(found.test)) == (["ill", "ill", None, None], ["well", "well"])
    assert groups_of(found.train) == ["P1", "P1", "p3", "p3"]
    assert said(found, "line 4") and said(found, "p3") and not said(found, "secret")


def test_arrays_take_labels_in_order_or_by_name():
    batch = np.zeros((3, 4, 4, 3))
    found = gather(batch, np.array([1, np.nan, 0]), unlabelled=batch[:1], test=batch[:1])
    assert labels(found.train) == ["1", None, "0", None]
    assert len({sample.name for sample in found.train + found.test}) == 5
    assert labels(gather(batch, {1: "a"}).train) == [None, "a", None]
    with pytest.raises(UserError, match="2 labels for 3 images"):
        gather(batch, ["a", "b"])


def test_labels_take_the_spelling_of_a_models_classes():
    assert match_classes(["BE\u0301NIN ", None, "new"], ["bénin"]) == ["bénin", None, "new"]
