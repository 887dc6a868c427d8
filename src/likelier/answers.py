"""What a model returns, and its form on the wire."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import BaseModel

from likelier.questions import Question
from likelier.requests import field_values

Head = Literal["open", "fitted"]
Schema = TypeVar("Schema", bound=BaseModel)


@dataclass(frozen=True)
class Evidence:
    """A part of the state, and how far the answer's probability falls without it."""

    index: int
    part: Any
    effect: float


@dataclass(frozen=True)
class Answer:
    """`values` are the probabilities, in the order of `question.options`.

    `review` and `plausible` are None unless the question has an error bound.
    """

    question: Question
    values: tuple[float, ...]
    head: Head
    calibrated: bool
    review: bool | None = None
    plausible: tuple[str, ...] | None = None
    evidence: tuple[Evidence, ...] | None = None

    @property
    def probabilities(self) -> dict[str, float]:
        return dict(zip(self.question.options, self.values, strict=True))

    @property
    def index(self) -> int:
        """The place of the likeliest option. A tie between choices goes by name, not by order."""
        top = max(self.values)
        if self.question.kind != "choice" or self.values.count(top) == 1:
            return self.values.index(top)
        tied = (i for i, value in enumerate(self.values) if value == top)
        return min(tied, key=self.question.keys.__getitem__)

    @property
    def choice(self) -> str:
        """The likeliest option."""
        return self.question.options[self.index]

    @property
    def score(self) -> float:
        """The expected level of a score, counted from 0."""
        return sum(level * value for level, value in enumerate(self.values))

    @property
    def confidence(self) -> float:
        """The protocol's measure of concentration. The chance of being right is a probability."""
        count, top = len(self.values), self.index
        if self.question.kind == "score":
            spread = sum(value * abs(level - top) for level, value in enumerate(self.values))
            uniform = sum(abs(level - (count - 1) / 2) for level in range(count)) / count
            return max(0.0, 1 - spread / uniform)
        return min(1.0, max(0.0, (count * self.values[top] - 1) / (count - 1)))

    def to_dict(self) -> dict[str, Any]:
        question = self.question
        fields: dict[str, Any] = {"type": question.kind}
        if question.kind == "noul":
            fields["noul"] = self.values[0]
        else:
            if question.kind == "choice":
                fields["choice"] = question.keys[self.index]
            else:
                fields["score"] = self.score
                fields["legend"] = dict(zip(question.keys, question.criteria, strict=True))
            fields["confidence"] = self.confidence
            fields["probabilities"] = dict(zip(question.keys, self.values, strict=True))
        if question.names:
            fields["x_probabilities"] = self.probabilities
        fields |= {"x_head": self.head, "x_calibrated": self.calibrated}
        if self.review is not None:
            fields |= {"x_review": self.review, "x_plausible": list(self.plausible or ())}
        if self.evidence is not None:
            fields["x_evidence"] = [vars(evidence) for evidence in self.evidence]
        return fields


@dataclass(frozen=True)
class Result:
    """The answers to one request, by question id.

    `novel` says that the state is unlike a fitted model's calibration data. `headline` holds the
    summary outputs of a surface.
    """

    model: str
    answers: Mapping[str, Answer]
    input_tokens: int
    truncated_tokens: int = 0
    novel: bool | None = None
    headline: Mapping[str, Any] | None = None

    @property
    def probabilities(self) -> dict[str, dict[str, float]]:
        """{question id: {option: probability}}"""
        return {name: answer.probabilities for name, answer in self.answers.items()}

    def to_dict(self) -> dict[str, Any]:
        """The System One protocol's response."""
        response = {
            "model": self.model,
            "usage": {"input_tokens": self.input_tokens, "output_tokens": 0},
            "answers": {name: answer.to_dict() for name, answer in self.answers.items()},
        }
        extras = {
            "x_truncated_tokens": self.truncated_tokens or None,
            "x_novel": self.novel,
            "x_headline": self.headline,
        }
        return response | {key: value for key, value in extras.items() if value is not None}

    def to_model(self, schema: type[Schema]) -> Schema:
        """The likeliest answers as an instance of the Pydantic class that asked the questions."""
        values = {
            name: field_values(field.annotation)[self.answers[name].choice]
            for name, field in schema.model_fields.items()
        }
        return schema.model_validate(values, by_name=True)
