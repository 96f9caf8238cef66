"""A run's folder. Work goes on in a hidden folder inside it, so a finished run stays whole until it is replaced."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from simtrip.errors import UserError, some
from simtrip.files import replacing, write_text
from simtrip.progress import log
from simtrip.recipes.loading import as_requested, as_toml, load_recipe, unset_values
from simtrip.recipes.settings import Recipe
from simtrip.training.hardware import explaining_lack_of_memory
from simtrip.training.ranks import rank

RECIPE, METRICS = "recipe.toml", "metrics.json"
FILES = (
    RECIPE,
    *(f"{name}.safetensors" for name in ("model", "encoder", "seen")),
    *(f"{name}.csv" for name in ("scored", "predictions", "curves")),
    "report.html",
    METRICS,  # Last, because it marks the run as finished.
)
SMALLER_BATCH = "Lower pretrain.batch or classifier.batch with --set, and add --overwrite."


class Digests(NamedTuple):
    """What checkpoints depend on."""

    images: str
    labels: str
    pretraining: str


class RunFolder:
    def __init__(self, out: Path, overwrite: bool) -> None:
        self.out, self.overwrite = out, overwrite
        self.work = out / ".unfinished"
        self.checkpoints = self.work / "classifier"
        if out.exists() and not out.is_dir():
            raise UserError(f"{out} is a file. --out names a folder for the run.")
        taken = [name for name in FILES if (out / name).exists()]
        if not overwrite and METRICS in taken:
            raise UserError(f"{out} holds a finished run. Choose another --out, or add --overwrite to replace it.")
        if not overwrite and taken and not self.work.exists():
            raise UserError(f"{out} already holds {some(taken)}. Choose another --out, or add --overwrite.")

    def resumed(self, request: dict[str, Any]) -> Recipe | None:
        """The plan of an unfinished run that was asked for in the same words, or by its own `recipe.toml`."""
        if not (self.work / "request.json").exists():
            return None
        plan = load_recipe(self.work / RECIPE)
        asked, planned = json.loads(json.dumps(request)), as_requested(plan) | {"--time": None}
        # A setting that is newer than the run had its default, and nothing else that is newer can have changed.
        before = asked | unset_values() | self._noted()["request"]
        changes = [f"{key} was {before[key]} and is now {now}" for key, now in asked.items() if before[key] != now]
        if not changes or asked.items() <= (before | planned).items():
            return plan
        self._refuse(some(changes))
        return None

    def begin(self, request: dict[str, Any], plan: Recipe, resuming: bool, digests: Digests) -> None:
        before = Digests(*self._noted()["digests"]) if (self.work / "request.json").exists() else None
        if resuming and before and before.images != digests.images:
            self._refuse("its training images have changed")
        if rank():
            return
        if resuming and before == digests:
            log.info("Going on with the unfinished run in %s.", self.out)
        elif before and before.pretraining == digests.pretraining:
            log.info("The labels, settings or version have changed. The pretraining is kept; the rest starts again.")
            shutil.rmtree(self.checkpoints, ignore_errors=True)
        else:
            shutil.rmtree(self.work, ignore_errors=True)
        write_text(self.work / RECIPE, as_toml(plan))
        write_text(self.work / "request.json", json.dumps({"request": request, "digests": digests}))
        if not (self.out / METRICS).exists():
            write_text(self.out / RECIPE, as_toml(plan))

    def finish(self, metrics: dict[str, Any]) -> None:
        write_text(self.work / METRICS, json.dumps(metrics, indent=2, ensure_ascii=False, allow_nan=False))
        # Copied beside their places first, so that a full disk leaves the old run as it was.
        written = [name for name in FILES if (self.work / name).exists()]
        with ExitStack() as renaming:
            for name in reversed(written):
                shutil.copyfile(self.work / name, renaming.enter_context(replacing(self.out / name)))
            for name in [METRICS, *(name for name in FILES if name not in written)]:
                (self.out / name).unlink(missing_ok=True)
        shutil.rmtree(self.work)

    def _noted(self) -> dict[str, Any]:
        return dict(json.loads((self.work / "request.json").read_text(encoding="utf-8")))

    def _refuse(self, difference: str) -> None:
        if not self.overwrite:
            raise UserError(
                f"{self.out} holds an unfinished run, and {difference}. "
                "Repeat its command to go on, or add --overwrite to start again."
            )


@contextmanager
def open_run(out: str | Path, overwrite: bool) -> Iterator[RunFolder]:
    """The folder, for this command alone."""
    run = RunFolder(Path(out).expanduser(), overwrite)
    is_new, lock = not run.out.exists(), FileLock(run.out / ".lock", timeout=0)
    run.out.mkdir(parents=True, exist_ok=True)
    try:
        with nullcontext() if rank() else lock, explaining_lack_of_memory(SMALLER_BATCH):
            yield run
    except Timeout:
        is_new = False
        raise UserError(f"Another command is writing {out}. Wait for it, or choose another --out.") from None
    finally:
        if is_new and not rank() and {file.name for file in run.out.iterdir()} <= {".lock"}:
            shutil.rmtree(run.out)  # Refused input leaves nothing behind.
