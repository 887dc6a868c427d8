"""A model's answers to labelled examples. This is the only part of evaluation that needs torch."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from likelier.batching import batched
from likelier.data.example import Example
from likelier.errors import LikelierError, shorten
from likelier.evaluation.prediction import Prediction
from likelier.model import Job, Model

logger = logging.getLogger(__name__)


class _Row(NamedTuple):
    position: int
    job: Job

    @property
    def tokens(self) -> int:
        return self.job.tokens


def predict(
    model: Model,
    examples: Sequence[Example],
    *,
    positions: Iterable[int] | None = None,
    truncate: bool = False,
) -> list[Prediction]:
    """A prediction for each question of each example, or of those at `positions`, in order."""

    def prepared(position: int) -> _Row:
        example = examples[position]
        try:
            return _Row(
                position, model.prepare(example.state, example.questions, truncate=truncate)
            )
        except LikelierError as error:
            start = shorten(str(example.state), 40)
            raise LikelierError(f"labelled row {position + 1} ('{start}'): {error}") from None

    predictions: list[Prediction] = []
    counts: Counter[str] = Counter()
    rows = map(prepared, range(len(examples)) if positions is None else positions)
    for batch in batched(rows, model.hardware.batch_tokens):
        for (position, job), result in zip(batch, model.run([r.job for r in batch]), strict=True):
            example = examples[position]
            counts["cut"] += result.truncated_tokens > 0
            counts["unfitted"] += sum(route.fixed is None for route in job.routes.values())
            predictions += (
                Prediction(
                    question_id=name,
                    kind=answer.question.kind,
                    options=answer.question.options,
                    probabilities=answer.values,
                    target=example.targets[name],
                    source=example.source,
                    weight=example.weight,
                    group=position if example.group is None else example.group,
                    review=answer.review,
                )
                for name, answer in result.answers.items()
            )
    if counts["cut"]:
        logger.warning("%s cut the end of %d states that were too long.", model.name, counts["cut"])
    if counts["unfitted"] and model.questions:
        logger.warning(
            "%d of %d questions are not ones that %s was fitted on, and went to its open head.",
            *(counts["unfitted"], len(predictions), model.name),
        )
    return predictions
