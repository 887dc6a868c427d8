"""Explaining an answer by leaving out each part of the state in turn."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from likelier.answers import Answer, Evidence
from likelier.states import state_text

MAX_PARTS = 24  # A longer text is left out several sentences at a time, so the cost stays linear.
MAX_EVIDENCE = 5

_SENTENCE_END = re.compile(r"(?<=[.!?;\n。])(?=\s)|(?<=。)")


def text_ablations(state: Any) -> list[tuple[str, str]]:
    """Each sentence or field of a state, with the text that lacks it."""
    sentences = [part for part in _SENTENCE_END.split(state_text(state)) if part.strip()]
    step = max(1, math.ceil(len(sentences) / MAX_PARTS))
    parts = ["".join(sentences[i : i + step]) for i in range(0, len(sentences), step)]
    return [
        (part.strip(), "".join(parts[:i] + parts[i + 1 :]).strip()) for i, part in enumerate(parts)
    ]


def with_evidence(answer: Answer, parts: Sequence[Any], without: Sequence[Answer]) -> Answer:
    """Names the parts whose absence moves the likeliest option's probability most."""
    top = answer.index
    evidence = [
        Evidence(index, part, answer.values[top] - other.values[top])
        for index, (part, other) in enumerate(zip(parts, without, strict=True))
    ]
    evidence.sort(key=lambda item: -abs(item.effect))
    return replace(answer, evidence=tuple(evidence[:MAX_EVIDENCE]))
