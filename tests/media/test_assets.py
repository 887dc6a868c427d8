import base64
import json

import pytest
import typesafe_sdk as sdk
from drawn import encoded, noise, video
from server.conftest import no_proxy, running  # noqa: F401

from likelier.errors import InvalidRequest
from likelier.media.scenes import scene_of
from likelier.requests import parse_request

PHOTO = encoded(noise(size=(64, 64)))
BASE64 = base64.b64encode(PHOTO).decode()
URL = f"data:image/png;base64,{BASE64}"
ASSET = {"type": "image", "format": "png", "data_base64": BASE64}
ASKED = {"good": {"type": "noul", "instructions": "is it good"}}


@pytest.fixture(scope="module")
def client(model, siglip):
    """A model that cannot see, and then one that can."""
    with running(model) as client:
        client.service.registry.add(siglip, "eyes")
        yield client


@pytest.fixture
def expected(siglip):
    return pytest.approx(siglip.decide(PHOTO, ASKED).probabilities["good"]["yes"], abs=1e-5)


@pytest.mark.parametrize("compression", ["zstd", False])
def test_the_official_client_uploads_an_image(client, expected, compression):
    with sdk.TypeSafeClient(base_url=client.url, api_key="any", compression=compression) as api:
        asked, image = {"good": sdk.Noul(instructions="is it good")}, sdk.Image(PHOTO)
        named = api.system_one("<photo>", asked, assets={"<photo>": image})
        placed = api.system_one({"photo": image}, asked)
    assert named.answers["good"].noul == expected
    assert placed.answers["good"].noul == expected
    assert named.model == "eyes"


@pytest.mark.parametrize(
    "fields",
    [
        {"state": "<a>", "assets": {"<a>": ASSET}},
        {"state": "", "images": [f"data:image/png;base64,{BASE64}"]},
        {"state": "", "images": [{"content_type": "image/png", "base64": BASE64}]},
        {"state": {"image": f"data:image/png;base64,{BASE64}"}},
    ],
)
def test_base64_in_each_form(client, expected, fields):
    response = client.post("/v1/systemone", json=fields | {"questions": ASKED}).json()
    assert response["answers"]["good"]["noul"] == expected


def test_a_video_is_eight_frames(client):
    clip = base64.b64encode(video([noise(seed) for seed in range(20)])).decode()
    body = {"state": "", "videos": [clip], "questions": ASKED}
    assert client.post("/v1/systemone", json=body).json()["usage"]["input_tokens"] == 8 * 16 + 32


def test_the_listing_says_which_model_sees(client):
    listed = client.get("/v1/models").json()["models"]
    assert [entry["name"] for entry in listed if entry.get("x_sees")] == ["eyes"]


def test_no_path_is_read_and_no_address_is_fetched(client, tmp_path):
    (path := tmp_path / "a.png").write_bytes(PHOTO)
    for name in (str(path), path.as_uri(), f"{client.url}/a.png"):
        for fields in (
            {"state": name},
            {"state": {"image": name}},
            {"state": {"photo": name}},
            {"state": "", "images": [name]},
            {"state": "<a>", "assets": {"<a>": {"type": "image", "url": name, "part": name}}},
            {"state": "<a>", "assets": {"<a>": {"type": "image", "data_base64": name}}},
        ):
            body = fields | {"model": "eyes", "questions": ASKED}
            assert client.post("/v1/systemone", json=body).status_code == 422, fields
    assert "a.png" not in client.get("/metrics").text


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model": "deberta"}, "cannot see"),
        ({"state": "no placeholder"}, "does not hold this placeholder"),
        ({"state": "<a>" * 17}, "limit is 16"),
        ({"assets": {"<a>": ASSET | {"data_base64": "%%%"}}}, "base64"),
        ({"assets": {"<a>": ASSET | {"data_base64": BASE64[:400]}}}, "'<a>' is damaged"),
        ({"assets": {"": ASSET}}, "placeholder"),
        ({"assets": [ASSET]}, "object"),
        ({"audio": ["AAAA"]}, "sound"),
        ({"questions": {"q": {"type": "score", "criteria": ["<a>", "b"]}}}, "option cannot"),
        ({"image": URL}, "not read here"),
        ({"video": "clip.mp4"}, "not read here"),
        ({"questions": {"q": {"type": "noul", "instructions": ["good", URL]}}}, "cannot hold"),
        ({"questions": {"q": {"type": "choice", "criteria": {"a": URL, "b": ""}}}}, "cannot hold"),
        ({"questions": [1]}, "listed question"),
    ],
)
def test_refusals(client, fields, message):
    body = {"state": "<a>", "assets": {"<a>": ASSET}, "questions": ASKED} | fields
    response = client.post("/v1/systemone", json=body)
    assert response.status_code == 422
    assert message in response.json()["detail"][0]["msg"]


def test_bad_base64_is_located(client):
    body = {"state": "", "images": [URL, "data:image/png;base64,%%"], "questions": ASKED}
    (problem,) = client.post("/v1/systemone", json=body).json()["detail"]
    assert problem["loc"] == ["body", "images", 1]


def test_a_faulty_upload_is_refused(client):
    assets = {"<a>": {"type": "image", "part": "asset-0"}}
    request = (
        "request",
        (None, json.dumps({"state": "<a>", "assets": assets, "questions": ASKED})),
    )
    part, spare = (("asset-0", ("a", PHOTO)), ("asset-1", ("a", PHOTO)))
    assert client.post("/v1/systemone", files=[request, part]).status_code == 200
    for files in ([request], [part], [request, part, part], [request, part, spare]):
        assert client.post("/v1/systemone", files=files).status_code == 422
    whole = client.build_request("POST", "/v1/systemone", files=[request, part])
    kind, body = whole.headers["content-type"], whole.read()
    for header, content in ((kind, body[:-60]), (kind, b"junk"), ("multipart/form-data", body)):
        response = client.post("/v1/systemone", content=content, headers={"content-type": header})
        assert response.status_code == 422


def test_pictures_stand_where_their_placeholders_do():
    question = {"type": "noul", "instructions": "Is <a> like <ab>?"}
    request = parse_request(
        {
            "state": {"note": "First <ab> then", "second": "<a>"},
            "assets": {"<a>": ASSET, "<ab>": ASSET},
            "questions": {"q": question},
        }
    )
    scene = scene_of(request.state)
    parts = [getattr(part, "name", part) for part in scene.parts]
    assert parts == ["note: First ", "the asset '<ab>'", " then; second: ", "the asset '<a>'"]
    assert scene.text == "First then"
    assert request.questions["q"].prompt == "Is image 2 like image 1?"


def test_a_picture_that_only_questions_mention_must_be_in_them_all():
    questions = {"q": {"type": "noul", "instructions": "Is <a> good?"}}
    raw = {"state": "a note", "assets": {"<a>": ASSET}, "questions": questions}
    request = parse_request(raw)
    assert len(scene_of(request.state).media) == 1
    assert request.questions["q"].prompt == "Is the image good?"
    with pytest.raises(InvalidRequest, match="does not hold"):
        parse_request(raw | {"questions": questions | ASKED})
