"""What a head needs from a trunk.

A trunk keeps its downloaded weights in a submodule called `pretrained`. A model folder stores
everything outside that submodule, and of what is inside only the adapter.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import nn

from likelier.engine.cache import Cache
from likelier.engine.hardware import Hardware
from likelier.engine.tree import Tree
from likelier.errors import TooLarge
from likelier.questions import Question

MAX_QUESTION_TOKENS = 131_072  # All questions and options of one request together.


class Trunk(nn.Module, ABC):
    width: int

    def specialise(self, hardware: Hardware) -> None:
        """Trades the ability to train for speed. Called once, after any adapter is merged."""


class OpenTrunk(Trunk):
    """Reads a state with any questions, and has something to say about each option."""

    @abstractmethod
    def plan(self, state: Any, questions: tuple[Question, ...], truncate: bool = False) -> Tree:
        """Tokenises a request and refuses it if it is past a limit. Runs no layer."""

    @abstractmethod
    def features(self, trees: Sequence[Tree], cache: Cache | None = None) -> torch.Tensor:
        """[leaves, width], in the order of the trees, their questions and their options."""

    @abstractmethod
    def scores(self, trees: Sequence[Tree], cache: Cache | None = None) -> torch.Tensor:
        """[leaves]: the trunk's own logit for each leaf, for a model that has no scorer."""

    def leaves(self, question: Question) -> int:
        """A question with a single leaf is yes or no, and the leaf's logit is for yes."""
        return len(question.keys)


class Prepared(Protocol):
    """A state made ready for a pooled trunk."""

    @property
    def tokens(self) -> int: ...

    @property
    def truncated_tokens(self) -> int: ...


class PooledTrunk(Trunk):
    """Reads a state with no question, as one vector for a fitted head."""

    @abstractmethod
    def prepare(self, state: Any, truncate: bool = False) -> Prepared:
        """Checks and tokenises a state. Runs no layer."""

    @abstractmethod
    def forward(self, states: Sequence[Any]) -> torch.Tensor:
        """[states, width] in fp32, from prepared states."""

    def lightened(self, prepared: Any) -> Prepared:
        """The same in less memory, for keeping very many. Reading it may then take longer."""
        return prepared

    def ablations(self, state: Any) -> Sequence[tuple[Any, Any]] | None:
        """Each part of a state with the state that lacks it. None explains it as text."""
        return None


def within(tokens: Sequence[int], limit: int, truncate: bool) -> tuple[Sequence[int], int]:
    """A state's tokens, and how many were cut from its end to fit."""
    if len(tokens) > limit and not truncate:
        raise TooLarge(
            f"{len(tokens):,} tokens long, and this model reads {limit:,}. "
            "Send less, or allow cutting with the truncate option.",
            ("state",),
        )
    return tokens[:limit], max(0, len(tokens) - limit)


def check_question_size(question_count: int, tokens: int) -> None:
    if tokens > MAX_QUESTION_TOKENS:
        raise TooLarge(
            f"these {question_count:,} come to over {MAX_QUESTION_TOKENS:,} tokens. "
            "Split them between requests.",
            ("questions",),
        )
