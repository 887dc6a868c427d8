import json
import logging
import re
import tracemalloc
from dataclasses import replace

import pytest
from safetensors.torch import save

import likelier
from likelier import networks
from likelier.folder import FITTED_WEIGHTS, Stored
from likelier.manifest import FittedSpec, FixedQuestion, TextTrunkSpec
from likelier.model import Model
from likelier.server.body import zstd
from likelier.specs import Pretrained
from likelier.weights import for_storage

ROUTE = "/v1/systemone"
ZSTD = {"content-encoding": "zstd"}
NOUL = {"type": "noul", "instructions": "is it urgent"}


@pytest.fixture
def fitted(model, trunk, questions):
    spec = FittedSpec(
        trunk=TextTrunkSpec(encoder=Pretrained(name=str(trunk("bert")))),
        questions={"team": FixedQuestion(asked=questions["team"])},
    )
    weights = save(for_storage(networks.fitted_network(spec, model.hardware)))
    manifest = model.stored.manifest.model_copy(update={"name": "teams", "fitted": spec})
    return Model(Stored(manifest, {FITTED_WEIGHTS: weights}), model.hardware)


def test_a_model_added_while_serving_answers_by_name(serve, model, fitted, ask, monkeypatch):
    client = serve()
    client.service.registry.add(fitted, "desk")
    monkeypatch.delattr(networks, "open_network")  # No request may load anything.
    own = client.post(ROUTE, json={"model": "desk", "state": "late"}).json()
    assert own == replace(fitted.decide("late"), model="desk").to_dict()
    mixed = client.post(ROUTE, json=ask | {"model": "desk"}).json()["answers"]
    assert [answer["x_head"] for answer in mixed.values()] == ["fitted", "open", "open"]
    for name in (None, "jev-latest", "jev-1.13", model.name):
        assert client.post(ROUTE, json=ask | {"model": name}).json()["model"] == model.name
    listed = client.get("/v1/models").json()["models"]
    assert list(listed[1]["x_questions"]) == ["team"]
    with pytest.raises(ValueError, match="'desk' is taken"):
        client.service.registry.add(model, "desk")


def test_a_request_cannot_name_a_path(client, trunk, ask):
    response = client.post(ROUTE, json=ask | {"model": str(trunk("deberta"))})
    assert response.status_code == 404
    assert "No model here" in response.json()["detail"]["message"]


def test_cutting_is_opt_in(serve, trunk, ask):
    client = serve(likelier.load(trunk("llama"), device="cpu", precision="fp32"))
    long = ask | {"state": "late " * 600}
    assert client.post(ROUTE, json=long).json()["detail"][0]["loc"] == ["body", "state"]
    assert client.post(ROUTE, json=long | {"x_truncate": True}).json()["x_truncated_tokens"] > 0


@pytest.mark.parametrize(
    ("change", "location", "words"),
    [
        ({"state": None}, ["state"], "missing"),
        ({"state": "\ud800"}, ["state"], "surrogate"),
        ({"state": json.loads("[" * 40 + "]" * 40)}, ["state"], "nested"),
        ({"model": 3}, ["model"], "string"),
        ({"x_explain": "false"}, ["x_explain"], "true or false"),
        ({"assets": {"<a>": {"type": "image"}}}, ["assets", "<a>"], "data_base64"),
        ({"questions": None}, ["questions"], "missing"),
        ({"questions": {"q": {"type": "box"}}}, ["questions", "q", "type"], "'box'"),
        ({"questions": {"q": {"type": "\ud800"}}}, ["questions", "q", "type"], "not supported"),
        ({"questions": dict.fromkeys(range(513), NOUL)}, ["questions"], "limit is 512"),
        ({"schema": {"questions": [NOUL] * 513}}, ["questions"], "limit is 512"),
        (
            {"questions": {"q": {"type": "choice", "criteria": dict.fromkeys(range(256))}}},
            ["questions", "q", "criteria"],
            "255",
        ),
    ],
)
def test_an_invalid_request_is_told_where_and_why(client, ask, change, location, words):
    response = client.post(ROUTE, content=json.dumps(ask | change))
    [problem] = response.json()["detail"]
    assert (response.status_code, problem["loc"]) == (422, ["body", *location])
    assert words in problem["msg"]


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"\xff\xfe\xfd", b"[" * 100_000, b"9" * 5000, b'{"state":1,"state":2}'],
    ids=lambda body: repr(body[:8]),
)
def test_a_body_that_is_no_request_gets_422(client, body):
    response = client.post(ROUTE, content=body)
    assert (response.status_code, response.json()["detail"][0]["loc"]) == (422, ["body"])


