"""With few labels, an option's own wording serves as one more example of it."""

from dataclasses import replace

import numpy as np

from likelier.errors import shorten
from likelier.fitting.labelled import Labelled
from likelier.fitting.splits import NEVER_HELD, Split

_FEW_ROWS_AN_OPTION = 50


def with_option_rows(data: Labelled, split: Split) -> tuple[Labelled, Split]:
    """The added rows come last, and are never held out."""
    added = [
        (name, index, text)
        for name, question in data.questions.items()
        if question.kind == "choice"
        and data.has_label(name)[split.learning].sum() < _FEW_ROWS_AN_OPTION * len(question.keys)
        for index, text in enumerate(question.option_texts)
        if any(map(str.isalpha, text))
    ]
    if not added:
        return data, split
    targets = {name: np.pad(t, ((0, len(added)), (0, 0))) for name, t in data.targets.items()}
    for row, (name, index, _) in enumerate(added, len(data)):
        targets[name][row, index] = 1
    states = [*data.states, *(text for *_, text in added)]
    longer = Labelled(
        states,
        data.questions,
        targets,
        np.append(data.weights, [np.median(data.weights[split.learning])] * len(added)),
        [],
        lambda row: data.locate(row) if row < len(data) else f"the option '{shorten(states[row])}'",
    )
    learning = np.append(split.learning, range(len(data), len(longer)))
    folds = np.append(split.folds, [NEVER_HELD] * len(added))
    return longer, replace(split, learning=learning, folds=folds)
