"""A bidirectional encoder over packed trees: DeBERTa-v3, or BERT for states alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn
from torch.nn import functional

from likelier.engine.cache import Cache
from likelier.engine.hardware import Hardware
from likelier.engine.pack import Attention, Pack, Stack, packed
from likelier.engine.relative import Buckets, RelativePositions, empty_embedding, position_bias
from likelier.engine.tree import NO_WINDOWS, Tree

_ROWS_AT_ONCE = 4096  # Bounds the feed-forward activations of a long state on a CPU.
_SCORES_AT_ONCE = {"cpu": 1 << 20, "gpu": 1 << 29}  # Larger stacks go a few heads at a time.
_KEPT_PAIRS = 1 << 24  # Past this, masks are made again in each layer instead of being kept.


@dataclass(frozen=True)
class EncoderShape:
    """Positions are relative where there are `buckets`, and absolute otherwise."""

    vocabulary: int
    width: int
    inner_width: int
    layers: int
    heads: int
    positions: int
    buckets: int
    epsilon: float


class Geometry:
    """The masks and position buckets of a pack, which every layer shares."""

    def __init__(self, pack: Pack, relative: RelativePositions | None) -> None:
        self.pack, self._relative = pack, relative
        self._kept: dict[int, tuple[torch.Tensor | None, Buckets | None]] = {}
        self._room = _KEPT_PAIRS

    def of(self, stack: Stack, dtype: torch.dtype) -> tuple[torch.Tensor | None, Buckets | None]:
        if id(stack) in self._kept:
            return self._kept[id(stack)]
        mask = buckets = None
        if (visible := self.pack.visible(stack)) is not None:
            # However many windows a state has, together they draw as much attention as one.
            share = 0.0 if stack.is_root else -self.pack.window_counts[stack.keys][:, None].log()
            mask = torch.where(visible, share, -torch.inf).to(dtype)
        if self._relative is not None:
            buckets = self._relative.buckets(stack, self.pack.distance(stack))
        pairs = stack.queries.shape[1] * stack.keys.numel()
        if pairs <= self._room:
            self._kept[id(stack)], self._room = (mask, buckets), self._room - pairs
        return mask, buckets


class Layer(nn.Module):
    """Products run in `dtype`. The residual stream and its norms stay in fp32."""

    def __init__(self, shape: EncoderShape) -> None:
        super().__init__()
        width = shape.width
        self.heads, self.dtype = shape.heads, torch.float32
        self.scale = (width // shape.heads * (3 if shape.buckets else 1)) ** -0.5
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width)
        self.value, self.mix = nn.Linear(width, width), nn.Linear(width, width)
        self.mix_norm = nn.LayerNorm(width, shape.epsilon)
        self.up = nn.Linear(width, shape.inner_width)
        self.down = nn.Linear(shape.inner_width, width)
        self.down_norm = nn.LayerNorm(width, shape.epsilon)

    def project_positions(self, embeddings: torch.Tensor) -> torch.Tensor:
        """[2, heads, buckets, size]: the positions as queries and as keys, already scaled."""
        embeddings = embeddings.to(self.dtype)
        both = torch.stack([self.query(embeddings), self.key(embeddings)]) * self.scale
        return both.unflatten(2, (self.heads, -1)).transpose(1, 2).contiguous()

    def forward(
        self,
        hidden: torch.Tensor,
        geometry: Geometry,
        positions: torch.Tensor | None,
        readouts_only: bool = False,
    ) -> torch.Tensor:
        pack, inputs = geometry.pack, hidden.to(self.dtype)
        keys = pack.with_recalled((id(self), "keys"), self.key(inputs))
        values = pack.with_recalled((id(self), "values"), self.value(inputs))
        attention: Attention
        if readouts_only:
            attention, hidden = pack.readout_attention, hidden[pack.readouts]
            wanted = pack.readouts.unique()
            queries = keys.new_zeros(inputs.shape).index_copy(0, wanted, self.query(inputs[wanted]))
        else:
            attention, queries = pack.attention, self.query(inputs)
        mixed = attention.run(partial(self._attend, queries, keys, values, geometry, positions))
        if len(hidden) <= _ROWS_AT_ONCE or not hidden.is_cpu:
            return self._feed_forward(hidden, mixed)
        chunks = zip(hidden.split(_ROWS_AT_ONCE), mixed.split(_ROWS_AT_ONCE), strict=True)
        return torch.cat([self._feed_forward(*chunk) for chunk in chunks])

    def _feed_forward(self, hidden: torch.Tensor, mixed: torch.Tensor) -> torch.Tensor:
        hidden = self.mix_norm(hidden + self.mix(mixed))
        return self.down_norm(hidden + self.down(functional.gelu(self.up(hidden.to(self.dtype)))))

    def _attend(
        self,
        queries: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        geometry: Geometry,
        positions: torch.Tensor | None,
        stack: Stack,
    ) -> torch.Tensor:
        def by_head(rows: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
            picked = rows.index_select(0, index.flatten())
            return picked.view(*index.shape, self.heads, -1).permute(2, 0, 1, 3)

        queries = by_head(queries, stack.queries)
        keys, values = by_head(keys, stack.keys), by_head(values, stack.keys)
        mask, buckets = geometry.of(stack, queries.dtype)
        budget = _SCORES_AT_ONCE["cpu" if queries.is_cpu else "gpu"]
        step = max(1, budget // (stack.queries.shape[1] * stack.keys.numel()))
        outputs = []
        for heads in (slice(first, first + step) for first in range(0, self.heads, step)):
            bias = None if mask is None else mask[None]
            if buckets is not None and positions is not None:
                as_queries, as_keys = positions[:, heads]
                bias = position_bias(queries[heads], keys[heads], as_queries, as_keys, buckets)
                bias = bias if mask is None else bias.add_(mask)
            output = functional.scaled_dot_product_attention(
                queries[heads], keys[heads], values[heads], bias, scale=self.scale
            )
            outputs.append(output.permute(1, 2, 0, 3))
        return torch.cat(outputs, 2).flatten(2)


class Encoder(nn.Module):
    """In the first `blind_layers`, branches do not see the state, so one result serves all."""

    def __init__(self, shape: EncoderShape, blind_layers: int = 0) -> None:
        super().__init__()
        self.shape, self.blind_layers = shape, blind_layers
        self.words = empty_embedding(shape.vocabulary, shape.width)
        self.absolute = None if shape.buckets else empty_embedding(shape.positions, shape.width)
        self.norm = nn.LayerNorm(shape.width, shape.epsilon)
        self.relative = None
        if shape.buckets:
            self.relative = RelativePositions(
                shape.width, shape.buckets, shape.positions, shape.epsilon
            )
        self.layers = [Layer(shape) for _ in range(shape.layers)]
        self.add_module("layer", nn.ModuleList(self.layers))
        self._positions: Sequence[torch.Tensor | None] | None = None

    @property
    def device(self) -> torch.device:
        return self.norm.weight.device

    def train(self, mode: bool = True) -> "Encoder":
        self._positions = None
        return super().train(mode)

    def specialise(self, hardware: Hardware) -> None:
        """Puts the linear layers in the hardware's precision. For inference only."""
        dtype = hardware.dtype
        with torch.no_grad():
            self._positions = [p if p is None else p.to(dtype) for p in self._project_positions()]
        for layer in self.layers:
            layer.dtype = dtype
            for module in layer.children():
                if isinstance(module, nn.Linear):
                    module.to(dtype)

    def forward(self, trees: Sequence[Tree], cache: Cache | None = None) -> torch.Tensor:
        """The last hidden state of every readout, [readouts, width]."""
        bytes_per_token = 2 * len(self.layers) * self.shape.width * self.layers[0].dtype.itemsize
        with packed(trees, self.device, cache, bytes_per_token) as pack:
            *seeing, last = zip(self.layers, self._project_positions(pack.reach), strict=True)
            hidden = self._read_apart(pack, cache) if self.blind_layers else self._embed(pack)
            geometry = Geometry(pack, self.relative)
            for layer, positions in seeing[self.blind_layers :]:
                hidden = layer(hidden, geometry, positions)
            return last[0](hidden, geometry, last[1], readouts_only=True)

    def read(self, trees: Sequence[Tree], layers: int | None = None) -> torch.Tensor:
        """The hidden state of every token after so many layers: all roots, then all branches."""
        pack = Pack(trees, self.device)
        hidden, geometry = self._embed(pack), Geometry(pack, self.relative)
        projected = self._project_positions(pack.reach)
        for layer, positions in zip(self.layers[:layers], projected, strict=False):
            hidden = layer(hidden, geometry, positions)
        return hidden

    def _read_apart(self, pack: Pack, cache: Cache | None) -> torch.Tensor:
        """The blind layers: each fresh state alone, and each set of branches not yet known."""
        distinct = {tree.branches.key: tree.branches for tree in pack.trees}
        known = {key: memory["hidden"] for key in distinct if cache and (memory := cache.get(key))}
        unknown = {key: branches for key, branches in distinct.items() if key not in known}
        apart = [Tree(pack.trees[index].windows) for index in pack.fresh]
        apart += [Tree(NO_WINDOWS, branches) for branches in unknown.values()]
        roots = []
        if apart:
            hidden = self.read(apart, self.blind_layers)
            root_rows, *branch_rows = hidden.split([pack.root_rows, *map(len, unknown.values())])
            roots.append(root_rows)
            for key, rows in zip(unknown, branch_rows, strict=True):
                known[key] = rows
                if cache:
                    cache.put(key, {"hidden": rows.clone()})
        return torch.cat(roots + [known[tree.branches.key] for tree in pack.trees])

    def _embed(self, pack: Pack) -> torch.Tensor:
        hidden = self.words(pack.tokens).float()
        if self.absolute is not None:
            hidden = hidden + self.absolute(pack.positions[: pack.rows])
        return self.norm(hidden)

    def _project_positions(self, reach: int | None = None) -> Sequence[torch.Tensor | None]:
        """These depend on the weights alone, so outside training they are computed once."""
        if self._positions is not None:
            return self._positions
        if self.relative is None:
            return [None] * len(self.layers)
        learning = self.training or torch.is_grad_enabled()
        embeddings = self.relative(reach if learning else None)
        positions = [layer.project_positions(embeddings) for layer in self.layers]
        if not learning:
            self._positions = positions
        return positions
