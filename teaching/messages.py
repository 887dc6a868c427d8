"""Generated lessons on short messages: topics, routing, negation, degrees, opinions and sarcasm."""

from collections.abc import Iterator

from teaching.corpus import Corpus
from teaching.feelings import WRITER, stance
from teaching.intents import ASKER
from teaching.pen import Lesson, Pen, capital
from teaching.phrasebook import glossary, headings, table


def topics(pen: Pen, _: Corpus) -> Iterator[Lesson]:
    for section in ("topic words", "kinds of thing"):
        words = {name: cell.split(", ") for name, cell in table(section)}
        predicate, ask = "{be about|relate to|concern}", "ask topic"
        if section == "kinds of thing":
            predicate, ask = "{name|refer to}", "ask kind"
        for name in list(words) * 36:
            state = ", ".join(pen.sample(words[name], pen.choice([1, 1, 1, 2])))
            guess = name if pen.chance(0.4) else pen.choice(list(words))
            questions = [
                pen.whether(f"{predicate} {guess}", guess == name),
                pen.classify(ask, dict.fromkeys(words), name),
            ]
            yield "topics", pen.choice([state, capital(state)]), pen.some(questions, 1)


def tickets(pen: Pen, _: Corpus) -> Iterator[Lesson]:
    for desk in headings("desk ") * 260:
        rows = table(f"desk {desk}")
        team, meaning, message = pen.choice(rows)
        teams = {pen.say(row[0]) if row[0] != team else "": row[1] for row in rows}
        name = pen.say(team)
        teams = {key or name: text for key, text in teams.items()}
        text = pen.line("ticket", message=capital(pen.say(message)))
        guess = pen.choice([meaning, pen.choice(rows)[1], pen.choice(rows)[1]])
        questions = [pen.classify("ask team", teams, name)]
        if desk != "inbox" and pen.chance(0.14):
            text, other = pen.line("off topic"), pen.choice(table("other"))
            options = dict([*pen.some(list(teams.items()), 3), other])
            questions, meaning = [pen.pick(pen.line("ask team"), options, other[0])], ""
        if pen.chance(0.5):
            questions.append(pen.whether(f"{{be about|concern}} {guess.lower()}", guess == meaning))
        yield "tickets", pen.dress(text), questions


def negations(pen: Pen, _: Corpus) -> Iterator[Lesson]:
    for _count in range(1100):
        act, opposite, things = pen.choice(table("wishes"))
        thing, wanted = pen.say(things), pen.chance(0.5)
        act, opposite = (opposite, act) if pen.chance(0.25) else (act, opposite)
        text = pen.line("wanted" if wanted else "unwanted", act=f"{act} my {thing}")
        options = dict.fromkeys(
            [f"{act} {thing}", f"{pen.choice([opposite, 'do not ' + act])} {thing}"]
        )
        questions = [
            pen.pick(pen.line("ask intent"), options, list(options)[not wanted]),
            pen.whether(f"want us to {act} the {thing}", wanted, ASKER),
        ]
        yield "negation", capital(text), pen.some(questions, pen.choice([1, 2]))
    for _count in range(1100):
        things, verb, good, bad = pen.choice(table("events"))
        thing, happened = "the " + pen.say(things), pen.chance(0.5)
        text = pen.choice([good, good, f"did {verb} {{in the end|after all}}"])
        if not happened:
            text = pen.choice([bad, f"{{did not|didn't|failed to}} {verb}"])
        questions = [
            pen.yes_no(f"Did {thing} {verb}?", happened),
            pen.yes_no(pen.line("ask failure", thing=thing, verb=verb), not happened),
        ]
        yield (
            "negation",
            capital(pen.say(f"{thing} {text}.")),
            pen.some(questions, pen.choice([1, 2])),
        )


def degrees(pen: Pen, _: Corpus) -> Iterator[Lesson]:
    for name in headings("degrees ") * 380:
        rows = table(f"degrees {name}")
        level = pen.randrange(len(rows))
        slots = {
            "task": pen.line("tasks"),
            "product": pen.line("products"),
            "fact": pen.line("facts"),
        }
        text = capital(pen.say(rows[level][0], **slots))
        question = pen.scale(name, [(0.05 + 0.9 * level / (len(rows) - 1), 1)], 0.06)
        if level != 2 and pen.chance(0.2):
            question = pen.whether(glossary("high degrees")[name], 0.05 + 0.9 * (level > 2))
        yield "degrees", pen.dress(text), [question]


def opinions(pen: Pen, _: Corpus) -> Iterator[Lesson]:
    """Tone and position are varied separately, so that one cannot stand in for the other."""
    for _count in range(1200):
        target, other = (row[0] for row in pen.sample(table("causes"), 2))
        side = pen.randrange(3)
        text = capital(pen.line(f"opinion {side}", cause=target))
        if pen.chance(0.15):
            target, side = other, 2
        shares = [0.9 if i == side else 0.05 for i in range(3)]
        if pen.chance(0.3):
            state = {pen.say("{topic|issue|subject}"): target, pen.say("{text|post|comment}"): text}
            instructions = pen.line("ask stance", target=f"the {next(iter(state))}")
            yield "opinions", state, [stance(pen, instructions, shares)]
        else:
            questions = [
                stance(pen, pen.line("ask stance", target=target), shares),
                pen.whether(f"{{support|back|favour}} {target}", side == 0, WRITER),
                pen.whether(f"{{oppose|object to}} {target}", side == 1, WRITER),
            ]
            yield "opinions", text, [pen.choice([questions[0], *questions])]


def sarcasm(pen: Pen, _: Corpus) -> Iterator[Lesson]:
    for _count in range(700):
        tone = pen.choice(["praise", "praise", "praise", "grumble"])
        unlucky = tone == "grumble" or pen.chance(0.65)
        text = capital(pen.line(tone, event=pen.line("mishaps" if unlucky else "treats")))
        yes = 0.9 if unlucky and tone == "praise" else 0.1
        predicate = (
            "{be sarcastic|be tongue-in-cheek|say the opposite of what is meant|use sarcasm}"
        )
        questions = [pen.whether(predicate, yes)]
        if pen.chance(0.3):
            questions.append(pen.scale("sentiment", [(0.2 if unlucky else 0.88, 1)], 0.1))
        yield "sarcasm", pen.dress(text), questions
