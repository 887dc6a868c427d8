"""One labelled state."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from likelier.errors import LikelierError, shorten
from likelier.questions import Question


@dataclass(frozen=True)
class Example:
    """Only `state` and `questions` ever reach a model.

    `targets` holds a distribution over `question.options` for each question. Examples that share
    a `group` must stay in one split. `place` is its file and line, for messages.
    """

    state: Any
    questions: Mapping[str, Question]
    targets: Mapping[str, tuple[float, ...]]
    source: str = ""
    group: str | None = None
    weight: float = 1.0
    place: str = field(default="", compare=False)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Names this example in any refusal."""
        try:
            yield
        except LikelierError as error:
            where = self.place or f"the state '{shorten(str(self.state), 40)}'"
            raise LikelierError(f"{where}: {error}") from None
