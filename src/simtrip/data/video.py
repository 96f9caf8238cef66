"""Frames worth training on, from recordings."""

import hashlib
import itertools
import json
import math
import os
import tempfile
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from simtrip.data.decode import Unreadable
from simtrip.data.finding import scan
from simtrip.data.preprocessing import Crop, check_crop, cropped
from simtrip.errors import UserError, some
from simtrip.progress import log, stage

VIDEO_SUFFIXES = (
    ".avi",
    ".flv",
    ".m4v",
    ".mkv",
    ".mov",
    ".mp4",
    ".mpeg",
    ".mpg",
    ".mts",
    ".ts",
    ".webm",
    ".wmv",
)
RECORD = ".recording.json"
"""In each recording's folder: what it was made from, so that the same command can go on after a break."""

BLACK, DARK = 10, 40
DARK_SHARE = 0.4
"""Between those grey levels, a frame is dark if it has under this share of the recording's brightness."""
BLURRED_SHARE = 0.35
"""Of the fine detail in the recording's sharper frames."""
SAME_WITHIN = 6
"""Grey levels, at all but a few places of a thumbnail."""

# FFmpeg's own lines would come between ours. A recording that fails is reported with its reason.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


@dataclass(frozen=True)
class Recording:
    name: str
    """Its folder's name, which no other recording has."""
    video: Path
    frames: list[Path] = field(default_factory=list)
    dark: int = 0
    blurred: int = 0
    repeated: int = 0
    unreadable: str | None = None
    """Why it was skipped, if it was."""

    @property
    def kept(self) -> int:
        return len(self.frames)


def extract_frames(
    videos: Sequence[Path],
    out: Path,
    *,
    per_second: float = 1.0,
    crop: Crop | None = None,
    labelled: Container[str] = (),
) -> list[Recording]:
    """Write `out/<recording>/<seconds>.jpg`. A recording that `out` already holds is left as it is.

    A new recording never gets a folder's name that is already `labelled`, even if that folder has gone.
    """
    check_crop(crop)
    if not 0 < per_second <= 1000:
        raise UserError(f"{per_second} frames a second cannot be taken. Give a number above 0, up to 1000.")
    files = _find_videos(videos)
    out.mkdir(parents=True, exist_ok=True)
    done = {_record(path.parent)["video"]: path.parent for path in sorted(out.glob(f"*/{RECORD}"))}
    settings = {"per_second": per_second, "crop": list(crop) if crop else None}
    if any(_record(folder)["settings"] != settings for folder in done.values()):
        raise UserError(f"{out} holds frames taken at another rate or with another crop. Give another folder.")
    recordings: list[Recording] = []
    first_with: dict[str, Path] = {}
    with stage("Taking frames", len(files)) as advance:
        for video in files:
            try:
                digest = _digest(video)
                if (first := first_with.setdefault(digest, video)) != video:
                    raise Unreadable(f"it is a copy of {first}")
                folder = done.get(digest) or _extract(video, out, {"video": digest, "settings": settings}, labelled)
                frames = sorted(folder.glob("[0-9]*.jpg"))
                recordings.append(Recording(folder.name, video, frames, **_record(folder)["dropped"]))
            except Unreadable as error:
                recordings.append(Recording(video.stem, video, unreadable=str(error)))
            advance()
    return recordings


def _find_videos(given: Sequence[Path]) -> list[Path]:
    if absent := [path for path in given if not path.exists()]:
        raise UserError(f"There is no {some(absent)}. Give video files, or folders that hold them.")
    found = [file for path in given for file in (_videos_under(path) if path.is_dir() else [path])]
    if not found:
        raise UserError(f"There are no videos in {some(given)}. Looked for {', '.join(VIDEO_SUFFIXES)}.")
    return list(dict.fromkeys(found))


def _videos_under(folder: Path) -> list[Path]:
    files = sorted(folder.joinpath(*parts) for parts in scan(folder)[1])
    return [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]


def _record(folder: Path) -> dict:
    return json.loads((folder / RECORD).read_bytes())


def _digest(video: Path) -> str:
    try:
        with video.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise Unreadable(f"it cannot be read ({error.strerror})") from error


def _extract(video: Path, out: Path, record: dict, labelled: Container[str]) -> Path:
    """Make the recording's folder, whole or not at all."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as scratch:
        folder, looks = Path(scratch, "frames"), {}
        folder.mkdir()
        for seconds, whole in _sampled(video, record["settings"]["per_second"]):
            frame, path = cropped(whole, record["settings"]["crop"]), folder / f"{seconds:09.3f}.jpg"
            path.write_bytes(cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes())
            looks[path] = _Look.of(frame)
        if not looks:
            raise Unreadable("it is damaged, or no decoder reads its encoding: save it as H.264 in MP4")
        faults = dict(zip(looks, _faults(list(looks.values())), strict=True))
        for path in filter(faults.get, faults):
            path.unlink()
        dropped = Counter(filter(None, faults.values()))
        (folder / RECORD).write_text(json.dumps(record | {"dropped": dropped}), encoding="utf-8")
        stem = video.stem.strip(". ") or "recording"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        free = next(name for name in names if not (out / name).exists() and name not in labelled)
        if stem in labelled and not (out / stem).exists():
            log.warning("The table labels a folder %s, which has gone. If that was %s, rename %s.", stem, video, free)
        return folder.rename(out / free)


def _sampled(video: Path, per_second: float) -> Iterator[tuple[float, np.ndarray]]:
    """The first frame of each interval, with its time, in BGR."""
    capture = cv2.VideoCapture(str(video.resolve()), cv2.CAP_FFMPEG)
    try:
        rate, seconds, due = capture.get(cv2.CAP_PROP_FPS), -math.inf, 0
        while capture.grab():
            stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            # Raw streams have no time stamps, and joined ones start again.
            seconds = max(stamp, 0) if stamp > seconds else seconds + 1 / (rate if rate > 0 else 25)
            if (interval := math.floor(seconds * per_second + 1e-6)) >= due:
                decoded, frame = capture.retrieve()
                if decoded:
                    due = interval + 1
                    yield seconds, frame
    finally:
        capture.release()


@dataclass(frozen=True)
class _Look:
    thumbnail: np.ndarray
    brightness: float
    detail: float

    @classmethod
    def of(cls, frame: np.ndarray) -> _Look:
        grey = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), (256, 256), interpolation=cv2.INTER_AREA)
        thumbnail = cv2.resize(grey, (64, 64), interpolation=cv2.INTER_AREA)
        # High enough for a small field on a black screen, and low enough to miss a line of text.
        brightness = float(np.percentile(thumbnail, 95))
        return cls(thumbnail, brightness, float(np.abs(cv2.Laplacian(grey, cv2.CV_32F)).mean()) / max(brightness, 1))


def _faults(looks: Sequence[_Look]) -> Iterator[str | None]:
    """Why each frame is dropped, judged against its own recording, since devices differ widely."""
    dark_below = np.clip(DARK_SHARE * np.percentile([look.brightness for look in looks], 90), BLACK, DARK)
    details = [look.detail for look in looks if look.brightness >= dark_below]
    blurred_below = BLURRED_SHARE * np.percentile(details or [0], 90)
    last = None
    for look in looks:
        if look.brightness < dark_below:
            yield "dark"
        elif look.detail < blurred_below:
            yield "blurred"
        elif last is not None and np.percentile(cv2.absdiff(look.thumbnail, last), 99) <= SAME_WITHIN:
            yield "repeated"
        else:
            last = look.thumbnail
            yield None
