"""Hidden units that each fire near one training row, so that a head also votes by likeness.

An MLP draws smooth borders between classes, and these units draw local ones. They make different
mistakes, so their sum is better than either. Together they are still one `FittedHead`.
"""

from collections import defaultdict

import numpy as np
import torch
from torch import nn

from likelier.fitting.labelled import Labelled
from likelier.heads import FittedHead

_MOST_UNITS = 2048
_MOST_ROWS = 20_000
_ONSET = 0.2  # About the cosine with its row at which a unit starts to fire.
_RIDGE = 0.3


@torch.no_grad()
def exemplar_head(
    standard: torch.Tensor, data: Labelled, rows: np.ndarray, seed: int
) -> FittedHead:
    """`standard` features are centred, with unit variance. The outputs are a ridge regression's."""
    rows = np.random.default_rng(seed).permutation(rows)[:_MOST_ROWS]
    alike = defaultdict(list)  # Questions that the same rows answer share one system of equations.
    for name in data.questions:
        alike[data.has_label(name)[rows].tobytes()].append(name)
    chosen = rows[: int(_MOST_UNITS / np.sqrt(len(alike)))]
    counts = [len(question.keys) for question in data.questions.values()]
    head = FittedHead(standard.shape[1], counts, len(chosen), shared=True).eval()
    first, last = layers(head)
    first.weight.copy_(nn.functional.normalize(standard[chosen]) / standard.shape[1] ** 0.5)
    first.bias.fill_(-_ONSET)
    last.bias.zero_()
    outputs = dict(zip(data.questions, last.weight.zero_().split(counts), strict=True))
    for names in alike.values():
        if not len(own := rows[data.has_label(names[0])[rows]]):
            continue
        weights = data.weights[own] / data.weights[own].mean()
        roots = torch.from_numpy(np.sqrt(weights)).float()[:, None]
        units = first(standard[own]).relu_().mul_(roots)
        gram = (units.T @ units).double() + _RIDGE * torch.eye(len(chosen))
        targets = np.hstack([data.targets[name][own] for name in names])
        centred = torch.from_numpy(targets - np.average(targets, 0, weights)).float() * roots
        solved = torch.linalg.solve(gram, (units.T @ centred).double()).T
        parts = solved.split([len(outputs[name]) for name in names])
        for name, part in zip(names, parts, strict=True):
            outputs[name].copy_(part)
    return head


@torch.no_grad()
def summed(head: FittedHead, other: FittedHead, share: float) -> FittedHead:
    """One head whose logits are those of `head`, plus `share` times those of `other`."""
    (first, last), (other_first, other_last) = layers(head), layers(other)
    hidden = first.out_features + other_first.out_features
    both = FittedHead(first.in_features, head.option_counts, hidden, shared=True).eval()
    new_first, new_last = layers(both)
    new_first.weight.copy_(torch.cat([first.weight, other_first.weight]))
    new_first.bias.copy_(torch.cat([first.bias, other_first.bias]))
    new_last.weight.copy_(torch.cat([last.weight, share * other_last.weight], 1))
    new_last.bias.copy_(last.bias + share * other_last.bias)
    return both


def layers(head: FittedHead) -> list[nn.Linear]:
    return [module for module in head.modules() if isinstance(module, nn.Linear)]
