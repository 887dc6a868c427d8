"""Other people's clients and checkers, against a real server."""

import asyncio
import base64
import re

import pytest
import schemathesis
import typesafe_sdk as sdk
from hypothesis import HealthCheck, given, settings
from jevcompat.cli import main as jevcompat
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

STATE = "my parcel is late " * 60  # Long enough for the SDK to compress it.
QUESTIONS = {
    "team": sdk.Choice(instructions="which team", criteria={"billing": "money", "other": None}),
    "urgent": sdk.Noul(instructions="is it urgent"),
    "mood": sdk.Score(instructions="how bad", criteria=["low", "high"]),
}
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def call_sync(options):
    with sdk.TypeSafeClient(**options) as client:
        return client.system_one(STATE, QUESTIONS), client.models.list()


def call_async(options):
    async def call():
        async with sdk.AsyncTypeSafeClient(**options) as client:
            return await client.system_one(STATE, QUESTIONS), await client.models.list()

    return asyncio.run(call())


@pytest.mark.parametrize("call", [call_sync, call_async])
@pytest.mark.parametrize("compression", ["zstd", False])
def test_the_official_sdk_gets_the_models_own_answers(client, model, call, compression):
    options = {"base_url": client.url, "api_key": "any", "compression": compression, "timeout": 60}
    response, listed = call(options)
    sent = response.raw_http_response.request
    assert sent.headers.get("content-encoding", False) == compression
    expected = model.decide(STATE, {name: q.model_dump() for name, q in QUESTIONS.items()})
    assert response.answers["urgent"].noul == pytest.approx(expected.answers["urgent"].values[0])
    assert response.answers["team"].probabilities == pytest.approx(expected.probabilities["team"])
    assert response.answers["mood"].score == pytest.approx(expected.answers["mood"].score)
    assert response.usage.input_tokens == expected.input_tokens
    assert response.request_id
    assert [entry.name for entry in listed.models] == [model.name, "jev-latest"]


def test_the_official_sdk_shows_our_refusals(serve):
    url = serve(keys=("right",)).url
    with sdk.TypeSafeClient(base_url=url, api_key="wrong") as client:  # noqa: SIM117
        with pytest.raises(sdk.TypeSafeAuthenticationError, match="missing or wrong"):
            client.system_one(STATE, QUESTIONS)
    with sdk.TypeSafeClient(base_url=url, api_key="right") as client:
        with pytest.raises(sdk.TypeSafeUnprocessableEntityError, match="'box' is not supported"):
            client.system_one(STATE, {"where": sdk.Box(instructions="the parcel")})
        with pytest.raises(sdk.TypeSafeUnprocessableEntityError, match="images"):
            image = sdk.Image(PIXEL)
            client.system_one("<photo>", QUESTIONS, assets={"<photo>": image})


@pytest.mark.parametrize(("keys", "should"), [((), 13), (("secret",), 15)])
def test_jevcompat_finds_every_must_and_should(serve, capsys, keys, should):
    status = jevcompat(["test", serve(keys=keys).url, *(f"--key={key}" for key in keys)])
    report = capsys.readouterr().out
    assert status == 0, report
    assert re.search(rf"MUST\D*32/32.*SHOULD\D*{should}/{should}", report), report


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_schemathesis_finds_no_server_error(client, mode):
    schema = schemathesis.openapi.from_url(f"{client.url}/openapi.json")
    checks = [not_a_server_error, content_type_conformance, response_schema_conformance]
    statuses = set()

    @settings(
        max_examples=30,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(schema["/v1/systemone"]["POST"].as_strategy(generation_mode=mode))
    def check(case):
        if mode == "positive":
            case.body.pop("model", None)  # A made-up name would never reach the model.
        statuses.add(case.call_and_validate(checks=checks).status_code)

    check()
    assert (200 if mode == "positive" else 422) in statuses
    for path in ("/v1/models", "/health", "/ready", "/metrics"):
        schema[path]["GET"].Case().call_and_validate(checks=checks)


def test_the_documented_example_gets_the_documented_response(client):
    schema = schemathesis.openapi.from_url(f"{client.url}/openapi.json")
    described = schema.raw_schema["paths"]["/v1/systemone"]["post"]["requestBody"]["content"]
    example = described["application/json"]["schema"]["examples"][0] | {"x_explain": True}
    case = schema["/v1/systemone"]["POST"].Case(body=example, media_type="application/json")
    response = case.call_and_validate(checks=[response_schema_conformance])
    assert response.status_code == 200, response.text
    assert response.json()["answers"]["team"]["x_evidence"]
