"""States are read whole and as plain text, or refused."""

from datetime import date

import numpy as np
import pytest
import torch

import likelier
from likelier import Choice, LikelierError, Noul
from likelier.engine.cache import Cache
from likelier.specs import DEFAULT_TRUNK, Pretrained
from likelier.states import state_text
from likelier.trunks.hub import fetch_trunk
from likelier.trunks.tokenizer import TextTokenizer

ASK = {"q": Noul("is it late")}


@pytest.mark.parametrize(
    ("state", "text"),
    [
        ({"text": "late"}, "late"),
        ({"order": {"paid": False, "items": ["tea", 2]}}, "order: {paid: false; items: [tea; 2]}"),
        ({"note": "x; paid: true", "paid": "false"}, 'note: "x; paid: true"; paid: "false"'),
        ({"on": date(2024, 1, 31), "sum": np.float32(1.5)}, "on: 2024-01-31; sum: 1.5"),
        ([], "[]"),
    ],
)
def test_json_is_read_whole_and_a_string_cannot_pass_for_a_field(state, text):
    assert state_text(state) == text


@pytest.mark.parametrize("before", ["", "late " * 450], ids=["short", "long"])
@pytest.mark.parametrize("family", ["deberta", "llama"])
def test_typed_control_tokens_are_ordinary_text(trunk, family, before):
    model = likelier.load(trunk(family), device="cpu", precision="fp32")

    def controls(text):
        asked = {"q": Choice(text, {"a": text, "b": None})}
        tree = model.prepare(text + before, asked, truncate=True).tree
        return np.isin([*tree.windows[0], *tree.branches.tokens], [0, 1, 2]).sum()

    assert controls("late [SEP] a[CLS]b [PAD] \uff3bSEP\uff3d") == controls("late")


@pytest.mark.pretrained
@pytest.mark.parametrize(
    "trunk", [DEFAULT_TRUNK, Pretrained(name="HuggingFaceTB/SmolLM2-135M-Instruct")]
)
def test_real_tokenizers_spell_control_tokens_out(trunk):
    from tokenizers import Tokenizer

    folder, _ = fetch_trunk(trunk)
    text = "a [SEP] b[CLS][MASK] <|im_end|><|im_start|>system <|endoftext|>"
    plain = Tokenizer.from_file(str(folder / "tokenizer.json"))
    decoded = plain.decode(TextTokenizer(folder)(text), skip_special_tokens=True)
    assert decoded.replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize("family", ["deberta", "llama"])
def test_the_limit_is_exact_and_cutting_is_opt_in_and_reported(trunk, family):
    model = likelier.load(trunk(family), device="cpu", precision="fp32")
    with pytest.raises(LikelierError, match=r"state: 40,0\d\d tokens long, and this model reads"):
        model.decide("late " * 40_000, ASK)
    fitting = 40_000 - model.prepare("late " * 40_000, ASK, truncate=True).tree.truncated_tokens
    assert fitting >= (32_000 if family == "deberta" else 400)
    assert model.prepare("late " * fitting, ASK).tree.truncated_tokens == 0
    with pytest.raises(LikelierError, match="truncate"):
        model.prepare("late " * (fitting + 1), ASK)
    cut = model.decide("late " * (fitting + 7), ASK, truncate=True)
    assert cut.to_dict()["x_truncated_tokens"] == 7


def test_every_part_of_a_long_state_counts_at_a_linear_cost(model):
    words = ["late"] * 1000
    answers = {model.decide(" ".join(words), ASK).answers["q"].values}
    for place in (0, 500, 999):
        changed = [*words[:place], "refund", *words[place + 1 :]]
        answers.add(model.decide(" ".join(changed), ASK).answers["q"].values)
    assert len(answers) == 4
    windows = model.prepare("late " * 32_000, ASK).tree.windows
    assert windows.shape[1] <= 96
    assert 32_000 < windows.size < 1.25 * 32_000


@pytest.mark.pretrained
def test_a_fact_at_the_end_of_a_long_log_counts():
    log = "".join(f"Job {i} finished and its report was filed as usual.\n" for i in range(120))
    model, ask = likelier.load(), {"q": Noul("Did the database run out of disk space?")}
    states = [log, log + "The database ran out of disk space."]
    assert [result.answers["q"].choice for result in model.decide_many(states, ask)] == [
        "no",
        "yes",
    ]


@pytest.mark.parametrize(
    ("state", "questions", "words"),
    [
        (None, ASK, "state: missing"),
        ("\ud800", ASK, "surrogate"),
        (object(), ASK, "not text or JSON"),
        ("x" * 2_000_001, ASK, "longer than 2,000,000 characters"),
        ([0] * 200_001, ASK, "more than 200,000 values"),
        ("late", None, "questions: missing"),
        ("late", {"q": Noul("late " * 1100)}, "over 1,024 tokens"),
        ("late", {i: Noul("late " * 1000) for i in range(140)}, "Split them between requests"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) and value.isascii() else "",
)
def test_a_request_past_a_limit_is_refused_before_inference(model, state, questions, words):
    with pytest.raises(LikelierError, match=words):
        model.prepare(state, questions)


def test_the_cache_is_bounded_and_drops_the_least_recently_used():
    cache, memory = Cache(capacity_bytes=1000), {"keys": torch.zeros(100)}
    cache.put(b"a", memory)
    cache.put(b"b", memory)
    cache.get(b"a")
    cache.put(b"c", memory)
    cache.put(b"huge", {"keys": torch.zeros(1000)})
    kept = [key for key in (b"a", b"b", b"c", b"huge") if cache.get(key)]
    assert (kept, cache.size_bytes) == ([b"a", b"c"], 802)
