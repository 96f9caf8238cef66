"""A folder's labels: those of its table or subfolders, and over them those entered in the app."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from simtrip.data.collection import Collection, gather
from simtrip.data.origins import CONFIRMED, ORIGIN, origin_column, origin_of
from simtrip.data.sample import Sample
from simtrip.data.spelling import fold, match_classes, printable, tidy
from simtrip.data.tables import write_table
from simtrip.errors import UserError, some
from simtrip.workflows.labelling.store import Answer, File, LabelStore, default_folder, digest

SKIPPED, UNANSWERED = Answer(None, "skipped"), Answer(None, "")
LONGEST_NAME = 80


class LabelBook:
    """Images go by their sample's name. For one thread at a time, and one process."""

    def __init__(
        self, images: Path, table: Path | None = None, group_from: str | None = None, folder: Path | None = None
    ) -> None:
        if not images.is_dir():
            raise UserError(f"There is no folder {images}. Give --images the folder that holds the images.")
        self.images, self.folder = images.absolute(), (folder or default_folder(images)).absolute()
        self.notes: list[str] = []
        with ExitStack() as opening:
            self.store = LabelStore(self.folder / "labels.sqlite")
            opening.callback(self.store.database.close)
            try:
                opening.enter_context(FileLock(self.folder / ".lock", timeout=0, thread_local=False))
            except Timeout:
                raise UserError(f"Another `simtrip serve` is labelling {images}. Use its page, or stop it.") from None
            self.collection = self._gather(table, group_from)
            self.samples = {sample.name: sample for sample in self.collection.train}
            self._given = self._given_answers()
            self._names = {file: self._find(file) for file in dict(self.store.answers())}
            self._replay()
            self._note_differences()
            self.close = opening.pop_all().close

    def counts(self) -> dict[str, int]:
        """Each class, in the order of its key, with its number of labels."""
        counts = Counter(answer.label for answer in self.answers.values())
        return {name: counts[name] for name in self.classes}

    def record(self, names: Sequence[str], answer: Answer) -> None:
        if answer.label is not None and answer.label not in self.classes:
            raise UserError(f"There is no class {answer.label!r}. Reload the page, or add the class.")
        try:
            files = {File(printable(name), digest(self.images / name)): name for name in names}
        except OSError as error:
            raise UserError(f"{error.filename} has moved or cannot be read. Start the server again.") from error
        if files:
            self.store.record(list(files), answer)
            self._names.update(files)
            self.answers.update(dict.fromkeys(names, answer))

    def undo(self) -> list[str]:
        files = self.store.undo()
        self._replay()
        return [name for file in files if (name := self._names[file])]

    def add_class(self, name: str) -> None:
        self.store.add_class(self._new_name(name))
        self._replay()

    def rename_class(self, old: str, new: str) -> None:
        if any(answer.label == old for answer in self._given.values()):
            raise UserError(f"The class {old!r} comes from the table or the folders. Rename it there.")
        self.store.rename_class(old, self._new_name(new, old))
        self._replay()

    def remove_class(self, name: str) -> None:
        if self.counts().get(name):
            raise UserError(f"Images are labelled {name!r}. Give them another class first.")
        self.store.remove_class(name)
        self._replay()

    def table(self) -> tuple[list[str], list[list[object]]]:
        """The header and rows that `fit` reads, with the groups, the test split and the user's other columns."""
        train, test, unused = self.collection.train, self.collection.test, self.collection.unused
        origins = origin_column(sample.columns for sample in train + test + unused)
        others = sorted({key for sample in train + test + unused for key in sample.columns} - {origins, "split"})

        def row(sample: Sample, answer: Answer, split: str) -> list[object]:
            group = None if sample.group in self.collection.header_ids else sample.group  # `fit` reads those itself.
            origin = answer.label and answer.origin
            return [sample.name, answer.label, group, split, origin, *map(sample.columns.get, others)]

        rows = [row(sample, self.answers.get(sample.name, UNANSWERED), "train") for sample in train]
        rows += [row(sample, Answer(sample.label, ""), "test") for sample in test]
        rows += [row(sample, Answer(sample.label, ""), "val") for sample in unused]
        return ["path", "label", "group", "split", origins, *others], rows

    def _gather(self, table: Path | None, group_from: str | None) -> Collection:
        """A later start keeps the table and the grouping, or patients and test images would slip into training."""
        if not table and (last := self.store.remembered("table", None)):
            table = self.images / last
            if not table.exists():
                raise UserError(f"These images were last opened with {table}, which has gone. Give it with --labels.")
            self.notes.append(f"The table {table.name} is in use, as it was last time.")
        collection = gather(self.images, table, group_from=group_from or self.store.remembered("group_from", None))
        if collection.by_group:
            raise UserError(f"{table} labels whole groups, and the app labels images. Give it a `path` column.")
        if not collection.train:
            raise UserError("Every image is a test image, and those are only scored. Give a folder of others.")
        if table:
            inside = table.absolute().is_relative_to(self.images)
            self.store.remembered(
                "table", str(table.absolute().relative_to(self.images) if inside else table.resolve())
            )
        self.store.remembered("group_from", group_from)
        self._from_folders = table is None
        return collection

    def _given_answers(self) -> dict[str, Answer]:
        train = self.collection.train
        if self._from_folders and len({sample.label for sample in train}) == 1:
            return {}  # A subfolder that holds every image is not a class.
        return {s.name: Answer(s.label, origin_of(s.columns)) for s in train if s.label}

    def _find(self, file: File) -> str | None:
        """The present name of a file that was labelled."""
        with suppress(OSError):
            if file.path in self.samples and digest(self.images / file.path) == file.digest:
                return file.path
        alike = self._by_digest.get(file.digest, [])
        named = [name for name in alike if Path(name).name == Path(file.path).name] or alike
        return named[0] if len(named) == 1 else None

    @cached_property
    def _by_digest(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in self.samples:
            with suppress(OSError):
                found[digest(self.images / name)].append(name)
        return found

    def _replay(self) -> None:
        entered = {name: answer for file, answer in self.store.answers() if (name := self._names[file])}
        # A skip never hides a label that the table has gained since.
        answers = entered | self._given | {name: answer for name, answer in entered.items() if answer.label}
        added = self.store.classes()
        used = sorted({answer.label for answer in answers.values() if answer.label})
        self.classes = list(dict.fromkeys([*added, *filter(None, match_classes(used, added))]))
        labels = match_classes([answer.label for answer in answers.values()], self.classes)
        self.answers = {name: Answer(label, answers[name].origin) for name, label in zip(answers, labels, strict=True)}

    def _note_differences(self) -> None:
        overruled = [
            n for n, given in self._given.items() if fold(given.label or "") != fold(self.answers[n].label or "")
        ]
        if overruled:
            self.notes.append(
                f"Where the table or the folders disagree with a label entered here, the one entered here stands "
                f"({len(overruled):,}): {some(overruled, 3)}."
            )
        latest = dict(self.store.answers())
        if lost := [[file.path, *answer] for file, answer in latest.items() if answer.label and not self._names[file]]:
            write_table(self.folder / "set-aside.csv", ["path", "label", ORIGIN], lost)
            self.notes.append(
                f"Labels whose image is missing, changed or now a test image are kept but not used ({len(lost):,}). "
                f"They are listed in {self.folder / 'set-aside.csv'}."
            )

    def _new_name(self, typed: str, replaced: str | None = None) -> str:
        name = tidy(typed)
        if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
            raise UserError(f"Give the class a name of 1 to {LONGEST_NAME} printable characters.")
        if fold(name) in (fold(other) for other in self.classes if other != replaced):
            raise UserError(f"There is already a class {name!r}. Give another name.")
        return name


def is_confirmed(answer: Answer) -> bool:
    return fold(answer.origin) == fold(CONFIRMED)
