"""Explaining an answer about a picture by covering each part of it in turn."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from likelier.media.scenes import scene_of
from likelier.media.sources import Passage, as_media, holds_media

_REGIONS = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)


def picture_ablations(state: Any) -> list[tuple[str, Any]]:
    """Each ninth of the pictures, and any text, with the state that lacks it."""
    parts = [
        (f"the {name} of the picture", _covered(state, (x / 3, y / 3, (x + 1) / 3, (y + 1) / 3)))
        for y, names in enumerate(_REGIONS)
        for x, name in enumerate(names)
    ]
    text = scene_of(state).text
    return [*parts, (text, _without_text(state))] if text else parts


def _without_text(state: Any) -> Any:
    """Fields keep their names, by which a fitted model tells its pictures apart."""
    if not isinstance(state, Mapping):
        return scene_of(state).media
    return {key: scene_of([inner]).media for key, inner in state.items() if holds_media([inner])}


def _covered(value: Any, region: tuple[float, float, float, float]) -> Any:
    if isinstance(value, Mapping):
        return {key: _covered(inner, region) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_covered(inner, region) for inner in value]
    if isinstance(value, Passage):
        return Passage(tuple(_covered(value.parts, region)))
    return replace(media, covered=region) if (media := as_media(value)) else value
