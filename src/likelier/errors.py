"""The errors a user can fix. Anything else that escapes is a bug in Likelier."""

from collections.abc import Iterable
from difflib import get_close_matches

Location = tuple[str | int, ...]


class LikelierError(ValueError):
    """A mistake in what the user gave us. The message names the culprit and the remedy."""


class InvalidRequest(LikelierError):
    """A request that cannot be answered. `location` is the path to the field at fault."""

    def __init__(self, problem: str, location: Location = ()) -> None:
        super().__init__(problem, location)
        self.problem = problem
        self.location = location

    def __str__(self) -> str:
        path = ".".join(shorten(str(part)) for part in self.location)
        return f"{path}: {self.problem}" if path else self.problem


class TooLarge(InvalidRequest):
    """A request past one of the stated limits."""


def shorten(text: str, length: int = 80) -> str:
    """A user's text, fit to be quoted in a message: short, and with no control characters."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:length])
    return shown if len(text) <= length else shown + "..."


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the known names."""
    by_case = {candidate.casefold(): candidate for candidate in known}
    if nearest := get_close_matches(name[:200].casefold(), by_case, n=1):
        return f"Did you mean '{shorten(by_case[nearest[0]])}'?"
    names = [f"'{shorten(candidate)}'" for candidate in by_case.values()]
    return f"Choose from {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
