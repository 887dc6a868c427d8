"""How much media a state may hold. All is checked from headers, before any pixel is decoded."""

from likelier.errors import TooLarge

MAX_FILES = 16  # In one state.
MAX_IMAGE_BYTES = 32 * 2**20
MAX_IMAGE_PIXELS = 64_000_000
MAX_ANIMATION_PIXELS = 500_000_000  # Of all its frames, since none can be skipped.
MAX_VIDEO_BYTES = 256 * 2**20
MAX_VIDEO_PIXELS = 4096 * 2304
MAX_VIDEO_SECONDS = 300
MAX_VIDEO_FRAMES = 18_000

FRAMES = 8  # Sampled from a video, unless a fit chose another number.
MAX_SAMPLED_FRAMES = 64


def check_bytes(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"is larger than {limit >> 20} MB. Save it smaller.")


def check_pixels(width: int, height: int, limit: int) -> None:
    if width * height > limit:
        raise TooLarge(
            f"is {width:,} by {height:,} pixels, and the limit is {limit:,} in all. Scale it down."
        )


def evenly(total: int, count: int) -> list[int]:
    """The middle frame of each of `count` equal stretches. A short clip repeats its frames."""
    return [(2 * index + 1) * total // (2 * count) for index in range(count)]
