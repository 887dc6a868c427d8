"""A bidirectional encoder over packed trees: DeBERTa-v3, or BERT for states alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn
from torch.nn import functional

from likelier.engine.cache import Cache
from likelier.engine.hardware import Hardware
from likelier.engine.pack import Pack, Stack, packed
from likelier.engine.products import fastest
from likelier.engine.relative import Bias, RelativePositions, empty_embedding
from likelier.engine.tree import NO_WINDOWS, Tree

_WIDE_AT_ONCE = (
    3 << 19
)  # Activations at once on a CPU. More would miss its cache and fault pages in.
_SCORES_AT_ONCE = {"cpu": 1 << 19, "gpu": 1 << 29}  # Larger stacks go a few heads at a time.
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
        self._kept: dict[int, tuple[torch.Tensor | None, Bias | None]] = {}
        self._room = _KEPT_PAIRS

    def of(self, stack: Stack, dtype: torch.dtype) -> tuple[torch.Tensor | None, Bias | None]:
        if id(stack) in self._kept:
            return self._kept[id(stack)]
        mask = bias = None
        if (visible := self.pack.visible(stack)) is not None:
            # However many windows a state has, together they draw as much attention as one.
            share = 0.0 if stack.is_root else -self.pack.window_counts[stack.keys][:, None].log()
            mask = torch.where(visible, share, -torch.inf).to(dtype)
        if self._relative is not None:
            bias = self._relative.bias(stack, self.pack.positions)
        pairs = stack.queries.shape[1] * stack.keys.numel()
        if pairs <= self._room:
            self._kept[id(stack)], self._room = (mask, bias), self._room - pairs
        return mask, bias


def _attention(
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    bias: torch.Tensor | None,
    scale: float,
) -> torch.Tensor:
    if not (queries.is_cpu and queries.dtype == torch.bfloat16):
        return functional.scaled_dot_product_attention(queries, keys, values, bias, scale=scale)
    # Torch's fused CPU kernel multiplies bf16 outside oneDNN, and takes over twice as long as this.
    scores = (queries * scale) @ keys.mT
    return (scores if bias is None else scores.add_(bias)).softmax(3) @ values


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
        self.fused: nn.Module | None = None
        self._inner_width = shape.inner_width

    def specialise(self, hardware: Hardware, samples: Mapping[nn.Module, torch.Tensor]) -> None:
        """`samples` are inputs that the linear layers have seen."""
        self.dtype = hardware.dtype
        self.fused = fastest([self.query, self.key, self.value], hardware, samples.get(self.key))
        del self.query, self.key, self.value
        for name in ("mix", "up", "down"):
            linear = getattr(self, name)
            setattr(self, name, fastest([linear], hardware, samples.get(linear)))

    def project_positions(self, embeddings: torch.Tensor) -> torch.Tensor:
        """[2, heads, buckets, size]: the positions as queries and as keys, already scaled."""
        both = torch.stack([self.query(embeddings), self.key(embeddings)]) * self.scale
        return both.unflatten(2, (self.heads, -1)).transpose(1, 2).contiguous()

    def forward(
        self,
        hidden: torch.Tensor,
        geometry: Geometry,
        positions: torch.Tensor | None,
        readouts_only: bool = False,
    ) -> torch.Tensor:
        pack = geometry.pack
        if self.fused is None:
            queries, keys, values = self.query(hidden), self.key(hidden), self.value(hidden)
        else:
            queries, keys, values = self._by_rows(self._project, hidden).chunk(3, 1)
        keys = pack.with_recalled((id(self), "keys"), keys)
        values = pack.with_recalled((id(self), "values"), values)
        attention = pack.readout_attention if readouts_only else pack.attention
        mixed = attention.run(partial(self._attend, queries, keys, values, geometry, positions))
        hidden = hidden[pack.readouts] if readouts_only else hidden
        return self._by_rows(self._feed_forward, hidden, mixed)

    def _by_rows(self, compute: Callable[..., torch.Tensor], *inputs: torch.Tensor) -> torch.Tensor:
        count = math.ceil(len(inputs[0]) * self._inner_width / _WIDE_AT_ONCE)
        if count <= 1 or not inputs[0].is_cpu:
            return compute(*inputs)
        chunks = zip(*(rows.chunk(count) for rows in inputs), strict=True)
        return torch.cat([compute(*chunk) for chunk in chunks])

    def _project(self, hidden: torch.Tensor) -> torch.Tensor:
        assert self.fused is not None
        return self.fused(hidden).to(self.dtype)

    def _feed_forward(self, hidden: torch.Tensor, mixed: torch.Tensor) -> torch.Tensor:
        hidden = self.mix_norm(hidden + self.mix(mixed))
        return self.down_norm(hidden + self.down(functional.gelu(self.up(hidden))))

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
            return picked.view(*index.shape, self.heads, -1).permute(2, 0, 1, 3).contiguous()

        queries = by_head(queries, stack.queries)
        keys, values = by_head(keys, stack.keys), by_head(values, stack.keys)
        mask, position_bias = geometry.of(stack, queries.dtype)
        budget = _SCORES_AT_ONCE["cpu" if queries.is_cpu else "gpu"]
        step = max(1, budget // (stack.queries.shape[1] * stack.keys.numel()))
        outputs = []
        for heads in (slice(first, first + step) for first in range(0, self.heads, step)):
            bias = None if mask is None else mask[None]
            if position_bias is not None and positions is not None:
                bias = position_bias(queries[heads], keys[heads], positions[:, heads])
                bias = bias if mask is None else bias.add_(mask)
            output = _attention(queries[heads], keys[heads], values[heads], bias, self.scale)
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
        if self.layers[0].fused is None:
            self._positions = None
        return super().train(mode)

    @torch.no_grad()
    def specialise(self, hardware: Hardware, sample: Tree) -> None:
        """Puts the linear layers in the hardware's precision, for inference only.

        For int8, an ordinary `sample` shows which channels are always large.
        """
        dtype, samples = hardware.dtype, {}
        projected = self.eval()._project_positions()
        if hardware.precision == "int8":
            for layer in self.layers:
                for linear in (layer.key, layer.mix, layer.up, layer.down):
                    linear.register_forward_pre_hook(lambda m, x: samples.update({m: x[0]}))
            self.read([sample])
        self._positions = [p if p is None else p.to(dtype) for p in projected]
        for layer in self.layers:
            layer.specialise(hardware, samples)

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
