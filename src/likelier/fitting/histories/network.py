"""Teaching a history trunk and its head from the start."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch

from likelier.batching import batched
from likelier.engine.hardware import Hardware
from likelier.fitting.histories.asking import Asking
from likelier.fitting.labelled import Labelled
from likelier.fitting.learner import FittedLearner
from likelier.fitting.settings import FitSettings
from likelier.fitting.splits import FEW_ROWS
from likelier.fitting.taught import loop_settings
from likelier.heads import FittedHead, FittedNetwork
from likelier.histories.spec import HistoryTrunkSpec
from likelier.histories.trunks import Reading, history_trunk
from likelier.manifest import FittedSpec
from likelier.training import loop
from likelier.weights import make_trainable

_ADAPTER_RATE_SHARE = 0.2
_WATCHED_ROWS = 6000


def new_network(spec: FittedSpec, seed: int, hardware: Hardware) -> FittedNetwork:
    assert isinstance(spec.trunk, HistoryTrunkSpec)
    torch.manual_seed(seed)
    trunk = history_trunk(spec.trunk, Hardware(hardware.device, _precision(hardware)))
    counts = [len(fixed.question.keys) for fixed in spec.questions.values()]
    network = FittedNetwork(trunk, FittedHead(trunk.width, counts, spec.hidden, spec.shared))
    make_trainable(network.to(hardware.device), spec.lora)
    return network


def teach_network(
    network: FittedNetwork,
    prepared: Sequence[Reading],
    data: Labelled,
    asking: Asking,
    schedule: dict[str, Any],
    settings: FitSettings,
    train: np.ndarray,
    held: np.ndarray | None,
) -> None:
    """Keeps the weights that do best on the `held` rows, or with none, the last."""
    if held is not None:
        held = np.random.default_rng(0).permutation(held)[:_WATCHED_ROWS]
    factors = [_class_factors(data, name, train, asking) for name in data.questions]
    device = network.landmarks.device
    # Weighting a class multiplies its odds. Adding that here leaves the network's own odds true.
    shifts = [torch.tensor(np.log(f), dtype=torch.float32, device=device) for f in factors]
    scales = np.column_stack([t @ f for t, f in zip(data.targets.values(), factors, strict=True)])
    scales /= len(factors) if asking.loss == "mean" else 1

    def forward(batch: np.ndarray) -> Sequence[torch.Tensor]:
        return [*map(torch.add, network([prepared[row] for row in batch])[0], shifts)]

    taught = loop_settings(schedule, settings)
    learned = [(name, p) for name, p in network.named_parameters() if p.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [p for name, p in learned if ".lora_" not in name]},
        {
            "params": [p for name, p in learned if ".lora_" in name],
            "lr": taught.learning_rate * _ADAPTER_RATE_SHARE,
        },
    ]
    learner = FittedLearner(network, forward, data, train, held, scales, groups)
    loop.run(learner, taught, title="Teaching the network")


def noise_for(rows: int) -> float:
    """In standard deviations of the inputs. More rows need less of it."""
    return float(min(3.0, 2.0 * (4000 / rows) ** 0.35))


def schedule_for(spec: FittedSpec, rows: int, hardware: Hardware) -> dict[str, Any]:
    """The loop's settings for this many training rows."""
    schedule: dict[str, Any] = {"warmup": 0.05, "keep_best": True}
    if spec.lora is not None:
        steps = max(30, 3 * rows // 16)
        schedule |= {"batch_size": 16, "learning_rate": 1e-3, "precision": _precision(hardware)}
        return schedule | {"steps": steps, "validate_every": steps // 3}
    size = int(np.clip(rows // 64, 32, 256))
    epochs = 5 if rows < FEW_ROWS else 8
    steps = int(np.clip(epochs * rows / size, 80, 1500))
    schedule |= {"batch_size": size, "learning_rate": 4e-3, "weight_decay": 1.5}
    return schedule | {"steps": steps, "validate_every": steps // 5}


@torch.no_grad()
def read(
    network: FittedNetwork, prepared: Sequence[Reading], hardware: Hardware
) -> tuple[np.ndarray, torch.Tensor]:
    """The logits of all questions end to end, and the pooled states."""
    logits = [torch.zeros(0, sum(network.head.option_counts))]
    pooled = [torch.zeros(0, network.trunk.width)]
    for batch in batched(prepared, 4 * hardware.batch_tokens):
        tables, vectors = network(batch)
        logits.append(torch.cat(tables, 1).cpu())
        pooled.append(vectors.cpu())
    return torch.cat(logits).numpy(), torch.cat(pooled)


def _precision(hardware: Hardware) -> Literal["fp32", "bf16"]:
    """Of a language model in training. All that is learned stays in fp32."""
    return "bf16" if hardware.dtype == torch.bfloat16 else "fp32"


def _class_factors(data: Labelled, name: str, rows: np.ndarray, asking: Asking) -> np.ndarray:
    """The declared class weights, over each class's mean sample weight.

    Where a rare class was sampled in full and the rest thinned, this keeps all that its rows teach.
    """
    targets, weights = data.targets[name][rows], data.weights[rows]
    usual = (weights @ targets + weights.mean()) / (targets.sum(0) + 1)
    return np.array(asking.class_weights.get(name, 1.0)) * weights.mean() / usual
