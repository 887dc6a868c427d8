"""Which values in a state are images or videos."""

import os
import re
import sys
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from likelier.content import MAX_VALUES, refuse_repeats
from likelier.errors import InvalidRequest, shorten
from likelier.specs import Pretrained

SIGLIP = Pretrained(
    name="google/siglip-base-patch16-224", revision="7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
)
CANNOT_SEE = (
    f"this model cannot see images or video. Use --model {SIGLIP.name}, or fit one on pictures."
)
KEYS = ("image", "images", "video", "videos")

# Formats that cannot be read are listed too, so that they are refused and not taken for text.
_FILE_NAME = re.compile(
    r"\.(png|jpe?g|jfif|webp|gif|bmp|tiff?|hei[cf]|avif|mp4|m4v|mov|webm|mkv|avi|mpe?g|wmv)"
    r"(\?\S*)?\s*$",
    re.IGNORECASE,
)
DATA_URL = re.compile(r"data:(image|video)/[\w.+-]+(;[\w.=+-]+)*?;base64,", re.IGNORECASE)
_LONGEST_NAME = 4096


@dataclass(frozen=True, eq=False)
class Media:
    """An image or a video, not yet decoded. `source` is a path, bytes or a PIL image.

    `name` is for messages. `covered` is a part to grey out: left, top, right, bottom, from 0 to 1.
    """

    source: Any
    name: str
    covered: tuple[float, float, float, float] | None = None


@dataclass(frozen=True)
class Passage:
    """Text with pictures in it."""

    parts: tuple[str | Media, ...]


def as_media(value: Any) -> Media | None:
    """A plain string is never a path here, since it may come from anyone: see `with_paths`."""
    if isinstance(value, str):
        found = DATA_URL.match(value)
        return Media(from_base64(value[found.end() :]), f"the {found[1]}") if found else None
    if isinstance(value, os.PathLike):
        return Media(Path(value), f"'{shorten(str(value), 300)}'")
    if isinstance(value, bytes | bytearray | memoryview):
        return Media(bytes(value), "the file")
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(value, pillow.Image):
        return Media(value, "the image")
    return value if isinstance(value, Media) else None


def holds_media(state: Any) -> bool:
    """Whether a state has a picture anywhere, or names one under a key such as `image`."""
    pending = [state]
    for value in pending:
        if len(pending) > MAX_VALUES:  # It will be refused for its size.
            break
        if isinstance(value, Mapping):
            pending += value.values()
        elif isinstance(value, list | tuple):
            pending += value
        elif isinstance(value, Passage) or as_media(value):
            return True
    return named_file(state) is not None


def named_file(state: Any) -> str | None:
    """A picture's path or address, left as a string under one of the `KEYS`."""
    values = [state.get(key) for key in KEYS] if isinstance(state, Mapping) else []
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return next(filter(is_file_name, items), None)


def is_file_name(value: Any) -> bool:
    return isinstance(value, str) and len(value) < _LONGEST_NAME and bool(_FILE_NAME.search(value))


def with_paths(state: Any, *folders: Path) -> Any:
    """A local user's state, with the strings that name pictures made into paths.

    Such a string ends like a picture's file, and either exists or is under one of the `KEYS`.
    """

    def convert(value: Any, surely: bool) -> Any:
        if not is_file_name(value) or "://" in value:
            return value
        paths = [path_from(folder, value) for folder in (*folders, Path())]
        return next(filter(exists, paths), paths[0] if surely else value)

    def field(value: Any, surely: bool) -> Any:
        if isinstance(value, list | tuple) and any(map(is_file_name, value)):
            return [convert(item, surely) for item in value]
        return convert(value, surely)

    if not isinstance(state, Mapping):
        return field(state, False)
    refuse_repeats(state, ("state",))
    changed = {key: field(value, key in KEYS) for key, value in state.items()}
    return state if all(changed[key] is value for key, value in state.items()) else changed


def path_from(folder: Path, name: str) -> Path:
    """A path as people write them in a table, on any system."""
    return folder / os.path.expanduser(name.strip().replace("\\", "/"))  # noqa: PTH111  (never raises)


def exists(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  (never raises)


def from_base64(text: Any, location: tuple[str | int, ...] = ("state",)) -> bytes:
    try:
        plain = "".join(text.split()).rstrip("=")
        return b64decode(plain + "=" * (-len(plain) % 4), altchars=b"-_", validate=True)
    except (ValueError, AttributeError):
        raise InvalidRequest("not valid base64. Encode the whole file.", location) from None
