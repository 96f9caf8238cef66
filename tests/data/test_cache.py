import errno
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from PIL import Image

from simtrip.data import store
from simtrip.data.cache import Pixels, cache_bytes, cache_folder, cache_limit, clear_cache, load_pixels
from simtrip.data.pixels import MappedImages
from simtrip.data.preprocessing import Preprocessing
from simtrip.errors import UserError

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 16, 16, 3), np.uint8)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMTRIP_CACHE", str(tmp_path / "cache"))
    paths = [tmp_path / f"{number:02}.png" for number in range(len(IMAGES))]
    for path, image in zip(paths, IMAGES, strict=True):
        Image.fromarray(image).save(path)
    return paths


@pytest.fixture
def decoded(monkeypatch):
    """The sources that have been decoded."""
    seen, show = [], Preprocessing.show
    monkeypatch.setattr(Preprocessing, "show", lambda s, source, size: seen.append(source) or show(s, source, size))
    return seen


def load(sources, size=16):
    return load_pixels(sources, Preprocessing(), size)


def holds(loaded, images):
    return np.array_equal(list(loaded.pixels), images)


def test_readable_images_come_in_order_with_their_facts(files, tmp_path):
    Image.new("L", (9, 5)).save(tmp_path / "clip.tif", save_all=True, append_images=[Image.new("L", (9, 5))])
    files[1].write_text("damaged")
    sources = [files[2], files[1], IMAGES[5], tmp_path / "absent.png", tmp_path / "clip.tif", files[2]]
    for loaded in (load(sources), load(sources)):
        assert holds(loaded, [IMAGES[2], IMAGES[5], IMAGES[0] * 0, IMAGES[2]])
        assert (loaded.readable.tolist(), list(loaded.failures)) == ([0, 2, 4, 5], [1, 3])
        assert loaded.formats == ["PNG", "array", "TIFF", "PNG"]
        assert loaded.original_sizes[2].tolist() == [9, 5]
        assert loaded.notes == ["1 file has several frames or pages; the middle one is used."]
    assert len(load([]).pixels) == len(load([files[1]]).pixels) == 0


def test_a_file_is_decoded_again_only_when_it_or_the_rule_changes(files, decoded):
    load(files[:8] * 2)
    assert holds(load(files[::-1]), IMAGES[::-1])
    assert sorted(decoded) == files
    Image.fromarray(IMAGES[1]).save(files[0])
    os.utime(files[0], (1, 1))
    assert holds(load(files[:2]), IMAGES[[1, 1]])
    load(files[:1], size=8)
    load_pixels(files[:1], Preprocessing(crop=(0, 0, 1, 0.5)), 16)
    assert decoded[len(files) :] == [files[0]] * 3


def test_the_digest_follows_content_and_order_alone(files, tmp_path):
    pixels = load(files).pixels
    clear_cache()
    moved = [path.rename(path.with_stem(f"moved-{path.stem}")) for path in files]
    assert pixels.digest() == load(moved).pixels.digest() == Pixels.from_array(IMAGES).digest()
    assert pixels.subset([3, 1]).digest() == load(list(IMAGES[[3, 1]])).pixels.digest()
    assert pixels.subset([3, 1]).digest() != pixels.subset([1, 3]).digest()
    assert np.array_equal(pixels.subset([3, 1])[0], IMAGES[3])


def test_images_in_memory_are_not_left_on_disk(files):
    assert holds(load([IMAGES[0], files[1].read_bytes()]), IMAGES[:2])
    assert not [path for path in cache_folder().rglob("*") if path.is_file()]


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_the_cache_is_private_and_clearing_it_spares_other_files(files):
    load(files)
    assert not any(path.stat().st_mode & 0o077 for path in (cache_folder(), *cache_folder().rglob("*")))
    assert cache_bytes() >= IMAGES.nbytes
    kept = shutil.copy(files[0], cache_folder() / "mine.pixels")
    clear_cache()
    assert (cache_bytes(), kept.exists()) == (0, True)


def test_the_least_recently_used_images_make_room(files, decoded, monkeypatch):
    monkeypatch.setenv("SIMTRIP_CACHE_GB", str(IMAGES[:10].nbytes / 1e9))
    for part in (files[:4], files[4:8]):
        load(part)
    for age, (segment, _) in enumerate(store.segments()):
        os.utime(segment, (100 - age, 100 - age))
    load(files[:4])
    load(files[8:])
    assert cache_bytes() <= cache_limit()
    decoded.clear()
    load(files[:8])
    assert sorted(decoded) == files[4:8]


def test_a_collection_past_the_limit_loads_without_being_kept(files, monkeypatch):
    monkeypatch.setenv("SIMTRIP_CACHE_GB", "0")
    loaded = load(files)
    assert holds(loaded, IMAGES)
    assert (cache_bytes(), "SIMTRIP_CACHE_GB" in loaded.notes[0]) == (0, True)
    monkeypatch.setenv("SIMTRIP_CACHE_GB", "lots")
    with pytest.raises(UserError, match="number of gigabytes"):
        load(files)


@pytest.mark.parametrize("share_the_work", [True, False])
def test_two_loads_at_once_both_get_their_pixels(files, decoded, monkeypatch, share_the_work):
    monkeypatch.setattr("simtrip.data.cache.WORTH_WAITING_FOR", 1 if share_the_work else 100)
    together = threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        loads = list(pool.map(lambda _: (together.wait(), load(files))[1], range(2)))
    assert all(holds(loaded, IMAGES) for loaded in (*loads, load(files)))
    assert len(decoded) <= len(files) * (1 if share_the_work else 2)


def test_a_kill_keeps_the_work_that_was_done(files, decoded):
    script = """
import os, pathlib, sys
from simtrip.data import cache, preprocessing, store
store.SECONDS_BETWEEN_SAVES, append = -1, store.SegmentWriter.append
store.SegmentWriter.append = lambda self, *rest: os._exit(9) if self.count == 7 else append(self, *rest)
cache.load_pixels(list(map(pathlib.Path, sys.argv[1:])), preprocessing.Preprocessing(), 16)
"""
    assert subprocess.run([sys.executable, "-c", script, *files]).returncode == 9
    assert holds(load(files), IMAGES)
    assert sorted(decoded) == files[7:]


@pytest.mark.parametrize("failing_write", [0, 5, 12])
def test_a_full_disk_is_a_clear_error_and_leaves_no_wrong_entry(files, monkeypatch, failing_write):
    writes, write = iter(range(99)), store._write

    def fill_up(file, data):
        if next(writes) == failing_write:
            write(file, data[:77])
            raise OSError(errno.ENOSPC, "No space left on device")
        write(file, data)

    monkeypatch.setattr(store, "_write", fill_up)
    with pytest.raises(UserError, match=r"No space.*SIMTRIP_CACHE"):
        load(files)
    assert holds(load(files), IMAGES)


def test_resident_memory_stays_bounded(tmp_path):
    file = (tmp_path / "images").open("wb+")
    file.truncate(1000 * 192 * 192 * 3)
    images, process = MappedImages(file, (192, 192, 3)), psutil.Process()
    images.most_resident = 16 << 20
    before = process.memory_info().rss
    for row in np.random.default_rng(0).permutation(1000).tolist():
        images[row].copy()
    assert process.memory_info().rss - before < 40 << 20


def test_turned_and_mirrored_arrays_load(files):
    grey = IMAGES[0, ..., 0]
    assert holds(load([grey.T, IMAGES[1, ::-1]]), [np.dstack([grey.T] * 3), IMAGES[1, ::-1]])
