"""`likelier.fit` for a table of decisions, with or without a table of events."""

from collections.abc import Mapping
from functools import partial
from os import PathLike
from typing import Any

from likelier.columns import TableContext
from likelier.documents import validate_settings
from likelier.errors import InvalidRequest, LikelierError, shorten
from likelier.fitting.histories.asking import what_to_ask
from likelier.fitting.histories.rows import LabelledHistories, history_rows
from likelier.fitting.histories.settings import OWN_OPTIONS, HistorySettings
from likelier.fitting.histories.teach import teach_histories
from likelier.fitting.pipeline import run_fit
from likelier.histories.describing import HistoryNames, describe_columns, usual_column
from likelier.histories.folders import tables_in
from likelier.loading import find
from likelier.model import Model
from likelier.requests import Questions, parse_questions
from likelier.surfaces.declaration import read_surface
from likelier.surfaces.headline import Headline
from likelier.tables import open_table


def is_about_histories(data: Any, options: Mapping[str, Any]) -> bool:
    given = (value for name, value in options.items() if name in OWN_OPTIONS)
    return any(value is not None for value in given) or tables_in(data)[1] is not None


def fit_histories(data: Any, questions: Questions | None, options: Mapping[str, Any]) -> Model:
    given = {k: str(v) if isinstance(v, PathLike) else v for k, v in options.items()}
    data, events = tables_in(data, given.pop("events", None))
    settings = _settings({name: value for name, value in given.items() if value is not None})
    surface = read_surface(settings.surface) if settings.surface else None
    entity = settings.entity or "entity_id"
    expected = [entity, settings.as_of, *settings.label, *settings.feature, *settings.text]
    table = open_table(data, expect=expected)
    if (frame := table.read()).is_empty():
        raise LikelierError(f"{table.name} has no rows. Give labelled ones.")

    asked = None if questions is None else parse_questions(questions)
    asking = what_to_ask(table, frame, surface, asked, settings)
    taken = [*asking.outcomes, *settings.feature]
    weight = settings.weight or usual_column(frame, ["weight"], taken)
    settings = settings.model_copy(update={"weight": weight})
    names = HistoryNames(
        entity=settings.entity,
        timestamp=settings.timestamp,
        as_of=settings.as_of,
        focus=settings.focus,
        event_features=settings.event_feature,
        features=settings.feature,
        note=next(iter(settings.text), None) or usual_column(frame, ("note", "text"), taken),
        value=settings.value,
        allowed=settings.allowed,
    )
    if events is None and not names.features and names.note is None:
        raise LikelierError("there is nothing to decide from. Give --events, --feature or --text.")
    context = TableContext(table.folder, events)
    columns = describe_columns(frame, context, names, asking.outcomes)
    columns = columns.model_copy(update={"log": asking.log})
    rows = history_rows(table, frame, columns, context, asking.questions, asking.labels, settings)
    _check_teachable(rows, table.name, asking.headline)
    del context  # The table of events is large, and all that matters has been copied out of it.
    return run_fit(rows, partial(teach_histories, asking, settings), find(settings.base), settings)


def _check_teachable(rows: LabelledHistories, table: str, headline: Headline | None) -> None:
    for row, state in enumerate(rows.states):
        if headline and headline.treatments and state.terms.allowed:
            try:
                headline.treatments.permitted(state.terms)
            except InvalidRequest as error:
                raise LikelierError(f"{rows.locate(row)}, --allowed: {error.problem}") from None
    for name in rows.questions:
        if not rows.has_label(name).any():
            raise LikelierError(
                f"no row of {table} has a label for '{shorten(name)}'. Add some, or use a surface "
                "without that question."
            )
    if rows.states[0].source.schema.timestamp and not any(state.length for state in rows.states):
        raise LikelierError(
            f"no row of {table} has an event of its customer before its time. Check the ids and "
            "the dates of both tables."
        )


def _settings(given: dict[str, Any]) -> HistorySettings:
    settings = validate_settings(given, HistorySettings, "fit")
    faults = {
        "--per-class needs --max-error. Give the error rate to allow.": (
            settings.per_class and settings.max_error is None
        ),
        "--accurate, --image and --head open do not go with histories. Drop them.": (
            settings.accurate or settings.image or settings.head == "open"
        ),
        "a history has one note. Name the other columns with --feature.": len(settings.text) > 1,
        "--lora adapts a language model. Name one with --trunk.": (
            settings.lora and not settings.trunk
        ),
        "--propensity goes with --treatment. Name the column of treatments.": (
            settings.propensity and not settings.treatment
        ),
        "--cost needs --value. Name the column that says what a response is worth.": (
            settings.cost and not settings.value
        ),
    }
    for message in (message for message, found in faults.items() if found):
        raise LikelierError(message)
    return settings.model_copy(update={"head": "fitted"})
