"""Metrics of the top answer and of the whole distribution, for any mix of questions."""

import numpy as np

from likelier.evaluation.bootstrap import Bootstrap, Draws
from likelier.evaluation.report import AutomationPoint, ReliabilityBin

BINS = 10
CURVE_POINTS = 100


def metric_draws(rows: np.ndarray, bootstrap: Bootstrap) -> dict[str, Draws]:
    """Every metric of `report.Metrics` that applies to these rows."""
    weight, correct, blocks = rows["weight"], rows["correct"], rows["block"]

    def mean(values: np.ndarray) -> Draws:
        counted = weight * ~np.isnan(values)
        tallies = (
            bootstrap.tally(blocks, 0, v, 1) for v in (np.nan_to_num(values) * weight, counted)
        )
        return bootstrap.draws(lambda total, count: total[0] / count[0], *tallies)

    excess = weight * (rows["confidence"] - correct)
    draws = {
        "accuracy": mean(correct),
        "majority_accuracy": mean(rows["majority_hit"]),
        "loss": mean(rows["loss"]),
        "macro_f1": _macro_f1(rows, bootstrap),
        "ece": bootstrap.draws(
            lambda gaps, total: np.abs(gaps).sum(axis=0) / total[0],
            bootstrap.tally(blocks, _bin(rows["confidence"]), excess, BINS),
            bootstrap.tally(blocks, 0, weight, 1),
        ),
        "brier": mean(rows["brier"]),
        "confidence": mean(rows["confidence"]),
        "emd": mean(rows["emd"]),
        "automated": mean(1 - rows["review"]),
        "automated_error": mean(np.where(rows["review"] == 0, ~correct, np.nan)),
    }
    # With one answer for each question, every mistake is one false positive and one false negative.
    draws["micro_f1"] = draws["accuracy"]
    return {name: values for name, values in draws.items() if np.isfinite(values[0])}


def _macro_f1(rows: np.ndarray, bootstrap: Bootstrap) -> Draws:
    classes, both = np.unique(np.append(rows["answer"], rows["label"]), return_inverse=True)
    blocks, weight = rows["block"], rows["weight"]
    return bootstrap.draws(
        lambda hits, seen: np.nansum(2 * hits / seen, axis=0) / (seen > 0).sum(axis=0),
        bootstrap.tally(blocks, both[: len(rows)], weight * rows["correct"], len(classes)),
        bootstrap.tally(np.tile(blocks, 2), both, np.tile(weight, 2), len(classes)),
    )


def calibration_error(probability: np.ndarray, outcome: np.ndarray, weight: np.ndarray) -> float:
    """The weighted mean gap between probability and outcome, over ten bins of equal width."""
    gaps = np.bincount(_bin(probability), weight * (probability - outcome))
    return float(np.abs(gaps).sum() / weight.sum())


def reliability(rows: np.ndarray) -> list[ReliabilityBin]:
    bins, weight = _bin(rows["confidence"]), rows["weight"]
    total, confidence, correct = (
        np.bincount(bins, weight * values) for values in (1, rows["confidence"], rows["correct"])
    )
    return [
        ReliabilityBin(
            low=index / BINS,
            high=(index + 1) / BINS,
            count=int((bins == index).sum()),
            share=total[index] / total.sum(),
            confidence=confidence[index] / total[index],
            accuracy=correct[index] / total[index],
        )
        for index in np.flatnonzero(total)
    ]


def automation(rows: np.ndarray) -> list[AutomationPoint]:
    """The error among the surest answers, as more and more of them go unreviewed."""
    rows = rows[rows["weight"] > 0]
    negated, rank = np.unique(-rows["confidence"], return_inverse=True)
    passed = np.bincount(rank, rows["weight"]).cumsum()
    wrong = np.bincount(rank, rows["weight"] * ~rows["correct"]).cumsum()
    marks = np.linspace(0, passed[-1], CURVE_POINTS + 1)[1:]
    return [
        AutomationPoint(
            threshold=-negated[i], automated=passed[i] / passed[-1], error=wrong[i] / passed[i]
        )
        for i in np.unique(np.searchsorted(passed, marks))
    ]


def _bin(probability: np.ndarray) -> np.ndarray:
    return np.clip((probability * BINS).astype(int), 0, BINS - 1)
