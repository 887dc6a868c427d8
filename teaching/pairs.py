"""Lessons that compare two texts: inference, sameness of request and closeness of meaning."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from teaching.corpus import Corpus
from teaching.feelings import mean_level, stance
from teaching.intents import catalogue
from teaching.pen import Asked, Lesson, Pen, capital
from teaching.phrasebook import glossary, table

RELATIONS = ("entailment", "contradiction", "neutral")
_COMMON = frozenset(
    re.findall(r"\w+", "a an the is are in on of at to and with his her their while for my i me")
)


def overlap(first: str, second: str) -> float:
    """The Dice coefficient of the two texts' content words, roughly stemmed."""
    a, b = (
        {w[:4] for w in re.findall(r"\w+", t.lower()) if w not in _COMMON} for t in (first, second)
    )
    return 2 * len(a & b) / max(1, len(a) + len(b))


def _side_by_side(pen: Pen, first: str, second: str) -> Any:
    left, right = pen.choice(table("pair keys"))
    first, second = pen.sample([first, second], 2)
    return (
        f"{left}: {first}\n{right}: {second}" if pen.chance(0.15) else {left: first, right: second}
    )


def inference(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    for row in pen.some(corpus["snli_cad"], 5000):
        premise, claim = row["state"]["premise"], row["state"]["hypothesis"]
        relation = row["labels"]["relation"]
        shares = [0.9 if name == relation else 0.05 for name in RELATIONS]
        if pen.chance(0.3):
            if pen.chance(0.5):
                question = pen.yes_no(pen.line("ask follows", claim=claim.rstrip(".")), shares[0])
            else:
                question = stance(pen, pen.line("ask stance", target=f'"{claim}"'), shares)
            yield "inference", premise, [question]
            continue
        left, right = pen.choice(table("claim keys"))
        names = pen.choice(table("relations"))
        instructions = pen.line("ask relation", a=left, b=right)
        questions = [
            pen.pick(instructions, dict.fromkeys(names), dict(zip(names, shares, strict=True))),
            pen.whether(f"{{support|imply|confirm}} the {right}", shares[0], f"the {left}"),
            pen.whether(
                f"{{contradict|rule out|conflict with}} the {right}", shares[1], f"the {left}"
            ),
            pen.scale("likelihood", [((0.93, 0.07, 0.5)[RELATIONS.index(relation)], 1)], 0.1),
        ]
        yield "inference", {left: premise, right: claim}, pen.some(questions, 1)


def _closeness(pen: Pen, place: float) -> Asked:
    if pen.chance(0.15):
        same = min(1, max(0, (place - 0.5) / 0.3))
        return pen.yes_no(pen.line("ask same"), round(same, 1))
    return pen.scale("closeness", [(place, 1)], 0.1)


def _reworded(pen: Pen, text: str) -> str:
    swaps = glossary("synonyms") | {b: a for a, b in table("synonyms")}
    return capital(
        re.sub(r"\w+", lambda m: swaps.get(m[0], m[0]) if pen.chance(0.8) else m[0], text.lower())
    )


def captions(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    """Closeness is estimated from the relation and the words shared, so the targets are soft."""
    rows = corpus["snli_cad"]
    for row in pen.some(rows, 5500):
        first, second = row["state"]["premise"], row["state"]["hypothesis"]
        roll, shared = pen.random(), overlap(first, second)
        if roll < 0.14:
            first = pen.choice([first, second])
            second, place = _reworded(pen, first), 0.92
        elif roll < 0.42:
            others = [other["state"]["hypothesis"] for other in pen.some(rows, pen.choice([1, 40]))]
            first = pen.choice([first, second])
            second = max(others, key=lambda other: overlap(first, other))
            place = 0.75 * overlap(first, second)
        else:
            base, gain = {"entailment": (0.42, 0.38), "neutral": (0.27, 0.42)}.get(
                row["labels"]["relation"], (0.1, 0.48)
            )
            place = base + gain * shared
            second = _reworded(pen, second) if pen.chance(0.3) else second
        yield "closeness", _side_by_side(pen, first, second), [_closeness(pen, place)]


def requests(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    intents, texts = catalogue(), defaultdict(list)
    for row in corpus["clinc150"]:
        if row["labels"]["intent"] in intents:
            texts[row["labels"]["intent"]].append(row["state"])
    names = list(texts)
    for _ in range(len(corpus["clinc150"]) // 5):
        a = pen.choice(names)
        near = [name for name in names if intents[name][0] == intents[a][0]]
        b = pen.choice([a, a, pen.choice(near), pen.choice(near), pen.choice(names)])
        first, second = pen.choice(texts[a]), pen.choice(texts[b])
        place = (0.58 if a == b else 0.16 if b in near else 0.02) + 0.3 * overlap(first, second)
        same = pen.yes_no(pen.line("ask same request"), 0.95 if a == b else 0)
        question = same if pen.chance(0.4) else pen.scale("closeness", [(place, 1)], 0.1)
        yield "request_pairs", _side_by_side(pen, first, second), [question]


def review_pairs(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    rows = sorted(
        (row for row in corpus["cebab"] if len(row["state"]) < 130), key=lambda r: r["state"]
    )
    for index in pen.some(range(len(rows) - 1), 1100):
        a, b = pen.sample([rows[index], pen.choice([rows[index + 1], pen.choice(rows)])], 2)
        gap = mean_level(a["labels"]["stars"]) - mean_level(b["labels"]["stars"])
        left, right = pen.choice(table("pair keys"))
        place = 0.2 + 0.6 * overlap(a["state"], b["state"]) - 0.06 * abs(gap)
        question = pen.scale("closeness", [(place, 1)], 0.12)
        if abs(gap) > 1.2 and pen.chance(0.6):
            word, sign = pen.choice(
                [("{more positive|kinder}", 1), ("{harsher|more critical}", -1)]
            )
            instructions, answer = pen.say(f"Which is {word}?"), left if gap * sign > 0 else right
            question = pen.pick(instructions, {left: None, right: None}, answer, restyle=False)
        elif pen.chance(0.4):
            instructions = pen.say(
                "Do the two {reviewers|writers} {agree|reach a similar verdict}?"
            )
            question = pen.yes_no(instructions, round(min(0.95, max(0, 1.2 - abs(gap) / 1.6)), 1))
        yield "review_pairs", {left: a["state"], right: b["state"]}, [question]
