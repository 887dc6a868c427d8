"""A report for the terminal."""

from rich import box
from rich.console import Group, JustifyMethod, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from likelier.errors import shorten
from likelier.evaluation.report import Report, Table
from likelier.evaluation.tables import cell, detail_tables, numeric_columns, overall_table


def render_terminal(report: Report) -> RenderableType:
    """For `Console.print`."""
    tables = [overall_table(report), *detail_tables(report)]
    return Group(*map(render_table, tables), *map(_plain, report.notes))


def render_table(table: Table) -> RenderableType:
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title, numeric in zip(table.columns, numeric_columns(table), strict=True):
        side: JustifyMethod = "right" if numeric else "left"
        grid.add_column(_plain(title), justify=side, overflow="fold", no_wrap=numeric)
    for row in table.rows:
        grid.add_row(*(_plain(cell(value)) for value in row))
    caption = [_plain(table.caption, "dim")] if table.caption else []
    return Group(_plain(table.title, "bold"), grid, *caption, "")


def _plain(text: str, style: str = "") -> Text:
    """Names come from users' files, so neither markup nor control characters may take effect."""
    return Text("\n".join(shorten(line, len(line)) for line in text.split("\n")), style)
