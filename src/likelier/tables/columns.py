"""Column names: finding the row that holds them, and finding one of them."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median_low

import polars as pl

from likelier.errors import LikelierError, shorten, suggest

log = logging.getLogger(__name__)

Cells = Sequence[str | None]

HEAD_ROWS = 200
MAX_COLUMNS = 16_384

_VALUE = re.compile(r"[-+(]?[$€£]?\d[\d\s.,:/T-]*[Z%)]?")


def find_column(columns: pl.DataFrame | Iterable[str], name: str, *, purpose: str) -> str:
    """The column that `name` means, whatever its case, spaces and underscores.

    `purpose` completes "no column 'x' for ...", as in "the text" or "--label".
    """
    names = columns.columns if isinstance(columns, pl.DataFrame) else list(columns)
    if name in names:
        return name
    matches = [column for column in names if plain_name(column) == plain_name(name)]
    if len(matches) > 1:
        raise LikelierError(
            f"the column '{shorten(name)}' for {purpose} could be '{shorten(matches[0])}' or "
            f"'{shorten(matches[1])}'. Spell it exactly."
        )
    if not matches:
        raise LikelierError(
            f"there is no column '{shorten(name)}' for {purpose}. {suggest(name, names)}"
        )
    return matches[0]


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())


def count_expected(row: Cells, expect: Sequence[str]) -> int:
    return len({plain_name(cell) for cell in filled(row)} & set(map(plain_name, expect)))


def filled(row: Cells) -> list[str]:
    return [cell.strip() for cell in row if cell and cell.strip()]


def could_be_names(row: Cells) -> bool:
    cells = filled(row)
    return bool(cells) and not any(_VALUE.fullmatch(c) or c.endswith((".", "!")) for c in cells)


def find_header(rows: Sequence[Cells], expect: Sequence[str]) -> int:
    """The index of the header among a table's first rows, of which some must be filled.

    Titles and export details are narrower than the table, or are set apart by an empty row.
    """
    used = [index for index, row in enumerate(rows) if filled(row)]
    body = [rows[index] for index in used[len(used) // 2 :]]
    extent, count = median_low(map(_extent, body)), median_low(len(filled(row)) for row in body)
    first_wide = next(
        (i for i in used if _extent(rows[i]) >= extent and len(filled(rows[i])) >= count - 1),
        used[0],
    )
    candidates = [first_wide]
    if first_wide and not could_be_names(rows[first_wide]):
        above = rows[first_wide - 1]  # A header that is too short for its rows is still the header.
        if could_be_names(above) and 2 * len(filled(above)) > count:
            candidates.insert(0, first_wide - 1)
    for index in used:
        above = rows[index - 1]
        under_groups = index == first_wide + 1 and len(set(filled(above))) < len(above)
        if could_be_names(rows[index]) and (
            index < first_wide or under_groups or not filled(above)
        ):
            candidates.append(index)
    return max(candidates, key=lambda index: count_expected(rows[index], expect))


def column_names(rows: Sequence[Cells], header: int, source: str) -> list[str]:
    """The names in row `header`. A column with values and no name is called `column_N`."""
    if above := [cell for row in rows[:header] for cell in filled(row)]:
        log.info(
            f"{source}: row {header + 1} holds the column names. "
            f"Skipped what is above it ('{shorten(above[0], 40)}')."
        )
    width = min(len(rows[header]), max(map(_extent, rows[header:])))
    if width > MAX_COLUMNS:
        raise LikelierError(f"{source} has over {MAX_COLUMNS:,} columns. Keep those you need.")
    names = [
        (cell or "").strip() or f"column_{position}"
        for position, cell in enumerate(rows[header][:width], 1)
    ]
    check_distinct(names, source)
    return names


def check_distinct(names: Sequence[str], source: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise LikelierError(
                f"{source} has {count} columns named '{shorten(name)}'. Rename or remove one."
            )


def _extent(row: Cells) -> int:
    return next((end for end in range(len(row), 0, -1) if (row[end - 1] or "").strip()), 0)
