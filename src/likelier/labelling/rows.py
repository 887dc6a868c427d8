"""Rows in; the same rows out, with their answers beside them."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from likelier.answers import Result
from likelier.batching import batched
from likelier.columns import Columns, TableContext, TextColumns
from likelier.errors import InvalidRequest, LikelierError, shorten
from likelier.histories.columns import HistoryColumns
from likelier.labelling.tally import Tally
from likelier.media.cells import SAMPLE_ROWS, picture_columns, pictures_among
from likelier.media.sources import CANNOT_SEE
from likelier.model import Job, Model
from likelier.questions import Question
from likelier.tables import Table, find_column, open_table
from likelier.tables.columns import plain_name

log = logging.getLogger(__name__)

ERROR_COLUMN = "likelier_error"

# A row's answers, or why it has none.
Outcome = Result | str


@dataclass(frozen=True)
class Task:
    """What to ask of each row. A fitted model supplies whatever is left out."""

    questions: Mapping[str, Question] | None = None
    text: Sequence[str] = ()
    events: Path | None = None
    truncate: bool = False
    image: Sequence[str] = ()


@dataclass(frozen=True)
class _Row:
    job: Job | str

    @property
    def tokens(self) -> int:
        return 1 if isinstance(self.job, str) else self.job.tokens


class Labeller:
    """A model, a table and a task, checked against each other before any row is answered.

    `source` is anything that `read_table` takes. For a table that fits in memory:

        labeller = Labeller(model, source, Task(questions))
        labelled, tally = labeller.label(labeller.table.read())
    """

    def __init__(self, model: Model, source: Any, task: Task) -> None:
        self.model, self.task = model, task
        self.questions = dict(task.questions or model.questions)
        if not self.questions:
            raise LikelierError(
                "This model has no questions of its own. Give --ask or --questions."
            )
        usual = model.reader.columns if model.reader else ["image" if model.sees else "text"]
        wanted = [*task.image, *task.text] or usual
        self.table = open_table(source, expect=wanted)
        valued = getattr(model.reader, "value", None) is not None
        self._headline = model.headline.columns(valued) if model.headline else {}
        self._check_new_columns()
        self._context = TableContext(self.table.folder, task.events)
        try:
            self._reader, self._sources = _choose_reader(model, self.table, task)
            if isinstance(self._reader, HistoryColumns):
                first = next(self.table.frames(), self.table.schema.to_frame())
                self._reader.check_ids(first, self._context)
            self._read_states(self.table.schema.to_frame())  # Finds what would fail every row.
        except LikelierError as error:
            raise LikelierError(f"Cannot label {self.table.name}: {error}") from None
        fitted = model.stored.manifest.fitted
        fixed = fitted.questions.values() if fitted else ()
        self._bounded = {entry.question.signature for entry in fixed if entry.bound}

    @property
    def new_columns(self) -> list[str]:
        groups = (column_names(name, question) for name, question in self.questions.items())
        return [*(column for group in groups for column in group), *self._headline, ERROR_COLUMN]

    def label(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, Tally]:
        """Some rows of the table, with `new_columns` added."""
        return self.attach(frame, [outcome for batch in self.answer(frame) for outcome in batch])

    def answer(self, frame: pl.DataFrame) -> Iterator[list[Outcome]]:
        """An outcome for each row, lazily and in order, one pass of the model at a time."""
        rows = (_Row(self._prepare(state)) for state in self._states(frame))
        for batch in batched(rows, self.model.hardware.batch_tokens):
            results = iter(self.model.run([row.job for row in batch if isinstance(row.job, Job)]))
            yield [row.job if isinstance(row.job, str) else next(results) for row in batch]

    def attach(self, frame: pl.DataFrame, outcomes: list[Outcome]) -> tuple[pl.DataFrame, Tally]:
        results = [outcome for outcome in outcomes if isinstance(outcome, Result)]
        errors = [outcome if isinstance(outcome, str) else None for outcome in outcomes]
        # For each row, its place among the results. Gathering at a null gives a null.
        answered = pl.Series([error is None for error in errors], dtype=pl.Boolean)
        places = pl.select(
            pl.when(answered).then(answered.cum_sum().cast(pl.Int64) - 1)
        ).to_series()
        added: list[pl.Series] = []
        for name, question in self.questions.items():
            answers = [result.answers[name] for result in results]
            values = np.array([answer.values for answer in answers], np.float32)
            columns = [
                pl.Series([answer.choice for answer in answers], dtype=pl.String),
                *map(pl.Series, values.reshape(-1, len(question.options)).T),
                pl.Series([answer.review for answer in answers], dtype=pl.Boolean),
            ]
            if len(results) < len(outcomes):
                columns = [column.gather(places) for column in columns]
                if question.signature in self._bounded:  # A row with no answer needs a person.
                    columns[-1] = columns[-1].fill_null(True)
            added += map(pl.Series.alias, columns, column_names(name, question))
        for name, kind in self._headline.items():
            cells = [(result.headline or {}).get(name) for result in results]
            added.append(pl.Series(name, cells, pl.DataType.from_python(kind)).gather(places))
        added.append(pl.Series(ERROR_COLUMN, errors, pl.String))
        return frame.hstack(added), Tally.of(outcomes)

    def _check_new_columns(self) -> None:
        for column, count in Counter(self.new_columns).items():
            if column in self.table.schema:
                raise LikelierError(
                    f"{self.table.name} already has a column '{shorten(column)}', which the "
                    "answers would overwrite. Rename or remove that column."
                )
            if count > 1:
                raise LikelierError(
                    f"Two questions would both write the column '{shorten(column)}'. Give one of "
                    "them another id."
                )

    def _states(self, frame: pl.DataFrame) -> list[Any]:
        """A row with an unreadable cell gets the error as its state. Halving finds such rows."""
        try:
            return self._read_states(frame)
        except LikelierError as error:
            if frame.height <= 1:
                return [error] * frame.height
        half = frame.height // 2
        return self._states(frame.head(half)) + self._states(frame.slice(half))

    def _read_states(self, frame: pl.DataFrame) -> list[Any]:
        cells = {name: self.table.parsed(frame[column]) for name, column in self._sources.items()}
        return self._reader.states(pl.DataFrame(cells) if cells else frame, self._context)

    def _prepare(self, state: Any) -> Job | str:
        if isinstance(state, LikelierError):
            return str(state)
        if state is None or (isinstance(state, str) and not state.strip()):
            return "There is nothing to read in this row."
        try:
            return self.model.prepare(state, self.task.questions, truncate=self.task.truncate)
        except InvalidRequest as error:
            if error.location[:1] == ("questions",):  # Every row would fail in the same way.
                raise
            return str(error)


def column_names(name: str, question: Question) -> list[str]:
    probabilities = (f"{name}_p_{option}" for option in question.options)
    return [f"{name}_answer", *probabilities, f"{name}_review"]


def _choose_reader(model: Model, table: Table, task: Task) -> tuple[Columns, dict[str, str]]:
    """The reader and, if it reads text, the table's column for each name that it knows."""
    reader = model.reader
    if reader is not None and not isinstance(reader, TextColumns):
        other = set(map(plain_name, task.text)) - set(map(plain_name, reader.columns))
        if other or task.image:
            flag = "--text" if other else "--image"
            raise LikelierError(f"this model reads the columns that it was fitted on. Drop {flag}.")
        return reader, {}
    if task.events is not None:
        raise LikelierError("this model reads text, not events. Drop --events.")
    if task.image or (model.sees and (task.text or reader is None)):
        return _picture_reader(model, table, task)
    wanted = task.text or (reader.columns if reader else _guess_text(table))
    purpose = "--text" if task.text else "the model to read (--text names another)"
    found = [find_column(table.columns, name, purpose=purpose) for name in wanted]
    if not model.sees and (pictures := pictures_among(_first_rows(table), found, table.folder)):
        raise LikelierError(f"the column '{shorten(pictures[0])}' holds pictures, and {CANNOT_SEE}")
    if reader is None or len(reader.columns) != len(found):
        reader = TextColumns(columns=tuple(dict.fromkeys(found)))
        return reader, {column: column for column in found}
    # The names are part of the state, so those that the model was fitted with are kept.
    same = {plain_name(column): column for column in found}
    if same.keys() == set(map(plain_name, reader.columns)) and len(same) == len(found):
        found = [same[plain_name(name)] for name in reader.columns]
    return reader, dict(zip(reader.columns, found, strict=True))


