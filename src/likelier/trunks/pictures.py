"""A vision encoder as a pooled trunk, alone or beside a text encoder.

Each image or frame becomes a few pseudo-tokens: what it shows, and how its patches change from
left to right and from top to bottom. A sequence of them is summed under cosines of its order, so
that it has one width at any length, and reads differently backwards.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isqrt
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from likelier.engine.hardware import Hardware
from likelier.engine.tree import Tree
from likelier.errors import LikelierError
from likelier.media.decoding import Size, decode, require_extra
from likelier.media.scenes import no_picture, scene_of
from likelier.media.sources import Media
from likelier.media.spec import PictureTrunkSpec
from likelier.trunks.automodel import load_automodel
from likelier.trunks.base import PooledTrunk
from likelier.trunks.hub import fetch_trunk, read_config
from likelier.trunks.pixels import Normaliser, centre, fitted_size
from likelier.trunks.sentence import SentenceTrunk

VISION_CLASSES = {"dinov2": "Dinov2Model", "siglip": "SiglipVisionModel", "vit": "ViTModel"}

_IMAGE_PATCHES, _FRAME_PATCHES = 256, 144  # For an encoder that takes any shape.
_PICTURES_AT_ONCE = {"cpu": 4, "gpu": 256}
_WHOLE, _ACROSS, _DOWN = range(3)
# Pairs of a cosine's order and a pseudo-token: what is there, how it changes, which way it goes.
_ORDERED = ((0, _WHOLE), (1, _WHOLE), (2, _WHOLE), (1, _ACROSS), (1, _DOWN))
_STILLNESS = 0.02  # A change much smaller than this is a codec's noise, and is not scaled up.


@dataclass(frozen=True)
class Pictured:
    """`pixels` has an array of frames for each of `media`, or is None to decode them again."""

    media: Sequence[Media]
    pixels: Sequence[np.ndarray] | None
    text: Tree | None
    tokens: int
    truncated_tokens: int


class PictureTrunk(PooledTrunk):
    """Fitted without text, it cannot read any, and reports a state's words as cut."""

    def __init__(self, spec: PictureTrunkSpec, hardware: Hardware) -> None:
        super().__init__()
        require_extra("PIL", "av")
        folder, _ = fetch_trunk(spec.encoder)
        if (family := read_config(folder).get("model_type")) not in VISION_CLASSES:
            raise LikelierError(f"'{spec.encoder.name}' is not DINOv2, SigLIP or ViT. Name one.")
        self.pretrained = model = load_automodel(VISION_CLASSES[family], folder, hardware)
        self.text = SentenceTrunk(fetch_trunk(spec.text)[0], hardware) if spec.text else None
        self._spec, self._family, self._device = spec, family, hardware.device
        self._normalise = Normaliser(folder, hardware)
        self._patch, self._side = model.config.patch_size, model.config.image_size
        self._terms = _ORDERED if spec.ordered else _ORDERED[:1]
        self._seen_width = len(self._terms) * model.config.hidden_size
        self.width = self._seen_width + (self.text.width if self.text else 0)

    def specialise(self, hardware: Hardware) -> None:
        if self.text:
            self.text.specialise(hardware)

    def prepare(self, state: Any, truncate: bool = False) -> Pictured:
        scene = scene_of(self._in_order(state))
        if not scene.media and not self._spec.optional:
            raise no_picture()
        pixels = self._decode(scene.media)
        patches = sum(frames[..., 0].size for frames in pixels) // self._patch**2
        if self.text is None:
            return Pictured(scene.media, pixels, None, patches, len(scene.text.split()))
        text = self.text.prepare(scene.text, truncate)
        return Pictured(scene.media, pixels, text, patches + text.tokens, text.truncated_tokens)

    def lightened(self, prepared: Any) -> Pictured:
        return replace(prepared, pixels=None)

    def forward(self, states: Sequence[Pictured]) -> torch.Tensor:
        sequences = [
            [frame for frames in state.pixels or self._decode(state.media) for frame in frames]
            for state in states
        ]
        tokens = iter(self._pseudo_tokens([frame for frames in sequences for frame in frames]))
        seen = torch.stack([self._pool([next(tokens) for _ in frames]) for frames in sequences])
        if self.text is None:
            return seen
        return torch.cat([seen, self.text([state.text for state in states])], 1)

    def _in_order(self, state: Any) -> Any:
        """The order of an object's keys must not move an answer."""
        if not isinstance(state, Mapping):
            return state
        keys = [key for key in self._spec.fields if key in state]
        keys += [key for key in state if key not in self._spec.fields]
        return state if keys == list(state) else {key: state[key] for key in keys}

    def _decode(self, media: Sequence[Media]) -> list[np.ndarray]:
        if not self._spec.centred:
            return [decode(one, self._spec.frames, self._sizing) for one in media]
        side = min(self._side, isqrt(_IMAGE_PATCHES) * self._patch)
        return [centre(one, self._spec.frames, side) for one in media]

    def _sizing(self, size: Size, moves: bool) -> Size:
        if self._family != "dinov2":
            return self._side, self._side
        patches = _FRAME_PATCHES if moves else _IMAGE_PATCHES
        return fitted_size(size, self._patch, min(patches, (self._side // self._patch) ** 2))

    def _pseudo_tokens(self, frames: Sequence[np.ndarray]) -> list[torch.Tensor]:
        """[3, width] for each frame. Frames of one shape share a pass."""
        by_shape = defaultdict(list)
        tokens: dict[int, torch.Tensor] = {}
        for index, frame in enumerate(frames):
            by_shape[frame.shape].append(index)
        most = _PICTURES_AT_ONCE["cpu" if self._device.type == "cpu" else "gpu"]
        for indexes in by_shape.values():
            for start in range(0, len(indexes), most):
                some = indexes[start : start + most]
                tokens |= zip(some, self._see(np.stack([frames[i] for i in some])), strict=True)
        return [tokens[index] for index in range(len(frames))]

    def _see(self, pixels: np.ndarray) -> torch.Tensor:
        output = self.pretrained(pixel_values=self._normalise(pixels))
        rows, columns = (side // self._patch for side in pixels.shape[1:3])
        hidden = output.last_hidden_state.float()
        whole = output.pooler_output.float() if self._family == "siglip" else hidden[:, 0]
        grid = functional.normalize(hidden[:, -rows * columns :], dim=2).unflatten(1, (rows, -1))
        across = (grid.mean(1) * _cosine(1, columns, self._device)[:, None]).mean(1)
        down = (grid.mean(2) * _cosine(1, rows, self._device)[:, None]).mean(1)
        return torch.stack([functional.normalize(whole), across, down], 1)

    def _pool(self, tokens: list[torch.Tensor]) -> torch.Tensor:
        if not tokens:
            return torch.zeros(self._seen_width, device=self._device)
        sequence, count = torch.stack(tokens), len(tokens)
        terms = torch.stack(
            [
                (sequence[:, token] * _cosine(order, count, self._device)[:, None]).mean(0)
                for order, token in self._terms
            ]
        )
        return functional.normalize(terms, eps=_STILLNESS).flatten()


def _cosine(order: int, count: int, device: torch.device) -> torch.Tensor:
    """A basis vector of the discrete cosine transform, or zeros where there are too few points."""
    points = (torch.arange(count, device=device) + 0.5) / count
    return torch.cos(torch.pi * order * points) * (order < count)
