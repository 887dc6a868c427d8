"""A folder that holds a table of decisions and its table of events."""

from os import PathLike
from pathlib import Path
from typing import Any

from likelier.errors import LikelierError


def tables_in(data: Any, events: Any = None) -> tuple[Any, Any]:
    """A folder with a `labels.*` stands for that table and its `events.*`, unless given others."""
    if not isinstance(data, str | PathLike) or not Path(data).is_dir():
        return data, events
    labels, own = (sorted(Path(data).glob(f"{name}.*")) for name in ("labels", "events"))
    if not labels:
        return data, events
    for first, second, *_ in (found for found in (labels, own) if len(found) > 1):
        raise LikelierError(f"{data} has both {first.name} and {second.name}. Name the tables.")
    return labels[0], next(iter(own), None) if events is None else events
