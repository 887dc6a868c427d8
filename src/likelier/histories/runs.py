"""Statistics over ranges of one long array, each at a cost that does not depend on its length.

They are exact. A history therefore gets the same features to the last bit, whichever other
customers share its array, and a decision tree's threshold cannot fall between the two.
"""

import numpy as np

_UNIT = 2.0**20
_LARGEST = 2.0**24  # With 2**19 such values in a range, the fixed-point sum would overflow.


def sums(values: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Of `values[start:stop]`, to six decimals, with NaN as 0. The running total may wrap."""
    unit = _UNIT if values.dtype.kind == "f" else 1.0
    if values.dtype.kind == "f":
        values = np.rint(np.where(np.isnan(values), 0, values).clip(-_LARGEST, _LARGEST) * unit)
    running = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values.astype(np.int64), out=running[1:])
    return (running[stop] - running[start]) / unit


def moments(
    values: np.ndarray, start: np.ndarray, stop: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of the known values in each range, or NaN."""
    count = sums(~np.isnan(values), start, stop)
    count[count == 0] = np.nan
    mean = sums(values, start, stop) / count
    return mean, np.sqrt(np.maximum(sums(values**2, start, stop) / count - mean**2, 0))


def extremes(values: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """[2, ...]: the least and greatest in each range, as those of two blocks that cover it."""
    start, stop = np.broadcast_arrays(start, stop)
    found = np.full((2, *start.shape), np.nan, np.float32)
    blocks = np.stack([values, -values], dtype=np.float32)
    levels = np.frexp(stop - start)[1] - 1
    for level in range(levels.max(initial=-1) + 1):
        size, here = 1 << level, levels == level
        found[:, here] = np.fmin(blocks[:, start[here]], blocks[:, stop[here] - size])
        blocks = np.fmin(blocks[:, :-size], blocks[:, size:])
    found[1] *= -1
    return found


def earlier_sightings(first: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """How often each event's code occurs before it in its run."""
    keys = first << 31 | codes
    order = keys.argsort(kind="stable")
    keys, places = keys[order], np.arange(len(keys))
    opens = np.ones(len(keys), bool)
    opens[1:] = keys[1:] != keys[:-1]
    counts = np.empty(len(keys), np.int64)
    counts[order] = places - np.maximum.accumulate(np.where(opens, places, 0))
    return counts
