"""Runs every teacher and deals the lessons into three splits that share no text."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from teaching import feelings, held_out, intents, long_states, messages, pairs, reading, records
from teaching.corpus import Corpus, Row, one_in
from teaching.pen import Lesson, Pen

Teacher = Callable[[Pen, Corpus], Iterator[Lesson]]

TEACHERS: tuple[Teacher, ...] = (
    *(intents.assistant_requests, intents.enquiries, intents.banking_messages, intents.dialogues),
    *(feelings.comments, feelings.reviews, feelings.sentences, feelings.genres),
    *(pairs.inference, pairs.captions, pairs.requests, pairs.review_pairs),
    *(reading.passages, reading.scenes),
    *(records.fields, records.policies, records.twins),
    *(messages.topics, messages.tickets, messages.negations, messages.degrees),
    *(messages.opinions, messages.sarcasm),
    long_states.needles,
)
EXAMINERS: tuple[Teacher, ...] = (
    *(held_out.home_commands, held_out.hotel_messages, held_out.dialogues),
    *(held_out.comments, held_out.noise, held_out.verdicts, held_out.arousal),
)


def fingerprint(state: Any) -> str:
    """A state's words, without its keys, case or punctuation."""
    if isinstance(state, dict | list):
        parts = state.items() if isinstance(state, dict) else enumerate(state)
        return " ".join(fingerprint(part) for key, part in parts if key not in ("id", "channel"))
    return " ".join(re.findall(r"\w+", str(state).lower()))


def _lessons(teachers: Iterable[Teacher], corpus: Corpus) -> Iterator[Lesson]:
    for teacher in teachers:
        yield from teacher(Pen(f"{teacher.__module__}.{teacher.__name__}"), corpus)


def build(taught: Corpus, held: Corpus) -> dict[str, list[Row]]:
    splits: dict[str, list[Row]] = {"train": [], "validation": [], "calibration": []}

    def add(split: str, lesson: Lesson) -> None:
        source, state, questions = lesson
        splits[split].append(
            {
                "id": f"{split}/{len(splits[split])}",
                "source": source,
                "state": state,
                "questions": {f"q{i}": each.question for i, each in enumerate(questions)},
                "labels": {f"q{i}": each.label for i, each in enumerate(questions)},
            }
        )

    seen = {fingerprint(row["state"]) for rows in taught.values() for row in rows}
    for lesson in _lessons(TEACHERS, taught):
        seen.add(text := fingerprint(lesson[1]))
        add("validation" if len(text) < 1000 and one_in(100, text) else "train", lesson)
    for lesson in _lessons(EXAMINERS, held):
        if fingerprint(lesson[1]) not in seen:
            add("calibration", lesson)
    return splits
