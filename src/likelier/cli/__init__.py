"""The `likelier` command. Each subcommand only translates, and imports torch only when it runs."""

import logging
import sys

import typer

from likelier.cli import decide, evaluate, fit, label, serve, simulate, train
from likelier.errors import LikelierError

app = typer.Typer(
    help="A state and typed questions go in; a calibrated probability for every option comes out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("decide")(decide.decide)
app.command("label")(label.label)
app.command("fit")(fit.fit)
app.command("train")(train.train)
app.command("import-head")(train.import_head)
app.command("eval")(evaluate.evaluate)
app.command("simulate")(simulate.simulate)
app.command("serve")(serve.serve)


@app.callback()
def _show_notices() -> None:
    log = logging.getLogger("likelier")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)


def main(arguments: list[str] | None = None) -> None:
    """A user's mistake is one message and status 2."""
    try:
        app(arguments, prog_name="likelier")
    except LikelierError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        if error.filename is None:
            raise
        print(f"Error: {error.filename}: {error.strerror}. Check the path.", file=sys.stderr)
        sys.exit(2)
