"""A history network together with gradient boosting on the same history's aggregates."""

from collections.abc import Sequence

import numpy as np
import torch

from likelier.calibration import Scaling
from likelier.heads import FittedHead, FittedNetwork
from likelier.histories.boosting import Forest
from likelier.histories.spec import Blend
from likelier.histories.trunks import HistoryTrunk, Reading

SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
_NETWORK_PRICE = 2.0  # In nats over all held-out rows: luck alone should not displace the baseline.

Tables = list[torch.Tensor]


class BlendedNetwork(FittedNetwork):
    """The trees are kept even where their share is 0, as the baseline of every report."""

    trunk: HistoryTrunk

    def __init__(
        self, trunk: HistoryTrunk, head: FittedHead, blend: Blend, landmark_count: int = 0
    ) -> None:
        super().__init__(trunk, head, landmark_count)
        self.shares = [part.share for part in blend.questions]
        self.forest = Forest(blend.nodes, blend.trees, sum(head.option_counts))

    def forward(self, states: Sequence[Reading]) -> tuple[Tables, torch.Tensor]:
        own, boosted, pooled = self.apart(states)
        return list(map(torch.lerp, own, boosted, self.shares)), pooled

    def apart(self, states: Sequence[Reading]) -> tuple[Tables, Tables, torch.Tensor]:
        """The network's logits, the trees' logits and the pooled states."""
        states = self.trunk.gathered(states)
        own, pooled = super().forward(states)
        aggregates = self.trunk.encoder.aggregates([state.history for state in states])
        boosted = self.forest(torch.from_numpy(aggregates).to(pooled.device))
        return own, list(boosted.split(self.head.option_counts, 1)), pooled


def calibrated(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Scaling:
    return Scaling.fit(logits, targets, weights, bias_spread=1.0) if len(logits) else Scaling()


def best_share(
    own: np.ndarray, boosted: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> float:
    """The trees' share of the logits that, once calibrated, loses least on these rows."""

    def loss(share: float) -> float:
        logits = own + share * (boosted - own)
        found = calibrated(logits, targets, weights).probabilities(logits)
        losses = -(targets * np.log(found.clip(1e-15))).sum(1)
        return losses @ weights / weights.mean() + _NETWORK_PRICE * (1 - share)

    return min(SHARES, key=loss) if len(targets) else 0.5
