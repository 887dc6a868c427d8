"""DeBERTa's relative positions (He et al., 2021) as an attention bias for one stack."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import nn

from likelier.engine.pack import Stack


class Bias(Protocol):
    def __call__(
        self, queries: torch.Tensor, keys: torch.Tensor, positions: torch.Tensor
    ) -> torch.Tensor:
        """Content-to-position plus position-to-content scores, [heads, blocks, Q, K].

        Contents are [heads, blocks, length, size]. Positions are [2, heads, buckets, size], as
        queries and as keys, with distance 0 in the middle bucket.
        """


@dataclass(frozen=True)
class RootBias:
    """In a run of text, each row of scores is the one before it moved by a place: no lookup."""

    buckets: torch.Tensor  # Of every distance in the run, ascending.

    def __call__(
        self, queries: torch.Tensor, keys: torch.Tensor, positions: torch.Tensor
    ) -> torch.Tensor:
        def scores(contents: torch.Tensor, table: torch.Tensor, at: torch.Tensor) -> torch.Tensor:
            length = contents.shape[2]
            by_distance = _products(contents, table.index_select(1, at + table.shape[1] // 2))
            moved = by_distance.flatten(2)[:, :, length - 1 : -1].unflatten(2, (length, -1))
            return moved[..., :length]

        # Transposing in a copy is several times faster than transposing in the sum.
        bias = scores(keys, positions[0], self.buckets).mT.contiguous()
        return bias.add_(scores(queries, positions[1], self.buckets.flip(0)))


@dataclass(frozen=True)
class BranchBias:
    """Siblings start from one position, so a block's queries stand at only a few distinct ones."""

    low: int
    high: int
    by_query: torch.Tensor  # [blocks, Q, K], into the buckets from `low` to `high`
    by_key: torch.Tensor  # [blocks, K, distinct positions], likewise
    places: torch.Tensor  # [blocks * Q], into the distinct positions of all blocks

    def __call__(
        self, queries: torch.Tensor, keys: torch.Tensor, positions: torch.Tensor
    ) -> torch.Tensor:
        def scores(contents: torch.Tensor, table: torch.Tensor, at: torch.Tensor) -> torch.Tensor:
            middle = table.shape[1] // 2
            by_bucket = _products(contents, table[:, middle + self.low : middle + self.high + 1])
            return by_bucket.gather(3, at.expand(len(contents), -1, -1, -1))

        by_position = scores(keys, positions[0], self.by_key).mT.contiguous().flatten(1, 2)
        bias = scores(queries, positions[1], self.by_query)
        return bias.add_(by_position.index_select(1, self.places).view_as(bias))


def _products(contents: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    return torch.bmm(contents.flatten(1, 2), table.mT).unflatten(1, contents.shape[1:3])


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

    def bias(self, stack: Stack, positions: torch.Tensor) -> Bias:
        """Only the buckets that the stack uses are multiplied: for a short state, a tenth."""
        table = torch.from_numpy(self._table).to(positions.device)

        def bucket(distance: torch.Tensor) -> torch.Tensor:
            return table[distance.clamp(-self._limit, self._limit) + self._limit]

        if stack.is_root:
            length = stack.keys.shape[1]
            return RootBias(bucket(torch.arange(1 - length, length, device=table.device)))
        bounds = np.clip(stack.distances, -self._limit, self._limit) + self._limit
        low, high = self._table[bounds].tolist()
        asking, seen = positions[stack.queries], positions[stack.keys]
        ordered, order = asking.sort(1)
        ranks = ordered.diff(dim=1, prepend=ordered[:, :1]).ne(0).cumsum(1)
        count = int(ranks.max()) + 1
        distinct = ordered[:, :1].repeat(1, count).scatter(1, ranks, ordered)
        firsts = count * torch.arange(len(asking), device=table.device)[:, None]
        return BranchBias(
            low,
            high,
            by_query=bucket(asking[:, :, None] - seen[:, None]) - low,
            by_key=bucket(distinct[:, None] - seen[:, :, None]) - low,
            places=ranks.scatter(1, order, ranks + firsts).flatten(),
        )
