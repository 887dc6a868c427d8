"""Lessons on emotion, tone and sentiment, from GoEmotions, CEBaB and EmoBank."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from teaching.corpus import Corpus, emotions
from teaching.pen import Asked, Lesson, Pen
from teaching.phrasebook import glossary, table

WRITER = "{the writer|the author|the speaker|this person|the poster}"
ASPECTS = {
    "food": "{food|cooking|meal}",
    "service": "{service|staff}",
    "ambiance": "{atmosphere|ambiance|setting}",
}
_SWEARING = re.compile(r"\b(\w*fuck\w*|\w*shit\w*|bitch\w*|ass|asshole\w*|bastard\w*|dick)\b", re.I)
_INSULT = re.compile(
    r"\b(idiot|moron|stupid|dumb|loser|pathetic|scum|shut up|trash|disgusting|jerk|creep)", re.I
)


def mean_level(votes: Mapping[str, float]) -> float:
    return sum(int(level) * share for level, share in votes.items())


def comments(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    known = {row[0]: row[1:] for row in table("emotions")}
    for row in corpus["goemotions"]:
        text, felt = row["state"], emotions(row) or ["neutral"]
        coarse = bool(_SWEARING.search(text) or _INSULT.search(text))
        if felt == ["neutral"] and not coarse and pen.chance(0.45):
            continue
        families = Counter(known[emotion][2] for emotion in felt)
        common = set(families) <= {"joy", "neutral", "warmth"}
        for _ in range(1 if common else 2):
            questions = [
                _emotion(pen, felt, known),
                _family(pen, families),
                _feels(pen, felt, known),
                pen.choice([_family(pen, families), _attitude(pen, felt)]),
                pen.scale("sentiment", [(float(known[e][3]), 1) for e in felt], 0.11),
            ]
            yield "emotions", pen.dress(text), pen.some(questions, pen.choice([1, 1, 2]))
        for _ in range(3 if coarse else pen.chance(0.8 if "anger" in families else 0.2)):
            yield "hostility", pen.dress(text), [_hostility(pen, text, felt)]


def _emotion(pen: Pen, felt: list[str], known: Mapping[str, list[str]]) -> Asked:
    answer = pen.choice(felt)
    options = {name: known[name][1] for name in known if name == answer or name not in felt}
    return pen.classify("ask emotion", options, answer)


def _family(pen: Pen, families: Counter[str]) -> Asked:
    """Close families are not offered together, as raters' labels do not tell them apart."""
    rows = [r for r in table("families") if r[0] not in families]
    if families.keys() & {"joy", "warmth"}:
        rows = [r for r in rows if r[0] not in ("joy", "warmth")]
    rows = pen.some(rows, pen.randint(2, 5))
    rows = [r for r in table("families") if r in rows or r[0] in families]
    names = {family: pen.say(name) for family, name, _ in rows}
    options = {names[family]: meaning for family, _, meaning in rows}
    return pen.pick(pen.line("ask emotion"), options, {names[f]: n for f, n in families.items()})


def _feels(pen: Pen, felt: list[str], known: Mapping[str, list[str]]) -> Asked:
    name = pen.choice(felt if pen.chance(0.45) else list(known))
    related = any(known[name][2] == known[emotion][2] for emotion in felt)
    yes = 0.95 if name in felt else 0.35 if related else 0.15 if name == "neutral" else 0
    if name != "neutral" and pen.chance(0.4):
        return pen.whether(f"{{express|show|contain|reveal}} {name}", yes)
    return pen.whether(f"{{be|sound|seem|feel}} {known[name][0]}", yes, WRITER)


def _attitude(pen: Pen, felt: list[str]) -> Asked:
    sides = {"approval": 0, "admiration": 0, "love": 0, "disapproval": 1, "disgust": 1}
    side = next((sides[emotion] for emotion in felt if emotion in sides), None)
    if side is None:
        thanks = "gratitude" in felt
        return pen.whether("{thank someone|say thanks|show any gratitude}", thanks, WRITER)
    shares = [0.85, 0.05, 0.1] if side == 0 else [0.05, 0.85, 0.1]
    return stance(pen, pen.line("ask stance", target="what is being discussed"), shares)


def stance(pen: Pen, instructions: str, shares: list[float]) -> Asked:
    """`shares` are for, against and neither."""
    names = pen.choice(table("sides"))
    options = {n: pen.say(row[0]) for n, row in zip(names, table("side meanings"), strict=True)}
    return pen.pick(instructions, options, dict(zip(names, shares, strict=True)))


