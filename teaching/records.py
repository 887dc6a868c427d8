"""Generated lessons on structured states: fields, stated policies and near-twin items."""

from collections.abc import Iterator
from typing import Any

from teaching.corpus import Corpus
from teaching.pen import Asked, Lesson, Pen
from teaching.phrasebook import table


def _record(pen: Pen) -> tuple[dict[str, Any], list[Asked], str]:
    noun, statuses, flags, optional = pen.choice(table("records"))
    status = pen.choice(statuses.split())
    record: dict[str, Any] = {pen.say("{status|state|stage}"): status}
    guess = pen.choice([status, pen.choice(statuses.split()), pen.choice(statuses.split())])
    options = dict.fromkeys(statuses.split())
    questions = [
        pen.pick(pen.say(f"What {{state|stage}} is the {noun} in?"), options, status),
        pen.whether(f"be marked {guess}", guess == status, f"the {noun}"),
    ]
    for flag in pen.some(flags.split(), pen.randint(1, 3)):
        value = pen.chance(0.5)
        key = pen.say("{||is_}") + flag
        record[key] = value if pen.chance(0.85) else "yes" if value else "no"
        questions.append(pen.whether(f"be {flag}", value, f"the {noun}"))
        if flag.endswith("ed") and pen.chance(0.6):
            wording, yes = pen.choice(
                [("Has the $n been $f?", value), ("Is the $n yet to be $f?", not value)]
            )
            questions.append(pen.yes_no(pen.say(wording, n=noun, f=flag), yes))
    if pen.chance(0.5):
        filled = pen.chance(0.5)
        record[optional] = pen.line("names") if filled else pen.choice([None, None, ""])
        wording, yes = pen.choice(
            [("Is the $k {known|given|set}?", filled), ("Is the $k missing?", not filled)]
        )
        questions.append(pen.yes_no(pen.say(wording, k=optional), yes))
    return dict(pen.sample(list(record.items()), len(record))), questions, noun


def fields(pen: Pen, _: Corpus) -> Iterator[Lesson]:
    for _count in range(2000):
        record, questions, noun = _record(pen)
        other, more, other_noun = _record(pen)
        state: Any = pen.choice([record, {noun: record}, {"data": {noun: record}}])
        if other_noun != noun and pen.chance(0.3):
            state, questions = {noun: record, other_noun: other}, questions + more
        elif pen.chance(0.3):
            state = {noun: record, "comment": pen.line("remarks")}
        yield "fields", state, pen.some(questions, pen.randint(1, 3))


def policies(pen: Pen, _: Corpus) -> Iterator[Lesson]:
    for _count in range(2000):
        noun, outcome, measure, unit, flag = pen.choice(table("policies"))
        limit = pen.choice([5, 10, 14, 20, 30, 50, 60, 100, 200, 500])
        value = pen.choice([pen.randint(1, limit - 1), pen.randint(limit + 1, limit * 3)])
        above, flagged = pen.chance(0.5), pen.chance(0.6)
        word = pen.say("{over|above|more than}" if above else "{under|below|less than|at most}")
        test, passes = f"the {measure} is {word} {limit} {unit}", (value > limit) == above
        rule, yes = pen.choice(
            [
                (test, passes),
                (test, passes),
                (f"it is {flag}", flagged),
                (f"it is not {flag}", not flagged),
                (f"{test} and it is {flag}", passes and flagged),
                (f"{test} or it is {flag}", passes or flagged),
                (f"{test}, unless it is {flag}", passes and not flagged),
            ]
        )
        policy = pen.line("policy", noun=noun, outcome=outcome, rule=rule)
        prose = (
            f"This {noun} is {'' if flagged else 'not '}{flag}. The {measure} is {value} {unit}."
        )
        state: Any = pen.choice([prose, {measure: f"{value} {unit}", flag: flagged}])
        question, roll = f"Is this {noun} {outcome}?", pen.random()
        if roll < 0.35:
            yield "policies", {"policy": policy, noun: state}, [pen.yes_no(question, yes)]
        elif roll < 0.65:
            yield "policies", state, [pen.yes_no(f"{policy} {question}", yes)]
        elif roll < 0.85:
            yield "policies", state, [pen.yes_no(question, yes, {"true": rule})]
        else:
            options = {outcome: None, f"not {outcome}": None}
            yield (
                "policies",
                state,
                [pen.pick(f"{policy} Decide.", options, list(options)[not yes])],
            )


def twins(pen: Pen, _: Corpus) -> Iterator[Lesson]:
    """Each wrong item differs from the right one in a single part, or lacks it."""
    for _count in range(1200):
        columns = [cell.split(", ") for cell in pen.choice(table("catalogue"))]
        parts = [pen.choice(column) for column in columns]
        variants = [parts] + [
            [*parts[:i], other, *parts[i + 1 :]]
            for i, column in enumerate(columns)
            for other in column
            if other != parts[i]
        ]
        right, *wrong = (" ".join(p for p in variant if p != "-") for variant in variants)
        shown = [part for part in parts if part != "-"]
        state = pen.say("{||need |1 x |order: }") + pen.choice([" ", ", "]).join(
            pen.choice([shown, pen.sample(shown, len(shown))])
        )
        options = dict.fromkeys(sorted([right, *pen.some(wrong, pen.randint(2, 5))]))
        yield "twins", state, [pen.pick(pen.line("ask item"), options, right, restyle=False)]
