"""What the web app works on: a model, a folder to label, or both."""

import json
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simtrip.data.preprocessing import Crop
from simtrip.errors import UserError
from simtrip.model.pretrained import load_pretrained
from simtrip.model.storage import MODEL
from simtrip.progress import log
from simtrip.recipes.loading import Changes
from simtrip.training.plan import parse_time
from simtrip.workflows.fitting.options import Options
from simtrip.workflows.fitting.training import WHOLE
from simtrip.workflows.labelling.book import LabelBook
from simtrip.workflows.labelling.exploring import Exploring
from simtrip.workflows.labelling.full_fit import FullFit
from simtrip.workflows.labelling.loop import Labelling
from simtrip.workflows.looking.embed import embed_samples
from simtrip.workflows.model import Model, load


@dataclass(frozen=True)
class Desk:
    """All that needs a folder of images."""

    labelling: Labelling
    exploring: Exploring
    fitting: FullFit


class Workbench:
    def __init__(self, model: Model | None, desk: Desk | None, device: str) -> None:
        self.desk, self._model, self._device, self._lock = desk, model, device, threading.Lock()
        self._last_fit = desk.fitting.latest() if desk and model else None

    def model(self) -> Model | None:
        """The one that was given, until a full fit finishes; or else the folder's newest."""
        with self._lock:
            if self.desk and (run := self.desk.fitting.latest()) and run != self._last_fit:
                self._model, self._last_fit = load(run, self._device), run
            return self._model


@contextmanager
def open_workbench(
    run: str | Path | None = None,
    images: str | Path | None = None,
    labels: str | Path | None = None,
    *,
    group_from: str | None = None,
    store: str | Path | None = None,
    device: str = "auto",
    recipe: str | Path | None = None,
    settings: Changes = (),
    time: str | float | None = None,
) -> Iterator[Workbench]:
    """With `images`, `run` may be a pretraining run. Its encoder and crop serve labelling and the full fit."""
    run, images, labels, store = map(_path, (run, images, labels, store))
    if not images:
        if labels or not run:
            raise UserError("Give a RUN to predict with, or --images FOLDER to label. --labels needs --images.")
        yield Workbench(load(run, device), None, device)
        return
    options = Options(recipe, settings, time, device=device, from_run=run)
    crop, flags = _asked_crop(options, run), _flags(options)
    model = load(run, device) if run and (run / MODEL).exists() else None
    with ExitStack() as stack:
        book = stack.enter_context(closing(LabelBook(images, labels, group_from, store)))
        for name in model.classes if model and not book.classes else ():
            book.add_class(name)
        embedded = embed_samples(book.collection.train, run, device, crop)
        labelling = stack.enter_context(closing(Labelling(book, embedded)))
        if crop := embedded.preprocessing.crop:
            flags.append(f"--crop={','.join(map(str, crop))}")
        fitting = FullFit(labelling, flags)
        stack.callback(fitting.stop)
        log.info("\n".join([*book.collection.notes, *book.notes, f"Labels are saved in {book.store.database.path}."]))
        yield Workbench(model, Desk(labelling, Exploring(labelling, model), fitting), device)


def _path(given: str | Path | None) -> Path | None:
    return Path(given).expanduser() if given else None


def _asked_crop(options: Options, run: Path | None) -> Crop | None:
    """None leaves the run's own. Bad options are refused here, rather than after an hour of labelling."""
    crop = options.resolve(load_pretrained(run).recipe if run else None)[0].images.crop
    return None if crop == WHOLE or (run and "images.crop" not in options.changes()) else crop


def _flags(options: Options) -> list[str]:
    """The options of the full fit, as its command takes them."""
    named: dict[str, Any] = {"from": options.from_run, "recipe": options.recipe, "device": options.device}
    named["time"] = options.time and f"{parse_time(options.time)}s"
    changes = [f"--set={key}={json.dumps(value, ensure_ascii=False)}" for key, value in options.changes().items()]
    return [f"--{name}={value}" for name, value in named.items() if value] + changes
