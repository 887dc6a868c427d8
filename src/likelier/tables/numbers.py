"""Numbers as people write them: 1,234.50 and 1.234,50, $12, (12), 12- and 12%."""

import logging
from typing import Literal

import polars as pl

from likelier.errors import LikelierError, shorten
from likelier.tables.cells import is_text, refuse, sample, tidy

log = logging.getLogger(__name__)

Mark = Literal[".", ","]

_CURRENCY = (
    r"(?:US|R|A|C)?\p{Sc}|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|INR|BRL|SEK|NOK|DKK|PLN|CZK|Kč|zł|kr\.?"
)
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
_PATTERNS = {
    mark: rf"^[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{group} '\u2019][0-9]{{3}})+"
    rf"|(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}))(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}$"
    for mark, group in ((".", ","), (",", "."))
}


def as_numbers(series: pl.Series, *, decimal: Mark | None = None) -> pl.Series:
    """A column as floats, with nulls where it is empty. `decimal` settles the decimal mark."""
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        numbers = series.cast(pl.Float64)
    elif not is_text(series):
        raise LikelierError(
            f"the column '{shorten(series.name)}' holds {series.dtype} values. Name one of numbers."
        )
    else:
        numbers = series.cast(pl.String).cast(pl.Float64, strict=False)
        if decimal == "," or numbers.null_count() > series.null_count():
            numbers = _parse(series, decimal)
        elif decimal is None:
            _warn_of_thousands(series, series.cast(pl.String))
    refuse(series, numbers.is_infinite(), "which is not finite. Correct it or empty the cell.")
    return numbers.fill_nan(None)


def decimal_mark(series: pl.Series) -> Mark | None:
    """The decimal mark that a column's text proves, if any.

    Pass it to `as_numbers` to read later rows the same way, even if they are too few to prove it.
    """
    return _proven_mark(series, _bare(tidy(series))) if is_text(series) else None


def looks_numeric(series: pl.Series) -> bool:
    """Whether a sample of the column is all numbers. Codes with a leading zero are not."""
    if not is_text(series):
        return series.dtype.is_numeric()
    bare = _bare(sample(series))
    readable = bare.str.contains(_PATTERNS["."]) | bare.str.contains(_PATTERNS[","])
    return len(bare) > 0 and readable.all() and not bare.str.contains(r"^0\d").any()


def _parse(series: pl.Series, decimal: Mark | None) -> pl.Series:
    text = tidy(series)
    bare = _bare(text)
    mark = decimal or _proven_mark(series, bare)
    if mark is None:
        if not text.str.contains(r"[$£¥₹]").any():  # These are never written with a decimal comma.
            refuse(
                series,
                bare.str.contains(r"^[-+]?\d{1,3},\d{3}$"),
                "where the comma could mark thousands or decimals. Write the numbers with a "
                "decimal point and no thousands separator.",
            )
        mark = "."
        _warn_of_thousands(series, bare)
    refuse(
        series,
        ~bare.str.contains(_PATTERNS[mark]),
        f"which is not a number like 1234{mark}5. Correct it or empty the cell.",
    )
    signs = text.str.extract(f"({_CURRENCY})")
    if len(currencies := signs.drop_nulls().unique(maintain_order=True)) > 1:
        refuse(
            series,
            signs == currencies[1],
            f"and also amounts in {currencies[0]}. Convert them to one currency.",
        )
    digits = bare.str.replace_all(f"[^0-9eE+{mark}-]", "").str.replace(",", ".", literal=True)
    numbers = digits.cast(pl.Float64)
    percent = text.str.contains("%", literal=True)
    if not percent.any():
        return numbers
    refuse(series, ~percent & (numbers != 0), "among percentages. Give every cell its % sign.")
    return numbers / 100


def _bare(text: pl.Series) -> pl.Series:
    """Without currency or percent signs, and with any minus sign in front."""
    if text.str.contains(r"[^0-9.,-]|-$").any():
        text = text.str.replace(rf"^([-+(]?)\s*(?:{_CURRENCY})\s*", "${1}")
        text = text.str.replace(rf"\s*(?:{_CURRENCY}|%)([-)]?)$", "${1}")
        text = text.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    return text


def _proven_mark(series: pl.Series, bare: pl.Series) -> Mark | None:
    point, comma = (bare.str.contains(_PATTERNS[mark]) for mark in (".", ","))
    only_point, only_comma = point & ~comma, comma & ~point
    if not only_point.any():
        return "," if only_comma.any() else None
    example = shorten(str(series.filter(only_point)[0]))
    refuse(series, only_comma, f"and also '{example}'. Use one decimal mark throughout.")
    return "."


def _warn_of_thousands(series: pl.Series, text: pl.Series) -> None:
    """1.234 is what programs write, so it is read that way, but not silently if all are so."""
    doubtful = text.str.contains(r"^-?[1-9]\d{0,2}\.\d{3}$")
    if doubtful.any() and (doubtful | text.str.contains(r"^-?\d{1,3}$")).all():
        log.warning(
            f"The column '{shorten(series.name)}' holds '{shorten(series.filter(doubtful)[0])}', "
            "read with a decimal point. If the point marks thousands, remove it."
        )
