"""A table read as a fitted model remembers it, for `likelier eval`."""

from pathlib import Path

from likelier.data.example import Example
from likelier.errors import LikelierError
from likelier.fitting.settings import FitSettings
from likelier.fitting.table_rows import labelled_rows
from likelier.model import Model
from likelier.tables import find_column, open_table
from likelier.tables.columns import plain_name


def examples_for(model: Model, path: Path) -> list[Example]:
    """The table needs the model's state columns, and at least one of its label columns."""
    spec = model.stored.manifest.fitted
    assert spec is not None and spec.columns is not None
    wanted = {name: fixed.label or name for name, fixed in spec.questions.items()}
    table = open_table(path, expect=[*spec.columns.columns, *wanted.values()])
    frame, present = table.read(), set(map(plain_name, table.columns))
    found = {name: label for name, label in wanted.items() if plain_name(label) in present}
    labels = {n: find_column(frame, c, purpose="the label") for n, c in (found or wanted).items()}
    weight = spec.weight if spec.weight and plain_name(spec.weight) in present else None
    settings = FitSettings(weight=weight)
    rows = labelled_rows(table, frame, spec.columns, model.questions, labels, settings)
    if not (examples := rows.examples()):
        raise LikelierError(f"{path} has no labelled row. Fill in its label column.")
    return examples
