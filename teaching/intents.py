"""Lessons on what a message wants or is about, from CLINC150, NLU++ and SGD."""

import re
from collections.abc import Iterator

from teaching.corpus import Corpus
from teaching.pen import Asked, Lesson, Pen
from teaching.phrasebook import glossary, headings, table

ASKER = "{the user|the customer|the speaker|this person|the sender|the writer}"
_OPENINGS = {
    "N": r"(for )?how (many|much) ",
    "T": r"when |(at |on |for )?(what|which) (time|date|day) ",
    "P": r"where |(in |from )?(what|which) (city|area|location) ",
    "Y": r"(shall|should) i |(is|does) (it|there) ",
}


def catalogue() -> dict[str, tuple[str, str, str]]:
    """The domain, description and kind of reply of each CLINC150 intent."""
    return {
        name: (domain, description, reply)
        for domain in headings("intents ")
        for name, description, reply in table(f"intents {domain}")
    }


def assistant_requests(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    intents, domains = catalogue(), glossary("domains")
    described = {name: f"Wants to {entry[1]}" for name, entry in intents.items()}
    for row in corpus["clinc150"]:
        if (intent := row["labels"]["intent"]) not in intents:
            continue
        domain, _, reply = intents[intent]
        near = [name for name, entry in intents.items() if entry[0] == domain and name != intent]
        questions = []
        if pen.chance(0.65):
            questions.append(pen.classify("ask intent", described, intent, near))
        if pen.chance(0.3):
            name = pen.choice([intent] * 4 + pen.sample(near, 3) + pen.sample(list(intents), 2))
            questions.append(pen.whether(f"want to {intents[name][1]}", name == intent, ASKER))
        if reply != "-" and pen.chance(0.4):
            questions.append(_reply_wanted(pen, reply))
        if pen.chance(0.15) or not questions:
            questions.append(pen.classify("ask topic", domains, domain))
        yield "intents", pen.dress(row["state"]), questions


def _reply_wanted(pen: Pen, reply: str) -> Asked:
    names = {code: pen.say(name) for code, name, _ in table("replies")}
    options = {names[code]: meaning for code, _, meaning in table("replies")}
    return pen.classify("ask reply", options, names[reply])


def enquiries(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    """What a question seeks: known for generated ones, and told by the opening of real ones."""
    turns = (turn["text"] for row in corpus["sgd"] for turn in row["state"]["dialogue"])
    texts = sorted({text for text in turns if re.fullmatch(r"[\w ']+\?", text)})
    texts = [text for text in texts if not re.search(r" (and|or) ", text)]
    found = [
        (reply, text)
        for reply, opening in _OPENINGS.items()
        for text in pen.some([text for text in texts if re.match(opening, text.lower())], 120)
    ]
    for reply, text in found + [(reply, pen.say(text)) for reply, text in table("enquiries") * 55]:
        yield "enquiries", pen.dress(text), [_reply_wanted(pen, reply)]


def banking_messages(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    facets = glossary("facets")
    for row in corpus["nlupp"]:
        known = {facets[key]: label for key, label in row["labels"].items() if key in facets}
        questions = [
            pen.whether(facet, known[facet], "{the customer|the message|the caller|this}")
            for facet in pen.some(list(known), 2)
        ]
        true = [facet for facet in known if known[facet]]
        false = [facet for key, facet in facets.items() if not row["labels"].get(key)]
        if true:
            names = [pen.say(facet) for facet in [pen.choice(true), *pen.sample(false, 4)]]
            options = dict.fromkeys(sorted(names))
            questions.append(pen.pick(pen.line("ask intent"), options, names[0]))
        if questions:
            yield "facets", pen.dress(row["state"]), questions


def dialogues(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    short = [row for row in corpus["sgd"] if len(row["state"]["dialogue"]) <= 7]
    services = glossary("services")
    for row in pen.some(short, 1900):
        turns, questions = row["state"]["dialogue"], []
        for name, question in row["questions"].items():
            detail = question["instructions"].partition(": ")[2].rstrip("?").lower()
            label, instructions = row["labels"][name], pen.line(f"ask sgd {name}", detail=detail)
            if name == "requested":
                questions.append(pen.yes_no(instructions, label))
            elif name == "intent" or label != "not stated" or pen.chance(0.5):
                questions.append(pen.pick(instructions, question["criteria"], label, restyle=False))
        service = row["id"].split("/")[2].partition("_")[0].lower()
        if len(turns) == 1 and service in services:
            questions.append(pen.classify("ask topic", services, service))
        transcript = "\n".join(f"{turn['speaker']}: {turn['text']}" for turn in turns)
        yield "dialogues", pen.choice([transcript, transcript, {"messages": turns}]), questions
