"""Working out, from the user's two tables, which columns make up a history."""

import logging
from collections.abc import Collection, Sequence

import polars as pl

from likelier.columns import TableContext
from likelier.errors import LikelierError, shorten
from likelier.histories.columns import HistoryColumns
from likelier.histories.fields import describe, event_fields, is_protected
from likelier.histories.spec import Field, Schema
from likelier.specs import Spec
from likelier.tables import find_column
from likelier.tables.columns import plain_name

log = logging.getLogger(__name__)

USUAL_ENTITY, USUAL_FOCUS = "entity_id", "transaction_id"


class HistoryNames(Spec):
    """The columns that a user has named. `entity` and `focus` are in both tables."""

    entity: str | None = None
    timestamp: str = "timestamp"
    as_of: str = "as_of"
    focus: str | None = None
    event_features: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    note: str | None = None
    value: str | None = None
    allowed: str | None = None


def describe_columns(
    rows: pl.DataFrame, context: TableContext, names: HistoryNames, outcomes: Collection[str]
) -> HistoryColumns:
    """`outcomes` are the columns that the model is to predict, and so must never read."""

    def found(name: str | None, flag: str) -> str | None:
        return None if name is None else find_column(rows, name, purpose=flag)

    features = [find_column(rows, name, purpose="--feature") for name in names.features]
    note, value = found(names.note, "--text"), found(names.value, "--value")
    for name in {*features, note} & {*outcomes}:
        raise LikelierError(
            f"the column '{shorten(str(name))}' is both an outcome and part of the state. "
            "Use it as one of them."
        )
    if protected := [f"'{shorten(name)}'" for name in features if is_protected(name)]:
        log.warning(
            f"Reading {', '.join(protected)}, as asked. The law may forbid deciding on such "
            "attributes of a person."
        )
    schema = Schema(
        features=tuple(_feature(rows[name]) for name in dict.fromkeys(features) if name != note),
        note=None if note is None else Field(name=note, kind="text"),
    )
    if schema.features:
        log.info(f"Reading the features {_kinds(schema.features)}.")
    entity = focus = as_of = None
    has_customers = plain_name(USUAL_ENTITY) in map(plain_name, rows.columns)
    if names.entity or context.events is not None or has_customers:
        entity = found(names.entity or USUAL_ENTITY, "--entity")
    if context.events is not None:
        focus = found(names.focus, "--focus")
        schema, focus = _with_events(schema, rows, context, names, outcomes, focus)
    elif names.focus or names.event_features:
        raise LikelierError("--focus and --event-feature are about events. Give --events.")
    if schema.timestamp or any(field.kind == "time" for field in schema.features):
        as_of = describe(rows[find_column(rows, names.as_of, purpose="--as-of")], "time")
    return HistoryColumns(
        fields=schema,
        entity=entity,
        as_of=as_of,
        focus=focus,
        value=None if value is None else describe(rows[value], "number"),
        allowed=found(names.allowed, "--allowed"),
    )


def usual_column(rows: pl.DataFrame, usual: Sequence[str], taken: Collection[str]) -> str | None:
    """A column that no flag names, and whose own name says what it is for."""
    free = set(usual) - set(map(plain_name, taken))
    for name in (name for name in rows.columns if plain_name(name) in free):
        log.info(f"Using the column '{shorten(name)}' as each row's {usual[0]}.")
        return name
    return None


def _feature(series: pl.Series) -> Field:
    """A decision has no earlier decisions for a key to be new among, so its common values count."""
    field = describe(series)
    return describe(series, "category") if field.kind == "key" else field


def _with_events(
    schema: Schema,
    rows: pl.DataFrame,
    context: TableContext,
    names: HistoryNames,
    outcomes: Collection[str],
    focus: str | None,
) -> tuple[Schema, str | None]:
    customer = names.entity or USUAL_ENTITY
    name, events = context.read_events([customer, names.timestamp])
    if focus is None and all(
        plain_name(USUAL_FOCUS) in map(plain_name, table.columns) for table in (rows, events)
    ):
        focus = find_column(rows, USUAL_FOCUS, purpose="--focus")
        log.info(f"The column '{shorten(focus)}' names the event that each row is about.")
    try:
        entity = find_column(events, customer, purpose="--entity")
        timestamp = find_column(events, names.timestamp, purpose="--timestamp")
        event_id = focus and find_column(events, focus, purpose="--focus")
        rest = events.drop(filter(None, {entity, timestamp, event_id}))
        fields = event_fields(rest, names.event_features, outcomes)
        described = {
            "timestamp": describe(events[timestamp], "time"),
            "entity": entity,
            "event_id": event_id,
            "events": fields,
            "unused": (entity, *(c for c in rest.columns if c not in {f.name for f in fields})),
        }
    except LikelierError as error:
        raise LikelierError(f"in {name}, {error}") from None
    log.info(f"Reading {len(events):,} events: {_kinds(fields) or 'their times alone'}.")
    return schema.model_copy(update=described), focus


def _kinds(fields: Sequence[Field]) -> str:
    return ", ".join(f"{shorten(field.name)} ({field.kind})" for field in fields)
