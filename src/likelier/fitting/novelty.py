"""Remembering what the fitted states looked like, to notice states that do not."""

import numpy as np
import torch

from likelier.heads import FittedNetwork
from likelier.manifest import Novelty

_RATE = 0.05
_LANDMARKS = 128
_FEWEST_GROUPS = 40
_MOST_ROWS = 4000


def with_landmarks(
    network: FittedNetwork, pooled: torch.Tensor, groups: np.ndarray
) -> Novelty | None:
    """Clusters half of the states, and sets the distance that few of the other half are past."""
    from sklearn.cluster import KMeans

    points = pooled[np.unique(groups, return_index=True)[1]].unique(dim=0)
    if len(points) < _FEWEST_GROUPS:
        return None
    order = np.random.default_rng(0).permutation(len(points))[:_MOST_ROWS]
    clustered, measured = points[order].tensor_split(2)
    count = min(_LANDMARKS, len(clustered) // 10)
    centres = KMeans(count, init="random", n_init=1, max_iter=10, random_state=0).fit(clustered)
    network.landmarks = torch.from_numpy(centres.cluster_centers_).float().contiguous()
    distance = np.quantile(network.distances(measured), 1 - _RATE, method="higher")
    return Novelty(landmarks=count, distance=float(distance), rate=_RATE)
