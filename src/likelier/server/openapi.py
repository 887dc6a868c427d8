"""The API as OpenAPI describes it. This is only documentation: `likelier.requests` validates."""

from typing import Any

from likelier.questions import MAX_OPTIONS

Schema = dict[str, Any]


def _object(required: Schema, **optional: Schema) -> Schema:
    return {"type": "object", "required": list(required), "properties": required | optional}


def _map(values: Schema, **bounds: int) -> Schema:
    return {"type": "object", "additionalProperties": values, **bounds}


def _list(items: Schema, **bounds: int) -> Schema:
    return {"type": "array", "items": items, **bounds}


def _flag(description: str) -> Schema:
    return {"type": "boolean", "description": description}


def _json(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _question(kind: str, required: Schema, **optional: Schema) -> Schema:
    fields = _object({"type": {"const": kind}} | required, instructions=_MAYBE, **optional)
    return fields | {"title": kind, "additionalProperties": False}


def _answer(kind: str, **required: Schema) -> Schema:
    fields = _object(
        {"type": {"const": kind}} | required,
        x_head={"enum": ["open", "fitted"]},
        x_calibrated={"type": "boolean"},
        x_probabilities=_map(_SHARE) | {"description": "Under the names that the request gave."},
        x_review=_flag("Whether a person should check this answer."),
        x_plausible=_list(_TEXT),
        x_evidence=_list(_object({"index": _COUNT, "part": {}, "effect": {"type": "number"}})),
    )
    return fields | {"title": kind}


_TEXT: Schema = {"type": "string"}
_COUNT: Schema = {"type": "integer", "minimum": 0}
_SHARE: Schema = {"type": "number", "minimum": 0, "maximum": 1}
_CONTENT: Schema = {"type": ["string", "object", "array"]}
_MAYBE: Schema = {"type": ["string", "object", "array", "null"]}

_QUESTIONS = [
    _question("noul", {}, criteria=_object({}, true=_MAYBE, false=_MAYBE)),
    _question("choice", {"criteria": _map(_MAYBE, minProperties=2, maxProperties=MAX_OPTIONS)}),
    _question("score", {"criteria": _list(_CONTENT, minItems=2, maxItems=MAX_OPTIONS)}),
]
_EXAMPLE = {
    "model": "jev-latest",
    "state": "I was billed twice. Please refund one payment.",
    "questions": {
        "urgent": {"type": "noul", "instructions": "Is it urgent?"},
        "team": {"type": "choice", "criteria": {"billing": "Money", "shipping": "Parcels"}},
    },
}
_ASSET = _object({"type": {"enum": ["image", "video"]}, "data_base64": _TEXT})
_REQUEST = _object(
    {"state": _CONTENT},
    model=_TEXT | {"description": "A name from /v1/models.", "default": "jev-latest"},
    questions=_map({"oneOf": _QUESTIONS}, minProperties=1)
    | {"description": "By id. Leave it out to ask a fitted model its own."},
    assets=_map(_ASSET) | {"description": "Pictures, by the placeholder that the state holds."},
    x_truncate=_flag("Cut the end of a state that is too long."),
    x_explain=_flag("Name the parts of the state that moved each answer most."),
) | {"examples": [_EXAMPLE]}

_SPREAD = {"confidence": _SHARE, "probabilities": _map(_SHARE)}
_ANSWERS = [
    _answer("noul", noul=_SHARE),
    _answer("choice", choice=_TEXT, **_SPREAD),
    _answer("score", score={"type": "number"}, legend=_map(_CONTENT), **_SPREAD),
]
_RESPONSE = _object(
    {
        "model": _TEXT,
        "usage": _object({"input_tokens": _COUNT, "output_tokens": _COUNT}),
        "answers": _map({"oneOf": _ANSWERS}),
    },
    x_truncated_tokens=_COUNT,
    x_novel=_flag("Whether the state is unlike those that the model was fitted on."),
    x_headline={"type": "object"},
)

_PROBLEM = _object({"loc": _list({"type": ["string", "integer"]}), "msg": _TEXT, "type": _TEXT})
_REFUSED = _json("Refused.", _object({"detail": _object({"error_type": _TEXT, "message": _TEXT})}))
_MODEL = _object(
    {"name": _TEXT, "description": _TEXT, "release_date": _TEXT | {"format": "date"}},
    x_questions={"type": "object", "description": "What the model was fitted on."},
    x_sees=_flag("Whether a state may hold images or video."),
)

KEY_SCHEME = {"key": {"type": "http", "scheme": "bearer"}}
KEYED: Schema = {"security": [{"key": []}, {}], "responses": {"default": _REFUSED}}
MODELS = KEYED | {
    "responses": {"200": _json("Served.", _object({"models": _list(_MODEL)})), "default": _REFUSED}
}
SYSTEM_ONE = KEYED | {
    "requestBody": _json("May be sent with Content-Encoding: zstd.", _REQUEST) | {"required": True},
    "responses": {
        "200": _json("One answer for each question.", _RESPONSE),
        "422": _json("Invalid, or past a limit.", _object({"detail": _list(_PROBLEM)})),
        "default": _REFUSED,
    },
}
