"""A table of decisions as labelled histories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from likelier.columns import TableContext
from likelier.data.example import Example
from likelier.errors import LikelierError, shorten
from likelier.fitting.labelled import Labelled
from likelier.fitting.labels import targets_of
from likelier.fitting.settings import FitSettings
from likelier.fitting.table_rows import labelled_rows
from likelier.histories.columns import HistoryColumns, LogColumns
from likelier.histories.describing import usual_column
from likelier.histories.fields import as_names
from likelier.histories.folders import tables_in
from likelier.model import Model
from likelier.questions import Choice, Noul, Question
from likelier.tables import Table, as_numbers, find_column, open_table
from likelier.tables.columns import plain_name


@dataclass(frozen=True)
class LabelledHistories(Labelled):
    """`propensities` are by row of the table, which a history remembers however rows are taken."""

    propensities: np.ndarray | None = None

    @property
    def customers(self) -> Sequence[object]:
        return self.groupings[-1]

    def examples(self) -> list[Example]:
        """A customer's rows are one group, for intervals."""
        customer = dict(zip((state.row for state in self.states), self.customers, strict=True))
        return [replace(e, group=str(customer[e.state.row])) for e in super().examples()]


def history_rows(
    table: Table,
    frame: pl.DataFrame,
    columns: HistoryColumns,
    context: TableContext,
    questions: Mapping[str, Question],
    labels: Mapping[str, str],
    settings: FitSettings,
) -> LabelledHistories:
    """Each customer stays on one side of any split."""
    try:
        columns.check_ids(frame, context)
        rows = labelled_rows(table, frame, columns, questions, labels, settings, context)
        log = columns.log
        propensities = _propensities(table, frame, log) if log else None
    except LikelierError as error:
        named = str(error).startswith(("in ", table.name))
        raise LikelierError(str(error) if named else f"in {table.name}, {error}") from None
    customers: Sequence[str | int] = range(len(frame))
    if columns.entity and plain_name(columns.entity) in map(plain_name, frame.columns):
        ids = as_names(columns.customers(frame))
        customers = [row if name is None else name for row, name in enumerate(ids)]
    if log:
        rows = replace(rows, targets=_logged_targets(table, frame, log, list(questions)))
    if log and columns.value:
        for row in (state.row for state in rows.states if state.terms.value is None):
            raise LikelierError(
                f"{table.locate(row)} has no '{shorten(columns.value.name)}'. Fill it in."
            )
    fields: dict[str, Any] = vars(rows) | {"groupings": [*rows.groupings, customers]}
    return LabelledHistories(**fields, propensities=propensities)


def rows_for(model: Model, source: Any, events: Any) -> LabelledHistories:
    """The labelled rows of a table, read as a fitted model remembers it."""
    spec = model.stored.manifest.fitted
    assert spec is not None and isinstance(spec.columns, HistoryColumns)
    columns = spec.columns
    source, events = tables_in(source, events)
    wanted = {} if columns.log else {name: q.label or name for name, q in spec.questions.items()}
    table = open_table(source, expect=[*columns.columns, *wanted.values()])
    frame, present = table.read(), set(map(plain_name, table.columns))
    found = {name: label for name, label in wanted.items() if plain_name(label) in present}
    labels = {n: find_column(frame, c, purpose="the label") for n, c in (found or wanted).items()}
    weight = spec.weight if spec.weight and plain_name(spec.weight) in present else None
    weight = weight or usual_column(frame, ["weight"], [*columns.columns, *labels.values()])
    if log := columns.log:
        own = log.propensity if log.propensity and plain_name(log.propensity) in present else None
        stated = {"propensity": own or usual_column(frame, ["propensity"], columns.columns)}
        columns = columns.model_copy(update={"log": log.model_copy(update=stated)})
    context, settings = TableContext(table.folder, events), FitSettings(weight=weight)
    rows = history_rows(table, frame, columns, context, model.questions, labels, settings)
    labelled = np.flatnonzero(np.any([rows.has_label(name) for name in rows.questions], axis=0))
    if not len(labelled):
        raise LikelierError(f"{table.name} has no labelled row. Fill in its label column.")
    return rows.take(labelled)


def _logged_targets(
    table: Table, frame: pl.DataFrame, log: LogColumns, treatments: list[str]
) -> dict[str, np.ndarray]:
    """A row answers only its own treatment's question. The band that responds is the second."""
    given, responded = (
        targets_of(frame[find_column(frame, name, purpose=flag)], question, table.locate)
        for name, flag, question in (
            (log.treatment, "--treatment", Choice("Which treatment?", treatments)),
            (log.outcome, "--label", Noul("Responded?")),
        )
    )
    return {name: given[:, [arm]] * responded[:, ::-1] for arm, name in enumerate(treatments)}


def _propensities(table: Table, frame: pl.DataFrame, log: LogColumns) -> np.ndarray | None:
    if not log.propensity:
        return None
    found = as_numbers(frame[find_column(frame, log.propensity, purpose="--propensity")]).to_numpy()
    treated = as_names(frame[find_column(frame, log.treatment, purpose="--treatment")])
    faulty = treated.is_not_null().to_numpy() & ~((found > 0) & (found <= 1))
    if faulty.any():
        raise LikelierError(
            f"{table.locate(int(faulty.argmax()))} needs a '{shorten(log.propensity)}' above 0 and "
            "at most 1: the chance that the row had of getting the treatment that it got."
        )
    return found
