"""Teaching a head over a frozen trunk: each state is read once, and the rest takes seconds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from likelier.calibration import Scaling
from likelier.fitting.exemplars import exemplar_head, layers, summed
from likelier.fitting.labelled import Labelled
from likelier.fitting.learner import FittedLearner, by_question
from likelier.fitting.settings import FitSettings
from likelier.fitting.splits import Split
from likelier.fitting.taught import Held, loop_settings
from likelier.heads import FittedHead
from likelier.training import loop

_HIDDEN = 512
_EXEMPLAR_SHARES = (0.0, 3.0, 10.0)


@dataclass(frozen=True)
class Candidate:
    """`noise` is added to the standardised features in training, and is the main regulariser.

    `exemplars` is the factor on the logits of the exemplar units.
    """

    noise: float
    exemplars: float = 0.0


def best_head(
    features: torch.Tensor, data: Labelled, split: Split, settings: FitSettings
) -> tuple[FittedHead, Candidate, dict[str, Held]]:
    """The candidate that does best on held-out rows, taught again on every learning row.

    The held-out logits come from heads that had not seen those rows.
    """
    rows_per_class = min(t[split.learning].sum() / t.shape[1] for t in data.targets.values())
    noise = float(np.clip(3.5 * max(rows_per_class, 1) ** -0.3, 0.3, 2.0))
    shares = _EXEMPLAR_SHARES if settings.hidden is None else (0.0,)
    candidates = [Candidate(own, share) for own in (noise, 3 * noise) for share in shares]
    tried = _held_out(features, data, split, candidates, settings)
    best = min(tried, key=lambda candidate: _brier(tried[candidate], data))
    heads = teach_heads(features, data, split.learning, [best], settings)
    return heads[best], best, tried[best]


def teach_heads(
    features: torch.Tensor,
    data: Labelled,
    rows: np.ndarray,
    candidates: Sequence[Candidate],
    settings: FitSettings,
) -> dict[Candidate, FittedHead]:
    """Heads that take the features as they are: their standardisation is folded into them."""
    centre, transform = _standardiser(features[rows], [t[rows] for t in data.targets.values()])
    standard = (features - centre) @ transform

    @torch.no_grad()
    def folded(head: FittedHead) -> FittedHead:
        first = layers(head)[0]
        first.weight.copy_(first.weight @ transform.T)
        first.bias.sub_(first.weight @ centre)
        return head

    noises = dict.fromkeys(candidate.noise for candidate in candidates)
    trained = {noise: folded(_train(standard, data, rows, noise, settings)) for noise in noises}
    heads = {candidate: trained[candidate.noise] for candidate in candidates}
    if mixed := [candidate for candidate in candidates if candidate.exemplars]:
        exemplars = folded(exemplar_head(standard, data, rows, settings.seed))
        heads |= {c: summed(heads[c], exemplars, c.exemplars) for c in mixed}
    return heads


def _train(
    standard: torch.Tensor, data: Labelled, rows: np.ndarray, noise: float, settings: FitSettings
) -> FittedHead:
    torch.manual_seed(settings.seed)
    counts = [len(question.keys) for question in data.questions.values()]
    hidden = _HIDDEN if settings.hidden is None else settings.hidden or None
    head = FittedHead(standard.shape[1], counts, hidden, shared=True)

    def forward(batch: np.ndarray) -> Sequence[torch.Tensor]:
        inputs = standard[batch]
        return head(torch.randn_like(inputs).mul_(noise).add_(inputs))

    steps = min(100 + len(rows) // 4, 300 + len(rows) // 10, 20_000)
    defaults = {"steps": steps, "batch_size": 128, "learning_rate": 3e-3, "weight_decay": 0.1}
    learner = FittedLearner(head, forward, data, rows)
    loop.run(learner, loop_settings(defaults, settings), title="Fitting the head")
    return head


def _held_out(
    features: torch.Tensor,
    data: Labelled,
    split: Split,
    candidates: Sequence[Candidate],
    settings: FitSettings,
) -> dict[Candidate, dict[str, Held]]:
    counts = [len(question.keys) for question in data.questions.values()]
    rows = [np.arange(0)]
    logits = {candidate: [torch.zeros(0, sum(counts))] for candidate in candidates}
    for train, held in map(split.turn, range(split.turns)):
        if len(train) and len(held):
            rows.append(held)
            for candidate, head in teach_heads(features, data, train, candidates, settings).items():
                with torch.no_grad():
                    logits[candidate] += (torch.cat(head(f), 1) for f in features[held].split(4096))
    return {
        candidate: Held.of(
            data, np.concatenate(rows), by_question(data, torch.cat(parts).split(counts, 1))
        )
        for candidate, parts in logits.items()
    }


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
    count, width = features.shape
    scatter = torch.zeros(width, width)
    for table in (torch.from_numpy(table).float() for table in targets):
        means = table.T @ features / table.sum(0).clamp(min=1e-9)[:, None]
        residuals = (features - table @ means)[table.any(1)]
        scatter += residuals.T @ residuals
    variances, axes = torch.linalg.eigh(scatter.double())
    # Towards a sphere, in mean eigenvalues: the fewer the rows, the less their scatter is trusted.
    shrinkage = np.clip(12 * width / count, 2, 6)
    transform = (axes * (variances + shrinkage * variances.mean() + 1e-6).rsqrt()).float()
    centre = features.mean(0)
    spread = ((features - centre) @ transform).square().mean().sqrt()
    return centre, transform / (spread if spread > 1e-3 * transform.abs().max() else 1)
