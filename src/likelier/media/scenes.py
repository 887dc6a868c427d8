"""A state taken apart into its pictures and its text."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from likelier.content import MAX_DEPTH, MAX_VALUES, refuse_repeats
from likelier.errors import InvalidRequest, TooLarge, shorten
from likelier.media.limits import MAX_FILES
from likelier.media.sources import Media, Passage, as_media, named_file
from likelier.states import state_text

_MARK = secrets.token_hex(16)  # Stands for a picture while a state is rendered. No text has it.
_GONE = object()


@dataclass(frozen=True)
class Scene:
    """`parts` is the rendered state with each picture in its place. `text` is what else it says."""

    parts: tuple[str | Media, ...]
    text: str

    @property
    def media(self) -> list[Media]:
        return [part for part in self.parts if isinstance(part, Media)]


def scene_of(state: Any) -> Scene:
    if (name := named_file(state)) is not None:
        raise InvalidRequest(
            f"'{shorten(name)}' is a path or an address, which is not opened here. "
            "Send the picture itself: to a server, in 'assets'.",
            ("state",),
        )
    media: list[Media] = []
    marked = _marked(state, media)
    if len(media) > MAX_FILES:
        problem = f"holds {len(media):,} pictures, and the limit is {MAX_FILES}. Send fewer."
        raise TooLarge(problem, ("state",))
    rest = _without_marks(marked)
    if isinstance(rest, dict | list) and len(rest) == 1:
        (rest,) = rest.values() if isinstance(rest, dict) else rest
    first, *others = state_text(marked).split(_MARK)
    parts = (first, *(part for pair in zip(media, others, strict=True) for part in pair))
    text = "" if rest is _GONE or rest is None else state_text(rest)
    return Scene(tuple(part for part in parts if part != ""), text)


def no_picture() -> InvalidRequest:
    return InvalidRequest(
        'this model reads pictures, and here is none. Give one as {"image": PATH}, with --image, '
        "or to a server in 'assets'.",
        ("state",),
    )


def _marked(state: Any, found: list[Media]) -> Any:
    """Whatever is too deep or too large is left as it is, for `state_text` to refuse."""
    remaining = MAX_VALUES

    def copy(value: Any, depth: int) -> Any:
        nonlocal remaining
        remaining -= 1
        if depth > MAX_DEPTH or remaining < 0:
            return value
        if isinstance(value, Mapping):
            refuse_repeats(value, ("state",))
            return {key: copy(inner, depth + 1) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [copy(inner, depth + 1) for inner in value]
        if isinstance(value, Passage):
            return "".join(p if isinstance(p, str) else copy(p, depth) for p in value.parts)
        if media := as_media(value):
            found.append(media)
            return _MARK
        return value

    marked = copy(state, 0)
    state_text(marked)
    return marked


def _without_marks(value: Any) -> Any:
    """A field that held only pictures goes with them."""
    if isinstance(value, str) and _MARK in value:
        return re.sub(_MARK + r"\s*", "", value).strip() or _GONE
    if isinstance(value, dict) and value:
        fields = ((key, _without_marks(inner)) for key, inner in value.items())
        return {key: inner for key, inner in fields if inner is not _GONE} or _GONE
    if isinstance(value, list) and value:
        return [inner for inner in map(_without_marks, value) if inner is not _GONE] or _GONE
    return value
