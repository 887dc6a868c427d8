"""Progress of long work: a bar on a terminal, or reports to whoever is listening."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Called with a title, the work done and the total. It may raise to cancel the work.
Listener = Callable[[str, int, int], None]
listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def progress_bar(
    title: str, total: int, done: int = 0, show: bool = True
) -> Iterator[Callable[..., None]]:
    """Yields `advance(note, count=1)`. The bar goes away when the work ends."""
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    hear = listener.get()
    hidden = not (show and hear is None and sys.stderr.isatty())
    columns = *Progress.get_default_columns(), TextColumn("{task.fields[note]}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=hidden) as bar:
        task = bar.add_task(title, total=total, completed=done, note="")

        def advance(note: str = "", count: int = 1) -> None:
            nonlocal done
            done += count
            bar.update(task, completed=done, note=note)
            if hear is not None:
                hear(title, done, total)

        yield advance
