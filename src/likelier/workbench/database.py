"""The SQLite file that holds the projects, their answers and their labels."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import RLock

from filelock import FileLock, Timeout

from likelier.errors import LikelierError

VERSION = 1
FILE = "workbench.sqlite"

_DISK_FAULTS = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
}
_SCHEMA = f"""
BEGIN;
CREATE TABLE projects (id INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);
CREATE TABLE fits (
    project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    number INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (project, number)
);
CREATE TABLE rows (
    project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    row INTEGER NOT NULL,       -- Counted from 0.
    place INTEGER NOT NULL,     -- In a random order, drawn once.
    held INTEGER NOT NULL,      -- Kept for the random sample, and never learned from.
    repeated INTEGER NOT NULL,  -- A row with an earlier place has the same state.
    reviewed INTEGER NOT NULL,  -- Every question has a label, or was skipped.
    answered INTEGER NOT NULL DEFAULT 0,
    certainty REAL,             -- The lowest of the answers' probabilities.
    flagged INTEGER,            -- An error bound asks for a review.
    error TEXT,                 -- Why there are no answers.
    answers TEXT,               -- JSON: each question's choice, probabilities and review flag.
    state TEXT,                 -- JSON, or NULL for a row with nothing to read.
    PRIMARY KEY (project, row)
);
CREATE INDEX rows_to_answer ON rows (project, answered, place);
CREATE INDEX rows_to_sample ON rows (project, held, reviewed, place);
CREATE INDEX rows_by_certainty ON rows (project, reviewed, certainty, held, repeated, flagged);
CREATE INDEX rows_that_failed ON rows (project, row) WHERE error NOT NULL;
CREATE TABLE labels (
    project INTEGER NOT NULL,
    row INTEGER NOT NULL,
    question TEXT NOT NULL,
    option TEXT,                -- NULL if the reviewer could not tell.
    given TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    PRIMARY KEY (project, row, question),
    FOREIGN KEY (project, row) REFERENCES rows ON DELETE CASCADE
);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Database:
    """Opened on first use, so that a server which only answers requests writes nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._connection: sqlite3.Connection | None = None
        self._lock, self._opened = RLock(), ExitStack()

    @property
    def exists(self) -> bool:
        return (self.folder / FILE).exists()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """What the block wrote is on the disk when it ends. Any thread may call this."""
        with self._lock:
            self._connection = self._connection or self._open()
            try:
                with self._connection:
                    yield self._connection
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DISK_FAULTS:
                    raise
                raise LikelierError(
                    f"Cannot use {self.folder / FILE}: {error}. Check the disk, and try again."
                ) from None

    def close(self) -> None:
        with self._lock:
            self._opened.close()
            self._connection = None

    def _open(self) -> sqlite3.Connection:
        path, remedy = self.folder / FILE, "Start the server with another --workbench-dir."
        with ExitStack() as opened:
            try:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                opened.enter_context(FileLock(self.folder / "lock", 0, thread_local=False))
                connection = sqlite3.connect(path, check_same_thread=False)
                opened.callback(connection.close)
                (version,) = connection.execute("PRAGMA user_version").fetchone()
                if version > VERSION:
                    raise LikelierError(
                        f"{path} has format {version}, and this version of Likelier reads up to "
                        f"{VERSION}. Upgrade Likelier."
                    )
                connection.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                    "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
                )
                if version == 0:
                    connection.executescript(_SCHEMA)
            except Timeout:
                raise LikelierError(f"Another server is using {self.folder}. {remedy}") from None
            except (OSError, sqlite3.Error) as error:
                cause = getattr(error, "strerror", None) or error
                raise LikelierError(f"Cannot open {path}: {cause}. {remedy}") from None
            self._opened = opened.pop_all()
        connection.row_factory = sqlite3.Row
        connection.create_function("casefold", 1, lambda text: text and text.casefold())
        return connection
