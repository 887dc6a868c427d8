"""Teaching a head over a frozen trunk: each state is read once, and the rest takes seconds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from likelier.calibration import Scaling
from likelier.fitting.labelled import Labelled
from likelier.fitting.learner import FittedLearner, by_question
from likelier.fitting.settings import FitSettings
from likelier.fitting.splits import Split
from likelier.fitting.taught import Held, loop_settings
from likelier.heads import FittedHead
from likelier.training import loop

_HIDDEN = 512
_SHRINKAGE = 2.0  # Of the within-class covariance towards a sphere, in mean eigenvalues.


@dataclass(frozen=True)
class Candidate:
    """`noise` is added to the standardised features in training, and is the main regulariser."""

    hidden: int | None
    noise: float


def best_head(
    features: torch.Tensor, data: Labelled, split: Split, settings: FitSettings
) -> tuple[FittedHead, Candidate, dict[str, Held]]:
    """The candidate that does best on held-out rows, taught again on every learning row.

    The held-out logits come from heads that had not seen those rows.
    """
    rows_per_class = min(t[split.learning].sum() / t.shape[1] for t in data.targets.values())
    noise = float(np.clip(5 / np.sqrt(max(rows_per_class, 1)), 0.3, 2.0))
    widths = (_HIDDEN, None) if settings.hidden is None else (settings.hidden or None,)
    candidates = [Candidate(width, noise) for width in widths] + [Candidate(widths[0], 3 * noise)]
    tried = {c: _held_out(features, data, split, c, settings) for c in candidates}
    best = min(tried, key=lambda candidate: _brier(tried[candidate], data))
    return teach_head(features, data, split.learning, best, settings), best, tried[best]


def teach_head(
    features: torch.Tensor,
    data: Labelled,
    rows: np.ndarray,
    candidate: Candidate,
    settings: FitSettings,
) -> FittedHead:
    """A head that takes the features as they are: their standardisation is folded into it."""
    centre, transform = _standardiser(features[rows], [t[rows] for t in data.targets.values()])
    standard = (features - centre) @ transform
    torch.manual_seed(settings.seed)
    counts = [len(question.keys) for question in data.questions.values()]
    head = FittedHead(features.shape[1], counts, candidate.hidden, shared=True)

    def forward(batch: np.ndarray) -> Sequence[torch.Tensor]:
        inputs = standard[batch]
        return head(torch.randn_like(inputs).mul_(candidate.noise).add_(inputs))

    steps = int(np.clip(len(rows) / 8, 200, 20_000))
    defaults = {"steps": steps, "batch_size": 128, "learning_rate": 3e-3, "weight_decay": 0.1}
    learner = FittedLearner(head, forward, data, rows)
    loop.run(learner, loop_settings(defaults, settings), title="Fitting the head")
    first = next(module for module in head.modules() if isinstance(module, torch.nn.Linear))
    with torch.no_grad():
        first.weight.copy_(first.weight @ transform.T)
        first.bias.sub_(first.weight @ centre)
    return head


def _held_out(
    features: torch.Tensor,
    data: Labelled,
    split: Split,
    candidate: Candidate,
    settings: FitSettings,
) -> dict[str, Held]:
    rows, logits = [np.arange(0)], [[torch.zeros(0, t.shape[1]) for t in data.targets.values()]]
    for train, held in map(split.turn, range(split.turns)):
        if len(train) and len(held):
            head = teach_head(features, data, train, candidate, settings)
            with torch.no_grad():
                logits.append(head(features[held]))
            rows.append(held)
    joined = by_question(data, [torch.cat(parts) for parts in zip(*logits, strict=True)])
    return Held.of(data, np.concatenate(rows), joined)


def _brier(held: dict[str, Held], data: Labelled) -> float:
    """After a temperature, so that mere overconfidence does not count against a candidate."""
    total = 0.0
    for name, (rows, logits) in held.items():
        if len(rows):
            targets, weights = data.targets[name][rows], data.weights[rows]
            probabilities = Scaling.fit(logits, targets, weights).probabilities(logits)
            total += weights @ ((probabilities - targets) ** 2).sum(1)
    return total


def _standardiser(
    features: torch.Tensor, targets: Sequence[np.ndarray]
) -> tuple[torch.Tensor, torch.Tensor]:
    """Centres the features, and damps the directions along which they vary within a class."""
    width = features.shape[1]
    scatter = torch.zeros(width, width)
    for table in (torch.from_numpy(table).float() for table in targets):
        means = table.T @ features / table.sum(0).clamp(min=1e-9)[:, None]
        residuals = (features - table @ means)[table.any(1)]
        scatter += residuals.T @ residuals
    variances, axes = torch.linalg.eigh(scatter.double())
    transform = (axes * (variances + _SHRINKAGE * variances.mean() + 1e-6).rsqrt()).float()
    centre = features.mean(0)
    spread = ((features - centre) @ transform).square().mean().sqrt()
    return centre, transform / (spread if spread > 1e-3 * transform.abs().max() else 1)
