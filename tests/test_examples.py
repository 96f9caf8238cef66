import re
import runpy
import shutil
from pathlib import Path

from toys import QUICK

import simtrip
from simtrip.recipes.loading import as_toml

ROOT = Path(__file__).parents[1]


def test_the_plain_pytorch_loop_learns():
    assert runpy.run_path(ROOT / "examples" / "own_loop.py")["loss"] < -0.2


def test_the_python_page_runs(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(toy / "train", "images")
    shutil.copytree(toy / "test", "new-images")
    Path("mine.toml").write_text(as_toml(simtrip.load_recipe("default", QUICK)), encoding="utf-8")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(encoding="utf-8"), re.S):
        exec(example, names)
    assert len(names["predictions"]) == 30
