"""The event encoder: one pseudo-token for each event in the window, and one for all the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from likelier.histories.features import Coded, code_count, elapsed, featurise
from likelier.histories.history import NO_FOCUS, Histories, History, together
from likelier.histories.numbers import PlainNumbers, RampedNumbers, Standardised
from likelier.histories.spec import HistoryTrunkSpec

_SAMPLE = 8192
_EVENT_NOISE_SHARE = 0.35


class Tokens(NamedTuple):
    """Events run from oldest to newest, and then padding follows, where `real` is false.

    `anchor` is the place of the focus, or else of the newest event.
    """

    summary: torch.Tensor
    events: torch.Tensor
    real: torch.Tensor
    anchor: torch.Tensor


class RowEncoder(nn.Module):
    """Numbers, categories and words as one vector. Each may be missing."""

    def __init__(self, numbers: Standardised, codes: int) -> None:
        super().__init__()
        self.numbers = numbers
        self.codes = nn.Parameter(torch.zeros(max(codes, 1), numbers.linear.out_features))

    def standardise(self, numbers: np.ndarray) -> None:
        self.numbers.standardise(self._tensor(numbers))

    def forward(self, rows: Coded) -> torch.Tensor:
        output = self.numbers(self._tensor(rows.numbers))
        if rows.categories.size:
            codes = self._tensor(rows.categories)
            output = output + nn.functional.embedding_bag(codes, self.codes, mode="sum")
        for column in rows.texts.T if len(output) else ():
            texts, places = np.unique(column, return_inverse=True)
            words = [rows.words[text] for text in texts]
            lengths = np.array([len(codes) for codes in words])
            sums = nn.functional.embedding_bag(
                self._tensor(np.concatenate(words)),
                self.codes,
                self._tensor(lengths.cumsum() - lengths),
                mode="sum",
            )
            pooled = sums * self._tensor(lengths).rsqrt()[:, None]
            output = output + pooled.index_select(0, self._tensor(places))
        return output

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.codes.device)


class EventEncoder(nn.Module):
    def __init__(self, spec: HistoryTrunkSpec) -> None:
        super().__init__()
        self.spec, fields = spec, spec.fields
        self.summary_width = 2 * spec.event_width
        summary, events, *_ = self._rows([History(Histories.blank(fields), 0)])
        ramped = RampedNumbers(summary.numbers.shape[1], self.summary_width)
        self.summary = RowEncoder(ramped, code_count(fields.of_decisions))
        plain = PlainNumbers(events.numbers.shape[1], spec.event_width)
        self.events = RowEncoder(plain, code_count(fields.events))

    @torch.no_grad()
    def standardise(self, histories: Sequence[History], noise: float) -> None:
        """Sets the scale of every number from the training rows, and the noise of training."""
        order = np.random.default_rng(0).permutation(len(histories))[:_SAMPLE]
        sample = [histories[row] for row in order]
        self.summary.standardise(self.aggregates(sample))
        self.events.standardise(
            self._rows(sample[: 1 + 4 * _SAMPLE // self.spec.window])[1].numbers
        )
        self.summary.numbers.noise, self.events.numbers.noise = noise, _EVENT_NOISE_SHARE * noise

    def aggregates(self, histories: Sequence[History]) -> np.ndarray:
        source, rows = together(histories)
        return featurise(source, self.spec.fields).decisions.numbers[rows]

    def window(self, source: Histories, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[rows, slots]: the events that become tokens, and which slots hold one."""
        stop, focus = source.stop[rows], source.focus[rows]
        start = np.maximum(source.start[rows], stop - self.spec.window)
        places = start[:, None] + np.arange(max(1, (stop - start).max()))
        real = places < stop[:, None]
        # A focus that is older than the window takes the oldest slot.
        places[:, 0] = np.where((focus != NO_FOCUS) & (focus < start), focus, start)
        return places, real

    def forward(self, histories: Sequence[History]) -> Tokens:
        summary, events, *layout = self._rows(histories)
        real, anchor = (torch.from_numpy(part).to(self.events.codes.device) for part in layout)
        tokens = self.events(events).relu()
        if len(tokens) < real.numel():
            slots = real.flatten().nonzero()[:, 0]
            tokens = tokens.new_zeros(real.numel(), tokens.shape[1]).index_copy(0, slots, tokens)
        return Tokens(self.summary(summary).relu(), tokens.view(*real.shape, -1), real, anchor)

    def _rows(self, histories: Sequence[History]) -> tuple[Coded, Coded, np.ndarray, np.ndarray]:
        source, rows = together(histories)
        features = featurise(source, self.spec.fields)
        places, real = self.window(source, rows)
        is_focus, counts = places == source.focus[rows, None], real.sum(1)
        anchor = np.where(is_focus.any(1), is_focus.argmax(1), np.maximum(counts - 1, 0))
        anchors = places[np.arange(len(rows)), anchor].repeat(counts)
        chosen, time = places[real], source.events.time
        events, times = features.events.take(chosen), time[chosen]
        relative = [
            elapsed(source.decisions.time[rows].repeat(counts) - times),
            elapsed(time[anchors] - times),
            np.log(source.stop[rows].repeat(counts) - chosen),
            is_focus[real],
        ]
        numbers = np.concatenate([events.numbers, np.array(relative, np.float32).T], 1)
        events = Coded(numbers, events.categories, events.texts, events.words)
        return features.decisions.take(rows), events, real, anchor
