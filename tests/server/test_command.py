import json
import os
import signal
import socket
import subprocess
import sys

import pytest


@pytest.fixture
def no_sockets(monkeypatch):
    def refuse(*_, **__):
        raise OSError("the address was allowed")

    monkeypatch.delenv("LIKELIER_API_KEY", raising=False)
    monkeypatch.setattr(socket, "create_server", refuse)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--host", "0.0.0.0"], "--no-auth"),
        (["--host", "0.0.0.0", "--api-key", ""], "not empty"),
        (["--host", "0.0.0.0", "--api-key", "key"], "was allowed"),
        (["--host", "0.0.0.0", "--no-auth"], "was allowed"),
        (["--host", "localhost"], "was allowed"),
        (["--allow-host", "https://api.test"], "not a host"),
    ],
)
def test_only_loopback_is_open_by_default(cli, no_sockets, flags, words):
    run = cli("serve", *flags)
    assert run.status == 2
    assert words in run.err


def test_a_busy_port_is_one_message(cli, client):
    run = cli("serve", "--port", client.base_url.port)
    assert run.status == 2
    assert "Choose another" in run.err


def test_sigterm_finishes_what_was_accepted(trunk, ask, until):
    command = [sys.executable, "-m", "likelier", "serve", "--port=0", "--device=cpu"]
    environment = os.environ | {"LIKELIER_API_KEY": "one two"}
    command.append(f"--model=tiny={trunk('deberta')}")
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            announced = next(line for line in server.stderr if line.startswith("Serving tiny at"))
            address, body = ("127.0.0.1", int(announced.rpartition(":")[2])), json.dumps(ask)

            def closed():
                with socket.socket() as probe:
                    return probe.connect_ex(address) != 0

            with socket.create_connection(address, 60) as connection:
                connection.sendall(
                    "POST /v1/systemone HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
                    f"Authorization: Bearer two\r\nContent-Length: {len(body)}\r\n\r\n".encode()
                )
                assert connection.recv(4096).split()[1] == b"100"
                server.send_signal(signal.SIGTERM)
                until(closed)
                connection.sendall(body.encode())
                response = connection.makefile("rb").read()
            assert json.loads(response.partition(b"\r\n\r\n")[2])["model"] == "tiny"
            assert server.wait(60) == 0
        finally:
            server.kill()
