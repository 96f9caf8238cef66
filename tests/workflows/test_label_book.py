import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from loose import write_loose
from toys import write_classes

from simtrip.data.collection import gather
from simtrip.data.tables import write_table
from simtrip.errors import UserError
from simtrip.workflows.database import Database
from simtrip.workflows.labelling.book import LabelBook
from simtrip.workflows.labelling.store import Answer, File, LabelStore

A, B, C = "blue-00.png", "green-01.png", "red-02.png"


@pytest.fixture
def folder(tmp_path):
    """Three images, of which the first was labelled in the app."""
    folder = write_loose(tmp_path / "images", 1)
    with closing(LabelBook(folder)) as book:
        book.add_class("=mine")
        book.record([A], Answer("=mine", "suggested"))
    return folder


def reopened(*arguments):
    with closing(LabelBook(*arguments)) as book:
        return {name: answer.label for name, answer in book.answers.items()}, " ".join(book.notes)


def test_labels_follow_a_moved_folder_and_a_renamed_file(folder):
    moved = folder.rename(folder.with_name("elsewhere"))
    (moved / A).rename(moved / "renamed.png")
    (moved / B).rename(moved / A)
    assert reopened(moved) == ({"renamed.png": "=mine"}, "")


def test_a_label_waits_for_its_image_and_never_passes_to_another(folder):
    original = (folder / A).read_bytes()
    shutil.copy(folder / B, folder / A)
    labels, notes = reopened(folder)
    assert not labels and "kept but not used (1)" in notes
    (folder / A).write_bytes(original)
    assert reopened(folder)[0] == {A: "=mine"}


def test_a_table_adds_labels_overrules_none_and_is_remembered(folder, tmp_path):
    write_table(table := tmp_path / "table.csv", ["path", "label"], [[A, "theirs"], [B, "theirs"]])
    labels, notes = reopened(folder, table)
    assert labels == reopened(folder)[0] == {A: "=mine", B: "theirs"} and "stands (1)" in notes


def test_the_export_keeps_groups_splits_and_columns_for_fit(folder, tmp_path):
    rows = [[A, "", "p1", "train", "north"], [B, "", "p2", "train", "south"], [C, "theirs", "p3", "test", "south"]]
    write_table(table := tmp_path / "table.csv", ["file", "dx", "patient", "split", "hospital"], rows)
    with closing(LabelBook(folder, table)) as book:
        assert C not in book.samples
        write_table(export := tmp_path / "export.csv", *book.table())
    read = gather(folder, export)
    facts = [(s.name, s.label, s.group, s.columns["site"], s.columns["origin"]) for s in read.train]
    assert facts == [(A, "=mine", "p1", "north", "suggested"), (B, None, "p2", "south", "")]
    assert [(sample.name, sample.label) for sample in read.test] == [(C, "theirs")]


def test_validation_images_do_not_slip_into_training(folder, tmp_path):
    write_table(table := tmp_path / "table.csv", ["path", "label", "split"], [[B, "x", "val"], [C, "x", "test"]])
    with closing(LabelBook(folder, table)) as book:
        write_table(export := tmp_path / "export.csv", *book.table())
    assert [sample.name for sample in gather(folder, export).train] == [A]


def test_subfolders_are_classes_unless_one_holds_everything(tmp_path):
    write_loose(tmp_path / "one" / "scans", 1)
    assert not reopened(tmp_path / "one")[0]
    assert set(reopened(write_classes(tmp_path / "three", 1))[0].values()) == {"blue", "green", "red"}


def test_classes_are_renamed_with_their_labels_and_never_removed_with_them(folder):
    with closing(LabelBook(folder)) as book:
        book.rename_class("=mine", "Ours")
        with pytest.raises(UserError, match="already a class"):
            book.add_class(" ours")
        with pytest.raises(UserError, match="another class first"):
            book.remove_class("Ours")
        with pytest.raises(UserError, match="Another `simtrip serve`"):
            LabelBook(folder)
    assert reopened(folder)[0] == {A: "Ours"}


@given(
    st.lists(st.none() | st.tuples(st.sets(st.sampled_from([A, B, C]), min_size=1), st.text(min_size=1)), max_size=6)
)
def test_undo_takes_back_whole_actions_in_reverse(steps):
    store, stack = LabelStore(Path(":memory:")), []
    for step in steps:
        if step:
            stack.append([(File(name, ""), Answer(step[1], "")) for name in step[0]])
            store.record([file for file, _ in stack[-1]], Answer(step[1], ""))
        else:
            assert store.undo() == [file for file, _ in (stack.pop() if stack else [])]
    assert store.answers() == [pair for action in stack for pair in action]
    store.database.close()


def test_a_store_of_format_1_opens_whole(tmp_path):
    store = LabelStore(Path(shutil.copy(Path(__file__).parents[1] / "fixtures" / "labels-v1.sqlite", tmp_path)))
    assert store.classes() == ["blue", "grün", "red"]
    assert [(file.path, *answer) for file, answer in store.answers()] == [
        (A, "blue", "suggested"),
        (B, "grün", "suggested"),
        ("blue-03.png", None, "skipped"),
        (C, "red", "confirmed guess"),
        ("red-05.png", "red", "confirmed guess"),
    ]
    assert store.remembered("group_from", None) == r"-(\d+)"
    assert len(store.undo()) == 2
    store.database.close()


def test_a_database_upgrades_and_refuses_what_it_cannot_read(tmp_path):
    path, formats = tmp_path / "notes.sqlite", ["CREATE TABLE a (x); INSERT INTO a VALUES (1)", "ALTER TABLE a ADD y"]
    Database(path, "notebook", formats[:1]).close()
    with closing(Database(path, "notebook", formats)) as database:
        with pytest.raises(sqlite3.ProgrammingError), database.transaction() as sql:
            sql.execute("DELETE FROM a")
            sql.execute("SELECT ?")
        assert [tuple(row) for row in database.rows("SELECT * FROM a")] == [(1, None)]
    with pytest.raises(UserError, match=r"notebook of format 2.*up to format 1"):
        Database(path, "notebook", formats[:1])
    with pytest.raises(UserError, match="is not a label store"):
        LabelStore(path)
    path.write_text("not a database, though long enough to look for a header in")
    with pytest.raises(UserError, match="cannot be used"):
        LabelStore(path)
