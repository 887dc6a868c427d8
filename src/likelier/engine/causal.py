"""A causal language model from transformers, run over packed trees."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from transformers import AttentionInterface

from likelier.engine.cache import Cache
from likelier.engine.hardware import Hardware
from likelier.engine.mixers import fork_mixers
from likelier.engine.pack import Pack, Stack, packed
from likelier.engine.products import PackedLinear
from likelier.engine.tree import Tree

# Each of these is tested against one plain pass per option. Anything else is run that way.
SHARED_ARCHITECTURES = frozenset({"llama", "qwen2", "qwen3", "smollm3", "lfm2", "qwen3_5_text"})
_FIXED_ROPE = {"default", "linear", "llama3", "yarn"}  # Others depend on the longest input.
_UNFUSED_SCORES = 2**22  # More are left to the fused kernel, which never holds them all.

Inputs = Callable[[Pack], dict[str, torch.Tensor]]


def token_inputs(pack: Pack) -> dict[str, torch.Tensor]:
    return {"input_ids": pack.tokens[None], "position_ids": pack.positions[None, : pack.rows]}


def can_share(config: Any) -> bool:
    """Whether reading the state once gives exactly what one pass per option gives."""
    return (
        config.model_type in SHARED_ARCHITECTURES
        and config.rope_parameters.get("rope_type", "default") in _FIXED_ROPE
        and "sliding_attention" not in (getattr(config, "layer_types", None) or ())
    )


class CausalEngine(nn.Module):
    """`body` is a model without its language-model head. A sharing engine takes it over."""

    def __init__(self, body: Any) -> None:
        super().__init__()
        self.body = body
        self.shares = can_share(body.config)
        if self.shares:
            AttentionInterface.register("likelier_tree", _tree_attention)
            body.config._attn_implementation = "likelier_tree"
            fork_mixers(body)

    def specialise(self, hardware: Hardware) -> None:
        """For inference only. Other architectures may read a linear layer's weight themselves."""
        if not (self.shares and hardware.dtype == torch.bfloat16 and hardware.packs_bf16):
            return
        for owner in list(self.body.layers.modules()):
            for name, part in owner.named_children():
                if type(part) is nn.Linear:
                    bias = None if part.bias is None else part.bias.data
                    setattr(owner, name, PackedLinear(part.weight.data, bias))

    def forward(
        self, trees: Sequence[Tree], cache: Cache | None = None, inputs: Inputs = token_inputs
    ) -> torch.Tensor:
        """The last hidden state of every readout, [readouts, width].

        A sharing engine takes the body's embeddings and rotary positions from `inputs`.
        """
        if not self.shares:
            return torch.cat([self._one_pass_per_leaf(tree) for tree in trees])
        config = self.body.config
        head_size = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
        values = 2 * config.num_hidden_layers * config.num_key_value_heads * head_size
        with packed(trees, self.body.device, cache, values * self.body.dtype.itemsize) as pack:
            # In transformers 5.17, `seq_idx` is the only argument that reaches LFM2's convolutions.
            output = self.body(**inputs(pack), use_cache=False, pack=pack, seq_idx=pack)
            return output.last_hidden_state[0, pack.readouts]

    def _one_pass_per_leaf(self, tree: Tree) -> torch.Tensor:
        branches = tree.branches
        rows: dict[int, torch.Tensor] = {}
        for leaf in sorted(set(range(len(branches.parents))) - set(branches.parents)):
            lineage = branches.lineage(leaf)
            tokens = torch.from_numpy(np.append(tree.windows, branches.tokens[lineage]))
            output = self.body(input_ids=tokens[None].to(self.body.device), use_cache=False)
            hidden = output.last_hidden_state[0, tree.windows.size :].clone()
            rows |= dict(zip(lineage.tolist(), hidden, strict=True))
        return torch.stack([rows[readout] for readout in branches.readouts.tolist()])


def _tree_attention(
    module: nn.Module,
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    _mask: None,
    *,
    scaling: float,
    pack: Pack,
    dropout: float = 0.0,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """Transformers' attention interface. Inputs are [1, heads, rows, size]."""
    queries = queries[0].transpose(0, 1)
    keys = pack.with_recalled((id(module), "keys"), keys[0].transpose(0, 1))
    values = pack.with_recalled((id(module), "values"), values[0].transpose(0, 1))

    def attend(stack: Stack) -> torch.Tensor:
        asking = queries[stack.queries].transpose(1, 2)
        seen = keys[stack.keys].transpose(1, 2), values[stack.keys].transpose(1, 2)
        mask = None  # A root's padding comes after it, where causality hides it.
        if not stack.is_root and (visible := pack.visible(stack)) is not None:
            mask = (visible & (pack.distance(stack) >= 0))[:, None]
        few = asking.shape[:3].numel() * stack.keys.shape[1] <= _UNFUSED_SCORES
        if few and not dropout and asking.is_cpu and asking.dtype == torch.bfloat16:
            output = unfused_attention(asking * scaling, *seen, mask, stack.is_root)
        else:
            output = functional.scaled_dot_product_attention(
                asking, *seen, mask, dropout, stack.is_root, scale=scaling, enable_gqa=True
            )
        return output.transpose(1, 2)

    return pack.attention.run(attend)[None], None


def unfused_attention(
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    mask: torch.Tensor | None,
    is_causal: bool,
) -> torch.Tensor:
    """Torch's fused CPU kernel multiplies bf16 outside oneDNN, and is slower than this."""
    grouped = (*keys.shape[:2], -1)
    scores = queries.reshape(*grouped, queries.shape[3]) @ keys.mT
    scores = scores.view(*queries.shape[:3], -1)
    if is_causal:
        mask = torch.ones(scores.shape[2:], dtype=torch.bool).tril()
    if mask is not None:
        scores = scores + torch.where(mask, 0, torch.finfo(scores.dtype).min).to(scores.dtype)
    weights = scores.softmax(3).view(*grouped, keys.shape[2])
    return (weights @ values).view(*queries.shape[:3], -1)
