"""Workbooks. A sheet is read whole, which its own limit of a million rows keeps in bounds."""

import logging
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from pathlib import Path

import fastexcel
import polars as pl

from likelier.errors import LikelierError, shorten
from likelier.tables.columns import HEAD_ROWS, column_names, count_expected, filled, find_header
from likelier.tables.source import Numbered, Table

log = logging.getLogger(__name__)

MAX_BYTES = 2**30
MAX_CELLS = 50_000_000

_NO_DAY = date(1899, 12, 31)


class ExcelTable(Table):
    def __init__(self, path: Path, expect: Sequence[str]) -> None:
        try:
            _check_size(path)
            book = fastexcel.read_excel(path)
            sheet, texts = _choose_sheet(book, path, expect)
            head = texts.head(HEAD_ROWS).rows()
            self._header = find_header(head, expect)
            names = column_names(head, self._header, str(path))
            texts = texts.slice(self._header + 1)
            typed = numbers = texts
            if texts.height:
                below = partial(book.load_sheet, sheet, header_row=None, skip_rows=self._header + 1)
                typed = below(schema_sample_rows=None).to_polars()
                numbers = below(dtypes="float").to_polars()
        except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
            raise LikelierError(
                f"{path} is not a workbook that we can read. Remove any password and save it "
                "again as .xlsx, or as CSV."
            ) from error
        self._frame = pl.DataFrame(
            _column(values, text, number).alias(names[i] if i < len(names) else f"column_{i + 1}")
            for i, (values, text, number) in enumerate(zip(typed, texts, numbers, strict=True))
            if text.count() or (head[self._header][i] or "").strip()
        )
        super().__init__(str(path), self._frame.schema, [path])

    def _numbered(self, rows: int) -> Iterator[Numbered]:
        for start in range(0, self._frame.height, rows):
            yield self._without_empty_rows(self._frame.slice(start, rows), self._header + 2 + start)


def _choose_sheet(
    book: fastexcel.ExcelReader, path: Path, expect: Sequence[str]
) -> tuple[str, pl.DataFrame]:
    """The first visible sheet with the most expected columns, and its cells as text."""
    best: tuple[int, str, pl.DataFrame] | None = None
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        texts = sheet.to_polars() if sheet.visible == "visible" and sheet.width else pl.DataFrame()
        head = texts.head(HEAD_ROWS).rows()
        if any(map(filled, head)):
            found = count_expected(head[find_header(head, expect)], expect)
            if best is None or found > best[0]:
                best = found, name, texts
            if found == len(set(expect)):
                break
    if best is None:
        raise LikelierError(f"{path} is empty. Export it again.")
    if len(book.sheet_names) > 1:
        log.warning(f"{path} has several sheets. Only '{shorten(best[1])}' is read.")
    return best[1:]


def _column(values: pl.Series, texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """A sheet stores every number as a float and every date or time as both; this undoes that."""
    texts = texts.replace("", None)
    # A typed column would lose words such as "None" and "n/a", and turn TRUE into 1.
    has_truths = values.dtype.is_numeric() and texts.is_in(["true", "false"]).any()
    if values.dtype in (pl.String, pl.Null) or values.count() < texts.count() or has_truths:
        return _unrounded(texts, numbers.cast(pl.Float64))
    if values.dtype.is_float() and ((values == values.round()) & (values.abs() < 2**53)).all():
        return values.cast(pl.Int64)
    if values.dtype == pl.Datetime and (values.dt.date() == _NO_DAY).all():
        return values.dt.time()
    if values.dtype == pl.Datetime and (values == values.dt.truncate("1d")).all():
        return values.cast(pl.Date)
    return values


def _unrounded(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel spells a number to nine decimals, and a sheet keeps fifteen digits."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).arg_true()
    return texts.scatter(rounded, [f"{number:.15g}" for number in numbers.gather(rounded)])


def _check_size(path: Path) -> None:
    """A small file can unpack to gigabytes, and one stray cell makes a sheet of billions."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise LikelierError(f"{path} unpacks to over 1 GB. Save it as CSV or Parquet.")
        for name in archive.namelist():
            with archive.open(name) as entry:
                corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', entry.read(4096))
            if corner:
                width = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1]))
                if width * int(corner[2]) > MAX_CELLS:
                    raise LikelierError(
                        f"{path} has a sheet of over {MAX_CELLS:,} cells, ending at "
                        f"{corner[1].decode()}{corner[2].decode()}. Delete its unused rows and "
                        "columns, or save it as CSV."
                    )
