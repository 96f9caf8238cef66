"""The labels that people enter: a log of actions that only grows, so that nothing is ever written over."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_data_path

from simtrip.data.pixels import short_hash
from simtrip.workflows.database import Database

FORMATS = [
    """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE classes (position INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
    CREATE TABLE actions (
        id INTEGER PRIMARY KEY,
        time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        undone INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE answers (
        action INTEGER NOT NULL REFERENCES actions,
        path TEXT NOT NULL,
        digest TEXT NOT NULL,
        label TEXT,
        origin TEXT NOT NULL
    )
    """
]
DIGESTED_BYTES = 1 << 16


class File(NamedTuple):
    path: str
    digest: str


class Answer(NamedTuple):
    label: str | None
    origin: str


class LabelStore:
    def __init__(self, path: Path) -> None:
        self.database = Database(path, "label store", FORMATS)

    def remembered(self, name: str, value: str | None) -> str | None:
        """`value`, which is kept; or if there is none, the last one kept."""
        with self.database.transaction() as sql:
            if value is not None:
                sql.execute("REPLACE INTO settings VALUES (?, ?)", (name, value))
            return next((row[0] for row in sql.execute("SELECT value FROM settings WHERE name = ?", (name,))), None)

    def classes(self) -> list[str]:
        return [row["name"] for row in self.database.rows("SELECT name FROM classes ORDER BY position")]

    def add_class(self, name: str) -> None:
        with self.database.transaction() as sql:
            sql.execute("INSERT OR IGNORE INTO classes (name) VALUES (?)", (name,))

    def rename_class(self, old: str, new: str) -> None:
        with self.database.transaction() as sql:
            sql.execute("UPDATE OR REPLACE classes SET name = ? WHERE name = ?", (new, old))
            sql.execute("UPDATE answers SET label = ? WHERE label = ?", (new, old))

    def remove_class(self, name: str) -> None:
        with self.database.transaction() as sql:
            sql.execute("DELETE FROM classes WHERE name = ?", (name,))

    def answers(self) -> list[tuple[File, Answer]]:
        """Those that stand, the oldest first."""
        rows = self.database.rows(
            "SELECT path, digest, label, origin FROM answers JOIN actions ON action = id "
            "WHERE NOT undone ORDER BY answers.rowid"
        )
        return [(File(*row[:2]), Answer(*row[2:])) for row in rows]

    def record(self, files: Sequence[File], answer: Answer) -> None:
        with self.database.transaction() as sql:
            action = sql.execute("INSERT INTO actions DEFAULT VALUES").lastrowid
            sql.executemany("INSERT INTO answers VALUES (?, ?, ?, ?, ?)", ((action, *file, *answer) for file in files))

    def can_undo(self) -> bool:
        return bool(self.database.rows("SELECT 1 FROM actions WHERE NOT undone LIMIT 1"))

    def undo(self) -> list[File]:
        """Takes back the last action that stands. Returns its files."""
        with self.database.transaction() as sql:
            (action,) = sql.execute("SELECT max(id) FROM actions WHERE NOT undone").fetchone()
            sql.execute("UPDATE actions SET undone = 1 WHERE id = ?", (action,))
            return [File(*row) for row in sql.execute("SELECT path, digest FROM answers WHERE action = ?", (action,))]


def digest(path: Path) -> str:
    """Knows a file under another name, by its size and its middle, where an image's content is."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - DIGESTED_BYTES) // 2)
        return short_hash(size.to_bytes(8) + file.read(DIGESTED_BYTES)).hex()


def default_folder(images: Path) -> Path:
    """Hidden among the images, so that it moves with them; or, if they are read-only, in the user's data folder."""
    inside, elsewhere = images / ".simtrip", user_data_path("simtrip") / short_hash(os.fsencode(images.resolve())).hex()
    return inside if inside.exists() or (os.access(images, os.W_OK) and not elsewhere.exists()) else elsewhere
