"""Certifying each question's error bound: for the final model, on rows that nothing touched."""

import logging
from collections.abc import Mapping

import numpy as np

from likelier.batching import batched
from likelier.errors import shorten
from likelier.evaluation import Prediction
from likelier.fitting.labelled import Labelled
from likelier.fitting.settings import FitSettings
from likelier.fitting.splits import Split
from likelier.manifest import Manifest
from likelier.model import Model
from likelier.progress import progress_bar
from likelier.review import certify

log = logging.getLogger(__name__)


def certified(
    model: Model,
    data: Labelled,
    split: Split,
    validated: Mapping[str, tuple[np.ndarray, np.ndarray]],
    settings: FitSettings,
) -> tuple[Manifest, list[Prediction], list[str]]:
    """The manifest with its bounds, the predictions behind them, and what each promises.

    `validated` holds each question's held-out rows and probabilities, which plan the tests.
    """
    manifest = model.stored.manifest
    assert manifest.fitted is not None and settings.max_error is not None
    # The test needs independent rows, so each group is represented by one, drawn at random.
    rows = np.random.default_rng(settings.seed).permutation(split.certifying)
    rows = rows[np.unique(split.groups[rows], return_index=True)[1]]
    jobs = (model.prepare(data.states[row], truncate=settings.truncate) for row in rows)
    results = []
    with progress_bar("Certifying", len(rows)) as advance:
        for batch in batched(jobs, model.hardware.batch_tokens):
            results += model.run(batch)
            advance(count=len(batch))

    questions, predictions = {}, []
    notes = ["The figures are from the certification rows, which nothing else touched."]
    for name, fixed in manifest.fitted.questions.items():
        known, labels = data.has_label(name)[rows], data.targets[name].argmax(1)
        options, own = fixed.question.options, rows[known]
        values = [result.answers[name].values for result in results]
        probabilities = np.array(values).reshape(len(rows), len(options))[known]
        guide = None
        if name in validated:
            held, guessed = validated[name]
            guide = guessed, labels[held], data.weights[held]
        bound = certify(
            probabilities,
            labels[own],
            options,
            settings.max_error,
            per_class=settings.per_class,
            guide=guide,
            weights=data.weights[own],
        )
        if not bound.certified:
            log.warning("'%s' could not get its error bound. The report says why.", shorten(name))
        questions[name] = fixed.model_copy(update={"bound": bound})
        review = bound.needs_review(probabilities)
        predictions += data.predictions(name, own, probabilities, split.groups, review)
        notes.append(f"'{name}': {bound.summary()}")
    fitted = manifest.fitted.model_copy(update={"questions": questions})
    return manifest.model_copy(update={"fitted": fitted}), predictions, notes
