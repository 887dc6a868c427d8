"""Which answers a person should check, with a finite-sample bound on the error of the others.

This is Learn-then-Test (Angelopoulos et al., 2021). Each confidence threshold is a hypothesis,
"answers at least this sure are wrong more often than allowed", with an exact binomial p-value.
They are tested from strict to lenient by the fallback procedure (Wiens, 2003), which bounds the
chance of any false rejection, provided that the thresholds and their shares of that chance were
fixed without looking at the tested rows. Other rows, the guide, fix them.
"""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from likelier.errors import LikelierError, shorten

GUIDE_SHARE = 0.1  # Of the rows, set aside as the guide when none is given.
MAX_THRESHOLDS = 200
BACKUP_SHARE = 0.1  # Of the risk, for each stricter start, in case the guide was too hopeful.

_RECORD = np.dtype([("answer", int), ("p_answer", float), ("wrong", bool), ("p_label", float)])


class Gate(BaseModel):
    """Answers at least as sure as `threshold` pass. With no threshold, none does.

    `rows` were tested; `passed` of them reached the threshold, with `errors` among those.
    `rows_needed` estimates how many would certify a gate that has no threshold, if any would.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    threshold: float | None = Field(ge=0, le=1)
    rows: int
    passed: int = 0
    errors: int = 0
    rows_needed: int | None = None


class ErrorBound(BaseModel):
    """With probability `confidence`, unreviewed answers are wrong at most `max_error` of the time.

    This holds on data like the rows that certified it. There is one gate for all answers, or one
    for each option; then the bound holds among the answers of each option, for all at once.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    options: tuple[str, ...]
    max_error: float = Field(gt=0, lt=1)
    confidence: float = Field(gt=0, lt=1)
    per_class: bool
    gates: tuple[Gate, ...]
    plausible_from: float = Field(ge=0, le=1)

    @model_validator(mode="after")
    def _has_its_gates(self) -> Self:
        if len(self.gates) != (len(self.options) if self.per_class else 1):
            raise ValueError("a bound has one gate, or one for each option")
        return self

    @property
    def certified(self) -> bool:
        """Whether any answer at all can pass without review."""
        return any(gate.threshold is not None for gate in self.gates)

    def needs_review(self, probabilities: ArrayLike) -> NDArray[np.bool_]:
        """[n, options] -> [n]."""
        table = _table(probabilities, self.options)
        limits = np.array([np.inf if g.threshold is None else g.threshold for g in self.gates])
        return ~(table.max(axis=1) >= limits[table.argmax(axis=1) if self.per_class else 0])

    def plausible(self, probabilities: ArrayLike) -> NDArray[np.bool_]:
        """[n, options] -> [n, options]: split-conformal sets, which always hold the top answer.

        On average, they miss the right option at most `max_error` of the time.
        """
        table = _table(probabilities, self.options)
        return table >= np.minimum(self.plausible_from, table.max(axis=1, keepdims=True))

    def summary(self) -> str:
        """What is promised, in plain sentences."""
        if self.certified:
            scope = " within each answer," if self.per_class else ""
            opening = (
                f"With {self.confidence * 100:g}% confidence,{scope} answers not marked for review "
                f"are wrong at most {self.max_error * 100:g}% of the time, on data like the "
                "certification rows."
            )
        else:
            opening = (
                f"An error of at most {self.max_error * 100:g}% could not be certified, so nothing "
                "is promised and every answer is marked for review."
            )
        if not self.per_class:
            return f"{opening} {_describe(self.gates[0])}"
        named = zip(self.options, self.gates, strict=True)
        return "\n".join([opening, *(f"'{shorten(name)}': {_describe(g)}" for name, g in named)])


def _describe(gate: Gate) -> str:
    if gate.threshold is not None:
        return (
            f"{gate.passed / gate.rows:.1%} of {gate.rows:,} rows pass, at a probability of "
            f"{gate.threshold:.3f} or more, with {gate.errors:,} wrong."
        )
    if gate.rows_needed is None:
        return (
            f"On {gate.rows:,} rows even the surest answers are wrong too often. "
            "Allow more error, or improve the model."
        )
    return f"It had {gate.rows:,} rows to test, and needs about {gate.rows_needed:,} or more."


