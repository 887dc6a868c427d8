"""Seeded draws from labelled states: caps, balance between sources, and shorter option lists."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from random import Random

from likelier.data.example import Example
from likelier.errors import LikelierError, suggest
from likelier.questions import Choice


def capped(examples: Sequence[Example], questions: int | None, seed: int) -> list[Example]:
    """At most so many questions. Files are often ordered by source, so the shuffle comes first."""
    if questions is None:
        return list(examples)
    kept = []
    for example in Random(seed).sample(examples, len(examples)):
        if questions <= 0:
            break
        kept.append(only(example, list(example.questions)[:questions]))
        questions -= len(example.questions)
    return kept


def only(example: Example, names: Sequence[str]) -> Example:
    return replace(
        example,
        questions={name: example.questions[name] for name in names},
        targets={name: example.targets[name] for name in names},
    )


def draws(
    examples: Sequence[Example], balance: float, weights: Mapping[str, float], seed: int
) -> Iterator[int]:
    """Endless indexes. Within a source, every state comes once before any comes again.

    A source's share is its size to the power of `1 - balance`, times its weight: a balance of 0
    keeps the natural mix, and 1 gives every source the same share.
    """
    members = defaultdict(list)
    for index, example in enumerate(examples):
        members[example.source].append(index)
    if unknown := sorted(weights.keys() - members.keys()):
        raise LikelierError(f"No source is called '{unknown[0]}'. {suggest(unknown[0], members)}")
    shares = [len(own) ** (1 - balance) * weights.get(name, 1) for name, own in members.items()]
    if not any(shares):
        raise LikelierError("source_weights leaves out every source. Give one a weight above 0.")
    random = Random(seed)

    def epochs(indexes: list[int]) -> Iterator[int]:
        while True:
            yield from random.sample(indexes, len(indexes))

    if len(members) == 1 or not (balance or weights):
        return epochs(list(range(len(examples))))
    sources = [epochs(indexes) for indexes in members.values()]
    return iter(lambda: next(random.choices(sources, shares)[0]), None)


def with_fewer_options(example: Example, most: int, random: Random) -> Example:
    """Each long choice keeps its likeliest options, and random others up to `most`."""
    questions, targets = dict(example.questions), dict(example.targets)
    for name, question in example.questions.items():
        if question.kind == "choice" and len(question.keys) > most:
            target = targets[name]
            shuffled = random.sample(range(len(target)), len(target))
            kept = sorted(sorted(shuffled, key=target.__getitem__, reverse=True)[:most])
            criteria = {question.keys[i]: question.criteria[question.keys[i]] for i in kept}
            questions[name] = Choice(question.instructions, criteria)
            total = sum(target[i] for i in kept)
            targets[name] = tuple(target[i] / total for i in kept)
    return replace(example, questions=questions, targets=targets)
