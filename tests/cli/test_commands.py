import json
import shutil
import subprocess
import sys

import pytest
from toys import QUICK, flags, write_classes

from simtrip.cli import main


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["simtrip", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_help_does_not_import_the_heavy_libraries():
    check = "import sys, simtrip.cli; assert not {'torch', 'numpy', 'pydantic', 'PIL'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_fit_predict_and_evaluate(run, toy, tmp_path):
    code, out, err = run("fit", toy / "train", "--out", tmp_path / "run", *flags())
    assert code == 0
    assert "18 labelled, 42 unlabelled" in err
    assert "Estimated accuracy" in out and "frozen starting encoder" in out and "simtrip predict" in out

    code, out, _ = run("predict", tmp_path / "run", toy / "test" / "red")
    assert out.startswith("path,label,confidence,p_blue,p_green,p_red,unfamiliar\n")
    assert out.count(",red,") == 10
    run("predict", tmp_path / "run", toy / "test" / "red", "--out", tmp_path / "answers.csv")
    assert (tmp_path / "answers.csv").read_bytes() == out.encode("utf-8-sig")

    image = shutil.copy(next((toy / "test" / "red").iterdir()), tmp_path)
    assert "would be lost" in run("predict", tmp_path / "run", image, "--out", image)[2]

    assert json.loads(run("evaluate", tmp_path / "run", toy / "test", "--json")[1])["test"]["count"] == 30
    assert "specificity" in run("evaluate", tmp_path / "run", toy / "test")[1]
    assert "None of these images can test" in run("evaluate", tmp_path / "run", toy / "train")[1]


def test_each_mistake_exits_with_2_and_one_message(run, toy, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "labels.csv").write_text("path,label\ngone.png,a\nlost.png,b\n")
    write_classes(tmp_path / "one", 3, colours={"red": (255, 0, 0)})
    mistakes = {
        "missing": [tmp_path / "missing"],
        "image": [tmp_path / "empty"],
        "one class": [tmp_path / "one"],
        "gone.png": [toy / "train", "--labels", tmp_path / "labels.csv"],
        "no setting colour": [toy / "train", "--set", "colour=red"],
        "no recipe": [toy / "train", "--recipe", "best"],
        "no device": [toy / "train", "--device", "abacus"],
        "no method": [toy / "train", "--set", "pretrain.method=magic"],
        "not a class": [toy / "train", "--positive", "pink"],
        "--crop": [toy / "train", "--crop", "top"],
        "No test image has a label": [toy / "train", "--test", toy / "test" / "red"],
        "no run": [toy / "train", "--from", tmp_path / "nowhere"],
    }
    for cause, arguments in mistakes.items():
        code, out, err = run("fit", *arguments, "--out", tmp_path / "run", *flags())
        assert (code, out, err.count("Error:")) == (2, "", 1), cause
        assert cause in err
        assert not (tmp_path / "run").exists()


def test_recipes_are_listed_and_printed(run):
    assert "simtrip-paper" in run("recipes")[1]
    assert "temperature = 0.1" in run("recipes", "ukssl")[1]


def test_the_demo_fits_the_digits_and_ends_with_its_report(run, tmp_path, monkeypatch):
    monkeypatch.setattr("simtrip.workflows.demo.BRIEF", QUICK)
    code, out, _ = run("demo", "--out", tmp_path)
    assert (code, out.splitlines()[-1]) == (0, f"Report: {tmp_path / 'report.html'}")
    assert json.loads((tmp_path / "metrics.json").read_text())["test"]["accuracy"] > 0.3


def test_nothing_follows_an_error_when_the_process_ends(tmp_path):
    command = [sys.executable, "-m", "simtrip", "predict", tmp_path / "missing", tmp_path]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 2
    assert [line.split(":")[0] for line in ended.stderr.splitlines()] == ["Error"]


def test_the_shell_completes_a_command(run, monkeypatch):
    for name, value in {"_SIMTRIP_COMPLETE": "complete_bash", "COMP_WORDS": "simtrip pre", "COMP_CWORD": "1"}.items():
        monkeypatch.setenv(name, value)
    assert sorted(run()[1].split()) == ["predict", "pretrain"]
