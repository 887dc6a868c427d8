import numpy as np
import pytest

from likelier import LikelierError
from likelier.answers import Answer
from likelier.fitting.histories.logs import _judge_stated
from likelier.heads import FittedHead
from likelier.surfaces.declaration import read_surface
from likelier.surfaces.headline import Terms, Treatments
from likelier.surfaces.policy import Log, PolicyValue


def answers(surface, **values):
    asked = surface.questions
    return {name: Answer(asked[name].question, p, "fitted", True) for name, p in values.items()}


@pytest.mark.parametrize(
    ("name", "count"), [("collections", 530_956), ("fraud", 527_113), ("dispute", 263_171)]
)
def test_the_heads_have_the_published_sizes(name, count):
    surface = read_surface(name)
    options = [len(asked.options) for asked in surface.questions.values()]
    head = FittedHead(1024, options, surface.hidden, surface.shared)
    assert sum(parameter.numel() for parameter in head.parameters()) == count


def test_the_fraud_headline_is_one_less_dormant():
    surface = read_surface("fraud")
    found = answers(surface, stage=(0.1, 0.1, 0.2, 0.3, 0.3), type=(0.4, 0.3, 0.2, 0.1))
    outputs = surface.headline.outputs(found, Terms())
    assert outputs["attack_probability"] == pytest.approx(0.7)
    assert outputs["type"]["declined_legit"] == 0.1
    assert surface.headline.outputs({"type": found["type"]}, Terms()) is None


def test_the_earlier_treatment_wins_a_tie_and_costs_change_the_best():
    surface = read_surface("collections")
    found = answers(
        surface,
        settlement=(0.5, 0.1, 0.4),
        payment_plan=(0.2, 0.2, 0.6),
        soft_touch=(0.3, 0.1, 0.6),
        no_offer=(0.1, 0.8, 0.1),
    )
    outputs = surface.headline.outputs(found, Terms())
    assert outputs["dominant_treatment"] == "payment_plan"
    assert outputs["band"]["no_offer"] == "ambiguous"
    priced = surface.headline.treatments.model_copy(update={"costs": {"payment_plan": 5}})
    assert priced.outputs(found, Terms(100))["best_treatment"] == "soft_touch"
    limited = priced.outputs(found, Terms(100, ("settlement", "payment_plan")))
    assert limited["best_treatment"] == "payment_plan"
    assert limited["expected_gain"]["payment_plan"] == pytest.approx(55)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("    class_weights: [1, 2]", "give 3 class weights"),
        ("headline: {distributions: [other]}", "'other', which is not a question"),
        ("headline: {probabilities: {p: {question: q, option: z}}}", "option 'z'"),
        ("hiden: 3", "hiden"),
        ("  r: {instructions: R, options: [a]}", r"questions.r: [^:]*options, not 1\.$"),
        ("headline: {treatments: {questions: [q, q], responds: a}}", "more than one treatment"),
        (
            "headline: {probabilities: {q: {question: q, option: a}}, distributions: [q]}",
            "'q' names more than one output",
        ),
    ],
)
def test_a_faulty_surface_is_refused(tmp_path, extra, message):
    path = tmp_path / "surface.yaml"
    path.write_text(f"questions:\n  q:\n    instructions: Q?\n    options: [a, b, c]\n{extra}\n")
    with pytest.raises(LikelierError, match=message):
        read_surface(path)


def policy(responses, given, responded, propensity):
    rows = len(given)
    ones, permitted = np.ones(rows), np.ones((rows, 2), bool)
    log = Log(given, responded, propensity, ones, permitted, ones, range(rows))
    return PolicyValue(Treatments(questions=("a", "b"), responds="yes"), responses, log)


def test_the_doubly_robust_value_by_hand():
    responses = np.array([[0.6, 0.2], [0.1, 0.5]])
    value = policy(responses, np.array([0, 0]), np.array([1.0, 0.0]), np.array([0.5, 0.25]))
    assert value.policy.value == pytest.approx((0.6 + 0.4 / 0.5 + 0.5) / 2)
    assert value.singles[0].value == pytest.approx((1.4 + 0.1 - 0.1 / 0.25) / 2)
    assert "Poor overlap" in value.notes()[-1]


def test_the_interval_covers_the_truth_with_a_wrong_model_and_a_biased_log():
    random, rows, covered = np.random.default_rng(0), 2000, 0
    for _ in range(100):
        x = random.random(rows)
        truth, chance_of_b = np.column_stack([x, 0.6 * (1 - x)]), 0.15 + 0.7 * x
        given = (random.random(rows) < chance_of_b).astype(int)
        responded = (random.random(rows) < truth[np.arange(rows), given]).astype(float)
        value = policy(truth / 2, given, responded, np.where(given, chance_of_b, 1 - chance_of_b))
        covered += value.policy.low <= truth.max(1).mean() <= value.policy.high
    assert covered >= 90
    assert value.notes()[0].startswith("Personalising beats giving 'a'")


@pytest.mark.parametrize(
    ("stated", "treatments", "total"),
    [((0.2, 0.8), 2, None), ((0.3, 0.3), 3, None), ((1, 1), 2, "2.00"), ((0.2, 0.2), 2, "0.40")],
)
def test_constant_propensities_are_a_trial_only_if_they_add_up(stated, treatments, total):
    given = np.array([0, 1, 1, 0])
    warning = _judge_stated(np.array(stated)[given], given, treatments)
    assert f"add up to {total}" in warning if total else warning is None


def test_personalising_with_nothing_to_gain_is_said_not_to_help():
    random = np.random.default_rng(0)
    given, responded = random.integers(2, size=(2, 2000))
    value = policy(random.random((2000, 2)), given, responded, np.full(2000, 0.5))
    (note,) = value.notes()
    assert note.startswith("Personalising does not beat")
