"""The shared path against one plain pass per option, through transformers' own models."""

import numpy as np
import pytest
import torch
import transformers

import likelier
from likelier.engine.hardware import Hardware
from likelier.engine.tree import ANCHORED
from likelier.networks import describe_trunk, open_network
from likelier.requests import parse_questions
from likelier.specs import Pretrained
from likelier.trunks.sentence import SentenceTrunk
from likelier.trunks.tokenizer import TextTokenizer

CPU = Hardware.choose("cpu", "fp32")
CAUSAL = ["llama", "qwen2", "qwen3", "smollm3", "lfm2", "qwen3_5", "mistral"]
STATES = ["my parcel is late", "", "i was billed twice and my card is lost " * 4]
LONG = "the parcel is late and broken please help " * 25


def network_of(folder, hardware=CPU, scorer=False, **changes):
    spec = describe_trunk(Pretrained(name=str(folder)), scorer=scorer).model_copy(update=changes)
    return open_network(spec, hardware).eval()


@pytest.fixture
def asked(questions):
    many = {"type": "choice", "instructions": "what", "criteria": [f"the {i}" for i in range(24)]}
    return tuple(parse_questions(questions | {"many": many}).values())


def plain_encoder_pass(model, tree, readout, blind_layers):
    """One leaf with its question and the state, as a dense square under the tree's mask."""
    branches, (count, length) = tree.branches, tree.windows.shape
    path = branches.lineage(branches.segment[readout])
    tokens = torch.tensor(np.append(tree.windows, branches.tokens[path]))
    window = torch.tensor([*np.repeat(range(count), length), *[-1] * len(path)])
    depth = torch.tensor([*[-1] * tree.windows.size, *branches.segment[path]])
    in_state = window >= 0
    hidden = model.deberta.embeddings(tokens[None])
    encoder, config = model.deberta.encoder, model.config
    for index, layer in enumerate(encoder.layer):
        blind, offsets = index < blind_layers, branches.offsets[path]
        after = np.where(offsets == ANCHORED, 0, offsets + (0 if blind else length))
        positions = torch.tensor(np.append(np.tile(np.arange(length), count), after))
        mask = torch.where(in_state[:, None], window[:, None] == window, depth <= depth[:, None])
        if blind:
            mask &= in_state[:, None] == in_state
        buckets = transformers.models.deberta_v2.modeling_deberta_v2.make_log_bucket_position(
            positions[:, None] - positions, config.position_buckets, config.max_position_embeddings
        )
        # Windows share the attention of one. Counting the other keys that many times is the same.
        attention = layer.attention.self
        share = -np.log(count) * (~in_state[:, None] & in_state)
        bias = type(attention).disentangled_attention_bias
        attention.disentangled_attention_bias = lambda *a, s=share, m=attention, b=bias: (
            b(m, *a) + s
        )
        hidden, _ = layer(
            hidden,
            mask[None, None],
            relative_pos=buckets.long()[None],
            rel_embeddings=encoder.get_rel_embedding(),
        )
    row = tree.windows.size + list(path).index(readout)
    logits = model.classifier(model.pooler(hidden[:, row : row + 1]))[0]
    return logits[0] - logits[1]


@torch.no_grad()
def check_encoder(folder, states, asked, blind_layers=0):
    network = network_of(folder, blind_layers=blind_layers)
    trees = [network.trunk.plan(state, asked) for state in states]
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, dtype=torch.float32
    )
    plain = [
        plain_encoder_pass(model, tree, readout, blind_layers)
        for tree in trees
        for readout in tree.branches.readouts
    ]
    torch.testing.assert_close(network(trees), torch.stack(plain), atol=1e-4, rtol=0)


@pytest.mark.parametrize("blind_layers", [0, 2])
def test_encoder_equals_plain_passes(trunk, asked, blind_layers):
    check_encoder(trunk("deberta"), STATES, asked, blind_layers)


def test_windows_of_a_long_state_equal_plain_passes(trunk, asked, monkeypatch):
    for name, small in [("_WIDE_AT_ONCE", 6400), ("_KEPT_PAIRS", 0)]:
        monkeypatch.setattr(f"likelier.engine.encoder.{name}", small)
    monkeypatch.setattr("likelier.engine.encoder._SCORES_AT_ONCE", {"cpu": 1})
    check_encoder(trunk("deberta"), [LONG, "help"], asked[:2])


