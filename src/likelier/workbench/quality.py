"""What the random sample says about a model. No other row is ever scored."""

from collections.abc import Sequence

import numpy as np

from likelier.evaluation import Prediction
from likelier.questions import Question
from likelier.review import ErrorBound, certify
from likelier.workbench.rows import Row


def predictions(sample: Sequence[Row], name: str, question: Question) -> list[Prediction]:
    """For the rows that have both a label and an answer."""
    options, one_hot = question.options, np.eye(len(question.options))
    return [
        Prediction(
            name,
            question.kind,
            options,
            row.answers[name]["values"],
            one_hot[options.index(label)],
            review=row.answers[name]["review"],
        )
        for row in sample
        if row.answers and (label := row.labels.get(name)) is not None
    ]


def bound_from(
    tested: Sequence[Prediction], others: Sequence[Row], name: str, question: Question, rate: float
) -> ErrorBound:
    """`others` are answered rows from outside the sample, which need no labels.

    They plan the tests, with labels drawn from the model's own probabilities. A poor plan costs
    automation but never validity, and this one leaves every labelled row for the test itself.
    """
    guessed = np.array([row.answers[name]["values"] for row in others if row.answers])
    guessed = guessed.reshape(-1, len(question.options))
    drawn = (guessed.cumsum(1)[:, :-1] < np.random.default_rng(0).random((len(guessed), 1))).sum(1)
    return certify(
        np.array([prediction.probabilities for prediction in tested]),
        [int(np.argmax(prediction.target)) for prediction in tested],
        question.options,
        rate,
        guide=(guessed, drawn),
    )
