"""An image-text model as an open trunk: each option is a caption, scored against the picture.

The picture and the captions are read apart, so a picture is read once for all questions, and a
caption once for all pictures. Several pictures, or a video's frames, are averaged.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from likelier.content import render
from likelier.engine.cache import Cache, Memory
from likelier.engine.hardware import Hardware
from likelier.engine.tree import NO_WINDOWS, Tokens, Tree
from likelier.errors import TooLarge, shorten
from likelier.media.decoding import decode, require_extra
from likelier.media.limits import FRAMES
from likelier.media.scenes import no_picture, scene_of
from likelier.questions import Question
from likelier.trunks.automodel import load_automodel
from likelier.trunks.base import OpenTrunk, check_question_size
from likelier.trunks.pixels import Normaliser
from likelier.trunks.tokenizer import TextTokenizer

_CAPTION_CACHE_BYTES = 32 * 2**20
_PICTURES_AT_ONCE, _CAPTIONS_AT_ONCE = 8, 32
# SigLIP's own logit assumes that thousands of captions are wrong for each right one. A yes/no
# question is nearer even. This best parted right from wrong ones on photos of clothing.
_EVEN_ODDS = 7.5


@dataclass(frozen=True, kw_only=True)
class Captioned(Tree):
    """`captions` has a row of padded tokens for each option."""

    pixels: np.ndarray
    patches: int
    captions: np.ndarray

    @property
    def tokens(self) -> int:
        return self.patches + self.captions.size


class SiglipTrunk(OpenTrunk):
    """It cannot read a state's text, so the text's tokens are reported as cut."""

    def __init__(self, folder: Path, hardware: Hardware) -> None:
        super().__init__()
        require_extra("PIL", "av")
        self.pretrained = model = load_automodel("SiglipModel", folder, hardware)
        vision, text = model.config.vision_config, model.config.text_config
        self.width, self._side = vision.hidden_size, vision.image_size
        self._patches = (vision.image_size // vision.patch_size) ** 2
        self._length = text.max_position_embeddings
        self._tokenize, self._normalise = TextTokenizer(folder), Normaliser(folder, hardware)
        self._captions = lru_cache(maxsize=32)(self._write)
        self._known = Cache(0)  # Nothing may be remembered while the weights can still change.

    def specialise(self, hardware: Hardware) -> None:
        self._known = Cache(_CAPTION_CACHE_BYTES)

    def plan(self, state: Any, questions: tuple[Question, ...], truncate: bool = False) -> Tree:
        scene, captions = scene_of(state), self._captions(questions)
        if not scene.media:
            raise no_picture()
        size = self._side, self._side
        pixels = np.concatenate([decode(media, FRAMES, lambda *_: size) for media in scene.media])
        return Captioned(
            NO_WINDOWS,
            truncated_tokens=len(self._tokenize(scene.text)),
            pixels=pixels,
            patches=len(pixels) * self._patches,
            captions=captions,
        )

    def features(self, trees: Sequence[Tree], cache: Cache | None = None) -> torch.Tensor:
        """The product, term by term, of the picture's unit vector and each caption's."""
        planned = [tree for tree in trees if isinstance(tree, Captioned)]
        pixels = np.concatenate([tree.pixels for tree in planned])
        seen = torch.cat([self._see(part) for part in _chunks(pixels, _PICTURES_AT_ONCE)])
        frames = seen.split([len(tree.pixels) for tree in planned])
        return torch.cat(
            [
                functional.normalize(own.mean(0), dim=0) * self._read(tree.captions)
                for own, tree in zip(frames, planned, strict=True)
            ]
        )

    def scores(self, trees: Sequence[Tree], cache: Cache | None = None) -> torch.Tensor:
        scale, bias = self.pretrained.logit_scale.float().exp(), self.pretrained.logit_bias.float()
        return self.features(trees).sum(1) * scale + bias + _EVEN_ODDS

    def leaves(self, question: Question) -> int:
        return len(_captions(question))

    def _see(self, pixels: np.ndarray) -> torch.Tensor:
        output = self.pretrained.vision_model(pixel_values=self._normalise(pixels))
        return functional.normalize(output.pooler_output.float())

    def _read(self, captions: np.ndarray) -> torch.Tensor:
        vectors = {row.tobytes(): self._known.get(row.tobytes()) for row in captions}
        new = sorted(key for key, memory in vectors.items() if memory is None)
        for keys in _chunks(new, _CAPTIONS_AT_ONCE):
            tokens = torch.from_numpy(np.stack([np.frombuffer(key, np.int64) for key in keys]))
            output = self.pretrained.text_model(input_ids=tokens.to(self.pretrained.device))
            for key, row in zip(keys, output.pooler_output.float(), strict=True):
                memory: Memory = {"vector": functional.normalize(row, dim=0)}
                self._known.put(key, memory)
                vectors[key] = memory
        return torch.stack([(vectors[row.tobytes()] or {})["vector"] for row in captions])

    def _write(self, questions: tuple[Question, ...]) -> np.ndarray:
        options = sum(len(question.keys) for question in questions)
        check_question_size(len(questions), options * self._length)
        captions = (caption for question in questions for caption in _captions(question))
        return np.array([self._padded(caption) for caption in captions], np.int64)

    def _padded(self, caption: str) -> Tokens:
        """SigLIP was trained with no mask, on captions filled out with their closing token."""
        tokens = self._tokenize(caption)
        if len(tokens) >= self._length:
            raise TooLarge(
                f"'{shorten(caption, 40)}' is over the {self._length - 1} tokens that this model "
                "reads of a question and one option. Shorten it.",
                ("questions",),
            )
        return tokens + self._tokenize.closing * (self._length - len(tokens))


def _captions(question: Question) -> list[str]:
    """The option comes first, which was more accurate. Yes or no is one caption, if it can be."""
    if question.kind != "noul":
        return [f"{text} {question.prompt}" for text in question.option_texts]
    asked, sides = render(question.instructions), question.criteria or {}
    yes, no = (render(sides.get(side)) for side in ("true", "false"))
    return [f"{yes} {asked}", f"{no} {asked}"] if no else [f"{yes} {asked}"]


def _chunks(items: Any, size: int) -> list[Any]:
    return [items[start : start + size] for start in range(0, len(items), size)]
