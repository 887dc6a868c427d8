"""A fitted model's memory of how a row, with a table of events, becomes a history."""

import re
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from likelier.errors import LikelierError
from likelier.histories.history import NO_FOCUS, Histories, Rows
from likelier.histories.spec import Field, Schema
from likelier.specs import Spec
from likelier.surfaces.headline import Terms

if TYPE_CHECKING:
    import polars as pl

    from likelier.columns import TableContext
    from likelier.histories.ledger import Ledger


class LogColumns(Spec):
    """Where a log says which treatment a row got, whether it worked, and how likely it was."""

    treatment: str
    outcome: str
    propensity: str | None = None


class HistoryColumns(Spec):
    """`allowed` is a column that lists the treatments open to each row, separated by commas."""

    kind: Literal["history"] = "history"
    fields: Schema
    entity: str | None = None
    as_of: Field | None = None
    focus: str | None = None
    value: Field | None = None
    allowed: str | None = None
    log: LogColumns | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        fields = (self.as_of, *self.fields.of_decisions, self.value)
        entity = self.entity if self.fields.timestamp else None
        names = (entity, self.focus, self.allowed, *(f.name for f in fields if f))
        return tuple(filter(None, names))

    def states(self, frame: "pl.DataFrame", context: "TableContext") -> list[Any]:
        return list(self.histories(frame, context))

    def histories(self, frame: "pl.DataFrame", context: "TableContext") -> Histories:
        from likelier.histories.ledger import read_columns, read_times

        times = read_times(frame, self.as_of, "--as-of") if self.as_of else None
        cells = read_columns(frame, self.fields.of_decisions, "the model to read")
        decisions = Rows(np.zeros(len(frame), np.int64) if times is None else times, cells)
        terms = self._terms(frame)
        if (ledger := self.ledger(context)) is None:
            nothing, zeros = np.zeros(0, np.int64), np.zeros(len(frame), np.int64)
            events = Rows(nothing, {})
            return Histories(
                self.fields, events, nothing, decisions, zeros, zeros, zeros + NO_FOCUS, terms
            )
        focus = _cells(frame, self.focus, "--focus")
        return ledger.histories(self.customers(frame), decisions, focus, terms)

    def check_ids(self, frame: "pl.DataFrame", context: "TableContext") -> None:
        if ledger := self.ledger(context):
            ledger.check_ids(self.customers(frame))

    def customers(self, frame: "pl.DataFrame") -> "pl.Series":
        from likelier.tables import find_column

        return frame[find_column(frame, self.entity or "", purpose="--entity")]

    def ledger(self, context: "TableContext") -> "Ledger | None":
        """Made once for a context, however many frames are read in it."""
        from likelier.histories.ledger import Ledger

        if self.fields.timestamp is None or self.entity is None:
            if context.events is not None:
                raise LikelierError(
                    "this model was fitted with no events. Drop --events, and name the table of "
                    "labels, not its folder."
                )
            return None
        if context.events is None:
            raise LikelierError("this model reads each row's history. Give it with --events.")
        if self not in context.kept:
            name, frame = context.read_events([self.entity, self.fields.timestamp.name])
            try:
                context.kept[self] = Ledger(frame, name, self.entity, self.fields)
            except LikelierError as error:
                raise LikelierError(f"in {name}, {error}") from None
        ledger: Ledger = context.kept[self]
        return ledger

    def _terms(self, frame: "pl.DataFrame") -> list[Terms]:
        from likelier.histories.ledger import read_columns

        if self.value is None and self.allowed is None:
            return [Terms()] * len(frame)
        values = np.full(len(frame), np.nan)
        if self.value is not None:
            (values,) = read_columns(frame, [self.value], "--value").values()
        return [
            Terms(None if np.isnan(value) else value, (listed and _split(listed)) or None)
            for value, listed in zip(
                values.tolist(), _cells(frame, self.allowed, "--allowed"), strict=True
            )
        ]


def _cells(frame: "pl.DataFrame", name: str | None, purpose: str) -> np.ndarray:
    from likelier.histories.ledger import read_columns

    if name is None:
        return np.full(len(frame), None)
    return read_columns(frame, [Field(name=name, kind="key")], purpose)[name]


def _split(listed: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, re.split(r"[,;|]", listed))))
