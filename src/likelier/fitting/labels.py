"""Columns of labels, as people type them, turned into questions and targets."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from likelier.content import key_text
from likelier.data.labelled import target_for
from likelier.errors import LikelierError, shorten
from likelier.fitting.labelled import plain
from likelier.questions import MAX_OPTIONS, Choice, Noul, Question, truth

log = logging.getLogger(__name__)


def question_of(column: pl.Series) -> Question:
    """The question whose options are the column's values, each in its commonest spelling."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    labels = Counter(filter(None, _labels(column)))
    yes_or_no = set(map(truth, labels)) == {True, False}
    for label, count in labels.items():
        spellings[str(truth(label)) if yes_or_no else plain(label)][label] = count
    name, options = shorten(column.name), []
    for counts in spellings.values():
        kept, *others = sorted(counts, key=lambda label: (-counts[label], label))
        options.append(kept)
        if others:
            merged = ", ".join(f"'{shorten(other)}'" for other in others[:3])
            log.warning("In the column '%s', read %s as '%s'.", name, merged, shorten(kept))
    if len(options) < 2:
        found = f"only '{shorten(options[0])}'" if options else "no labels"
        raise LikelierError(f"the column '{name}' has {found}. Label rows with two or more values.")
    if len(options) > MAX_OPTIONS:
        raise LikelierError(
            f"the column '{name}' has {len(options):,} different values, and a question takes up "
            f"to {MAX_OPTIONS}. Check that it is the label, or merge rare values."
        )
    subject = column.name.replace("_", " ")
    if yes_or_no:
        return Noul(f"{subject}?", names=tuple(sorted(options, key=lambda o: not truth(o))))
    numeric = all(option.isdecimal() and len(option) < 20 for option in options)
    return Choice(f"What is the {subject}?", sorted(options, key=int if numeric else plain))


def targets_of(column: pl.Series, question: Question, locate: Callable[[int], str]) -> np.ndarray:
    """[rows, options], with zeros for an empty cell."""
    by_spelling = {plain(option): option for option in question.options}

    @cache
    def target(label: str) -> tuple[float, ...]:
        own = label if label in question.options else by_spelling.get(plain(label), label)
        return target_for(question, own)

    targets = np.zeros((len(column), len(question.options)))
    for row, label in enumerate(_labels(column)):
        try:
            targets[row] = target(label) if label else 0
        except LikelierError as error:
            raise LikelierError(
                f"{locate(row)}, column '{shorten(column.name)}': {error}"
            ) from None
    return targets


def _labels(column: pl.Series) -> Sequence[str]:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise LikelierError(
            f"the column '{shorten(column.name)}' holds lists or objects. "
            "Give each question a column with one label in a cell."
        )
    return [_spelled(value) for value in column.to_list()]


def _spelled(value: Any) -> str:
    """Spreadsheets and pandas hand back a whole number as 3.0, and an empty cell as NaN."""
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return (key_text(value) if isinstance(value, bool) else str(value)).strip()
