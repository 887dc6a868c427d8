"""The open head's part in a fit: as a rival to the fitted head, and as its teacher."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from likelier.batching import batched
from likelier.calibration import Scaling
from likelier.errors import InvalidRequest, LikelierError
from likelier.fitting.labelled import Labelled
from likelier.fitting.taught import Held
from likelier.model import Job, Model
from likelier.progress import progress_bar

_ROUND_ROWS = 16
_MOST_ROWS = 320
_PATIENCE_TOKENS = 20_000  # An open head that is still behind after this many has lost.
_SURE = 2.0  # Standard errors.


def open_logits(
    model: Model, data: Labelled, names: Sequence[str], rows: np.ndarray, truncate: bool
) -> tuple[list[np.ndarray], int]:
    """[rows, options] for each question, and the tokens that it took."""
    asked = {name: data.questions[name] for name in names}

    def job(row: int) -> Job:
        try:
            return model.prepare(data.states[row], asked, truncate=truncate)
        except InvalidRequest as error:
            raise LikelierError(f"{data.locate(row)}: {error}") from None

    logits, tokens = [], 0
    with progress_bar("Asking the open head", len(rows)) as advance:
        for batch in batched(map(job, rows.tolist()), model.hardware.batch_tokens):
            logits += [output.by_question for output in model.logits(batch)]
            tokens += sum(one.tokens for one in batch)
            advance(count=len(batch))
    tables = [
        np.array([found[name] for found in logits]).reshape(len(rows), len(question.keys))
        for name, question in asked.items()
    ]
    return tables, tokens


def open_scaling(model: Model, data: Labelled, name: str) -> Scaling:
    """The temperature that the open head would use with no labels."""
    spec, question = model.stored.manifest.open, data.questions[name]
    known = spec.calibration if spec else None
    return known.scaling(question.kind, len(question.keys)) if known else Scaling()


def challenge(
    model: Model, data: Labelled, name: str, fitted: Held, truncate: bool
) -> tuple[Held | None, str]:
    """The open head's logits if it beats the fitted head on the held-out rows, and the verdict.

    It costs far more for each row, so it is dropped as soon as it is clearly behind.
    """
    order = np.random.default_rng(0).permutation(len(fitted.rows))[:_MOST_ROWS]
    targets, weights = data.targets[name][fitted.rows], data.weights[fitted.rows]
    ours = Scaling.fit(fitted.logits, targets, weights).probabilities(fitted.logits)[order]
    rows, targets, weights = fitted.rows[order], targets[order], weights[order]
    logits, spent = np.zeros((0, targets.shape[1])), 0
    for stop in range(_ROUND_ROWS, len(rows) + _ROUND_ROWS, _ROUND_ROWS):
        (more,), tokens = open_logits(model, data, [name], rows[len(logits) : stop], truncate)
        logits, spent = np.concatenate([logits, more]), spent + tokens
        both = np.stack([open_scaling(model, data, name).probabilities(logits), ours[:stop]])
        brier = ((both - targets[:stop]) ** 2).sum(2) * weights[:stop]
        lead = brier[1] - brier[0]
        clearly_behind = -lead.mean() > _SURE * lead.std() / np.sqrt(len(lead))
        if clearly_behind or (lead.mean() <= 0 and spent > _PATIENCE_TOKENS):
            break
    right = both.argmax(2) == targets[:stop].argmax(1)
    open_accuracy, fitted_accuracy = np.average(right, axis=1, weights=weights[:stop])
    wins = (open_accuracy, lead.mean()) > (fitted_accuracy, 0) and lead.mean() > 0
    verdict = (
        f"'{name}' uses the {'open' if wins else 'fitted'} head: on {len(logits)} held-out rows "
        f"the open head was right {open_accuracy:.0%} of the time and the fitted head "
        f"{fitted_accuracy:.0%}."
    )
    return Held(rows[:stop], logits) if wins else None, verdict


def distilled(
    model: Model, data: Labelled, names: Sequence[str], most: int, truncate: bool
) -> Labelled:
    """The data with the open head's probabilities as the labels of some questions, on a sample."""
    rows = np.sort(np.random.default_rng(0).permutation(len(data))[:most])
    tables, _ = open_logits(model, data, names, rows, truncate)
    targets = {name: np.zeros_like(data.targets[name]) for name in names}
    for name, logits in zip(names, tables, strict=True):
        targets[name][rows] = open_scaling(model, data, name).probabilities(logits)
    return replace(data, targets=data.targets | targets)
