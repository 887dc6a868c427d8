"""CSV and its relatives. Every cell stays the text that was written.

Python's reader is used, as Polars' own cannot stream other encodings or name a faulty row.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from likelier.errors import LikelierError, shorten
from likelier.tables.columns import (
    HEAD_ROWS,
    column_names,
    could_be_names,
    count_expected,
    filled,
    find_header,
)
from likelier.tables.source import Numbered, Table
from likelier.tables.text import MAX_LINE, TextFile

Dialect = dict[str, Any]

_ONE_COLUMN = "\x1f"
_DIALECTS: list[Dialect] = [
    *({"delimiter": separator} for separator in ",;\t|"),
    {"delimiter": "\t", "quoting": csv.QUOTE_NONE},
    {"delimiter": _ONE_COLUMN},
]


class DelimitedTable(Table):
    def __init__(self, path: Path, expect: Sequence[str]) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        self._text = TextFile(path)
        lines = list(islice(self._text.lines(), 5 * HEAD_ROWS))
        if not any(re.search(r'[^\s,;|"]', line) for line in lines):
            raise LikelierError(f"{path} is empty. Export it again.")
        self._dialect = max(_dialects(lines), key=lambda option: _fit(lines, option, expect))
        head = _head(lines, self._dialect)
        if not any(map(filled, head)):
            raise _bad_quotes(str(path), len(head) + 1)
        self._header = find_header(head, expect)
        names = column_names(head, self._header, str(path))
        super().__init__(str(path), pl.Schema(dict.fromkeys(names, pl.String())), [path])

    def _numbered(self, rows: int) -> Iterator[Numbered]:
        records = islice(self._records(), self._header + 1, None)
        first, width = self._header + 2, len(self.schema)
        while batch := list(islice(records, rows)):
            if set(map(len, batch)) != {width}:
                batch = [
                    self._fitted(row, width, number) for number, row in enumerate(batch, first)
                ]
            columns = dict(zip(self.schema, zip(*batch, strict=True), strict=True))
            frame = pl.DataFrame(columns, self.schema).select(pl.all().replace("", None))
            yield self._without_empty_rows(frame, first)
            first += len(batch)

    def _records(self) -> Iterator[list[str]]:
        number = 0
        try:
            for record in csv.reader(self._text.lines(), strict=True, **self._dialect):
                number += 1
                yield record
        except csv.Error as error:
            raise _bad_quotes(self.name, number + 1) from error

    def _fitted(self, row: list[str], width: int, number: int) -> list[str]:
        if extra := filled(row[width:]):
            raise LikelierError(
                f"{self.name}, row {number} has {len(row)} cells under {width} column names, "
                f"so '{shorten(extra[0], 40)}' has no column. Put quotes around any cell that "
                f"holds {self._dialect['delimiter']!r}, or add the missing name."
            )
        if len(row) < width and filled(row):
            if filled(row) == ["```"]:  # The end of a table copied from Markdown.
                return [""] * width
            self._notice(
                "short",
                f"{self.name}, row {number} has only {len(row)} of {width} cells. The last cells "
                "of such rows are read as empty. If a line break split the row, put its cell "
                "in quotes.",
            )
        return row[:width] + [""] * (width - len(row))


def _dialects(lines: list[str]) -> Iterator[Dialect]:
    for dialect in _DIALECTS:
        widest = max(islice(_loosely(lines, dialect), HEAD_ROWS), key=len, default=[])
        spaced = len(widest) > 1 and all(cell.startswith(" ") for cell in widest[1:])
        yield dialect | {"skipinitialspace": spaced}


def _head(lines: Iterable[str], dialect: Dialect) -> list[list[str]]:
    """The first rows, up to any that the dialect cannot read."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(islice(csv.reader(lines, strict=True, **dialect), HEAD_ROWS))
    return rows


def _fit(lines: list[str], dialect: Dialect, expect: Sequence[str]) -> tuple[float, ...]:
    """How well a dialect reads the first lines: greater is better."""
    rows = _head(lines, dialect)
    widths = Counter(len(row) for row in rows if filled(row))
    if not widths:
        return (-1,)
    header = find_header(rows, expect)
    width = len(rows[header])
    share = widths[width] / widths.total()
    if dialect["delimiter"] == _ONE_COLUMN:
        evenness = -0.75 if any(mark in rows[header][0] for mark in ",;\t|") else 0.25
    elif width == 1:
        evenness = -1
    elif header and any(map(filled, rows[:header])):
        # Either a title above a table, or one column of sentences, some with a comma.
        below = [len(row) for row in rows[header:] if filled(row)]
        names = could_be_names(rows[header]) and not dialect["skipinitialspace"]
        evenness = share if names and below.count(width) > 0.7 * len(below) else -0.5
    else:
        evenness = 0.5 + share
    unbroken = len(rows) == HEAD_ROWS or len(rows) == sum(1 for _ in _loosely(lines, dialect))
    return count_expected(rows[header], expect), evenness, unbroken, width


def _loosely(lines: list[str], dialect: Dialect) -> Iterator[list[str]]:
    with suppress(csv.Error):
        yield from csv.reader(lines, **dialect)


def _bad_quotes(source: str, number: int) -> LikelierError:
    return LikelierError(
        f"{source}, row {number} has a quotation mark that is not closed, or text after a closing "
        'one. Put the whole cell in quotes, and write each " inside it as "".'
    )
