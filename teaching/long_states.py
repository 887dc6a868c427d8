"""Generated lessons on finding a fact anywhere in a long log, chat or document."""

from collections.abc import Iterator

from teaching.corpus import Corpus
from teaching.pen import Asked, Lesson, Pen
from teaching.phrasebook import table

# Source, number of states, and the least and most characters. A token is about four of them.
SIZES = (
    ("long_1k", 1500, 2_000, 5_000),
    ("long_4k", 300, 8_000, 20_000),
    ("long_16k", 25, 40_000, 100_000),
)


def _facts(pen: Pen, genre: str) -> tuple[list[str], list[Asked]]:
    """Lines to hide, and questions on them. Each fact is present, nearly present or absent."""
    lines, questions = [], []
    for fact, near_miss, ask, which, cell in pen.some(table(f"needles {genre}"), pen.randint(3, 5)):
        values = cell.split(", ")
        value, present = pen.choice(values), pen.chance(0.55)
        if present:
            lines.append(pen.say(fact, x=value))
        if pen.chance(0.15 if present else 0.5):
            lines.append(pen.say(near_miss, x=pen.choice([v for v in values if v != value])))
        if pen.chance(0.65):
            questions.append(pen.yes_no(pen.say(ask), present))
        else:
            none = pen.say("{none|not mentioned|none of these}")
            options = dict.fromkeys([*values, none])
            questions.append(pen.pick(which, options, value if present else none))
    return lines, questions


def needles(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    prose = [row["state"] for row in corpus["boolq"] if len(row["state"].split()) <= 110]
    prose = prose or [row["state"] for row in corpus["cebab"]]
    routine = {
        genre: [pen.line(f"routine {genre}", n=pen.randint(1, 20)) for _ in range(300)]
        for genre in ("log", "chat")
    }
    for source, count, least, most in SIZES:
        for _ in range(count):
            genre = pen.choice(["log", "chat", "document", "document"])
            pool, size = routine.get(genre, prose), pen.randint(least, most)
            if genre == "log":
                pool = pen.some(pool, pen.choice([2, 5, 12]))
            lines: list[str] = []
            start = pen.randrange(len(pool))
            while size > 0:
                lines.append(pool[(start + len(lines)) % len(pool)])
                size -= len(lines[-1]) + 14 * (genre == "log")
            hidden, questions = _facts(pen, genre)
            for line in hidden:
                anywhere = pen.randint(0, len(lines))
                lines.insert(len(lines) if pen.chance(0.12) else anywhere, line)
            if genre == "log":
                stamp = pen.choice(["{:02}:{:02} {}", "[{:02}:{:02}] {}", "{}h{:02}: {}"])
                lines = [stamp.format(*divmod(i + 360, 60), line) for i, line in enumerate(lines)]
            yield source, pen.choice(["\n", " "]).join(lines), questions
