"""The two heads. Both compute in fp32, whatever the trunk's precision."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from likelier.engine.cache import Cache
from likelier.engine.tree import Tree
from likelier.questions import Question
from likelier.trunks.base import OpenTrunk, PooledTrunk


class Scorer(nn.Module):
    """One logit for any option of any question. Its tensors have the published recipe's names."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer_norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 1024), nn.GELU(), nn.Dropout(0.1), nn.Linear(1024, 1)
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return self.mlp(self.layer_norm(features.float()))[:, 0]


class OpenNetwork(nn.Module):
    """Any question: a trunk with a scorer, or with its own readout."""

    def __init__(self, trunk: OpenTrunk, scorer: Scorer | None) -> None:
        super().__init__()
        self.trunk, self.scorer = trunk, scorer

    def forward(self, trees: Sequence[Tree], cache: Cache | None = None) -> torch.Tensor:
        """One logit for each leaf."""
        if self.scorer is None:
            return self.trunk.scores(trees, cache)
        return self.scorer(self.trunk.features(trees, cache))

    def by_question(self, leaves: torch.Tensor, questions: Sequence[Question]) -> torch.Tensor:
        """[questions, most options], with -inf where a question has fewer."""
        counts = torch.tensor([self.trunk.leaves(question) for question in questions])
        columns = torch.arange(max(2, int(counts.max())))
        # A single leaf is the logit of yes, against 0 for no.
        table = torch.where(columns < counts.clamp(min=2)[:, None], 0.0, -torch.inf).to(leaves)
        return table.masked_scatter((columns < counts[:, None]).to(leaves.device), leaves)


class FittedHead(nn.Module):
    """Fixed questions over a pooled state.

    Each question has an MLP of `hidden` units, or all have one if `shared`. With no hidden units
    the head is a linear layer.
    """

    def __init__(
        self, width: int, option_counts: Sequence[int], hidden: int | None, shared: bool
    ) -> None:
        super().__init__()
        self.option_counts = list(option_counts)
        self.parts = nn.ModuleList(
            nn.Linear(width, size)
            if hidden is None
            else nn.Sequential(
                nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(0.1), nn.Linear(hidden, size)
            )
            for size in ([sum(option_counts)] if shared or hidden is None else option_counts)
        )

    def forward(self, pooled: torch.Tensor) -> list[torch.Tensor]:
        """[states, options] for each question."""
        with torch.autocast(pooled.device.type, enabled=False):
            logits = torch.cat([part(pooled.float()) for part in self.parts], 1)
        return list(logits.split(self.option_counts, 1))


class FittedNetwork(nn.Module):
    """A pooled trunk and its head. `landmarks` summarise the states that it was fitted on."""

    landmarks: torch.Tensor

    def __init__(self, trunk: PooledTrunk, head: FittedHead, landmark_count: int = 0) -> None:
        super().__init__()
        self.trunk, self.head = trunk, head
        self.register_buffer("landmarks", torch.zeros(landmark_count, trunk.width))

    def forward(self, states: Sequence[Any]) -> tuple[list[torch.Tensor], torch.Tensor]:
        """Each question's logits, and the pooled states."""
        pooled = self.trunk(states)
        return self.head(pooled), pooled

    def distances(self, pooled: torch.Tensor) -> torch.Tensor:
        """How far each state is from its nearest landmark."""
        return torch.cdist(pooled, self.landmarks).amin(1)
