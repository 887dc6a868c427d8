"""What reading numbers and reading times have in common."""

import polars as pl

from likelier.errors import LikelierError, shorten

_MISSING = r"(?i)^(|-+|\?|n/?a|nan|nat|null|none|\\N|#(n/a|div/0!|value!|ref!|num!|name\?|null!))$"


def tidy(series: pl.Series) -> pl.Series:
    """Trimmed text in its plainest Unicode form, with "n/a" and the like as null."""
    text = series.cast(pl.String)
    if text.str.contains(r"[^\x00-\x7f]").any():
        text = text.str.normalize("NFKC").str.replace_all("[\u2212\u2013]", "-")
    text = text.str.strip_chars()
    return text.set(text.str.contains(_MISSING).fill_null(False), None)


def is_text(series: pl.Series) -> bool:
    return series.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null)


def sample(series: pl.Series, size: int = 10_000) -> pl.Series:
    """Tidy values from all along a column, with no nulls."""
    values = series.drop_nulls()
    return tidy(values.gather_every(len(values) // size + 1)).drop_nulls()


def refuse(series: pl.Series, faulty: pl.Series, problem: str) -> None:
    """Raises for the first value that is faulty, if any is."""
    if faulty.any():
        value = series.filter(faulty)[0]
        raise LikelierError(
            f"the column '{shorten(series.name)}' holds '{shorten(str(value))}', {problem}"
        )
