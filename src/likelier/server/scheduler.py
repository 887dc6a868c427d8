"""Sharing forward passes between requests, and refusing work that would wait too long.

A pass cannot be interrupted, so jobs too long to share one run in a lane of their own, beside the
short ones.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from threading import Condition, Thread
from weakref import WeakKeyDictionary

from likelier.answers import Result
from likelier.batching import batched
from likelier.model import Job, Model
from likelier.server.metrics import Metrics
from likelier.server.responses import Overloaded
from likelier.server.threads import on_brief_thread

_DECAY = 0.8  # How much of its weight a timing keeps after each later pass.


class Scheduler:
    """Any thread may call it. Cancelling a future drops its job, unless the job has started."""

    def __init__(self, max_wait_seconds: float, metrics: Metrics) -> None:
        pace = _Pace()
        self.short = Lane("short", max_wait_seconds, pace, metrics)
        self.long = _LongLane("long", max_wait_seconds, pace, metrics)

    def submit(self, model: Model, job: Job) -> Future[Result]:
        """Raises Overloaded if the job would wait too long."""
        lane = self.short if job.tokens <= model.hardware.batch_tokens else self.long
        return lane.add(model, [job], patient=False)[0]

    def run_many(self, model: Model, jobs: Iterable[Job]) -> Iterator[Result]:
        """For bulk work: blocks, is never refused, and takes the long lane one pass at a time."""
        for batch in batched(jobs, model.hardware.batch_tokens):
            for future in self.long.add(model, batch, patient=True):
                yield future.result()

    def close(self) -> None:
        """Returns once every accepted job is done."""
        self.short.close()
        self.long.close()


@dataclass(eq=False)
class _Ticket:
    model: Model
    job: Job
    tokens: int
    future: Future[Result] = field(default_factory=Future)


class _Pace:
    """How long each model has lately taken for a token."""

    def __init__(self) -> None:
        # Weak, so that a model which is no longer served can be freed.
        self._totals: WeakKeyDictionary[Model, tuple[float, float]] = WeakKeyDictionary()

    def record(self, model: Model, seconds: float, tokens: int) -> None:
        old_seconds, old_tokens = self._totals.get(model, (0, 0))
        self._totals[model] = _DECAY * old_seconds + seconds, _DECAY * old_tokens + max(1, tokens)

    def seconds(self, tickets: Iterable[_Ticket]) -> float:
        paces = ((ticket.tokens, *self._totals.get(ticket.model, (0, 1))) for ticket in tickets)
        return sum(waiting * seconds / tokens for waiting, seconds, tokens in paces)


class Lane:
    """A queue, and the thread that runs it: the oldest job, with as many others as fit its pass."""

    def __init__(self, name: str, max_wait_seconds: float, pace: _Pace, metrics: Metrics) -> None:
        self._max_wait, self._pace = max_wait_seconds, pace
        self._waiting: list[_Ticket] = []
        self._busy_until = 0.0
        self._closed = False
        self._changed = Condition()
        self._pass_requests = metrics.pass_requests.labels(name)
        metrics.waiting.labels(name).set_function(lambda: len(self._waiting))
        self._thread = Thread(target=self._work, name=f"{name} lane", daemon=True)
        self._thread.start()

    def check_room(self, status: int = 529) -> None:
        """The bound is in seconds, so that it suits any hardware and any size of request."""
        with self._changed:
            running = max(0.0, self._busy_until - time.monotonic())
            excess = running + self._pace.seconds(self._waiting) - self._max_wait
        if excess > 0:
            raise Overloaded(excess, status)

    def add(self, model: Model, jobs: Sequence[Job], *, patient: bool) -> list[Future[Result]]:
        tickets = [_Ticket(model, job, job.tokens) for job in jobs]
        with self._changed:
            if self._closed:
                raise Overloaded(0)
            if not patient:
                self.check_room()
            self._waiting += tickets
            self._changed.notify()
        for ticket in tickets:
            ticket.future.add_done_callback(self._forget)
        return [ticket.future for ticket in tickets]

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _forget(self, future: Future[Result]) -> None:
        if future.cancelled():
            with self._changed:
                self._waiting = [t for t in self._waiting if t.future is not future]

    def _work(self) -> None:
        while (batch := self._next()) is not None:
            if batch:
                self._run(batch)

    def _next(self) -> list[_Ticket] | None:
        """None once the lane is closed and empty."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            if not self._waiting:
                return None
            model = self._waiting[0].model
            alike = (ticket for ticket in self._waiting if ticket.model is model)
            taken = set(batch := next(batched(alike, model.hardware.batch_tokens)))
            self._waiting = [ticket for ticket in self._waiting if ticket not in taken]
            batch = [ticket for ticket in batch if ticket.future.set_running_or_notify_cancel()]
            self._busy_until = time.monotonic() + self._pace.seconds(batch)
            return batch

    def _run(self, batch: list[_Ticket]) -> None:
        model, started = batch[0].model, time.monotonic()
        outcomes = _outcomes(model, [ticket.job for ticket in batch])
        if not any(isinstance(outcome, Exception) for outcome in outcomes):
            self._pace.record(model, time.monotonic() - started, sum(t.tokens for t in batch))
        self._busy_until = 0.0
        self._pass_requests.observe(len(batch))
        for ticket, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, Exception):
                ticket.future.set_exception(outcome)
            else:
                ticket.future.set_result(outcome)


class _LongLane(Lane):
    def _run(self, batch: list[_Ticket]) -> None:
        on_brief_thread(partial(super()._run, batch))


def _outcomes(model: Model, jobs: Sequence[Job]) -> Sequence[Result | Exception]:
    """If a shared pass fails, each job runs alone, so that only the culprit fails."""
    if len(jobs) > 1:
        with suppress(Exception):
            return model.run(jobs)
        return [_outcomes(model, [job])[0] for job in jobs]
    try:
        return model.run(jobs)
    except Exception as error:
        return [error]
