"""Tables as people save them, read into Polars frames and written back out."""

from likelier.tables.columns import find_column
from likelier.tables.numbers import as_numbers, decimal_mark, looks_numeric
from likelier.tables.reading import Table, open_table, read_table
from likelier.tables.times import as_times, is_day_first, looks_temporal
from likelier.tables.writing import SUFFIXES, check_destination, write_table

__all__ = [
    "SUFFIXES",
    "Table",
    "as_numbers",
    "as_times",
    "check_destination",
    "decimal_mark",
    "find_column",
    "is_day_first",
    "looks_numeric",
    "looks_temporal",
    "open_table",
    "read_table",
    "write_table",
]
