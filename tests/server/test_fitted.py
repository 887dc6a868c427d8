"""Fitted text and transaction models, served side by side."""

import json

import polars as pl
import pytest

import likelier

ROUTE = "/v1/systemone"
QUICK = {"device": "cpu", "precision": "fp32", "loop": {"steps": 40, "learning_rate": 0.03}}


def test_a_text_models_review_flags_and_evidence_are_served(serve, trunk):
    texts = [f"{word} {word} {number}" for number in range(150) for word in ("refund", "parcel")]
    table = pl.DataFrame({"text": texts, "team": ["Billing", "Post"] * 150})
    trunks = {"trunk": trunk("bert"), "base": trunk("deberta")}
    fitted = likelier.fit(table, label="team", max_error=0.2, head="fitted", **trunks, **QUICK)
    client, state = serve(), "refund refund. please help."
    client.service.registry.add(fitted, "desk")
    response = client.post(ROUTE, json={"model": "desk", "state": state, "x_explain": True}).json()
    served, own = response["answers"]["team"], fitted.decide(state).answers["team"]
    assert served["probabilities"] == pytest.approx(own.probabilities)
    assert (served["x_head"], served["x_plausible"]) == ("fitted", list(own.plausible))
    assert served["x_review"] is own.review is not None
    assert {part["part"] for part in served["x_evidence"]} == {"refund refund.", "please help."}


def test_a_transaction_models_headline_and_evidence_are_served(serve, cli, trunk, tmp_path):
    assert cli("simulate", "fraud", "--out", tmp_path, "--customers", 120).status == 0
    fitted = likelier.fit(tmp_path, surface="fraud", base=trunk("deberta"), **QUICK)
    client, request = serve(), json.loads((tmp_path / "request.json").read_text())
    client.service.registry.add(fitted, "risk")
    response = client.post(ROUTE, json=request | {"model": "risk", "x_explain": True}).json()
    headline = fitted.decide(request["state"]).headline
    assert response["x_headline"]["stage"] == pytest.approx(headline["stage"], abs=1e-5)
    assert all(answer["x_evidence"] for answer in response["answers"].values())
    for state in ("text", {"events": [{"timestamp": "soon"}]}, {"events": 3}):
        refused = client.post(ROUTE, json={"model": "risk", "state": state})
        assert refused.status_code == 422
        assert refused.json()["detail"][0]["loc"][:2] == ["body", "state"]
