"""What a fitted model sees of a history, and what it says."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import torch
from starlette.testclient import TestClient

import likelier
from likelier.errors import InvalidRequest
from likelier.server.app import create_app
from likelier.server.registry import Registry
from likelier.server.service import Service
from likelier.server.settings import Settings


@pytest.fixture(scope="module")
def states(fraud, simulated):
    made = simulated("fraud", 40, 1)
    return likelier.read_histories(fraud, made.labels, made.events)


@pytest.fixture
def state(simulated):
    return simulated("fraud", 1, 2).request["state"]


@pytest.fixture(scope="module", params=["lfm2", "llama"])
def language(request, simulated, fit_histories, trunk):
    made = simulated("dispute", 100)
    options = {"trunk": trunk(request.param), "window": 6, "lora": {"rank": 2}}
    return fit_histories(made.labels, made.events, surface="dispute", **options)


def pooled(model, *states):
    trunk = model.fitted_network.trunk
    with torch.inference_mode():
        return trunk([trunk.prepare(state) for state in states]).numpy()


def test_a_table_a_request_and_a_saved_model_agree(fraud, states, values, tmp_path):
    together = values(*fraud.decide_many(states))
    fraud.save(tmp_path / "model")
    loaded = likelier.load(tmp_path / "model", device="cpu")
    requests = [state.request() for state in states]
    assert values(*map(loaded.decide, requests)) == pytest.approx(together, abs=1e-5)
    assert values(*loaded.decide_many(requests)) == pytest.approx(together, abs=1e-5)


def test_events_at_or_after_the_decision_change_nothing(fraud, state, values):
    late = [
        state["events"][-1] | {"timestamp": state["as_of"] + timedelta(days=days), "amount": 1e6}
        for days in (0, 3)
    ]
    changed = state | {"events": [*late, *reversed(state["events"])]}
    assert values(fraud.decide(changed)) == values(fraud.decide(state))
    late[0]["timestamp"] -= timedelta(seconds=1)
    assert values(fraud.decide(changed)) != values(fraud.decide(state))


def test_later_rows_of_a_table_change_nothing(fraud, simulated, states, values):
    made = simulated("fraud", 40, 1)
    later = made.events.with_columns(timestamp=made.events["timestamp"] + timedelta(days=500))
    shuffled = made.events.vstack(later).sort("timestamp", descending=False, maintain_order=True)
    again = likelier.read_histories(fraud, made.labels, shuffled)
    assert values(*fraud.decide_many(again)) == values(*fraud.decide_many(states))


def test_padding_changes_nothing(fraud, state):
    short, empty = state | {"events": state["events"][-3:]}, state | {"events": []}
    alone = np.concatenate([pooled(fraud, one) for one in (short, state, empty)])
    assert pooled(fraud, short, state, empty) == pytest.approx(alone, abs=1e-5)


def test_padding_changes_nothing_in_a_language_model(language, state):
    short = state | {"events": state["events"][-2:], "text": "no"}
    empty = state | {"events": [], "text": None}
    alone = np.concatenate([pooled(language, one) for one in (short, state, empty)])
    assert pooled(language, short, state, empty) == pytest.approx(alone, abs=1e-4)


def test_the_note_reaches_the_answer_through_a_causal_trunk(language, state):
    # The event encoder knows neither word, so only the language model can tell them apart.
    first, second = (state | {"text": word} for word in ("parcel", "urgent"))
    assert np.abs(pooled(language, first) - pooled(language, second)).max() > 1e-3
    assert any(".lora_" in name for name in stored_tensors(language))
    assert not any(".embed_tokens" in name for name in stored_tensors(language))


def stored_tensors(model):
    from safetensors.torch import load

    return load(model.stored.files["fitted.safetensors"])


def test_a_focus_older_than_the_window_is_still_read(dispute, simulated):
    state = simulated("dispute", 1).request["state"]
    events = state["events"]
    trunk = dispute.fitted_network.trunk
    history = trunk.prepare(state | {"focus": events[2]["transaction_id"]}).history
    places, _ = trunk.encoder.window(history.source, np.zeros(1, int))
    assert places.tolist() == [[2, *range(len(events) - 7, len(events))]]
    first, second = (state | {"focus": event["transaction_id"]} for event in events[:2])
    assert np.abs(pooled(dispute, first) - pooled(dispute, second)).max() > 1e-3
    with pytest.raises(InvalidRequest, match="no event before as_of"):
        dispute.decide(state | {"focus": "T0"})


def test_removing_the_named_transactions_moves_the_answer_most(fraud, states):
    random, named, others = np.random.default_rng(0), [], []
    for request in (state.request() for state in states[:12]):
        answer = fraud.decide(request, explain=True).answers["stage"]
        parts = [e.part for e in answer.evidence if isinstance(e.part, dict)][:3]
        rest = [event for event in request["events"] if event not in parts]
        assert len(rest) == len(request["events"]) - len(parts)
        drawn = [rest[place] for place in random.permutation(len(rest))[: len(parts)]]
        for removed, moves in ((parts, named), (drawn, others)):
            kept = [event for event in request["events"] if event not in removed]
            after = fraud.decide(request | {"events": kept}).answers["stage"]
            moves.append(abs(after.values[answer.index] - answer.values[answer.index]))
    assert np.mean(named) > 3 * np.mean(others)


def test_any_spelling_of_a_request_gives_one_answer(fraud, state, values):
    def european(event):
        when = event["timestamp"] + timedelta(hours=2)
        amount = f"{event['amount']:.2f} €".replace(".", ",")
        return event | {"timestamp": f"{when:%d.%m.%Y %H:%M:%S}+02:00", "amount": amount}

    plain = values(fraud.decide(state))
    for events in (
        [european(event) for event in state["events"]],
        [{key.upper(): cell for key, cell in event.items()} for event in state["events"]],
        pd.DataFrame(state["events"]),
    ):
        assert values(fraud.decide(state | {"events": events})) == pytest.approx(plain)


def test_unseen_missing_and_wild_cells_are_answered(fraud, state, values):
    events = [{"timestamp": "2020-01-01", "category": "never seen"}, {"timestamp": "2020-01-02"}]
    events += [{"timestamp": "2020-01-03", "amount": sign * 1.7e308} for sign in (1, -1)]
    assert np.isfinite(
        values(fraud.decide({"events": events, "as_of": datetime(2021, 1, 1)}))
    ).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"as_of": None}, "state.as_of: missing"),
        ({"as_of": "01/02/2025"}, "day could be first or second"),
        ({"evnts": []}, "Did you mean 'events'"),
        ({"events": "none"}, "give a list of events"),
        ({"events": [3]}, "give objects"),
        ({"events": [{"amount": 1}]}, "state.events.0: has no 'timestamp'"),
        ({"events": [{"timestamp": "2025-01-01", "amuont": 1}]}, "Did you mean 'amount'"),
        ({"events": [{"timestamp": "2025-01-01", "amount": "a lot"}]}, "'a lot'"),
        ({"events": [{"timestamp": "2025-01-01", "entity_id": n} for n in "ab"]}, "one customer"),
        ({"events": [{}] * 20_001}, "more than 20,000 events"),
        ({"focus": "T1"}, "fitted with none"),
        ({"features": {"age": 3}}, "'age' is unknown"),
    ],
)
def test_a_faulty_request_names_its_fault(fraud, state, change, message):
    with pytest.raises(InvalidRequest, match=message):
        fraud.decide(state | change)


def test_another_question_goes_to_the_open_head(fraud, states):
    state = states[0].request() | {"events": []}
    asked = {"mine": fraud.questions["type"], "new": likelier.Noul("is it urgent")}
    result = fraud.decide(state, asked)
    assert [answer.head for answer in result.answers.values()] == ["fitted", "open"]


def test_the_server_gives_the_headline_and_the_evidence(fraud, states):
    registry = Registry()
    registry.add(fraud)
    app = create_app(Service(Settings(), registry))
    body = {"model": fraud.name, "state": states[0].request(), "x_explain": True}
    with TestClient(app, base_url="http://127.0.0.1") as client:
        found = client.post("/v1/systemone", json=body).json()
        refused = client.post("/v1/systemone", json=body | {"state": "plain text"})
    dormant = found["answers"]["stage"]["probabilities"]["dormant"]
    assert found["x_headline"]["attack_probability"] == pytest.approx(1 - dormant)
    assert len(found["answers"]["type"]["x_evidence"]) == 5
    assert refused.status_code == 422
