"""A result as bars on a terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from likelier.answers import Answer, Result
from likelier.content import render
from likelier.errors import shorten

_BAR_WIDTH = 24
_MOST_CHOICES = 8


def print_bars(result: Result) -> None:
    console = Console(highlight=False)
    for name, answer in result.answers.items():
        title = Text.assemble((shorten(name), "bold"), "  ", shorten(answer.question.prompt))
        if answer.review:
            title.append("  needs review", "yellow")
        console.print(title, _bars(answer))
        for evidence in answer.evidence or ():
            console.print(Text(f"  {evidence.effect:+.2f}  {shorten(render(evidence.part), 200)}"))
    for name, value in (result.headline or {}).items():
        shown = f"{value:.3f}" if isinstance(value, float) else render(value)
        console.print(Text.assemble((shorten(name), "bold"), "  ", shorten(shown, 400)))
    if result.truncated_tokens:
        console.print(f"The last {result.truncated_tokens:,} tokens were cut.", style="yellow")
    if not all(answer.calibrated for answer in result.answers.values()):
        console.print("This model is not calibrated.", style="yellow")


def _bars(answer: Answer) -> Table:
    question = answer.question
    rows = list(enumerate(answer.values))
    hidden = 0
    if question.kind == "choice":
        hidden = len(rows) - _MOST_CHOICES
        rows = sorted(rows, key=lambda row: -row[1])[:_MOST_CHOICES]
    labels = question.option_texts if question.kind == "score" else question.options
    table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    for index, value in rows:
        style = "green" if index == answer.index else "dim"
        cells = (
            f"{shorten(labels[index], 36):<12}",
            f"{value:6.1%}",
            "█" * round(value * _BAR_WIDTH),
        )
        table.add_row(*(Text(cell, style) for cell in cells))
    if hidden > 0:
        table.add_row(Text(f"and {hidden} more", "dim"))
    return table
