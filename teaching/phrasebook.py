"""Reads `wording/*.txt`: `[section]` headings, each above rows with ` ; ` between the cells."""

from functools import cache
from pathlib import Path


@cache
def _sections() -> dict[str, list[list[str]]]:
    sections: dict[str, list[list[str]]] = {}
    for path in sorted((Path(__file__).parent / "wording").glob("*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("[") and line.endswith("]"):
                rows = sections[line[1:-1]] = []
            elif line and not line.startswith("#"):
                rows.append(line.split(" ; "))
    return sections


def table(section: str) -> list[list[str]]:
    return _sections()[section]


def glossary(section: str) -> dict[str, str]:
    """The second cell of each row, by the first."""
    return {row[0]: row[1] for row in table(section)}


def headings(prefix: str) -> list[str]:
    """What follows `prefix` in each heading that starts with it."""
    return [name.removeprefix(prefix) for name in _sections() if name.startswith(prefix)]
