"""The three kinds of question. Every way of asking is parsed into these, and then trusted."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal

from likelier.content import checked, key_text, render
from likelier.errors import InvalidRequest, shorten

Kind = Literal["choice", "noul", "score"]
MAX_OPTIONS = 255

_YES, _NO = {"true", "yes", "y", "1"}, {"false", "no", "n", "0"}


def truth(value: Any) -> bool | None:
    """Whether a value spells yes or no, or None if it spells neither."""
    word = str(value).strip().casefold()
    return True if word in _YES else False if word in _NO else None


@dataclass(frozen=True, eq=False)
class Question(ABC):
    """`names` replaces the protocol's option names in `Result.probabilities`."""

    instructions: Any = None
    criteria: Any = None
    names: tuple[str, ...] | None = field(default=None, kw_only=True, repr=False)

    kind: ClassVar[Kind]

    def __post_init__(self) -> None:
        criteria = self._normalised(checked(self.criteria, ("criteria",)))
        object.__setattr__(self, "instructions", checked(self.instructions, ("instructions",)))
        object.__setattr__(self, "criteria", criteria)
        if self.names is not None:
            object.__setattr__(self, "names", tuple(self.names))
            _check_options(self.names)
            if len(self.names) != len(self.keys):
                raise InvalidRequest("give one name for each option.", ("names",))
        if self.kind == "noul" and not self.prompt.strip():
            raise InvalidRequest("a yes/no question needs instructions or criteria.")

    @abstractmethod
    def _normalised(self, criteria: Any) -> Any: ...

    @property
    @abstractmethod
    def keys(self) -> tuple[str, ...]:
        """The options under the protocol's names. Probabilities are always in this order."""

    @property
    @abstractmethod
    def option_texts(self) -> tuple[str, ...]:
        """What a trunk reads for each option."""

    @property
    def options(self) -> tuple[str, ...]:
        """The options under the names that the user knows them by."""
        return self.names or self.keys

    @cached_property
    def prompt(self) -> str:
        """What a trunk reads for the question."""
        return render(self.instructions)

    @cached_property
    def signature(self) -> tuple[Any, ...]:
        """Equal for two questions that ask the same thing, whatever the order of their choices."""
        options = frozenset(self.keys) if self.kind == "choice" else self.option_texts
        return self.kind, self.prompt, options

    def to_dict(self) -> dict[str, Any]:
        """The question in the protocol's form."""
        fields = {"type": self.kind, "instructions": self.instructions, "criteria": self.criteria}
        return fields | ({"x_names": list(self.names)} if self.names else {})

    @cached_property
    def _identity(self) -> tuple[Any, ...]:
        return self.kind, self.prompt, self.keys, self.option_texts, self.names

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Question) and self._identity == other._identity


class Choice(Question):
    """Pick one option. `criteria` is a list of names, or maps each name to a description."""

    kind = "choice"

    def _normalised(self, criteria: Any) -> dict[str, Any]:
        if isinstance(criteria, list) and not any(isinstance(c, dict | list) for c in criteria):
            names = [key_text(name) for name in criteria]
            _check_options(names)
            return dict.fromkeys(names)
        if not isinstance(criteria, dict):
            raise InvalidRequest(
                "a choice needs its options, as a list of names or as {name: description}.",
                ("criteria",),
            )
        _check_options(list(criteria))
        return criteria

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.criteria)

    @cached_property
    def option_texts(self) -> tuple[str, ...]:
        described = ((name.replace("_", " "), render(text)) for name, text in self.criteria.items())
        return tuple(f"{name}: {text}" if text else name for name, text in described)


class Score(Question):
    """Place the state on a scale. `criteria` lists the levels, lowest first."""

    kind = "score"

    def _normalised(self, criteria: Any) -> list[Any]:
        if not isinstance(criteria, list):
            raise InvalidRequest("a score needs a list of levels, lowest first.", ("criteria",))
        if None in criteria:
            raise InvalidRequest("a level is empty. Describe it.", ("criteria",))
        _check_count(len(criteria))
        return [level if isinstance(level, dict | list) else key_text(level) for level in criteria]

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(str, range(len(self.criteria))))

    @cached_property
    def option_texts(self) -> tuple[str, ...]:
        return tuple(map(render, self.criteria))


class Noul(Question):
    """Yes or no. `criteria` may say what counts as "true" and what as "false"."""

    kind = "noul"
    keys = option_texts = ("yes", "no")

    def _normalised(self, criteria: Any) -> dict[str, Any] | None:
        if criteria is None:
            return None
        sides = [truth(side) for side in criteria] if isinstance(criteria, dict) else [None]
        if None in sides or len(set(sides)) < len(sides):
            raise InvalidRequest(
                "a yes/no question's criteria are an object with 'true', 'false' or both.",
                ("criteria",),
            )
        return dict(zip(map(key_text, sides), criteria.values(), strict=True))

    @cached_property
    def prompt(self) -> str:
        lines = [render(self.instructions)]
        for side, word in (("true", "Yes"), ("false", "No")):
            if meaning := render((self.criteria or {}).get(side)):
                lines.append(f"{word} means: {meaning}")
        return "\n".join(filter(None, lines))


KINDS: Mapping[str, type[Question]] = {"choice": Choice, "noul": Noul, "score": Score}


def _check_count(count: int) -> None:
    if not 2 <= count <= MAX_OPTIONS:
        raise InvalidRequest(f"give 2 to {MAX_OPTIONS} options, not {count}.", ("criteria",))


def _check_options(names: Sequence[str]) -> None:
    _check_count(len(names))
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InvalidRequest(f"the option '{shorten(name)}' is repeated. Keep one.", ("criteria",))
