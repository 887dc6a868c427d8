"""Two ways from a row of numbers, any of which may be missing, to a vector.

Both add noise to their standardised inputs in training. Labels are few and features are many, and
without it a network has memorised its customers within two passes.
"""

import numpy as np
import torch
from torch import nn

_RANGE = 6.0  # In standard deviations.
_QUANTILES = (0, 0.05, 0.3, 0.7, 0.95, 0.99, 1)
_GATE_SPEED = 8.0  # Lets a gate move further than a weight does at the same learning rate.


class Standardised(nn.Module):
    """A linear layer over `channels` views of each number, of which the last says it is missing."""

    centre: torch.Tensor
    gain: torch.Tensor

    def __init__(self, numbers: int, channels: int, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(channels, numbers))
        self.register_buffer("gain", torch.ones(channels, numbers))
        self.linear = nn.Linear(channels * numbers, width)
        self.noise = 0.0

    def views(self, numbers: torch.Tensor) -> torch.Tensor:
        """[rows, channels, numbers], with NaN for a view of what is missing."""
        return torch.stack([numbers, numbers.isnan().float()], 1)

    def standardise(self, numbers: torch.Tensor) -> None:
        """What never varied in training is ignored, since its weights have learned nothing."""
        centre, spread = _moments(self.views(numbers))
        self.centre.copy_(centre)
        self.gain.copy_(torch.where(spread > 1e-5, 1 / spread.clamp(min=0.15), 0))

    def inputs(self, numbers: torch.Tensor) -> torch.Tensor:
        standard = (self.views(numbers) - self.centre).mul_(self.gain)
        return standard.nan_to_num_(0.0).clamp_(-_RANGE, _RANGE)


class PlainNumbers(Standardised):
    """For events, which are too many for more than one view of each number."""

    def __init__(self, numbers: int, width: int) -> None:
        super().__init__(numbers, 2, width)

    def forward(self, numbers: torch.Tensor) -> torch.Tensor:
        inputs = self.inputs(numbers)
        if self.training and self.noise:
            inputs[:, 0] += self.noise * torch.randn_like(numbers)
        return self.linear(inputs.flatten(1))


class RampedNumbers(Standardised):
    """Each number as ramps between its quantiles, so that a threshold is as easy as a trend.

    This is the piecewise linear encoding of Gorishniy, Rubachev and Babenko (2022). The gates share
    a fixed total, so lifting a useful number above the noise sinks the others.
    """

    knots: torch.Tensor

    def __init__(self, numbers: int, width: int) -> None:
        super().__init__(numbers, len(_QUANTILES), width)
        self.register_buffer("knots", torch.zeros(len(_QUANTILES), numbers))
        self.gates = nn.Parameter(torch.zeros(numbers))

    def views(self, numbers: torch.Tensor) -> torch.Tensor:
        rises = self.knots.diff(dim=0)
        slopes = torch.where(rises > 1e-4, 1 / rises, 0)
        ramps = (numbers[:, None] - self.knots[:-1]).mul_(slopes).clamp_(0, 1)
        return torch.cat([ramps, numbers.isnan()[:, None]], 1)

    def standardise(self, numbers: torch.Tensor) -> None:
        if len(numbers):
            known = numbers.where(~numbers.isnan().all(0), 0).cpu().numpy()
            knots = torch.from_numpy(np.nanquantile(known, _QUANTILES, 0)).to(numbers)
            centre, spread = _moments(numbers)
            self.knots.copy_(knots.clamp(centre - _RANGE * spread, centre + _RANGE * spread))
        super().standardise(numbers)

    def forward(self, numbers: torch.Tensor) -> torch.Tensor:
        gates = (_GATE_SPEED * self.gates).exp()
        inputs = self.inputs(numbers) * (gates * gates.square().mean().rsqrt())
        if self.training and self.noise:
            inputs = inputs + self.noise * torch.randn_like(inputs)
        return self.linear(inputs.flatten(1))


def _moments(values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    centre = values.nanmean(0).nan_to_num(0.0)
    return centre, (values - centre).square_().nanmean(0).nan_to_num(0.0).sqrt()
