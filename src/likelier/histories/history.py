"""Histories in memory: many as flat arrays, and one as a handle into them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import numpy as np

from likelier.histories.spec import Field, Schema
from likelier.surfaces.headline import Terms

DAY = 86_400_000_000  # Times are microseconds since 1970, in UTC.
NO_FOCUS = -1

_EARLIEST, _LATEST = np.array([datetime.min, datetime.max], "M8[us]").astype(np.int64).tolist()


@dataclass(frozen=True)
class Rows:
    """Events or decisions: a time for each, and a column for each field.

    Numbers and times are floats with NaN where missing. The rest are objects, with None.
    """

    time: np.ndarray
    columns: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.time)

    def take(self, index: np.ndarray | slice) -> Self:
        return type(self)(self.time[index], {k: v[index] for k, v in self.columns.items()})

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> Self:
        columns = {k: np.concatenate([p.columns[k] for p in parts]) for k in parts[0].columns}
        return cls(np.concatenate([part.time for part in parts]), columns)

    def record(self, row: int, fields: Sequence[Field]) -> dict[str, Any]:
        """A row's filled cells, as a request would spell them."""
        cells = ((f, self.columns[f.name][row]) for f in fields)
        return {
            f.name: spelled(cell) if f.kind == "time" else float(cell) if f.numeric else cell
            for f, cell in cells
            if (not np.isnan(cell) if f.numeric else cell is not None)
        }


@dataclass(frozen=True, eq=False)
class Histories:
    """Decisions, each of which sees `events[start:stop]`: its customer's, before its time.

    Events lie in runs, one for each customer and oldest first. `first` gives each event's run by
    where it begins. Decisions about one customer share a run, so nothing is stored twice.
    """

    schema: Schema
    events: Rows
    first: np.ndarray
    decisions: Rows
    start: np.ndarray
    stop: np.ndarray
    focus: np.ndarray
    terms: Sequence[Terms]
    featurised: dict[str, Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.decisions)

    def __iter__(self) -> Iterator["History"]:
        return (History(self, row) for row in range(len(self)))

    @classmethod
    def one(cls, schema: Schema, events: Rows, decision: Rows, focus: int, terms: Terms) -> Self:
        """From the visible events alone, oldest first."""
        start, stop, marked = np.array([[0], [len(events)], [focus]])
        first = np.zeros(len(events), np.int64)
        return cls(schema, events, first, decision, start, stop, marked, [terms])

    @classmethod
    def blank(cls, schema: Schema) -> Self:
        """One decision with no events and no filled cell."""

        def rows(fields: Sequence[Field], count: int) -> Rows:
            cells = {f.name: np.full(count, np.nan if f.numeric else None) for f in fields}
            return Rows(np.zeros(count, np.int64), cells)

        return cls.one(
            schema, rows(schema.stored, 0), rows(schema.of_decisions, 1), NO_FOCUS, Terms()
        )

    @classmethod
    def join(cls, parts: Sequence["Histories"]) -> Self:
        """Of parts that each hold one history."""
        lengths = np.array([len(part.events) for part in parts])
        start = lengths.cumsum() - lengths
        focus = np.concatenate([part.focus for part in parts])
        return cls(
            parts[0].schema,
            Rows.join([part.events for part in parts]),
            start.repeat(lengths),
            Rows.join([part.decisions for part in parts]),
            start,
            start + lengths,
            np.where(focus == NO_FOCUS, NO_FOCUS, start + focus),
            [part.terms[0] for part in parts],
        )

    def since(self, times: np.ndarray) -> np.ndarray:
        """For [decisions, k] times, each decision's first visible event at or after them."""
        found = search(self._keys, self.start[:, None], times)
        return found.clip(self.start[:, None], self.stop[:, None])

    @cached_property
    def _keys(self) -> np.ndarray:
        return self.first + 1j * self.events.time


@dataclass(frozen=True, eq=False, slots=True)
class History(Mapping[str, Any]):
    """One decision of many. As a mapping, it is the request that would give the same answer."""

    source: Histories
    row: int

    @property
    def length(self) -> int:
        return int(self.source.stop[self.row] - self.source.start[self.row])

    @property
    def note(self) -> str:
        note = self.source.schema.note
        return (self.source.decisions.columns[note.name][self.row] or "") if note else ""

    @property
    def terms(self) -> Terms:
        return self.source.terms[self.row]

    def alone(self) -> Histories:
        """This history, with nothing that it cannot see."""
        source, row = self.source, self.row
        start, focus = source.start[row], source.focus[row]
        if len(source) == 1 and self.length == len(source.events):
            return source
        events = source.events.take(slice(start, source.stop[row]))
        focus = NO_FOCUS if focus == NO_FOCUS else focus - start
        decision = source.decisions.take(slice(row, row + 1))
        return Histories.one(source.schema, events, decision, focus, self.terms)

    def without_event(self, index: int) -> Histories:
        """`index` counts from the oldest visible event, and is not the focus."""
        one = self.alone()
        events = one.events.take(np.delete(np.arange(self.length), index))
        focus = one.focus[0] - (index < one.focus[0])
        return Histories.one(one.schema, events, one.decisions, focus, self.terms)

    def with_cell(self, name: str, value: Any) -> Histories:
        """With another note, or another value of a feature."""
        one = self.alone()
        cell = np.array([value], one.decisions.columns[name].dtype)
        decision = replace(one.decisions, columns=one.decisions.columns | {name: cell})
        return replace(one, decisions=decision, featurised={})

    def event(self, index: int) -> dict[str, Any]:
        schema, events = self.source.schema, self.source.events
        assert schema.timestamp is not None
        row = self.source.start[self.row] + index
        named = {schema.event_id: events.columns[schema.event_id][row]} if schema.event_id else {}
        when = {schema.timestamp.name: spelled(events.time[row])}
        return named | when | events.record(row, schema.events)

    def features(self) -> dict[str, Any]:
        return self.source.decisions.record(self.row, self.source.schema.features)

    def request(self) -> dict[str, Any]:
        source, row, schema = self.source, self.row, self.source.schema
        state: dict[str, Any] = {}
        if schema.timestamp or any(f.kind == "time" for f in schema.features):
            state["as_of"] = spelled(source.decisions.time[row])
        if schema.timestamp:
            state["events"] = [self.event(index) for index in range(self.length)]
        if schema.event_id and source.focus[row] != NO_FOCUS:
            state["focus"] = source.events.columns[schema.event_id][source.focus[row]]
        if schema.features:
            state["features"] = self.features()
        rest = {"text": self.note or None} | vars(self.terms)
        return state | {key: value for key, value in rest.items() if value is not None}

    def __getitem__(self, key: str) -> Any:
        return self.request()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.request())

    def __len__(self) -> int:
        return len(self.request())

    def __bool__(self) -> bool:
        return True


def together(histories: Sequence[History]) -> tuple[Histories, np.ndarray]:
    """One source that holds all of these, and their rows in it."""
    source = histories[0].source
    if all(history.source is source for history in histories):
        return source, np.array([history.row for history in histories])
    return Histories.join([history.alone() for history in histories]), np.arange(len(histories))


def search(keys: np.ndarray, runs: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Bisects by run and then by time, which is the order that NumPy gives complex numbers."""
    return np.searchsorted(keys, runs + 1j * times)


def spelled(time: float) -> str:
    """Rounding or a time zone can carry a placeholder such as 9999-12-31 off the calendar."""
    return np.datetime64(min(max(int(time), _EARLIEST), _LATEST), "us").item().isoformat()
