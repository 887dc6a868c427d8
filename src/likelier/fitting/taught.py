"""What teaching hands to the rest of a fit, whatever kind of state was taught."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from likelier.batching import Passes, batched
from likelier.documents import validate_settings
from likelier.engine.hardware import Hardware
from likelier.errors import InvalidRequest, LikelierError
from likelier.evaluation import Table
from likelier.fitting.labelled import Labelled
from likelier.fitting.settings import FitSettings
from likelier.heads import FittedNetwork
from likelier.manifest import FittedSpec, FixedQuestion, PooledSpec
from likelier.progress import progress_bar
from likelier.training.loop import LoopSettings
from likelier.trunks.base import PooledTrunk, Prepared

_HELD_TOKENS = 500_000  # As patches of pictures, about 300 MB.


class Held(NamedTuple):
    """One question's logits on labelled rows that the head was not trained on."""

    rows: np.ndarray
    logits: np.ndarray

    @classmethod
    def of(
        cls, data: Labelled, rows: np.ndarray, logits: Mapping[str, np.ndarray]
    ) -> dict[str, "Held"]:
        known = {name: data.has_label(name)[rows] for name in logits}
        return {name: cls(rows[kept], logits[name][kept]) for name, kept in known.items()}


@dataclass
class Taught:
    """`pooled` is the trunk's vector for each learning row. Notes and tables go in the report.

    `bias_spread` is about how far calibration should expect each class's logit to be off.
    """

    spec: FittedSpec
    network: FittedNetwork
    held: dict[str, Held]
    pooled: torch.Tensor
    notes: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    bias_spread: float = 1.0


def fitted_spec(data: Labelled, trunk: PooledSpec, **fields: Any) -> FittedSpec:
    questions = {
        name: FixedQuestion(asked=question.to_dict(), label=data.label_columns.get(name))
        for name, question in data.questions.items()
    }
    return FittedSpec(trunk=trunk, questions=questions, columns=data.columns, **fields)


def loop_settings(defaults: Mapping[str, Any], settings: FitSettings) -> LoopSettings:
    values = {"schedule": "cosine", "seed": settings.seed, **defaults, **settings.loop}
    return validate_settings(values, LoopSettings, "loop")


def prepare_all(trunk: PooledTrunk, data: Labelled, truncate: bool) -> list[Prepared]:
    """Every state, so that a bad row is named before any slow work."""
    prepared, tokens = [], 0
    for row, state in enumerate(data.states):
        try:
            one = trunk.prepare(state, truncate)
        except InvalidRequest as error:
            raise LikelierError(f"{data.locate(row)}: {error}") from None
        tokens += one.tokens
        prepared.append(one if tokens < _HELD_TOKENS else trunk.lightened(one))
    return prepared


@torch.no_grad()
def read_all(trunk: PooledTrunk, prepared: Sequence[Prepared], hardware: Hardware) -> torch.Tensor:
    """[states, width], on the CPU."""
    passes, parts = Passes(hardware.batch_tokens), []
    with progress_bar("Reading", len(prepared)) as advance:
        for batch in batched(prepared, passes.budget):
            parts.append(torch.stack(passes.run(lambda some: trunk(some).cpu().unbind(), batch)))
            advance(count=len(batch))
    return torch.cat(parts)
