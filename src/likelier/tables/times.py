"""Dates and times as people and spreadsheets write them. Every result is naive UTC."""

import polars as pl

from likelier.errors import LikelierError, shorten
from likelier.tables.cells import is_text, refuse, sample, tidy
from likelier.tables.numbers import as_numbers

_TIME = pl.Datetime("us")
_SECOND = 1_000_000
_DAY = 86_400 * _SECOND
_SERIAL_OF_1970 = 25_569

_CLOCK = r"[Tt\s,]+(?:at )?[0-9]{1,2}:[0-9]{2}.*$"
_CLOCK_PARTS = (
    r"(?i)^[T\s,]+(?:at )?(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?\s*(?:(?<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?"
    r"(?:(?<sign>[-+])(?<zone_hour>[01]?[0-9]):?(?<zone_minute>[0-5][0-9])?)?$"
)
_EITHER_ORDER = r"^([0-9]{1,2})([-/.] ?)([0-9]{1,2})[-/.] ?(?:[0-9]{2}|[0-9]{4})$"
_NUMBER = r"^[0-9]+([.,][0-9]+)?$"
_UNREADABLE = "which is not a date that we can read. Write it like 2024-01-31 or 2024-01-31 14:30."


def as_times(series: pl.Series, *, day_first: bool | None = None) -> pl.Series:
    """A column as times, with nulls where it is empty. `day_first` settles 01/02/2024.

    Numbers are spreadsheet serials, dates like 20240131, or seconds, milliseconds, microseconds
    or nanoseconds since 1970, told apart by their size.
    """
    if isinstance(series.dtype, pl.Datetime) and series.dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if series.dtype in (pl.Datetime, pl.Date):
        return series.cast(_TIME)
    if series.dtype.is_numeric():
        times = _from_numbers(as_numbers(series))
        refuse(series, times.is_null() & series.cast(pl.Float64).is_not_nan(), _UNREADABLE)
        return times
    if not is_text(series):
        raise LikelierError(
            f"the column '{shorten(series.name)}' holds {series.dtype} values. Name one of dates."
        )
    if (iso := _from_iso(series.cast(pl.String))) is not None:
        return iso
    text = tidy(series)
    if day_first is None:
        day_first = _proven_order(text)
        if day_first is None:
            refuse(
                series,
                _from_text(_dates(text), True) != _from_text(_dates(text), False),
                "where the day could be first or second. Write dates like 2024-01-31.",
            )
    times = _from_text(text, bool(day_first))
    if (numeric := text.str.contains(_NUMBER)).any():
        numbers = text.set(~numeric.fill_null(False), None).str.replace(",", ".").cast(pl.Float64)
        times = times.fill_null(_from_numbers(numbers))
    refuse(series, times.is_null() & text.is_not_null(), _UNREADABLE)
    return times


def is_day_first(series: pl.Series, known: bool | None = None) -> bool | None:
    """The order of day and month that a column's text proves, or else the one already `known`.

    Pass it to `as_times` to read later rows the same way, even if they are too few to prove it.
    """
    return _proven_order(tidy(series), known) if is_text(series) else known


def looks_temporal(series: pl.Series) -> bool:
    """Whether a sample of the column is all dates, in either order. Bare numbers are not."""
    if not is_text(series):
        return series.dtype in (pl.Datetime, pl.Date)
    text = sample(series)
    if text.is_empty() or (text.str.len_bytes() > 64).any():
        return False
    return not _from_text(text, True).fill_null(_from_text(text, False)).has_nulls()


def _from_iso(text: pl.Series) -> pl.Series | None:
    """The shortcut for a column that a program wrote, in one ISO 8601 form throughout."""
    for form in ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%T%.fZ"):
        for part in (text.head(100), text):
            times = part.str.to_datetime(form, time_unit="us", strict=False)
            if times.null_count() > part.null_count():
                break
        else:
            if text.str.contains(r"^\d{4}-").all():
                return times.dt.replace_time_zone(None)
    return None


def _dates(text: pl.Series) -> pl.Series:
    return text.str.replace(_CLOCK, "")


