"""What the loop needs to teach the open head: batches of questions, through the tree."""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from random import Random
from typing import NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence

from likelier.batching import batched
from likelier.data.example import Example
from likelier.data.sampling import draws, only, with_fewer_options
from likelier.engine.tree import Tree
from likelier.evaluation import Prediction, summary
from likelier.heads import OpenNetwork
from likelier.training.loop import Learner
from likelier.training.losses import question_losses
from likelier.training.settings import TrainSettings

_LONGEST_CHECKED = 32  # Tokenising every row of a large set would take minutes.


class Draw(NamedTuple):
    """Some questions of one state. `seed` picks among its options."""

    example: Example
    names: Sequence[str]
    seed: int = 0


class OpenLearner(Learner):
    """A batch counts questions. Those of one state share a tree, so the state is read once."""

    network: OpenNetwork

    def __init__(
        self,
        network: OpenNetwork,
        train: Sequence[Example],
        validation: Sequence[Example],
        settings: TrainSettings,
        batch_tokens: int,
    ) -> None:
        self.network, self._settings, self._batch_tokens = network, settings, batch_tokens
        self._train, self._validation = train, validation
        self._features: dict[int, dict[str, torch.Tensor]] = {}

    def batches(self, size: int, seed: int) -> Iterator[list[Draw]]:
        data, random = self._settings.data, Random(seed)
        batch, room = [], size
        for index in draws(self._train, data.balance, data.source_weights, seed):
            example = self._train[index]
            waiting = list(example.questions)
            while waiting:
                names, waiting = waiting[:room], waiting[room:]
                batch.append(Draw(example, names, random.getrandbits(32)))
                room -= len(names)
                if not room:
                    yield batch
                    batch, room = [], size

    def weight(self, batch: Sequence[Draw]) -> float:
        return sum(draw.example.weight * len(draw.names) for draw in batch) or 1.0

    def loss(self, batch: Sequence[Draw]) -> torch.Tensor:
        examples = [only(draw.example, draw.names) for draw in batch]
        if self._settings.lora is None:
            leaves = self._frozen_leaves(batch)
        else:
            if most := self._settings.data.max_options:
                pairs = zip(examples, batch, strict=True)
                examples = [with_fewer_options(e, most, Random(draw.seed)) for e, draw in pairs]
            leaves = self.network([self._plan(example) for example in examples])
        asked = [(e, name, q) for e in examples for name, q in e.questions.items()]
        logits = self.network.by_question(leaves, [question for *_, question in asked])
        targets = pad_sequence([torch.tensor(e.targets[n]) for e, n, _ in asked], batch_first=True)
        is_score = torch.tensor([question.kind == "score" for *_, question in asked]).to(logits)
        weights = torch.tensor([example.weight for example, *_ in asked]).to(logits)
        ordinal = is_score * self._settings.ordinal_weight
        return (question_losses(logits, targets.to(logits), ordinal) * weights).sum()

    def validate(self) -> dict[str, float] | None:
        if not self._validation:
            return None
        if self._settings.lora is None:
            leaves = self._frozen_leaves([Draw(e, list(e.questions)) for e in self._validation])
        else:
            trees = map(self._plan, self._validation)
            leaves = torch.cat([self.network(part) for part in batched(trees, self._batch_tokens)])
        asked = [(e, name, q) for e in self._validation for name, q in e.questions.items()]
        table = self.network.by_question(leaves.cpu(), [q for *_, q in asked]).softmax(1).numpy()
        predictions = [
            Prediction(name, q.kind, q.options, row[: len(q.keys)], e.targets[name], "", e.weight)
            for (e, name, q), row in zip(asked, table, strict=True)
        ]
        return summary(predictions)

    def check_longest(self, examples: Sequence[Example]) -> None:
        """Refuses now a row that is past the trunk's limits and would stop the run later."""
        for example in nlargest(_LONGEST_CHECKED, examples, key=_characters):
            self._plan(example)

    def _plan(self, example: Example) -> Tree:
        questions = tuple(example.questions.values())
        with example.blamed():
            return self.network.trunk.plan(example.state, questions, self._settings.data.truncate)

    def _frozen_leaves(self, batch: Sequence[Draw]) -> torch.Tensor:
        assert self.network.scorer is not None
        features = [self._kept(draw.example)[name] for draw in batch for name in draw.names]
        return self.network.scorer(torch.cat(features).to(self.network.scorer.layer_norm.weight))

    def _kept(self, example: Example) -> dict[str, torch.Tensor]:
        """A frozen trunk reads each state once, and alone: batch-mates would move the last bits."""
        if id(example) not in self._features:
            trunk = self.network.trunk
            if trunk.training:
                trunk.eval()
            with torch.no_grad():
                features = trunk.features([self._plan(example)]).cpu()
            parts = features.split([trunk.leaves(q) for q in example.questions.values()])
            self._features[id(example)] = dict(zip(example.questions, parts, strict=True))
        return self._features[id(example)]


def _characters(example: Example) -> int:
    return len(str(example.state)) + max(len(q.prompt) for q in example.questions.values())