def _picture_reader(model: Model, table: Table, task: Task) -> tuple[Columns, dict[str, str]]:
    if not model.sees:
        raise LikelierError(CANNOT_SEE)
    frame, manifest = _first_rows(table), model.stored.manifest
    image, text = picture_columns(frame, table.folder, task.image, task.text, table.columns)
    names: tuple[str, ...] = ()
    if isinstance(reader := model.reader, TextColumns):  # What no flag names is read as fitted.
        names, count = reader.columns, len(reader.pictures)
        image = image or tuple(find_column(frame, n, purpose="pictures") for n in names[:count])
        text = text or tuple(find_column(frame, n, purpose="the text") for n in names[count:])
    if not manifest.reads_text:
        if text and task.text:
            raise LikelierError(f"this model reads pictures alone. Drop --text {shorten(text[0])}.")
        text = ()
    elif not (image or text or manifest.fitted):
        text = tuple(_guess_text(table))
    if not (columns := (*image, *text)):
        raise LikelierError("cannot tell which column holds the pictures. Give --image.")
    names = names if len(names) == len(columns) else columns
    sources = dict(zip(names, columns, strict=True))
    return TextColumns(columns=names, pictures=names[: len(image)]), sources


def _first_rows(table: Table) -> pl.DataFrame:
    return next(table.frames(SAMPLE_ROWS), table.schema.to_frame())


def _guess_text(table: Table) -> list[str]:
    usual = [column for column in table.columns if plain_name(column) == "text"]
    if {"state", "questions"} <= set(table.columns):  # Labelled states, which hold the answers too.
        usual = ["state"]
    columns = usual[:1] or table.columns
    if len(table.columns) > 1:
        what = f"the column '{shorten(columns[0])}'" if usual else "every column"
        log.info(f"Reading {what} of {table.name}. Choose others with --text.")
    return columns