def certify(
    probabilities: ArrayLike,
    labels: ArrayLike,
    options: Sequence[str],
    max_error: float,
    *,
    per_class: bool = False,
    confidence: float = 0.95,
    guide: Sequence[ArrayLike] | None = None,
    weights: ArrayLike | None = None,
) -> ErrorBound:
    """The most lenient bound that these rows can certify. `labels` are indexes into `options`.

    The rows must be independent, and untouched by training, selection and calibration. `guide` is
    (probabilities, labels) or (probabilities, labels, weights) of other rows, such as validation
    rows: it only plans the tests, so a poor one costs automation but never validity.
    """
    for name, rate in (("error to allow", max_error), ("confidence", confidence)):
        if not 0 < rate < 1:
            raise LikelierError(f"the {name} is {rate}. Give a fraction between 0 and 1.")
    random = np.random.default_rng(0)
    rows = tested = _sample(options, random, probabilities, labels, weights)
    if has_guide := guide is not None and np.size(guide[1]) > 0:
        planning = _sample(options, random, *guide or ())
    else:
        planning, tested = np.split(rows, [int(len(rows) * GUIDE_SHARE)])

    parts = [(tested, planning, rows)]
    if per_class:
        parts = [
            tuple(part[part["answer"] == index] for part in parts[0])
            for index in range(len(options))
        ]
    # The risk is shared among the classes that the guide expects to have rows enough.
    expected = [len(tested) * (len(own) + 1) / (len(planning) + 1) for _, own, _ in parts]
    hopeful = [count >= _fewest_rows(max_error, 1 - confidence) / 2 for count in expected]
    risk = (1 - confidence) / max(sum(hopeful), 1)

    gates = []
    for (own, own_guide, own_rows), count, has_hope in zip(parts, expected, hopeful, strict=True):
        plan = _plan(own_guide, count, max_error, risk) if has_hope else []
        gate = _test(own, plan, max_error)
        if gate.threshold is None:
            needed = _rows_needed(own_rows, max_error, risk, 1 if has_guide else 1 - GUIDE_SHARE)
            gate = Gate(threshold=None, rows=len(own_rows), rows_needed=needed)
        gates.append(gate)

    misses = math.floor(max_error * (len(rows) + 1))
    return ErrorBound(
        options=tuple(options),
        max_error=max_error,
        confidence=confidence,
        per_class=per_class,
        gates=tuple(gates),
        plausible_from=float(np.sort(rows["p_label"])[misses - 1]) if misses else 0.0,
    )


def _table(probabilities: ArrayLike, options: Sequence[str]) -> NDArray[np.float64]:
    table = np.asarray(probabilities, dtype=np.float64)
    if table.size and (table.ndim != 2 or table.shape[1] != len(options)):
        raise LikelierError(f"give probabilities as [rows, {len(options)}], not {table.shape}.")
    return table.reshape(-1, len(options))


def _sample(
    options: Sequence[str],
    random: np.random.Generator,
    probabilities: ArrayLike,
    labels: ArrayLike,
    weights: ArrayLike | None = None,
) -> np.ndarray:
    """Shuffled records that each count once: rejection sampling takes the place of weights."""
    table, label = _table(probabilities, options), np.asarray(labels)
    if label.shape != (len(table),) or not np.isin(label, range(len(options))).all():
        raise LikelierError("give one label for each row, as an index into the options.")
    if not ((table >= 0) & (table <= 1)).all():
        raise LikelierError("each probability must be a number from 0 to 1.")
    weight = np.ones(len(table)) if weights is None else np.asarray(weights, dtype=np.float64)
    if weight.shape != label.shape or not (np.isfinite(weight) & (weight >= 0)).all():
        raise LikelierError("give one weight for each row, 0 or more.")
    answer, p_label = table.argmax(axis=1), table[np.arange(len(table)), label.astype(int)]
    records = np.rec.fromarrays([answer, table.max(axis=1), answer != label, p_label], _RECORD)
    kept = random.random(len(table)) * weight.max(initial=0) < weight
    return records[random.permutation(np.flatnonzero(kept))]


