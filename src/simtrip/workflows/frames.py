"""`frames`: recordings as a folder of images, with a table that keeps each recording as a group."""

from pathlib import Path
from typing import Any

from simtrip.data.preprocessing import Crop
from simtrip.data.video import Recording, extract_frames
from simtrip.errors import UserError
from simtrip.workflows.label_sheet import LabelSheet

TABLE = "labels.csv"


def frames(videos: Any, *, out: str | Path, per_second: float = 1.0, crop: Crop | None = None) -> list[Recording]:
    """`videos` are files or folders. `out/labels.csv` gets a row for each new frame, and keeps those that it has."""
    folder = Path(out).expanduser()
    given = [Path(video).expanduser() for video in ([videos] if isinstance(videos, str | Path) else videos)]
    labelled = {row["path"].partition("/")[0] for row in _sheet(folder).rows if row.get("label")}
    recordings = extract_frames(given, folder, per_second=per_second, crop=crop, labelled=labelled)
    if all(recording.unreadable for recording in recordings):
        raise UserError(f"No recording could be read. {recordings[0].video}: {recordings[0].unreadable}.")
    sheet = _sheet(folder)  # Again, for labels that were typed meanwhile.
    sheet.require("path", "label", "group")
    listed = {row["path"] for row in sheet.rows}
    for recording in recordings:
        for name in (frame.relative_to(folder).as_posix() for frame in recording.frames):
            if name not in listed:
                sheet.add({"path": name, "group": recording.name})
    sheet.save()
    return recordings


def _sheet(folder: Path) -> LabelSheet:
    sheet = LabelSheet(folder / TABLE)
    sheet.take_own()
    return sheet
