"""Writing a table in the format that its name asks for, atomically and a few rows at a time."""

import json
from collections.abc import Collection, Iterator
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from likelier.errors import LikelierError, shorten
from likelier.files import atomic_file
from likelier.tables.source import BATCH_ROWS

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_575, 16_384, 32_767

_EXCEL_TIMES = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}
_FORMULA = r"^\s*[-=+@]|^[\t\r]"
_HARMLESS = r"^\s*(?:[-+]\p{Sc}?[\d.,][\d.,\s]*(?:[eE][-+]?\d+)?[%\p{Sc}]?|-+)\s*$"


def check_destination(path: Path, rows: int = 0, columns: int = 0) -> None:
    """Refuses a path that `write_table` would, so that long work is not done in vain."""
    if path.suffix.lower() not in SUFFIXES:
        raise LikelierError(
            f"cannot tell which format to write {path} in. End it in {', '.join(SUFFIXES)}."
        )
    if path.is_dir():
        raise LikelierError(f"{path} is a folder. Name a file.")
    if path.suffix.lower() == ".xlsx" and (rows > EXCEL_ROWS or columns > EXCEL_COLUMNS):
        raise LikelierError(
            f"{path} would have {rows:,} rows and {columns:,} columns, which is more than a "
            "workbook holds. Write .csv or .parquet."
        )


def write_table(
    frame: pl.DataFrame | pl.LazyFrame, path: Path | str, *, json_columns: Collection[str] = ()
) -> None:
    """Text that a spreadsheet would run as a formula stays text: in CSV, behind an apostrophe.

    `json_columns` hold JSON as text, which a JSON Lines file gets back as nested values.
    """
    path, lazy = Path(path), frame.lazy()
    check_destination(path)
    suffix = path.suffix.lower()
    try:
        with atomic_file(path) as scratch:
            if suffix == ".parquet":
                lazy.sink_parquet(scratch, row_group_size=4 * BATCH_ROWS)
            elif suffix == ".jsonl":
                _write_json_lines(lazy, scratch, json_columns)
            elif suffix == ".xlsx":
                _write_excel(lazy, scratch, path)
            else:
                _write_delimited(lazy, scratch, "\t" if suffix == ".tsv" else ",")
    except (OSError, xlsxwriter.exceptions.FileCreateError) as error:
        raise LikelierError(
            f"cannot write {path} ({getattr(error, 'strerror', None) or error}). Close it if it "
            "is open, or choose another place."
        ) from error


def _write_delimited(lazy: pl.LazyFrame, path: Path, separator: str) -> None:
    names = lazy.collect_schema().names()
    header = pl.DataFrame([names], dict.fromkeys(names, pl.String), orient="row")
    cell = pl.col(pl.String)
    runs = cell.str.contains(_FORMULA) & ~cell.str.contains(_HARMLESS)
    as_text = pl.when(runs).then(cell.str.replace("^", "'")).otherwise(cell)
    with path.open("wb") as file:
        for frames in ([header], _flat_frames(lazy)):
            for frame in frames:
                frame.with_columns(as_text).write_csv(
                    file, include_header=False, separator=separator, time_format="%T%.f"
                )


def _write_json_lines(lazy: pl.LazyFrame, path: Path, json_columns: Collection[str]) -> None:
    with path.open("wb") as file:
        for frame in _frames_without_bytes(lazy):
            if not json_columns:
                frame.write_ndjson(file)
                continue
            for line in frame.write_ndjson().split("\n")[:-1]:
                record = json.loads(line)
                record |= {name: json.loads(record[name] or "null") for name in json_columns}
                file.write(f"{json.dumps(record, ensure_ascii=False)}\n".encode())


def _write_excel(lazy: pl.LazyFrame, scratch: Path, path: Path) -> None:
    names = lazy.collect_schema().names()
    check_destination(path, lazy.select(pl.len()).collect().item(), len(names))
    with xlsxwriter.Workbook(scratch, {"constant_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        shown = {kind: book.add_format({"num_format": form}) for kind, form in _EXCEL_TIMES.items()}
        for column, name in enumerate(names):
            sheet.write_string(0, column, name)
        rows = (row for frame in _flat_frames(lazy) for row in frame.iter_rows())
        for number, row in enumerate(rows, 1):
            for column, value in enumerate(row):
                if value is None:
                    continue
                if isinstance(value, bool):
                    sheet.write_boolean(number, column, value)
                elif isinstance(value, int | float) and abs(value) < 1e15:
                    sheet.write_number(number, column, value)
                elif isinstance(value, time) or _is_excel_date(value):
                    sheet.write_datetime(number, column, value, shown[type(value)])
                elif len(text := str(value)) <= EXCEL_CHARACTERS:
                    sheet.write_string(number, column, text)
                else:
                    raise LikelierError(
                        f"{path}, row {number + 1}: '{shorten(names[column])}' is longer than the "
                        f"{EXCEL_CHARACTERS:,} characters of a cell. Write .csv or .parquet."
                    )


def _is_excel_date(value: Any) -> bool:
    return isinstance(value, date) and value.year > 1900 and not getattr(value, "tzinfo", None)


def _frames_without_bytes(lazy: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    for frame in lazy.collect_batches(chunk_size=BATCH_ROWS):
        yield frame.with_columns(
            _as_base64(pl.nth(index), dtype) for index, dtype in enumerate(frame.dtypes)
        )


def _as_base64(values: pl.Expr, dtype: Any) -> pl.Expr:
    """Bytes become text at any depth, as in the {bytes, path} objects of a table of pictures."""
    if isinstance(dtype, pl.Struct):
        fields = (_as_base64(pl.field(field.name), field.dtype) for field in dtype.fields)
        return values.struct.with_fields(*fields)
    if isinstance(dtype, pl.List):
        return values.list.eval(_as_base64(pl.element(), dtype.inner))
    return values.bin.encode("base64") if dtype == pl.Binary else values


def _flat_frames(lazy: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    for frame in _frames_without_bytes(lazy):
        yield pl.DataFrame(map(_flat, frame))


def _flat(column: pl.Series) -> pl.Series:
    """A column of a type that a cell can hold."""
    if column.dtype.is_nested():
        texts = [
            None if value is None else json.dumps(value, ensure_ascii=False, default=str)
            for value in column.to_list()
        ]
        return pl.Series(column.name, texts, pl.String)
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column