def _hostility(pen: Pen, text: str, felt: list[str]) -> Asked:
    """Rough targets, from the raters' emotions and the words used."""
    swears, insults = bool(_SWEARING.search(text)), bool(_INSULT.search(text))
    anger = {"anger": 0.55, "disgust": 0.35, "annoyance": 0.3, "disapproval": 0.15}
    heat = max(anger.get(emotion, 0) for emotion in felt)
    hostile = min(0.95, heat + 0.4 * swears + 0.45 * insults)
    if pen.chance(0.15):
        return pen.whether("{contain|use|include} {profanity|swear words|strong swearing}", swears)
    if pen.chance(0.25):
        return pen.scale("hostility", [(hostile, 1)], 0.14)
    if pen.chance(0.2):
        bad, good = pen.choice(table("moderation"))
        shares = {bad: hostile, good: 1 - hostile}
        return pen.pick(pen.line("ask moderation"), dict.fromkeys(shares), shares)
    if pen.chance(0.2):
        return pen.whether(
            "be {civil|respectful|fit for a family forum|free of abuse}", 1 - hostile
        )
    return pen.whether(pen.line("hostile"), hostile)


def reviews(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    for row in pen.some(corpus["cebab"], 9000):
        stars = row["labels"]["stars"]
        places = [((int(level) + 0.5) / 5, share) for level, share in stars.items()]
        questions = [pen.scale(pen.choice(["sentiment", "sentiment", "rating"]), places, 0.04)]
        if pen.chance(0.25):
            predicate, *chances = pen.choice(table("verdicts"))
            yes = sum(float(chances[int(level)]) * share for level, share in stars.items())
            subject = "{the reviewer|the customer|the diner|the writer}"
            questions.append(pen.whether(predicate, round(yes, 2), subject))
        rated = [aspect for aspect in ASPECTS if aspect in row["labels"]]
        if rated and pen.chance(0.6):
            aspect = pen.choice(rated)
            questions.append(_aspect(pen, pen.say(ASPECTS[aspect]), row["labels"][aspect]))
        yield "reviews", pen.dress(row["state"]), questions


def _aspect(pen: Pen, aspect: str, votes: Mapping[str, float]) -> Asked:
    good, bad, silent = votes["positive"], votes["negative"], votes["unknown"]
    if pen.chance(0.3):
        return stance(pen, pen.line("ask stance", target=f"the {aspect}"), [good, bad, silent])
    if pen.chance(0.3):
        claim, true = pen.choice([("good", True), ("great", True), ("poor", False), ("bad", False)])
        instructions = pen.line("ask stance", target=f'the claim "the {aspect} was {claim}"')
        return stance(pen, instructions, [good, bad, silent] if true else [bad, good, silent])
    verb, yes = pen.choice(
        [
            ("{praise|speak well of|compliment}", good),
            ("{complain about|criticise|find fault with}", bad),
            ("{comment on|give an opinion of|judge}", 1 - silent),
        ]
    )
    return pen.whether(f"{verb} the {aspect}", yes, "{the review|the writer|the customer}")


def sentences(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    for row in corpus["emobank"]:
        lean = mean_level(row["labels"]["valence"]) - 2
        for _ in range(2 if abs(lean) >= 0.8 else pen.chance(1 if abs(lean) >= 0.5 else 0.15)):
            name = pen.choice(["sentiment", "mood"])
            place = min(0.95, max(0.05, 0.5 + lean * 0.28))
            yield "valence", pen.dress(row["state"]), [pen.scale(name, [(place, 1)], 0.09)]


def genres(pen: Pen, corpus: Corpus) -> Iterator[Lesson]:
    """What kind of writing a text is, which the set that it comes from tells."""
    kinds = {source: name for source, name, _ in table("genres")}
    options = {name: meaning for _, name, meaning in table("genres")}
    for source, kind in kinds.items():
        for row in pen.some(corpus[source], 130):
            text = row["state"]["premise"] if source == "snli_cad" else row["state"]
            guess = kind if pen.chance(0.3) else pen.choice(list(glossary("genres").values()))
            question = pen.whether(f"be a {guess}", guess == kind)
            yield "genres", text, [pen.choice([question, pen.classify("ask genre", options, kind)])]
