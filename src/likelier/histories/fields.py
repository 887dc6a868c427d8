"""Telling what a column holds, and reading it."""

import logging
import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from likelier import tables
from likelier.errors import LikelierError, shorten
from likelier.histories.spec import Field, FieldKind
from likelier.tables.cells import is_text, sample
from likelier.tables.columns import plain_name

log = logging.getLogger(__name__)

MAX_FIELDS = 200
MAX_CATEGORIES = 1000  # Past this a column names individuals, which a model would only memorise.

_CODE_WORDS = {"id", "no", "number", "code", "account", "iban", "invoice", "mcc", "zip", "postcode"}
_PROTECTED_WORDS = {
    *("sex", "gender", "age", "birth", "birthday", "birthdate", "dob", "race", "ethnicity"),
    *("religion", "marital", "nationality", "disability", "pregnancy"),
}


def describe(series: pl.Series, kind: FieldKind | None = None) -> Field:
    """A column's field, of the kind that its name and values suggest unless one is given."""
    kind = kind or _kind(series)
    return Field(
        name=series.name,
        kind=kind,
        decimal=tables.decimal_mark(series) if kind == "number" else None,
        day_first=tables.is_day_first(series) if kind == "time" else None,
    )


def event_fields(
    events: pl.DataFrame, named: Sequence[str], outcomes: Collection[str]
) -> tuple[Field, ...]:
    """The `named` columns, or else all that are fit to learn from."""
    if named:
        names = [tables.find_column(events, name, purpose="--event-feature") for name in named]
        return tuple(describe(events[name]) for name in dict.fromkeys(names))
    if events.width > MAX_FIELDS:
        raise LikelierError(f"it has over {MAX_FIELDS} columns. Name some with --event-feature.")
    fields = []
    for series in events:
        if reason := _reason_to_skip(series, outcomes):
            log.info(f"Not reading the event column '{shorten(series.name)}': {reason}.")
        else:
            fields.append(describe(series))
    return tuple(fields)


def is_protected(name: str) -> bool:
    return not _PROTECTED_WORDS.isdisjoint(_words(name))


def read_column(series: pl.Series, field: Field) -> np.ndarray:
    """What the column's own text proves about its spelling wins over what the field remembers."""
    if field.kind == "number":
        decimal = tables.decimal_mark(series) or field.decimal
        return tables.as_numbers(series, decimal=decimal).to_numpy()
    if field.kind == "time":
        times = tables.as_times(series, day_first=tables.is_day_first(series, field.day_first))
        return times.cast(pl.Int64).cast(pl.Float64).to_numpy()
    text = as_names(series)
    distinct = text.drop_nulls().unique()
    places = text.replace_strict(distinct, range(len(distinct)), default=-1, return_dtype=pl.Int32)
    # Equal cells share one Python string, so a long column costs a pointer a row.
    return np.array([*distinct.to_list(), None], object)[places.to_numpy()]


def as_names(series: pl.Series) -> pl.Series:
    """Trimmed text in which 7, 7.0 and " 7" are one name, and an empty cell is null."""
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object, pl.Duration):
        raise LikelierError(
            f"the column '{shorten(series.name)}' holds {series.dtype} values. "
            "Convert it to text or numbers."
        )
    if series.dtype.is_integer():
        return series.cast(pl.String)
    text = (series.fill_nan(None) if series.dtype.is_float() else series).cast(pl.String)
    return text.str.strip_chars().str.replace(r"^(-?[0-9]+)\.0$", "${1}").replace("", None)


def _kind(series: pl.Series) -> FieldKind:
    if tables.looks_temporal(series):
        return "time"
    is_code = not _CODE_WORDS.isdisjoint(_words(series.name)[-1:])
    if not is_code and (tables.looks_numeric(series) or _is_mostly_numbers(series)):
        return "number"
    names = as_names(series).drop_nulls()
    distinct = names.unique().str.to_lowercase().unique()
    several_words = distinct.str.count_matches(r"\s+").sum() >= len(distinct)
    if several_words and len(distinct) > 50:
        return "text"
    return "category" if len(distinct) <= MAX_CATEGORIES else "key"


def _is_mostly_numbers(series: pl.Series) -> bool:
    """A few mistyped amounts should be pointed out, not turn their column into names."""
    if not is_text(series):
        return False
    text = sample(series)
    amounts = text.str.contains(r"^\D{0,4}\d[\d.,' ]*[.,]\d+\D{0,4}$|^-?(0|[1-9]\d*)$")
    if plain_name(series.name) == "amount":
        return amounts.any()
    is_code = text.str.contains(r"^0\d").any()
    return not is_code and amounts.sum() > 0.9 * len(text) and text.n_unique() > 20


def _reason_to_skip(series: pl.Series, outcomes: Collection[str]) -> str | None:
    if plain_name(series.name) in map(plain_name, outcomes):
        return "it has the name of an outcome"
    if is_protected(series.name):
        return "it looks like a protected attribute. To use it, name it with --event-feature"
    if series.null_count() == len(series):
        return "it is empty"
    is_code = _kind(series) in ("key", "category") or series.name.startswith(("column_", "Unnamed"))
    if is_code and series.n_unique() == len(series) > 20:
        return "it is an id, different in every row"
    return None


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
