"""Still and animated images, through Pillow."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from likelier.errors import InvalidRequest, TooLarge
from likelier.media import limits
from likelier.media.decoding import Size, Sizing

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF")
_OVERSAMPLING = 3  # Coarse, quick scaling stops at this many times the final size.
_TURNS = {  # By EXIF orientation.
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read(file: BinaryIO, frames: int, sizing: Sizing) -> np.ndarray:
    with _opened(file) as image:
        side = _OVERSAMPLING * max(sizing(image.size, False))
        image.draft(None, (side, side))  # A large JPEG is decoded at a fraction of its size.
        return _pixels(image, frames, sizing)


def is_animated(file: BinaryIO) -> bool:
    with _opened(file) as image:
        return _frame_count(image) > 1


def from_pillow(image: Image.Image, frames: int, sizing: Sizing) -> np.ndarray:
    """The caller's image is left as it was."""
    limits.check_pixels(*image.size, limits.MAX_IMAGE_PIXELS)
    with _refusing_damage():
        position = image.tell()
        pixels = _pixels(image, frames, sizing)
        image.seek(position)
        return pixels


def scaled(image: Image.Image, size: Size) -> np.ndarray:
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC, reducing_gap=_OVERSAMPLING))


@contextmanager
def _opened(file: BinaryIO) -> Iterator[Image.Image]:
    limits.check_bytes(file.seek(0, os.SEEK_END), limits.MAX_IMAGE_BYTES)
    file.seek(0)
    with _refusing_damage(), Image.open(file, formats=_FORMATS) as image:
        limits.check_pixels(*image.size, limits.MAX_IMAGE_PIXELS)
        yield image


def _frame_count(image: Image.Image) -> int:
    """The further frames of a camera's JPEG are previews and depth maps."""
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def _pixels(image: Image.Image, frames: int, sizing: Sizing) -> np.ndarray:
    total = _frame_count(image)
    pixels = total * image.width * image.height
    if pixels > limits.MAX_ANIMATION_PIXELS or total > limits.MAX_VIDEO_FRAMES:
        raise TooLarge(f"is too long an animation, at {total:,} frames. Save it as a video.")
    arrays = []
    for index in limits.evenly(total, frames if total > 1 else 1):
        if total > 1:
            image.seek(index)
            limits.check_pixels(*image.size, limits.MAX_IMAGE_PIXELS)  # A GIF's frames can grow.
        upright = _in_rgb(_upright(image))
        arrays.append(scaled(upright, sizing(upright.size, total > 1)))
    return np.stack(arrays)


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` rewrites the other tags, and fails on a camera's malformed one."""
    image.load()
    turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _in_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # Pillow would clip these to white.
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB")
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError, OSError):
            inks, screen = (
                ImageCms.ImageCmsProfile(BytesIO(profile)),
                ImageCms.createProfile("sRGB"),
            )
            return ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
    if image.has_transparency_data:
        layer, paper = image.convert("RGBA"), Image.new("RGB", image.size, "white")
        paper.paste(layer, mask=layer)
        return paper
    return image if image.mode == "RGB" else image.convert("RGB")


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (InvalidRequest, MemoryError):
        raise
    except UnidentifiedImageError:
        raise InvalidRequest(
            "is damaged, or is not a PNG, JPEG, WebP or GIF image or an MP4, MOV, WebM, MKV or "
            "AVI video. Save it as one of those."
        ) from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise TooLarge(f"has over {limits.MAX_IMAGE_PIXELS:,} pixels. Scale it down.") from None
    except Exception:  # Pillow's decoders raise errors of a dozen types.
        raise InvalidRequest("is damaged or cut short. Save it again.") from None
