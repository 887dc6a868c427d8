"""How well a fixed question's probabilities put the true cases of an option first."""

from collections.abc import Sequence

import numpy as np

from likelier.evaluation.bootstrap import Bootstrap, Draws
from likelier.evaluation.metrics import calibration_error
from likelier.evaluation.prediction import Prediction, matrices, top_options
from likelier.questions import truth

TOP_SHARE = 0.01


class OneVsRest:
    """One question's rows, seen as a detection problem for each option that has both outcomes.

    Of two options only the positive one counts. Of more, figures are plain means over options.
    A label tied between options counts towards each in equal parts.
    """

    def __init__(self, predictions: Sequence[Prediction]) -> None:
        self._scores, target = matrices(predictions, by_name=True)
        tops = top_options(target)
        self._outcomes = tops / tops.sum(axis=1, keepdims=True)
        self._weight = np.array([p.weight for p in predictions], dtype=float)
        cases, others = self._weight @ self._outcomes, self._weight @ (1 - self._outcomes)
        self.columns = np.flatnonzero((cases > 0) & (others > 0)).tolist()
        self.positive: str | None = None
        if len(cases) == 2:
            positive = _positive(predictions[0], cases)
            self.columns = [positive] if positive in self.columns else []
            self.positive = predictions[0].options[positive]

    def draws(self, blocks: np.ndarray, bootstrap: Bootstrap) -> dict[str, Draws]:
        """ROC-AUC and average precision."""
        each = np.array([self._areas(column, blocks, bootstrap) for column in self.columns])
        with np.errstate(invalid="ignore"):
            roc_auc, average_precision = np.nansum(each, axis=0) / np.isfinite(each).sum(axis=0)
        return {"roc_auc": roc_auc, "average_precision": average_precision}

    def _areas(self, column: int, blocks: np.ndarray, bootstrap: Bootstrap) -> Draws:
        # Both curves bend only at the scores of true cases, so other rows are tallied between them.
        negated, cases = -self._scores[:, column], self._weight * self._outcomes[:, column]
        steps = np.unique(negated[cases > 0])
        step = np.searchsorted(steps, negated)
        tied = np.append(steps, np.inf)[step] == negated
        others = self._weight - cases
        tallies = (
            bootstrap.tally(blocks, step, v, len(steps) + 1) for v in (cases, others, others * tied)
        )
        return bootstrap.draws(_areas_under_curves, *tallies)

    def at_the_top(self, budget: float) -> dict[str, float]:
        """Precision and recall in the top `budget` of scores, and calibration in the top 1%."""
        each = [self._at_the_top(column, budget) for column in self.columns]
        return {name: float(np.mean([figures[name] for figures in each])) for name in each[0]}

    def _at_the_top(self, column: int, budget: float) -> dict[str, float]:
        scores, outcomes = self._scores[:, column], self._outcomes[:, column]
        _, rank = np.unique(-scores, return_inverse=True)
        tie = np.bincount(rank, self._weight)
        above = tie.cumsum() - tie

        def within(share: float) -> np.ndarray:
            """Each row's weight inside the top `share`. Rows tied at its edge share the rest."""
            taken = np.clip(share * tie.sum() - above, 0, tie)
            return self._weight * (taken / np.where(tie > 0, tie, 1))[rank]

        reviewed, top = within(budget), within(TOP_SHARE)
        return {
            "precision": reviewed @ outcomes / reviewed.sum(),
            "recall": reviewed @ outcomes / (self._weight @ outcomes),
            "top_probability": top @ scores / top.sum(),
            "top_rate": top @ outcomes / top.sum(),
            "top_ece": calibration_error(scores, outcomes, top),
        }


def _areas_under_curves(cases: np.ndarray, others: np.ndarray, tied: np.ndarray) -> np.ndarray:
    found, alarms = cases.cumsum(axis=0), others.cumsum(axis=0)
    outranked = (cases * (alarms - tied / 2)).sum(axis=0) / (found[-1] * alarms[-1])
    precision = found / np.maximum(found + alarms, np.finfo(float).tiny)
    return np.stack([1 - outranked, (cases * precision).sum(axis=0) / found[-1]])


def _positive(question: Prediction, cases: np.ndarray) -> int:
    """Yes where the options spell yes and no, the higher of two levels, or else the rarer."""
    sides = [truth(option) for option in question.options]
    if set(sides) == {True, False}:
        return sides.index(True)
    if question.kind == "choice":
        return int(cases.argmin())
    return 0 if question.kind == "noul" else 1
