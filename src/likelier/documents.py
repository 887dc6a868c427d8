"""JSON and YAML documents, read without dropping a repeated key or turning `no` into false."""

import json
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from likelier.content import MAX_DEPTH, MAX_VALUES, Repeated, Spelled, checked
from likelier.errors import InvalidRequest, LikelierError, TooLarge, shorten, suggest

MAX_DOCUMENT_BYTES = 8 * 2**20

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_HASH_NUMBER = re.compile(r" +#[0-9]")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep. Flatten it."

Settings = TypeVar("Settings", bound=BaseModel)


def read_document(path: Path) -> Any:
    """The value in a JSON or YAML file. The path `-` is standard input."""
    name = "standard input" if str(path) == "-" else str(path)
    try:
        if str(path) == "-":
            raw = sys.stdin.buffer.read(MAX_DOCUMENT_BYTES + 1)
        else:
            with path.open("rb") as file:
                raw = file.read(MAX_DOCUMENT_BYTES + 1)
        if len(raw) > MAX_DOCUMENT_BYTES:
            raise TooLarge(f"larger than {MAX_DOCUMENT_BYTES >> 20} MB. Send less.")
        try:
            return parse_json(raw)
        except InvalidRequest:
            if path.suffix.lower() == ".json":
                raise
            return _parse_yaml(raw)
    except OSError as error:
        raise LikelierError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
    except InvalidRequest as error:
        raise LikelierError(f"{name}: {error}") from None


def read_settings(path: Path, schema: type[Settings]) -> Settings:
    """A JSON or YAML file, validated as `schema`."""
    return validate_settings(read_document(path), schema, str(path))


def validate_settings(values: Any, schema: type[Settings], origin: str) -> Settings:
    try:
        return schema.model_validate(checked(values, ()))
    except InvalidRequest as error:
        raise LikelierError(f"{origin}: {error}") from None
    except ValidationError as error:
        problems = (_problem(found, schema) for found in error.errors()[:5])
        raise LikelierError(f"{origin}: {' '.join(problems)}") from None


def _problem(found: Mapping[str, Any], schema: type[BaseModel]) -> str:
    path, message = [shorten(str(part)) for part in found["loc"]], f"{found['msg']}."
    if found["type"] == "missing":
        message = "missing. Add it."
    elif found["type"] == "model_type":
        message = "give an object of settings."
    elif found["type"] == "extra_forbidden":
        message = f"unknown setting. {suggest(path[-1], _settings_at(schema, path[:-1]))}"
    return ": ".join(filter(None, [".".join(path), message]))


def _settings_at(annotation: Any, path: Sequence[str]) -> list[str]:
    """The names that the section at `path` takes."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [name for inner in get_args(annotation) for name in _settings_at(inner, path)]
    fields = annotation.model_fields
    for depth, name in enumerate(path, 1):  # The other parts are indexes into lists.
        if name in fields:
            return _settings_at(fields[name].annotation, path[depth:])
    return list(fields)


def parse_json(raw: bytes | str) -> Any:
    try:
        return json.loads(raw, object_pairs_hook=_object)
    except RecursionError:
        raise TooLarge(_TOO_DEEP) from None
    except UnicodeDecodeError:
        raise InvalidRequest("not Unicode text. Save it as UTF-8.") from None
    except ValueError as error:
        raise InvalidRequest(f"not valid JSON: {error}.") from None


def _parse_yaml(raw: bytes) -> Any:
    """YAML's syntax with JSON's values: keys are text as typed, and so are `no`, `007`, `12:30`."""
    remaining = MAX_VALUES

    def convert(node: yaml.Node) -> Any:
        nonlocal remaining
        remaining -= 1  # Aliases can make a small file stand for a huge value.
        if remaining < 0:
            raise TooLarge(f"holds more than {MAX_VALUES:,} values. Send less.")
        if isinstance(node, yaml.SequenceNode):
            return [convert(item) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return _object([(_yaml_key(key), convert(value)) for key, value in node.value])
        return _unquoted(node) if getattr(node, "style", None) is None else node.value

    try:
        root = yaml.compose(raw, yaml.BaseLoader)
        return None if root is None else convert(root)
    except RecursionError:
        raise TooLarge(_TOO_DEEP) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "Indent with spaces, and quote any text that holds ': ' or starts with a symbol."
        if "\N{NO-BREAK SPACE}".encode() in raw:
            remedy = "The file holds no-break spaces: replace them with ordinary ones."
        problem = f"line {line} is not valid JSON or YAML: {error.problem}. {remedy}"
        raise InvalidRequest(problem) from None
    except yaml.YAMLError:
        raise InvalidRequest("not Unicode text. Save it as UTF-8.") from None


def _unquoted(node: yaml.Node) -> Any:
    end = node.end_mark
    if _HASH_NUMBER.match(end.buffer or "", end.pointer):
        raise InvalidRequest(
            f"line {end.line + 1}: YAML drops all that follows ' #' as a comment. Quote the text."
        )
    if not _NUMBER.fullmatch(node.value):
        return _WORDS.get(node.value.lower(), node.value)
    if isinstance(number := json.loads(node.value), float):
        number = Spelled(number)
        number.text = node.value
    return number


def _yaml_key(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode) or (node.value == "<<" and node.style is None):
        raise InvalidRequest(f"line {node.start_mark.line + 1}: a key must be a plain name.")
    return str(node.value)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) == len(pairs):
        return fields
    repeated = Repeated(fields)
    repeated.key = Counter(key for key, _ in pairs).most_common(1)[0][0]
    return repeated
