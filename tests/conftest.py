import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from toys import QUICK, write_classes

import simtrip

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SIMTRIP_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public test files are not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """`train/` with 6 labelled and 14 unlabelled images of each of three classes, and `test/` with 10 of each."""
    folder = tmp_path_factory.mktemp("toy")
    write_classes(folder / "train", 6, unlabelled=14)
    write_classes(folder / "test", 10, seed=1)
    return folder


@pytest.fixture(scope="session")
def toy_run(toy, tmp_path_factory):
    """A finished fit of `toy`. Tests only read it."""
    return simtrip.fit(
        toy / "train", test=toy / "test", out=tmp_path_factory.mktemp("runs") / "toy", settings=QUICK
    ).run


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
