"""JSON Lines: one object a line. A first pass finds every key and the type of its values."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from likelier.content import key_text
from likelier.errors import LikelierError
from likelier.tables.columns import MAX_COLUMNS
from likelier.tables.source import Numbered, Table
from likelier.tables.text import TextFile


class _Long(int):
    """An integer that a float would round."""


_DTYPES: dict[frozenset[type], pl.DataType] = {
    frozenset({bool}): pl.Boolean(),
    frozenset({int}): pl.Int64(),
    frozenset({_Long}): pl.Int64(),
    frozenset({int, _Long}): pl.Int64(),
    frozenset({float}): pl.Float64(),
    frozenset({int, float}): pl.Float64(),
}
# Python writes a missing value of pandas as NaN.
_DECODER = json.JSONDecoder(parse_constant=lambda word: None if word == "NaN" else float(word))


class JsonLinesTable(Table):
    unit = "line"

    def __init__(self, path: Path) -> None:
        self.name, self._text = str(path), TextFile(path)
        types: defaultdict[str, set[type]] = defaultdict(set)
        for _, record in self._records():
            for key, value in record.items():
                types[key].add(_type(value))
            if len(types) > MAX_COLUMNS:
                raise LikelierError(f"{path} has over {MAX_COLUMNS:,} keys. Keep those you need.")
        if not types:
            raise LikelierError(f"{path} is empty. Export it again.")
        self.json_columns = frozenset(key for key in types if types[key] & {dict, list})
        schema = {k: _DTYPES.get(frozenset(types[k] - {type(None)}), pl.String()) for k in types}
        super().__init__(str(path), pl.Schema(schema), [path])

    def _numbered(self, rows: int) -> Iterator[Numbered]:
        records = self._records()
        while batch := list(islice(records, rows)):
            try:
                columns = [self._column(key, batch) for key in self.schema]
            except UnicodeError as error:
                number = next(n for n, record in batch if not _is_unicode(record))
                raise LikelierError(
                    f"{self.name}, line {number} holds half of a surrogate pair. Remove it."
                ) from error
            yield pl.DataFrame(columns), pl.Series([number for number, _ in batch])

    def _column(self, key: str, batch: list[tuple[int, dict[str, Any]]]) -> pl.Series:
        values = [record.get(key) for _, record in batch]
        if self.schema[key] == pl.String:
            as_text: Callable[[Any], str] = _dumps if key in self.json_columns else key_text
            values = [None if value is None else as_text(value) for value in values]
        return pl.Series(key, values, self.schema[key])

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(self._text.lines(), 1):
            if not line.strip():
                continue
            try:
                record = _DECODER.decode(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise LikelierError(
                    f"{self.name}, line {number} is not a whole JSON object. Write one object "
                    "on each line, with no brackets, commas or comments around it."
                )
            yield number, record


def _type(value: Any) -> type:
    if isinstance(value, int) and abs(value) > 2**53:
        return _Long if -(2**63) <= value < 2**63 else str
    return type(value)


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _is_unicode(record: dict[str, Any]) -> bool:
    text = _dumps(record)
    return text.encode(errors="replace").decode() == text
