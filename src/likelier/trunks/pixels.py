"""Pixels as a pretrained vision model expects them, without transformers' image processors."""

from pathlib import Path

import numpy as np
import torch

from likelier.engine.hardware import Hardware
from likelier.media.decoding import Size, decode
from likelier.media.sources import Media
from likelier.trunks.hub import read_config


class Normaliser:
    """Turns [count, height, width, 3] in uint8 into [count, 3, height, width]."""

    def __init__(self, folder: Path, hardware: Hardware) -> None:
        config = read_config(folder, "preprocessor_config.json")
        self._mean, self._deviation = (
            255 * torch.tensor(config.get(key) or 0.5, device=hardware.device)
            for key in ("image_mean", "image_std")
        )
        self._dtype = hardware.dtype

    def __call__(self, pixels: np.ndarray) -> torch.Tensor:
        values = (torch.from_numpy(pixels).to(self._mean.device) - self._mean) / self._deviation
        return values.permute(0, 3, 1, 2).to(self._dtype)


def fitted_size(size: Size, cell: int, cells: int) -> Size:
    """About `cells` whole cells, in the picture's own proportions, so that nothing is cropped."""
    ratio = min(max(size[0] / size[1], 1 / cells), cells)
    columns, rows = (max(1, round((cells * r) ** 0.5)) for r in (ratio, 1 / ratio))
    return columns * cell, rows * cell


def centre(media: Media, frames: int, side: int) -> np.ndarray:
    """The square in the middle, 7/8 of the shorter side, as DINOv2's own processor takes it.

    A picture longer than 4:3 is first squeezed to that, so it loses no more than a photo does.
    """

    def sizing(size: Size, _moves: bool) -> Size:
        width, height = (round(side * 8 / 7 * min(own / min(size), 4 / 3)) for own in size)
        return width, height

    pixels = decode(media, frames, sizing)
    top, left = ((own - side) // 2 for own in pixels.shape[1:3])
    return pixels[:, top : top + side, left : left + side].copy()
