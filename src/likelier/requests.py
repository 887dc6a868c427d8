"""Every way of asking, parsed into questions: the protocol, the list form, Pydantic, one line."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from likelier.content import checked, key_text, refuse_repeats, render
from likelier.errors import InvalidRequest, shorten, suggest
from likelier.media.assets import with_assets
from likelier.questions import KINDS, Choice, Noul, Question, Score, truth

Questions = Mapping[str, Any] | Sequence[Any] | type[BaseModel]

_LIST_TYPES: Mapping[str, type[Question]] = {
    **KINDS,
    "categorical": Choice,
    "boolean": Noul,
    "ordinal": Score,
}
_PROTOCOL_FIELDS = ("type", "instructions", "criteria")
_LIST_FIELDS = ("id", "type", "question", "choices")
_ONE_LINE = re.compile(r"(?:(?P<id>\w+)=)?(?P<prompt>.*?)(?:\[(?P<options>[^\[\]]*)\])?", re.DOTALL)


@dataclass(frozen=True)
class Request:
    """`questions` is None where the request leaves them to a fitted model."""

    state: Any
    questions: dict[str, Question] | None


def parse_request(raw: Any) -> Request:
    """A whole request, in the protocol's form or the list form. Unknown keys are ignored."""
    if not isinstance(raw, Mapping):
        raise InvalidRequest("a request is an object with 'state' and 'questions'.")
    refuse_repeats(raw, ())
    if raw.get("state") is None:
        raise InvalidRequest("missing. Give the text or JSON to decide about.", ("state",))
    state, questions = with_assets(raw, _questions_in(raw))
    return Request(state, None if questions is None else parse_questions(questions))


def parse_question_file(raw: Any) -> dict[str, Question]:
    """The questions of a document that holds them alone, or inside a request."""
    if isinstance(raw, Mapping):
        refuse_repeats(raw, ())
        inner = _questions_in(raw)
        is_one_question = isinstance(inner, Mapping) and isinstance(inner.get("type"), str)
        if inner is not None and not is_one_question:
            return parse_questions(inner)
    return parse_questions(raw)


def _questions_in(raw: Mapping[str, Any]) -> Any:
    own, schema = raw.get("questions"), raw.get("schema")
    refuse_repeats(schema, ("schema",))
    listed = schema.get("questions") if isinstance(schema, Mapping) else None
    if own is not None and listed is not None:
        raise InvalidRequest("given here and in 'schema' too. Keep one.", ("questions",))
    return listed if own is None else own


def parse_questions(raw: Questions) -> dict[str, Question]:
    """Questions by id, from a mapping of them, the list form or a Pydantic class."""
    parse: Callable[[Any], Question]
    if isinstance(raw, type) and issubclass(raw, BaseModel):
        entries, parse = [(name, (name, info)) for name, info in raw.model_fields.items()], _field
    elif isinstance(raw, Mapping):
        refuse_repeats(raw, ("questions",))
        entries, parse = list(raw.items()), parse_question
    elif isinstance(raw, list | tuple):
        entries, parse = [(_listed_id(item, i), item) for i, item in enumerate(raw)], _listed
    else:
        raise InvalidRequest("give an object of questions by id, or a list.", ("questions",))
    if not entries:
        raise InvalidRequest("ask at least one question.", ("questions",))
    questions: dict[str, Question] = {}
    for key, entry in entries:
        name = key_text(checked(key, ("questions",)))
        if not name or name in questions:
            raise InvalidRequest("each question needs an id of its own.", ("questions", name))
        try:
            questions[name] = parse(entry)
        except InvalidRequest as error:
            renamed = {"criteria": "choices", "names": "choices"} if parse is _listed else {}
            location = (renamed.get(str(part), part) for part in error.location)
            raise type(error)(error.problem, ("questions", name, *location)) from None
    return questions


