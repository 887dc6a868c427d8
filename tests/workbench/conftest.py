import os
import random
import shutil
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import Thread

import httpx2
import polars as pl
import pytest

import likelier
from likelier.fitting.settings import FitSettings
from likelier.server.app import create_app
from likelier.server.listening import http_server, listen, url_of
from likelier.server.registry import Registry
from likelier.server.service import Service
from likelier.server.settings import Settings
from likelier.simulation.tables import simulate
from likelier.workbench.bench import Workbench
from likelier.workbench.routes import add_workbench

TOPICS = {
    "billing": ["refund", "money", "bill", "twice"],
    "post": ["parcel", "late", "broken", "shipping"],
    "cards": ["card", "lost", "stolen", "help"],
}
TEAM = {"type": "choice", "instructions": "which team", "criteria": list(TOPICS)}
QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
]


@pytest.fixture(scope="session")
def tickets():
    """tickets(n) is a frame whose teams can be read off its words."""

    def make(count):
        pick = random.Random(0)
        teams = pick.choices(list(TOPICS), k=count)
        texts = [" ".join(pick.choices(TOPICS[team], k=8)) for team in teams]
        return pl.DataFrame({"id": [f"{n:04}" for n in range(count)], "text": texts, "team": teams})

    return make


class Client(httpx2.Client):
    """Paths start from /workbench. The fixture `serve` adds `bench` and `stop`."""

    def __init__(self, url):
        super().__init__(base_url=f"{url}/workbench", timeout=120, trust_env=False, verify=False)
        self.url = url

    def ok(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.status_code == 200, response.text
        return response.json()

    def upload(self, frame, name="tickets.csv"):
        sent = {"params": {"name": name}, "content": frame.write_csv()}
        return f"projects/{self.ok('POST', 'upload/project', **sent)['id']}"

    def start(self, frame, **setup):
        """The path of a project whose every row is answered."""
        path = self.upload(frame)
        given = {"text": ["text"], "questions": {"team": TEAM}} | setup
        self.ok("POST", f"{path}/setup", json=given)
        self.settled(path)
        return path

    def settled(self, path):
        deadline = time.monotonic() + 120
        while True:
            status = self.ok("GET", path)
            if not any(status[k] and status[k]["running"] for k in ("answering", "fitting")):
                return status
            assert time.monotonic() < deadline
            time.sleep(0.03)

    def label(self, path, row, option, question="team"):
        given = {"question": question, "option": option}
        return self.ok("POST", f"{path}/rows/{row}/label", json=given)

    def table(self, path):
        return pl.read_parquet(self.get(f"{path}/table.parquet").content)


@pytest.fixture
def client_of():
    with ExitStack() as stack:
        yield lambda url: stack.enter_context(Client(url))


@pytest.fixture
def serve(model, trunk, tmp_path):
    """Starts a server with the workbench on loopback, and gives a client of it."""
    tiny = {"device": "cpu", "precision": "fp32"}
    quick = {"head": "fitted", "hidden": 16, "loop": {"steps": 60, "learning_rate": 0.03}}
    fitting = FitSettings(trunk=str(trunk("bert")), **tiny, **quick)

    @contextmanager
    def running(*models, max_upload_bytes=2**24, **settings):
        registry = Registry()
        for served in models or [model]:
            registry.add(served)
        app = create_app(service := Service(Settings(**settings), registry))
        load = partial(likelier.load, **tiny)
        with Workbench(service, tmp_path / "bench", load, fitting) as bench:
            add_workbench(app, bench, max_upload_bytes)
            server, listener = http_server(app), listen("127.0.0.1", 0, beyond_loopback=False)
            url, thread = url_of(listener), Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                with Client(url) as client:
                    client.bench = bench
                    yield client
            finally:
                server.should_exit = True
                thread.join()

    with ExitStack() as stack:

        def start(*models, **settings):
            own = stack.enter_context(ExitStack())
            client = own.enter_context(running(*models, **settings))
            client.stop = own.close
            return client

        yield start


@pytest.fixture(scope="session")
def history_model(trunk):
    """history_model("fraud") is barely taught, on simulated customers."""
    made = {}

    def fitted(surface):
        if surface not in made:
            data = simulate(surface, 24)
            tiny = {"base": trunk("deberta"), "device": "cpu", "precision": "fp32", "window": 8}
            quick = {"head": "fitted", "event_width": 8, "loop": {"steps": 3}}
            made[surface] = likelier.fit(
                data.labels, events=data.events, surface=surface, name=surface, **tiny, **quick
            )
        return made[surface]

    return fitted


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, which would break `asyncio.run` in later files."""
    names = filter(None, [os.environ.get("LIKELIER_BROWSER"), "chromium", "chromium-browser"])
    path = next(filter(None, map(shutil.which, [*names, "google-chrome"])), None)
    if path is None:
        reason = "the browser tests need Chromium: put it on PATH, or name it in LIKELIER_BROWSER"
        (pytest.fail if os.environ.get("LIKELIER_TEST_BROWSER") == "1" else pytest.skip)(reason)
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET_BROWSER)


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, breaks the content policy, or leaves the server."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, faults = context.new_page(), []
    page.set_default_timeout(60_000)
    local = ("http://127.0.0.1:", "data:", "blob:")
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    context.close()
    assert not faults
