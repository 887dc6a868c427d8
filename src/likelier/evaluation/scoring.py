"""From predictions to a report, or to a comparison of two models."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from likelier.errors import LikelierError
from likelier.evaluation.bootstrap import RESAMPLES, Bootstrap, Draws, interval
from likelier.evaluation.metrics import automation, calibration_error, metric_draws, reliability
from likelier.evaluation.prediction import Prediction, columns, positions, with_classes
from likelier.evaluation.ranking import OneVsRest
from likelier.evaluation.report import (
    Comparison,
    Confusion,
    Difference,
    Metrics,
    QuestionMetrics,
    Ranking,
    Report,
)

MAX_QUESTIONS = 100
MAX_CONFUSIONS = 15
MAX_MATRIX_OPTIONS = 12

_COMPARED = ("accuracy", "macro_f1", "loss", "ece", "brier", "roc_auc", "average_precision")
_UNBOUNDED = ("loss", "brier", "emd")


def summary(predictions: Sequence[Prediction]) -> dict[str, float]:
    """Loss, accuracy and ECE alone: cheap enough to watch during training."""
    rows = columns(predictions)
    return {
        "loss": float(np.average(rows["loss"], weights=rows["weight"])),
        "accuracy": float(np.average(rows["correct"], weights=rows["weight"])),
        "ece": calibration_error(rows["confidence"], rows["correct"], rows["weight"]),
    }


def evaluate(
    predictions: Sequence[Prediction], *, budget: float = 0.05, resamples: int = RESAMPLES
) -> Report:
    """Every metric, overall and in parts. `budget` is the share of rows a person can review."""
    if not 0 < budget <= 1:
        raise LikelierError(f"the review budget is {budget}. Give a fraction between 0 and 1.")
    scored = _Scored(predictions, resamples)

    def parts(keys: Iterable[Any]) -> dict[str, Metrics]:
        found = sorted(positions(keys).items(), key=lambda item: item[0])
        return {str(key): Metrics(**scored.metrics(index)) for key, index in found}

    report = Report(
        **scored.metrics(scored.everything),
        by_source=parts(p.source for p in scored.predictions),
        by_kind=parts(p.kind for p in scored.predictions),
        by_option_count=parts(len(p.options) for p in scored.predictions),
        by_question={name: scored.question(name, budget) for name in scored.listed},
        reliability=reliability(scored.rows),
        automation=automation(scored.rows),
        confusions=scored.confusions(),
    )
    if len(scored.repeated) > len(scored.listed):
        report.notes.append(
            f"Of {len(scored.repeated):,} repeated questions, the commonest {MAX_QUESTIONS} are "
            "listed. All of them count in the other figures."
        )
    return report


def compare(
    first: Sequence[Prediction],
    second: Sequence[Prediction],
    *,
    names: tuple[str, str] = ("first", "second"),
    resamples: int = RESAMPLES,
) -> Comparison:
    """Two models' predictions for the same rows in the same order, resampled in pairs."""
    if len(first) != len(second) or any(
        _row(a) != _row(b) for a, b in zip(first, second, strict=True)
    ):
        raise LikelierError("two models can only be compared on the same rows, in the same order.")
    # The same groups and seed give both models the same resamples.
    a, b = _Scored(first, resamples), _Scored(second, resamples)

    def differences(index: np.ndarray, ranked: bool) -> dict[str, Difference]:
        ours, theirs = (
            side.draws(index) | (side.ranking_draws(index) if ranked else {}) for side in (a, b)
        )
        return {
            name: Difference(
                first=ours[name][0],
                second=theirs[name][0],
                difference=ours[name][0] - theirs[name][0],
                interval=interval(ours[name] - theirs[name], -np.inf, np.inf),
            )
            for name in _COMPARED
            if name in ours
        }

    fixed = {name: a.fixed[name] for name in a.listed if name in a.fixed}
    return Comparison(
        names=names,
        count=len(a.rows),
        overall=differences(a.everything, ranked=False),
        by_question={name: differences(index, ranked=True) for name, index in fixed.items()},
    )


def _row(p: Prediction) -> tuple[Any, ...]:
    return p.question_id, p.source, p.group, p.weight, dict(zip(p.options, p.target, strict=False))


