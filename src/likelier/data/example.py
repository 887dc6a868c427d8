"""One labelled state."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from likelier.questions import Question


@dataclass(frozen=True)
class Example:
    """Only `state` and `questions` ever reach a model.

    `targets` holds a distribution over `question.options` for each question. Examples that share
    a `group` must stay in one split.
    """

    state: Any
    questions: Mapping[str, Question]
    targets: Mapping[str, tuple[float, ...]]
    source: str = ""
    group: str | None = None
    weight: float = 1.0