def _proven_order(text: pl.Series, known: bool | None = None) -> bool | None:
    dates = _dates(text).unique(maintain_order=True)
    first, second = (dates.str.extract(_EITHER_ORDER, i).cast(pl.Int8) > 12 for i in (1, 3))
    day, month = first & ~second, second & ~first
    if day.any():
        example = shorten(dates.filter(day)[0])
        refuse(dates, month, f"and also '{example}'. Write every date like 2024-01-31.")
        return True
    if month.any():
        return False
    if known is not None:
        return known
    marks = dates.str.extract(_EITHER_ORDER, 2).drop_nulls()
    return True if len(marks) and marks.str.starts_with(".").all() else None


def _from_text(text: pl.Series, day_first: bool) -> pl.Series:
    """Null where unreadable. A long column has few distinct dates and clocks: each is read once."""
    dates = _dates(text)
    clocks = text.str.slice(dates.str.len_chars())
    known_dates, known_clocks = dates.drop_nulls().unique(), clocks.drop_nulls().unique()
    days = dates.replace_strict(known_dates, _days(known_dates, day_first), return_dtype=pl.Int64)
    since = clocks.replace_strict(known_clocks, _microseconds(known_clocks), return_dtype=pl.Int64)
    return (days * _DAY + since).cast(_TIME)


def _days(dates: pl.Series, day_first: bool) -> pl.Series:
    words = (
        pl.first()
        .str.to_lowercase()
        .str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]*\s", "")
        .str.replace(r"(\d)(st|nd|rd|th)\b( of)?", "${1}")
        .str.replace(r"\bsept\b", "sep")
        .str.replace_all(r"[-/.,\s年月日]+", " ")
        .str.strip_chars()
    )
    either = "%d %m" if day_first else "%m %d"
    forms = {r"^\d{4} \d+ \d+$": ["%Y %m %d"], r"^\d{4} [a-z]+ \d+$": ["%Y %B %d"]}
    for digits, year in ((4, "%Y"), (2, "%y")):
        forms[rf"^\w\w? \w+ \d{{{digits}}}$"] = [f"{either} {year}", f"%d %B {year}"]
        forms[rf"^[a-z]+ \d+ \d{{{digits}}}$"] = [f"%B %d {year}"]
    days = pl.coalesce(
        pl.when(pl.first().str.contains(shape)).then(pl.first().str.to_date(form, strict=False))
        for shape in forms
        for form in forms[shape]
    )
    return dates.to_frame().select(words).select(days.cast(pl.Int64)).to_series()


def _microseconds(clocks: pl.Series) -> pl.Series:
    """From midnight UTC. A date with no clock is at midnight."""
    parts = clocks.replace("", " 00:00").str.extract_groups(_CLOCK_PARTS).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    hour, half = pl.col("hour").cast(pl.Int64), pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half == "p").then(hour % 12 + 12).when(half == "a").then(hour % 12).otherwise(hour)
    )
    zone = (number("zone_hour") * 60 + number("zone_minute")) * (
        pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    )
    seconds = (hour * 60 + number("minute") - zone) * 60 + number("second")
    return parts.select((seconds * _SECOND).round().cast(pl.Int64)).to_series()


def _from_numbers(numbers: pl.Series) -> pl.Series:
    """Null for a number outside every range. Small ones are more likely counts than dates."""
    number = pl.first()
    compact = (
        number.cast(pl.Int64, strict=False).cast(pl.String).str.to_date("%Y%m%d", strict=False)
    )
    # A serial is a float of days, which holds no more than milliseconds.
    serial = ((number - _SERIAL_OF_1970) * (_DAY / 1000)).round() * 1000
    options = [pl.when(number.is_between(10_000, 80_000)).then(serial)]
    if numbers.is_between(1900_00_00, 2200_00_00).any():
        options.append(pl.when(number.is_between(1900_00_00, 2200_00_00)).then(compact.dt.epoch()))
    options += [
        pl.when(number.is_between(1e8 * unit, 5e9 * unit)).then(number * (_SECOND / unit))
        for unit in (1, 1e3, 1e6, 1e9)
    ]
    times = pl.coalesce(options).round().cast(pl.Int64).cast(_TIME)
    return numbers.to_frame().select(times).to_series().alias(numbers.name)
