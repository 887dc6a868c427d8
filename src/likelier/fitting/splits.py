"""Which rows train, which validate, and which are kept untouched to certify an error bound."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from likelier.fitting.labelled import Labelled

FOLDS = 5
FEW_ROWS = 2500  # Below this, every fold takes its turn at being held out.
NEVER_HELD = -1


@dataclass(frozen=True)
class Split:
    """`folds` gives each of the `learning` rows its fold. `groups` numbers every row's group."""

    groups: np.ndarray
    learning: np.ndarray
    folds: np.ndarray
    turns: int
    certifying: np.ndarray

    def turn(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows to train on, and the rows held out."""
        return self.learning[self.folds != fold], self.learning[self.folds == fold]


def split_rows(data: Labelled, max_error: float | None, seed: int, trains: bool = True) -> Split:
    """Groups are never divided. With times, later groups validate and the latest certify."""
    groups = group_numbers(data)
    sizes = np.bincount(groups)
    order = np.random.default_rng(seed).permutation(len(sizes))
    if data.times is not None:
        latest = np.full(len(sizes), data.times.min())
        np.maximum.at(latest, groups, data.times)
        order = order[np.argsort(-latest[order], kind="stable")]

    count = 0
    if max_error is not None:
        # About 8 / max_error rows let a few errors pass the test; more tighten it only slowly.
        wanted = min(max(0.2 * len(order), 8 / max_error), 0.4 * len(order), 200 / max_error)
        count = int(wanted if trains else 0.7 * len(order))
    certifying, order = np.isin(groups, order[:count]), order[count:]

    folds = np.full(len(sizes), NEVER_HELD)
    if data.times is not None:
        folds[order[: len(order) // FOLDS]] = 0
    elif len(order) > 1:
        # Dealt like cards in order of class, so that each fold has its share of a rare one.
        classes = np.zeros(len(sizes), np.int64)
        first = next(iter(data.targets.values()))
        classes[groups] = np.where(first.any(1), first.argmax(1), first.shape[1])
        order = order[np.argsort(classes[order], kind="stable")]
        rows = np.flatnonzero(~certifying)
        testable = np.any([can_test(data, name, rows, groups) for name in data.targets], axis=0)
        order = order[np.isin(order, groups[testable])]
        folds[order] = np.arange(len(order)) % FOLDS
    learning = np.flatnonzero(~certifying)
    turns = FOLDS if len(learning) < FEW_ROWS and data.times is None else 1
    return Split(groups, learning, folds[groups[learning]], turns, np.flatnonzero(certifying))


def can_test(data: Labelled, name: str, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For every row, whether it is one of `rows` whose class another group of them shows too.

    Holding out the lone example of a class would test a head that had never seen that class.
    """
    rows = rows[data.has_label(name)[rows]]
    classes = data.targets[name][rows].argmax(1)
    shown = np.unique(np.stack([classes, groups[rows]]), axis=1)[0]
    testable = np.zeros(len(data), bool)
    testable[rows] = np.bincount(shown)[classes] > 1
    return testable


def group_numbers(data: Labelled) -> np.ndarray:
    """Rows linked through any grouping, directly or by way of other rows, get one number."""
    links = [(row, row) for row in range(len(data))]
    for grouping in data.groupings:
        first: dict[object, int] = {}
        links += [(r, first.setdefault(k, r)) for r, k in enumerate(grouping) if k is not None]
    graph = coo_array((np.ones(len(links)), tuple(np.array(links).T)))
    return connected_components(graph, directed=False)[1]
