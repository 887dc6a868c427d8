"""Choosing the reader for a table."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from likelier.errors import LikelierError
from likelier.tables.delimited import DelimitedTable
from likelier.tables.excel import ExcelTable
from likelier.tables.frames import FrameTable, from_pandas
from likelier.tables.json_lines import JsonLinesTable
from likelier.tables.parquet import ParquetTable
from likelier.tables.pictures import picture_folder
from likelier.tables.source import Table


def read_table(source: Any, *, expect: Sequence[str] = ()) -> pl.DataFrame:
    """A file, a folder of Parquet files, or a pandas or Polars frame, as a Polars frame.

    CSV and TSV cells stay text, with empty ones null; other formats keep their types. `expect`
    names the columns wanted, which helps to find the header. It does not require or rename them.
    """
    return open_table(source, expect=expect).read()


def open_table(source: Any, *, expect: Sequence[str] = ()) -> Table:
    """Like `read_table`, for reading a few rows at a time and for naming a row in a message."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        return _open_path(Path(source).expanduser(), expect)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return FrameTable(source.lazy().collect())
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        return FrameTable(from_pandas(source))
    raise LikelierError(
        f"a {type(source).__name__} is not a table. Give a path, or a pandas or Polars frame."
    )


def _open_path(path: Path, expect: Sequence[str]) -> Table:
    if not path.exists():
        raise LikelierError(f"there is no file {path}. Check the path.")
    if not (path.is_file() or path.is_dir()):
        raise LikelierError(f"{path} is a pipe or a device. Save the table to a file first.")
    if path.is_dir() and (pictures := picture_folder(path)):
        return pictures
    name = path.name.lower()
    if path.is_dir() or name.endswith((".parquet", ".pq")):
        return ParquetTable(path)
    if name.endswith((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")):
        return ExcelTable(path, expect)
    if name.removesuffix(".gz").endswith((".jsonl", ".ndjson", ".json")):
        return JsonLinesTable(path)
    if name.removesuffix(".gz").endswith((".csv", ".tsv", ".tab", ".txt")):
        return DelimitedTable(path, expect)
    raise LikelierError(
        f"cannot tell the format of {path}. Its name must end in .csv, .tsv, .jsonl (each may "
        "add .gz), .xlsx or .parquet."
    )
