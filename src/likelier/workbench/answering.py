"""Answering a project's rows, through the server's queue so that the API goes first."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence

from likelier.answers import Result
from likelier.errors import InvalidRequest
from likelier.model import Job, Model
from likelier.questions import Question
from likelier.server.service import Service
from likelier.states import state_text
from likelier.workbench.projects import Project
from likelier.workbench.rows import Row, Rows
from likelier.workbench.tasks import Task

_TURN_SECONDS = 1.5  # About how long a fit waits to start, and how much work a kill can lose.
_FIRST_ROWS, _MOST_ROWS = 4, 1024

# A row's number, with its answers or why it has none.
Answered = tuple[int, Result | str]


def answer_all(service: Service, model: Model, project: Project, rows: Rows, task: Task) -> None:
    """Saves as it goes, so that a stopped task can go on from there."""
    total, done, count = project.rows - rows.counts()["answered"], 0, _FIRST_ROWS
    while pending := rows.unanswered(count):
        answered: list[Answered] = []
        try:
            with task.turn():
                started = time.perf_counter()
                for outcome in answer(service, model, project.questions, pending):
                    answered.append(outcome)
                    task.report("Answering", done + len(answered), total)
        finally:
            rows.save_answers(answered)
        growth = min(4, _TURN_SECONDS / (time.perf_counter() - started))
        done, count = done + len(answered), min(math.ceil(count * growth), _MOST_ROWS)


def answer(
    service: Service, model: Model, questions: Mapping[str, Question], rows: Sequence[Row]
) -> Iterator[Answered]:
    """Lazily, and not in order."""
    ready: list[Row] = []
    refused: list[Answered] = []

    def jobs() -> Iterator[Job]:
        for row in rows:
            try:
                job = model.prepare(state_text(row.state), questions)
                service.check_tokens(job.tokens)
            except InvalidRequest as error:
                if error.location[:1] == ("questions",):  # Every row would fail in the same way.
                    raise
                refused.append((row.row, str(error)))
            else:
                ready.append(row)
                yield job

    for index, result in enumerate(service.scheduler.run_many(model, jobs())):
        yield ready[index].row, result
    yield from refused
