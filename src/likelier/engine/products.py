"""Linear layers in the forms that a CPU multiplies fastest. For inference only."""

import math

import torch
from torch import nn

from likelier.engine.hardware import Hardware

_LEVELS = 127
_LARGE_SHARE = 1 / 96


class PackedLinear(nn.Module):
    """bf16, with the weights laid out for oneDNN once instead of in every call."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16(), 256)
        self._bias = None if bias is None else bias.bfloat16()

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        linear = torch.ops.mkldnn._linear_pointwise
        return linear(rows.bfloat16(), self._weight, self._bias, "none", [], "")


class RoundedLinear(nn.Module):
    """int8, with a scale for each token and each output, so that no token affects another.

    A few channels of an encoder are always far larger than the rest and would take up every level.
    With a `sample` of inputs, each channel's mean and half its spread are moved into the weights
    (SmoothQuant: Xiao et al., 2023).
    """

    def __init__(
        self, weight: torch.Tensor, bias: torch.Tensor, sample: torch.Tensor | None
    ) -> None:
        super().__init__()
        self._smoothing = None
        if sample is not None:
            spread, mean = torch.std_mean(sample, 0)
            sizes = torch.linalg.vector_norm(weight, dim=0)
            factor = (spread.clamp(min=spread.median()) / sizes.clamp(min=1e-6)).sqrt() + 1e-6
            self._smoothing = -mean / factor, 1 / factor
            weight, bias = weight * factor, bias.addmv(weight, mean)
        self._weight, scales = _rounded(weight)
        self._scales, self._bias = scales[:, 0], bias

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        if self._smoothing is not None:
            rows = torch.addcmul(self._smoothing[0], rows, self._smoothing[1])
        levels, scales = _rounded(rows.float())
        sums = torch._int_mm(levels, self._weight.T).float().mul_(scales)
        return torch.addcmul(self._bias, sums, self._scales, out=sums)


class SplitLinear(nn.Module):
    """int8 but for the inputs that were largest in a `sample`, which stay in floating point.

    A few feed-forward units fire hundreds of times as hard as the rest, and would magnify the
    rounding of their weights as much (LLM.int8: Dettmers et al., 2022). Overwrites its input.
    """

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor, sample: torch.Tensor) -> None:
        super().__init__()
        self._large = sample.amax(0).topk(math.ceil(sample.shape[1] * _LARGE_SHARE)).indices
        self._exact = weight[:, self._large].T.contiguous()
        self._rest = RoundedLinear(weight.index_fill(1, self._large, 0), bias, None)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        large = rows.index_select(1, self._large)
        return self._rest(rows.index_fill_(1, self._large, 0)).addmm_(large, self._exact)


def _rounded(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    scales = largest.clamp_(min=1e-12).div_(_LEVELS)
    return (rows * scales.reciprocal()).round_().to(torch.int8), scales


def fastest(parts: list[nn.Linear], hardware: Hardware, sample: torch.Tensor | None) -> nn.Module:
    """One layer whose outputs are those of `parts`, side by side."""
    weight, bias = parts[0].weight.data, parts[0].bias.data
    if len(parts) > 1:
        weight, bias = torch.cat([p.weight for p in parts]), torch.cat([p.bias for p in parts])
    if hardware.precision == "int8":
        if sample is not None and weight.shape[1] > weight.shape[0]:
            return SplitLinear(weight, bias, sample)
        return RoundedLinear(weight, bias, sample)
    if hardware.precision == "bf16" and hardware.packs_bf16:
        return PackedLinear(weight, bias)
    return PlainLinear(weight.to(hardware.dtype), bias.to(hardware.dtype))


class PlainLinear(nn.Module):
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor) -> None:
        super().__init__()
        self._weight, self._bias = weight, bias

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(rows.to(self._weight.dtype), self._weight, self._bias)
