"""What the loop needs to teach a fitted head: batches of rows, and their targets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from likelier.fitting.labelled import Labelled
from likelier.training.loop import Learner
from likelier.training.losses import question_losses

_ORDINAL_WEIGHT = 0.5
_VALIDATION_ROWS_AT_ONCE = 256

Forward = Callable[[np.ndarray], Sequence[torch.Tensor]]


class FittedLearner(Learner):
    """`forward` gives each question's logits for some rows. A row's loss sums over its questions.

    `scales` are [rows, questions] factors on the training loss, such as class weights.
    """

    def __init__(
        self,
        network: nn.Module,
        forward: Forward,
        data: Labelled,
        rows: np.ndarray,
        held: np.ndarray | None = None,
        scales: np.ndarray | None = None,
        groups: list[dict[str, Any]] | None = None,
    ) -> None:
        self.network, self._forward, self._groups = network, forward, groups
        self._rows, self._held = rows, held
        device = next(network.parameters()).device
        self._targets = [
            torch.tensor(t, dtype=torch.float32).to(device) for t in data.targets.values()
        ]
        self._ordinal = [_ORDINAL_WEIGHT * (q.kind == "score") for q in data.questions.values()]
        weights = data.weights[:, None] / data.weights[rows].mean()
        self._weights = torch.tensor(weights, dtype=torch.float32).to(device)
        self._scales = self._weights * (1 if scales is None else self._weights.new_tensor(scales))

    def batches(self, size: int, seed: int) -> Iterator[Any]:
        random = np.random.default_rng(seed)
        while True:
            yield from np.array_split(
                random.permutation(self._rows), max(1, len(self._rows) // size)
            )

    def loss(self, batch: Any) -> torch.Tensor:
        return (self._losses(batch) * self._scales[batch]).sum()

    def validate(self) -> dict[str, float] | None:
        if self._held is None or not len(self._held):
            return None
        parts = np.array_split(self._held, len(self._held) // _VALIDATION_ROWS_AT_ONCE + 1)
        total = sum(float((self._losses(part) * self._scales[part]).sum()) for part in parts)
        return {"loss": total / float(self._weights[self._held].sum())}

    def parameter_groups(self) -> list[dict[str, Any]]:
        return self._groups or super().parameter_groups()

    def _losses(self, rows: np.ndarray) -> torch.Tensor:
        each = zip(self._forward(rows), self._targets, self._ordinal, strict=True)
        return torch.stack([question_losses(z, t[rows], ordinal) for z, t, ordinal in each], 1)


def by_question(data: Labelled, logits: Sequence[torch.Tensor]) -> Mapping[str, np.ndarray]:
    return dict(zip(data.questions, (table.cpu().numpy() for table in logits), strict=True))
