"""Weights to start a run from: a finished model's, or the published recipe's head file."""

import logging
from pathlib import Path

import torch
from safetensors.torch import load, save

from likelier.errors import LikelierError
from likelier.folder import OPEN_WEIGHTS, Stored
from likelier.heads import OpenNetwork
from likelier.loading import find
from likelier.manifest import Manifest, OpenSpec
from likelier.networks import describe_trunk
from likelier.specs import Pretrained
from likelier.training.settings import TrainSettings
from likelier.weights import learned, restore

log = logging.getLogger(__name__)


def inherited(settings: TrainSettings) -> TrainSettings:
    """A run that starts from a model has that model's shape, unless its settings give another."""
    if settings.start_from is None or settings.start_from.is_file():
        return settings
    earlier, _ = _trained(settings.start_from)
    unset = {"trunk", "lora", "scorer", "blind_layers"} - settings.model_fields_set
    return settings.model_copy(update={name: getattr(earlier, name) for name in unset})


def warm_start(network: OpenNetwork, spec: OpenSpec, source: Path) -> None:
    """An adapter that the source lacks keeps its fresh start, so LoRA can follow a frozen run."""
    if source.is_file():
        tensors, _ = read_recipe_head(source)
    else:
        earlier, weights = _trained(source)
        if earlier.trunk != spec.trunk:
            raise LikelierError(f"start_from: {source} needs the trunk '{earlier.trunk.name}'.")
        if earlier.lora and (not spec.lora or earlier.lora.alpha != spec.lora.alpha):
            raise LikelierError(f"start_from: {source} needs the lora settings {earlier.lora}.")
        tensors = load(weights)
    restore(network, learned(network) | tensors)


def _trained(source: Path) -> tuple[OpenSpec, bytes]:
    stored = find(None if str(source) == "default" else source)
    if stored.manifest.open is None or OPEN_WEIGHTS not in stored.files:
        raise LikelierError(f"start_from: {source} has no trained open head.")
    return stored.manifest.open, stored.files[OPEN_WEIGHTS]


def import_recipe_head(file: Path, trunk: str | None) -> Stored:
    """The recipe's head file as a model, on the trunk that it names unless another is given."""
    tensors, named = read_recipe_head(file)
    spec = describe_trunk(Pretrained(name=trunk or named), scorer=True)
    manifest = Manifest(name=file.stem, description="An imported scorer.", open=spec)
    return Stored(manifest, {OPEN_WEIGHTS: save(tensors)})


def read_recipe_head(file: Path) -> tuple[dict[str, torch.Tensor], str]:
    """The six tensors under our names, and the name of their trunk."""
    try:
        saved = torch.load(file, map_location="cpu", weights_only=True)
        tensors = {f"scorer.{k}": v.float().contiguous() for k, v in saved["head"].items()}
        trunk = str(saved["config"]["backbone_id"])
    except OSError:
        raise
    except Exception as error:  # A file that is not such a pickle can fail in any way.
        raise LikelierError(
            f"{file} is not the recipe's head file, which holds only tensors under 'head' and "
            f"a 'config' ({type(error).__name__})."
        ) from None
    log.warning(
        "The recipe does not publish its prompt or pooling, so ours are unverified for %s. "
        "Evaluate the model before you rely on it.",
        file,
    )
    return tensors, trunk
