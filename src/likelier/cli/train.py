"""`likelier train` and `likelier import-head`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from likelier.documents import read_document, validate_settings

log = logging.getLogger(__name__)


def train(
    config: Annotated[Path, typer.Argument(help="A YAML or JSON file of settings.")],
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the run's last checkpoint.")
    ] = False,
) -> None:
    """Train with every setting exposed. Teaches the open head too."""
    values = read_document(config)

    from likelier.training import open_head
    from likelier.training.settings import TrainSettings

    settings = validate_settings(values, TrainSettings, str(config))
    open_head.train(settings, resume)
    log.info("Saved the model in %s", settings.out)


def import_head(
    file: Annotated[Path, typer.Argument(help="The recipe's six-tensor head file.")],
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    trunk: Annotated[
        str | None, typer.Option(help="[default: the one that the file names]")
    ] = None,
) -> None:
    """Make a model of the Orchidia recipe's head file."""
    from likelier.engine.hardware import Hardware
    from likelier.model import Model
    from likelier.training.warm_start import import_recipe_head

    Model(import_recipe_head(file, trunk), Hardware.choose()).save(out)
    log.info("Saved the model in %s", out)