@pytest.mark.pretrained
def test_the_default_trunk_equals_plain_passes(asked):
    from likelier.specs import DEFAULT_TRUNK
    from likelier.trunks.hub import fetch_trunk

    check_encoder(fetch_trunk(DEFAULT_TRUNK)[0], ["I was billed twice for March."], asked[:2])


@torch.no_grad()
def check_scorer_features(folder, states, asked):
    network, tokenize = network_of(folder, scorer=True), TextTokenizer(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    plain = [
        model.base_model(
            torch.tensor([
                tokenize.opening
                + tokenize(f"State: {state}")
                + tokenize(f"\nQuestion: {question.prompt}\nOption:")
                + tokenize(f" {option}\nDecision:")
            ])
        ).last_hidden_state[0, -1]
        for state in states
        for question in asked
        for option in question.option_texts
    ]  # fmt: skip
    shared = network.trunk.features([network.trunk.plan(state, asked) for state in states])
    torch.testing.assert_close(shared, torch.stack(plain), atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("family", CAUSAL)
def test_causal_features_equal_plain_passes(trunk, asked, family):
    check_scorer_features(trunk(family), STATES, asked)


@pytest.mark.pretrained
def test_smollm2_features_equal_plain_passes(asked):
    from likelier.trunks.hub import fetch_trunk

    folder, _ = fetch_trunk(Pretrained(name="HuggingFaceTB/SmolLM2-135M-Instruct"))
    check_scorer_features(folder, ["I was billed twice for March."], asked[:2])


@pytest.mark.parametrize("family", ["llama", "lfm2", "qwen3_5", "mistral"])
@torch.no_grad()
def test_training_free_readout_is_likelihood_less_its_prior(trunk, asked, family):
    network, tokenize = network_of(trunk(family)), TextTokenizer(trunk(family))
    model = transformers.AutoModelForCausalLM.from_pretrained(trunk(family))

    def likelihood(state, question, option):
        prompt = tokenize(f"State: {state}") + tokenize(f"\nQuestion: {question.prompt}\nAnswer:")
        tokens = torch.tensor([tokenize.opening + prompt + tokenize(f" {option}")])
        labels = tokens.clone()
        labels[:, : 1 + len(prompt)] = -100
        return -model(tokens, labels=labels).loss

    plain = [
        likelihood(state, question, option) - likelihood("N/A", question, option)
        for state in STATES[:2]
        for question in asked[:3]
        for option in question.option_texts
    ]
    shared = network([network.trunk.plan(state, asked[:3]) for state in STATES[:2]])
    torch.testing.assert_close(shared, torch.stack(plain), atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", ["bert", "mpnet"])
@torch.no_grad()
def test_pooled_states_equal_plain_passes(trunk, family):
    pooled = SentenceTrunk(trunk(family), CPU).eval()
    model = transformers.AutoModel.from_pretrained(trunk(family))
    states = [pooled.prepare(state) for state in [*STATES, LONG]]
    plain = [model(torch.tensor(s.windows)).last_hidden_state.mean((0, 1)) for s in states]
    assert len(states[-1].windows) > 1
    expected = torch.nn.functional.normalize(torch.stack(plain))
    torch.testing.assert_close(pooled(states), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("family", ["deberta", "llama", "lfm2", "qwen3_5"])
def test_a_cached_state_is_skipped_and_gives_the_same_answers(trunk, questions, family):
    model = likelier.load(trunk(family), device="cpu", precision="fp32")
    fresh = [r.probabilities for r in model.decide_many(STATES, questions)]
    model.cache.clear()
    model.decide(STATES[2], {"other": likelier.Noul("is it good")})

    rows = []
    embedding = next(m for m in model.open_network().modules() if type(m) is torch.nn.Embedding)
    embedding.register_forward_hook(lambda _, inputs, __: rows.append(inputs[0].numel()))
    mixed = [r.probabilities for r in model.decide_many(STATES, questions)]
    for before, after in zip(fresh, mixed, strict=True):
        for name in questions:
            assert after[name] == pytest.approx(before[name], abs=1e-5)

    model.cache.clear()
    list(model.decide_many(STATES, questions))
    assert rows[1] - rows[0] >= model.prepare(STATES[2], questions).tree.windows.size
