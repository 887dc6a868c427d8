"""A causal language model as a trunk, read in one of two ways.

    for a scorer     State: ...  Question: ...  Option: ...  Decision:     the last token is read
    training-free    State: ...  Question: ...  Answer: ...                the option's likelihood

The training-free logit is the option's mean log likelihood less the same with no state, which
takes out the model's liking for some words (Holtzman et al., 2021).
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from likelier.engine.cache import Cache
from likelier.engine.causal import CausalEngine
from likelier.engine.hardware import Hardware
from likelier.engine.tree import Branches, Tokens, Tree, share_prefixes
from likelier.errors import TooLarge
from likelier.questions import Question
from likelier.states import state_text
from likelier.trunks.automodel import load_automodel
from likelier.trunks.base import OpenTrunk, check_question_size, within
from likelier.trunks.tokenizer import TextTokenizer

_LOGIT_ROWS_AT_ONCE = 256


class Continuations(Branches):
    """Branches whose readouts each predict one token of an option."""

    def __init__(self, stems: Sequence[Tokens], options: Sequence[Tokens]) -> None:
        pairs = list(zip(stems, options, strict=True))
        segments, places = share_prefixes([stem + option[:-1] for stem, option in pairs])
        rows = (place[-len(option) :] for place, option in zip(places, options, strict=True))
        super().__init__(segments, [row for run in rows for row in run])
        self.targets = torch.tensor([token for option in options for token in option])
        self.lengths = torch.tensor([len(option) for option in options])


class CausalTrunk(OpenTrunk):
    def __init__(self, folder: Path, hardware: Hardware, *, for_scorer: bool) -> None:
        super().__init__()
        model, body = self._load(folder, hardware)
        self.pretrained = nn.ModuleDict({"engine": CausalEngine(body)})
        if not for_scorer:
            self.pretrained["lm_head"] = model.get_output_embeddings()
        self._config = config = model.config.get_text_config()
        self.width = config.hidden_size
        self.context_tokens = getattr(config, "max_position_embeddings", None) or 32_768
        self._for_scorer = for_scorer
        self._tokenize = TextTokenizer(folder)
        self._branches = lru_cache(maxsize=32)(self._grow)

    def specialise(self, hardware: Hardware) -> None:
        self.pretrained["engine"].specialise(hardware)  # type: ignore[operator]

    def plan(self, state: Any, questions: tuple[Question, ...], truncate: bool = False) -> Tree:
        branches = self._branches(questions)
        tokens, cut = within(self._root(state_text(state)), self._room(branches), truncate)
        return Tree(np.array([tokens]), branches, cut)

    def features(self, trees: Sequence[Tree], cache: Cache | None = None) -> torch.Tensor:
        return self.pretrained["engine"](trees, cache)

    def scores(self, trees: Sequence[Tree], cache: Cache | None = None) -> torch.Tensor:
        distinct = {id(tree.branches): tree.branches for tree in trees}
        every = [*trees, *(Tree(self._no_state(), branches) for branches in distinct.values())]
        rows = self.features(every, cache).split([len(tree.branches.readouts) for tree in every])
        means = [self._likelihoods(r, tree.branches) for r, tree in zip(rows, every, strict=True)]
        priors = dict(zip(distinct, means[len(trees) :], strict=True))
        return torch.cat([means[i] - priors[id(tree.branches)] for i, tree in enumerate(trees)])

    def _load(self, folder: Path, hardware: Hardware) -> tuple[Any, nn.Module]:
        """The whole model, and its decoder without the language-model head."""
        model = load_automodel("AutoModelForCausalLM", folder, hardware)
        return model, model.base_model

    def _room(self, branches: Branches) -> int:
        """How many tokens are left for the state."""
        room = self.context_tokens - int(branches.offsets.max()) - 1
        if room < self._no_state().size:
            problem = f"one is longer than this model's {self.context_tokens:,} tokens. Shorten it."
            raise TooLarge(problem, ("questions",))
        return room

    def _likelihoods(self, hidden: torch.Tensor, branches: Branches) -> torch.Tensor:
        assert isinstance(branches, Continuations)
        targets, lengths = branches.targets.to(hidden.device), branches.lengths.to(hidden.device)
        chunks = (tensor.split(_LOGIT_ROWS_AT_ONCE) for tensor in (hidden, targets))
        losses = [
            nn.functional.cross_entropy(self._logits(rows), wanted, reduction="none")
            for rows, wanted in zip(*chunks, strict=True)
        ]
        owners = torch.repeat_interleave(lengths)
        return -losses[0].new_zeros(len(lengths)).index_add(0, owners, torch.cat(losses)) / lengths

    def _logits(self, hidden: torch.Tensor) -> torch.Tensor:
        """With the scaling that Cohere, Granite and Gemma models apply outside their head."""
        config = self._config
        scale = (getattr(config, "logit_scale", 1) or 1) / getattr(config, "logits_scaling", 1)
        logits = self.pretrained["lm_head"](hidden).float() * scale
        cap = getattr(config, "final_logit_softcapping", None)
        return torch.tanh(logits / cap) * cap if cap else logits

    def _root(self, text: str) -> Tokens:
        return self._tokenize.opening + self._tokenize(f"State: {text}")

    def _no_state(self) -> np.ndarray:
        return np.array([self._root("N/A")])

    def _grow(self, questions: tuple[Question, ...]) -> Branches:
        label, ending = ("Option", "\nDecision:") if self._for_scorer else ("Answer", "")
        stems: list[Tokens] = []
        options: list[Tokens] = []
        size = 0
        for question in questions:
            stem = self._tokenize(f"\nQuestion: {question.prompt}\n{label}:")
            leaves = [self._tokenize(f" {text}{ending}") for text in question.option_texts]
            size += len(stem) + sum(map(len, leaves))
            check_question_size(len(questions), size)
            stems += [stem] * len(leaves)
            options += leaves
        if not self._for_scorer:
            return Continuations(stems, options)
        segments, places = share_prefixes([s + o for s, o in zip(stems, options, strict=True)])
        return Branches(segments, [place[-1] for place in places])
