"""Labelled states: one JSON object holds a state, its questions and their labels."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from likelier.content import checked, key_text
from likelier.data.example import Example
from likelier.errors import LikelierError, shorten, suggest
from likelier.media.sources import exists, path_from, with_paths
from likelier.questions import Question, truth
from likelier.requests import parse_questions

SUM_TOLERANCE = 0.02  # Probabilities rounded to two decimals rarely add up to exactly 1.


class LabelledStates:
    """Collects the examples of one file. Images are looked for relative to `folder`."""

    def __init__(self, folder: Path, source: str) -> None:
        self._folder = folder
        self._source = source
        self._examples: list[Example] = []
        self.unlabelled = 0

    def add(self, row: Mapping[str, Any], place: str) -> None:
        require(row, "state", "questions", "labels")
        try:
            questions = _parsed(json.dumps(row["questions"]))
        except TypeError:  # Objects such as `Choice`, in a list given to `fit`.
            questions = parse_questions(row["questions"])
        labels = row["labels"]
        if not isinstance(labels, dict):
            raise LikelierError("'labels' must be an object of {question id: label}.")
        targets = {}
        for name, label in labels.items():
            if name not in questions:
                hint = suggest(name, questions)
                raise LikelierError(f"the label '{shorten(name)}' has no question. {hint}")
            if label is None or (isinstance(label, str) and not label.strip()):
                continue
            try:
                targets[name] = target_for(questions[name], label)
            except LikelierError as error:
                raise LikelierError(f"question '{shorten(name)}': {error}") from None
        if not targets:
            self.unlabelled += 1
            return
        self._examples.append(
            Example(
                state=self._with_pictures(checked(row["state"], ("state",))),
                questions={name: asked for name, asked in questions.items() if name in targets},
                targets=targets,
                source=optional_text(row.get("source")) or self._source,
                group=optional_text(row.get("group")),
                weight=_weight(row.get("weight")),
                place=place,
            )
        )

    def examples(self) -> list[Example]:
        return self._examples

    def _with_pictures(self, state: Any) -> Any:
        only = state["image"] if isinstance(state, dict) and list(state) == ["image"] else None
        if isinstance(only, str) and not only.startswith(("data:", "http:", "https:")):
            found = {"image": path_from(self._folder, only)}
        else:
            found = with_paths(state, self._folder)
        for key, value in found.items() if isinstance(found, dict) else ():
            if isinstance(value, Path) and not exists(value):
                name = shorten(state[key])
                raise LikelierError(
                    f"there is no image '{name}'. Give its path from this file's folder."
                )
        return found


def require(row: Mapping[str, Any], *keys: str) -> None:
    for key in keys:
        if row.get(key) is None:
            raise LikelierError(f"'{key}' is missing. Each row needs {', '.join(keys)}.")


def optional_text(value: Any) -> str | None:
    return None if value is None or value == "" else key_text(value)


def target_for(question: Question, label: Any) -> tuple[float, ...]:
    """The distribution over `question.options` that a label stands for.

    A label is an option's name in any case or spacing, a spelling of yes or no, the probability of
    yes, a level's index or text, or probabilities: as {option: probability} or in option order.
    """
    count = len(question.options)
    if isinstance(label, np.generic | np.ndarray):
        label = label.tolist()
    if isinstance(label, Mapping):
        shares = {_index(question, name): share for name, share in label.items()}
        if len(shares) < len(label):
            raise LikelierError("the label names one option twice. Keep one.")
        return distribution([shares.get(index, 0.0) for index in range(count)], count)
    if isinstance(label, list | tuple):
        return distribution(label, count)
    if question.kind == "noul" and isinstance(label, float) and 0 < label < 1:
        return label, 1 - label
    index = _index(question, label)
    levels = question.option_texts if question.kind == "score" and not question.names else ()
    if label in levels and levels[index] != label:
        raise LikelierError(
            f"'{label}' could be the level with that index (from 0) or with that text. "
            "Give the index as a number, or describe the levels in words."
        )
    return _one_hot(index, count)


def distribution(shares: Sequence[Any], count: int) -> tuple[float, ...]:
    """`count` probabilities, checked, and rescaled to undo their rounding."""
    if len(shares) != count:
        raise LikelierError(f"give one probability for each of {count} options, not {len(shares)}.")
    if not all(isinstance(share, Real) and 0 <= float(share) <= 1 for share in shares):
        raise LikelierError("each probability must be a number from 0 to 1.")
    total = math.fsum(shares)
    if abs(total - 1) > SUM_TOLERANCE:
        raise LikelierError(
            f"the probabilities add up to {total:.4g}, not 1. "
            "Where several options can be true at once, ask a yes/no question for each."
        )
    return tuple(share / total for share in shares)


def _index(question: Question, label: Any) -> int:
    whole = isinstance(label, float) and label.is_integer()
    name = label if isinstance(label, str) else str(int(label) if whole else label)
    for spelling in (name, str(label)):
        if spelling in question.options:
            return question.options.index(spelling)
    spellings = _spellings(question)
    matches = spellings.get(_folded(name)) or spellings.get(truth(name), set())
    if len(matches) == 1:
        return next(iter(matches))
    if matches:
        raise LikelierError(f"'{shorten(name)}' could be several options. Spell one exactly.")
    hint = suggest(name, question.options)
    if question.kind == "score" and not question.names:
        hint = f"Give a level's text, or its index from 0 to {len(question.options) - 1}."
    raise LikelierError(f"'{shorten(name)}' is not one of the options. {hint}")


@lru_cache(maxsize=4096)
def _spellings(question: Question) -> Mapping[str | bool | None, set[int]]:
    """The options that each folded spelling, or True or False, could mean."""
    columns = [question.options]
    for column in (question.keys, question.option_texts):
        # One numbering only: with levels "1" to "5", both 4 and 5 would mean the last one.
        numbered = any(name.isdecimal() for names in columns for name in names)
        columns.append(tuple("" if numbered and name.isdecimal() else name for name in column))
    spellings: dict[str | bool | None, set[int]] = defaultdict(set)
    for column in columns:
        for index, name in enumerate(column):
            if name:
                spellings[_folded(name)].add(index)
    sides = [truth(key) for key in question.keys]
    if question.kind != "score" and set(sides) == {True, False}:
        for index, side in enumerate(sides):
            spellings[side].add(index)
    return dict(spellings)


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


@cache
def _one_hot(index: int, count: int) -> tuple[float, ...]:
    return tuple(float(position == index) for position in range(count))


@lru_cache(maxsize=4096)
def _parsed(questions_json: str) -> Mapping[str, Question]:
    """Most files repeat their questions on every line, and so can share one parsed copy."""
    return parse_questions(json.loads(questions_json))


def _weight(value: Any) -> float:
    if value is None:
        return 1.0
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e30:
        raise LikelierError(f"'weight' is {shorten(json.dumps(value))}. Give a number, 0 or more.")
    return float(value)
