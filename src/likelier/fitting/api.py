"""`likelier.fit`: telling what kind of data this is, and handing it to the pipeline."""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from likelier.data.example import Example
from likelier.data.labelled import LabelledStates
from likelier.data.reading import holds_examples, read_examples
from likelier.documents import validate_settings
from likelier.errors import LikelierError
from likelier.fitting.histories.api import fit_histories, is_about_histories
from likelier.fitting.labelled import Labelled, from_examples
from likelier.fitting.pictures import fit_pictures, with_picture_columns
from likelier.fitting.pipeline import run_fit
from likelier.fitting.pretrained import teach_pretrained
from likelier.fitting.settings import FitSettings
from likelier.fitting.table_rows import labelled_rows, questions_and_labels, text_columns
from likelier.loading import find
from likelier.manifest import TextTrunkSpec
from likelier.media.sources import holds_media
from likelier.model import Model
from likelier.questions import Question
from likelier.requests import Questions, parse_questions
from likelier.tables import open_table
from likelier.trunks.hub import fetch_trunk


def fit(
    data: Any,
    *,
    text: str | Sequence[str] | None = None,
    label: str | Sequence[str] | None = None,
    questions: Questions | None = None,
    **options: Any,
) -> Model:
    """Learns fixed questions from a table's file, a pandas or Polars frame, or labelled states.

    `text` and `label` name columns. `questions` word the labels' questions, by column name; one
    with no column is distilled from the open head. `options` are the flags of `likelier fit`,
    such as `max_error=0.02`, `group="customer"` or `accurate=True`: see docs/fit.md. With
    `events`, `feature`, `surface` or `treatment`, each row is a history: see docs/histories.md.
    """
    if is_about_histories(data, options):
        return fit_histories(data, questions, {"text": text, "label": label, **options})
    given = {key: str(v) if isinstance(v, PathLike) else v for key, v in options.items()}
    given = {key: value for key, value in given.items() if value is not None}
    settings = validate_settings({"text": text, "label": label, **given}, FitSettings, "fit")
    if settings.per_class and settings.max_error is None:
        raise LikelierError("--per-class needs --max-error. Give the error rate to allow.")
    if settings.accurate and settings.trunk:
        raise LikelierError("--accurate picks a trunk, and so does --trunk. Give one of them.")
    asked = None if questions is None else parse_questions(questions)
    rows = _read(data, asked, settings)
    return (fit_pictures if any(map(holds_media, rows.states)) else fit_text)(rows, settings)


def fit_text(data: Labelled, settings: FitSettings) -> Model:
    spec = TextTrunkSpec(encoder=fetch_trunk(settings.text_trunk)[1])
    return run_fit(data, partial(teach_pretrained, spec), find(settings.base), settings)


def _read(data: Any, asked: dict[str, Question] | None, settings: FitSettings) -> Labelled:
    if (examples := _labelled_states(data)) is not None:
        origin = "the list" if isinstance(data, list) else str(data)
        named = settings.text, settings.image, settings.group, settings.time, settings.weight
        if asked or any(named):
            raise LikelierError(
                f"{origin} holds labelled states, which carry their own questions and have no "
                "columns. Drop the flags that name them."
            )
        return from_examples(examples, origin, settings.label)
    table = open_table(
        data, expect=[*settings.image, *settings.text, *settings.label, *(asked or ())]
    )
    frame = table.read()
    settings = with_picture_columns(frame, table.folder, settings)
    questions, labels = questions_and_labels(frame, settings, asked)
    columns = text_columns(frame, settings, list(labels.values()))
    return labelled_rows(table, frame, columns, questions, labels, settings)


def _labelled_states(data: Any) -> list[Example] | None:
    if isinstance(data, str | PathLike):
        path = Path(data).expanduser()
        labelled = path.exists() and holds_examples(path)
        return read_examples(path, split="train") if labelled else None
    listed = isinstance(data, list) and all(isinstance(row, Mapping) for row in data)
    if not (listed and any("questions" in row for row in data)):
        return None
    reader = LabelledStates(Path.cwd(), "list")
    for index, row in enumerate(data):
        try:
            reader.add(row, f"data[{index}]")
        except LikelierError as error:
            raise LikelierError(f"data[{index}]: {error}") from None
    if not (examples := reader.examples()):
        raise LikelierError("no state in the list has a label. Add some.")
    return examples
