"""The convolutions and recurrences of hybrid trunks (LFM2, Qwen3.5), forked along a tree.

These layers ignore an attention mask. Each segment must instead start from the state that its
parent ended in. Nothing is updated in place, so the same code trains.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from likelier.engine.pack import Pack, pad
from likelier.engine.tree import ROOT

Node = tuple[int, int]  # A tree, and one of its segments or its root.
_SEGMENTS_AT_ONCE = 64


@dataclass(frozen=True)
class Wave:
    """Segments whose parents are all done, padded to one length."""

    nodes: list[Node]
    parents: list[Node | None]
    rows: torch.Tensor
    real: torch.Tensor


Step = Callable[[Wave, torch.Tensor], tuple[torch.Tensor, torch.Tensor]]
_schedules: WeakKeyDictionary[Pack, tuple[list[Wave], torch.Tensor]] = WeakKeyDictionary()


def fork_mixers(body: nn.Module) -> None:
    """Makes a model's hybrid layers follow the `pack` that its forward pass is given."""
    forwards: dict[str, Callable[..., torch.Tensor]] = {
        "Lfm2ShortConv": _short_convolution,
        "Qwen3_5GatedDeltaNet": _gated_delta_net,
    }
    for module in body.modules():
        if forward := forwards.get(type(module).__name__):
            module.forward = partial(forward, module)


def _short_convolution(
    layer: Any, hidden_states: torch.Tensor, *, seq_idx: Pack, **_: Any
) -> torch.Tensor:
    gate_in, gate_out, inputs = layer.in_proj(hidden_states[0]).chunk(3, -1)
    return layer.out_proj(gate_out * _convolve(layer.conv, gate_in * inputs, seq_idx))[None]


def _gated_delta_net(
    layer: Any, hidden_states: torch.Tensor, *, pack: Pack, **_: Any
) -> torch.Tensor:
    from transformers.activations import ACT2FN
    from transformers.models.qwen3_5.modeling_qwen3_5 import torch_chunk_gated_delta_rule

    hidden, heads = hidden_states[0], layer.num_v_heads
    mixed = ACT2FN[layer.activation](_convolve(layer.conv1d, layer.in_proj_qkv(hidden), pack))
    *pair, values = mixed.split([layer.key_dim, layer.key_dim, layer.value_dim], -1)
    queries, keys = (
        part.unflatten(1, (layer.num_k_heads, -1)).repeat_interleave(heads // layer.num_k_heads, 1)
        for part in pair
    )
    values = values.unflatten(1, (heads, -1))
    writes = layer.in_proj_b(hidden).sigmoid()
    rates = functional.softplus(layer.in_proj_a(hidden).float() + layer.dt_bias)
    decays = -layer.A_log.float().exp() * rates

    def step(wave: Wave, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        real = wave.real[:, :, None]  # Padding neither writes to the state nor decays it.
        return torch_chunk_gated_delta_rule(
            queries[wave.rows],
            keys[wave.rows],
            values[wave.rows],
            g=decays[wave.rows] * real,
            beta=writes[wave.rows] * real,
            chunk_size=min(64, wave.rows.shape[1]),
            initial_state=states,
            output_final_state=True,
            use_qk_l2norm_in_kernel=True,
        )

    empty = hidden.new_zeros(heads, layer.head_k_dim, layer.head_v_dim, dtype=torch.float32)
    output = _scan(pack, id(layer), empty, step).reshape(-1, layer.head_v_dim)
    output = layer.norm(output, layer.in_proj_z(hidden).reshape(-1, layer.head_v_dim))
    return layer.out_proj(output.reshape(len(hidden), -1))[None]


def _convolve(convolution: nn.Conv1d, inputs: torch.Tensor, pack: Pack) -> torch.Tensor:
    """A causal depthwise convolution. Its state is the last few inputs."""
    taps = convolution.weight[:, 0].T
    recent = torch.arange(len(taps) - 1, device=inputs.device)

    def step(wave: Wave, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        joined, length = torch.cat([states, inputs[wave.rows]], 1), wave.rows.shape[1]
        shifted = joined.unfold(1, length, 1).float()  # [segments, taps, channels, length]
        output = (shifted * taps[:, :, None]).sum(1).mT.to(inputs.dtype)
        last = wave.real.sum(1, keepdim=True) + recent
        return output, joined.take_along_dim(last[:, :, None], 1)

    output = _scan(pack, id(convolution), inputs.new_zeros(len(recent), inputs.shape[1]), step)
    return output if convolution.bias is None else output + convolution.bias


def _scan(pack: Pack, slot: Hashable, empty: torch.Tensor, step: Step) -> torch.Tensor:
    """Runs `step` over every segment from its parent's last state, and returns all rows."""
    if pack not in _schedules:
        _schedules[pack] = _schedule(pack)
    waves, places = _schedules[pack]
    states: dict[Node | None, torch.Tensor] = {None: empty}
    states |= {(tree, ROOT): memory[slot] for tree, memory in enumerate(pack.recalled) if memory}
    parents, outputs = {parent for wave in waves for parent in wave.parents}, []
    for wave in waves:
        output, ends = step(wave, torch.stack([states[parent] for parent in wave.parents]))
        outputs.append(output.flatten(0, 1))
        states |= {node: ends[i] for i, node in enumerate(wave.nodes) if node in parents}
    for tree, memory in pack.recording.items():
        memory[slot] = states[tree, ROOT].clone()
    return torch.cat(outputs)[places]


def _schedule(pack: Pack) -> tuple[list[Wave], torch.Tensor]:
    """Waves by depth, and within a depth by size, so that padding at most doubles a long one."""
    groups: dict[tuple[int, int], list[tuple[Node, Node | None, np.ndarray]]] = defaultdict(list)

    def add(depth: int, node: Node, parent: Node | None, rows: np.ndarray) -> None:
        groups[depth, max(len(rows), 16).bit_length()].append((node, parent, rows))

    for tree in pack.fresh:
        add(0, (tree, ROOT), None, np.r_[pack.root_span(tree)])
    for tree, start in enumerate(pack.branch_starts):
        branches, depths = pack.trees[tree].branches, {ROOT: 0}
        for index, parent in enumerate(branches.parents):
            depths[index] = depths[parent] + 1
            add(depths[index], (tree, index), (tree, parent), start + branches.span(index))

    waves, places, offset = [], np.zeros(pack.rows, dtype=np.int64), 0
    for _, group in sorted(groups.items()):
        for first in range(0, len(group), _SEGMENTS_AT_ONCE):
            nodes, parents, runs = zip(*group[first : first + _SEGMENTS_AT_ONCE], strict=True)
            rows, real = pad(runs)
            places[rows[real]] = offset + np.flatnonzero(real)
            offset += rows.size
            tensors = (torch.from_numpy(array).to(pack.device) for array in (rows, real))
            waves.append(Wave(list(nodes), list(parents), *tensors))
    return waves, torch.from_numpy(places).to(pack.device)
