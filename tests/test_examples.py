import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from toys import COLOURS, QUICK, write_classes
from typer.main import get_command

import simtrip
from simtrip.cli import app
from simtrip.recipes.loading import as_toml

ROOT = Path(__file__).parents[1]
COMMANDS = {
    line: shlex.split(line, comments=True)
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for block in re.findall(r"```\w*\n(.*?)```", page.read_text(encoding="utf-8"), re.S)
    for line in re.findall(r"(?:^|-m )simtrip (.*)", block, re.M)
}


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


@pytest.mark.parametrize("words", COMMANDS.values(), ids=list(COMMANDS))
def test_the_manuals_commands_are_accepted(words):
    command, rest = get_command(app), words
    while hasattr(command, "commands"):
        command, rest = command.commands[rest[0]], rest[1:]
    assert command.make_context("simtrip", rest).params


def test_a_script_with_no_main_guard_fits_once_in_an_event_loop_on_an_ascii_console(tmp_path):
    write_classes(tmp_path / "bilder å", 6, colours=dict(zip(["青", "grün", "red"], COLOURS.values(), strict=True)))
    (tmp_path / "script.py").write_text(
        f"""
import asyncio, multiprocessing
import simtrip

async def cell():  # A notebook's cells run inside an event loop.
    print(ascii(list(simtrip.fit("bilder å", out="run", settings={QUICK}).classes)))

multiprocessing.set_start_method("spawn")
asyncio.run(cell())
""",
        encoding="utf-8",
    )
    ended = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert ended.stdout.decode().splitlines() == [ascii(["grün", "red", "青"])], ended.stderr.decode()
    assert b"Traceback" not in ended.stderr
