"""A state as the text that a trunk reads."""

import re
from collections.abc import Mapping
from typing import Any

from likelier.content import checked, render
from likelier.errors import InvalidRequest, TooLarge

MAX_STATE_CHARACTERS = 2_000_000

_MEDIA = re.compile(r"^data:(image|video)/|\.(png|jpe?g|webp|gif|mp4|mov|webm)$", re.IGNORECASE)


def state_text(state: Any) -> str:
    """`{"text": ...}` alone is that text; any other object or array is rendered whole."""
    if state is None:
        raise InvalidRequest("missing. Give the text or JSON to decide about.", ("state",))
    if _holds_media(state):
        raise InvalidRequest("images and video are not supported. Send text or JSON.", ("state",))
    content = checked(state, ("state",))
    if isinstance(content, dict) and list(content) == ["text"]:
        content = content["text"]
    text = render(content)
    if len(text) > MAX_STATE_CHARACTERS:
        problem = f"longer than {MAX_STATE_CHARACTERS:,} characters. Send the part that matters."
        raise TooLarge(problem, ("state",))
    return text


def _holds_media(state: Any) -> bool:
    if not isinstance(state, Mapping):
        return isinstance(state, bytes) or type(state).__module__.startswith("PIL.")
    values = (state.get(key) for key in ("image", "images", "video"))
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return any(_holds_media(item) or _MEDIA.search(str(item)) for item in items)
