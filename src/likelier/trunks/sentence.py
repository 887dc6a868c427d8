"""A text encoder as a pooled trunk: one unit vector for a state, however long."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from likelier.engine.encoder import Encoder
from likelier.engine.hardware import Hardware
from likelier.engine.pack import pad
from likelier.engine.tree import Tree
from likelier.errors import LikelierError
from likelier.states import state_text
from likelier.trunks.base import PooledTrunk
from likelier.trunks.encoder_weights import engine_can_run, read_encoder
from likelier.trunks.entailment import SAMPLE_TEXT, state_windows
from likelier.trunks.hub import read_config
from likelier.trunks.tokenizer import TextTokenizer

_PADDED_TOKENS_AT_ONCE = 512


class SentenceTrunk(PooledTrunk):
    """The mean over tokens, or over first tokens if the model was trained so, of every window.

    BERT and DeBERTa run packed on the tree engine. Other models run padded, through transformers.
    """

    def __init__(self, folder: Path, hardware: Hardware) -> None:
        super().__init__()
        config = read_config(folder)
        if config.get("is_encoder_decoder"):
            raise LikelierError(f"{folder} holds an encoder-decoder. Name a sentence encoder.")
        if engine_can_run(config):
            self.pretrained: nn.Module = read_encoder(folder, config, hardware)[0]
            self.width = config["hidden_size"]
        else:
            from likelier.trunks.automodel import load_automodel

            self.pretrained = model = load_automodel("AutoModel", folder, hardware)
            self.width = model.config.get_text_config().hidden_size
        trained = read_config(folder, "sentence_bert_config.json").get("max_seq_length") or 512
        # RoBERTa and MPNet keep two positions for padding.
        self._window = min(trained, 512, config.get("max_position_embeddings", 514) - 2)
        pooling = read_config(folder, "1_Pooling/config.json")
        self._first_only = pooling.get("pooling_mode_cls_token") or "cls" in pooling.values()
        self._tokenize, self._device = TextTokenizer(folder), hardware.device

    def specialise(self, hardware: Hardware) -> None:
        if isinstance(self.pretrained, Encoder):
            self.pretrained.specialise(hardware, self.prepare(SAMPLE_TEXT))

    def prepare(self, state: Any, truncate: bool = False) -> Tree:
        # With no control tokens an empty text would have nothing to pool.
        return state_windows(self._tokenize, state_text(state) or " ", self._window, truncate)

    def forward(self, states: Sequence[Tree]) -> torch.Tensor:
        windows = [window for state in states for window in state.windows]
        packs = isinstance(self.pretrained, Encoder)
        hidden = self.pretrained.read(states) if packs else self._read_padded(windows)  # type: ignore[operator]
        owners = np.repeat(np.arange(len(states)), [state.tokens for state in states])
        if self._first_only:
            firsts = np.cumsum([0, *map(len, windows[:-1])])
            hidden, owners = hidden[firsts], owners[firsts]
        sums = torch.zeros(len(states), self.width, device=self._device)
        sums = sums.index_add(0, torch.from_numpy(owners).to(self._device), hidden.float())
        return nn.functional.normalize(sums)

    def _read_padded(self, windows: Sequence[np.ndarray]) -> torch.Tensor:
        rows: dict[int, torch.Tensor] = {}
        waiting = sorted(range(len(windows)), key=lambda index: -len(windows[index]))
        budget = _PADDED_TOKENS_AT_ONCE if self._device.type == "cpu" else 1 << 15
        while waiting:
            count = max(1, budget // len(windows[waiting[0]]))
            group, waiting = waiting[:count], waiting[count:]
            arrays = pad([windows[index] for index in group])
            tokens, real = (torch.from_numpy(array).to(self._device) for array in arrays)
            output = self.pretrained(input_ids=tokens, attention_mask=real.long())
            hidden = output.last_hidden_state[real].split(real.sum(1).tolist())
            rows |= dict(zip(group, hidden, strict=True))
        return torch.cat([rows[index] for index in range(len(windows))])
