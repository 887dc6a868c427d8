"""What may and may not move an answer, and how an answer is written."""

import json
from functools import cache
from itertools import count, islice

import numpy as np
import pytest

import likelier
from likelier import Answer, Choice, LikelierError, Noul, Score
from likelier.heads import Scorer

FAMILIES = ["deberta", "llama", "lfm2", "qwen3_5"]
STATE = "i was billed twice and my card is lost"


@pytest.fixture(scope="module")
def load(trunk):
    return cache(lambda f, p: likelier.load(trunk(f), device="cpu", precision=p, cache_mb=0))


def gap(first, second):
    return max(abs(p - second[name][key]) for name in first for key, p in first[name].items())


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("family", FAMILIES)
def test_order_and_ids_change_nothing(load, questions, family, precision):
    model = load(family, precision)
    expected = model.decide(STATE, questions).probabilities
    questions["team"]["criteria"] = dict(reversed(questions["team"]["criteria"].items()))
    renamed = {f"질문 {name}": question for name, question in reversed(questions.items())}
    found = model.decide(STATE, renamed).probabilities
    assert list(found) == list(renamed)
    assert gap(expected, {name.split()[1]: p for name, p in found.items()}) < 1e-6


@pytest.mark.parametrize(("precision", "limit"), [("fp32", 1e-4), ("bf16", 0.02)])
@pytest.mark.parametrize("family", FAMILIES)
def test_company_hardly_moves_an_answer(load, questions, family, precision, limit):
    model = load(family, precision)
    alone = model.decide(STATE, {"team": questions["team"]}).probabilities
    more = questions | {"many": Choice("what", [f"the {i}" for i in range(40)])}
    among = list(model.decide_many(["help", STATE, "the parcel is late " * 40], more))[1]
    assert gap(alone, among.probabilities) <= limit


@pytest.mark.pretrained
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_default_model_is_as_steady(precision):
    model = likelier.load(device="cpu", precision=precision, cache_mb=0)
    state, teams = "My parcel came late and I was billed twice.", ["billing", "shipping", "sales"]
    alone = model.decide(state, {"team": Choice("Who takes it?", teams)}).probabilities
    reordered = model.decide(state, {"team": Choice("Who takes it?", teams[::-1])})
    assert gap(alone, reordered.probabilities) < 1e-6
    more = {"late": Noul("Is it late?"), "team": Choice("Who takes it?", teams)}
    among = list(model.decide_many(["Thanks, all is well. " * 6, state], more))[1]
    assert gap(alone, among.probabilities) <= (1e-4 if precision == "fp32" else 0.02)


@pytest.mark.parametrize("family", ["deberta", "llama"])
@pytest.mark.parametrize("size", [2, 10, 255])
def test_the_serialised_answer_is_consistent(load, family, size):
    names = [f"É {i}" for i in range(size)]
    asked = {"c": Choice("which", names), "s": Score("how bad", names), "n": Noul("is it late")}
    result = load(family, "bf16").decide(STATE, asked)
    response = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    choice, score, noul = response["answers"].values()
    for answer in (choice, score):
        assert sum(answer["probabilities"].values()) == pytest.approx(1, abs=1e-6)
    top = max(choice["probabilities"].values())
    assert list(choice["probabilities"]) == names
    assert choice["probabilities"][choice["choice"]] == top
    assert choice["confidence"] == pytest.approx((size * top - 1) / (size - 1))
    levels = score["probabilities"].items()
    assert score["score"] == pytest.approx(sum(int(level) * p for level, p in levels))
    assert score["legend"] == {str(level): name for level, name in enumerate(names)}
    assert result.probabilities["n"] == pytest.approx({"yes": noul["noul"], "no": 1 - noul["noul"]})


def test_the_protocols_worked_example():
    desk = Answer(Choice("x", ["returns", "post", "other"]), (0.7, 0.2, 0.1), "open", True)
    hurry = Answer(Score("x", ["later", "soon", "now"]), (0.1, 0.2, 0.7), "open", True)
    assert (desk.choice, desk.confidence) == ("returns", pytest.approx(0.55))
    assert (hurry.score, hurry.confidence) == pytest.approx((1.6, 0.4))


def test_a_tie_does_not_depend_on_order():
    answers = (Answer(Choice("x", list(names)), (0.5, 0.5), "open", True) for names in ("ab", "ba"))
    assert [answer.choice for answer in answers] == ["a", "a"]


def test_decide_many_is_lazy_and_in_order(model, questions):
    endless = (f"{'late ' * 80}{number}" for number in count())
    results = list(islice(model.decide_many(endless, questions), 30))
    for number in (0, 29):
        alone = model.decide(f"{'late ' * 80}{number}", questions)
        assert gap(alone.probabilities, results[number].probabilities) < 1e-4


def test_decide_many_answers_up_to_a_bad_state_and_names_it(model, questions):
    results = model.decide_many(np.array(["late", "help", None]), questions)
    assert len(list(islice(results, 2))) == 2
    with pytest.raises(LikelierError, match=r"states\.2: missing"):
        next(results)
    with pytest.raises(LikelierError, match="this is one state"):
        model.decide_many("late", questions)


def test_the_recipes_scorer_has_its_published_size():
    tensors = Scorer(2560).state_dict()
    assert sum(tensor.numel() for tensor in tensors.values()) == 2_628_609
    layers = ["layer_norm", "mlp.0", "mlp.3"]
    assert list(tensors) == [f"{layer}.{part}" for layer in layers for part in ("weight", "bias")]
