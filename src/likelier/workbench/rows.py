"""A project's rows: their answers, their labels, and which one to review next.

Some rows are held, at random, before any is answered. They are never learned from, and never
offered for being uncertain. The random sample is the held rows, in their random order, up to the
first that has not been reviewed, so nothing that a person or a model prefers can shape it.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from starlette.exceptions import HTTPException

from likelier.answers import Result
from likelier.errors import LikelierError, shorten, suggest
from likelier.workbench.database import Database
from likelier.workbench.projects import Project

SAMPLE_EVERY = 3  # One row in this many is held, and one review in this many is of a held row.
MAX_HELD = 2000
PAGE_ROWS = 50
NOTHING_TO_READ = "There is nothing to read in this row."

Order = Literal["mixed", "uncertain", "sample"]
Filter = Literal["all", "uncertain", "flagged", "reviewed", "failed"]

_FILTERS: Mapping[Filter, tuple[str, str]] = {
    "all": ("TRUE", "row"),
    "uncertain": ("reviewed = 0 AND certainty NOT NULL", "certainty"),
    "flagged": ("reviewed = 0 AND flagged", "certainty"),
    "reviewed": ("reviewed = 1", "row"),
    "failed": ("error NOT NULL", "row"),
}
_UNCERTAIN = "reviewed = 0 AND certainty NOT NULL AND NOT held AND NOT repeated ORDER BY certainty"
_NEXT_HELD = "held = 1 AND reviewed = 0 ORDER BY place"
_ANY_OTHER = "held = 0 AND reviewed = 0 AND state NOT NULL ORDER BY place"
_SAMPLED = """held = 1 AND reviewed = 1 AND place < coalesce(
    (SELECT min(place) FROM rows WHERE project = :project AND held = 1 AND reviewed = 0), 1 << 62
)"""


@dataclass(frozen=True)
class Row:
    """`answers` hold each question's "choice", "values" and "review". A label of None is a skip."""

    row: int
    state: Any
    held: bool
    answers: dict[str, dict[str, Any]] | None
    error: str | None
    labels: dict[str, str | None]


