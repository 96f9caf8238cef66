import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from simtrip.data.finding import as_samples
from simtrip.data.sample import Sample
from simtrip.errors import UserError


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def found(root):
    return [sample.source.relative_to(root).as_posix() for sample in as_samples(root)]


def test_junk_hidden_folders_and_runs_are_not_images(tmp_path):
    touch(tmp_path, "b.PNG", "B/a.jpg", "._b.PNG", ".git/a.png", "__MACOSX/a.png", "Thumbs.db", "notes.txt")
    touch(tmp_path, "run/recipe.toml", "run/figure.png", "recipe.toml")
    assert found(tmp_path) == ["B/a.jpg", "b.PNG"]


def test_order_ignores_the_form_of_accents(tmp_path):
    touch(tmp_path, "e\u0301.png", "f.png")
    assert found(tmp_path)[0] == "f.png"


def test_links_are_followed_once_and_never_upwards(tmp_path):
    touch(tmp_path, "images/z/1.png", "outside/2.png", "neighbour/3.png")
    root = tmp_path / "images"
    try:
        for name, target in {
            "a": root / "z",
            "z/loop": root,
            "up": tmp_path,
            "o": tmp_path / "outside",
        }.items():
            (root / name).symlink_to(target, target_is_directory=True)
        (root / "self").symlink_to("self")
    except OSError:
        pytest.skip("this account may not make links")
    assert found(root) == ["o/2.png", "z/1.png"]


def test_names_are_paths_as_given_or_positions(tmp_path, monkeypatch):
    touch(tmp_path, "new/x/1.png")
    monkeypatch.chdir(tmp_path)
    kept = Sample(b"", "kept")
    images = ["new", Image.new("L", (2, 2)), b"bytes", np.zeros((2, 4, 4, 3)), np.zeros((4, 4)), kept]
    assert [s.name for s in as_samples(images)] == ["new/x/1.png", "1", "2", "3", "4", "5", "kept"]
    assert len(as_samples(np.zeros((4, 4, 3)))) == 1


def test_what_holds_no_image_is_refused(tmp_path):
    touch(tmp_path, "notes.txt")
    for images, message in [
        (tmp_path / "x", "no file"),
        (tmp_path, "notes.txt"),
        ([], "No images"),
        (3, "int"),
    ]:
        with pytest.raises(UserError, match=message):
            as_samples(images)


def test_finding_images_and_writing_tables_import_nothing_heavy():
    heavy = {"torch", "pandas", "scipy", "openpyxl", "charset_normalizer"}
    code = f"import sys, simtrip.data.finding, simtrip.data.tables; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
