"""Qwen3.5 with its vision encoder: pictures are pseudo-tokens in the root, read once for all.

    State: <vision_start> patches <vision_end> text ...

A video is its frames, as one image after another. The vision encoder is never adapted.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from likelier.engine.cache import Cache
from likelier.engine.hardware import Hardware
from likelier.engine.pack import Pack
from likelier.engine.tree import Tree
from likelier.errors import InvalidRequest, TooLarge
from likelier.media.decoding import Size, decode
from likelier.media.limits import FRAMES
from likelier.media.scenes import scene_of
from likelier.media.sources import holds_media
from likelier.questions import Question
from likelier.trunks.automodel import load_automodel
from likelier.trunks.base import within
from likelier.trunks.causal import CausalTrunk
from likelier.trunks.pixels import Normaliser, fitted_size

_FEWEST_TOKENS, _IMAGE_TOKENS, _FRAME_TOKENS = 64, 512, 128


@dataclass(frozen=True, kw_only=True)
class Illustrated(Tree):
    """A picture's tokens are negative numbers drawn from its pixels, so a cache tells them apart.

    `places` are the root's rotary positions in time, height and width, [3, length].
    """

    frames: Sequence[np.ndarray]
    places: np.ndarray


class VisionEncoder:
    """Not a module, which keeps it out of the reach of adapters and out of a model's folder."""

    def __init__(self, model: Any, folder: Path, hardware: Hardware) -> None:
        self._tower = model.model.visual.requires_grad_(False)
        self._config = config = model.config.vision_config
        self._normalise = Normaliser(folder, hardware)
        self.cell = config.patch_size * config.spatial_merge_size  # One token's side, in pixels.

    def sizing(self, size: Size, moves: bool) -> Size:
        own = max(_FEWEST_TOKENS, size[0] * size[1] // self.cell**2)
        return fitted_size(size, self.cell, min(own, _FRAME_TOKENS if moves else _IMAGE_TOKENS))

    def __call__(self, frame: np.ndarray) -> torch.Tensor:
        """[tokens, width], row by row. The patches of one token go in together."""
        patch, merge = self._config.patch_size, self._config.spatial_merge_size
        rows, columns = (side // self.cell for side in frame.shape[:2])
        pixels = self._normalise(frame[None]).expand(self._config.temporal_patch_size, -1, -1, -1)
        split = pixels.unflatten(3, (columns, merge, patch)).unflatten(2, (rows, merge, patch))
        patches = split.permute(2, 5, 3, 6, 1, 0, 4, 7).flatten(4).flatten(0, 3)
        grid = torch.tensor([[1, rows * merge, columns * merge]], device=patches.device)
        return self._tower(patches, grid_thw=grid).pooler_output


class QwenVisionTrunk(CausalTrunk):
    def plan(self, state: Any, questions: tuple[Question, ...], truncate: bool = False) -> Tree:
        if not holds_media(state):
            return super().plan(state, questions, truncate)
        if not self.pretrained["engine"].shares:
            problem = "this model's kind of position is not supported with pictures. Send text."
            raise InvalidRequest(problem, ("state",))
        branches, parts = self._branches(questions), scene_of(state).parts
        room, root = self._room(branches), _Root()
        opening = parts[0] if isinstance(parts[0], str) else ""
        root.add_text(self._root(opening))
        for part in parts[bool(opening) :]:
            if isinstance(part, str):
                root.add_text(self._tokenize(part))
                continue
            for frame in decode(part, FRAMES, self._vision.sizing):
                root.add_text(self._marks[:1])
                root.add_frame(frame, self._vision.cell)
                root.add_text(self._marks[1:])
            if len(root.tokens) > room:
                problem = f"its pictures end past this model's {room:,} tokens. Send less."
                raise TooLarge(problem, ("state",))
        tokens, cut = within(root.tokens, room, truncate)
        places = np.concatenate(root.places, 1)[:, : len(tokens)]
        return Illustrated(np.array([tokens]), branches, cut, frames=root.frames, places=places)

    def features(self, trees: Sequence[Tree], cache: Cache | None = None) -> torch.Tensor:
        return self.pretrained["engine"](trees, cache, self._inputs)

    def _load(self, folder: Path, hardware: Hardware) -> tuple[Any, nn.Module]:
        model = load_automodel("Qwen3_5ForConditionalGeneration", folder, hardware)
        self._vision = VisionEncoder(model, folder, hardware)
        self._marks = model.config.vision_start_token_id, model.config.vision_end_token_id
        self._embed = model.get_input_embeddings().forward
        return model, model.model.language_model

    def _inputs(self, pack: Pack) -> dict[str, torch.Tensor]:
        """The pictures of a root that is recalled from the cache are not read again."""
        embeddings = self._embed(pack.tokens.clamp(min=0))
        places = pack.positions[: pack.rows].repeat(3, 1)
        seen: list[torch.Tensor] = []
        for index, (tree, start) in enumerate(zip(pack.trees, pack.branch_starts, strict=True)):
            if isinstance(tree, Illustrated):
                shift = int(tree.places.max()) + 1 - tree.windows.size
                places[:, start : start + len(tree.branches)] += shift
                if index in pack.fresh:
                    places[:, pack.root_span(index)] = torch.from_numpy(tree.places).to(places)
                    seen += map(self._vision, tree.frames)
        if seen:
            embeddings = embeddings.index_put((pack.tokens < 0,), torch.cat(seen).to(embeddings))
        return {"inputs_embeds": embeddings[None], "position_ids": places[:, None]}


class _Root:
    """A picture takes as many positions as its longer side has tokens."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.frames: list[np.ndarray] = []
        self.places: list[np.ndarray] = []
        self._next = 0

    def add_text(self, tokens: Sequence[int]) -> None:
        self.tokens += tokens
        self.places.append(self._next + np.tile(np.arange(len(tokens)), (3, 1)))
        self._next += len(tokens)

    def add_frame(self, frame: np.ndarray, cell: int) -> None:
        rows, columns = (side // cell for side in frame.shape[:2])
        digest = hashlib.shake_256(b"%d:" % rows + frame.tobytes()).digest(8 * rows * columns)
        self.tokens += (~(np.frombuffer(digest, np.uint64) >> 1).astype(np.int64)).tolist()
        self.frames.append(frame)
        self.places.append(self._next + np.indices((1, rows, columns)).reshape(3, -1))
        self._next += max(rows, columns)
