"""The labelling loop: offer the most useful image, save its label, and refit in the background."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

import numpy as np

from simtrip.classify.selection import Selector
from simtrip.data.origins import CONFIRMED, RANDOM, SUGGESTED
from simtrip.data.pixels import short_hash
from simtrip.data.spelling import printable
from simtrip.errors import UserError, some
from simtrip.progress import log
from simtrip.workflows.labelling.book import SKIPPED, UNANSWERED, LabelBook, is_confirmed
from simtrip.workflows.labelling.quick_fit import QuickFit, quick_fit
from simtrip.workflows.labelling.store import Answer
from simtrip.workflows.looking.embed import Embedded

PICKED_AHEAD = 24
PROMISED = 2
"""A refit leaves this many picks in place: the one on the screen, and the one that the page has loaded."""
ONE_RANDOM_IN = 3
"""The random picks are what the estimate is made from."""
MOST_COVERING = 1000
"""The most labelled images whose surroundings the selector takes as known."""


class Labelling:
    """Images go by an ID that outlasts a restart and gives no path away. Threads may share it."""

    def __init__(self, book: LabelBook, embedded: Embedded) -> None:
        self.book, self.space, self.preprocessing = book, embedded.space, embedded.preprocessing
        self.samples = embedded.images.samples
        self.ids = [short_hash(sample.name.encode(errors="surrogatepass")).hex()[:16] for sample in self.samples]
        self._rows = {image: row for row, image in enumerate(self.ids)}
        if unreadable := list(embedded.images.skipped):
            book.notes.append(f"Files that cannot be read are left out ({len(unreadable):,}): {some(unreadable, 3)}.")
        self._units, self._families = embedded.images.units, embedded.images.families
        self._selector = Selector(self.space.features, self._families, self._units)
        # IDs are hashes, so they set aside a random part of the collection, in a random order, alike on every start.
        distinct = sorted(np.unique(self._families, return_index=True)[1].tolist(), key=self.ids.__getitem__)
        self._random = np.array(distinct[: len(distinct) // ONE_RANDOM_IN], int)
        self._lock, self._worker = threading.RLock(), ThreadPoolExecutor(1)
        self._queue: list[int] = []
        self.fitted: QuickFit | None = None
        self.refitting: Future[None] = self._worker.submit(self._refit)
        self.refitting.result()

    def row(self, image: str) -> int:
        if image not in self._rows:
            raise UserError("There is no such image. Reload the page.")
        return self._rows[image]

    def answer(self, row: int) -> Answer:
        return self.book.answers.get(self.samples[row].name, UNANSWERED)

    def answers(self) -> list[Answer]:
        with self._lock:
            return [self.answer(row) for row in range(len(self.ids))]

    def state(self) -> dict[str, Any]:
        with self._lock:
            answers, counts = self.book.answers.values(), self.book.counts()
            return {
                "images": len(self.ids),
                "classes": [{"name": name, "count": count} for name, count in counts.items()],
                "labelled": sum(counts.values()),
                "skipped": sum(answer == SKIPPED for answer in answers),
                "next": [self.ids[row] for row in self._upcoming()[:PROMISED]],
                "can_undo": self.book.store.can_undo(),
                "refitting": not self.refitting.done(),
                "estimate": self.fitted and self.fitted.estimate,
                "unit": self.book.collection.unit,
                "notes": list(map(printable, self.book.notes)),
            }

    def label(self, image: str, label: str | None) -> None:
        """The answer for an image that was judged on its own, with no guess in sight. None skips it."""
        with self._changing():
            row = self.row(image)
            origin = RANDOM if row in self._random else SUGGESTED
            self._record([row], SKIPPED if label is None else Answer(label, origin))

    def confirm(self, images: Sequence[str], label: str) -> int:
        """Labels images that were seen with a guess, or all together. Returns how many.

        Only an image given alone loses the label that it had; its origin stays, so a corrected label still grades.
        """
        with self._changing():
            rows = [self.row(image) for image in dict.fromkeys(images)]
            if len(rows) == 1 and (before := self.answer(rows[0])).label:
                return self._record(rows, Answer(label, before.origin))
            return self._record([row for row in rows if not self.answer(row).label], Answer(label, CONFIRMED))

    def undo(self) -> int:
        """Takes back the last action, and offers its image again if it was a pick. Returns how many it had."""
        with self._changing():
            before = dict(self.book.answers)
            names = self.book.undo()
            if len(names) == 1 and not is_confirmed(before[names[0]]):
                self._queue[:0] = [row for row, sample in enumerate(self.samples) if sample.name == names[0]]
            return len(names)

    def offer_skipped(self) -> None:
        with self._changing():
            self._record([row for row, answer in enumerate(self.answers()) if answer == SKIPPED], UNANSWERED)

    def change_class(self, old: str | None, new: str | None) -> None:
        """Adds a class if there is no `old`, removes one if there is no `new`, and otherwise renames it."""
        with self._changing():
            if old is None:
                self.book.add_class(new or "")
            elif new is None:
                self.book.remove_class(old)
            else:
                self.book.rename_class(old, new)

    def guesses(self, label: str, count: int) -> list[str]:
        """The unlabelled images that are most surely of this class."""
        self.refitting.result()
        if not (fitted := self.fitted) or label not in fitted.classes:
            return []
        column = fitted.classes.index(label)
        rows = np.flatnonzero(fitted.probabilities.argmax(1) == column)
        surest = rows[np.argsort(-fitted.probabilities[rows, column])]
        return list(islice((self.ids[row] for row in surest if self.answer(row) == UNANSWERED), count))

    def table(self) -> tuple[list[str], list[list[object]]]:
        with self._lock:
            return self.book.table()

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            yield
            if self.refitting.running() or self.refitting.done():  # One that is still waiting will see this change.
                self.refitting = self._worker.submit(self._refit)

    def _record(self, rows: Sequence[int], answer: Answer) -> int:
        self.book.record([self.samples[row].name for row in rows], answer)
        return len(rows)

    def _upcoming(self) -> list[int]:
        self._queue = self._open(self._queue) or self._pick(self.answers())
        return self._queue

    def _open(self, rows: Sequence[int]) -> list[int]:
        return [row for row in dict.fromkeys(rows) if self.answer(row) == UNANSWERED]

    def _refit(self) -> None:
        answers = self.answers()
        try:
            self.fitted = quick_fit(self.space, answers, self._units)
        except Exception as error:  # Labelling goes on, but with no stale estimate.
            log.error("The quick classifier failed: %r", error)
            self.fitted = None
        with self._lock:
            answers, promised = self.answers(), self._open(self._queue)[:PROMISED]
        picks = self._pick(answers, promised)
        with self._lock:
            self._queue = self._open(self._queue)[:PROMISED] + picks

    def _pick(self, answers: Sequence[Answer], promised: Sequence[int] = ()) -> list[int]:
        taken = np.array([*promised, *np.flatnonzero([answer != UNANSWERED for answer in answers])], int)
        labelled = np.random.default_rng(0).permutation(np.flatnonzero([bool(answer.label) for answer in answers]))
        # The selector is blind to the random picks: if it steered clear of them, they would be unduly hard.
        covering = np.array([*promised, *labelled], int)
        covering = covering[~np.isin(covering, self._random)][:MOST_COVERING]
        probabilities = fitted.probabilities if (fitted := self.fitted) else None
        useful = self._selector.picks(covering, probabilities, np.union1d(taken, self._random))
        drawn = iter(self._random[~np.isin(self._families[self._random], self._families[taken])].tolist())
        start = len(promised) + sum(answer == SKIPPED or answer.origin in (SUGGESTED, RANDOM) for answer in answers)
        turns = (
            chain(useful, drawn) if (start + turn) % ONE_RANDOM_IN else chain(drawn, useful)
            for turn in range(1, PICKED_AHEAD + 1)
        )
        return [row for turn in turns for row in islice(turn, 1)]
