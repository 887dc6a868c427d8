"""Teaching on histories: a network, gradient boosting beside it, and the best blend of the two."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch

from likelier.calibration import Scaling
from likelier.engine.hardware import Hardware
from likelier.errors import LikelierError, shorten
from likelier.fitting.histories.asking import Asking
from likelier.fitting.histories.findings import Scores, findings
from likelier.fitting.histories.network import (
    new_network,
    noise_for,
    read,
    schedule_for,
    teach_network,
)
from likelier.fitting.histories.rows import LabelledHistories
from likelier.fitting.histories.settings import HistorySettings
from likelier.fitting.labelled import Labelled
from likelier.fitting.settings import FitSettings
from likelier.fitting.splits import Split
from likelier.fitting.taught import Held, Taught, fitted_spec, prepare_all
from likelier.heads import FittedNetwork
from likelier.histories.blend import BlendedNetwork, best_share, calibrated
from likelier.histories.boosting import Booster, Forest, as_forest, boost
from likelier.histories.spec import Blend, BlendPart, HistoryTrunkSpec
from likelier.histories.trunks import HistoryTrunk
from likelier.histories.vocabulary import FEWEST_CUSTOMERS, learn
from likelier.manifest import FittedSpec
from likelier.progress import progress_bar
from likelier.specs import Lora, Pretrained
from likelier.trunks.hub import fetch_trunk, read_config
from likelier.weights import learned, restore


def teach_histories(
    asking: Asking,
    own: HistorySettings,
    data: Labelled,
    split: Split,
    settings: FitSettings,
    hardware: Hardware,
) -> Taught:
    """With few rows, each fold is held out in turn and the final network learns from them all."""
    assert isinstance(data, LabelledHistories)
    spec = _describe(data, split, asking, own)
    network = new_network(spec, settings.seed, hardware)
    assert isinstance(network.trunk, HistoryTrunk)
    prepared: Sequence[Any] = prepare_all(network.trunk, data, settings.truncate)
    learning = [data.states[row] for row in split.learning]
    network.trunk.encoder.standardise(learning, noise_for(len(learning)))
    aggregates = network.trunk.encoder.aggregates(data.states)

    # A language model is too slow to teach once for each fold.
    folds = map(split.turn, range(split.turns if spec.lora is None else 1))
    turns = [(train, held) for train, held in folds if len(train) and len(held)]
    schedule = schedule_for(spec, len(split.learning), hardware)
    teach = partial(teach_network, network, prepared, data, asking, schedule, settings)

    def logits_of(rows: np.ndarray) -> np.ndarray:
        return read(network, [prepared[row] for row in rows], hardware)[0]

    if len(turns) == 1:
        teach(*turns[0])
        own_logits = [logits_of(turns[0][1])]
    else:  # So few held-out rows would stop training at random, so it runs its course.
        own_logits, start = [logits_of(split.learning[:0])], deepcopy(learned(network))
        for train, held in turns:
            teach(train, None)
            own_logits.append(logits_of(held))
            restore(network, start)
        teach(split.learning, None)
    forest, boosted_logits = _boost(aggregates, data, turns, split.learning, settings.seed)

    rows = np.concatenate([np.arange(0), *(held for _, held in turns)])
    held_out = data.take(rows)
    sides = (_by_question(data, z) for z in (np.concatenate(own_logits), boosted_logits))
    parts, logits, scores = _blend(held_out, *sides)
    blend = Blend(nodes=len(forest.value), trees=len(forest.roots), questions=parts)
    blended = BlendedNetwork(network.trunk, network.head, blend)
    blended.forest = forest
    notes, tables = findings(held_out, scores, blend, asking.headline, aggregates[rows])
    return Taught(
        spec.model_copy(update={"blend": blend}),
        blended,
        Held.of(data, rows, logits),
        _pooled(network, prepared, split, hardware),
        notes,
        tables,
    )


def _pooled(
    network: FittedNetwork, prepared: Sequence[Any], split: Split, hardware: Hardware
) -> torch.Tensor:
    """Each learning row gets the vector of its customer's first, the only one that is looked at."""
    _, first, own = np.unique(split.groups[split.learning], return_index=True, return_inverse=True)
    return read(network, [prepared[row] for row in split.learning[first]], hardware)[1][own]


