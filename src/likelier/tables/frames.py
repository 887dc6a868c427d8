"""Tables that are held in memory: Polars and pandas frames."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from likelier.errors import LikelierError, shorten
from likelier.tables.columns import check_distinct
from likelier.tables.source import Numbered, Table, numbered


class FrameTable(Table):
    def __init__(self, frame: pl.DataFrame) -> None:
        super().__init__("the table", frame.schema, [])
        self._frame = frame

    def read(self) -> pl.DataFrame:
        return self._frame

    def _numbered(self, rows: int) -> Iterator[Numbered]:
        for start in range(0, self._frame.height, rows):
            yield numbered(self._frame.slice(start, rows), start + 1)


def from_pandas(frame: Any) -> pl.DataFrame:
    """Unlike Polars' own conversion, this needs no pyarrow. A named index becomes a column."""
    if all(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    check_distinct([str(name) for name in frame.columns], "the table")
    return pl.DataFrame([_series(str(name), column) for name, column in frame.items()])


def _series(name: str, column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None) is not None:
        return pl.Series(name, column.dt.tz_convert(None).to_numpy("M8[us]")).dt.replace_time_zone(
            "UTC"
        )
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "Mm":
        return pl.Series(name, column.to_numpy(f"{column.dtype.kind}8[us]"))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    values = column.astype(object).where(column.notna(), None).tolist()
    kinds = {type(value) for value in values} - {type(None)}
    if kinds == {int, float}:
        return pl.Series(name, values, pl.Float64)
    if len(kinds) > 1:
        values = [None if value is None else str(value) for value in values]
    try:
        series = pl.Series(name, values, None if kinds else pl.String)
    except UnicodeError:
        raise LikelierError(
            f"the column '{shorten(name)}' holds half of a surrogate pair. Remove it."
        ) from None
    except (TypeError, OverflowError, pl.exceptions.PolarsError):
        raise LikelierError(
            f"the values in the column '{shorten(name)}' do not fit one type. Convert them to "
            "text, or save the table as JSON Lines."
        ) from None
    if series.dtype == pl.Object:
        raise LikelierError(
            f"the column '{shorten(name)}' holds {kinds.pop().__name__} objects. "
            "Convert it to text or numbers."
        )
    return series
