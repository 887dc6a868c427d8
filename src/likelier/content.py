"""Content is what the protocol allows in a state, instruction or description: text or JSON."""

import json
import math
import re
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any

import numpy as np
from pydantic import BaseModel

from likelier.errors import InvalidRequest, Location, TooLarge, shorten

MAX_DEPTH = 32
MAX_VALUES = 200_000

_SURROGATE = re.compile("[\ud800-\udfff]")
_LOOKS_LIKE_STRUCTURE = re.compile(r'[{}\[\]";:\n]|^(true|false|null|)$')


class Repeated(dict[str, Any]):
    """An object in which a document gave `key` twice. Only its reader knows where that was."""

    key: str


class Spelled(float):
    """A number that a document may have meant as a name, such as the version 3.10."""

    text: str


def refuse_repeats(value: Any, location: Location) -> None:
    if isinstance(value, Repeated):
        raise InvalidRequest(f"'{shorten(value.key)}' is repeated. Keep one.", location)


def checked(value: Any, location: Location) -> Any:
    """A plain JSON copy of `value`, refused if it is too deep, too large or not JSON at all."""
    remaining = MAX_VALUES

    def copy(item: Any, depth: int) -> Any:
        nonlocal remaining
        remaining -= 1
        if depth > MAX_DEPTH:
            raise TooLarge(f"nested more than {MAX_DEPTH} levels deep. Flatten it.", location)
        if remaining < 0:
            raise TooLarge(f"holds more than {MAX_VALUES:,} values. Send less.", location)
        if isinstance(item, BaseModel):
            item = item.model_dump(mode="json")
        if isinstance(item, Mapping):
            refuse_repeats(item, location)
            fields = {key_text(_scalar(k, location)): copy(v, depth + 1) for k, v in item.items()}
            if len(fields) < len(item):
                raise InvalidRequest("two keys are spelled alike. Keep one.", location)
            return fields
        if isinstance(item, list | tuple):
            return [copy(inner, depth + 1) for inner in item]
        return _scalar(item, location)

    return copy(value, 0)


def _scalar(value: Any, location: Location) -> str | float | None:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str) and _SURROGATE.search(value):
        raise InvalidRequest("holds half of a surrogate pair. Send valid Unicode.", location)
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise InvalidRequest(f"a {type(value).__name__} is not text or JSON. Convert it.", location)


def key_text(key: Any) -> str:
    """A name that arrived as a number or a boolean, as it was typed or as JSON would spell it."""
    if isinstance(key, Spelled):
        return key.text
    return key if isinstance(key, str) else json.dumps(key)


def render(value: Any) -> str:
    """Checked content as a trunk reads it: `order: {paid: false; items: [tea; mug]}`.

    This takes far fewer tokens than JSON. A string that could pass for structure keeps its quotes.
    Saved models were trained on this form, so changing it needs a new layout name.
    """
    if value is None or isinstance(value, str):
        return value or ""
    return _nested(value)[1:-1] if value and isinstance(value, dict) else _nested(value)


def _nested(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + "; ".join(f"{_nested(k)}: {_nested(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + "; ".join(map(_nested, value)) + "]"
    if isinstance(value, str) and not _LOOKS_LIKE_STRUCTURE.search(value):
        return value
    return json.dumps(value, ensure_ascii=False)
