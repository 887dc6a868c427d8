"""Categories and words as numbers, and learning which of them are common enough to keep."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from likelier.histories.history import Histories
from likelier.histories.spec import Field, Schema

MISSING, UNSEEN, FIRST_KNOWN = 0, 1, 2
MAX_VOCABULARY = 4000
FEWEST_CUSTOMERS = 5  # A rarer value is read as unseen, which also teaches what unseen means.

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]+(?:'[a-z]+)?|\d+")


def distinct(column: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The values of a column whatever their case, and each cell's place among them. 0 is empty."""
    values = {"": 0}
    places = {
        cell: values.setdefault((cell or "").casefold(), len(values))
        for cell in dict.fromkeys(column)
    }
    return list(values), np.fromiter(map(places.__getitem__, column), np.int32, len(column))


def category_codes(values: Sequence[str], field: Field) -> np.ndarray:
    known = _places(field.vocabulary)
    codes = (known.get(value, UNSEEN) if value else MISSING for value in values)
    return np.fromiter(codes, np.int32, len(values))


def word_codes(values: Sequence[str], field: Field) -> list[list[int]]:
    known = _places(field.vocabulary)
    return [[known.get(term, UNSEEN) for term in _terms(value)] or [MISSING] for value in values]


def learn(histories: Histories, rows: np.ndarray) -> Schema:
    """The schema with the scales and vocabularies of what these decisions can see."""
    edges = np.zeros(len(histories.events) + 1, np.int64)
    np.add.at(edges, histories.start[rows], 1)
    np.add.at(edges, histories.stop[rows], -1)
    seen = np.flatnonzero(edges.cumsum()[:-1])
    schema, events, decisions = histories.schema, histories.events, histories.decisions

    def of_decisions(field: Field) -> Field:
        return _learned(field, decisions.columns[field.name][rows], rows)

    owners = histories.first[seen]
    learned = {
        "events": tuple(_learned(f, events.columns[f.name][seen], owners) for f in schema.events),
        "features": tuple(map(of_decisions, schema.features)),
        "note": schema.note and of_decisions(schema.note),
    }
    return schema.model_copy(update=learned)


def _learned(field: Field, column: np.ndarray, owners: np.ndarray) -> Field:
    if field.kind == "number":
        sizes = np.abs(column[np.nan_to_num(column) != 0])
        return field.model_copy(update={"scale": float(np.median(sizes)) / 4 if len(sizes) else 1})
    if field.kind not in ("category", "text"):
        return field
    values, places = distinct(column)
    pairs = np.unique(owners.astype(np.int64) * len(values) + places)
    customers = np.bincount(pairs % len(values), minlength=len(values)).tolist()
    counts: Counter[str] = Counter()
    for value, count in zip(values[1:], customers[1:], strict=True):
        counts.update(dict.fromkeys(_terms(value) if field.kind == "text" else [value], count))
    common = sorted((-count, term) for term, count in counts.items() if count >= FEWEST_CUSTOMERS)
    return field.model_copy(update={"vocabulary": tuple(t for _, t in common[:MAX_VOCABULARY])})


def _terms(text: str) -> Iterable[str]:
    """Words, and pairs of words so that "not mine" differs from "mine"."""
    words = _WORD.findall(text.replace("\u2019", "'"))
    return words + [f"{first} {second}" for first, second in pairwise(words)]


@lru_cache(maxsize=256)
def _places(vocabulary: tuple[str, ...]) -> dict[str, int]:
    return {term: place for place, term in enumerate(vocabulary, FIRST_KNOWN)}
