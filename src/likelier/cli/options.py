"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from likelier.documents import read_document
from likelier.errors import InvalidRequest, LikelierError
from likelier.questions import Question
from likelier.requests import parse_one_liners, parse_question_file

ModelName = Annotated[
    str | None, typer.Option("--model", help="A model's folder or Hub name. [default: built in]")
]
Device = Annotated[str | None, typer.Option(help="cpu, cuda or mps. [default: the fastest]")]
Precision = Annotated[str | None, typer.Option(help="fp32, bf16 or int8. [default: by the CPU]")]
Truncate = Annotated[
    bool, typer.Option("--truncate", help="Cut the end of a state that is too long, and say so.")
]
Pictures = Annotated[
    list[str] | None,
    typer.Option("--image", "--video", help="A column of image or video paths. Repeat for more."),
]
QuestionsFile = Annotated[
    Path | None, typer.Option("--questions", help="A JSON or YAML file of questions.")
]
Ask = Annotated[
    list[str] | None,
    typer.Option(
        "--ask",
        help="A question: 'Is it urgent?', 'team=Who takes it? [billing, post]' or "
        "'How bad? [low < high]'. Repeat for more.",
    ),
]


def questions_from(file: Path | None, lines: list[str] | None) -> dict[str, Question] | None:
    """The questions of --questions or --ask, if either was given."""
    if file is not None and lines:
        raise LikelierError("Give --questions or --ask, not both.")
    if file is None:
        return parse_one_liners(lines) if lines else None
    try:
        return parse_question_file(read_document(file))
    except InvalidRequest as error:
        raise LikelierError(f"{file}: {error}") from None
