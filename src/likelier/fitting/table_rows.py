"""A table's rows as labelled states: which columns are the text, the labels and the groups."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from likelier.columns import Columns, TableContext, TextColumns
from likelier.errors import LikelierError, shorten
from likelier.fitting.labelled import Labelled, duplicates
from likelier.fitting.labels import question_of, targets_of
from likelier.fitting.settings import FitSettings
from likelier.questions import Question
from likelier.tables import Table, as_numbers, as_times, find_column
from likelier.tables.columns import plain_name

log = logging.getLogger(__name__)

_TEXT_NAMES = ("text", "message", "body", "state")
_LABEL_NAMES = ("label", "category", "class", "target", "intent")


def labelled_rows(
    table: Table,
    frame: pl.DataFrame,
    columns: Columns,
    questions: Mapping[str, Question],
    label_columns: Mapping[str, str],
    settings: FitSettings,
    context: TableContext | None = None,
) -> Labelled:
    """The rows that have a state. A question with no label column gets no labels."""

    def column(name: str, flag: str) -> pl.Series:
        return frame[find_column(frame, name, purpose=flag)]

    cells = pl.DataFrame(map(table.parsed, frame)) if isinstance(columns, TextColumns) else frame
    states = columns.states(cells, context or TableContext(table.folder))
    targets = {name: np.zeros((len(frame), len(q.keys))) for name, q in questions.items()}
    for name, label in label_columns.items():
        targets[name] = targets_of(table.parsed(frame[label]), questions[name], table.locate)
    is_text = isinstance(columns, TextColumns) and not columns.pictures
    groupings = [duplicates(states)] if is_text else []
    if settings.group:
        groups = column(settings.group, "--group").to_list()
        groupings.append([None if g is None else str(g).strip() or None for g in groups])
    weights, times = np.ones(len(frame)), None
    if settings.weight:
        weights = as_numbers(column(settings.weight, "--weight")).to_numpy()
        _require(np.isfinite(weights) & (weights >= 0), table, "a weight of 0 or more")
        if not weights.any():
            raise LikelierError(f"every weight in {table.name} is 0. Check the column of weights.")
    if settings.time:
        moments = as_times(column(settings.time, "--time"))
        _require(moments.is_not_null().to_numpy(), table, "a time")
        times = moments.cast(pl.Int64).to_numpy()
    data = Labelled(
        states,
        dict(questions),
        targets,
        weights,
        groupings,
        table.locate,
        times,
        columns,
        dict(label_columns),
    )
    empty = np.array([s is None or (isinstance(s, str) and not s.strip()) for s in states], bool)
    if empty.all():
        raise LikelierError(f"{table.name} has no row with anything to read. Check the columns.")
    if empty.any():
        first = table.locate(int(empty.argmax()))
        log.warning("Left out %d rows with nothing to read, such as %s.", empty.sum(), first)
    return data.take(np.flatnonzero(~empty)) if empty.any() else data


def questions_and_labels(
    frame: pl.DataFrame, settings: FitSettings, asked: Mapping[str, Question] | None
) -> tuple[dict[str, Question], dict[str, str]]:
    """The questions, and the label column of each that has one, which its id names."""
    asked = asked or {}
    named = [find_column(frame, name, purpose="--label") for name in settings.label]
    ids = {plain_name(name): name for name in asked}
    named += [name for name in _free_columns(frame, settings, named) if plain_name(name) in ids]
    if len(asked) == len(named) == 1:
        (name,), (column,) = asked, named
        if plain_name(name) != plain_name(column):
            log.info("Using the column '%s' as the labels of '%s'.", shorten(column), shorten(name))
        return dict(asked), {name: column}
    if not (named or asked):
        named = [_guess_label(frame, settings)]
    labels = {ids.get(plain_name(column), column): column for column in named}
    questions = {name: asked.get(name) or question_of(frame[col]) for name, col in labels.items()}
    return questions | dict(asked), labels


def text_columns(frame: pl.DataFrame, settings: FitSettings, labels: Sequence[str]) -> TextColumns:
    names = [*settings.image, *(find_column(frame, n, purpose="--text") for n in settings.text)]
    if leaks := set(names) & set(labels):
        raise LikelierError(f"the column '{shorten(min(leaks))}' is both text and label. Pick one.")
    if not names:
        free = _free_columns(frame, settings, labels)
        texts = [name for name in free if frame[name].dtype == pl.String]
        names = [_guess(texts, _TEXT_NAMES, "text", frame)]
    return TextColumns(columns=tuple(dict.fromkeys(names)), pictures=settings.image)


def _guess_label(frame: pl.DataFrame, settings: FitSettings) -> str:
    free = [n for n in _free_columns(frame, settings, ()) if plain_name(n) not in _TEXT_NAMES]
    return _guess(free, _LABEL_NAMES, "label", frame)


def _free_columns(frame: pl.DataFrame, settings: FitSettings, taken: Sequence[str]) -> list[str]:
    read = (*settings.text, *settings.image)
    used = (*read, settings.group, settings.time, settings.weight, *taken, "id")
    spelled = {plain_name(name) for name in used if name}
    return [name for name in frame.columns if plain_name(name) not in spelled]


def _guess(candidates: list[str], usual: Sequence[str], role: str, frame: pl.DataFrame) -> str:
    """The only column with a usual name, or the only one left. Anything less sure is asked for."""
    found = [name for name in candidates if plain_name(name) in usual] or candidates
    if len(found) != 1:
        names = ", ".join(f"'{shorten(name)}'" for name in frame.columns[:20])
        raise LikelierError(f"cannot tell which column is the {role}. Give --{role}, from {names}.")
    log.info("Using the column '%s' as the %s.", shorten(found[0]), role)
    return found[0]


def _require(good: np.ndarray, table: Table, what: str) -> None:
    if not good.all():
        raise LikelierError(f"{table.locate(int(good.argmin()))} needs {what}. Fill it in.")
