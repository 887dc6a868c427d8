"""`likelier eval`"""

import random
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likelier.cli import options
from likelier.data.example import Example
from likelier.data.reading import holds_examples, read_examples
from likelier.errors import LikelierError

if TYPE_CHECKING:
    from likelier.evaluation import Prediction
    from likelier.fitting.histories.rows import LabelledHistories
    from likelier.model import Model


def evaluate(
    data: Annotated[
        str, typer.Argument(help="Labelled states, Open-Jev rows, or a fitted model's table.")
    ],
    model: options.ModelName = None,
    against: Annotated[str | None, typer.Option(help="A second model, to compare with.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    html: Annotated[Path | None, typer.Option(help="Also write the report as a web page.")] = None,
    split: Annotated[
        str | None, typer.Option(help="The split to read. [default: test, or all of a file]")
    ] = None,
    config: Annotated[str | None, typer.Option(help="The config of a Hub dataset.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Score this many states, drawn with a fixed seed.")
    ] = None,
    budget: Annotated[
        float, typer.Option(min=1e-6, max=1, help="The share of rows that a person can review.")
    ] = 0.05,
    events: Annotated[Path | None, typer.Option(help="The events behind a table's rows.")] = None,
    truncate: options.Truncate = False,
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Score a model on labelled data: accuracy, calibration and more, with intervals."""
    if html is not None and (html.is_dir() or html.resolve() == Path(data).resolve()):
        raise LikelierError(f"--html {html} is a folder or the data itself. Name a new file.")
    examples = None
    if holds_examples(data) or not Path(data).exists():
        if events is not None:
            raise LikelierError(f"--events goes with a table, and {data} is not one. Drop it.")
        split = split or (None if Path(data).is_file() else "test")
        examples = read_examples(data, split=split, config=config)
    elif split or config:
        raise LikelierError(f"{data} is a plain table, with no splits. Drop --split and --config.")

    from rich.console import Console

    from likelier import evaluation
    from likelier.evaluation.html import write_html
    from likelier.evaluation.terminal import render_terminal
    from likelier.loading import load

    given = [model] if against is None else [model, against]
    models = [load(name, device=device, precision=precision, cache_mb=0) for name in given]
    histories = None if examples else _histories(models, Path(data), events)
    if histories:
        inputs = [rows.examples() for rows in histories]
    else:
        inputs = [examples] * len(models) if examples else _table_examples(models, Path(data))
    first, *others = (
        _predictions(loaded, own, data, limit, truncate)
        for loaded, own in zip(models, inputs, strict=True)
    )
    report = evaluation.evaluate(first, budget=budget)
    if histories:
        from likelier.fitting.histories.findings import add_findings

        add_findings(report, models[0], histories[0], _chosen(len(inputs[0]), limit), truncate)
    if others:
        names = (models[0].name, models[1].name)
        names = ("--model", "--against") if names[0] == names[1] else names
        report.comparison = evaluation.compare(first, others[0], names=names)
    if limit is not None and limit < len(inputs[0]):
        report.notes.append(f"Scored on {limit:,} of {len(inputs[0]):,} states, drawn at random.")
    if as_json:
        print(report.model_dump_json(indent=2))
    else:
        Console().print(render_terminal(report))
    if html is not None:
        write_html(report, html, f"{models[0].name} on {Path(data).name}")


def _histories(
    models: list["Model"], table: Path, events: Path | None
) -> list["LabelledHistories"]:
    """Each model's rows, or none if the models read text."""
    reads = [model.reader is not None and model.reader.kind == "history" for model in models]
    if all(reads):
        from likelier.fitting.histories.rows import rows_for

        return [rows_for(model, table, events) for model in models]
    if any(reads):
        raise LikelierError("only one of these models reads histories. Compare two that do.")
    if events is not None:
        raise LikelierError("this model was not fitted on histories. Drop --events.")
    return []


def _table_examples(models: list["Model"], table: Path) -> list[list[Example]]:
    """Each model reads the columns that it was fitted on. One with none gets the other's."""
    readers = [model for model in models if model.reader is not None]
    if not readers:
        if table.is_dir() or table.suffix.lower() in (".jsonl", ".gz"):
            read_examples(table, split="test")  # Says what is wrong, if they are broken states.
        raise LikelierError(
            f"{table} is not labelled states or Open-Jev rows, and only a model that was fitted on "
            "a table can read one. Give such a model with --model."
        )
    from likelier.fitting.table_examples import examples_for

    found = [examples_for(model, table) for model in readers]
    return found if len(found) == len(models) else found * len(models)


def _chosen(count: int, limit: int | None) -> list[int]:
    return sorted(random.Random(0).sample(range(count), min(limit or count, count)))


def _predictions(
    model: "Model", examples: list[Example], data: str, limit: int | None, truncate: bool
) -> list["Prediction"]:
    from rich.console import Console
    from rich.progress import Progress

    from likelier.evaluation.predict import predict

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        positions = progress.track(_chosen(len(examples), limit), description="Answering")
        try:
            return predict(model, examples, positions=positions, truncate=truncate)
        except LikelierError as error:
            raise LikelierError(f"{data}, {error}") from None
