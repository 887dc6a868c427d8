"""Judging a model's policy by a log of treatments, and judging the log."""

import numpy as np
import torch

from likelier.evaluation import Table
from likelier.fitting.histories.rows import LabelledHistories
from likelier.histories.blend import calibrated
from likelier.histories.boosting import as_forest, boost
from likelier.surfaces.headline import Treatments
from likelier.surfaces.policy import Log, PolicyValue

_FOLDS = 3
_SMALLEST_ESTIMATE = 0.01
_UNMEASURED = "If anything that the model cannot see swayed the choice, the estimate is confounded."


def policy_findings(
    data: LabelledHistories,
    treatments: Treatments,
    responses: np.ndarray,
    aggregates: np.ndarray,
    groups: np.ndarray,
) -> tuple[list[str], Table]:
    """`responses` is [rows, treatments]: the model's chance of a response to each."""
    targets = np.stack(list(data.targets.values()), 1)
    given = targets.sum(2).argmax(1)
    warning: str | None
    if data.propensities is None:
        propensity, warning = _estimated(aggregates, given, groups)
    else:
        propensity = data.propensities[[state.row for state in data.states]]
        warning = _judge_stated(propensity, given, len(treatments.questions))
    terms = [state.terms for state in data.states]
    valued = terms[0].value is not None
    log = Log(
        given=given,
        responded=targets[:, :, 1].sum(1),
        propensity=propensity,
        values=np.array([own.value if valued else 1.0 for own in terms]),
        permitted=np.array([treatments.permitted(own) for own in terms]),
        weights=data.weights,
        groups=groups.tolist(),
    )
    priced = treatments if valued else treatments.model_copy(update={"costs": {}})
    value = PolicyValue(priced, responses, log)
    measure = "mean gain for each customer" if valued else "response rate"
    return value.notes() + ([warning] if warning else []), value.table(measure)


def _judge_stated(propensity: np.ndarray, given: np.ndarray, treatments: int) -> str | None:
    """None for a randomised trial, where a treatment was as likely for anyone."""
    arms = [propensity[given == arm] for arm in np.unique(given)]
    if all(np.ptp(arm) < 0.01 for arm in arms):
        total = sum(arm.mean() for arm in arms)
        if total < 1.05 and (total > 0.95 or len(arms) < treatments):
            return None
        return (
            f"The treatments' propensities add up to {total:.2f}, not 1. Either assignment was not "
            "random, or they are not each row's chance of the treatment that it got. Do not rely "
            "on the estimates."
        )
    return (
        "Assignment was not purely random: the propensities differ between customers. The "
        "observed rates are confounded, and the estimates hold only if the propensities are true."
    )


def _estimated(
    aggregates: np.ndarray, given: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, str]:
    """Each row's propensity, from trees that were grown on other customers."""
    arms, ones = np.eye(given.max() + 1)[given], np.ones(len(given))
    logits = np.zeros(arms.shape)
    for held in (groups % _FOLDS == fold for fold in range(_FOLDS)):
        if held.any():
            train, watch = ((aggregates[at], given[at], ones[at]) for at in (~held, held))
            forest = as_forest([boost(train, 0, watch=watch)], [arms.shape[1]])
            logits[held] = forest(torch.from_numpy(aggregates[held])).numpy()
    found = (calibrated(logits, arms, ones).probabilities(logits) * arms).sum(1)
    shares = arms.mean(0)[given]
    gains = np.log(found / shares)
    if gains.mean() > 2 * gains.std() / np.sqrt(len(gains)) + 1e-4:
        return found.clip(_SMALLEST_ESTIMATE), (
            "Assignment was not random: a customer's history predicts their treatment. With no "
            f"propensity column, the propensities are estimated. {_UNMEASURED}"
        )
    return shares, (
        "There is no propensity column. Nothing that the model sees predicts the treatment, so it "
        f"is taken to be random. {_UNMEASURED}"
    )
