import shutil

import pandas as pd
import pytest
from toys import QUICK, flags, write_classes
from typer.testing import CliRunner

import simtrip
from simtrip.cli import app
from simtrip.recipes import loading
from simtrip.report.sweep import means
from simtrip.training.pretraining import Pretraining
from simtrip.workflows.fitting.options import Options
from simtrip.workflows.sweeping import fits as sweep_fits
from simtrip.workflows.sweeping.arms import list_arms
from simtrip.workflows.sweeping.draws import wanted_draws

SMALL = {"settings": QUICK, "shares": [50, 100], "draws": 2}


@pytest.fixture
def pretrainings(monkeypatch):
    """How many images each pretraining was given."""
    counts, run = [], Pretraining.run
    monkeypatch.setattr(Pretraining, "run", lambda self, feed, file: counts.append(len(feed.pixels)) or run(self, feed))
    return counts


def test_a_cell_scores_as_fit_does_on_its_draw_and_leaks_are_told_apart(tmp_path):
    toy, alike = tmp_path, {"blue": (120, 120, 126), "green": (120, 126, 120), "red": (126, 120, 120)}
    write_classes(toy / "train", 6, unlabelled=14, colours=alike)
    test = write_classes(toy / "test", 10, seed=1, colours=alike)
    shutil.copy(next((toy / "train/red").iterdir()), test / "red/copy.png")
    options = {"test": test, "settings": QUICK}
    (cell,) = simtrip.sweep(toy / "train", out=tmp_path / "s", recipes=["default"], shares=[50], draws=1, **options)
    fitted = simtrip.fit(toy / "train", tmp_path / "s/draws/labels-50-0.csv", out=tmp_path / "f", **options).metrics
    assert (cell["labels"], cell["test"]["count"], cell["test_as_given"]["count"]) == (9, 30, 31)
    assert cell["test"]["accuracy"] < 1
    for part in ("test", "test_as_given"):
        assert cell[part] == {key: fitted[part][key] for key in cell[part]}
    assert (tmp_path / "s/results.md").read_text().count("| default | 50% |") == 2


