import struct
import sys
import zlib
from io import BytesIO

import av
import numpy as np
import pytest
from drawn import encoded, noise, video
from PIL import Image, ImageFile, ImageOps

from likelier.errors import InvalidRequest, LikelierError, TooLarge
from likelier.media import limits
from likelier.media.decoding import decode
from likelier.media.sources import as_media


def pixels(source, frames=4):
    return decode(as_media(source), frames, lambda size, _: size).astype(int)


def flag():
    """Red at the top left, on blue."""
    image = Image.new("RGB", (64, 32), (0, 0, 255))
    image.paste((255, 0, 0), (0, 0, 32, 16))
    return image


def ramp(count):
    """Frames whose grey level is their number times four."""
    return [Image.new("RGB", (32, 32), (4 * number,) * 3) for number in range(count)]


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "GIF"])
def test_a_path_bytes_and_a_pillow_image_read_alike_whatever_the_name(tmp_path, format):
    (path := tmp_path / "misnamed.png").write_bytes(data := encoded(flag(), format))
    assert np.abs(pixels(path)[0] - np.asarray(flag())).mean() < 6
    assert (pixels(path) == pixels(data)).all()
    assert (pixels(path) == pixels(Image.open(BytesIO(data)))).all()


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270")],
)
def test_exif_turns_a_photo_upright(format, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(flag().transpose(Image.Transpose[stored]), format, exif=exif)
    assert np.abs(pixels(data)[0] - np.asarray(flag())).mean() < 6
    assert (pixels(data) == pixels(Image.open(BytesIO(data)))).all()


@pytest.mark.parametrize("orientation", range(10))
def test_every_orientation_is_turned_as_pillow_turns_it(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(noise(), exif=exif)
    assert np.array_equal(pixels(data)[0], ImageOps.exif_transpose(Image.open(BytesIO(data))))


def test_a_malformed_tag_does_not_make_a_photo_damaged():
    turned, resolution_as_text = (0x0112, 3, 1, b"\6"), (0x011A, 2, 3, b"72")
    tags = b"".join(struct.pack("<HHI4s", *tag) for tag in (turned, resolution_as_text))
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    data = encoded(flag().transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif)
    assert np.abs(pixels(data)[0] - np.asarray(flag())).mean() < 6


def see_through_palette():
    image = Image.new("P", (8, 8), 0)
    image.info["transparency"] = 0
    return image


@pytest.mark.parametrize(
    ("image", "format", "colour"),
    [
        (Image.new("L", (8, 8), 90), "JPEG", (90, 90, 90)),
        (Image.new("1", (8, 8), 1), "PNG", (255, 255, 255)),
        (Image.new("I;16", (8, 8), 90 * 257), "PNG", (90, 90, 90)),
        (Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG", (255, 0, 0)),
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.new("RGBA", (8, 8), (255, 0, 0, 128)), "WEBP", (255, 127, 127)),
        (Image.new("LA", (8, 8), (0, 128)), "PNG", (127, 127, 127)),
        (see_through_palette(), "PNG", (255, 255, 255)),
    ],
)
def test_grey_cmyk_and_transparent_images_keep_their_colour(image, format, colour):
    assert np.abs(pixels(encoded(image, format)) - colour).max() <= 3


def test_a_cameras_second_frame_is_not_a_video():
    data = encoded(flag(), "MPO", save_all=True, append_images=[noise()])
    assert pixels(data).shape == (1, 32, 64, 3)


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP"])
def test_a_file_that_is_cut_short_is_refused(format):
    data = encoded(noise(size=(128, 128)), format)
    with pytest.raises(InvalidRequest, match="damaged"):
        pixels(data[: len(data) // 2])


@pytest.mark.parametrize(
    "data", [b"", b"<svg/>", b"#EXTM3U\n#EXTINF:1,\na.ts\n", b"\0\0\0\x18ftypheic\0\0\0\0"]
)
def test_other_formats_are_refused_with_those_that_would_do(data):
    with pytest.raises(InvalidRequest, match="PNG, JPEG, WebP"):
        pixels(data)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    for path in (tmp_path / "gone.png", tmp_path):
        with pytest.raises(InvalidRequest, match=f"{path.name}' is not a file"):
            pixels(path)


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(monkeypatch, side):
    data = bytearray(encoded(flag()))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    monkeypatch.delattr(ImageFile.ImageFile, "load")
    with pytest.raises(TooLarge, match="64,000,000"):
        pixels(data)


def test_too_many_bytes_are_refused():
    with pytest.raises(TooLarge, match="32 MB"):
        pixels(encoded(flag()) + bytes(limits.MAX_IMAGE_BYTES))


@pytest.mark.parametrize(
    ("format", "codec", "options"),
    [
        ("mp4", "libx264", {"g": "7"}),
        ("mp4", "libx264", {"x264-params": "open-gop=1:keyint=8:bframes=3:b-adapt=0:scenecut=0"}),
        ("matroska", "libx264", {"g": "250"}),
        ("webm", "libvpx-vp9", {"g": "9"}),
        ("avi", "mpeg4", {"g": "5"}),
        ("avi", "libx264", {"g": "12"}),
    ],
)
@pytest.mark.parametrize("count", [2, 4, 8])
def test_sampling_gives_the_frames_that_decoding_them_all_gives(format, codec, options, count):
    data = video(ramp(60), format, codec, **options)
    with av.open(BytesIO(data)) as container:
        every = np.stack([frame.to_image() for frame in container.decode(video=0)])
    middles = [int((index + 0.5) * 60 / count) for index in range(count)]
    assert pixels(data, count)[:, 0, 0, 0].tolist() == every[middles, 0, 0, 0].tolist()
    assert np.abs(pixels(data, count)[:, 0, 0, 0] / 4 - middles).max() < 1.5


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP"])
def test_an_animation_is_a_video(format):
    first, *others = ramp(16)
    data = encoded(first, format, save_all=True, append_images=others, lossless=True)
    assert pixels(data)[:, 0, 0, 0].tolist() == [8, 24, 40, 56]


def test_a_short_video_repeats_its_frames_in_order():
    data = video([Image.new("RGB", (32, 32), colour) for colour in ("black", "white")])
    assert (pixels(data)[:, 0, 0, 0] > 128).tolist() == [False, False, True, True]


def test_a_video_is_turned_as_the_phone_was_held():
    data = video([flag().transpose(Image.Transpose.ROTATE_90)] * 2, rotation=-90)
    assert np.abs(pixels(data)[0] - np.asarray(flag())).mean() < 6


@pytest.mark.parametrize(("format", "codec"), [("mp4", "libx264"), ("matroska", "mpeg4")])
def test_a_video_that_is_cut_short_is_refused(format, codec):
    data = video([noise(seed, (64, 64)) for seed in range(30)], format, codec)
    with pytest.raises(InvalidRequest, match="cut short"):
        pixels(data[: len(data) // 2])


def test_a_long_or_large_video_is_refused(monkeypatch):
    with pytest.raises(TooLarge, match="300 seconds"):
        pixels(video(ramp(2) * 160, rate=1))
    monkeypatch.setattr(limits, "MAX_VIDEO_PIXELS", 1000)
    with pytest.raises(TooLarge, match="32 by 32"):
        pixels(video(ramp(2)))


@pytest.mark.parametrize("make", [lambda: encoded(noise(), "JPEG"), lambda: video(ramp(9))])
def test_changed_bytes_give_pixels_or_a_refusal(make):
    random, data, refused = np.random.default_rng(0), make(), 0
    for _ in range(100):
        changed = np.frombuffer(data, np.uint8).copy()
        changed[random.integers(len(data), size=8)] = random.integers(256, size=8)
        try:
            assert decode(as_media(changed.tobytes()), 4, lambda *_: (8, 8)).shape[1:] == (8, 8, 3)
        except InvalidRequest:
            refused += 1
    assert 0 < refused < 100


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(LikelierError, match=r"likelier\[media\]"):
        pixels(b"")
