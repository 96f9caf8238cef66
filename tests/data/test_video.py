import cv2
import numpy as np
import pytest

from simtrip.data.preprocessing import Preprocessing
from simtrip.data.video import extract_frames
from simtrip.errors import UserError


def scene(seed):
    blocks = np.random.default_rng(seed).integers(60, 256, (16, 24, 3), np.uint8)
    return blocks.repeat(4, 0).repeat(4, 1)


def film(path, scenes):
    """One second of each scene."""
    path.parent.mkdir(exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 5, (96, 64))
    for frame in np.repeat(scenes, 5, axis=0):
        writer.write(frame)
    writer.release()
    return path


def test_dark_blurred_and_repeated_frames_are_dropped(tmp_path):
    blurred = cv2.GaussianBlur(scene(2), (0, 0), 4)
    video = film(tmp_path / "a.mp4", [scene(0), scene(0), scene(1) // 16, blurred, scene(3), scene(4)])
    (found,) = extract_frames([video], tmp_path / "out")
    assert (found.name, found.kept, found.dark, found.blurred, found.repeated) == ("a", 3, 1, 1, 1)
    assert [float(path.stem) for path in found.frames] == [0, 4, 5]
    assert sorted((tmp_path / "out").rglob("*.jpg")) == found.frames


def test_frames_come_at_the_rate_in_true_colours_and_cropped(tmp_path):
    video = film(tmp_path / "a.mp4", [scene(seed) // np.uint8([4, 2, 1]) for seed in range(6)])
    (found,) = extract_frames([video], tmp_path / "out", per_second=0.5, crop=(0, 0.25, 1, 1))
    assert [float(path.stem) for path in found.frames] == [0, 2, 4]
    pixels = Preprocessing().read(found.frames[0])
    assert pixels.shape == (48, 96, 3)
    assert pixels[..., 0].mean() > 3 * pixels[..., 2].mean()


def test_recordings_of_one_name_never_share_a_folder(tmp_path):
    videos = [film(tmp_path / str(seed) / "clip é.mp4", [scene(seed)]) for seed in range(3)]
    first = extract_frames([tmp_path / "0", tmp_path / "1"], tmp_path / "out")
    later = extract_frames(videos[::-1], tmp_path / "out")
    assert [found.name for found in later] == ["clip é-3", "clip é-2", "clip é"]
    assert later[:0:-1] == first
    with pytest.raises(UserError, match="another crop"):
        extract_frames(videos, tmp_path / "out", crop=(0, 0.5, 1, 1))


def test_damaged_and_copied_recordings_are_named_and_skipped(tmp_path):
    video = film(tmp_path / "in" / "b.mp4", [scene(0)])
    video.with_stem("a").write_text("damaged")
    video.with_stem("c").write_bytes(video.read_bytes())
    damaged, good, copy = extract_frames([video.parent], tmp_path / "out")
    assert ("damaged" in damaged.unreadable, good.kept, "copy" in copy.unreadable) == (True, 1, True)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["b"]


def test_bad_input_is_refused_before_any_work(tmp_path):
    for videos, rate, message in (
        ([tmp_path / "x"], 1, "There is no"),
        ([tmp_path], 1, "no videos"),
        ([], 0, "above 0"),
    ):
        with pytest.raises(UserError, match=message):
            extract_frames(videos, tmp_path / "out", per_second=rate)
    assert not (tmp_path / "out").exists()
