"""From a file or its bytes to arrays of pixels. What it is is told by content, never by name."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np

from likelier.errors import InvalidRequest, LikelierError
from likelier.media.limits import MAX_VIDEO_BYTES, check_bytes
from likelier.media.sources import Media, exists

Size = tuple[int, int]
Sizing = Callable[[Size, bool], Size]  # The size to scale to, and whether the picture moves.

_STILL_BRANDS = (b"heic", b"heix", b"mif1", b"msf1", b"avif", b"avis")
_MOV_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")


def require_extra(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise LikelierError("Images and video need an extra: pip install 'likelier[media]'.")


def decode(media: Media, frames: int, sizing: Sizing) -> np.ndarray:
    """[1 or `frames`, height, width, 3] in uint8: upright, in RGB, and on white."""
    require_extra("PIL", "av")
    from likelier.media import images

    with _named(media):
        if not isinstance(media.source, Path | bytes):
            pixels = images.from_pillow(media.source, frames, sizing)
        else:
            with _opened(media.source) as file:
                if container := _container(file):
                    from likelier.media import videos

                    pixels = videos.read(file, container, frames, sizing)
                else:
                    pixels = images.read(file, frames, sizing)
    if media.covered:
        left, top, right, bottom = (np.tile(pixels.shape[2:0:-1], 2) * media.covered).astype(int)
        pixels[:, top:bottom, left:right] = 128
    return pixels


def survey(media: Media) -> tuple[bytes, bool]:
    """A digest of a file, and whether its picture moves. Nothing is decoded."""
    require_extra("PIL", "av")
    from likelier.media import images

    with _named(media), _opened(media.source) as file:
        check_bytes(file.seek(0, os.SEEK_END), MAX_VIDEO_BYTES)
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]
        return digest, _container(file) is not None or images.is_animated(file)


@contextmanager
def _named(media: Media) -> Iterator[None]:
    try:
        yield
    except InvalidRequest as error:
        raise type(error)(f"{media.name} {error.problem}", ("state",)) from None


def _opened(source: Path | bytes) -> BinaryIO:
    if isinstance(source, bytes):
        return BytesIO(source)
    if not exists(source):
        raise InvalidRequest("is not a file on this machine. Check the path.")
    try:
        return source.open("rb")
    except OSError as error:
        raise InvalidRequest(f"cannot be read: {error.strerror}. Check the file.") from None


def _container(file: BinaryIO) -> str | None:
    """FFmpeg is told the format, since some that it would guess are lists of files to fetch."""
    file.seek(0)
    start = file.read(12)
    file.seek(0)
    if start[4:8] in _MOV_BOXES and start[8:] not in _STILL_BRANDS:
        return "mov"
    if start[:4] == b"\x1a\x45\xdf\xa3":
        return "matroska"
    return "avi" if (start[:4], start[8:]) == (b"RIFF", b"AVI ") else None
