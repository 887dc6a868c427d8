"""Pictures sent beside a request's state: the protocol's `assets`, and Clef's arrays."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from likelier.content import checked, refuse_repeats
from likelier.errors import InvalidRequest, Location, TooLarge, shorten
from likelier.media.limits import MAX_FILES
from likelier.media.sources import DATA_URL, Media, Passage, from_base64, holds_media

_MAX_PLACEHOLDER = 200
_MAX_PLACES = 1000


def with_assets(request: Mapping[str, Any], questions: Any) -> tuple[Any, Any]:
    """The state with each picture in its place, and the questions with a name for each.

    All questions share the state, so a picture that only questions mention must be in them all.
    """
    _refuse_unread(request, questions)
    state = request["state"]
    if not any(request.get(key) for key in ("assets", "images", "videos")):
        return state, questions
    before = [media for key in ("images", "videos") for media in _listed(request, key)]
    if assets := _assets(request.get("assets")):
        pattern = re.compile("(" + "|".join(map(re.escape, sorted(assets, key=len)[::-1])) + ")")
        state, placed = _placed(checked(state, ("state",)), pattern, assets)
        unplaced = [name for name in assets if name not in placed]
        questions = _reworded(questions, pattern, [*unplaced, *placed], unplaced, len(before))
        before += [assets[name] for name in unplaced]
    if before:
        state = before if state == "" else [*before, state]
    return state, questions


def _refuse_unread(request: Mapping[str, Any], questions: Any) -> None:
    """Media that would be passed over as an unknown key, or be read as the text of its base64."""
    if request.get("audio"):
        raise InvalidRequest("sound is not supported. Send a transcript as text.", ("audio",))
    for key in ("image", "video"):
        if request.get(key):
            raise InvalidRequest("a picture is not read here. Put it in the state.", (key,))
    if holds_media(questions):
        problem = "a question cannot hold a picture. Put it in the state, and name it in words."
        raise InvalidRequest(problem, ("questions",))


def _assets(raw: Any) -> dict[str, Media]:
    if raw is None:
        return {}
    if not isinstance(raw, Mapping):
        raise InvalidRequest("give an object of pictures by placeholder.", ("assets",))
    refuse_repeats(raw, ("assets",))
    _check_count(len(raw), "assets")
    return {name: _asset(name, entry) for name, entry in raw.items()}


def _asset(name: str, entry: Any) -> Media:
    location = ("assets", name)
    if not name.strip() or len(name) > _MAX_PLACEHOLDER:
        raise InvalidRequest(f"a placeholder has 1 to {_MAX_PLACEHOLDER} characters.", location)
    if not isinstance(entry, Mapping) or entry.get("type") not in ("image", "video"):
        raise InvalidRequest("give an object whose 'type' is 'image' or 'video'.", location)
    # Only a multipart body can have put bytes here.
    if not isinstance(data := entry.get("part"), bytes):
        if entry.get("data_base64") is None:
            raise InvalidRequest(
                "give the file in 'data_base64', or as a part of a multipart body. "
                "No path or URL is opened.",
                location,
            )
        data = _bytes(entry["data_base64"], (*location, "data_base64"))
    return Media(data, f"the asset '{shorten(name)}'")


def _listed(request: Mapping[str, Any], key: str) -> list[Media]:
    if not isinstance(items := request.get(key) or [], list):
        raise InvalidRequest("give a list.", (key,))
    _check_count(len(items), key)
    texts = (item.get("base64") if isinstance(item, Mapping) else item for item in items)
    return [Media(_bytes(text, (key, i)), f"{key}.{i}") for i, text in enumerate(texts)]


def _bytes(text: Any, location: Location) -> bytes:
    if not isinstance(text, str) or "://" in text[:16] or "." in text[-6:]:
        raise InvalidRequest("give the file in base64. No path or URL is opened.", location)
    return from_base64(text[url.end() :] if (url := DATA_URL.match(text)) else text, location)


def _check_count(count: int, key: str) -> None:
    if count > MAX_FILES:
        raise TooLarge(f"{count:,} given, and the limit is {MAX_FILES}. Send fewer.", (key,))


def _placed(
    state: Any, pattern: re.Pattern[str], assets: dict[str, Media]
) -> tuple[Any, list[str]]:
    """Also the placeholders that were found, in order."""
    found: list[str] = []

    def place(text: str) -> str | Passage:
        pieces = pattern.split(text, _MAX_PLACES)
        found.extend(pieces[1::2])
        parts = (assets[piece] if i % 2 else piece for i, piece in enumerate(pieces))
        return Passage(tuple(parts)) if len(pieces) > 1 else text

    return _each_text(state, place), list(dict.fromkeys(found))


def _reworded(
    questions: Any, pattern: re.Pattern[str], names: list[str], unplaced: list[str], skip: int
) -> Any:
    """Whatever is not a question is left for the parser of questions to refuse."""
    questions = checked(questions, ("questions",))
    entries = questions.values() if isinstance(questions, dict) else questions
    asked = (
        [q for q in entries if isinstance(q, dict)] if isinstance(questions, dict | list) else []
    )
    alone = len(names) + skip == 1
    words = {name: "the image" if alone else f"image {i}" for i, name in enumerate(names, skip + 1)}
    everywhere = set(unplaced) if asked else set()
    for question in asked:
        mentioned: set[str] = set()

        def word(match: re.Match[str], mentioned: set[str] = mentioned) -> str:
            mentioned.add(match[0])
            return words[match[0]]

        for key in question.keys() & {"instructions", "question"}:
            question[key] = _each_text(question[key], lambda text: pattern.sub(word, text))
        everywhere &= mentioned
        if found := pattern.search(str(question.get("criteria", question.get("choices")) or "")):
            problem = "an option cannot be a picture. Put it in the state, and name it in words."
            raise InvalidRequest(problem, ("assets", found[0]))
    for name in unplaced:
        if name not in everywhere:
            problem = "the state does not hold this placeholder. Put it where the picture belongs."
            raise InvalidRequest(problem, ("assets", name))
    return questions


def _each_text(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [_each_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value
