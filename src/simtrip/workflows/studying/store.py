"""`study.sqlite`: a reader study's images, readers and answers. The clock is kept here, not in a browser."""

import json
import secrets
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, Self

from simtrip.data.preprocessing import Preprocessing
from simtrip.errors import UserError
from simtrip.recipes.settings import Settings
from simtrip.workflows.database import Database

FILE = "study.sqlite"
FORMATS = [
    """
    CREATE TABLE design (json TEXT NOT NULL);
    CREATE TABLE images (id INTEGER PRIMARY KEY, is_case INTEGER NOT NULL, name TEXT NOT NULL, label TEXT NOT NULL,
        unit INTEGER NOT NULL, content BLOB NOT NULL);
    CREATE TABLE readers (name TEXT PRIMARY KEY, token TEXT NOT NULL UNIQUE, sequence TEXT NOT NULL, started REAL);
    CREATE TABLE answers (reader TEXT REFERENCES readers, position INTEGER, label TEXT NOT NULL, at REAL NOT NULL,
        PRIMARY KEY (reader, position));
    CREATE TABLE predictions (model TEXT, image INTEGER REFERENCES images, label TEXT NOT NULL, seen INTEGER NOT NULL,
        PRIMARY KEY (model, image))
    """
]


class Design(Settings):
    classes: tuple[str, ...]
    ordered: bool
    minutes: float
    preprocessing: Preprocessing
    unit: str | None


@dataclass(frozen=True)
class Reader:
    name: str
    token: str
    sequence: list[int]
    """The cases, in this reader's own order."""
    started: float | None


class Study:
    def __init__(self, file: Path) -> None:
        self.database = Database(file, "reader study", FORMATS)

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        if not (file := Path(folder).expanduser() / FILE).is_file():
            raise UserError(f"There is no study in {folder}. Give the folder that `simtrip study create --out` wrote.")
        return cls(file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.database.close()

    @property
    def design(self) -> Design:
        return Design.model_validate_json(self.database.rows("SELECT json FROM design")[0][0])

    def images(self, *, cases: bool) -> list[sqlite3.Row]:
        """The cases, or else the reference images."""
        return self.database.rows("SELECT id, name, label, unit FROM images WHERE is_case = ? ORDER BY id", cases)

    def content(self, image: int) -> bytes:
        return bytes(self.database.rows("SELECT content FROM images WHERE id = ?", image)[0][0])

    def add_readers(self, names: Sequence[str]) -> None:
        """The order follows from the secret token, so a position says nothing of a case."""
        cases = [row["id"] for row in self.images(cases=True)]
        with self.database.transaction() as sql:
            for name in names:
                token = secrets.token_urlsafe(18)
                sequence = json.dumps(Random(token).sample(cases, len(cases)))
                sql.execute("INSERT INTO readers VALUES (?, ?, ?, NULL)", (name, token, sequence))

    def readers(self) -> list[Reader]:
        return list(map(_reader, self.database.rows("SELECT * FROM readers ORDER BY rowid")))

    def reader(self, token: str) -> Reader | None:
        return next(map(_reader, self.database.rows("SELECT * FROM readers WHERE token = ?", token)), None)

    def answers(self, reader: Reader) -> list[sqlite3.Row]:
        return self.database.rows("SELECT label, at FROM answers WHERE reader = ? ORDER BY position", reader.name)

    def progress(self, reader: Reader) -> dict[str, Any]:
        """All that a reader may know of their own reading."""
        position, left = len(self.answers(reader)), self._seconds_left(reader)
        ended = "finished" if position == len(reader.sequence) else "timed out" if left == 0 else "reading"
        stage = "waiting" if reader.started is None else ended
        return {"stage": stage, "position": position, "total": len(reader.sequence), "seconds_left": left}

    def start(self, reader: Reader) -> None:
        with self.database.transaction() as sql:
            sql.execute("UPDATE readers SET started = ? WHERE name = ? AND started IS NULL", (time.time(), reader.name))

    def answer(self, reader: Reader, position: int, label: str) -> None:
        """On the disk when this returns. The same answer may come twice, as after a lost reply."""
        if label not in self.design.classes:
            raise UserError("That is not one of the study's classes. Reload the page.")
        in_time = reader.started is not None and self._seconds_left(reader) > 0
        with self.database.transaction() as sql:
            query = "SELECT label FROM answers WHERE reader = ? ORDER BY position"
            given = [row[0] for row in sql.execute(query, (reader.name,))]
            if 0 <= position < len(given) and given[position] == label:
                return
            if not position == len(given) < len(reader.sequence):
                raise UserError("That is not the image that is due; it may have been answered in another window.")
            if not in_time:
                raise UserError("The clock is not running, so this answer does not count.")
            sql.execute("INSERT INTO answers VALUES (?, ?, ?, ?)", (reader.name, position, label, time.time()))

    def _seconds_left(self, reader: Reader) -> float:
        return max(0, 60 * self.design.minutes - (0 if reader.started is None else time.time() - reader.started))


def _reader(row: sqlite3.Row) -> Reader:
    return Reader(row["name"], row["token"], json.loads(row["sequence"]), row["started"])
