"""A fit from end to end: split, teach, choose each question's head, calibrate, certify, report."""

import logging
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from safetensors.torch import save

from likelier.calibration import Scaling
from likelier.cards import model_card
from likelier.engine.hardware import Hardware
from likelier.errors import LikelierError, shorten
from likelier.evaluation import Prediction, evaluate, summary
from likelier.evaluation.html import render_html
from likelier.fitting.bounds import certified
from likelier.fitting.labelled import Labelled, check_distinct
from likelier.fitting.novelty import with_landmarks
from likelier.fitting.open_answers import challenge, distilled, open_logits, open_scaling
from likelier.fitting.settings import FitSettings
from likelier.fitting.splits import Split, can_test, split_rows
from likelier.fitting.taught import Held, Taught
from likelier.folder import CARD, FITTED_WEIGHTS, OPEN_WEIGHTS, REPORT_HTML, REPORT_JSON, Stored
from likelier.manifest import FixedQuestion, Manifest
from likelier.model import Model
from likelier.weights import for_storage

log = logging.getLogger(__name__)

Teach = Callable[[Labelled, Split, FitSettings, Hardware], Taught]

_OPEN_BIAS_SPREAD = 1.0
_OPEN_CALIBRATION_ROWS = 2000
_NOTHING_TO_GAIN = 0.98


def run_fit(data: Labelled, teach: Teach, base: Stored | None, settings: FitSettings) -> Model:
    """`teach` is what differs between kinds of state. `base` lends its open head, if it can see."""
    check_distinct(data.questions)
    hardware = Hardware.choose(settings.device, settings.precision)
    opener = None if base is None else cache(lambda: Model(base, hardware))
    data, taught_by_open = _fill_labels(data, opener, settings)
    split = split_rows(data, settings.max_error, settings.seed, trains=settings.head != "open")
    taught = teach(data, split, settings, hardware)
    notes, held = list(taught.notes), {}
    for name, (rows, logits) in taught.held.items():
        fair = can_test(data, name, split.learning, split.groups)[rows]
        held[name] = Held(rows[fair], logits[fair])

    questions: dict[str, FixedQuestion] = {}
    for name, fixed in taught.spec.questions.items():
        rival = None
        if name in taught_by_open:
            notes.append(_agreement(data, name, held[name]))
        elif opener is not None and settings.head != "fitted":
            rival = _open_rival(opener, data, split, name, held.get(name), settings, notes)
        prior, spread = Scaling(), taught.bias_spread
        if rival is not None and opener is not None:
            held[name], prior, spread = rival, open_scaling(opener(), data, name), _OPEN_BIAS_SPREAD
        scaling = _scaling(data, name, held[name], prior, spread) if len(held[name].rows) else None
        changes = {"head": "fitted" if rival is None else "open", "scaling": scaling}
        questions[name] = fixed.model_copy(update=changes)

    novelty = with_landmarks(taught.network, taught.pooled, split.groups[split.learning])
    findings = {"questions": questions, "novelty": novelty, "weight": settings.weight}
    manifest = Manifest(
        name=settings.name,
        description=f"Fitted on {len(data):,} rows.",
        precision=hardware.precision,
        open=base.manifest.open if base else None,
        fitted=taught.spec.model_copy(update=findings),
    )
    files = {FITTED_WEIGHTS: save(for_storage(taught.network))}
    if base is not None and OPEN_WEIGHTS in base.files:
        files[OPEN_WEIGHTS] = base.files[OPEN_WEIGHTS]

    validated = {
        name: (held[name].rows, fixed.scaling.probabilities(held[name].logits))
        for name, fixed in questions.items()
        if fixed.scaling is not None
    }
    predictions = [
        prediction
        for name, (rows, probabilities) in validated.items()
        for prediction in data.predictions(name, rows, probabilities, split.groups)
    ]
    if settings.max_error is None:
        notes.append(
            "The figures are from the held-out rows that also chose and calibrated the head."
        )
    else:
        model = Model(Stored(manifest, files), hardware)
        manifest, untouched, promises = certified(model, data, split, validated, settings)
        predictions = untouched or predictions
        notes += promises
    files |= _report(manifest, predictions, notes, taught)
    return Model(Stored(manifest, files), hardware)


