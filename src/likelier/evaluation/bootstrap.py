"""A seeded bootstrap over groups, for statistics that are functions of weighted sums.

No row is ever copied. Rows are summed once into blocks, and a resample is one row of a product of
matrices: how often each block was drawn, times the blocks' sums.
"""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
from scipy import sparse

RESAMPLES = 500
MAX_BLOCKS = 2000  # More groups than this are dealt at random into this many blocks.
_RESAMPLES_AT_ONCE = 32

Draws = np.ndarray  # A statistic on the rows as they are, and then on each resample.


class Bootstrap:
    """`blocks` gives each row's block. A row whose group is None is a group of its own."""

    def __init__(self, groups: Sequence[Hashable | None], resamples: int = RESAMPLES) -> None:
        numbers: dict[Hashable, int] = {}
        keys = (object() if group is None else group for group in groups)
        units = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
        random = np.random.default_rng(0)
        count = min(len(numbers), MAX_BLOCKS)
        self.blocks = random.permutation(len(numbers))[units] % count
        drawn = random.multinomial(count, np.full(count, 1 / count), resamples)
        self._counts = np.vstack([np.ones(count), drawn])

    def tally(
        self, blocks: np.ndarray, cells: np.ndarray | int, values: np.ndarray, width: int
    ) -> sparse.csr_array:
        """[width, blocks]: the sum of the rows' values in each cell and block."""
        place = (np.broadcast_to(cells, blocks.shape), blocks)
        table = sparse.csr_array((values, place), shape=(width, self._counts.shape[1]))
        table.eliminate_zeros()
        return table

    def draws(self, statistic: Callable[..., np.ndarray], *tallies: sparse.csr_array) -> Draws:
        """`statistic` gets each tally's totals as [width, resamples]. 0/0 quietly gives NaN."""
        starts = range(0, len(self._counts), _RESAMPLES_AT_ONCE)
        batches = (self._counts[start : start + _RESAMPLES_AT_ONCE].T.copy() for start in starts)
        with np.errstate(divide="ignore", invalid="ignore"):
            results = [statistic(*(tally @ counts for tally in tallies)) for counts in batches]
        return np.concatenate(results, axis=-1)


def interval(draws: Draws, lowest: float, highest: float) -> tuple[float, float] | None:
    """The middle 95% of the resamples, less their bias, which is large for ECE and macro F1."""
    resampled = draws[1:][np.isfinite(draws[1:])]
    if len(resampled) < 2 or not np.isfinite(draws[0]):
        return None
    ends = np.quantile(resampled, [0.025, 0.975]) - resampled.mean() + draws[0]
    low, high = np.clip(ends, lowest, highest)
    return float(min(low, draws[0])), float(max(high, draws[0]))
