"""Small generated pictures and videos."""

from io import BytesIO

import av
import numpy as np
from PIL import Image


def noise(seed=0, size=(48, 32)):
    pixels = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)
    return Image.fromarray(pixels)


def tinted(colour, seed=0, size=(32, 32)):
    return Image.blend(Image.new("RGB", size, colour), noise(seed, size), 0.2)


def encoded(image, format="PNG", **options):
    file = BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def video(frames, format="mp4", codec="libx264", rate=10, rotation=0, **options):
    file = BytesIO()
    with av.open(file, "w", format=format) as container:
        stream = container.add_stream(codec, rate=rate, options=options)
        stream.width, stream.height = frames[0].size
        stream.pix_fmt = "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode(None))
    return file.getvalue()
