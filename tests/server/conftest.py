import time
from contextlib import ExitStack, contextmanager
from threading import Event, Semaphore, Thread

import httpx2
import pytest

from likelier.server.app import create_app
from likelier.server.listening import http_server, listen, url_of
from likelier.server.registry import Registry
from likelier.server.service import Service
from likelier.server.settings import Settings


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")


@contextmanager
def running(model, extend=None, **settings):
    registry = Registry()
    registry.add(model)
    service = Service(Settings(**settings), registry)
    app = create_app(service)
    if extend:
        extend(app, service)
    server, listener = http_server(app), listen("127.0.0.1", 0, beyond_loopback=False)
    url, thread = url_of(listener), Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        with httpx2.Client(base_url=url, timeout=60, trust_env=False, verify=False) as client:
            client.url, client.service = url, service
            yield client
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def serve(model):
    """Starts a server on loopback, and gives a client of it with its `url` and `service`."""
    with ExitStack() as stack:
        yield lambda model=model, **settings: stack.enter_context(running(model, **settings))


@pytest.fixture(scope="module")
def client(model):
    with running(model) as client:
        yield client


@pytest.fixture
def ask(questions):
    return {"model": "jev-latest", "state": "my parcel is late", "questions": questions}


class Held:
    """A model whose passes wait for `release` if `holds` says so, and are listed in `passes`."""

    def __init__(self, model):
        self.model, self.passes, self.holds = model, [], lambda jobs: True
        self.entered, self.release = Semaphore(0), Event()

    def __getattr__(self, name):
        return getattr(self.model, name)

    def run(self, jobs):
        self.passes.append(jobs)
        if self.holds(jobs):
            self.entered.release()
            assert self.release.wait(60)
        return self.model.run(jobs)


@pytest.fixture
def held(model, serve):
    """Depends on `serve` so that it lets go before the server has to stop."""
    yield (held := Held(model))
    held.release.set()


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.005)

    return wait
