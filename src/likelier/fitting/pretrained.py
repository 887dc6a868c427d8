"""Teaching over a pretrained trunk: a head on its frozen features, and then LoRA if asked."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from likelier.engine.hardware import Hardware
from likelier.fitting.exemplars import layers
from likelier.fitting.frozen import Candidate, best_head, teach_heads
from likelier.fitting.labelled import Labelled
from likelier.fitting.learner import FittedLearner
from likelier.fitting.option_rows import with_option_rows
from likelier.fitting.settings import FitSettings
from likelier.fitting.splits import Split
from likelier.fitting.taught import Taught, fitted_spec, loop_settings, prepare_all, read_all
from likelier.heads import FittedHead, FittedNetwork
from likelier.manifest import PooledSpec
from likelier.networks import pooled_trunk
from likelier.training import loop
from likelier.trunks.base import Prepared
from likelier.weights import make_trainable

_LORA_EPOCHS = 3
_BIAS_SPREAD = 0.3  # The head saw the classes in their true shares, so it needs little correction.


def teach_pretrained(
    spec: PooledSpec, given: Labelled, split: Split, settings: FitSettings, hardware: Hardware
) -> Taught:
    data, own_rows = given, split.learning
    if spec.kind == "text":
        data, split = with_option_rows(given, split)
    trunk = pooled_trunk(spec, hardware).requires_grad_(False).eval()
    trunk.specialise(hardware)
    prepared = prepare_all(trunk, data, settings.truncate)
    learning = [prepared[row] for row in split.learning]
    features = torch.zeros(len(data), trunk.width)
    features[split.learning] = read_all(trunk, learning, hardware)
    if settings.head == "open":  # The trunk still serves to notice states unlike these.
        counts = [len(question.keys) for question in data.questions.values()]
        network = FittedNetwork(trunk, FittedHead(trunk.width, counts, None, False))
        return Taught(fitted_spec(given, spec), network, {}, features[own_rows])

    head, candidate, held = best_head(features, data, split, settings)
    notes = ["The head was validated on held-out rows, and then taught again on those too."]
    train, validation = split.turn(0)
    lora = settings.lora if len(train) and len(validation) else None
    if lora is not None:
        # Starting from a head that already fits keeps its errors from tearing up the features.
        plain = Candidate(candidate.noise)
        head = teach_heads(features, data, train, [plain], settings)[plain]
        trunk = pooled_trunk(spec, Hardware(hardware.device, "fp32"))
        _adapt(FittedNetwork(trunk, head), prepared, data, split, settings, hardware)
        features[split.learning] = read_all(trunk, learning, hardware)
        # The adapter has seen every fold but the first, so only that one can still validate.
        head, _, held = best_head(features, data, replace(split, turns=1), settings)
    elif settings.lora is not None:
        notes.append("The trunk was not adapted, since there were too few rows to validate that.")
    first, *others = layers(head)
    hidden = first.out_features if others else None
    described = fitted_spec(given, spec, hidden=hidden, shared=True, lora=lora)
    network = FittedNetwork(trunk, head)
    return Taught(described, network, held, features[own_rows], notes, bias_spread=_BIAS_SPREAD)


def _adapt(
    network: FittedNetwork,
    prepared: Sequence[Prepared],
    data: Labelled,
    split: Split,
    settings: FitSettings,
    hardware: Hardware,
) -> None:
    make_trainable(network.to(hardware.device), settings.lora)

    def forward(rows: np.ndarray) -> Sequence[torch.Tensor]:
        return network([prepared[row] for row in rows])[0]

    train, validation = split.turn(0)
    steps = max(30, _LORA_EPOCHS * len(train) // 32)
    defaults: dict[str, Any] = {"steps": steps, "batch_size": 32, "learning_rate": 3e-4}
    defaults |= {"warmup": 0.1, "validate_every": max(1, steps // 3), "keep_best": True}
    defaults["precision"] = "bf16" if hardware.dtype == torch.bfloat16 else "fp32"
    learner = FittedLearner(network, forward, data, train, validation)
    loop.run(learner, loop_settings(defaults, settings), title="Adapting the trunk")
