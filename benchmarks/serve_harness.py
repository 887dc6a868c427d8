"""Servers on loopback, and a client light enough to share two cores with them."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np

ROUTE = "/v1/systemone"


class Workload:
    """One request again and again. Each state is numbered, so that no cache can answer it."""

    def __init__(self, data, name):
        source = data / "requests" / f"{'ticket' if name == 'short' else name}.json"
        request = json.loads(source.read_bytes())
        self.text, self.questions = request["state"], request["questions"]
        if name == "short":
            self.text = self.text.partition(".")[0]
            self.questions = dict(list(self.questions.items())[:1])
        self._numbers = count(100_000)

    def state(self):
        return f"{next(self._numbers)}. {self.text}"

    def body(self):
        return json.dumps({"state": self.state(), "questions": self.questions}).encode()


class Client:
    """HTTP/1.1 with keep-alive. It opens another connection whenever all are busy."""

    def __init__(self, port):
        self._port, self._idle = port, []

    async def call(self, path, body=b""):
        """The status, and the seconds that it took."""
        started = time.perf_counter()
        opened = self._idle.pop() if self._idle else None
        reader, writer = opened or await asyncio.open_connection("127.0.0.1", self._port)
        head = (
            f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        writer.write(head.encode() + body)
        reply = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(re.search(rb"content-length: (\d+)", reply, re.I)[1]))
        self._idle.append((reader, writer))
        return int(reply.split()[1]), time.perf_counter() - started

    async def answered(self, body):
        status, seconds = await self.call(ROUTE, body)
        if status != 200:
            raise RuntimeError(f"The server answered {status}.")
        return seconds

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for _, writer in self._idle:
            writer.close()


async def closed_loop(port, workload, clients, duration):
    """Requests a second, and their latencies. Each client asks again when it is answered.

    The clock runs until the last answer.
    """
    latencies, started = [], time.perf_counter()

    async def keep_asking():
        async with Client(port) as client:
            while time.perf_counter() - started < duration:
                latencies.append(await client.answered(workload.body()))

    await asyncio.gather(*(keep_asking() for _ in range(clients)))
    return len(latencies) / (time.perf_counter() - started), latencies


def milliseconds(seconds, percentile):
    return 1000 * float(np.percentile(seconds, percentile))


@contextmanager
def server(package, *arguments):
    """Runs `PACKAGE serve`, and gives its process and port once it is healthy."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name(package), "serve", *arguments]
    command += ["--host=127.0.0.1", f"--port={port}"]
    environment = os.environ | {"LIKELIER_API_KEY": "", "HF_HUB_DISABLE_TELEMETRY": "1"}

    async def healthy():
        async with Client(port) as client:
            try:
                return (await client.call("/health"))[0] == 200
            except (OSError, EOFError):
                return False

    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            while not asyncio.run(healthy()):
                if process.poll() is not None:
                    log.seek(0)
                    sys.exit(log.read())
                time.sleep(0.2)
            yield process, port
        finally:
            process.terminate()
