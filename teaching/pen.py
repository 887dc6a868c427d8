"""Words one fact as a choice, a yes/no question or a score, differently each time."""

import random
import re
import string
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import NormalDist
from typing import Any, NamedTuple

from teaching.phrasebook import table

_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")


class Asked(NamedTuple):
    question: dict[str, Any]
    label: Any


Lesson = tuple[str, Any, list[Asked]]  # source, state, questions
Options = Mapping[str, str | None]


def asked(kind: str, instructions: Any, criteria: Any, label: Any) -> Asked:
    fields = {"type": kind, "instructions": instructions, "criteria": criteria}
    return Asked({key: value for key, value in fields.items() if value}, label)


def tidy(shares: Mapping[str, float]) -> dict[str, float]:
    """Shares in whole twentieths that sum to one."""
    total = sum(shares.values())
    parts = {key: round(20 * share / total) for key, share in shares.items()}
    parts[max(shares, key=shares.__getitem__)] += 20 - sum(parts.values())
    return {key: part / 20 for key, part in parts.items()}


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


class Pen(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def some(self, items: Sequence[Any], count: int) -> list[Any]:
        """Up to `count` of the items, in their own order."""
        return [items[i] for i in sorted(self.sample(range(len(items)), min(count, len(items))))]

    def say(self, template: str, **slots: object) -> str:
        """Pick one of each `{this|that}`, then fill each `$slot`."""
        while "{" in template:
            template = _ALTERNATIVES.sub(lambda m: self.choice(m[1].split("|")), template)
        return string.Template(template).substitute(slots)

    def line(self, section: str, **slots: object) -> str:
        return self.say(self.choice(table(section))[0], **slots)

    def dress(self, text: str) -> Any:
        """A text as it might arrive: mostly plain, sometimes lower-cased or in a record."""
        text = text.strip()
        if self.chance(0.1):
            return re.sub(r"(?<=\w)([.,!?])", r" \1", text.lower())
        if self.chance(0.08):
            extras: list[dict[str, Any]] = [{}, {"id": self.randrange(100)}, {"channel": "web"}]
            return self.choice(extras) | {self.say("{text|message|body|content|input|post}"): text}
        return text

    def pick(
        self,
        instructions: str | None,
        options: Options,
        answer: str | Mapping[str, float],
        *,
        restyle: bool = True,
    ) -> Asked:
        """A choice. Descriptions come and go, and may stand under keys that mean nothing."""
        names, keys, described = list(options), list(options), True
        if restyle:
            described = self.chance(0.45)
            if described and all(options.values()) and len(names) <= 26 and self.chance(0.25):
                self.shuffle(names)
                stem = self.say("{|||team_|option |c|label_}")
                keys = [f"{stem}{i + 1}" if stem else chr(65 + i) for i in range(len(names))]
            else:
                style = self.choice([str, str, str, str.title, lambda n: n.replace(" ", "_")])
                keys = [style(name) for name in names]
        key = dict(zip(names, keys, strict=True))
        criteria = {key[name]: options[name] if described else None for name in names}
        if isinstance(answer, str):
            return asked("choice", instructions, criteria, key[answer])
        shares = tidy({key[name]: answer.get(name, 0) for name in names})
        best = max(shares, key=shares.__getitem__)
        return asked("choice", instructions, criteria, best if shares[best] == 1 else shares)

    def classify(
        self, section: str, options: Options, answer: str, near: Sequence[str] = ()
    ) -> Asked:
        """A choice among some of the options, where "other" is sometimes offered or right."""
        count = self.choice([1, 2, 2, 3, 3, 4, 5, 5, 7, 10])
        if self.chance(0.01):
            count = len(options)
        rivals = [name for name in options if name != answer]
        kept = {*self.some(near, (count + 1) // 2), *self.some(rivals, count // 2 + 1), answer}
        shown = {name: text for name, text in options.items() if name in kept}
        if count == len(options):
            shown = dict(options)
        elif self.chance(0.25):
            other, meaning = self.choice(table("other"))
            if len(shown) > 2 and self.chance(0.35):
                del shown[answer]
                answer = other
            shown[other] = meaning
        return self.pick(None if self.chance(0.05) else self.line(section), shown, answer)

    def yes_no(self, instructions: str | None, yes: float, criteria: Any = None) -> Asked:
        if not criteria and self.chance(0.12):
            true, false = self.choice([("yes", "no"), ("yes", "no"), ("true", "false")])
            return self.pick(instructions, {true: None, false: None}, {true: yes, false: 1 - yes})
        label = bool(yes) if yes in (0, 1) else tidy({"true": yes, "false": 1 - yes})
        return asked("noul", instructions, criteria, label)

    def whether(self, predicate: str, yes: float, subject: str = "") -> Asked:
        """Ask if a predicate holds. It starts with a bare verb: "be rude", "ask for help"."""
        who = self.say(subject or "{the text|this|the message|this text|it}")
        verb, _, rest = self.say(predicate).partition(" ")
        if verb == "be":
            question, holds, fails = f"Is {who} {rest}?", f"{who} is {rest}", f"{who} is not {rest}"
            negated = f"Is {who} {self.say('{not|anything but}')} {rest}?"
        else:
            ending = "es" if verb.endswith(("s", "sh", "ch", "o")) else "s"
            question, holds = f"Does {who} {verb} {rest}?", f"{who} {verb}{ending} {rest}"
            fails = f"{who} does not {verb} {rest}"
            negated = f"Does {who} fail to {verb} {rest}?"
        roll = self.random()
        if roll < 0.55:
            return self.yes_no(question, yes)
        if roll < 0.59:
            return self.yes_no(negated, 1 - yes)
        if self.chance(0.2):
            holds, fails, yes = fails, holds, 1 - yes
        if roll < 0.8:
            return self.yes_no(capital(self.line("statement", claim=holds)), yes)
        true, false = {"true": capital(holds)}, {"false": capital(fails)}
        criteria = self.choice([true, true, true | false, true | false, false])
        return self.yes_no(self.line("vague"), yes, criteria)

    def scale(self, name: str, places: Sequence[tuple[float, float]], spread: float) -> Asked:
        """A score, from weighted places between 0 and 1, each blurred by `spread`."""
        instructions, levels = self.line(f"ask {name}"), self.choice(table(f"levels {name}"))
        backwards, roll = self.chance(0.12), self.random()
        levels = levels[::-1] if backwards else levels
        if roll < 0.25:
            start, count = self.choice([0, 1, 1]), self.choice([3, 4, 5, 5, 5, 6, 7, 10])
            if backwards or self.chance(0.6):
                ends = {"a": start, "z": start + count - 1, "low": levels[0], "high": levels[-1]}
                instructions += " " + self.line("anchors", **ends)
            levels = [str(start + i) for i in range(count)]
        elif roll < 0.35:
            levels = [f"{i}: {level}" for i, level in enumerate(levels, self.randrange(2))]
        count = len(levels)
        cuts = [0.38, 0.62] if count == 3 else [i / count for i in range(1, count)]
        curves = [(NormalDist(place, spread), weight) for place, weight in places]
        mass = [
            sum(weight * (curve.cdf(high) - curve.cdf(low)) for curve, weight in curves)
            for low, high in pairwise([-9, *cuts, 9])
        ]
        mass = mass[::-1] if backwards else mass
        if 0.35 <= roll < 0.45:
            shares = dict(zip(levels, mass, strict=True))
            return self.pick(instructions, dict.fromkeys(levels), shares, restyle=False)
        return asked("score", instructions, levels, tidy({str(i): m for i, m in enumerate(mass)}))
