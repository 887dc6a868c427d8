"""Labelling a table of any length in one process."""

import logging
from collections.abc import Iterator
from pathlib import Path
from time import monotonic

import polars as pl

from likelier.errors import LikelierError
from likelier.labelling.checkpoints import part_path, progress_folder, read_tally, write_part
from likelier.labelling.rows import Labeller, Outcome
from likelier.labelling.tally import Tally
from likelier.progress import progress_bar
from likelier.tables import check_destination, write_table

log = logging.getLogger(__name__)

# The most work that a kill can lose.
CHECKPOINT_SECONDS = 10.0


def label_table(labeller: Labeller, out: Path, *, restart: bool = False) -> Tally:
    """Writes `out` once every row is done. Until then, the same call goes on where it stopped."""
    table, usual = labeller.table, labeller.model.novelty_rate
    total = table.count()  # This also finds a faulty row now, rather than hours from now.
    check_destination(out, total, len(table.columns) + len(labeller.new_columns))
    with progress_folder(labeller, out, restart=restart) as folder:
        tally, parts, drift = Tally(), [], None
        while tally.rows < total and (done := read_tally(part_path(folder, tally.rows))):
            parts.append(part_path(folder, tally.rows))
            tally += done
            if drift is None and (drift := done.drift(usual)):
                log.warning(drift)
        if tally.rows:
            log.info(f"Going on after row {tally.rows:,} of {total:,}.")
        for frame, counts in _pieces(labeller, tally.rows, total):
            parts.append(part_path(folder, tally.rows))
            write_part(parts[-1], frame, counts)
            tally += counts
            if drift is None and (drift := counts.drift(usual)):
                log.warning(drift)
        if tally.rows != total:
            raise LikelierError(f"{table.name} changed while it was read. Run this again.")
        if parts:
            rows = pl.scan_parquet(parts, glob=False, hive_partitioning=False)
        else:
            rows = labeller.label(table.schema.to_frame())[0].lazy()
        write_table(rows, out, json_columns=table.json_columns)
    if drift is None and (drift := tally.drift(usual)):
        log.warning(drift)
    return tally


def _pieces(labeller: Labeller, start: int, total: int) -> Iterator[tuple[pl.DataFrame, Tally]]:
    """Labelled rows from `start` on, cut wherever a checkpoint is due."""
    with progress_bar(f"Labelling {total:,} rows", total, start) as advance:
        for frame in labeller.table.frames():
            rest, start = frame.slice(min(start, frame.height)), max(0, start - frame.height)
            outcomes: list[Outcome] = []
            began = monotonic()
            for batch in labeller.answer(rest) if rest.height else ():
                outcomes += batch
                advance(count=len(batch))
                if len(outcomes) == rest.height or monotonic() - began >= CHECKPOINT_SECONDS:
                    yield labeller.attach(rest.head(len(outcomes)), outcomes)
                    rest, outcomes, began = rest.slice(len(outcomes)), [], monotonic()
