"""A request's state as a history."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from likelier.content import checked, key_text, refuse_repeats
from likelier.errors import InvalidRequest, LikelierError, Location, TooLarge, shorten, suggest
from likelier.histories.fields import read_column
from likelier.histories.history import NO_FOCUS, Histories, History, Rows
from likelier.histories.spec import Field, Schema
from likelier.surfaces.headline import Terms
from likelier.tables import read_table
from likelier.tables.columns import plain_name

MAX_EVENTS = 20_000
MAX_CHARACTERS = 20_000  # Of a note, or of any other cell.

_KEYS = ("events", "as_of", "focus", "features", "text", "value", "allowed")
_AS_OF, _VALUE = Field(name="as_of", kind="time"), Field(name="value", kind="number")
_ALSO_FEATURES = {(field.name, field.kind) for field in (_AS_OF, _VALUE)}
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:\d\d)?)?")


def parse_history(state: Any, schema: Schema) -> History:
    return parse_with_events(state, schema)[0]


def parse_with_events(state: Any, schema: Schema) -> tuple[History, list[Any]]:
    """The history, and each of its events as it was sent."""
    state = _shaped(state, schema)
    decision, sent = _decision(state, schema), _sent_events(state, schema)
    events = _events(sent, schema)
    order = events.time.argsort(kind="stable")
    order = order[events.time[order] < decision.time[0]]
    events = events.take(order)
    focus = _focus(state.get("focus"), events, schema)
    history = History(Histories.one(schema, events, decision, focus, _terms(state)), 0)
    return history, [sent[place] for place in order.tolist()]


def _shaped(state: Any, schema: Schema) -> Mapping[str, Any]:
    """A model that reads only a note takes plain text, and features may stand at the top level."""
    if isinstance(state, str) and schema.note and not (schema.timestamp or schema.features):
        return {"text": state}
    if not isinstance(state, Mapping):
        shape = '{"events": [...], "as_of": ...}' if schema.timestamp else '{"features": {...}}'
        raise InvalidRequest(f"this model reads an object like {shape}.", ("state",))
    refuse_repeats(state, ("state",))
    taken = {"events": schema.timestamp, "text": schema.note, "focus": schema.event_id}
    free = [f for f in schema.features if state.get("features") is None and not taken.get(f.name)]
    features = [field.name for field in free]
    if loose := {key: state[key] for key in features if key in state}:
        moved = {f.name for f in free if (f.name, f.kind) not in _ALSO_FEATURES}
        state = {key: state[key] for key in state if key not in moved} | {"features": loose}
    for key in state:
        if key not in _KEYS:
            hint = suggest(str(key), [*_KEYS, *features])
            raise InvalidRequest(f"unknown field. {hint}", ("state", str(key)))
    for key, read in (("events", schema.timestamp), ("text", schema.note)):
        sent = state.get(key)
        if read is None and not (sent is None or (isinstance(sent, str | list) and not sent)):
            raise InvalidRequest("this model was fitted with none. Leave it out.", ("state", key))
    return state


def _decision(state: Mapping[str, Any], schema: Schema) -> Rows:
    time = np.zeros(1)
    if schema.timestamp or any(field.kind == "time" for field in schema.features):
        time = _column([state.get("as_of")], _AS_OF, ("state", "as_of"))
        if np.isnan(time[0]):
            raise InvalidRequest("missing. Give the time of the decision.", ("state", "as_of"))
    features = {} if state.get("features") is None else state["features"]
    location = ("state", "features")
    records = _records([features], schema.features, None, location)
    columns = _columns(records, schema.features, location)
    if schema.note:
        columns[schema.note.name] = _column([state.get("text")], schema.note, ("state", "text"))
    return Rows(time.astype(np.int64), columns)


def _sent_events(state: Mapping[str, Any], schema: Schema) -> Sequence[Any]:
    if schema.timestamp is None:
        return []
    events, location = state.get("events"), ("state", "events")
    if type(events).__name__ == "DataFrame":
        events = read_table(events).head(MAX_EVENTS + 1).to_dicts()
    if not isinstance(events, list | tuple):
        raise InvalidRequest("give a list of events, which may be empty.", location)
    if len(events) > MAX_EVENTS:
        raise TooLarge(f"more than {MAX_EVENTS:,} events. Send the latest.", location)
    return events


def _events(events: Sequence[Any], schema: Schema) -> Rows:
    if schema.timestamp is None:
        return Rows(np.zeros(0, np.int64), {})
    location, fields = ("state", "events"), [schema.timestamp, *schema.stored]
    events = _records(events, fields, schema.unused, location)
    columns = _columns(events, fields, location)
    times = columns.pop(schema.timestamp.name)
    if len(undated := np.flatnonzero(np.isnan(times))):
        problem = f"has no '{shorten(schema.timestamp.name)}'. Give every event its time."
        raise InvalidRequest(problem, (*location, int(undated[0])))
    owners = (event.get(schema.entity) for event in events)
    if len({str(owner).strip() for owner in owners if owner is not None} - {""}) > 1:
        problem = f"they have more than one '{shorten(str(schema.entity))}'. Send one customer's."
        raise InvalidRequest(problem, location)
    return Rows(times.astype(np.int64), columns)


def _records(
    records: Sequence[Any],
    fields: Sequence[Field],
    unused: Sequence[str] | None,
    location: Location,
) -> Sequence[Any]:
    """The records with their names spelled as the model spells them.

    Features must all be known. An event may hold more, unless that could be a misspelling.
    """
    for record in records:
        if type(record) is not dict:
            if not isinstance(record, Mapping):
                raise InvalidRequest("give objects of names and values.", location)
            refuse_repeats(record, location)
    names = [field.name for field in fields]
    sent = set().union(*records)
    if strange := sent.difference(names, unused or ()):
        known = {plain_name(name): name for name in (*(unused or ()), *names)}
        meant = {key: known.get(plain_name(str(key))) for key in strange}
        if unknown := sorted(str(key) for key in strange if meant[key] is None):
            absent = [name for name in names if name not in sent and name not in meant.values()]
            if unused is None or absent:
                hint = suggest(unknown[0], absent or names) if names else "Leave it out."
                raise InvalidRequest(f"'{shorten(unknown[0])}' is unknown. {hint}", location)
        renamed = [{meant.get(k) or k: v for k, v in record.items()} for record in records]
        for record, own in zip(records, renamed, strict=True):
            if len(own) < len(record):
                ((name, _),) = Counter(meant.get(k) or k for k in record).most_common(1)
                raise InvalidRequest(f"'{shorten(name)}' is repeated. Keep one.", location)
        return renamed
    return records


def _columns(
    records: Sequence[Any], fields: Sequence[Field], location: Location
) -> dict[str, np.ndarray]:
    return {f.name: _column([r.get(f.name) for r in records], f, location) for f in fields}


def _column(values: list[Any], field: Field, location: Location) -> np.ndarray:
    if (column := _plain_column(values, field)) is not None:
        return column
    if field.kind == "number" and any(isinstance(value, Real | Decimal) for value in values):
        written = [value if isinstance(value, str) else None for value in values]
        if any(value is not None for value in written):  # Only text has a decimal mark to settle.
            rest = [None if isinstance(value, str) else value for value in values]
            return np.fmax(_column(written, field, location), _column(rest, field, location))
    values = checked(values, location)
    if any(isinstance(value, dict | list) for value in values):
        raise InvalidRequest(f"'{shorten(field.name)}' must be text or a number.", location)
    texts = [None if value is None else key_text(value) for value in values]
    if any(text and len(text) > MAX_CHARACTERS for text in texts):
        problem = f"'{shorten(field.name)}' is over {MAX_CHARACTERS:,} characters long. Send less."
        raise TooLarge(problem, location)
    try:
        return read_column(pl.Series(field.name, texts, pl.String), field)
    except LikelierError as error:
        raise InvalidRequest(str(error).replace("the column", "the field", 1), location) from None


def _plain_column(values: list[Any], field: Field) -> np.ndarray | None:
    """What programs usually send, read some twenty times faster than by the table readers."""
    types = set(map(type, values)) - {type(None)}
    try:
        if field.kind == "number" and all(issubclass(kind, Real | Decimal) for kind in types):
            numbers = np.array(values, float)
            return None if np.isinf(numbers).any() else numbers
        if field.kind == "time" and types <= {str} and all(v and _ISO.fullmatch(v) for v in values):
            return np.array([_microseconds(datetime.fromisoformat(v)) for v in values], float)
        if not field.numeric and types <= {int, str}:
            names = [None if value is None else str(value).strip() or None for value in values]
            joined = "\n".join(filter(None, names)) + "\n"
            if joined.isascii() and ".0\n" not in joined and len(joined) <= MAX_CHARACTERS:
                return np.array(names, object)
    except (ValueError, OverflowError):
        pass
    return None


def _microseconds(time: datetime) -> int:
    naive = time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    return (naive - _EPOCH) // _MICROSECOND


def _focus(named: Any, events: Rows, schema: Schema) -> int:
    location = ("state", "focus")
    (name,) = _column([named], Field(name="focus", kind="key"), location)
    if name is None:
        return NO_FOCUS
    if schema.event_id is None:
        raise InvalidRequest("this model was fitted with none. Leave it out.", location)
    if not len(found := np.flatnonzero(events.columns[schema.event_id] == name)):
        problem = f"no event before as_of has this '{shorten(schema.event_id)}'. Name one that has."
        raise InvalidRequest(problem, location)
    return int(found[0])


def _terms(state: Mapping[str, Any]) -> Terms:
    value = float(_column([state.get("value")], _VALUE, ("state", "value"))[0])
    allowed = state.get("allowed")
    if allowed is not None and not (
        isinstance(allowed, list | tuple) and allowed and all(isinstance(a, str) for a in allowed)
    ):
        raise InvalidRequest("give a list of one or more treatments.", ("state", "allowed"))
    return Terms(None if math.isnan(value) else value, tuple(allowed) if allowed else None)
