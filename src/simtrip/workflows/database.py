"""A SQLite file for what people enter: what a transaction wrote is on the disk when it ends."""

import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from simtrip.errors import UserError


class Database:
    """Opens `path`, or creates it. Threads may share it.

    `kind` names the file for people, such as "label store", and tells it from other SQLite files.
    `formats[n]` is the SQL that turns format n into n + 1: add to the list, and never edit what has shipped.
    """

    def __init__(self, path: Path, kind: str, formats: Sequence[str]) -> None:
        self.path, self.kind, self._lock = path, kind, threading.Lock()
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            self._connection.row_factory = sqlite3.Row
            try:
                # The default journal keeps everything in the one file, so a copy of it is a whole backup.
                self._connection.executescript("PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON")
                self._upgrade(formats)
            except BaseException:
                self.close()
                raise

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """`with database.transaction() as sql: sql.execute(...)` writes all of the block, or none."""
        with self._lock, self._explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield self._connection

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        """Reads, outside a transaction."""
        with self._lock, self._explained():
            return self._connection.execute(query, values).fetchall()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _upgrade(self, formats: Sequence[str]) -> None:
        mark = zlib.crc32(self.kind.encode()) >> 1
        found, version = (self.rows(f"PRAGMA {name}")[0][0] for name in ("application_id", "user_version"))
        if found != mark and self.rows("SELECT 1 FROM sqlite_master"):
            raise UserError(f"{self.path} is not a {self.kind}. Move it away, or give another path.")
        if version > len(formats):
            raise UserError(
                f"{self.path} is a {self.kind} of format {version}, and this simtrip reads up to format "
                f"{len(formats)}. Upgrade with `pip install --upgrade simtrip`."
            )
        for number, script in enumerate(formats[version:], version + 1):
            self._connection.executescript(
                f"BEGIN IMMEDIATE; {script}; PRAGMA application_id = {mark}; PRAGMA user_version = {number}; COMMIT"
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.IntegrityError, sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"The {self.kind} {self.path} cannot be used ({error}). "
                "Check that its disk has room and can be written, or restore the file from a copy."
            ) from error
