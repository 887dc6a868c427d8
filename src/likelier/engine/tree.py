"""A request as a tree of tokens: the state is the root, and questions and options branch from it.

A token attends to its own segment and to its ancestors, never to a sibling.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from os.path import commonprefix

import numpy as np

ROOT = -1  # The parent of a segment that hangs from the state.
ANCHORED = -1  # The offset of a token that sits at position 0, wherever the state ends.

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Segment:
    """`offsets` count positions from the end of the state. `parent` indexes an earlier segment."""

    tokens: Tokens
    offsets: Sequence[int]
    parent: int


class Branches:
    """All of a tree but its root, so one serves every state that is asked the same questions.

    Segments come in depth-first order. `readouts` index the tokens whose hidden states are wanted.
    """

    def __init__(self, segments: Sequence[Segment], readouts: Sequence[int]) -> None:
        lengths = [len(segment.tokens) for segment in segments]
        self.tokens = np.array([t for segment in segments for t in segment.tokens], dtype=np.int64)
        self.offsets = np.array([o for segment in segments for o in segment.offsets], np.int64)
        self.parents = [segment.parent for segment in segments]
        self.starts = np.cumsum([0, *lengths]).tolist()
        self.readouts = np.array(readouts, dtype=np.int64)

        # Segment a is b or an ancestor of b exactly when a <= b < after[a].
        after = list(range(1, len(segments) + 1))
        for index, parent in reversed(list(enumerate(self.parents))):
            if parent != ROOT:
                after[parent] = max(after[parent], after[index])
        self.segment = np.repeat(np.arange(len(segments)), lengths)
        self.after = np.repeat(np.array(after, dtype=np.int64), lengths)

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def key(self) -> bytes:
        """Equal for branches that compute the same hidden states."""
        return np.stack([self.tokens, self.offsets, self.segment, self.after]).tobytes()

    def span(self, segment: int) -> np.ndarray:
        return np.arange(self.starts[segment], self.starts[segment + 1])

    def lineage(self, segment: int) -> np.ndarray:
        """The tokens on the way from the root to the end of a segment."""
        spans = []
        while segment != ROOT:
            spans.append(self.span(segment))
            segment = self.parents[segment]
        return np.concatenate([np.arange(0), *reversed(spans)])

    def blocks(self, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Runs of whole segments of about `size` tokens, each with the branch tokens it may see."""
        size = math.ceil(len(self) / max(1, round(len(self) / size)))
        first = 0
        for stop in range(1, len(self.starts)):
            if self.starts[stop] - self.starts[first] >= size or stop == len(self.parents):
                own = np.arange(self.starts[first], self.starts[stop])
                yield own, np.concatenate([self.lineage(self.parents[first]), own])
                first = stop


NO_BRANCHES = Branches([], [])


@dataclass(frozen=True)
class Tree:
    """`windows` is [count, length]: a long state has several roots, which all branches see."""

    windows: np.ndarray
    branches: Branches = NO_BRANCHES
    truncated_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.windows.size + len(self.branches)


NO_WINDOWS = np.zeros((0, 0), dtype=np.int64)


def windows_of(tokens: Sequence[int], most: int, overlap: int) -> np.ndarray:
    """The fewest windows of one length that cover `tokens`, each overlapping the next."""
    count = max(1, math.ceil((len(tokens) - overlap) / (most - overlap)))
    if count == 1:
        return np.array([tokens], dtype=np.int64)
    length = math.ceil((len(tokens) + (count - 1) * overlap) / count)
    starts = np.arange(count) * (len(tokens) - length) // (count - 1)
    return np.array(tokens, dtype=np.int64)[starts[:, None] + np.arange(length)]


def share_prefixes(paths: Sequence[Tokens]) -> tuple[list[Segment], list[np.ndarray]]:
    """A radix tree of causal paths, and where each path's tokens lie in it.

    Paths are sorted, so the tree does not depend on their order.
    """
    segments: list[Segment] = []
    places: dict[Tokens, np.ndarray] = {(): np.arange(0)}
    size = 0
    pending = [(sorted(set(paths)), ROOT, places[()])]
    while pending:
        group, parent, above = pending.pop()
        depth, shared = len(above), len(commonprefix([group[0], group[-1]]))
        if shared > depth:
            segments.append(Segment(group[0][depth:shared], range(depth, shared), parent))
            parent, above = len(segments) - 1, np.append(above, size + np.arange(shared - depth))
            size += shared - depth
        if len(group[0]) == shared:
            places[group.pop(0)] = above
        children = [list(child) for _, child in groupby(group, key=lambda path: path[shared])]
        pending += [(child, parent, above) for child in reversed(children)]
    return segments, [places[path] for path in paths]