def test_a_sweep_pretrains_once_resumes_and_names_what_differs(toy, tmp_path, pretrainings, monkeypatch):
    options = SMALL | {"test": toy / "test", "vary": ["classifier.head=linear,dense"]}
    whole = simtrip.sweep(toy / "train", out=tmp_path / "whole", **options)
    assert len(whole) == 6 and pretrainings == [60]

    members, calls = sweep_fits._members, []

    def stopping(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return members(*arguments)

    monkeypatch.setattr(sweep_fits, "_members", stopping)
    with pytest.raises(KeyboardInterrupt):
        simtrip.sweep(toy / "train", out=tmp_path / "broken", **options)
    assert simtrip.sweep(toy / "train", out=tmp_path / "broken", **options) == whole
    assert (len(calls), pretrainings) == (7, [60, 60])
    with pytest.raises(simtrip.UserError, match=r"pretrain\.steps of simtrip.* was 6 and is now 7"):
        simtrip.sweep(toy / "train", out=tmp_path / "broken", **options | {"settings": QUICK | {"pretrain.steps": 7}})


def test_a_fit_that_an_upgrade_interrupts_starts_again(toy, tmp_path, monkeypatch):
    options = {"test": toy / "test", "recipes": ["default"], "settings": QUICK, "shares": [50], "draws": 1}
    score, answers = sweep_fits.probabilities_of, []
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(sweep_fits, "__version__", "0.0.1")
        patch.setattr("simtrip.classify.self_training.SHARPNESS", 1)
        patch.setattr(sweep_fits, "probabilities_of", lambda *arguments: 1 / 0)
        simtrip.sweep(toy / "train", out=tmp_path / "broken", **options)
    monkeypatch.setattr(sweep_fits, "probabilities_of", lambda *given: answers.append(score(*given)) or answers[-1])
    for out in ("broken", "whole"):
        simtrip.sweep(toy / "train", out=tmp_path / out, **options)
    assert answers[0].tolist() == answers[1].tolist()


def test_a_sweep_takes_more_draws_under_a_version_with_other_plans(toy, tmp_path, pretrainings, monkeypatch):
    options = {"test": toy / "test", "recipes": ["default"], "settings": QUICK, "shares": [50], "out": tmp_path}
    (first,), read = simtrip.sweep(toy / "train", draws=1, **options), loading._read
    monkeypatch.setattr(loading, "_read", lambda recipe: read(recipe) | {"plans": {"9": {"seed": 1}}})
    with pytest.raises(simtrip.UserError, match="plans in version"):
        simtrip.sweep(toy / "train", draws=2, **options)
    monkeypatch.setattr(loading, "__version__", "99.0")
    fits = simtrip.sweep(toy / "train", draws=2, **options)
    assert (fits[0], len(fits), pretrainings) == (first, 2, [60])


def test_its_own_split_keeps_groups_whole_and_its_draws_can_be_given_again(tmp_path, pretrainings):
    images = write_classes(tmp_path / "images", 10)
    command = ["sweep", str(images), "--recipe", "simtrip", *flags()]
    drawing = ["--group-from", r"0-(\d\d)", "--shares", "25", "--draws", "2", "--out", str(tmp_path / "a")]
    result = CliRunner().invoke(app, command + drawing, catch_exceptions=False)
    assert "The whole sweep will take about" in result.stderr and "| simtrip | 25% |" in result.stdout
    table = pd.read_csv(tmp_path / "a/draws/labels-25-1.csv")
    assert table.groupby("group")["split"].nunique().tolist() == [1, 1, 1]
    assert pretrainings == [(table["split"] == "train").sum()] == [20]
    CliRunner().invoke(app, [*command, "--given", str(tmp_path / "a/draws"), "--out", str(tmp_path / "b")])
    assert (tmp_path / "b/results.csv").read_text() == (tmp_path / "a/results.csv").read_text()


def test_confirmed_guesses_are_never_test_labels(tmp_path):
    files = sorted(write_classes(images := tmp_path / "images", 10).glob("*/*"))
    origins = ["confirmed guess", ""] * 15
    table = pd.DataFrame({"path": files, "label": [file.parent.name for file in files], "origin": origins})
    table.assign(group=table.index // 2).to_csv(tmp_path / "t.csv", index=False)
    simtrip.sweep(images, tmp_path / "t.csv", recipes=["frozen"], settings=QUICK, shares=[100], out=tmp_path / "out")
    tested = pd.read_csv(tmp_path / "out/draws/labels-100.csv").query("split == 'test'").dropna(subset="label")
    assert len(tested) and {images / name for name in tested["path"]} <= set(files[1::2])


def test_given_draws_need_not_be_as_many_for_each_share(tmp_path):
    for name in ("1-0", "1-1", "25-0", "100"):
        (tmp_path / f"labels-{name}.csv").touch()
    assert wanted_draws(None, None, tmp_path) == [(1, 0), (1, 1), (25, 0), (100, 0)]


def test_the_ablations_have_the_published_arms():
    arms = [arm.recipe for arm in list_arms([], [], "simtrip", Options(), None)]
    parts = [(r.views.augment, bool(r.pretrain.projection), bool(r.pretrain.prediction)) for r in arms]
    assert parts == [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)]
    assert {recipe.views.count for recipe in arms} == {3}
    deep, linear = list_arms([], [], "ukssl", Options(), None)
    assert (deep.recipe.classifier.head, linear.recipe.classifier.head) == ("ukmlp", "linear")
    assert deep.pretraining == linear.pretraining


def test_an_encoder_from_another_run_is_named_and_not_pretrained_again(toy, toy_run, tmp_path, pretrainings):
    options = {"test": toy / "test", "from_run": toy_run, "shares": [100]}
    fits = simtrip.sweep(toy / "train", out=tmp_path / "a", vary={"classifier.steps": [2]}, **options)
    assert ([fit["arm"] for fit in fits], pretrainings) == (["from toy, classifier.steps=2"], [])
    with pytest.raises(simtrip.UserError, match="--from skips"):
        simtrip.sweep(toy / "train", out=tmp_path / "b", vary=["pretrain.batch=8,16"], **options)


def test_a_collapsed_arm_is_scored_and_flagged(toy, tmp_path, monkeypatch):
    monkeypatch.setattr("simtrip.training.loop.collapse_level", lambda outputs: outputs.new_ones(()).float())
    fits = simtrip.sweep(
        toy / "train", test=toy / "test", out=tmp_path, ablation="simtrip", settings=QUICK, shares=[100]
    )
    assert [fit["test"]["count"] for fit in fits] == [30] * 5
    assert "all three (collapsed)" in (tmp_path / "results.md").read_text()


def test_draws_that_disagree_widen_the_interval():
    def interval(*accuracies):
        rest = dict.fromkeys(["balanced_accuracy", "macro_precision", "macro_recall", "macro_f1", "mcc", "kappa"])
        figures = [rest | {"accuracy": a, "accuracy_interval": [a - 0.03, a + 0.03]} for a in accuracies]
        return means([{"arm": "a", "share": 1, "labels": 9, "test": f} for f in figures], "test")[0][
            "accuracy_interval"
        ]

    assert interval(0.7, 0.7, 0.7) == pytest.approx([0.67, 0.73])
    assert interval(0.65, 0.7, 0.75)[1] == pytest.approx(0.7 + (0.03**2 + 0.1242**2) ** 0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shares": [0]}, "per cents"),
        ({"vary": ["pretrain.batch"]}, "KEY=V1,V2"),
        ({"vary": ["pretrain.bach=2,4"]}, "Did you mean"),
        ({"ablation": "byol"}, "simtrip or ukssl"),
        ({"given": "nowhere"}, "holds no draws"),
    ],
)
def test_bad_requests_are_refused_before_any_work(toy, tmp_path, options, message):
    with pytest.raises(simtrip.UserError, match=message):
        simtrip.sweep(toy / "train", out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
