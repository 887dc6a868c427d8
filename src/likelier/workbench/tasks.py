"""Work in the background, which reports its progress and can be cancelled."""

import logging
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Lock, Thread
from typing import Any, Literal

from starlette.exceptions import HTTPException

from likelier import progress
from likelier.errors import LikelierError

log = logging.getLogger(__name__)

Kind = Literal["answering", "fitting"]


class Cancelled(BaseException):
    """Not an Exception, so that no handler inside a fit takes it for a failure to get past."""


class Task:
    """The work is cancelled the next time that it, or any progress bar within it, reports."""

    def __init__(self, work: Callable[["Task"], None], processor: Lock) -> None:
        self._processor, self._cancelled = processor, Event()
        self._progress, self._started = ("Starting", 0, 0), time.monotonic()
        self.error: str | None = None
        self._thread = Thread(target=self._run, args=[work], name="workbench", daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def report(self, title: str, done: int = 0, total: int = 0) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        self._progress = title, done, total

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Tasks take turns at the processor, so that a fit does not share it with answering."""
        while not self._processor.acquire(timeout=0.1):
            if self._cancelled.is_set():
                raise Cancelled
        try:
            yield
        finally:
            self._processor.release()

    def stop(self) -> None:
        self._cancelled.set()
        self._thread.join()

    def to_dict(self) -> dict[str, Any]:
        status = dict(zip(("title", "done", "total"), self._progress, strict=True))
        seconds = time.monotonic() - self._started
        return {"running": self.running, **status, "seconds": seconds, "error": self.error}

    def _run(self, work: Callable[["Task"], None]) -> None:
        progress.listener.set(self.report)
        try:
            work(self)
        except Cancelled:
            pass
        except (LikelierError, OSError) as error:
            self.error = str(error)
        except HTTPException as error:
            self.error = error.detail
        except Exception as error:
            # Without its message, which may quote a state.
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("A workbench task failed with %s\n%s", type(error).__name__, frames)
            self.error = "Likelier failed. The server's log has more."


class Tasks:
    """A project has at most one task of each kind."""

    def __init__(self) -> None:
        self._tasks: dict[tuple[int, Kind], Task] = {}
        self._lock, self._processor = Lock(), Lock()

    def start(self, project: int, kind: Kind, work: Callable[[Task], None]) -> None:
        """Does nothing if such a task is running."""
        with self._lock:
            if not self.running(project, kind):
                self._tasks[project, kind] = Task(work, self._processor)

    def get(self, project: int, kind: Kind) -> Task | None:
        return self._tasks.get((project, kind))

    def running(self, project: int, kind: Kind) -> bool:
        task = self.get(project, kind)
        return task is not None and task.running

    def stop(self, project: int, kind: Kind) -> None:
        if task := self.get(project, kind):
            task.stop()

    def close(self) -> None:
        for task in list(self._tasks.values()):
            task.stop()