class _Scored:
    """One model's predictions as columns, with the questions among them and their resamples.

    A question is named by its id, after its source if there are several. It is fixed if it is
    repeated, always with the same options.
    """

    def __init__(self, predictions: Sequence[Prediction], resamples: int) -> None:
        self.predictions = predictions = [p for p in predictions if p.weight != 0]
        rows = columns(predictions)
        several = len({p.source for p in predictions}) > 1
        self._names = [f"{p.source}/" * several + p.question_id for p in predictions]
        self.repeated = {name: at for name, at in positions(self._names).items() if len(at) > 1}
        self.fixed = {name: at for name, at in self.repeated.items() if self._is_fixed(at)}
        commonest = sorted(self.repeated, key=lambda name: -len(self.repeated[name]))
        self.listed = sorted(commonest[:MAX_QUESTIONS])
        self.everything = np.arange(len(rows))
        self._bootstrap = Bootstrap([p.group for p in predictions], resamples)
        self.rows = with_classes(rows, predictions, self.fixed.values())
        self.rows["block"] = self._bootstrap.blocks
        self._draws: dict[Hashable, dict[str, Draws]] = {}

    def _at(self, index: np.ndarray) -> list[Prediction]:
        return [self.predictions[position] for position in index.tolist()]

    def _is_fixed(self, index: np.ndarray) -> bool:
        wordings = {(p.kind, tuple(p.options)) for p in self._at(index)}
        return len({(kind, frozenset(options)) for kind, options in wordings}) == 1

    def _usable(self, index: np.ndarray, draws: dict[str, Draws]) -> dict[str, Draws]:
        """Resampling a single group would only repeat it, and claim a perfect interval."""
        alone = np.ptp(self.rows["block"][index]) == 0
        return {name: values[:1] for name, values in draws.items()} if alone else draws

    def draws(self, index: np.ndarray) -> dict[str, Draws]:
        # One source, kind or question is often the whole set.
        if (key := index.tobytes()) not in self._draws:
            self._draws[key] = self._usable(index, metric_draws(self.rows[index], self._bootstrap))
        return self._draws[key]

    def ranking_draws(self, index: np.ndarray, ranks: OneVsRest | None = None) -> dict[str, Draws]:
        ranks = ranks or OneVsRest(self._at(index))
        if not ranks.columns:
            return {}
        return self._usable(index, ranks.draws(self.rows["block"][index], self._bootstrap))

    def metrics(self, index: np.ndarray) -> dict[str, Any]:
        return {"count": len(index)} | _estimates(self.draws(index))

    def question(self, name: str, budget: float) -> QuestionMetrics:
        index = self.repeated[name]
        found = QuestionMetrics(**self.metrics(index))
        if name not in self.fixed:
            return found
        predictions = self._at(index)
        found.options = list(predictions[0].options)
        ranks = OneVsRest(predictions)
        if draws := self.ranking_draws(index, ranks):
            figures: dict[str, Any] = _estimates(draws) | ranks.at_the_top(budget)
            found.ranking = Ranking(positive=ranks.positive, budget=budget, **figures)
        if len(found.options) <= MAX_MATRIX_OPTIONS:
            found.matrix = [[0.0] * len(found.options) for _ in found.options]
            for p, (label, answer) in zip(predictions, self._outcomes(index), strict=True):
                found.matrix[found.options.index(label)][found.options.index(answer)] += p.weight
        return found

    def _outcomes(self, index: np.ndarray) -> list[tuple[str, str]]:
        pairs = self.rows[index][["label_index", "answer_index"]].tolist()
        chosen = zip(self._at(index), pairs, strict=True)
        return [(p.options[label], p.options[answer]) for p, (label, answer) in chosen]

    def confusions(self) -> list[Confusion]:
        wrong = np.flatnonzero(~self.rows["correct"])
        weight = self.rows["weight"][wrong]
        # A question that is asked only once is pooled with the others of its source.
        questions = (
            self._names[i] if self._names[i] in self.repeated else self.predictions[i].source
            for i in wrong
        )
        found = positions(zip(questions, self._outcomes(wrong), strict=True))
        worst = sorted(found.items(), key=lambda item: -weight[item[1]].sum())[:MAX_CONFUSIONS]
        return [
            Confusion(
                question=question,
                label=label,
                answer=answer,
                count=len(at),
                share=weight[at].sum() / weight.sum(),
            )
            for (question, (label, answer)), at in worst
        ]


def _estimates(draws: dict[str, Draws]) -> dict[str, Any]:
    intervals = {
        name: interval(values, 0, np.inf if name in _UNBOUNDED else 1)
        for name, values in draws.items()
    }
    found = {name: ends for name, ends in intervals.items() if ends}
    return {name: float(values[0]) for name, values in draws.items()} | {"intervals": found}
