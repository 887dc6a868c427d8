"""Many trees as one run of tokens with no padding, and the blocks in which they attend."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from likelier.engine.cache import Cache, Memory
from likelier.engine.tree import ANCHORED, Tree

Block = tuple[np.ndarray, np.ndarray]  # The rows that ask, and the rows that they may see.

# Blocks of like shape are padded into one stack. A CPU wants stacks that fit its cache and little
# padding; a GPU wants few kernel launches. Both are in query-key pairs.
_STACK_PAIRS = {"cpu": 1 << 16, "gpu": 1 << 23}
_FREE_PADDING = {"cpu": 1 << 9, "gpu": 1 << 20}


@dataclass(frozen=True)
class Stack:
    """Blocks padded to one shape, as rows of the pack. `real_keys` is None without padding."""

    queries: torch.Tensor  # [blocks, Q]
    keys: torch.Tensor  # [blocks, K]
    real_keys: torch.Tensor | None
    is_root: bool
    distances: tuple[int, int]  # Bounds on a query's position less a key's.


@dataclass(frozen=True)
class Attention:
    """A way to attend for some rows: stacks, and where each row lands in their outputs."""

    stacks: list[Stack]
    places: torch.Tensor

    def run(self, attend: Callable[[Stack], torch.Tensor]) -> torch.Tensor:
        """Joins the [blocks, Q, width] that `attend` makes of each stack into [rows, width]."""
        outputs = [attend(stack).flatten(0, 1) for stack in self.stacks]
        return (torch.cat(outputs) if len(outputs) > 1 else outputs[0]).index_select(0, self.places)


class Pack:
    """Rows are the roots to be read, then all branches, then the roots recalled from the cache.

    Recalled rows are never computed: they only lend their keys and values.
    """

    def __init__(
        self,
        trees: Sequence[Tree],
        device: torch.device,
        recalled: Sequence[Memory | None] | None = None,
    ) -> None:
        self.trees, self.device = trees, device
        self.recalled = recalled or [None] * len(trees)
        self.recording: dict[int, Memory] = {}
        self.fresh = [i for i, memory in enumerate(self.recalled) if memory is None]
        old = [i for i, memory in enumerate(self.recalled) if memory is not None]

        sizes = [trees[i].windows.size for i in self.fresh] + [len(t.branches) for t in trees]
        starts = np.cumsum([0, *sizes, *(trees[i].windows.size for i in old)]).tolist()
        self.root_rows, self.rows = starts[len(self.fresh)], starts[len(sizes)]
        self.branch_starts = starts[len(self.fresh) : len(sizes)]
        root_starts = starts[: len(self.fresh)] + starts[len(sizes) : -1]
        self.root_starts = dict(zip(self.fresh + old, root_starts, strict=True))

        # A root token is segment -1 and an ancestor of everything.
        table = np.zeros((5, starts[-1]), dtype=np.int64)
        tokens, self._positions, segment, after, siblings = table
        segment[:], after[:], siblings[:] = -1, np.iinfo(np.int64).max, 1
        for index, tree in enumerate(trees):
            (count, length), branches = tree.windows.shape, tree.branches
            root = self.root_span(index)
            tokens[root], siblings[root] = tree.windows.ravel(), count
            self._positions[root].reshape(count, length)[:] = np.arange(length)
            if len(branches):
                rest = slice(self.branch_starts[index], self.branch_starts[index] + len(branches))
                tokens[rest], segment[rest] = branches.tokens, branches.segment
                after[rest] = branches.after
                self._positions[rest] = (branches.offsets != ANCHORED) * (branches.offsets + length)
        self.reach = int(self._positions.max(initial=0)) + 1
        on_device = torch.from_numpy(table).to(device)
        self.tokens = on_device[0, : self.rows]
        self.positions, self._segment, self._after, self.window_counts = on_device[1:]

    def root_span(self, tree: int) -> slice:
        start = self.root_starts[tree]
        return slice(start, start + self.trees[tree].windows.size)

    @cached_property
    def _readouts(self) -> np.ndarray:
        pairs = zip(self.branch_starts, self.trees, strict=True)
        return np.concatenate([start + tree.branches.readouts for start, tree in pairs])

    @cached_property
    def readouts(self) -> torch.Tensor:
        """The rows whose hidden states are wanted, tree by tree."""
        return torch.from_numpy(self._readouts).to(self.device)

    def with_recalled(self, slot: Hashable, rows: torch.Tensor) -> torch.Tensor:
        """Extends a layer's keys or values to the recalled rows, and records the fresh roots'."""
        for index, memory in self.recording.items():
            memory[slot] = rows[self.root_span(index)].clone()
        recalled = [memory[slot] for memory in self.recalled if memory is not None]
        return torch.cat([rows, *recalled]) if recalled else rows

    def visible(self, stack: Stack) -> torch.Tensor | None:
        """[blocks, Q or 1, K]: whether a key is in the query's segment or above it. None is all."""
        real = None if stack.real_keys is None else stack.real_keys[:, None]
        if stack.is_root:
            return real
        asking, keys = self._segment[stack.queries][:, :, None], stack.keys[:, None]
        seen = (self._segment[keys] <= asking) & (asking < self._after[keys])
        return seen if real is None else seen & real

    def distance(self, stack: Stack) -> torch.Tensor:
        """[blocks, Q, K]: the query's position less the key's. All roots give the same one."""
        if stack.is_root:
            positions = torch.arange(stack.keys.shape[1], device=self.device)
            return positions[None, :, None] - positions
        return self.positions[stack.queries][:, :, None] - self.positions[stack.keys][:, None]

    @cached_property
    def attention(self) -> Attention:
        """For every computed row."""
        roots: list[Block] = []
        for index in self.fresh:
            span = self.root_span(index)
            rows = np.arange(span.start, span.stop).reshape(self.trees[index].windows.shape)
            roots += [(window, window) for window in rows]
        return self._plan(roots, self._branch_blocks, np.arange(self.rows))

    @cached_property
    def readout_attention(self) -> Attention:
        """For the readouts alone, which is all that a last layer needs."""
        wanted = np.zeros(self.rows, dtype=bool)
        wanted[self._readouts] = True
        blocks = [(rows[wanted[rows]], keys) for rows, keys in self._branch_blocks]
        return self._plan([], [block for block in blocks if len(block[0])], self._readouts)

    @cached_property
    def _branch_blocks(self) -> list[Block]:
        blocks = []
        for index, (start, tree) in enumerate(zip(self.branch_starts, self.trees, strict=True)):
            if len(tree.branches):
                root = np.r_[self.root_span(index)]
                # Siblings in a block are masked work, while each block gathers the root again.
                for rows, keys in tree.branches.blocks(min(max(len(root) // 2, 48), 256)):
                    blocks.append((start + rows, np.concatenate([root, start + keys])))
        return blocks

    def _plan(self, roots: list[Block], branches: list[Block], wanted: np.ndarray) -> Attention:
        stacks, places, offset = [], np.zeros(self.rows, dtype=np.int64), 0
        for is_root, blocks in ((True, roots), (False, branches)):
            for group in _like_shapes(blocks, "cpu" if self.device.type == "cpu" else "gpu"):
                queries, real_queries = pad([rows for rows, _ in group])
                keys, real_keys = pad([rows for _, rows in group])
                places[queries[real_queries]] = offset + np.flatnonzero(real_queries)
                offset += queries.size
                asking, seen = self._positions[queries], self._positions[keys]
                stack = Stack(
                    torch.from_numpy(queries).to(self.device),
                    torch.from_numpy(keys).to(self.device),
                    None if real_keys.all() else torch.from_numpy(real_keys).to(self.device),
                    is_root,
                    (int(asking.min() - seen.max()), int(asking.max() - seen.min())),
                )
                stacks.append(stack)
        return Attention(stacks, torch.from_numpy(places[wanted]).to(self.device))


@contextmanager
def packed(
    trees: Sequence[Tree], device: torch.device, cache: Cache | None, bytes_per_token: int
) -> Iterator[Pack]:
    """A pack that skips the states in `cache`, and adds the others to it if the block succeeds."""
    if cache is None:
        yield Pack(trees, device)
        return
    keys = [b"state%d:" % len(tree.windows) + tree.windows.tobytes() for tree in trees]
    pack = Pack(trees, device, [cache.get(key) for key in keys])
    room = cache.capacity_bytes
    for index in pack.fresh:
        if (size := trees[index].windows.size * bytes_per_token) <= room:
            pack.recording[index], room = {}, room - size
    yield pack
    for index, memory in pack.recording.items():
        cache.put(keys[index], memory)


def pad(runs: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Runs of rows as one array, each filled out with its first row, and which places are real."""
    lengths = np.array([len(run) for run in runs])
    columns = np.arange(lengths.max())
    real = columns < lengths[:, None]
    starts = np.cumsum(lengths) - lengths
    return np.concatenate(runs)[starts[:, None] + columns * real], real


def _like_shapes(blocks: list[Block], hardware: str) -> Iterator[list[Block]]:
    group: list[Block] = []
    tallest = useful = 0
    for block in sorted(blocks, key=lambda block: (len(block[1]), len(block[0]))):
        height, width = map(len, block)
        pairs = (len(group) + 1) * max(tallest, height) * width
        worth = 1.25 * (useful + height * width) + _FREE_PADDING[hardware]
        if group and pairs > min(_STACK_PAIRS[hardware], worth):
            yield group
            group, tallest, useful = [], 0, 0
        group.append(block)
        tallest, useful = max(tallest, height), useful + height * width
    if group:
        yield group
