"""DeBERTa's relative positions (He et al., 2021) as an attention bias for one stack."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from likelier.engine.pack import Stack


@dataclass(frozen=True)
class Buckets:
    """Indexes of [blocks or 1, Q, K] and its transpose, into the buckets from `low` to `high`."""

    low: int
    high: int
    by_query: torch.Tensor
    by_key: torch.Tensor


def empty_embedding(rows: int, width: int) -> nn.Embedding:
    """Skips the random start, which on the meta device takes seconds to import torch's compiler."""
    return nn.Embedding.from_pretrained(torch.empty(rows, width))


class RelativePositions(nn.Module):
    def __init__(self, width: int, buckets: int, reach: int, epsilon: float) -> None:
        super().__init__()
        self.embeddings = empty_embedding(2 * buckets, width)
        self.norm = nn.LayerNorm(width, epsilon)
        # Exact up to half the buckets, logarithmic up to `reach`, and constant well past it.
        self._limit, half = 2 * reach, buckets // 2
        distance = np.arange(-self._limit, self._limit + 1)
        far = np.log(np.maximum(abs(distance), half) / half) / math.log((reach - 1) / half)
        far = np.sign(distance) * (np.ceil(far * (half - 1)) + half)
        table = np.where(abs(distance) <= half, distance, far)
        self._table = table.clip(-buckets, buckets - 1).astype(np.int64)

    def forward(self, reach: int | None = None) -> torch.Tensor:
        """The middle buckets, which cover every distance under `reach`."""
        middle = len(self.embeddings.weight) // 2
        reach = min(middle, reach or middle)
        return self.norm(self.embeddings.weight[middle - reach : middle + reach])

    def buckets(self, stack: Stack, distance: torch.Tensor) -> Buckets:
        bounds = np.clip(stack.distances, -self._limit, self._limit) + self._limit
        low, high = self._table[bounds].tolist()
        table = torch.from_numpy(self._table - low).to(distance.device)
        index = table[distance.clamp(-self._limit, self._limit) + self._limit]
        return Buckets(low, high, index, index.mT.contiguous())


def position_bias(
    queries: torch.Tensor,
    keys: torch.Tensor,
    position_queries: torch.Tensor,
    position_keys: torch.Tensor,
    buckets: Buckets,
) -> torch.Tensor:
    """Content-to-position plus position-to-content scores, [heads, blocks, Q, K].

    Contents are [heads, blocks, length, size] and positions [heads, buckets, size]. Only the
    buckets that the stack uses are multiplied: for a short state, a tenth of them.
    """

    def scores(contents: torch.Tensor, positions: torch.Tensor, at: torch.Tensor) -> torch.Tensor:
        heads, blocks, length, _ = contents.shape
        middle = positions.shape[1] // 2
        used = positions[:, middle + buckets.low : middle + buckets.high + 1]
        by_bucket = torch.bmm(contents.flatten(1, 2), used.mT)
        return by_bucket.view(heads, blocks, length, -1).gather(3, at.expand(heads, blocks, -1, -1))

    # Transposing in a copy is several times faster than transposing in the sum.
    bias = scores(keys, position_queries, buckets.by_key).mT.contiguous()
    return bias.add_(scores(queries, position_keys, buckets.by_query))
