"""Calibration questions: tasks, states and wordings that are never taught, with hard labels."""

from collections.abc import Iterator

from teaching.corpus import HELD_EMOTIONS, Corpus, emotions
from teaching.feelings import mean_level
from teaching.pen import Asked, Lesson, Pen, asked


def _among(pen: Pen, section: str, names: list[str], answer: str, count: int) -> Asked:
    rivals = pen.some([name for name in names if name != answer], count - 1)
    return asked("choice", pen.line(section), dict.fromkeys(sorted([answer, *rivals])), answer)


def home_commands(pen: Pen, held: Corpus) -> Iterator[Lesson]:
    rows = held["hwu64"]
    for row in pen.some(rows, 400):
        questions = []
        for name, counts in (("intent", [2, 8, 30, 64, 64]), ("scenario", [2, 4, 6, 18])):
            names = list(row["questions"][name]["criteria"])
            answer = row["labels"][name]
            questions.append(_among(pen, f"held {name}", names, answer, pen.choice(counts)))
        yield "held_commands", row["state"], questions
    for row in pen.some(rows, 120):
        groups: list[list[str]] = [[], [], []]
        for other in pen.some(rows, 600):
            shared = sum(other["labels"][name] == label for name, label in row["labels"].items())
            groups[shared].append(other["state"])
        level = pen.choice([level for level in range(3) if groups[level]])
        state = {"heard": row["state"], "heard_later": pen.choice(groups[level])}
        levels = ["separate areas", "one area, separate actions", "one and the same action"]
        yield "held_command_pairs", state, [asked("score", pen.line("held pair"), levels, level)]


def hotel_messages(pen: Pen, held: Corpus) -> Iterator[Lesson]:
    for row in pen.some(held["nlupp"], 180):
        names = pen.some(list(row["questions"]), 2)
        yield (
            "held_hotels",
            row["state"],
            [Asked(row["questions"][n], row["labels"][n]) for n in names],
        )


def dialogues(pen: Pen, held: Corpus) -> Iterator[Lesson]:
    for row in pen.some([row for row in held["sgd"] if len(row["state"]["dialogue"]) <= 5], 110):
        questions = [Asked(q, row["labels"][name]) for name, q in row["questions"].items()]
        yield "held_dialogues", row["state"], questions


def comments(pen: Pen, held: Corpus) -> Iterator[Lesson]:
    for row in pen.some([row for row in held["goemotions"] if len(emotions(row)) == 1], 300):
        names, answer = list(HELD_EMOTIONS), emotions(row)[0]
        guess = answer if pen.chance(0.3) else pen.choice(names)
        questions = [
            _among(pen, "held emotion", names, answer, pen.choice([2, 3, 4, 5, 6])),
            asked("noul", pen.line("held feeling", name=guess), None, guess == answer),
        ]
        yield "held_emotions", row["state"], questions


def noise(pen: Pen, held: Corpus) -> Iterator[Lesson]:
    """The label is one annotator's vote."""
    for row in pen.some([row for row in held["cebab"] if "noise" in row["labels"]], 220):
        votes = [row["labels"]["noise"][name] for name in ("negative", "unknown", "positive")]
        level = pen.choices(range(3), votes)[0]
        levels = ["bothered by the sound level", "no view on it", "content with the sound level"]
        questions = [
            asked("score", "Where does the visitor land on acoustics?", levels, level),
            asked("noul", "Was noise a drawback for this visitor?", None, level == 0),
        ]
        yield "held_noise", row["state"], pen.some(questions, pen.choice([1, 2]))


def verdicts(pen: Pen, held: Corpus) -> Iterator[Lesson]:
    """The label is one annotator's vote, on a scale of five or of three."""
    five = ["a write-off", "below par", "so-so", "worth the trip", "out of this world"]
    for row in pen.some(held["cebab"], 400):
        votes = row["labels"]["stars"]
        level = int(pen.choices(list(votes), list(votes.values()))[0])
        levels, level = (five, level) if pen.chance(0.7) else (five[1:4], min(max(level - 1, 0), 2))
        instructions = "What did the outing amount to for this visitor?"
        yield "held_verdicts", row["state"], [asked("score", instructions, levels, level)]


def arousal(pen: Pen, held: Corpus) -> Iterator[Lesson]:
    scales = [
        (["sedate", "ordinary", "charged"], [1.75, 2.3]),
        (["placid", "everyday", "lively", "electrifying"], [1.75, 2.25, 2.7]),
    ]
    rated = [(row["state"], mean_level(row["labels"]["arousal"])) for row in held["emobank"]]
    flatter = [(text, mean) for text, mean in rated if abs(mean - 2) > 0.3 or pen.chance(0.3)]
    for text, mean in pen.some(flatter, 100):
        levels, cuts = pen.choice(scales)
        level = sum(mean > cut for cut in cuts)
        yield "held_arousal", text, [asked("score", pen.line("held arousal"), levels, level)]
