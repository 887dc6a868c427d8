"""What a policy would earn, estimated from logs in which each customer got one treatment.

The estimate is doubly robust (Dudik, Langford and Li, 2011): the model's own prediction, corrected
by its error on the customers who really got that treatment. It is right on average if either the
model or the propensities are.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from likelier.errors import shorten
from likelier.evaluation import Table
from likelier.surfaces.headline import Treatments, best_of

SMALL_PROPENSITY = 0.02
_Z_95 = 1.959964


@dataclass(frozen=True)
class Log:
    """For each row: the place of the treatment given, whether it worked, and how likely it was.

    `permitted` is [rows, treatments]. Rows of one group, such as a customer's, are not independent.
    """

    given: np.ndarray
    responded: np.ndarray
    propensity: np.ndarray
    values: np.ndarray
    permitted: np.ndarray
    weights: np.ndarray
    groups: Sequence[Hashable]


@dataclass(frozen=True)
class Estimate:
    """A mean for each customer, with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def interval(self) -> str:
        return f"{self.low:.4f} to {self.high:.4f}"


class PolicyValue:
    """`responses` is [rows, treatments], from a model that was not trained on these rows.

    A single treatment goes to everyone who may have it, and the others get the policy's choice.
    """

    def __init__(self, treatments: Treatments, responses: np.ndarray, log: Log) -> None:
        self._treatments, self._log = treatments, log
        numbers: dict[Hashable, int] = {}
        self._groups = np.array([numbers.setdefault(group, len(numbers)) for group in log.groups])
        arms = np.arange(responses.shape[1])
        self._importance = (log.given[:, None] == arms) / log.propensity[:, None]
        corrected = responses + self._importance * (log.responded[:, None] - responses)
        gains = treatments.gains(corrected, log.values)
        self.chosen = best_of(treatments.gains(responses, log.values), log.permitted)
        own = gains[np.arange(len(gains)), self.chosen]
        singles = np.where(log.permitted, gains, own[:, None])
        self.policy = self._estimate(own)
        self.singles = [self._estimate(column) for column in singles.T]
        self.best = int(np.argmax([single.value for single in self.singles]))
        self.advantage = self._estimate(own - singles[:, self.best])

    def observed(self, arm: int) -> float | None:
        """The plain mean among those who got a treatment."""
        log, got = self._log, self._log.given == arm
        gains = self._treatments.gains(log.responded[:, None], log.values)[got, arm]
        return (
            float(np.average(gains, weights=log.weights[got])) if log.weights[got].any() else None
        )

    def table(self, measure: str) -> Table:
        names, weights = self._treatments.questions, self._log.weights
        shares = np.bincount(self.chosen, weights, len(names)) / weights.sum()
        rows: list[list[str | int | float | None]] = [
            ["The model's policy", f"{self.policy.value:.4f}", self.policy.interval, None, None]
        ]
        for arm, (name, single) in enumerate(zip(names, self.singles, strict=True)):
            seen = None if (observed := self.observed(arm)) is None else f"{observed:.4f}"
            estimate = [f"{single.value:.4f}", single.interval]
            rows.append([f"{name} for all", *estimate, seen, f"{shares[arm]:.0%}"])
        return Table(
            title="Policy value",
            columns=["Policy", "Estimate", "95% interval", "Observed", "Chosen for"],
            rows=rows,
            caption=f"The {measure}, estimated doubly robustly on {len(weights):,} held-out rows.",
        )

    def notes(self) -> list[str]:
        best, gap = shorten(self._treatments.questions[self.best]), self.advantage
        verdict = "beats" if gap.low > 0 else "does not beat"
        notes = [
            f"Personalising {verdict} giving '{best}' to everyone: the difference is "
            f"{gap.value:+.4f} (95% interval {gap.interval})."
        ]
        log = self._log
        importance = self._importance[np.arange(len(self.chosen)), self.chosen] * log.weights
        effective = importance.sum() ** 2 / max((importance**2).sum(), 1e-300)
        # The weights average 1 only if the log sometimes tried whatever the policy chooses.
        covered = self._estimate(importance / np.where(log.weights > 0, log.weights, 1))
        rare = log.propensity.min() < SMALL_PROPENSITY
        if rare or effective < max(30, 0.05 * len(importance)) or covered.high < 0.9:
            notes.append(
                "Poor overlap: the log seldom tried what the policy chooses. The estimate rests "
                f"on the equal of {effective:,.0f} rows, and the smallest propensity is "
                f"{log.propensity.min():.3f}. Give each treatment to some customers at random."
            )
        return notes

    def _estimate(self, scores: np.ndarray) -> Estimate:
        weights = self._log.weights / self._log.weights.sum()
        mean = float(weights @ scores)
        errors = np.bincount(self._groups, weights * (scores - mean))
        margin = _Z_95 * float(np.sqrt(errors @ errors * len(errors) / max(len(errors) - 1, 1)))
        return Estimate(mean, mean - margin, mean + margin)
