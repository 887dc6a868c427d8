import http.client
import socket

import pytest
from fastapi import Request

from likelier.server import guard
from likelier.server.body import read_body


def test_a_key_is_needed_for_all_but_the_public_paths(serve):
    client = serve(keys=("old", "new"))
    for path in ("/health", "/ready", "/docs", "/openapi.json"):
        assert client.get(path).status_code == 200
    for path in ("/v1/models", "/metrics", "/nowhere"):
        assert client.get(path).json()["detail"]["error_type"] == "authentication_error"
    expected = {b"Bearer old": 200, b"bearer new": 200, b"Bearer ne": 401, b"Basic new": 401}
    for header, status in (expected | {b"Bearer": 401, b"Bearer \xff": 401}).items():
        assert client.get("/v1/models", headers={"authorization": header}).status_code == status


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://other.test"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://localhost:1", "host": "localhost:2"}, 403),
        ({"origin": "http://localhost:2", "host": "localhost:2"}, 200),
        ({"origin": "http://rebound.test:2", "host": "rebound.test:2"}, 403),
        ({"host": "localhost.rebound.test"}, 403),
        ({"host": "[::1]:2"}, 200),
        ({"sec-fetch-site": "cross-site", "sec-fetch-mode": "no-cors"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate"}, 200),
    ],
)
def test_a_page_from_another_origin_is_refused(client, headers, status):
    response = client.get("/v1/models", headers=headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers


def test_a_name_needs_to_be_allowed_unless_there_is_a_key(serve, ask):
    client = serve(hosts=("API.test",))
    for headers in ({"host": "api.test:8000"}, {"origin": "https://api.test"}):
        assert client.post("/v1/systemone", json=ask, headers=headers).status_code == 200
    client, headers = serve(keys=("key",)), {"host": "api.test", "authorization": "Bearer key"}
    assert client.post("/v1/systemone", json=ask, headers=headers).status_code == 200
    headers["origin"] = "https://other.test"
    assert client.post("/v1/systemone", json=ask, headers=headers).status_code == 403


def test_added_routes_are_guarded_and_can_be_exempted(serve):
    def extend(app, service):
        service.exemptions.public.add("/static/*")
        service.exemptions.max_body_bytes["/tables/*"] = 2000

        @app.api_route("/{path:path}", methods=["GET", "POST"])
        async def size(request: Request):
            return len(await read_body(request))

    client, key = (
        serve(extend=extend, keys=("k",), max_body_bytes=1000),
        {"authorization": "Bearer k"},
    )
    assert client.get("/static/page.js").status_code == 200
    assert client.post("/static/page.js").status_code == 401
    assert client.get("/tables/1").status_code == 401
    assert client.post("/tables/1", content=bytes(2000), headers=key).json() == 2000
    assert client.post("/tables/1", content=iter([bytes(2001)]), headers=key).status_code == 413
    assert client.post("/other", content=bytes(2000), headers=key).status_code == 413


@pytest.mark.parametrize(("length", "status"), [(10**12, b"413"), (10, b"408")])
def test_a_body_that_never_comes_is_not_waited_for(client, monkeypatch, length, status):
    monkeypatch.setattr(guard, "UPLOAD_GRACE_SECONDS", 0.01)
    head = f"POST /v1/systemone HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", client.base_url.port), 60) as connection:
        connection.sendall(head.encode())
        assert connection.recv(4096).split()[1] == status


def test_a_client_that_sends_all_before_it_reads_still_sees_the_refusal(client):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port)
    connection.request("POST", "/v1/systemone", bytes(32 * 2**20), {"Connection": "close"})
    with connection.getresponse() as response:
        assert response.status == 413
