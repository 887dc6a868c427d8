"""Predictions: one at a time, and as the columns that metrics are computed from."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from likelier.errors import LikelierError, shorten
from likelier.questions import Kind

SMALLEST_PROBABILITY = 1e-15  # Keeps the loss of a certain, wrong answer finite.
FEWEST_FOR_MAJORITY = 10  # With fewer rows, a question's own majority would know the labels.

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Prediction:
    """One answer beside its label. `probabilities` and `target` are in the order of `options`.

    Predictions that share a `group`, such as those about one state, are resampled together.
    `review` says whether an error bound marked the answer, and is None without a bound.
    """

    question_id: str
    kind: Kind
    options: Sequence[str]
    probabilities: Sequence[float] | np.ndarray
    target: Sequence[float] | np.ndarray
    source: str = ""
    weight: float = 1.0
    group: Hashable | None = None
    review: bool | None = None


# `answer`, `label` and `majority_hit` need the rest of the set, so `with_classes` fills them in.
_COLUMNS = np.dtype(
    [(name, float) for name in ("weight", "loss", "brier", "emd", "confidence", "review")]
    + [(name, bool) for name in ("correct", "majority_hit")]
    + [(name, int) for name in ("answer_index", "label_index", "answer", "label", "block")]
)


def columns(predictions: Sequence[Prediction]) -> np.ndarray:
    """A record for each prediction. NaN stands where a column does not apply."""
    rows = np.zeros(len(predictions), _COLUMNS)
    rows["weight"] = [p.weight for p in predictions]
    rows["review"] = [np.nan if p.review is None else p.review for p in predictions]
    if not (np.isfinite(rows["weight"]) & (rows["weight"] >= 0)).all():
        raise LikelierError("each weight must be a number, 0 or more.")
    if not rows["weight"].any():
        raise LikelierError("there is nothing to score. Give labelled rows with a weight above 0.")
    for (kind, _), index in positions((p.kind, len(p.options)) for p in predictions).items():
        probabilities, target = matrices([predictions[i] for i in index])
        answer = probabilities.argmax(axis=1)
        correct = top_options(target)[np.arange(len(index)), answer]
        logs = np.log(np.maximum(probabilities, SMALLEST_PROBABILITY))
        gap = probabilities - target
        rows["loss"][index] = -(target * logs).sum(axis=1)
        rows["brier"][index] = (gap**2).sum(axis=1)
        rows["emd"][index] = np.abs(gap.cumsum(axis=1)).sum(axis=1) if kind == "score" else np.nan
        rows["confidence"][index] = probabilities.max(axis=1)
        rows["correct"][index] = correct
        rows["answer_index"][index] = answer
        rows["label_index"][index] = np.where(correct, answer, target.argmax(axis=1))
    return rows


def with_classes(
    rows: np.ndarray, predictions: Sequence[Prediction], fixed: Iterable[np.ndarray]
) -> np.ndarray:
    """Numbers the classes, one for each kind and option name, and scores the majority baseline.

    The baseline gives a fixed question its commonest label. Any other question gets the commonest
    position among those of its source, kind and number of options.
    """
    rows = rows.copy()
    classes: dict[tuple[str, str], int] = {}
    for column in ("answer", "label"):
        chosen = zip(predictions, rows[f"{column}_index"].tolist(), strict=True)
        rows[column] = [classes.setdefault((p.kind, p.options[i]), len(classes)) for p, i in chosen]

    families = [(index, True) for index in fixed if len(index) >= FEWEST_FOR_MAJORITY]
    others = np.ones(len(rows), bool)
    for index, _ in families:
        others[index] = False
    rest = np.flatnonzero(others)
    shapes = (
        (p.source, p.kind, len(p.options)) for p in map(predictions.__getitem__, rest.tolist())
    )
    families += [(rest[index], False) for index in positions(shapes).values()]
    for index, by_name in families:
        tops = top_options(matrices([predictions[i] for i in index], by_name=by_name)[1])
        rows["majority_hit"][index] = tops[:, (rows["weight"][index] @ tops).argmax()]
    return rows


def matrices(
    predictions: Sequence[Prediction], *, by_name: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and targets as [rows, options]; `by_name` puts all in the first row's order."""
    for p in predictions:
        if not len(p.options) == len(p.probabilities) == len(p.target):
            raise LikelierError(
                f"question '{shorten(p.question_id)}' needs one probability and one target for "
                f"each of its {len(p.options)} options."
            )
    probabilities = np.array([p.probabilities for p in predictions], dtype=float)
    target = np.array([p.target for p in predictions], dtype=float)
    if len(broken := np.flatnonzero(~np.isfinite(probabilities + target).all(axis=1))):
        name = shorten(predictions[broken[0]].question_id)
        raise LikelierError(f"question '{name}' has a probability that is not a number.")
    if by_name:
        for options, index in positions(tuple(p.options) for p in predictions).items():
            order = [options.index(option) for option in predictions[0].options]
            if order != sorted(order):
                probabilities[index] = probabilities[index][:, order]
                target[index] = target[index][:, order]
    return probabilities, target


def top_options(target: np.ndarray) -> np.ndarray:
    """Which options count as right: the likeliest, and any tied with it."""
    return target >= target.max(axis=1, keepdims=True) - 1e-9


def positions(keys: Iterable[Key]) -> dict[Key, np.ndarray]:
    """Where each distinct key occurs, in order of first appearance."""
    found = defaultdict(list)
    for position, key in enumerate(keys):
        found[key].append(position)
    return {key: np.array(index) for key, index in found.items()}
