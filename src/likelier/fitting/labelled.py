"""What a fit learns from: states, and a table of targets for each fixed question."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from likelier.columns import Columns
from likelier.data.example import Example
from likelier.errors import LikelierError, shorten, suggest
from likelier.evaluation import Prediction
from likelier.questions import Question

MAX_QUESTIONS = 256


@dataclass(frozen=True)
class Labelled:
    """`targets` are [rows, options], all zeros where a row has no label for that question.

    Rows that share a value in any one of `groupings` stay on one side of every split. With `times`,
    the latest rows are the ones held out. `locate` names a row for the user.
    """

    states: Sequence[Any]
    questions: dict[str, Question]
    targets: dict[str, np.ndarray]
    weights: np.ndarray
    groupings: Sequence[Sequence[Hashable | None]]
    locate: Callable[[int], str]
    times: np.ndarray | None = None
    columns: Columns | None = None
    label_columns: dict[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.states)

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            states=[self.states[row] for row in rows],
            targets={name: table[rows] for name, table in self.targets.items()},
            weights=self.weights[rows],
            groupings=[[grouping[row] for row in rows] for grouping in self.groupings],
            locate=lambda index: self.locate(int(rows[index])),
            times=None if self.times is None else self.times[rows],
        )

    def has_label(self, name: str) -> np.ndarray:
        return self.targets[name].any(1) & (self.weights > 0)

    def examples(self) -> list[Example]:
        """The rows that have any label, for evaluation."""
        known = {name: self.has_label(name) for name in self.questions}
        examples = []
        for row, state in enumerate(self.states):
            if asked := {name: q for name, q in self.questions.items() if known[name][row]}:
                targets = {name: tuple(self.targets[name][row].tolist()) for name in asked}
                examples.append(Example(state, asked, targets, weight=float(self.weights[row])))
        return examples

    def predictions(
        self,
        name: str,
        rows: np.ndarray,
        probabilities: np.ndarray,
        groups: np.ndarray,
        review: np.ndarray | None = None,
    ) -> list[Prediction]:
        """`probabilities` and `review` line up with `rows`, and `groups` with all rows."""
        question = self.questions[name]
        return [
            Prediction(
                name,
                question.kind,
                question.options,
                probabilities[index],
                self.targets[name][row],
                weight=float(self.weights[row]),
                group=int(groups[row]),
                review=None if review is None else bool(review[index]),
            )
            for index, row in enumerate(rows)
        ]


def check_distinct(questions: Mapping[str, Question]) -> None:
    """A fitted model knows a question by what it asks, so it would give two such one answer."""
    first: dict[tuple[Any, ...], str] = {}
    for name, question in questions.items():
        if (other := first.setdefault(question.signature, name)) != name:
            raise LikelierError(
                f"The questions '{shorten(other)}' and '{shorten(name)}' ask the same thing. "
                "Reword or remove one."
            )


def duplicates(states: Sequence[Any]) -> list[Hashable | None]:
    """A grouping in which states that differ only in case, spacing or the order of keys are one."""
    return [_essence(state) for state in states]


def _essence(value: Any) -> Hashable:
    if isinstance(value, Mapping):
        return frozenset((key, _essence(inner)) for key, inner in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_essence, value))
    return plain(str(value))


def plain(text: str) -> str:
    """The same for texts that differ only in case, spacing or how accents are encoded."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def from_examples(examples: Sequence[Example], origin: str, only: Sequence[str] = ()) -> Labelled:
    """Questions are told apart by what they ask. One id may stand for several, or the reverse.

    With `only`, the questions that have other ids are left out.
    """
    ids = dict.fromkeys(name for example in examples for name in example.questions)
    for name in only:
        if name not in ids:
            raise LikelierError(
                f"{origin} has no question '{shorten(name)}' for --label. {suggest(name, ids)}"
            )
    if only:
        examples = [
            replace(example, questions={n: q for n, q in example.questions.items() if n in only})
            for example in examples
        ]
    found: dict[Any, tuple[str, Question]] = {}
    taken: Counter[str] = Counter()
    for example in examples:
        check_distinct(example.questions)
        for name, question in example.questions.items():
            if question.signature not in found:
                taken[name] += 1
                found[question.signature] = name + f"_{taken[name]}" * (taken[name] > 1), question
    if len(found) > MAX_QUESTIONS or len(dict(found.values())) < len(found):
        raise LikelierError(
            f"{origin} asks {len(found):,} different questions, and a fit learns up to "
            f"{MAX_QUESTIONS} fixed ones, each with its own id. Use `likelier train` for open ones."
        )
    questions = dict(found.values())
    targets = {name: np.zeros((len(examples), len(q.keys))) for name, q in questions.items()}
    for row, example in enumerate(examples):
        for own_name, own in example.questions.items():
            name, question = found[own.signature]
            shares = dict(zip(own.keys, example.targets[own_name], strict=True))
            targets[name][row] = [shares[key] for key in question.keys]
    states = [example.state for example in examples]
    return Labelled(
        states,
        questions,
        targets,
        np.array([example.weight for example in examples]),
        [duplicates(states), [example.group for example in examples]],
        lambda row: examples[row].place,
    )
