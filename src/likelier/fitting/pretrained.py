"""Teaching over a pretrained trunk: a head on its frozen features, and then LoRA if asked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from likelier.engine.hardware import Hardware
from likelier.fitting.frozen import best_head, teach_head
from likelier.fitting.labelled import Labelled
from likelier.fitting.learner import FittedLearner, by_question
from likelier.fitting.settings import FitSettings
from likelier.fitting.splits import Split
from likelier.fitting.taught import Held, Taught, fitted_spec, loop_settings, prepare_all, read_all
from likelier.heads import FittedHead, FittedNetwork
from likelier.manifest import PooledSpec
from likelier.networks import pooled_trunk
from likelier.training import loop
from likelier.weights import make_trainable

_LORA_EPOCHS = 3


def teach_pretrained(
    spec: PooledSpec, data: Labelled, split: Split, settings: FitSettings, hardware: Hardware
) -> Taught:
    trunk = pooled_trunk(spec, hardware).requires_grad_(False).eval()
    trunk.specialise(hardware)
    prepared = prepare_all(trunk, data, settings.truncate)
    features = torch.zeros(len(data), trunk.width)
    features[split.learning] = read_all(trunk, [prepared[i] for i in split.learning], hardware)
    if settings.head == "open":  # The trunk still serves to notice states unlike these.
        counts = [len(question.keys) for question in data.questions.values()]
        network = FittedNetwork(trunk, FittedHead(trunk.width, counts, None, False))
        return Taught(fitted_spec(data, spec), network, {}, features[split.learning])

    head, candidate, held = best_head(features, data, split, settings)
    described = fitted_spec(data, spec, hidden=candidate.hidden, shared=True)
    train, validation = split.turn(0)
    if settings.lora is None or not len(validation):
        notes = ["The head was validated on held-out rows, and then taught again on those too."]
        return Taught(described, FittedNetwork(trunk, head), held, features[split.learning], notes)

    # Starting from a head that already fits keeps its errors from tearing up the trunk's features.
    head = teach_head(features, data, train, candidate, settings)
    trainable = pooled_trunk(spec, Hardware(hardware.device, "fp32"))
    network = FittedNetwork(trainable, head).to(hardware.device)
    make_trainable(network, settings.lora)

    def forward(rows: np.ndarray) -> Sequence[torch.Tensor]:
        return network([prepared[row] for row in rows])[0]

    steps = max(30, _LORA_EPOCHS * len(train) // 32)
    defaults: dict[str, Any] = {"steps": steps, "batch_size": 32, "learning_rate": 3e-4}
    defaults |= {"warmup": 0.1, "validate_every": max(1, steps // 3), "keep_best": True}
    defaults["precision"] = "bf16" if hardware.precision == "bf16" else "fp32"
    learner = FittedLearner(network, forward, data, train, validation)
    loop.run(learner, loop_settings(defaults, settings), title="Adapting the trunk")
    features[split.learning] = read_all(trainable, [prepared[i] for i in split.learning], hardware)
    with torch.no_grad():
        logits = by_question(data, head(features[validation].to(hardware.device)))
    adapted = described.model_copy(update={"lora": settings.lora})
    return Taught(adapted, network, Held.of(data, validation, logits), features[split.learning])
