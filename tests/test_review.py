import numpy as np
import pytest
from scipy.stats import binom

from likelier import LikelierError
from likelier.review import ErrorBound, certify

OPTIONS = ("a", "b", "c")


def draw(random, rows, error=lambda doubt, answer: doubt, skill=(0.25, 3.3), shares=None):
    """Simulated answers, about 93% right and calibrated unless `error` says otherwise."""
    doubt = np.minimum(random.beta(*skill, rows), 0.66)
    answer = random.choice(3, rows, p=shares)
    probabilities = np.repeat(doubt[:, None] / 2, 3, axis=1)
    probabilities[np.arange(rows), answer] = 1 - doubt
    wrong = random.random(rows) < error(doubt, answer)
    return probabilities, (answer + wrong * random.integers(1, 3, rows)) % 3


def realised(bound, probabilities, labels, answer=None):
    passed = ~bound.needs_review(probabilities)
    if answer is not None:
        passed &= probabilities.argmax(axis=1) == answer
    return (probabilities.argmax(axis=1) != labels)[passed].sum() / max(passed.sum(), 1)


def allowed(trials):
    return binom.ppf(0.99, trials, 0.05)


@pytest.mark.parametrize("guided", [False, True])
def test_the_bound_holds_and_automates_most_rows(guided):
    random = np.random.default_rng(1)
    world = draw(random, 40_000)
    bounds = [
        certify(*draw(random, 1500), OPTIONS, 0.05, guide=draw(random, 500) if guided else None)
        for _ in range(100)
    ]
    assert sum(realised(bound, *world) > 0.05 for bound in bounds) <= allowed(100)
    automated = [1 - bound.needs_review(world[0]).mean() for bound in bounds]
    assert np.quantile(automated, 0.05) > 0.85


def test_a_model_just_over_the_limit_is_rarely_certified_even_with_a_flattering_guide():
    random = np.random.default_rng(2)
    guide = draw(random, 500, lambda doubt, _: 0)
    flat = [draw(random, 1000, lambda doubt, _: 0.051) for _ in range(400)]
    assert sum(certify(*rows, OPTIONS, 0.05, guide=guide).certified for rows in flat) <= allowed(
        400
    )


def test_a_flattering_guide_falls_back_on_a_stricter_threshold():
    random = np.random.default_rng(3)
    guide = draw(random, 500, lambda doubt, _: 0)
    assert certify(*draw(random, 3000), OPTIONS, 0.02, guide=guide).certified


def test_per_class_bounds_hold_jointly_where_the_overall_one_hides_a_bad_class():
    random = np.random.default_rng(4)
    setting = {"error": lambda d, answer: np.where(answer == 2, 0.2, d), "shares": [0.5, 0.4, 0.1]}
    world = draw(random, 40_000, **setting)
    assert realised(certify(*draw(random, 3000, **setting), OPTIONS, 0.05), *world, 2) > 0.15
    bounds = [
        certify(*draw(random, 3000, **setting), OPTIONS, 0.05, per_class=True) for _ in range(40)
    ]
    broken = sum(any(realised(bound, *world, k) > 0.05 for k in range(3)) for bound in bounds)
    assert broken <= allowed(40)
    assert np.mean([1 - bound.needs_review(world[0]).mean() for bound in bounds]) > 0.7
    assert "'c': On" in bounds[0].summary()


def test_weights_stand_for_the_population():
    labels = np.repeat([0, 1], [4900, 100])
    probabilities = np.tile([0.9, 0.05, 0.05], (5000, 1))
    assert certify(probabilities, labels, OPTIONS, 0.05).certified
    assert not certify(probabilities, labels, OPTIONS, 0.05, weights=1 + 4 * labels).certified
    assert certify(probabilities, labels, OPTIONS, 0.01, weights=1 - labels).certified


def test_fifty_nine_right_answers_are_the_fewest_that_certify_five_percent():
    def perfect(rows):
        return np.tile([0.98, 0.01, 0.01], (rows, 1)), np.zeros(rows, dtype=int)

    assert certify(*perfect(59), OPTIONS, 0.05, guide=perfect(50)).certified
    short = certify(*perfect(58), OPTIONS, 0.05, guide=perfect(50))
    assert short.needs_review([[1, 0, 0]]).all()
    assert "nothing is promised" in short.summary()
    needed = certify(*perfect(20), OPTIONS, 0.05).gates[0].rows_needed
    assert f"needs about {needed}" in certify(*perfect(20), OPTIONS, 0.05).summary()
    assert certify(*perfect(needed), OPTIONS, 0.05).certified


@pytest.mark.parametrize("per_class", [False, True])
def test_no_rows_promise_nothing(per_class):
    bound = certify([], [], OPTIONS, 0.05, per_class=per_class)
    assert not bound.certified
    assert bound.plausible([[1, 0, 0]]).all()


def test_plausible_sets_cover_the_label_and_hold_the_answer():
    random = np.random.default_rng(5)
    probabilities, labels = draw(random, 20_000)
    sets = [certify(*draw(random, 500), OPTIONS, 0.02).plausible(probabilities) for _ in range(30)]
    rows = np.arange(len(labels))
    assert 0.977 < np.mean([chosen[rows, labels].mean() for chosen in sets]) < 0.987
    assert sets[0][rows, probabilities.argmax(axis=1)].all()


def test_a_bound_survives_json():
    bound = certify(*draw(np.random.default_rng(6), 900), OPTIONS, 0.05, per_class=True)
    assert ErrorBound.model_validate_json(bound.model_dump_json()) == bound


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_error": 5}, "between 0 and 1"),
        ({"labels": [3]}, "index into the options"),
        ({"probabilities": [[0.5, 0.5]]}, r"\[rows, 3\]"),
        ({"weights": [-1]}, "0 or more"),
    ],
)
def test_bad_input_is_refused(change, message):
    good = {"probabilities": [[1, 0, 0]], "labels": [0], "options": OPTIONS, "max_error": 0.05}
    with pytest.raises(LikelierError, match=message):
        certify(**good | change)
