"""A project is an uploaded table, the questions asked of it, and the models fitted on it."""

import re
import shutil
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import polars as pl
from pydantic import Field
from starlette.exceptions import HTTPException

from likelier.evaluation import Comparison
from likelier.questions import Question
from likelier.requests import parse_question
from likelier.review import ErrorBound
from likelier.specs import Spec
from likelier.tables import write_table
from likelier.workbench.database import Database


class Project(Spec):
    """It has no questions until it is set up. `base` answers them until a `fit` is put to use."""

    id: int = 0
    name: str
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    rows: int
    json_columns: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    asked: dict[str, dict] = {}
    base: str | None = None
    fit: int | None = None

    @cached_property
    def questions(self) -> dict[str, Question]:
        return {name: parse_question(asked) for name, asked in self.asked.items()}

    @property
    def slug(self) -> str:
        words = re.findall(r"[^\W_]+", self.name.partition(".")[0].lower())
        return "-".join(words)[:40] or "table"

    @property
    def own_model(self) -> str:
        """The name under which the server offers whichever fit is in use."""
        return f"workbench/{self.slug}-{self.id}"

    @property
    def model(self) -> str | None:
        return self.base if self.fit is None else self.own_model

    def changed(self, **fields: object) -> "Project":
        return Project.model_validate(self.model_dump() | fields)


class Outcome(Spec):
    """How a fit did on one question. Without a random sample, nothing is known."""

    question: str
    learned_from: int
    comparison: Comparison | None = None
    bound: ErrorBound | None = None


class Fit(Spec):
    """`replaces` is the fit that it was compared with, or None for the project's base model."""

    number: int
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    seconds: float
    replaces: int | None
    outcomes: tuple[Outcome, ...]


class Projects:
    """Each project has a folder, which holds its table and its models."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Project]:
        """The newest first."""
        return self._select("ORDER BY id DESC")

    def get(self, identifier: int) -> Project:
        if not (found := self._select("WHERE id = ?", identifier)):
            raise HTTPException(404, f"There is no project {identifier}. It may have been deleted.")
        return found[0]

    def add(self, project: Project, frame: pl.DataFrame) -> Project:
        with self._database.transaction() as sql:
            cursor = sql.execute("INSERT INTO projects (record) VALUES (?)", [_record(project)])
            project = project.changed(id=cursor.lastrowid)
            write_table(frame, self.table(project))
        return project

    def save(self, project: Project) -> None:
        with self._database.transaction() as sql:
            sql.execute(
                "UPDATE projects SET record = ? WHERE id = ?", [_record(project), project.id]
            )

    def delete(self, project: Project) -> None:
        with self._database.transaction() as sql:
            sql.execute("DELETE FROM projects WHERE id = ?", [project.id])
        shutil.rmtree(self._folder(project), ignore_errors=True)

    def fits(self, project: Project) -> list[Fit]:
        """The newest first."""
        with self._database.transaction() as sql:
            query = "SELECT record FROM fits WHERE project = ? ORDER BY number DESC"
            return [Fit.model_validate_json(text) for (text,) in sql.execute(query, [project.id])]

    def add_fit(self, project: Project, fit: Fit) -> None:
        with self._database.transaction() as sql:
            values = project.id, fit.number, fit.model_dump_json()
            sql.execute("INSERT INTO fits VALUES (?, ?, ?)", values)

    def table(self, project: Project) -> Path:
        return self._folder(project) / "table.parquet"

    def read(self, project: Project) -> pl.DataFrame:
        return pl.read_parquet(self.table(project), glob=False)

    def model_folder(self, project: Project, number: int) -> Path:
        return self._folder(project) / f"fit-{number}"

    def _folder(self, project: Project) -> Path:
        return self._database.folder / "projects" / str(project.id)

    def _select(self, clause: str, *values: int) -> list[Project]:
        if not self._database.exists:
            return []
        with self._database.transaction() as sql:
            found = sql.execute(f"SELECT id, record FROM projects {clause}", values).fetchall()
        return [Project.model_validate_json(text).changed(id=key) for key, text in found]


def _record(project: Project) -> str:
    return project.model_dump_json(exclude={"id"})
