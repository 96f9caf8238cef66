import shutil
from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score, matthews_corrcoef
from typer.testing import CliRunner

import simtrip
from simtrip.cli import app
from simtrip.workflows.studying.store import Study

FIXTURE = Path(__file__).parents[1] / "fixtures/study-1"


def test_the_report_matches_scikit_learn_and_leaves_out_what_a_model_has_seen(toy, toy_run, tmp_path):
    test, out = shutil.copytree(toy / "test", tmp_path / "test"), tmp_path / "study"
    shutil.copy(copied := next((toy / "train/red").iterdir()), test / "red/copy.png")
    create = ["study", "create", toy / "train", "--test", test, "--model", toy_run, "--readers", "<b>,two,three"]
    CliRunner().invoke(app, [*map(str, create), "--out", str(out)], catch_exceptions=False)
    with Study.open(out) as study:
        assert len(shown := [row["name"] for row in study.images(cases=False)]) == 17
        assert f"red/{copied.name}" not in shown
        truth = {row["id"]: row["label"] for row in study.images(cases=True)}
        for reader, count in zip(study.readers(), (31, 20), strict=False):
            study.start(reader)
            for position, case in enumerate(reader.sequence[:count]):
                study.answer(study.reader(reader.token), position, truth[case] if position % 3 else "red")
    results = simtrip.report_study(out)
    assert (results["cases"], results["seen_by_a_model"], results["readers"]["three"]["metrics"]) == (30, 1, None)

    rows = pd.read_csv(out / "answers.csv").query("not left_out")
    table = rows.pivot(index=["path", "label"], columns="who", values="answer").reset_index()
    first, both = results["readers"]["<b>"], table.dropna()
    assert first["metrics"]["mcc"] == pytest.approx(matthews_corrcoef(table["label"], table["<b>"]))
    assert results["agreement"][0]["metrics"]["kappa"] == pytest.approx(cohen_kappa_score(both["<b>"], both["two"]))
    assert results["readers"]["two"]["accuracy_of_all"] == (table["two"] == table["label"]).mean()
    own, theirs = (table[who] == table["label"] for who in ("<b>", "model 1: toy"))
    exact = binomtest(int((own > theirs).sum()), int((own != theirs).sum())).pvalue
    assert first["against"]["model 1: toy"]["p_value"] == pytest.approx(exact)
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page and "<b>" not in page and "if the rest count as wrong" in page
    with pytest.raises(simtrip.UserError, match="holds a study"):
        simtrip.create_study(toy / "train", test=test, out=out)


def test_a_study_of_format_1_opens_whole(tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "study")
    with Study.open(folder) as study:
        images = study.images(cases=True) + study.images(cases=False)
        shapes = [study.design.preprocessing.read(study.content(row["id"])).shape for row in images]
        assert shapes == [(48, 48, 3)] * 9
        assert [(reader.name, study.progress(reader)["position"]) for reader in study.readers()] == [
            ("reader 1", 6),
            ("reader 2", 3),
        ]
    results = simtrip.report_study(folder)
    assert [own["accuracy_of_all"] for own in results["readers"].values()] == [5 / 6, 2 / 6]
    assert results["models"]["model 1: toy"]["metrics"]["count"] == 6
