"""A surface's summary outputs, computed from its answers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from likelier.answers import Answer
from likelier.errors import InvalidRequest, shorten, suggest
from likelier.specs import Spec

_TREATMENT_OUTPUTS = ("response", "band", "dominant_treatment", "expected_gain", "best_treatment")


@dataclass(frozen=True)
class Terms:
    """What a response is worth, and which treatments may be offered. None allows them all."""

    value: float | None = None
    allowed: tuple[str, ...] | None = None


def terms_of(prepared: object) -> Terms:
    """Only a history has any."""
    return getattr(prepared, "terms", Terms())


class Probability(Spec):
    """Of an option, or with `complement` of all the others."""

    question: str
    option: str
    complement: bool = False


class Treatments(Spec):
    """Questions that each ask whether a customer would respond to one treatment."""

    questions: tuple[str, ...] = Field(min_length=2)
    responds: str
    costs: dict[str, FiniteFloat] = {}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        _refuse_repeats(self.questions, "treatment")
        for name in self.costs.keys() - set(self.questions):
            raise ValueError(f"'{shorten(name)}' has a cost, but is not a treatment")
        return self

    def permitted(self, terms: Terms) -> list[bool]:
        if terms.allowed is None:
            return [True] * len(self.questions)
        names = [name.casefold() for name in self.questions]
        for name in terms.allowed:
            if name.casefold() not in names:
                problem = f"'{shorten(name)}' is not a treatment. {suggest(name, self.questions)}"
                raise InvalidRequest(problem, ("state", "allowed"))
        return [name in map(str.casefold, terms.allowed) for name in names]

    def gains(self, responses: np.ndarray, values: np.ndarray | float) -> np.ndarray:
        """[..., treatments]: what a response is worth times its chance, less the cost."""
        costs = [self.costs.get(name, 0.0) for name in self.questions]
        return responses * np.asarray(values)[..., None] - costs

    def outputs(self, answers: Mapping[str, Answer], terms: Terms) -> dict[str, Any]:
        own = [answers[name] for name in self.questions]
        responses = np.array([answer.probabilities[self.responds] for answer in own])
        permitted = self.permitted(terms)
        outputs = {
            "response": self._named(responses.tolist()),
            "band": self._named([answer.choice for answer in own]),
            "dominant_treatment": self.questions[best_of(responses, permitted)],
        }
        if terms.value is not None:
            gains = self.gains(responses, terms.value)
            outputs["expected_gain"] = self._named(gains.tolist())
            outputs["best_treatment"] = self.questions[best_of(gains, permitted)]
        return outputs

    def _named(self, values: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.questions, values, strict=True))


class Headline(Spec):
    probabilities: dict[str, Probability] = {}
    distributions: tuple[str, ...] = ()
    treatments: Treatments | None = None

    @model_validator(mode="after")
    def _outputs_are_distinct(self) -> Self:
        own = _TREATMENT_OUTPUTS if self.treatments else ()
        _refuse_repeats([*self.probabilities, *self.distributions, *own], "output")
        return self

    @property
    def references(self) -> Iterator[tuple[str, str | None]]:
        """The questions that it needs, each with the option that it reads."""
        yield from ((p.question, p.option) for p in self.probabilities.values())
        yield from ((name, None) for name in self.distributions)
        if self.treatments is not None:
            yield from ((name, self.treatments.responds) for name in self.treatments.questions)

    def columns(self, valued: bool) -> dict[str, type]:
        """The outputs that fit in a cell. `valued` says that rows come with a value."""
        chosen = ["dominant_treatment", *["best_treatment"] * valued] if self.treatments else []
        return dict.fromkeys(self.probabilities, float) | dict.fromkeys(chosen, str)

    def outputs(self, answers: Mapping[str, Answer], terms: Terms) -> dict[str, Any] | None:
        """None unless every question that it needs was asked."""
        if any(name not in answers for name, _ in self.references):
            return None
        outputs: dict[str, Any] = {}
        for name, wanted in self.probabilities.items():
            chance = answers[wanted.question].probabilities[wanted.option]
            outputs[name] = 1 - chance if wanted.complement else chance
        outputs |= {name: answers[name].probabilities for name in self.distributions}
        return outputs | (self.treatments.outputs(answers, terms) if self.treatments else {})


def best_of(scores: np.ndarray, permitted: Any) -> np.ndarray:
    """The place of the highest permitted score along the last axis, and the earlier on a tie."""
    return np.where(permitted, scores, -np.inf).argmax(-1)


def _refuse_repeats(names: Sequence[str], what: str) -> None:
    for name in (name for name, count in Counter(names).items() if count > 1):
        raise ValueError(f"'{shorten(name)}' names more than one {what}. Give each its own name")
