"""`likelier label`"""

import logging
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from likelier.cli import options
from likelier.errors import LikelierError
from likelier.histories.folders import tables_in

log = logging.getLogger(__name__)


def label(
    table: Annotated[
        Path,
        typer.Argument(
            help="CSV, TSV, Excel, JSON Lines, Parquet, or a folder of Parquet or pictures."
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(help="A .csv, .tsv, .xlsx, .jsonl or .parquet file; with --ray, a folder."),
    ],
    model: options.ModelName = None,
    questions: options.QuestionsFile = None,
    ask: options.Ask = None,
    text: Annotated[
        list[str] | None, typer.Option(help="The column to read. Repeat for several.")
    ] = None,
    image: options.Pictures = None,
    events: Annotated[
        Path | None, typer.Option(help="The table of events, for a model fitted on events.")
    ] = None,
    truncate: options.Truncate = False,
    restart: Annotated[
        bool, typer.Option("--restart", help="Discard an unfinished run for the same --out.")
    ] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Ray workers. [default: one for each CPU or GPU]")
    ] = None,
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Answer for every row of a table. Run it again to go on after a stop."""
    asked = options.questions_from(questions, ask)
    if asked is None and model is None:
        raise LikelierError("Give --ask or --questions, or a fitted model with --model.")
    if workers and ray is None:
        raise LikelierError("--workers counts Ray workers. Add --ray ADDRESS, or drop it.")
    if not table.exists():
        raise LikelierError(f"There is no file {table}. Check the path.")
    table, events = tables_in(table, events)
    if ray is None:
        from likelier.tables import check_destination

        check_destination(out)

    from likelier.labelling import Labeller, Task, label_table
    from likelier.loading import load

    task = Task(asked, text or (), events, truncate, image or ())
    name = str(Path(model).absolute()) if model and Path(model).is_dir() else model
    # No cache: the rows of a table seldom repeat, and it would grow with them.
    loader = partial(load, name, precision=precision, cache_mb=0)
    labeller = Labeller(loader(device=device if ray is None else "cpu"), table, task)
    if ray is None:
        tally = label_table(labeller, out, restart=restart)
    else:
        from likelier.labelling.cluster import label_on_ray

        gpus = (device or "").startswith("cuda")
        # Machines of several kinds must not each choose their own arithmetic.
        same = precision if gpus else labeller.model.hardware.precision
        loader = partial(loader, device=device or "cpu", precision=same)
        tally = label_on_ray(
            labeller, out, ray, loader, workers=workers, gpus=gpus, restart=restart
        )
    log.info(f"{tally.summary()} Wrote {out}.")
    for warning in tally.warnings(labeller.table):
        log.warning(warning)
