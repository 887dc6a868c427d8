"""The default trunk: an entailment encoder that scores each option as a hypothesis.

    root      [CLS] state [SEP]       several windows of it, if it is long
    question  instructions [SEP]
    leaf      [CLS] option            its [CLS] at position 0, its words after the question's

A yes/no question has one leaf, a bare [CLS].
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from likelier.engine.cache import Cache
from likelier.engine.hardware import Hardware
from likelier.engine.tree import ANCHORED, ROOT, Branches, Segment, Tokens, Tree, windows_of
from likelier.errors import LikelierError, TooLarge, shorten
from likelier.questions import Choice, Noul, Question
from likelier.states import state_text
from likelier.trunks.base import OpenTrunk, check_question_size, within
from likelier.trunks.encoder_weights import read_encoder
from likelier.trunks.tokenizer import TextTokenizer

MAX_STATE_TOKENS = 32_768
MAX_PATH_TOKENS = 1024  # One question with its longest option.

# int8 is scaled on these, so changing them moves the answers of every model that runs in it.
SAMPLE_TEXT = "Hello, my order #4417 arrived late and the lid was cracked. Can I get a refund?"
_SAMPLE_QUESTIONS = (
    Choice("Which team should take this?", {"billing": "Charges and refunds", "other": None}),
    Noul("Is the writer angry?"),
)


def state_windows(tokenizer: TextTokenizer, text: str, length: int, truncate: bool) -> Tree:
    """A state as roots of at most `length` tokens, each between the trunk's control tokens."""
    tokens, cut = within(tokenizer(text), MAX_STATE_TOKENS, truncate)
    opening, closing = tokenizer.opening, tokenizer.closing
    if len(opening) + len(tokens) + len(closing) <= length:
        return Tree(np.array([(*opening, *tokens, *closing)], np.int64), truncated_tokens=cut)
    windows = windows_of(tokens, length - len(opening) - len(closing), overlap=length // 8)
    framed = [(*opening, *window, *closing) for window in windows.tolist()]
    return Tree(np.array(framed, np.int64), truncated_tokens=cut)


class EntailmentTrunk(OpenTrunk):
    def __init__(
        self, folder: Path, config: dict[str, Any], hardware: Hardware, blind_layers: int
    ) -> None:
        super().__init__()
        labels = {str(name).lower(): int(i) for i, name in config.get("id2label", {}).items()}
        encoder, tensors = read_encoder(folder, config, hardware, blind_layers)
        if "entailment" not in labels or "classifier.weight" not in tensors:
            raise LikelierError(
                f"The encoder in {folder} has no 'entailment' class. Name an NLI model."
            )
        self.pretrained = nn.ModuleDict({"encoder": encoder})
        for ours, theirs in (("pooler", "pooler.dense"), ("classifier", "classifier")):
            weight, bias = tensors[f"{theirs}.weight"], tensors[f"{theirs}.bias"]
            self.pretrained[ours] = nn.Linear(weight.shape[1], len(weight), device="meta")
            self.pretrained[ours].load_state_dict({"weight": weight, "bias": bias}, assign=True)
        self.width, self._window = encoder.shape.width, encoder.shape.positions
        self._entailment = labels["entailment"]
        self._others = [index for index in labels.values() if index != self._entailment]
        self._tokenize = TextTokenizer(folder)
        self._branches = lru_cache(maxsize=32)(self._grow)

    def specialise(self, hardware: Hardware) -> None:
        sample = self.plan(SAMPLE_TEXT, _SAMPLE_QUESTIONS)
        self.pretrained["encoder"].specialise(hardware, sample)  # type: ignore[operator]

    def leaves(self, question: Question) -> int:
        return 1 if question.kind == "noul" else len(question.keys)

    def plan(self, state: Any, questions: tuple[Question, ...], truncate: bool = False) -> Tree:
        root = state_windows(self._tokenize, state_text(state), self._window, truncate)
        return Tree(root.windows, self._branches(questions), root.truncated_tokens)

    def features(self, trees: Sequence[Tree], cache: Cache | None = None) -> torch.Tensor:
        return self.pretrained["encoder"](trees, cache)

    def scores(self, trees: Sequence[Tree], cache: Cache | None = None) -> torch.Tensor:
        """The log odds of entailment."""
        features = self.features(trees, cache)
        with torch.autocast(features.device.type, enabled=False):
            pooled = nn.functional.gelu(self.pretrained["pooler"](features))
            logits = self.pretrained["classifier"](pooled)
        return logits[:, self._entailment] - logits[:, self._others].logsumexp(1)

    def _grow(self, questions: tuple[Question, ...]) -> Branches:
        """Sorted by their tokens, so the order of questions and options cannot move a bit."""
        asked: list[tuple[Tokens, Tokens]] = []
        size = 0
        for question in questions:
            stem = self._tokenize(question.prompt) + self._tokenize.closing
            leaves = [self._tokenize.opening + self._tokenize(t) for t in _leaf_texts(question)]
            if len(stem) + max(map(len, leaves)) > MAX_PATH_TOKENS:
                raise TooLarge(
                    f"'{shorten(question.prompt, 40)}' with its longest option is over "
                    f"{MAX_PATH_TOKENS:,} tokens. Shorten it, or move reference text to the state.",
                    ("questions",),
                )
            size += len(stem) + sum(map(len, leaves))
            check_question_size(len(questions), size)
            asked += [(stem, leaf) for leaf in leaves]

        by_stem = defaultdict(list)
        for stem, leaf in sorted(set(asked)):
            by_stem[stem].append(leaf)
        segments: list[Segment] = []
        readouts, row = {}, 0
        for stem, leaves in by_stem.items():
            parent, row = len(segments), row + len(stem)
            segments.append(Segment(stem, range(len(stem)), ROOT))
            for leaf in leaves:
                offsets = (ANCHORED, *range(len(stem), len(stem) + len(leaf) - 1))
                segments.append(Segment(leaf, offsets, parent))
                readouts[stem, leaf], row = row, row + len(leaf)
        return Branches(segments, [readouts[pair] for pair in asked])


def _leaf_texts(question: Question) -> Sequence[str]:
    texts = question.option_texts
    if question.kind == "score":  # A leaf sees no other, so it is told where it stands.
        return [f"{rank} of {len(texts)}: {text}" for rank, text in enumerate(texts, 1)]
    return [""] if question.kind == "noul" else texts
