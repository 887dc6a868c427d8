"""`likelier simulate`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from likelier.cli.decide import decide
from likelier.cli.fit import fit_and_save


def simulate(
    surface: Annotated[str, typer.Argument(help="dispute, collections or fraud.")],
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    customers: Annotated[
        int, typer.Option(min=1, max=200_000, help="Each has about 65 events.")
    ] = 4000,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
    fit: Annotated[
        bool, typer.Option("--fit", help="Also fit a model in OUT/model, and explain a decision.")
    ] = False,
) -> None:
    """Write simulated customers: events.csv, labels.csv and one more in request.json."""
    from likelier.folder import check_free
    from likelier.simulation import tables

    check_free(out)
    surface = surface.casefold()
    simulation = tables.simulate(surface, customers, seed)
    simulation.write(out)
    print(f"Wrote {customers:,} simulated customers and {len(simulation.events):,} events in {out}")
    model, request = out / "model", out / "request.json"
    if fit:
        fit_and_save(out, model, surface=surface, seed=seed, name=surface)
        decide(request, model=str(model), explain=True)
    else:
        words = ["likelier", "fit", str(out), "--surface", surface, "--out", str(model)]
        print(f"Next: {shlex.join(words)}")