class Rows:
    def __init__(self, database: Database, project: Project) -> None:
        self._database, self._project = database, project

    def create(self, states: Sequence[Any], labels: Mapping[str, Sequence[str | None]]) -> None:
        """A state is None where there is nothing to read. `labels` came with the table."""
        project, readable = self._project, [i for i, s in enumerate(states) if s is not None]
        records: list[tuple[Any, ...]] = [
            (row, -1, False, False, False, True, NOTHING_TO_READ, None)
            for row, state in enumerate(states)
            if state is None
        ]
        seen = set()
        for place, row in enumerate(np.random.default_rng().permutation(readable).tolist()):
            state = json.dumps(states[row], ensure_ascii=False)
            held = place % SAMPLE_EVERY == SAMPLE_EVERY - 1 and place < SAMPLE_EVERY * MAX_HELD
            reviewed = sum(own[row] is not None for own in labels.values()) == len(project.asked)
            records.append((row, place, held, state in seen, reviewed, False, None, state))
            if not held:
                seen.add(state)
        with self._database.transaction() as sql:
            sql.execute("DELETE FROM rows WHERE project = ?", [project.id])
            sql.executemany(
                "INSERT INTO rows (project, row, place, held, repeated, reviewed, answered, error,"
                " state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                ((project.id, *record) for record in sorted(records)),
            )
            sql.executemany(
                "INSERT INTO labels (project, row, question, option) VALUES (?, ?, ?, ?)",
                (
                    (project.id, row, name, own[row])
                    for name, own in labels.items()
                    for row in readable
                    if own[row] is not None
                ),
            )

    def get(self, row: int) -> Row:
        if not (found := self._select("row = :row", row=row)):
            raise HTTPException(404, f"{self._project.name} has no row {row + 1}.")
        return found[0]

    def between(self, start: int, stop: int) -> list[Row]:
        return self._select("row >= :start AND row < :stop ORDER BY row", start=start, stop=stop)

    def unanswered(self, count: int) -> list[Row]:
        """In the random order, so that whatever has been answered stands for the whole table."""
        return self._select("answered = 0 ORDER BY place LIMIT :count", count=count)

    def sample(self) -> list[Row]:
        return self._select(f"{_SAMPLED} ORDER BY place")

    def unheld(self, count: int) -> list[Row]:
        """Rows drawn at random from those that are not held."""
        return self._select("held = 0 AND place >= 0 ORDER BY place LIMIT :count", count=count)

    def lessons(self) -> list[Row]:
        """The rows that a fit may learn from."""
        labelled = "SELECT row FROM labels WHERE project = :project AND option NOT NULL"
        return self._select(f"row IN ({labelled}) AND NOT held AND error IS NULL ORDER BY row")

    def next(self, order: Order) -> Row | None:
        """If the kind of row that is due has run out, the other kind."""
        sample_is_due = order == "sample" or (
            order == "mixed" and self._count("reviewed = 1") % SAMPLE_EVERY == SAMPLE_EVERY - 1
        )
        turns = (_NEXT_HELD, _UNCERTAIN) if sample_is_due else (_UNCERTAIN, _NEXT_HELD)
        found = (row for where in (*turns, _ANY_OTHER) for row in self._select(f"{where} LIMIT 1"))
        return next(found, None)

    def page(self, show: Filter, search: str, number: int) -> tuple[int, list[Row]]:
        """How many rows match, and one page of them."""
        where, order = _FILTERS[show]
        where += " AND instr(casefold(state), :search)" if search else ""
        search = json.dumps(search.casefold(), ensure_ascii=False)[1:-1]
        clause = f"{where} ORDER BY {order} LIMIT {PAGE_ROWS} OFFSET :skip"
        shown = self._select(clause, search=search, skip=number * PAGE_ROWS)
        return self._count(where, search=search), shown

    def counts(self) -> dict[str, int]:
        return {
            "answered": self._project.rows - self._count("answered = 0"),
            "failed": self._count("error NOT NULL"),
            "reviewed": self._count("reviewed = 1"),
            "teaching": self._count("held = 0 AND reviewed = 1"),
            "sample": self._count(_SAMPLED),
            "held": self._count("held = 1"),
            "flagged": self._count("reviewed = 0 AND flagged"),
        }

    def label(self, row: int, name: str, option: str | None) -> None:
        questions, key = self._project.questions, {"project": self._project.id, "row": row}
        if name not in questions:
            raise LikelierError(
                f"There is no question '{shorten(name)}'. {suggest(name, questions)}"
            )
        if option is not None and option not in (options := questions[name].options):
            raise LikelierError(f"'{shorten(option)}' is not an option. {suggest(option, options)}")
        if self.get(row).state is None:
            raise LikelierError(NOTHING_TO_READ)
        with self._database.transaction() as sql:
            sql.execute(
                "REPLACE INTO labels (project, row, question, option)"
                " VALUES (:project, :row, :name, :option)",
                key | {"name": name, "option": option},
            )
            sql.execute(
                "UPDATE rows SET reviewed = :questions = (SELECT count(*) FROM labels WHERE"
                " project = :project AND row = :row) WHERE project = :project AND row = :row",
                key | {"questions": len(questions)},
            )

    def save_answers(self, outcomes: Iterable[tuple[int, Result | str]]) -> None:
        """A row's outcome is its answers, or why it has none."""
        records = [(*_stored(outcome), self._project.id, row) for row, outcome in outcomes]
        with self._database.transaction() as sql:
            sql.executemany(
                "UPDATE rows SET answered = 1, certainty = ?, flagged = ?, error = ?, answers = ?"
                " WHERE project = ? AND row = ?",
                records,
            )

    def forget_answers(self) -> None:
        with self._database.transaction() as sql:
            sql.execute(
                "UPDATE rows SET answered = 0, certainty = NULL, flagged = NULL, error = NULL,"
                " answers = NULL WHERE project = ? AND answered = 1 AND state NOT NULL",
                [self._project.id],
            )

    def _count(self, where: str, **values: Any) -> int:
        with self._database.transaction() as sql:
            query = f"SELECT count(*) FROM rows WHERE project = :project AND {where}"
            return int(sql.execute(query, values | {"project": self._project.id}).fetchone()[0])

    def _select(self, clause: str, **values: Any) -> list[Row]:
        labels: dict[int, dict[str, str | None]] = defaultdict(dict)
        with self._database.transaction() as sql:
            query = f"SELECT * FROM rows WHERE project = :project AND {clause}"
            found = sql.execute(query, values | {"project": self._project.id}).fetchall()
            for row, question, option in sql.execute(
                "SELECT row, question, option FROM labels"
                " WHERE project = ? AND row IN (SELECT value FROM json_each(?))",
                [self._project.id, json.dumps([record["row"] for record in found])],
            ):
                labels[row][question] = option
        return [_row(record, labels[record["row"]]) for record in found]


def with_outcome(row: Row, outcome: Result | str) -> Row:
    """The row as it would be if this outcome were saved."""
    *_, error, answers = _stored(outcome)
    return replace(row, error=error, answers=json.loads(answers or "null"))


def _row(record: sqlite3.Row, labels: dict[str, str | None]) -> Row:
    state, answers = (json.loads(record[name] or "null") for name in ("state", "answers"))
    return Row(record["row"], state, bool(record["held"]), answers, record["error"], labels)


def _stored(outcome: Result | str) -> tuple[float | None, bool | None, str | None, str | None]:
    if isinstance(outcome, str):
        return None, None, outcome, None
    answers = outcome.answers
    kept = {
        n: {"choice": a.choice, "values": a.values, "review": a.review} for n, a in answers.items()
    }
    certainty = min(max(answer.values) for answer in answers.values())
    return certainty, any(answer.review for answer in answers.values()), None, json.dumps(kept)
