"""Cutting work into passes that fit the hardware."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

import torch

from likelier.errors import TooLarge


class Sized(Protocol):
    @property
    def tokens(self) -> int: ...


Item = TypeVar("Item", bound=Sized)
Output = TypeVar("Output")


def batched(items: Iterable[Item], budget: int) -> Iterator[list[Item]]:
    """Lazily, in order, up to `budget` tokens a batch. A larger item goes alone.

    If `items` fails, what came before the failure is yielded first.
    """
    batch: list[Item] = []
    tokens = 0
    try:
        for item in items:
            if batch and tokens + item.tokens > budget:
                yield batch
                batch, tokens = [], 0
            batch.append(item)
            tokens += item.tokens
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


class Passes:
    """Runs items under a token budget that halves whenever the device runs out of memory."""

    def __init__(self, budget: int) -> None:
        self.budget = budget

    def run(
        self, compute: Callable[[list[Item]], Sequence[Output]], items: Sequence[Item]
    ) -> list[Output]:
        """`compute` gives one output for each item."""
        outputs: list[Output] = []
        while len(outputs) < len(items):
            rest = (items[index] for index in range(len(outputs), len(items)))
            batch = next(batched(rest, self.budget))
            try:
                outputs += compute(batch)
            except torch.OutOfMemoryError:
                tokens = sum(item.tokens for item in batch)
                if len(batch) == 1:
                    raise TooLarge(
                        f"a request of {tokens:,} tokens does not fit in the device's memory. "
                        "Send less, or use the CPU."
                    ) from None
                self.budget = tokens // 2
        return outputs
