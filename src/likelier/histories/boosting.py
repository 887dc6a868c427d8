"""Gradient boosting on the aggregates: fitted by scikit-learn, and kept as tensors."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

MAX_DEPTH = 6
_ABSENT_LOGIT = -12.0  # For an option that no training row had.
_ROWS_AT_ONCE = 1024

Labelled = tuple[np.ndarray, np.ndarray, np.ndarray]  # Aggregates, option indexes and weights.


class Forest(nn.Module):
    """Trees that add up to the logits of every question, end to end.

    A leaf is its own child, so every tree can be walked for the same number of steps at once.
    `branches` holds a node's choices for a value at most its threshold, above it, and missing.
    """

    feature: torch.Tensor
    threshold: torch.Tensor
    branches: torch.Tensor
    value: torch.Tensor
    roots: torch.Tensor
    outputs: torch.Tensor
    prior: torch.Tensor

    def __init__(self, nodes: int, trees: int, logits: int) -> None:
        super().__init__()
        shapes = {"feature": [nodes], "branches": [nodes, 3], "roots": [trees], "outputs": [trees]}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.int32))
        for name, size in (("threshold", nodes), ("value", nodes), ("prior", logits)):
            self.register_buffer(name, torch.zeros(size))

    def forward(self, aggregates: torch.Tensor) -> torch.Tensor:
        return torch.cat([self._walk(rows) for rows in aggregates.split(_ROWS_AT_ONCE)])

    def _walk(self, rows: torch.Tensor) -> torch.Tensor:
        starts = torch.arange(len(rows), dtype=torch.int32, device=rows.device) * rows.shape[1]
        starts, nodes = starts.repeat_interleave(len(self.roots)), self.roots.repeat(len(rows))
        for _ in range(MAX_DEPTH):
            values = rows.flatten().index_select(0, starts + self.feature.index_select(0, nodes))
            above = values > self.threshold.index_select(0, nodes)
            choices = (3 * nodes).add_(above).add_(values.isnan(), alpha=2)
            nodes = self.branches.flatten().index_select(0, choices)
        leaves = self.value.index_select(0, nodes).view(len(rows), len(self.roots))
        return self.prior.repeat(len(rows), 1).index_add_(1, self.outputs, leaves)


class Booster(NamedTuple):
    """A scikit-learn model of each aggregate's bin. `edges` is [aggregates, bins]: their tops."""

    model: Any
    edges: np.ndarray

    @property
    def rounds(self) -> int:
        return int(self.model.n_iter_)

    def trees(self) -> Iterator[np.ndarray]:
        """Each tree's nodes, with thresholds on the aggregates themselves."""
        for tree in chain.from_iterable(self.model._predictors):
            nodes = tree.nodes.copy()
            bins = np.minimum(nodes["num_threshold"], self.edges.shape[1] - 1).astype(int)
            nodes["num_threshold"] = self.edges[nodes["feature_idx"], bins]
            yield nodes


def boost(
    train: Labelled, seed: int, *, watch: Labelled | None = None, rounds: int | None = None
) -> Booster | None:
    """Stops after `rounds`, or when `watch` gains no more. None if the labels are all alike."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    aggregates, labels, weights = train
    if len(np.unique(labels)) < 2:
        return None
    # Scikit-learn's own binning of weighted rows takes ten times as long as growing the trees.
    count = int(np.clip(len(labels) // 100, 64, 255))
    edges = np.stack([_edges(column, count) for column in aggregates.T])
    watched = {}
    if watch is not None and (known := np.isin(watch[1], labels)).any():
        watched = {
            "X_val": binned(watch[0][known], edges),
            "y_val": watch[1][known],
            "sample_weight_val": watch[2][known] / weights.mean(),
        }
    depth = int(np.clip(np.log2(len(labels) / 128).round(), 2, MAX_DEPTH))
    model = HistGradientBoostingClassifier(
        learning_rate=0.07,
        max_iter=300 if watched else rounds or 50,
        max_bins=count,
        max_depth=depth,
        min_samples_leaf=int(np.clip(len(labels) // 100, 10, 20)),
        max_leaf_nodes=24,
        l2_regularization=1.0,
        max_features=0.3,
        early_stopping=bool(watched),
        n_iter_no_change=90 // depth,
        random_state=seed,
    )
    bins = binned(aggregates, edges)
    bins[:, np.isnan(bins).all(0)] = 0  # Scikit-learn refuses a column with no value at all.
    return Booster(model.fit(bins, labels, weights / weights.mean(), **watched), edges)


def binned(aggregates: np.ndarray, edges: np.ndarray) -> np.ndarray:
    places = [tops.searchsorted(column) for tops, column in zip(edges, aggregates.T, strict=True)]
    return np.where(np.isnan(aggregates), np.nan, np.array(places, float).T)


def _edges(column: np.ndarray, count: int) -> np.ndarray:
    """Halfway between neighbouring values, near the quantiles, and then infinite."""
    values, times = np.unique(column[~np.isnan(column)], return_counts=True)
    cuts = np.arange(len(values))
    if len(values) > count:
        cuts = np.unique(times.cumsum().searchsorted(np.arange(1, count) * times.sum() / count))
    cuts = cuts[cuts < len(values) - 1]
    edges = np.full(count, np.inf, np.float32)
    edges[: len(cuts)] = (values[cuts] + values[cuts + 1]) / 2
    return edges


def as_forest(boosters: Sequence[Booster | None], option_counts: Sequence[int]) -> Forest:
    """Scikit-learn has no public view of these trees, so a test compares the predictions."""
    prior = np.zeros(sum(option_counts))
    trees: list[np.ndarray] = []
    outputs, first = [], 0
    for booster, count in zip(boosters, option_counts, strict=True):
        if booster is not None:
            places = first + booster.model.classes_
            prior[first : first + count], prior[places[0]] = _ABSENT_LOGIT, 0
            places = places[1:] if len(places) == 2 else places  # One logit, against 0.
            prior[places] = booster.model._baseline_prediction.ravel()
            trees += booster.trees()
            outputs += places.tolist() * booster.rounds
        first += count
    sizes = np.array([len(tree) for tree in trees], int)
    forest = Forest(int(sizes.sum()), len(trees), len(prior))
    forest.prior.copy_(torch.from_numpy(prior))
    if not trees:
        return forest
    nodes, roots = np.concatenate(trees), sizes.cumsum() - sizes
    left, right = (nodes[side] + roots.repeat(sizes) for side in ("left", "right"))
    branches = np.stack([left, right, np.where(nodes["missing_go_to_left"], left, right)], 1)
    arrays = {
        "feature": nodes["feature_idx"],
        "threshold": nodes["num_threshold"],
        "branches": np.where(nodes["is_leaf"][:, None], np.arange(len(nodes))[:, None], branches),
        "value": nodes["value"],
        "roots": roots,
        "outputs": np.array(outputs),
    }
    for name, array in arrays.items():
        forest.get_buffer(name).copy_(torch.from_numpy(array.copy()))
    return forest
