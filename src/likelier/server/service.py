"""What all routes share, and the way from a request's body to its answer."""

import asyncio
from collections.abc import Awaitable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

from likelier.answers import Result
from likelier.errors import InvalidRequest, TooLarge
from likelier.histories.columns import HistoryColumns
from likelier.media.sources import CANNOT_SEE, holds_media
from likelier.model import Job, Model
from likelier.server.body import parse_body, read_body
from likelier.server.guard import Exemptions
from likelier.server.metrics import Metrics
from likelier.server.registry import Registry
from likelier.server.responses import Overloaded
from likelier.server.scheduler import Scheduler
from likelier.server.settings import Settings
from likelier.server.threads import on_brief_thread

# A large body can take seconds to tokenise, so large ones queue apart from the rest.
LARGE_BODY_BYTES = 64 * 2**10
MAX_LARGE_BODIES = 16

T = TypeVar("T")


class Service:
    def __init__(self, settings: Settings, registry: Registry) -> None:
        self.settings, self.registry = settings, registry
        self.metrics, self.exemptions = Metrics(), Exemptions()
        self.scheduler = Scheduler(settings.max_wait_seconds, self.metrics)
        self.requests, self._large_bodies = _Slots(settings.max_requests), _Slots(MAX_LARGE_BODIES)
        self._small_parser, self._large_parser = ThreadPoolExecutor(2), ThreadPoolExecutor(1)

    async def answer(self, request: Request) -> Result:
        self.check_room()  # Before the body is read, so that refusing costs next to nothing.
        with self.requests.held():
            body = await read_body(request)
            work = self._answer(body, request.headers.get("content-type", ""))
            return await unless_gone(request, work)

    def check_room(self, status: int = 529) -> None:
        """Raises Overloaded if a short request would be refused now."""
        if not self.requests.free:
            raise Overloaded(0, status)
        self.scheduler.short.check_room(status)

    def close(self) -> None:
        self._small_parser.shutdown()
        self._large_parser.shutdown()
        self.scheduler.close()

    async def _answer(self, body: bytes, content_type: str) -> Result:
        prepare = partial(self._prepare, body, content_type)
        if len(body) <= LARGE_BODY_BYTES:
            name, model, job = await asyncio.wrap_future(self._small_parser.submit(prepare))
        else:
            with self._large_bodies.held():
                prepared = self._large_parser.submit(on_brief_thread, prepare)
                name, model, job = await asyncio.wrap_future(prepared)
        result = await asyncio.wrap_future(self.scheduler.submit(model, job))
        self.metrics.input_tokens.labels(name).inc(result.input_tokens)
        return replace(result, model=name)

    def _prepare(self, body: bytes, content_type: str) -> tuple[str, Model, Job]:
        asked = parse_body(body, content_type, self.settings.max_questions)
        state, questions = asked.request.state, asked.request.questions
        name, model = self.registry.find(asked.model, pictures := holds_media(state))
        if pictures and isinstance(model.reader, HistoryColumns):  # Others refuse for themselves.
            raise InvalidRequest(CANNOT_SEE, ("state",))
        job = model.prepare(state, questions, truncate=asked.truncate)
        if asked.explain:
            # Explaining tokenises the whole state many times, even the part that is cut.
            self.check_tokens(job.tokens + max(part.truncated_tokens for part in job.inputs), True)
            job = model.prepare(state, questions, truncate=asked.truncate, explain=True)
        self.check_tokens(job.tokens, asked.explain)
        return name, model, job

    def check_tokens(self, tokens: int, explain: bool = False) -> None:
        if tokens > (limit := self.settings.max_tokens):
            remedy = "Send less, or drop x_explain." if explain else "Send less."
            raise TooLarge(f"needs {tokens:,} tokens, and the limit is {limit:,}. {remedy}")


async def unless_gone(request: Request, work: Awaitable[T]) -> T:
    """Cancels `work` if the client disconnects first. The body must have been read."""
    task, gone = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((task, gone), return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ClientDisconnect
        return task.result()
    finally:
        task.cancel()
        gone.cancel()


class _Slots:
    """A semaphore that refuses where another would wait. For the event loop only."""

    def __init__(self, count: int) -> None:
        self.free = count

    @contextmanager
    def held(self) -> Iterator[None]:
        if not self.free:
            raise Overloaded(0)
        self.free -= 1
        try:
            yield
        finally:
            self.free += 1
