"""Choosing what a project reads and asks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from likelier.columns import TableContext, TextColumns
from likelier.content import checked
from likelier.errors import LikelierError, shorten
from likelier.fitting.labels import question_of, targets_of
from likelier.media.cells import looks_like_pictures
from likelier.questions import MAX_OPTIONS, Choice, Question
from likelier.tables import find_column

PREVIEW_ROWS = 4

_GUESS_ROWS = 1000
_LONGEST_LABEL = 80
_SHOWN_CHARACTERS = 300


def preview(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """Each column's first cells, its cells' mean length, and the question that it could label."""
    return [
        {
            "name": column.name,
            "cells": [_shown(cell) for cell in column.head(PREVIEW_ROWS).to_list()],
            "length": _mean_length(column),
            "question": _question(column),
        }
        for column in frame
    ]


def read_states(frame: pl.DataFrame, text: tuple[str, ...]) -> list[Any]:
    """A state in plain JSON for each row, or None where there is nothing to read."""
    for name in text:
        if looks_like_pictures(frame, name):
            raise LikelierError(
                f"The column '{shorten(name)}' holds pictures, and a project reads only text. "
                "Untick it, or use `likelier fit` and `likelier label`."
            )
    states = []
    for row, state in enumerate(TextColumns(columns=text).states(frame, TableContext())):
        try:
            state = state if isinstance(state, str) else checked(state, ())
        except LikelierError as error:
            raise LikelierError(f"Row {row + 1}: {error}") from None
        states.append(None if isinstance(state, str) and not state.strip() else state)
    if all(state is None for state in states):
        raise LikelierError("No row has anything to read in those columns. Choose others.")
    return states


def read_labels(
    frame: pl.DataFrame,
    questions: Mapping[str, Question],
    columns: Mapping[str, str],
    text: tuple[str, ...],
) -> dict[str, list[str | None]]:
    """For each question in `columns`, the label that each row came with, if any."""
    labels = {}
    for name, wanted in columns.items():
        column = find_column(frame, wanted, purpose="the labels")
        if name not in questions:
            raise LikelierError(f"There is no question '{shorten(name)}' for those labels.")
        if column in text:
            raise LikelierError(
                f"The column '{shorten(column)}' holds the labels, so the model must not read it."
            )
        question = questions[name]
        options = question.options
        if question.kind == "score":  # On the page a level is its text, so "1" is not an index.
            question = Choice(criteria=list(question.option_texts))
        targets = targets_of(frame[column], question, lambda row: f"Row {row + 1}")
        indexes = np.where(targets.any(1), targets.argmax(1), -1).tolist()
        labels[name] = [None if index < 0 else options[index] for index in indexes]
    return labels


def _shown(cell: Any) -> str:
    return "" if cell is None else str(cell)[:_SHOWN_CHARACTERS]


def _mean_length(column: pl.Series) -> float:
    if column.dtype != pl.String:
        return 0
    lengths = column.head(_GUESS_ROWS).str.len_chars().drop_nulls().to_list()
    return sum(lengths) / max(1, len(lengths))


def _question(column: pl.Series) -> dict[str, Any] | None:
    """None unless the column's values are short, few and repeated, as labels are."""
    values = column.drop_nulls()
    if column.dtype.is_nested() or column.dtype.is_temporal() or column.dtype == pl.Binary:
        return None
    if values.n_unique() > min(2 * MAX_OPTIONS, 0.6 * len(values)):
        return None
    try:
        return question_of(values).to_dict() if _mean_length(values) <= _LONGEST_LABEL else None
    except LikelierError:
        return None
