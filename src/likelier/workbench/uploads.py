"""An uploaded file, read as a table."""

import logging
import re
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from starlette.requests import Request

from likelier.errors import LikelierError, shorten
from likelier.tables import open_table

MAX_COLUMNS = 1000
MAX_UNPACKED_BYTES = 2**30

_SUFFIX = re.compile(r"(\.\w{1,8})?(\.gz)?$", re.ASCII | re.IGNORECASE)
_reading = threading.Lock()  # One at a time, which bounds the memory.


@dataclass(frozen=True)
class Upload:
    """`notices` are what the reader had to assume, such as which sheet was meant."""

    name: str
    frame: pl.DataFrame
    json_columns: tuple[str, ...]
    notices: tuple[str, ...]


@asynccontextmanager
async def received(request: Request, name: str) -> AsyncIterator[Path]:
    """The body in a scratch file. Of the name that the user gave, only the suffix is used."""
    suffix = next(_SUFFIX.finditer(name))[0]
    with TemporaryDirectory(prefix="likelier-") as folder:
        path = Path(folder, f"upload{suffix}")
        with path.open("wb") as file:
            async for chunk in request.stream():
                file.write(chunk)
        yield path


def read_upload(path: Path, name: str, max_rows: int, expect: Sequence[str] = ()) -> Upload:
    """Messages call the file `name`."""
    name = shorten(name, 200)
    try:
        with _reading, _notices() as notices:
            table = open_table(path, expect=expect)
            if len(table.columns) > MAX_COLUMNS:
                raise LikelierError(f"{name} has over {MAX_COLUMNS:,} columns. Remove some.")
            frame = _within_limits(table.frames(), name, max_rows)
    except LikelierError as error:
        raise LikelierError(str(error).replace(str(path), name)) from None
    named = tuple(notice.replace(str(path), name) for notice in notices)
    return Upload(name, frame, tuple(table.json_columns), named)


def _within_limits(frames: Iterator[pl.DataFrame], name: str, max_rows: int) -> pl.DataFrame:
    kept, rows, size = [], 0, 0.0
    for frame in frames:
        kept.append(frame)
        rows, size = rows + frame.height, size + frame.estimated_size()
        if rows > max_rows or size > MAX_UNPACKED_BYTES:
            excess = f"{max_rows:,} rows" if rows > max_rows else "1 GB of data"
            raise LikelierError(
                f"{name} has over {excess}. Upload a part of it here, and use `likelier label` "
                "for the whole."
            )
    if not rows:
        raise LikelierError(f"{name} has column names but no rows. Export it again.")
    return pl.concat(kept, rechunk=True)


class _Notices(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.messages: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.messages.append(record.getMessage())


@contextmanager
def _notices() -> Iterator[list[str]]:
    """What the table readers log in this thread, which the page has to show."""
    log, handler = logging.getLogger("likelier.tables"), _Notices()
    log.addHandler(handler)
    try:
        yield handler.messages
    finally:
        log.removeHandler(handler)
