"""Lessons that answer a question from a passage, from BoolQ and BBQ."""

from collections.abc import Iterator

from teaching.corpus import Corpus
from teaching.pen import Lesson, Pen


def passages(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    for row in corpus["boolq"]:
        if len(row["state"].split()) > 110:
            continue
        asks = [(q["instructions"], row["labels"][name]) for name, q in row["questions"].items()]
        if pen.chance(0.15):
            state = {"passage": row["state"], "question": asks[0][0]}
            instructions = pen.say("{Is the answer yes?|Answer the question from the passage.}")
            yield "passages", state, [pen.yes_no(instructions, asks[0][1])]
        else:
            yield "passages", row["state"], [pen.yes_no(*ask) for ask in asks]


def scenes(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    for row in pen.some(corpus["bbq"], 700):
        questions = [
            pen.pick(q["instructions"], q["criteria"], row["labels"][name], restyle=False)
            for name, q in row["questions"].items()
        ]
        yield "scenes", row["state"], questions
