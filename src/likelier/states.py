"""A state as the text that a trunk reads."""

from typing import Any

from likelier.content import checked, render
from likelier.errors import InvalidRequest, TooLarge
from likelier.media.sources import CANNOT_SEE, holds_media

MAX_STATE_CHARACTERS = 2_000_000


def state_text(state: Any) -> str:
    """`{"text": ...}` alone is that text; any other object or array is rendered whole."""
    if state is None:
        raise InvalidRequest("missing. Give the text or JSON to decide about.", ("state",))
    if holds_media(state):
        raise InvalidRequest(CANNOT_SEE, ("state",))
    content = checked(state, ("state",))
    if isinstance(content, dict) and list(content) == ["text"]:
        content = content["text"]
    text = render(content)
    if len(text) > MAX_STATE_CHARACTERS:
        problem = f"longer than {MAX_STATE_CHARACTERS:,} characters. Send the part that matters."
        raise TooLarge(problem, ("state",))
    return text