def _describe(data: Labelled, split: Split, asking: Asking, own: HistorySettings) -> FittedSpec:
    learning = np.array([data.states[row].row for row in split.learning])
    fields = learn(data.states[0].source, learning)
    if not fields.timestamp and all(
        field.kind == "category" and not field.vocabulary for field in fields.of_decisions
    ):
        raise LikelierError(
            f"no value of the column '{shorten(fields.features[0].name)}' is in {FEWEST_CUSTOMERS} "
            "or more rows, so there is nothing to learn from. Add rows, or another --feature."
        )
    trunk = HistoryTrunkSpec(
        fields=fields,
        window=own.window,
        event_width=own.event_width,
        language_model=_language_model(own.trunk) if own.trunk else None,
    )
    return fitted_spec(
        data,
        trunk,
        lora=(own.lora or Lora(dropout=0.05)) if own.trunk else None,
        hidden=asking.hidden if own.hidden is None else own.hidden or None,
        shared=asking.shared,
        headline=asking.headline,
    )


def _language_model(name: str) -> Pretrained:
    folder, pinned = fetch_trunk(Pretrained(name=name))
    architectures = read_config(folder).get("architectures") or ["CausalLM"]
    if not architectures[0].endswith(("CausalLM", "LMHeadModel")):
        raise LikelierError(
            f"'{name}' is a {architectures[0]}, and histories need a causal language model. Name "
            "one, or drop --trunk."
        )
    return pinned


def _boost(
    aggregates: np.ndarray,
    data: Labelled,
    turns: Sequence[tuple[np.ndarray, np.ndarray]],
    learning: np.ndarray,
    seed: int,
) -> tuple[Forest, np.ndarray]:
    """Trees grown on every learning row, and the held-out logits of those that chose how many."""
    counts = [len(question.keys) for question in data.questions.values()]
    boosters: list[list[Booster | None]] = [[] for _ in range(len(turns) + 1)]

    def labelled(name: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = rows[data.has_label(name)[rows]]
        return aggregates[rows], data.targets[name][rows].argmax(1), data.weights[rows]

    with progress_bar("Growing the trees", len(boosters) * len(counts)) as advance:
        for name in data.questions:
            for own, (train, held) in zip(boosters, turns, strict=False):
                own.append(boost(labelled(name, train), seed, watch=labelled(name, held)))
                advance()
            grown = [own[-1].rounds for own in boosters[:-1] if own[-1] is not None]
            rounds = round(np.mean(grown)) if grown else None
            boosters[-1].append(boost(labelled(name, learning), seed, rounds=rounds))
            advance()
    logits = [
        as_forest(own, counts)(torch.from_numpy(aggregates[held]))
        for own, (_, held) in zip(boosters, turns, strict=False)
    ]
    return as_forest(boosters[-1], counts), torch.cat(
        [torch.zeros(0, sum(counts)), *logits]
    ).numpy()


def _blend(
    held_out: Labelled, own: dict[str, np.ndarray], boosted: dict[str, np.ndarray]
) -> tuple[tuple[BlendPart, ...], dict[str, np.ndarray], dict[str, Scores]]:
    """For each question: its part of the blend, the blend's logits, and each side's answers."""
    parts, logits, scores = [], {}, {}
    for name in held_out.questions:
        known = held_out.has_label(name)
        truth = held_out.targets[name][known], held_out.weights[known]
        share = best_share(own[name][known], boosted[name][known], *truth)
        # Rounding would break the trees' ties, and show a gain of boosting over itself.
        mixed = own[name] + share * (boosted[name] - own[name])
        logits[name] = boosted[name] if share == 1 else mixed
        sides = logits[name], own[name], boosted[name]
        scalings = [calibrated(side[known], *truth) for side in sides]
        parts.append(BlendPart(share=share, network=scalings[1], boosted=scalings[2]))
        scores[name] = Scores(*map(Scaling.probabilities, scalings, sides))
    return tuple(parts), logits, scores


def _by_question(data: Labelled, logits: np.ndarray) -> dict[str, np.ndarray]:
    ends = np.cumsum([len(question.keys) for question in data.questions.values()])
    return dict(zip(data.questions, np.split(logits, ends[:-1], 1), strict=True))