def parse_question(raw: Any) -> Question:
    """One question in the protocol's form."""
    if isinstance(raw, Question):
        return raw
    kind = _kind(raw, _PROTOCOL_FIELDS, KINDS)
    names = checked(raw.get("x_names"), ("x_names",))
    if names is not None and not isinstance(names, list):
        raise InvalidRequest("give a list of names.", ("x_names",))
    return kind(raw.get("instructions"), raw.get("criteria"), names=_names(names or []) or None)


def parse_one_liners(lines: Sequence[str]) -> dict[str, Question]:
    """`Is it urgent?`, `team=Who takes it? [billing, post]` or `How bad? [low < high]`."""
    entries = []
    for number, line in enumerate(lines, 1):
        match = _ONE_LINE.fullmatch(line.strip())
        assert match is not None  # Every part of the pattern is optional.
        entry: dict[str, Any] = {"id": match["id"] or f"q{number}", "type": "noul"}
        if (options := match["options"]) is not None:
            rising = " < " if " < " in options or "," in options else "<"
            separator, entry["type"] = (rising, "score") if rising in options else (",", "choice")
            entry["choices"] = list(filter(None, map(str.strip, options.split(separator))))
        entries.append(entry | {"question": match["prompt"].strip()})
    return parse_questions(entries)


def field_values(annotation: Any) -> dict[str, Any]:
    """The value of a Pydantic field that each option stands for."""
    if annotation is bool:
        return {"yes": True, "no": False}
    if get_origin(annotation) is Literal:
        values = list(get_args(annotation))
    elif isinstance(annotation, type) and issubclass(annotation, Enum):
        values = list(annotation)
    else:
        raise InvalidRequest("only bool, Literal and Enum fields can be asked.")
    return {_value_name(value): value for value in values}


def _value_name(value: Any) -> str:
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name
    return key_text(value)


def _field(field: Any) -> Question:
    name, info = field
    instructions = info.description or name.replace("_", " ")
    options = list(field_values(info.annotation))
    return Noul(instructions) if info.annotation is bool else Choice(instructions, options)


def _listed_id(item: Any, index: int) -> Any:
    if not isinstance(item, Mapping) or item.get("id") is None:
        raise InvalidRequest("a listed question is an object with an 'id'.", ("questions", index))
    return item["id"]


def _listed(raw: Any) -> Question:
    kind = _kind(raw, _LIST_FIELDS, _LIST_TYPES)
    prompt, choices = raw.get("question"), checked(raw.get("choices"), ("choices",))
    if kind is Choice or choices is None:
        return kind(prompt, choices)
    if not isinstance(choices, list):
        raise InvalidRequest("give a list.", ("choices",))
    names = _names(choices)
    if kind is Score:
        return Score(prompt, choices, names=names)
    if len(names) != 2:
        raise InvalidRequest(f"a boolean has two choices, not {len(names)}.", ("choices",))
    if set(map(truth, names)) == {True, False}:
        return Noul(prompt, names=names if truth(names[0]) else names[::-1])
    # Nothing says which of "approve" and "deny" is the yes, so the words must be read.
    return Choice(prompt, names)


def _names(values: list[Any]) -> tuple[str, ...]:
    return tuple(render(v) if isinstance(v, dict | list) else key_text(v) for v in values)


def _kind(raw: Any, fields: Sequence[str], types: Mapping[str, type[Question]]) -> type[Question]:
    if not isinstance(raw, Mapping):
        raise InvalidRequest(f"a question is an object with the fields {', '.join(fields)}.")
    refuse_repeats(raw, ())
    name = raw.get("type")
    if not isinstance(name, str):
        raise InvalidRequest("missing. Use 'choice', 'noul' (yes or no) or 'score'.", ("type",))
    if (kind := types.get(name.strip().lower())) is None:
        problem = (
            f"'{shorten(name)}' is not supported. Use 'choice', 'noul' (yes or no) or 'score'."
        )
        raise InvalidRequest(problem, ("type",))
    for key in map(str, raw):
        if key not in fields and not key.startswith("x_"):
            raise InvalidRequest(f"unknown field. {suggest(key, fields)}", (shorten(key),))
    return kind
