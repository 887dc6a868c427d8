"""What can be downloaded: the table with its answers and labels, and a fitted model."""

import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl

from likelier.errors import LikelierError, shorten
from likelier.labelling import ERROR_COLUMN
from likelier.labelling.rows import column_names
from likelier.questions import Question
from likelier.tables.source import BATCH_ROWS
from likelier.workbench.projects import Project
from likelier.workbench.rows import Row, Rows

SAMPLE_COLUMN = "likelier_sample"


def check_columns(present: Sequence[str], questions: Mapping[str, Question]) -> None:
    """Refuses at the start what would keep the table from being downloaded at the end."""
    added = [column for item in questions.items() for column in _columns(*item)]
    for column, count in Counter([*added, SAMPLE_COLUMN, ERROR_COLUMN]).items():
        if column in present:
            raise LikelierError(
                f"The table already has a column '{shorten(column)}', which the answers would "
                "overwrite. Rename or remove that column."
            )
        if count > 1:
            raise LikelierError(
                f"Two questions would both write the column '{shorten(column)}'. Give one of them "
                "another name."
            )


def labelled_table(frame: pl.DataFrame, project: Project, rows: Rows) -> pl.DataFrame:
    """The columns of `likelier label`, with each person's label and the one to act on."""
    sampled = {row.row for row in rows.sample()}
    parts = [
        _added(rows.between(start, start + BATCH_ROWS), project.questions, sampled)
        for start in range(0, project.rows, BATCH_ROWS)
    ]
    return frame.hstack(pl.concat(parts))


def zipped(folder: Path, name: str) -> bytes:
    """It unpacks to one folder, called `name`."""
    with zipfile.ZipFile(packed := BytesIO(), "w") as archive:
        for file in sorted(folder.iterdir()):
            archive.write(file, f"{name}/{file.name}")
    return packed.getvalue()


def _columns(name: str, question: Question) -> list[str]:
    return [*column_names(name, question), f"{name}_label", f"{name}_final"]


def _added(
    rows: Sequence[Row], questions: Mapping[str, Question], sampled: set[int]
) -> pl.DataFrame:
    added: list[pl.Series] = []
    for name, question in questions.items():
        answers = [row.answers and row.answers[name] for row in rows]
        blank = [np.nan] * len(question.options)
        values = np.array([answer["values"] if answer else blank for answer in answers], np.float32)
        choices = pl.Series([answer and answer["choice"] for answer in answers], dtype=pl.String)
        labels = pl.Series([row.labels.get(name) for row in rows], dtype=pl.String)
        columns = [
            choices,
            *(pl.Series(column, nan_to_null=True) for column in values.T),
            pl.Series([answer and answer["review"] for answer in answers], dtype=pl.Boolean),
            labels,
            labels.fill_null(choices),
        ]
        added += map(pl.Series.alias, columns, _columns(name, question))
    errors = [None if row.answers else row.error or "Not answered yet." for row in rows]
    added.append(pl.Series(SAMPLE_COLUMN, [row.row in sampled for row in rows]))
    return pl.DataFrame([*added, pl.Series(ERROR_COLUMN, errors, pl.String)])
