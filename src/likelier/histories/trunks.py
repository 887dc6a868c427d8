"""The two trunks over the event encoder: a compact one, and a frozen language model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import nn

from likelier.content import checked
from likelier.engine.hardware import Hardware
from likelier.explanations import text_ablations
from likelier.histories.encoder import EventEncoder
from likelier.histories.history import Histories, History, together
from likelier.histories.request import parse_history, parse_with_events
from likelier.histories.spec import HistoryTrunkSpec
from likelier.surfaces.headline import Terms
from likelier.trunks.base import PooledTrunk, within

MAX_NOTE_TOKENS = 1024
MAX_EXPLAINED_EVENTS = 128
_ATTENTION_HEADS = 4


@dataclass(frozen=True, slots=True)
class Reading:
    """A history made ready. `note` holds the note's tokens, for a trunk that has a tokenizer."""

    history: History
    tokens: int
    note: Sequence[int] = ()
    truncated_tokens: int = 0

    @property
    def terms(self) -> Terms:
        return self.history.terms


class HistoryTrunk(PooledTrunk):
    def __init__(self, spec: HistoryTrunkSpec) -> None:
        super().__init__()
        self.spec, self.encoder = spec, EventEncoder(spec)

    def prepare(self, state: Any, truncate: bool = False) -> Reading:
        history = self._history(state)
        return Reading(history, 1 + min(history.length, self.spec.window))

    def ablations(self, state: Any) -> list[tuple[Any, History]]:
        """Each of the window's latest events but the focus, each feature, and each sentence."""
        fields, sent = self.spec.fields, None
        if isinstance(state, History):
            history = History(self._history(state).alone(), 0)
        else:
            history, sent = parse_with_events(state, fields)
        places, real = self.encoder.window(history.source, np.zeros(1, int))
        events = [index for index in places[real].tolist() if index != history.source.focus[0]]
        found: list[tuple[Any, Histories]] = [
            (checked(sent[i], ("state",)) if sent else history.event(i), history.without_event(i))
            for i in events[-MAX_EXPLAINED_EVENTS:]
        ]
        features = history.features()
        found += [
            ({f.name: features[f.name]}, history.with_cell(f.name, np.nan if f.numeric else None))
            for f in fields.features
            if f.name in features
        ]
        if fields.note is not None:
            sentences = text_ablations(history.note)
            found += [(part, history.with_cell(fields.note.name, rest)) for part, rest in sentences]
        return [(part, History(without, 0)) for part, without in found]

    def gathered(self, states: Sequence[Reading]) -> list[Reading]:
        """The same states over one source, so that two readers share its features."""
        source, rows = together([state.history for state in states])
        if source is states[0].history.source:
            return list(states)
        pairs = zip(rows.tolist(), states, strict=True)
        return [Reading(History(source, row), state.tokens, state.note) for row, state in pairs]

    def _history(self, state: Any) -> History:
        if isinstance(state, History) and state.source.schema.reads_like(self.spec.fields):
            return state
        return parse_history(
            state.request() if isinstance(state, History) else state, self.spec.fields
        )


class CompactTrunk(HistoryTrunk):
    """Each event is read beside the one before it and the question at hand, and then pooled.

    Attention runs from the summary and the focus to the events, never between events, so the cost
    is linear in the window.
    """

    def __init__(self, spec: HistoryTrunkSpec) -> None:
        super().__init__(spec)
        event, summary = spec.event_width, self.encoder.summary_width
        self.width = summary + 2 * event
        self.dropout = nn.Dropout(0.1)
        self.own, self.previous = nn.Linear(event, event), nn.Linear(event, event, bias=False)
        self.context = nn.Linear(summary + event, event, bias=False)
        self.scores = nn.Linear(event, _ATTENTION_HEADS, bias=False)
        self.merge = nn.Linear(_ATTENTION_HEADS * event, event)

    def forward(self, states: Sequence[Reading]) -> torch.Tensor:
        summary, events, real, anchor = self.encoder([state.history for state in states])
        context = torch.cat([summary, events[torch.arange(len(states)), anchor]], 1)
        previous = nn.functional.pad(self.previous(events[:, :-1]), (0, 0, 1, 0))
        hidden = (self.own(events) + previous + self.context(context)[:, None]).relu()
        scores = self.scores(hidden).transpose(1, 2).masked_fill(~real[:, None], -1e4)
        attended = (scores.softmax(2) * real[:, None]) @ hidden
        attended = attended.flatten(1)
        if self.training:  # Noise on single events averages out here, so it is added again.
            attended = attended + self.encoder.events.numbers.noise / 2 * torch.randn_like(attended)
        return self.dropout(torch.cat([context, self.merge(attended)], 1)).float()


class LanguageTrunk(HistoryTrunk):
    """The note, the summary and the events enter a language model, in that order.

    The pseudo-tokens are pooled. A causal model lets them see only what precedes them, so the note
    must come first, and the padding last.
    """

    def __init__(self, spec: HistoryTrunkSpec, hardware: Hardware) -> None:
        from likelier.trunks.automodel import load_automodel
        from likelier.trunks.hub import fetch_trunk
        from likelier.trunks.tokenizer import TextTokenizer

        super().__init__(spec)
        assert spec.language_model is not None
        folder, _ = fetch_trunk(spec.language_model)
        self.pretrained = load_automodel("AutoModelForCausalLM", folder, hardware).base_model
        self._tokenize = TextTokenizer(folder)
        words = self.pretrained.get_input_embeddings().weight
        self.width = words.shape[1]
        self._word_scale = float(words.detach()[:4096].float().std())
        self.summary_token, self.event_token = (
            nn.Sequential(nn.Linear(width, self.width), nn.LayerNorm(self.width))
            for width in (self.encoder.summary_width, spec.event_width)
        )

    def prepare(self, state: Any, truncate: bool = False) -> Reading:
        plain = super().prepare(state)
        note, cut = within(self._tokenize(plain.history.note), MAX_NOTE_TOKENS, truncate)
        note = (*self._tokenize.opening, *note)
        return Reading(plain.history, plain.tokens + len(note), note, cut)

    def forward(self, states: Sequence[Reading]) -> torch.Tensor:
        summary, events, real, _ = self.encoder([state.history for state in states])
        device = real.device
        pseudo = torch.cat([self.summary_token(summary)[:, None], self.event_token(events)], 1)
        pseudo = pseudo[nn.functional.pad(real, (1, 0), value=True)] * self._word_scale
        notes = torch.tensor([*chain(*(s.note for s in states))], dtype=torch.long, device=device)
        words = self.pretrained.get_input_embeddings()(notes)

        ends = torch.tensor([(len(s.note), s.tokens) for s in states], device=device)
        places = torch.arange(max(state.tokens for state in states), device=device)
        is_word, is_real = places < ends[:, :1], places < ends[:, 1:]
        is_pseudo = is_real & ~is_word
        inputs = words.new_zeros(*is_real.shape, self.width)
        inputs[is_word], inputs[is_pseudo] = words, pseudo.to(words.dtype)
        output = self.pretrained(
            inputs_embeds=inputs, attention_mask=is_real.long(), use_cache=False
        )
        hidden = output.last_hidden_state.float().masked_fill(~is_pseudo[..., None], 0)
        return hidden.sum(1) / is_pseudo.sum(1, keepdim=True)


def history_trunk(spec: HistoryTrunkSpec, hardware: Hardware) -> HistoryTrunk:
    return CompactTrunk(spec) if spec.language_model is None else LanguageTrunk(spec, hardware)
