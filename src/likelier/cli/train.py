"""`likelier train` and `likelier import-head`"""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from likelier.cli.fit import fit_and_save
from likelier.documents import read_document, validate_settings
from likelier.errors import LikelierError
from likelier.specs import Spec

log = logging.getLogger(__name__)


class FitJob(Spec):
    """A configuration with a `fit` section teaches a fitted head in place of the open one."""

    data: Path
    out: Path
    fit: dict[str, Any]
    loop: dict[str, Any] = {}


def train(
    config: Annotated[Path, typer.Argument(help="A YAML or JSON file of settings.")],
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the run's last checkpoint.")
    ] = False,
) -> None:
    """Train with every setting exposed. Teaches the open head too."""
    values = read_document(config)
    if isinstance(values, dict) and "fit" in values:
        if resume:
            raise LikelierError("A fit keeps no checkpoints, so it cannot resume. Drop --resume.")
        job = validate_settings(values, FitJob, str(config))
        if misplaced := sorted(job.fit.keys() & FitJob.model_fields.keys()):
            raise LikelierError(f"{config}: move '{misplaced[0]}' out of 'fit', to the top level.")
        fit_and_save(job.data.expanduser(), job.out.expanduser(), **job.fit, loop=job.loop)
        return

    from likelier.training import open_head
    from likelier.training.settings import TrainSettings

    open_head.train(validate_settings(values, TrainSettings, str(config)), resume)


def import_head(
    file: Annotated[Path, typer.Argument(help="The recipe's six-tensor head file.")],
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    trunk: Annotated[
        str | None, typer.Option(help="[default: the one that the file names]")
    ] = None,
) -> None:
    """Make a model of the Orchidia recipe's head file."""
    from likelier.engine.hardware import Hardware
    from likelier.folder import check_free
    from likelier.model import Model
    from likelier.training.warm_start import import_recipe_head

    check_free(out)
    Model(import_recipe_head(file, trunk), Hardware.choose()).save(out)
    log.info("Saved the model in %s", out)
