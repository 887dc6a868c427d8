"""Evenly spaced frames of a video, through PyAV."""

import os
from bisect import bisect_right
from collections.abc import Iterator
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from likelier.errors import InvalidRequest, TooLarge
from likelier.media import limits
from likelier.media.decoding import Sizing
from likelier.media.images import scaled

_DAMAGED = "is a damaged video, or is cut short. Save it again."
# With no protocol allowed, FFmpeg can open nothing but the file that it is handed. It decodes a
# frame on opening, so the limit on pixels is given to it too, with room for a codec's padding.
_OPTIONS = {"protocol_whitelist": "none", "max_pixels": str(2 * limits.MAX_VIDEO_PIXELS)}


def read(file: BinaryIO, container: str, frames: int, sizing: Sizing) -> np.ndarray:
    """The file is read twice: to list its frames, and to decode only the runs that are needed."""
    limits.check_bytes(file.seek(0, os.SEEK_END), limits.MAX_VIDEO_BYTES)
    try:
        with _opened(file, container) as video:
            times, keys = _index(video)
        shown = sorted((time, packet) for packet, time in enumerate(times) if time is not None)
        wanted = [shown[index] for index in limits.evenly(len(shown), frames)]
        with _opened(file, container) as video:
            decoded = _decoded(video, wanted, times, keys)
            found = {time: _pixels(frame, sizing) for time, frame in decoded}
        return np.stack([found[time] for time, _ in wanted])
    except InvalidRequest:
        raise
    except (av.FFmpegError, OSError, LookupError, ValueError):
        raise InvalidRequest(_DAMAGED) from None


def _opened(file: BinaryIO, container: str) -> InputContainer:
    file.seek(0)
    return av.open(file, "r", format=container, options=_OPTIONS, metadata_errors="ignore")


def _packets(video: InputContainer) -> Iterator[av.Packet]:
    return (packet for packet in video.demux(video.streams.video[0]) if packet.size)


def _index(video: InputContainer) -> tuple[list[int | None], list[int]]:
    """Each packet's time, or None if it is never shown, and the packets that are key frames."""
    if not video.streams.video:
        raise InvalidRequest("has sound but no picture. Send a video.")
    stream = video.streams.video[0]
    if stream.codec_context is None or stream.time_base is None:
        raise InvalidRequest("is in a codec that cannot be read. Save it as H.264.")
    limits.check_pixels(stream.width, stream.height, limits.MAX_VIDEO_PIXELS)
    declared = (video.duration or 0) / av.time_base
    _check_length(declared, stream.frames)
    times: list[int | None] = []
    keys, first, last = [0], float("inf"), float("-inf")
    for packet in video.demux():  # Sound too: the declared length is that of the longest stream.
        if packet.size and packet.pts is not None and packet.time_base and not packet.is_discard:
            first = min(first, float(packet.pts * packet.time_base))
            last = max(last, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.size and packet.stream.index == stream.index:
            if packet.is_corrupt:
                raise InvalidRequest(_DAMAGED)
            if packet.is_keyframe:
                keys.append(len(times))
            times.append(None if packet.is_discard else _time(packet, len(times)))
            _check_length(last - first, len(times))
    if last - min(first, 0) < 0.9 * declared:
        raise InvalidRequest(_DAMAGED)
    return times, keys


def _time(packet: av.Packet, number: int) -> int:
    return number if packet.pts is None else packet.pts


def _check_length(seconds: float, frames: int) -> None:
    if seconds > limits.MAX_VIDEO_SECONDS or frames > limits.MAX_VIDEO_FRAMES:
        raise TooLarge(
            f"is longer than {limits.MAX_VIDEO_SECONDS} seconds or {limits.MAX_VIDEO_FRAMES:,} "
            "frames. Cut it to the part that matters."
        )


def _decoded(
    video: InputContainer, wanted: list[tuple[int, int]], times: list[int | None], keys: list[int]
) -> Iterator[tuple[int, av.VideoFrame]]:
    """The wanted frames, each decoded from the last key frame that is shown before it."""
    needed = np.zeros(len(times), bool)
    for time, number in wanted:
        key = bisect_right(keys, number) - 1
        if key and time < (times[keys[key]] or 0):  # It leans on the group before, too.
            key -= 1
        needed[keys[key] : number + 1] = True
    decoder, due = video.streams.video[0].codec_context, {time for time, _ in wanted}
    decoder.options = {"max_pixels": _OPTIONS["max_pixels"]}

    def frames() -> Iterator[av.VideoFrame]:
        for number, packet in enumerate(_packets(video)):
            if needed[number]:
                packet.pts = _time(packet, number)
                yield from decoder.decode(packet)
                if not needed[number + 1 : number + 2].any():
                    yield from decoder.decode(None)
                    decoder.flush_buffers()

    return ((frame.pts, frame) for frame in frames() if frame.pts is not None and frame.pts in due)


def _pixels(frame: av.VideoFrame, sizing: Sizing) -> np.ndarray:
    if frame.is_corrupt:
        raise InvalidRequest(_DAMAGED)
    image = frame.to_image().rotate(frame.rotation, expand=True)  # As a phone was held.
    return scaled(image, sizing(image.size, True))
