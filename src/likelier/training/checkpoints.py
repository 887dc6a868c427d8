"""All that a run needs to go on exactly where it was, in one atomically replaced file."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save_file
from torch import nn

from likelier.errors import LikelierError
from likelier.files import atomic_file
from likelier.weights import learned, restore

CHECKPOINT = "checkpoint.safetensors"
FORMAT = 1


@dataclass
class Progress:
    """`waited` counts validations since the best one, whose weights are `best` if they are kept."""

    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    waited: int = 0
    best: dict[str, torch.Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Checkpoints:
    """`run` describes the settings and data. A checkpoint of any other run is refused."""

    folder: Path
    run: dict[str, Any]

    @property
    def path(self) -> Path:
        return self.folder / CHECKPOINT

    def save(
        self,
        progress: Progress,
        network: nn.Module,
        optimiser: torch.optim.Optimizer,
        scaler: torch.amp.GradScaler,
    ) -> None:
        parts = {"weights": learned(network), "best": progress.best}
        parts |= {str(index): state for index, state in optimiser.state_dict()["state"].items()}
        tensors = {
            f"{part}/{name}": tensor.contiguous()
            for part, named in parts.items()
            for name, tensor in named.items()
        }
        notes = {
            "format": FORMAT,
            "run": self.run,
            "progress": {key: value for key, value in vars(progress).items() if key != "best"},
            "scaler": scaler.state_dict(),
        }
        with atomic_file(self.path) as scratch:
            save_file(tensors, scratch, {"likelier": json.dumps(notes)})

    def load(
        self, network: nn.Module, optimiser: torch.optim.Optimizer, scaler: torch.amp.GradScaler
    ) -> Progress:
        """Restores the arguments in place. With no checkpoint, the run is at its start."""
        if not self.path.exists():
            return Progress()
        parts: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
        try:
            with safe_open(self.path, "pt") as file:
                notes = json.loads(file.metadata()["likelier"])
            for key, tensor in load(self.path.read_bytes()).items():
                part, _, name = key.partition("/")
                parts[part][name] = tensor
        except (SafetensorError, KeyError, TypeError, ValueError):
            raise LikelierError(f"{self.path} is damaged. Delete it to start again.") from None
        if notes["format"] > FORMAT:
            raise LikelierError(f"{self.path} is from a newer Likelier. Upgrade to resume it.")
        # A setting that a later version added is absent here, and is not held against the run.
        if changed := [key for key, value in notes["run"].items() if self.run.get(key) != value]:
            raise LikelierError(
                f"{self.path} is from a run with a different '{changed[0]}'. "
                "Restore it, or choose another 'out'."
            )
        restore(network, parts.pop("weights"))
        best = parts.pop("best", {})
        state = {int(index): tensors for index, tensors in parts.items()}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        scaler.load_state_dict(notes["scaler"])
        return Progress(**notes["progress"], best=best)
