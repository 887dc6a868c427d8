from collections import Counter
from itertools import islice
from random import Random

import pytest

from likelier import Choice, Noul, Score
from likelier.data.example import Example
from likelier.data.sampling import capped, draws, with_fewer_options

BY_SOURCE = [
    Example(f"{source} {i}", {"q": Noul("late")}, {"q": (1, 0)}, source)
    for source, size in [("large", 900), ("small", 100)]
    for i in range(size)
]


def test_a_cap_follows_a_seeded_shuffle():
    kept = capped(BY_SOURCE, 100, seed=0)
    assert (len(kept), {example.source for example in kept}) == (100, {"large", "small"})
    assert kept == capped(BY_SOURCE, 100, seed=0) != capped(BY_SOURCE, 100, seed=1)


@pytest.mark.parametrize(
    ("balance", "weights", "share"),
    [(0, {}, 0.1), (0.5, {}, 0.25), (1, {}, 0.5), (1, {"small": 3}, 0.75)],
)
def test_balance_sets_each_sources_share(balance, weights, share):
    drawn = Counter(islice(draws(BY_SOURCE, balance, weights, seed=0), 4000))
    small = [drawn[index] for index in range(900, 1000)]
    assert sum(small) / 4000 == pytest.approx(share, abs=0.02)
    assert max(small) - min(small) <= 1


def test_a_shortened_choice_keeps_its_answers_and_a_score_is_left_whole():
    names, target = list("abcdefgh"), (0, 0, 0.25, 0, 0, 0, 0.75, 0)
    questions = {"choice": Choice("which", names), "score": Score("how", names)}
    example, seen = Example("", questions, dict.fromkeys(questions, target)), set()
    for seed in range(40):
        fewer = with_fewer_options(example, 3, Random(seed))
        kept = dict(zip(fewer.questions["choice"].keys, fewer.targets["choice"], strict=True))
        assert (len(kept), kept["c"], kept["g"]) == (3, 0.25, 0.75)
        assert fewer.questions["score"] == questions["score"]
        seen |= kept.keys()
    assert seen == set(names)