def _fill_labels(
    data: Labelled, opener: Callable[[], Model] | None, settings: FitSettings
) -> tuple[Labelled, list[str]]:
    """Has the open head label the questions that have no labels, and drops rows with none."""
    unlabelled = [name for name in data.questions if not data.has_label(name).any()]
    if unlabelled:
        if opener is None or settings.max_error is not None or settings.head == "open":
            raise LikelierError(
                f"the question '{shorten(unlabelled[0])}' has no labels, and this fit needs real "
                "ones. Add a column of that name."
            )
        data = distilled(opener(), data, unlabelled, settings.max_distilled, settings.truncate)
    rows = np.flatnonzero(np.any([data.has_label(name) for name in data.questions], axis=0))
    if len(rows) < len(data):
        log.info("Learning from the %d of %d rows that have a label.", len(rows), len(data))
    return data.take(rows) if len(rows) < len(data) else data, unlabelled


def _open_rival(
    opener: Callable[[], Model],
    data: Labelled,
    split: Split,
    name: str,
    fitted: Held | None,
    settings: FitSettings,
    notes: list[str],
) -> Held | None:
    """The open head's logits on learning rows, if it is to answer this question."""
    if fitted is not None and len(fitted.rows) >= 100:
        right = fitted.logits.argmax(1) == data.targets[name][fitted.rows].argmax(1)
        if right.mean() >= _NOTHING_TO_GAIN:
            return None
    try:
        if fitted is not None and len(fitted.rows):
            rival, verdict = challenge(opener(), data, name, fitted, settings.truncate)
            notes.append(verdict)
            return rival
        rows = split.learning[data.has_label(name)[split.learning]]
        rows = np.random.default_rng(0).permutation(rows)[:_OPEN_CALIBRATION_ROWS]
        (logits,), _ = open_logits(opener(), data, [name], rows, settings.truncate)
    except LikelierError as error:
        if settings.head == "open":
            raise
        notes.append(
            f"'{name}' uses the fitted head, since the open one could not be tried: {error}"
        )
        return None
    reason = "as asked" if fitted is None else "since too few rows or groups can test a fitted one"
    notes.append(f"'{name}' uses the open head, {reason}.")
    return Held(rows, logits)


def _scaling(data: Labelled, name: str, held: Held, prior: Scaling, spread: float) -> Scaling:
    """With few rows the result stays near `prior`."""
    targets, weights = data.targets[name][held.rows], data.weights[held.rows]
    found = Scaling.fit(held.logits / prior.temperature, targets, weights, bias_spread=spread)
    return Scaling(temperature=found.temperature * prior.temperature, bias=found.bias)


def _agreement(data: Labelled, name: str, held: Held) -> str:
    same = held.logits.argmax(1) == data.targets[name][held.rows].argmax(1)
    return (
        f"'{name}' had no labels, so it learned from the open head, and agrees with it on "
        f"{same.sum() / max(1, len(same)):.1%} of {len(same):,} held-out rows. Its figures measure "
        "that agreement, not accuracy."
    )


def _report(
    manifest: Manifest, predictions: Sequence[Prediction], notes: list[str], taught: Taught
) -> dict[str, bytes]:
    if not predictions:
        notes = ["There were too few rows to hold any out, so the model is untested.", *notes]
        log.warning(notes[0])
        return {CARD: model_card(manifest, notes, {}).encode()}
    report = evaluate(predictions)
    report.notes += notes
    report.tables += taught.tables
    return {
        CARD: model_card(manifest, notes, summary(predictions)).encode(),
        REPORT_JSON: report.model_dump_json(indent=2).encode(),
        REPORT_HTML: render_html(report, manifest.name).encode(),
    }
