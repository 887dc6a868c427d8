"""Turning logits into calibrated probabilities: a temperature, and a bias for fixed classes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat, PositiveFloat

from likelier.questions import Kind

MIN_QUESTIONS_IN_BAND = 30
_BANDS = {"2": 2, "3-5": 5, "6-20": 20, "21+": np.inf}
_LOG_TEMPERATURE_RANGE = (-3.0, 4.0)


def softmax(logits: np.ndarray) -> np.ndarray:
    """Along the last axis, in double precision, and to the last bit the same in any order."""
    logits = np.asarray(logits, dtype=np.float64)
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / np.sort(odds).sum(-1, keepdims=True)


class Scaling(BaseModel):
    """softmax(logits / temperature + bias)"""

    model_config = ConfigDict(frozen=True, extra="forbid")

    temperature: PositiveFloat = 1.0
    bias: tuple[FiniteFloat, ...] | None = None

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        scaled = np.asarray(logits, dtype=np.float64) / self.temperature
        return softmax(scaled if self.bias is None else scaled + self.bias)

    @classmethod
    def fit(
        cls,
        logits: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        *,
        bias_spread: float | None = None,
    ) -> Self:
        """Minimises weighted cross-entropy. A logit of -inf marks an option that a row lacks.

        With `bias_spread`, each class also gets a bias under a normal prior of that deviation. The
        log temperature has a unit normal prior, which keeps it finite when every row is right.
        """
        from scipy.optimize import minimize

        present = np.isfinite(logits)
        logits = np.where(present, logits, 0.0).astype(np.float64)
        weights = np.ones(len(logits)) if weights is None else weights / weights.mean()
        spreads = np.array([1.0] + [bias_spread] * logits.shape[1] if bias_spread else [1.0])

        def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = logits * np.exp(-parameters[0])
            biased = scaled + parameters[1:] if bias_spread else scaled
            probabilities = softmax(np.where(present, biased, -np.inf))
            loss = -weights @ (targets * np.log(probabilities.clip(1e-300))).sum(1)
            error = weights[:, None] * (probabilities - targets)
            gradient = np.append(-(error * scaled).sum(), error.sum(0) if bias_spread else [])
            prior = parameters / spreads**2
            return loss + prior @ parameters / 2, gradient + prior

        bounds = [_LOG_TEMPERATURE_RANGE] + [(-np.inf, np.inf)] * (len(spreads) - 1)
        best = minimize(loss_and_gradient, np.zeros(len(spreads)), jac=True, bounds=bounds).x
        return cls(temperature=np.exp(best[0]), bias=tuple(best[1:]) if bias_spread else None)


class OpenCalibration(BaseModel):
    """Temperatures for questions never seen: by kind and band of option counts, as `choice:3-5`.

    A band with too few questions takes its kind's temperature, and a kind the overall one.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    temperatures: dict[str, PositiveFloat]

    def scaling(self, kind: Kind, option_count: int) -> Scaling:
        found = (self.temperatures.get(key) for key in _keys(kind, option_count))
        return Scaling(temperature=next(filter(None, found), 1.0))

    @classmethod
    def fit(
        cls,
        kinds: Sequence[Kind],
        logits: Sequence[np.ndarray],
        targets: Sequence[Sequence[float]],
        weights: Sequence[float],
    ) -> Self:
        width = max(map(len, logits))
        padded_logits = np.full((len(logits), width), -np.inf)
        padded_targets = np.zeros((len(logits), width))
        rows = defaultdict(list)
        for row, (kind, values, target) in enumerate(zip(kinds, logits, targets, strict=True)):
            padded_logits[row, : len(values)] = values
            padded_targets[row, : len(values)] = target
            for key in _keys(kind, len(values)):
                rows[key].append(row)
        temperatures = {
            key: Scaling.fit(padded_logits[i], padded_targets[i], np.array(weights)[i]).temperature
            for key, i in sorted(rows.items())
            if len(i) >= MIN_QUESTIONS_IN_BAND or key == "all"
        }
        return cls(temperatures=temperatures)


def _keys(kind: Kind, option_count: int) -> tuple[str, ...]:
    band = next(name for name, most in _BANDS.items() if option_count <= most)
    return f"{kind}:{band}", kind, "all"
