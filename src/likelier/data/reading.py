"""Reading examples from a file or the Hub, in whichever of the two formats they are."""

import gzip
import json
import logging
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from likelier.data.example import Example
from likelier.data.labelled import LabelledStates, target_for
from likelier.data.open_jev import OpenJevRows, download, is_open_jev, parquet_rows
from likelier.errors import LikelierError, shorten, suggest

__all__ = [
    "check_disjoint",
    "holds_examples",
    "is_labelled_states",
    "mixes_splits",
    "read_examples",
    "target_for",
]

MAX_LINE_CHARS = 32 * 2**20

_SUFFIXES = (".jsonl.gz", ".jsonl", ".parquet")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_NAME = re.compile(r".*\.(jsonl?|ndjson|gz|parquet|[ct]sv|xlsx?|txt)", re.IGNORECASE)

logger = logging.getLogger(__name__)


def read_examples(
    source: str | Path,
    *,
    split: str | None = None,
    config: str | None = None,
    revision: str | None = None,
) -> list[Example]:
    """The labelled states or Open-Jev rows of a file, a folder or a Hub dataset, in their order.

    `split` picks a file in a folder or on the Hub (`train` by default), and in a file keeps the
    rows that name that split or none. `config` and `revision` are for the Hub.
    """
    if _is_hub_name(source):
        path = download(str(source), split, config, revision)
    else:
        path = _local_file(Path(source), split)
    default_source = path.name.partition(".")[0]
    reader: LabelledStates | OpenJevRows | None = None
    other_splits = set()
    for place, row in _rows(path):
        if split and str(row.get("split") or split) != split:
            other_splits.add(str(row["split"]))
            continue
        if reader is None and (is_open_jev(row) or "state_json" in row):
            reader = OpenJevRows(default_source)
        reader = reader or LabelledStates(path.absolute().parent, default_source)
        try:
            reader.add(row, f"{path}, {place}")
        except LikelierError as error:
            raise LikelierError(f"{path}, {place}: {error}") from None
        except RecursionError:
            raise LikelierError(f"{path}, {place}: nested too deeply. Flatten it.") from None
    if reader is None and split and other_splits:
        hint = suggest(split, sorted(other_splits))
        raise LikelierError(f"{path} has no rows in the split '{shorten(split)}'. {hint}")
    if reader is None or not (examples := reader.examples()):
        raise LikelierError(f"{path} has no labelled rows. Add some.")
    if reader.unlabelled:
        logger.warning("%s: left out %d states that have no labels.", path, reader.unlabelled)
    return examples


def mixes_splits(path: Path) -> bool:
    """Whether the rows of a file name more than one split."""
    named = (row["split"] for _, row in _rows(path) if row.get("split"))
    first = next(named, None)
    return any(split != first for split in named)


def is_labelled_states(path: str | Path) -> bool:
    """Whether this is a file of labelled states, and not an ordinary table."""
    row = _first_row(Path(path))
    return {"state", "questions"} <= row.keys() and isinstance(row["questions"], dict | list)


def holds_examples(source: str | Path) -> bool:
    """Whether `read_examples` is the reader for this, and not the reader of ordinary tables."""
    path = Path(source)
    if path.is_dir():
        return any(holds_examples(file) for file in sorted(path.glob("*.*"))[:8] if file.is_file())
    return _is_hub_name(source) or is_labelled_states(path) or is_open_jev(_first_row(path))


def check_disjoint(splits: Mapping[str, Sequence[Example]]) -> None:
    """Refuses a group that is in two splits, since scores on either would then be too good."""
    homes: dict[str, str] = {}
    for name, examples in splits.items():
        for group in (example.group for example in examples if example.group is not None):
            if homes.setdefault(group, name) != name:
                raise LikelierError(
                    f"the group '{shorten(group)}' is in both {homes[group]} and {name}. "
                    "Keep each group in one split."
                )


def _is_hub_name(source: str | Path) -> bool:
    name = str(source)
    return bool(_HUB_NAME.fullmatch(name)) and not (
        _FILE_NAME.fullmatch(name) or Path(name).parent.exists()
    )


def _local_file(path: Path, split: str | None) -> Path:
    if not path.is_dir():
        return path
    split = split or "train"
    names = [f"{split}{suffix}" for suffix in (*_SUFFIXES, "-00000-of-00001.parquet")]
    for name in names:
        if (path / name).is_file():
            return path / name
    raise LikelierError(f"the folder {path} has none of {', '.join(names)}. Name a file in it.")


def _first_row(path: Path) -> dict[str, Any]:
    try:
        return next(_rows(path), ("", {}))[1]
    except LikelierError:
        return {}


def _rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    try:
        if path.suffix.lower() == ".parquet":
            yield from ((f"row {n}", row) for n, row in enumerate(parquet_rows(path), 1))
        else:
            yield from _json_lines(path)
    except UnicodeDecodeError:
        raise LikelierError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise LikelierError(f"{path} cannot be read: {reason}. Check the file.") from None


def _json_lines(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        for number in count(1):
            line = file.readline(MAX_LINE_CHARS + 1)
            if not line:
                return
            if not line.isspace():
                yield f"line {number}", _json_object(line, f"{path}, line {number}")


def _json_object(line: str, where: str) -> dict[str, Any]:
    if len(line) > MAX_LINE_CHARS:
        raise LikelierError(f"{where}: over {MAX_LINE_CHARS:,} characters. Shorten the state.")
    try:
        row = json.loads(line, object_pairs_hook=_without_repeats)
    except LikelierError as error:
        raise LikelierError(f"{where}: {error}") from None
    except (ValueError, RecursionError) as error:
        problem = f"not valid JSON ({getattr(error, 'msg', 'too deep, or a number too long')})"
        raise LikelierError(f"{where}: {problem}. Write one object on each line.") from None
    if not isinstance(row, dict):
        raise LikelierError(f"{where}: not a JSON object. Write one object on each line.")
    return row


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise LikelierError(f"the key '{shorten(key)}' is repeated. Keep one.")
    return fields
