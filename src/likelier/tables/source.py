"""What the reader of every format provides."""

import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import polars as pl

log = logging.getLogger(__name__)

BATCH_ROWS = 8192

# Rows, and the number that the user knows each of them by.
Numbered = tuple[pl.DataFrame, pl.Series]


class Table(ABC):
    """A table that can be read any number of times, a few rows at a time.

    `files` is empty for a frame in memory. Paths in its cells start from `folder`.
    `json_columns` hold nested JSON values as their text.
    """

    unit = "row"
    json_columns: frozenset[str] = frozenset()

    def __init__(self, name: str, schema: pl.Schema, files: list[Path]) -> None:
        self.name = name
        self.schema = schema
        self.files = files
        self.folder = files[0].absolute().parent if files else Path()
        self._noticed: set[str] = set()

    @property
    def columns(self) -> list[str]:
        return self.schema.names()

    def frames(self, rows: int = BATCH_ROWS) -> Iterator[pl.DataFrame]:
        """The table in order, in frames of 1 to `rows` rows that all have its schema."""
        return (frame for frame, _ in self._numbered(rows) if frame.height)

    def read(self) -> pl.DataFrame:
        return pl.concat([self.schema.to_frame(), *self.frames()], rechunk=True)

    def count(self) -> int:
        return sum(frame.height for frame in self.frames())

    def parsed(self, column: pl.Series) -> pl.Series:
        """One of this table's columns, with any nested JSON as values rather than as text."""
        if column.name not in self.json_columns:
            return column
        return pl.Series(column.name, [cell and json.loads(cell) for cell in column], pl.Object)

    def locate(self, index: int) -> str:
        """Where the user finds the row at `index`: "tickets.csv, row 17". Reads the table again."""
        for frame, numbers in self._numbered(BATCH_ROWS):
            if index < frame.height:
                return f"{self.name}, {self.unit} {numbers[index]}"
            index -= frame.height
        raise IndexError("the table has no such row")

    @abstractmethod
    def _numbered(self, rows: int) -> Iterator[Numbered]: ...

    def _notice(self, kind: str, message: str) -> None:
        if kind not in self._noticed:
            self._noticed.add(kind)
            log.warning(message)

    def _without_empty_rows(self, frame: pl.DataFrame, first: int) -> Numbered:
        """Drops the empty rows of a spreadsheet, and points out a row of totals."""
        texts = pl.col(pl.String).str.strip_chars() != ""
        used = frame.select(pl.any_horizontal(texts, pl.exclude(pl.String).is_not_null()))
        keep = used.to_series().fill_null(False)
        frame, numbers = frame.filter(keep), numbered(frame, first)[1].filter(keep)
        if frame.height and str(frame.item(-1, 0)).casefold() in ("total", "totals", "grand total"):
            self._notice(
                "total",
                f"{self.name}, row {numbers[-1]} looks like a row of totals, and is read as data. "
                "Delete it if it is one.",
            )
        return frame, numbers


def numbered(frame: pl.DataFrame, first: int) -> Numbered:
    return frame, pl.int_range(first, first + frame.height, eager=True)
