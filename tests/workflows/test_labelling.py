import shutil
import time
from types import SimpleNamespace

import numpy as np
import pytest
from loose import colour_of, write_loose
from scipy.stats import binomtest
from toys import QUICK

import simtrip
from simtrip.classify.probe import Space
from simtrip.errors import UserError
from simtrip.workflows.labelling.quick_fit import quick_fit
from simtrip.workflows.labelling.store import Answer
from simtrip.workflows.labelling.workbench import open_workbench


@pytest.fixture
def folder(tmp_path):
    return write_loose(tmp_path / "images", 15)


@pytest.fixture
def labelling(toy_run, folder):
    with open_workbench(toy_run, folder) as bench:
        yield bench.desk.labelling


def label_next(labelling, count):
    for _ in range(count):
        image = labelling.state()["next"][0]
        labelling.label(image, colour_of(labelling, image))
    labelling.refitting.result()


def test_a_few_picks_teach_it_the_rest(labelling):
    assert labelling.state()["estimate"] is None
    label_next(labelling, 21)
    right = [
        colour_of(labelling, image) == name for name in labelling.book.classes for image in labelling.guesses(name, 99)
    ]
    assert len(right) == 24 and np.mean(right) > 0.8
    low, high = labelling.state()["estimate"]["accuracy_interval"]
    assert low < np.mean(right) <= high


def test_every_third_pick_is_random_and_only_those_grade(labelling):
    for _ in range(21):
        label_next(labelling, 1)
    origins = [answer.origin for answer in labelling.book.answers.values()]
    assert origins == ["suggested", "suggested", "random"] * 7
    assert labelling.state()["estimate"]["count"] == 7


def test_confirmed_guesses_do_not_move_the_estimate(labelling):
    label_next(labelling, 21)
    before = labelling.state()["estimate"]
    assert labelling.confirm(labelling.ids, "red") == 24
    labelling.refitting.result()
    assert before and labelling.state()["estimate"] == before
    assert sum(row[4] == "confirmed guess" for row in labelling.table()[1]) == labelling.undo() == 24


def test_a_refit_never_changes_the_image_on_the_screen(labelling):
    label_next(labelling, 6)
    first, second = labelling.state()["next"]
    labelling.label(first, "red")
    labelling.refitting.result()
    assert labelling.state()["next"][0] == second
    labelling.undo()
    labelling.refitting.result()
    assert labelling.state()["next"] == [first, second]


def test_each_image_is_offered_once_and_its_copy_never(toy_run, folder):
    shutil.copy(folder / "blue-00.png", folder / "blue-copy.png")
    with open_workbench(toy_run, folder) as bench:
        labelling, offered = bench.desk.labelling, []
        while upcoming := labelling.state()["next"]:
            offered.append(upcoming[0])
            labelling.label(upcoming[0], None)
        assert len(offered) == len(set(offered)) == 45
        labelling.offer_skipped()
        assert labelling.state()["next"]


def test_the_estimate_holds_out_whole_patients():
    rng = np.random.default_rng(0)
    patients = np.arange(40).repeat(4)
    features = (rng.normal(size=(40, 64))[patients] + rng.normal(0, 0.1, (160, 64))).astype(np.float32)
    space, answers = Space(SimpleNamespace(widths=[64]), features), [Answer("ab"[p % 2], "") for p in patients]
    assert quick_fit(space, answers, np.arange(160)).estimate["accuracy"] > 0.95
    assert quick_fit(space, answers, patients).estimate["accuracy"] < 0.75


def test_the_quick_estimate_allows_for_the_labels_that_its_folds_lack():
    space = Space(SimpleNamespace(widths=[8]), np.random.default_rng(0).normal(size=(6, 8)).astype(np.float32))
    estimate = quick_fit(space, [Answer(label, "random") for label in "ababab"], np.arange(6)).estimate
    low, high = binomtest(round(6 * estimate["accuracy"]), 6).proportion_ci(method="wilson")
    assert estimate["accuracy_interval"] == pytest.approx([low, 1 - (1 - high) * (5 / 6) ** 0.5]) and high < 1


def test_the_exported_table_keeps_validation_rows_and_the_users_origin(toy_run, folder, tmp_path):
    names = sorted(file.name for file in folder.glob("*.png"))
    rows = [
        f"{name},red,P{n},{split},marrow" for n, (name, split) in enumerate(zip(names, ["val", "test"], strict=False))
    ]
    (table := tmp_path / "t.csv").write_text("\n".join(["path,label,group,split,origin", *rows]))
    with open_workbench(toy_run, folder, table) as bench:
        header, exported = bench.desk.labelling.book.table()
    assert header[4:] == ["simtrip origin", "origin"]
    assert exported[-1] == [names[0], "red", "P0", "val", "", "marrow"]


def test_the_runs_crop_holds_for_labelling_and_the_full_fit(toy, toy_run, folder, tmp_path):
    model = simtrip.fit(toy / "train", from_run=toy_run, crop=(0, 0.25, 1, 1), out=tmp_path / "run", settings=QUICK)
    with open_workbench(model.run, folder) as bench:
        assert bench.desk.labelling.preprocessing.crop == (0, 0.25, 1, 1)
        assert "--crop=0.0,0.25,1.0,1.0" in bench.desk.fitting.flags


def test_a_full_fit_spares_earlier_runs_and_then_predicts(toy_run, folder):
    earlier = shutil.copytree(toy_run, folder / ".simtrip" / "fit-1")
    with open_workbench(toy_run, folder, settings=QUICK) as bench:
        fitting = bench.desk.fitting
        with pytest.raises(UserError, match="two classes"):
            fitting.start()
        label_next(bench.desk.labelling, 9)
        fitting.start()
        fitting.stop()
        assert fitting.state()["status"] == "stopped" and bench.model().run == toy_run
        fitting.start()
        while (state := fitting.state())["status"] == "running":
            time.sleep(0.1)
        assert state["status"] == "finished", state["lines"]
        assert bench.model().run.name == "fit-2" and bench.model().metrics["data"]["unlabelled"] == 36
    assert (earlier / "model.safetensors").read_bytes() == (toy_run / "model.safetensors").read_bytes()
