"""What a report on histories adds: the baseline, the latest period, and a policy's value."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from likelier.batching import batched
from likelier.calibration import Scaling
from likelier.errors import shorten
from likelier.evaluation import Report, Table
from likelier.evaluation.bootstrap import Bootstrap, Draws, interval
from likelier.evaluation.metrics import calibration_error
from likelier.evaluation.ranking import OneVsRest
from likelier.evaluation.tables import span
from likelier.fitting.histories.logs import policy_findings
from likelier.fitting.histories.rows import LabelledHistories
from likelier.fitting.labelled import Labelled
from likelier.fitting.splits import group_numbers
from likelier.histories.blend import BlendedNetwork
from likelier.histories.history import spelled
from likelier.histories.spec import Blend
from likelier.model import Model
from likelier.surfaces.headline import Headline

LATEST_SHARE = 0.2
FEWEST_LATEST_ROWS = 30
SUSPICIOUS_ROC_AUC = 0.999

_AREAS = ("roc_auc", "average_precision")

Row = list[str | int | float | None]


class Scores(NamedTuple):
    """One question's calibrated probabilities for each row: as shipped, and from each side."""

    model: np.ndarray
    network: np.ndarray
    boosted: np.ndarray


def findings(
    data: LabelledHistories,
    scores: Mapping[str, Scores],
    blend: Blend,
    headline: Headline | None,
    aggregates: np.ndarray,
) -> tuple[list[str], list[Table]]:
    """Notes and tables about rows that the model was not trained on."""
    if not len(data):
        return [], []
    groups = group_numbers(data)
    notes, rows = [], []
    for (name, own), part in zip(scores.items(), blend.questions, strict=True):
        notes.append(f"'{shorten(name)}' is answered by {_answerer(part.share)}.")
        known = np.flatnonzero(data.has_label(name))
        if areas := [a for side in own if (a := _areas(data, name, known, side, groups))]:
            model, network, boosted = (side["roc_auc"][0] for side in areas)
            notes[-1] += f" ROC-AUC {model:.3f}; network {network:.3f}, boosting {boosted:.3f}."
            if boosted > SUSPICIOUS_ROC_AUC and data.states[0].source.schema.features:
                notes[-1] += " That is nearly perfect: check that no feature gives the label away."
            rows += _beside_the_baseline(data, name, known, own, areas)
    tables = [
        Table(
            title="Beside gradient boosting on aggregates",
            columns=["Question", "Scorer", "ROC-AUC", "Average precision", "ECE"],
            rows=rows,
            caption="The gain is the model's over boosting, with its paired 95% interval.",
        ),
        *_latest_period(data, scores, groups),
    ]
    if headline and headline.treatments and getattr(data.columns, "log", None):
        responses = np.column_stack([scores[name].model[:, 1] for name in data.questions])
        said, table = policy_findings(data, headline.treatments, responses, aggregates, groups)
        notes, tables = notes + said, [table, *tables]
    return notes, [table for table in tables if table.rows]


@torch.inference_mode()
def scores_of(model: Model, data: Labelled, truncate: bool) -> tuple[dict[str, Scores], np.ndarray]:
    """A saved model's scores for each question, and the rows' aggregates."""
    spec, network = model.stored.manifest.fitted, model.fitted_network
    assert spec is not None and spec.blend is not None and isinstance(network, BlendedNetwork)
    prepared = (network.trunk.prepare(state, truncate) for state in data.states)
    passes = [network.apart(batch)[:2] for batch in batched(prepared, model.hardware.batch_tokens)]
    scores = {}
    for place, (name, fixed) in enumerate(spec.questions.items()):
        own, boosted = (torch.cat([p[side][place] for p in passes]).cpu() for side in (0, 1))
        part = spec.blend.questions[place]
        scores[name] = Scores(
            (fixed.scaling or Scaling()).probabilities(own.lerp(boosted, part.share).numpy()),
            part.network.probabilities(own.numpy()),
            part.boosted.probabilities(boosted.numpy()),
        )
    return scores, network.trunk.encoder.aggregates(data.states)


def add_findings(
    report: Report, model: Model, data: LabelledHistories, rows: Sequence[int], truncate: bool
) -> None:
    spec, data = model.stored.manifest.fitted, data.take(np.array(rows))
    assert spec is not None and spec.blend is not None
    scores, aggregates = scores_of(model, data, truncate)
    notes, tables = findings(data, scores, spec.blend, spec.headline, aggregates)
    report.notes += notes
    report.tables += tables


def _answerer(share: float) -> str:
    if share in (0, 1):
        return "gradient boosting alone" if share else "the network alone"
    return f"a blend of the network ({1 - share:.0%}) and gradient boosting"


def _areas(
    data: Labelled, name: str, rows: np.ndarray, probabilities: np.ndarray, groups: np.ndarray
) -> dict[str, Draws]:
    """The same rows always get the same resamples, so two scorers' draws can be subtracted."""
    if not len(rows):
        return {}
    ranks = OneVsRest(data.predictions(name, rows, probabilities[rows], groups))
    bootstrap = Bootstrap(groups[rows].tolist())
    return ranks.draws(bootstrap.blocks, bootstrap) if ranks.columns else {}


def _beside_the_baseline(
    data: Labelled, name: str, known: np.ndarray, scores: Scores, areas: list[dict[str, Draws]]
) -> list[Row]:
    rows: list[Row] = []
    labels, weights = data.targets[name][known].argmax(1), data.weights[known]
    for who, side, found in zip(("model", "network", "boosting"), scores, areas, strict=True):
        ece = calibration_error(side[known].max(1), side[known].argmax(1) == labels, weights)
        rows.append([name, who, *(float(found[area][0]) for area in _AREAS), ece])
    gains = [areas[0][area] - areas[2][area] for area in _AREAS]
    spans = [span(interval(gain, -1, 1)) for gain in gains]
    rows.append([name, "gain", *(f"{gain[0]:+z.3f}" for gain in gains), None])
    return [*rows, [name, "95% interval", *spans, None]]


def _latest_period(data: Labelled, scores: Mapping[str, Scores], groups: np.ndarray) -> list[Table]:
    times = data.states[0].source.decisions.time[[state.row for state in data.states]]
    since = np.quantile(times, 1 - LATEST_SHARE, method="higher")
    if since == times.min() or (times >= since).sum() < FEWEST_LATEST_ROWS:
        return []
    rows: list[Row] = []
    for name, own in scores.items():
        late = np.flatnonzero(data.has_label(name) & (times >= since))
        for who, side in (("model", own.model), ("boosting", own.boosted)):
            if found := _areas(data, name, late, side, groups):
                rows.append([name, who, len(late), *(float(found[area][0]) for area in _AREAS)])
    return [
        Table(
            title=f"The latest period, from {spelled(since)[:10]}",
            columns=["Question", "Scorer", "Rows", "ROC-AUC", "Average precision"],
            rows=rows,
            caption="This tests the future only if the model was fitted on earlier dates. "
            "`likelier fit --time COLUMN` holds out the latest rows.",
        )
    ]
