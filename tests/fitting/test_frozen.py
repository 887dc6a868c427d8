import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from likelier import Choice, Noul
from likelier.fitting.exemplars import exemplar_head, layers, summed
from likelier.fitting.frozen import best_head
from likelier.fitting.labelled import Labelled
from likelier.fitting.option_rows import with_option_rows
from likelier.fitting.settings import FitSettings
from likelier.fitting.splits import split_rows
from likelier.heads import FittedHead

QUESTIONS = {
    "team": Choice("?", {"late_post": "not here", "cards": None, "7": None}),
    "q": Noul("?"),
}


def labelled(count):
    """The second question has labels on half of the rows."""
    random = np.random.default_rng(0)
    targets = {n: np.eye(len(q.keys))[np.arange(count) % len(q.keys)] for n, q in QUESTIONS.items()}
    targets["q"][count // 2 :] = 0
    return Labelled([""] * count, QUESTIONS, targets, random.uniform(1, 3, count), [], str)


def features(count):
    return torch.randn(count, 12, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def test_exemplar_units_are_a_weighted_ridge_regression_on_each_questions_own_rows():
    data, points = labelled(40), features(40)
    head = exemplar_head(points, data, np.arange(40), seed=0)
    units = layers(head)[0](points).relu().numpy()
    for name, logits in zip(QUESTIONS, head(points), strict=True):
        own = data.has_label(name)
        targets, weights = data.targets[name][own], data.weights[own] / data.weights[own].mean()
        ridge = Ridge(0.3, fit_intercept=False)
        ridge.fit(units[own], targets - np.average(targets, 0, weights), weights)
        assert logits.numpy() == pytest.approx(ridge.predict(units), abs=1e-4)


@torch.no_grad()
def test_a_sum_of_heads_is_one_head():
    first, second = (FittedHead(12, [3, 2], hidden, shared=True).eval() for hidden in (5, 7))
    both, one, other = (
        torch.cat(head(features(9)), 1) for head in (summed(first, second, 3), first, second)
    )
    torch.testing.assert_close(both, one + 3 * other)


def test_held_out_logits_know_nothing_of_labels_that_are_noise():
    data = labelled(120)
    settings = FitSettings(loop={"steps": 10})
    _, _, held = best_head(features(120), data, split_rows(data, None, 0), settings)
    rows, logits = held["team"]
    assert sorted(rows) == list(range(120))
    assert np.mean(logits.argmax(1) == data.targets["team"][rows].argmax(1)) < 0.5


def test_worded_options_train_while_labels_are_few_and_are_never_held_out():
    data = labelled(30)
    longer, split = with_option_rows(data, split_rows(data, None, 0))
    assert longer.states[30:] == ["late post: not here", "cards"]
    assert longer.targets["team"][30:].tolist() == [[1, 0, 0], [0, 1, 0]]
    assert not longer.targets["q"][30:].any()
    for train, held in map(split.turn, range(split.turns)):
        assert {30, 31} <= set(train) - set(held)

    plenty = labelled(150)
    assert with_option_rows(plenty, split_rows(plenty, None, 0))[0] is plenty
