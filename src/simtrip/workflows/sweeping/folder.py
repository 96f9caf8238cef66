"""A sweep's folder: what was asked for, the plans, and every finished fit."""

import json
import shutil
from pathlib import Path
from typing import Any

from simtrip.errors import UserError, some
from simtrip.files import write_text
from simtrip.tensors import FORMAT_VERSION

STATE = "sweep.json"
FILES = (STATE, "results.csv", "results.md", "accuracy.svg")
FOLDERS = ("draws", "pretrained", ".fitting")


class SweepFolder:
    def __init__(self, out: Path, overwrite: bool) -> None:
        self.out, self.overwrite = out, overwrite
        self.draws, self.pretrained, self.work = (out / name for name in FOLDERS)
        state: dict[str, Any] = {}
        if not overwrite and (out / STATE).exists():
            state = json.loads((out / STATE).read_text(encoding="utf-8"))
            if state["format_version"] > FORMAT_VERSION:
                raise UserError(f"{out} has the newer format {state['format_version']}. Upgrade simtrip to open it.")
        elif not overwrite and (taken := [name for name in FILES + FOLDERS if (out / name).exists()]):
            raise UserError(f"{out} already holds {some(taken)}. Choose another --out, or add --overwrite.")
        self.request: dict[str, Any] = state.get("request", {})
        self.plans: dict[str, dict[str, Any]] = state.get("plans", {})
        """Each arm's recipe as it runs."""
        self.fits: list[dict[str, Any]] = state.get("fits", [])

    def ask(self, request: dict[str, Any]) -> None:
        """New arms and draws may join a sweep, and the rest may not change. A key that starts with # has a digest."""
        asked, before = json.loads(json.dumps(request)), self.request
        differing = [key for key in asked if key in before and before[key] != asked[key]]
        if differing:
            told = [
                f"{k} was {before[k]} and is now {asked[k]}" if k[0] != "#" else f"{k[1:]} changed" for k in differing
            ]
            raise UserError(
                f"{self.out} holds another sweep: {some(told)}. "
                "Repeat its command to go on, choose another --out, or add --overwrite to start again."
            )
        self.request = before | asked

    def begin(self) -> None:
        if self.overwrite:
            for name in FILES:
                (self.out / name).unlink(missing_ok=True)
            for name in FOLDERS:
                shutil.rmtree(self.out / name, ignore_errors=True)
        self.save()

    def has(self, arm: str, share: float, draw: int) -> bool:
        return any((fit["arm"], fit["share"], fit["draw"]) == (arm, share, draw) for fit in self.fits)

    def save(self) -> None:
        state = {"format_version": FORMAT_VERSION, "request": self.request, "plans": self.plans, "fits": self.fits}
        write_text(self.out / STATE, json.dumps(state, indent=1, ensure_ascii=False))
