import json
import os
import signal
import socket
import subprocess
import sys

import httpx2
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


def test_sigterm_finishes_what_was_accepted_and_the_log_has_no_cell(trunk, ask, until, tmp_path):
    command = [sys.executable, "-m", "likelier", "serve", "--port=0", "--device=cpu"]
    environment = os.environ | {"LIKELIER_API_KEY": "one two"}
    command += [f"--model=tiny={trunk('deberta')}", f"--workbench-dir={tmp_path}"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            announced = next(line for line in server.stderr if line.startswith("Serving tiny at"))
            address, body = ("127.0.0.1", int(announced.rpartition(":")[2])), json.dumps(ask)
            url, key = f"{announced.split()[-1]}/workbench", {"authorization": "Bearer one"}
            with httpx2.Client(base_url=url, headers=key, timeout=60, trust_env=False) as page:
                table = "A private title,\nid,text\n" + "1,Private\n2,private\n3,late\n" * 4
                project = page.post("upload/project?name=a.csv", content=table).json()
                assert "A private title" in project["notices"][0]
                assert page.get("projects/1/columns").json()[1]["question"]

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
            log = server.stderr.read()
            assert "POST /v1/systemone 200" in log
            assert "private" not in log
        finally:
            server.kill()