def test_the_token_limit_counts_explanations(serve, model, ask):
    ask["state"] = "my parcel is late. please help."
    client = serve(max_tokens=model.prepare(ask["state"], ask["questions"]).tokens)
    assert client.post(ROUTE, json=ask).status_code == 200
    for change in ({"state": ask["state"] + " please"}, {"x_explain": True}):
        assert client.post(ROUTE, json=ask | change).json()["detail"][0]["type"] == "too_large"


@pytest.mark.parametrize("form", ["plain", "chunked", "zstd"])
def test_the_body_limit_is_exact_however_the_body_is_sent(serve, ask, form):
    client = serve(max_body_bytes=100_000)
    for size, status in ((100_000, 200), (100_001, 413)):
        body = json.dumps(ask).encode().ljust(size)
        content = {"plain": body, "chunked": iter([body]), "zstd": zstd.compress(body)}[form]
        response = client.post(ROUTE, content=content, headers=ZSTD if form == "zstd" else {})
        assert response.status_code == status


def test_a_zstd_bomb_is_never_inflated(client):
    compressor, zeros = zstd.ZstdCompressor(level=1), bytes(2**20)
    bomb = b"".join([*(compressor.compress(zeros) for _ in range(512)), compressor.flush()])
    tracemalloc.start()
    try:
        response = client.post(ROUTE, content=bomb, headers=ZSTD)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert response.json()["detail"]["error_type"] == "request_too_large"
    assert peak < 64 * 2**20


def test_broken_or_unknown_compression_is_refused(client, ask):
    frame = zstd.compress(json.dumps(ask).encode())
    for body in (b"", b"plain", frame[:-3], frame + frame):
        assert "zstd" in client.post(ROUTE, content=body, headers=ZSTD).json()["detail"][0]["msg"]
    assert client.post(ROUTE, json=ask, headers={"content-encoding": "br"}).status_code == 415


def test_every_response_and_log_line_has_an_id_and_none_has_the_state(
    serve, held, ask, caplog, until
):
    client, state = serve(held, keys=("key",)), "a private matter"
    caplog.set_level(logging.INFO, "likelier.server")
    held.release.set()
    ask, key = ask | {"state": state}, {"authorization": "Bearer key"}
    responses = [
        client.post(ROUTE, json=ask, headers=key),
        client.post(ROUTE, json=ask),
        client.post(ROUTE, json={"state": state}, headers=key),
        client.get(ROUTE, params={"state": state}, headers=key),
        client.get("/nowhere", headers=key),
    ]
    held.holds = lambda jobs: int(state)  # An error whose message quotes the state.
    responses.append(client.post(ROUTE, json=ask, headers=key))
    assert [response.status_code for response in responses] == [200, 401, 422, 405, 404, 500]
    until(lambda: " 500 " in caplog.text)
    lines = [r.getMessage() for r in caplog.records if r.name.startswith("likelier")]
    ids = {response.headers["x-typesafe-request-id"] for response in responses}
    assert len(ids) == len(responses)
    logged = {line.split()[0] for line in lines}
    assert logged >= ids  # The module's own server may still be logging an earlier test's request.
    assert all(re.fullmatch("[0-9a-f]{24}", first) for first in logged)
    assert "ValueError" in caplog.text
    assert "private" not in "".join(lines) + responses[-1].text


def test_metrics_count_requests_by_route_and_tokens_by_model(serve, model, ask):
    client = serve()
    tokens = client.post(ROUTE, json=ask).json()["usage"]["input_tokens"]
    client.get("/chosen-by-a-client")
    text = client.get("/metrics").text
    assert f'likelier_requests_total{{route="{ROUTE}",status="200"}} 1.0' in text
    assert f'likelier_input_tokens_total{{model="{model.name}"}} {tokens}.0' in text
    assert "chosen" not in text
