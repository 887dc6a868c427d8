"""`likelier decide`"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from likelier.cli import options
from likelier.documents import read_document
from likelier.errors import InvalidRequest, LikelierError
from likelier.media.sources import is_file_name, with_paths
from likelier.requests import Request, parse_request


def decide(
    request: Annotated[
        Path | None,
        typer.Argument(help="A JSON or YAML request, - for standard input, or a picture."),
    ] = None,
    state: Annotated[str | None, typer.Option(help="The text to decide about.")] = None,
    image: Annotated[
        list[Path] | None,
        typer.Option("--image", "--video", help="An image or video file. Repeat for more."),
    ] = None,
    ask: options.Ask = None,
    questions: options.QuestionsFile = None,
    model: options.ModelName = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON on a terminal too.")] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Name the parts of the state that mattered most.")
    ] = False,
    truncate: options.Truncate = False,
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Answer one request: bars on a terminal, the protocol's JSON when piped."""
    if request is not None and is_file_name(request.name):
        image = [request, *(image or ())]
        request = None
    if (request is None) == (state is None and not image):
        raise LikelierError("Give either a request file, or --state TEXT, --image FILE or both.")
    flagged = options.questions_from(questions, ask)
    try:
        if request is None:
            parts = [*image, state] if image and state else image
            asked = Request(parts or state, None)
        else:
            asked = parse_request(read_document(request))
            asked = Request(with_paths(asked.state, request.parent), asked.questions)
        if flagged and asked.questions:
            raise InvalidRequest("the request has its own. Drop the flag.", ("questions",))
        if model is None and not (flagged or asked.questions):
            raise InvalidRequest("missing. Add them to the request, or use --ask.", ("questions",))

        from likelier.loading import load

        loaded = load(model, device=device, precision=precision, cache_mb=0)
        result = loaded.decide(
            asked.state, flagged or asked.questions, truncate=truncate, explain=explain
        )
    except InvalidRequest as error:
        if request is None or str(request) == "-":
            raise
        raise LikelierError(f"{request}: {error}") from None
    if as_json or not sys.stdout.isatty():
        print(json.dumps(result.to_dict(), indent=2))
    else:
        from likelier.cli.bars import print_bars

        print_bars(result)
