"""Choosing the device, and the precision that it is fast in."""

import logging
from dataclasses import dataclass
from typing import get_args

import torch

from likelier.errors import LikelierError, suggest
from likelier.specs import Precision

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: Precision

    @property
    def dtype(self) -> torch.dtype:
        """Under int8, the type of all but an encoder's linear layers."""
        half = self.precision == "bf16" or (self.precision == "int8" and _bf16_pays(self.device))
        return torch.bfloat16 if half else torch.float32

    @property
    def packs_bf16(self) -> bool:
        on_cpu = self.device.type == "cpu" and torch.backends.mkldnn.is_available()
        return on_cpu and _has_bf16(self.device)

    @property
    def batch_tokens(self) -> int:
        """How many tokens one pass should take: enough to fill the processor, and no more."""
        if self.device.type != "cuda":
            return 2048
        # The widest activations of a 4B trunk come to about 0.25 MB a token.
        return min(65_536, torch.cuda.get_device_properties(self.device).total_memory >> 20)

    @classmethod
    def choose(cls, device: str | None = None, precision: str | None = None) -> "Hardware":
        """CUDA or MPS where present, and bf16 only where it is faster than fp32."""
        chosen = _device(device or ("cpu" if precision == "int8" else None))
        if precision == "int8" and chosen.type != "cpu":
            raise LikelierError(f"int8 is for CPUs. On {chosen.type}, use bf16 or fp32.")
        if precision == "int8" and not torch.cpu.get_capabilities().get("avx512_vnni"):
            log.warning("This CPU has no AVX-512 VNNI, so int8 will be much slower than fp32.")
        for known in get_args(Precision):
            if known == (precision or ("bf16" if _bf16_pays(chosen) else "fp32")):
                return cls(chosen, known)
        hint = suggest(str(precision), get_args(Precision))
        raise LikelierError(f"Unknown precision '{precision}'. {hint}")


def _device(name: str | None) -> torch.device:
    present = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.mps.is_available() + ["cpu"]
    kind, _, number = (name or present[0]).partition(":")
    numbers = map(str, range(torch.cuda.device_count() if kind == "cuda" else 1))
    if kind not in present or (number and number not in numbers):
        raise LikelierError(f"This machine has no device '{name}'. Use {' or '.join(present)}.")
    return torch.device(name or kind)


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return False


def _bf16_pays(device: torch.device) -> bool:
    """AVX-512's bf16 doubles the rate of fp32 on AMD's CPUs. On Intel's, only AMX is a gain."""
    if device.type != "cpu":
        return _has_bf16(device)
    capabilities = torch.cpu.get_capabilities()
    is_amd = capabilities.get("sse4a")  # No Intel CPU has it.
    return bool(capabilities.get("amx_bf16") or (is_amd and capabilities.get("avx512_bf16")))
