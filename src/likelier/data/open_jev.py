"""Open-Jev's format (huggingface.co/datasets/ZefanCai/Open-Jev): one row is one question."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from likelier.content import checked
from likelier.data.example import Example
from likelier.data.labelled import distribution, optional_text, require
from likelier.errors import LikelierError, shorten, suggest
from likelier.questions import KINDS, Choice, Noul, Question, Score, truth

DEFAULT_CONFIG = "release-v2-redistributable"

# `metadata_json` and `record_json` can reveal the label, so they are never even read.
_COLUMNS = ("id", "group_id", "split", "source", "kind", "question", "options", "target")


class OpenJevRows:
    """Collects rows into examples. Rows about one state merge, so that it is read only once."""

    unlabelled = 0

    def __init__(self, source: str) -> None:
        self._source = source
        self._states: dict[tuple[str, str | None, str], tuple[Any, dict, dict, str]] = {}

    def add(self, row: Mapping[str, Any], place: str) -> None:
        state_key = "state" if "state" in row and "state_json" not in row else "state_json"
        require(row, state_key, "kind", "question", "options", "target")
        state = row["state"] if state_key == "state" else _decoded(row["state_json"])
        question, target = _question_and_target(row)
        source = optional_text(row.get("source")) or self._source
        key = (source, optional_text(row.get("group_id")), json.dumps(state))
        if key not in self._states:
            self._states[key] = (checked(state, ("state",)), {}, {}, place)
        _, questions, targets, _ = self._states[key]
        name = optional_text(row.get("id")) or question.prompt
        if name in questions:
            name = f"{name}#{len(questions) + 1}"
        questions[name], targets[name] = question, target

    def examples(self) -> list[Example]:
        return [
            Example(state, questions, targets, source, group, place=place)
            for (source, group, _), (state, questions, targets, place) in self._states.items()
        ]


def is_open_jev(row: Mapping[str, Any]) -> bool:
    return {"kind", "options", "target"} <= row.keys() and bool({"state", "state_json"} & set(row))


def parquet_rows(path: Path) -> Iterator[dict[str, Any]]:
    import polars as pl

    try:
        table = pl.scan_parquet(path, glob=False)
        wanted = {*_COLUMNS, "state", "state_json"} & set(table.collect_schema().names())
        yield from table.select(sorted(wanted)).collect().iter_rows(named=True)
    except pl.exceptions.PolarsError as error:
        raise LikelierError(f"{path} is not a whole Parquet file: {error}") from None


def download(name: str, split: str | None, config: str | None, revision: str | None) -> Path:
    """One split of a dataset on the Hugging Face Hub that is laid out like Open-Jev."""
    import huggingface_hub

    filename = f"data/{config or DEFAULT_CONFIG}/{split or 'train'}-00000-of-00001.parquet"
    try:
        return Path(
            huggingface_hub.hf_hub_download(name, filename, repo_type="dataset", revision=revision)
        )
    except (OSError, ValueError, huggingface_hub.errors.EntryNotFoundError) as error:
        raise LikelierError(
            f"'{shorten(name)}' is not a file here, and {filename} could not be fetched from a Hub "
            f"dataset of that name ({type(error).__name__}). Check the name, config and split."
        ) from error


def _decoded(state_json: Any) -> Any:
    try:
        return json.loads(state_json)
    except (TypeError, ValueError):
        raise LikelierError("'state_json' is not JSON text. Quote a plain string.") from None


def _question_and_target(row: Mapping[str, Any]) -> tuple[Question, tuple[float, ...]]:
    kind, text, options = str(row["kind"]).strip().lower(), row["question"], row["options"]
    if kind not in KINDS:
        raise LikelierError(f"'{shorten(kind)}' is not a kind of question. {suggest(kind, KINDS)}")
    if not isinstance(text, str):
        raise LikelierError("'question' must be text.")
    if not isinstance(options, list) or not all(isinstance(option, str) for option in options):
        raise LikelierError("'options' must be a list of strings.")
    if not isinstance(row["target"], list):
        raise LikelierError("'target' must list one probability for each option, not an index.")
    target = distribution(row["target"], len(options))
    if kind == "noul":
        sides = [truth(option) for option in options]
        if sides not in ([False, True], [True, False]):
            raise LikelierError('the options of a noul must be ["no", "yes"].')
        target = target if sides[0] else target[::-1]
    return _question(kind, text, tuple(options)), target


@lru_cache(maxsize=4096)
def _question(kind: str, text: str, options: tuple[str, ...]) -> Question:
    if kind == "noul":
        return Noul(text)
    if kind == "score":
        return Score(text, list(options))
    parts = (option.partition(": ") for option in options)
    described = {name: description or None for name, _, description in parts}
    # Where two options start alike, what precedes the colon was not a name after all.
    return Choice(text, described if len(described) == len(options) else list(options))