def _fewest_rows(max_error: float, risk: float) -> int:
    """How many answers, all of them right, it takes to certify anything."""
    return math.ceil(math.log(risk) / math.log1p(-max_error))


def _outlook(rows: np.ndarray, max_error: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Thresholds from strict to 0, the share of rows that passes each, and the margin there.

    The margin is the test's expected z-score for one row; n rows give sqrt(n) times that. Errors
    are few and so noisy, and are smoothed with the model's own doubt, scaled to their number.
    """
    rows = rows[np.argsort(-rows["p_answer"])]
    sure, doubt = rows["p_answer"], 1 - rows["p_answer"]
    doubt = doubt * (rows["wrong"].sum() + 0.5) / (doubt.sum() + 0.5)
    passed = np.arange(1, len(rows) + 1)
    error = np.minimum(np.cumsum(rows["wrong"] + doubt) / 2 / passed, 1)
    steps = np.flatnonzero(np.diff(sure, append=-1))
    steps = steps[::-1][:: math.ceil(len(steps) / MAX_THRESHOLDS)][::-1]
    thresholds = np.append((sure[:-1] + sure[1:]) / 2, 0)[steps]
    share = passed[steps] / len(rows)
    gap = np.arcsin(np.sqrt(max_error)) - np.arcsin(np.sqrt(error[steps]))
    return thresholds, share, 2 * gap * np.sqrt(share)


def _plan(
    guide: np.ndarray, expected_rows: float, max_error: float, risk: float
) -> list[tuple[float, float]]:
    """The thresholds to test, in order, each with its own part of `risk`.

    The strictest thresholds pass too few rows to certify anything, so testing starts where the
    guide expects the strongest evidence. Backups before it hand their part on when they succeed.
    """
    if not len(guide):
        return [(0.0, risk)]
    thresholds, share, margin = _outlook(guide, max_error)
    passing = share * expected_rows
    enough = passing >= min(1.5 * _fewest_rows(max_error, risk), passing[-1])
    start = int(np.where(enough, margin, -np.inf).argmax())
    backup_risk = risk * BACKUP_SHARE
    stricter = np.unique(np.searchsorted(share, share[start] * np.array([0.4, 0.7])))
    plan = [
        (thresholds[index], backup_risk)
        for index in stricter
        if index < start and passing[index] >= 2 * _fewest_rows(max_error, backup_risk)
    ]
    plan.append((thresholds[start], risk - backup_risk * len(plan)))
    # A coarse guide leaves wide gaps, in which the best threshold may lie.
    lenient = np.union1d(thresholds, np.linspace(0, 1, 51))[::-1]
    return plan + [(threshold, 0.0) for threshold in lenient[lenient < thresholds[start]]]


def _test(rows: np.ndarray, plan: Sequence[tuple[float, float]], max_error: float) -> Gate:
    from scipy.special import bdtr

    gate, level = Gate(threshold=None, rows=len(rows)), 0.0
    sure, wrong = rows["p_answer"], rows["wrong"]
    for threshold, risk in plan:
        level += risk
        passing = sure >= threshold
        passed, errors = int(passing.sum()), int(wrong[passing].sum())
        if level and passed and bdtr(errors, passed, max_error) <= level:
            gate = Gate(threshold=threshold, rows=len(rows), passed=passed, errors=errors)
        else:
            level = 0.0
    return gate


def _rows_needed(rows: np.ndarray, max_error: float, risk: float, tested: float) -> int | None:
    """How many rows like these would likely certify a threshold, if `tested` of them are tested."""
    from scipy.special import ndtri

    fewest = _fewest_rows(max_error, risk)
    _, share, margin = _outlook(rows, max_error) if len(rows) else np.zeros((3, 0))
    # A lucky run among the surest few rows is no reason for hope.
    promising = (margin > 0) & (share * len(rows) >= min(fewest / 2, len(rows)))
    if not promising.any():
        return math.ceil(fewest / tested) if len(rows) * tested < fewest else None
    z_score = ndtri(1 - risk) + ndtri(0.8)  # Enough to succeed four times in five.
    needed = np.maximum((z_score / margin[promising]) ** 2, fewest / share[promising]).min()
    return math.ceil(max(needed / tested, 1.25 * len(rows)))
