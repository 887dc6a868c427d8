"""Keeping OpenMP to one team of threads.

Each thread that runs torch keeps a team of its own until it ends. Once there are more such threads
than cores, GNU OpenMP puts them to sleep between operations, and a short pass takes half as long
again. So only the short lane keeps a team, and other work in torch gets a thread that ends with it.
"""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


def on_brief_thread(work: Callable[[], T]) -> T:
    """Waits for `work`. Unlike an executor's, the wait can be interrupted with Ctrl-C."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    (thread := Thread(target=run, daemon=True)).start()
    thread.join()
    return outcome.result()
