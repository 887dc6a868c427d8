"""Labelling Parquet on Ray Data.

Only shard numbers travel through Ray. A worker reads its own rows and writes one part under a
fixed name, so a shard that runs twice, after a worker dies, replaces itself.
"""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from likelier.errors import LikelierError
from likelier.folder import check_free
from likelier.labelling.checkpoints import part_path, progress_folder, read_tally, write_part
from likelier.labelling.rows import Labeller, Task
from likelier.labelling.tally import Tally
from likelier.model import Model
from likelier.progress import progress_bar
from likelier.tables import SUFFIXES
from likelier.tables.parquet import ParquetTable

log = logging.getLogger(__name__)

# A table is cut into about this many shards, of a size within these bounds.
SHARDS, FEWEST_ROWS, MOST_ROWS = 1000, 256, 65_536
MOST_TRIES = 5


@dataclass(frozen=True)
class _Shard:
    file: Path
    offset: int
    rows: int
    part: Path


def label_on_ray(
    labeller: Labeller,
    out: Path,
    address: str,
    load: Callable[[], Model],
    *,
    workers: int | None = None,
    gpus: bool = False,
    restart: bool = False,
) -> Tally:
    """Makes the folder `out`, partitioned like the input. Each worker calls `load` once."""
    table, task = labeller.table, labeller.task
    if not isinstance(table, ParquetTable):
        raise LikelierError(f"--ray reads Parquet, and {table.name} is not. Convert it first.")
    if out.suffix.lower() in set(SUFFIXES) - {".parquet"}:
        raise LikelierError(f"--ray writes a folder of Parquet files, not {out}. Name a folder.")
    check_free(out)
    total = table.count()
    with progress_folder(labeller, out, restart=restart, layout="shards") as folder:
        _remove_scratch(folder)
        shards = _shards(table, folder)
        waiting = [shard for shard in shards if read_tally(shard.part) is None]
        done = total - sum(shard.rows for shard in waiting)
        if done:
            log.info(f"Going on with {done:,} of {total:,} rows done.")
        if waiting:
            task = replace(task, events=task.events and task.events.absolute())
            plan = _Plan(load, table, task, waiting)
            with progress_bar(f"Labelling {total:,} rows", total, done) as advance:
                for shard in _run(plan, address, workers, gpus):
                    advance(count=shard.rows)
        tallies = [read_tally(shard.part) for shard in shards]
        if None in tallies:
            raise LikelierError(
                f"The workers' files are missing from {folder}. Put --out on storage that every "
                "machine sees at the same path."
            )
        _remove_scratch(folder)
        if out.is_dir():
            out.rmdir()
        folder.rename(out)
    tally, usual = sum(filter(None, tallies), Tally()), labeller.model.novelty_rate
    drifts = (counts.drift(usual) for counts in filter(None, [tally, *tallies]))
    if drift := next(filter(None, drifts), None):
        log.warning(drift)
    return tally


def _shards(table: ParquetTable, folder: Path) -> list[_Shard]:
    size = min(max(table.count() // SHARDS, FEWEST_ROWS), MOST_ROWS)
    shards, first = [], 0
    for file, height in zip(table.files, table.heights, strict=True):
        place = folder.joinpath(*table.folders(file))
        for offset in range(0, height if table.count() else 1, size):
            rows = min(size, height - offset)
            shards.append(_Shard(file, offset, rows, part_path(place, first + offset)))
        first += height
    return shards


@dataclass(frozen=True)
class _Plan:
    load: Callable[[], Model]
    table: ParquetTable
    task: Task
    shards: Sequence[_Shard]


class _Worker:
    def __init__(self, plan: _Plan) -> None:
        self._plan = plan

    @cached_property
    def _labeller(self) -> Labeller:
        return Labeller(self._plan.load(), self._plan.table, self._plan.task)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        table = self._plan.table
        for number in batch["item"]:
            shard = self._plan.shards[number]
            _count_try(shard)
            frame, tally = self._labeller.label(table.slice(shard.file, shard.offset, shard.rows))
            in_folder_names = table.partition(shard.file)
            kept = [column for column in frame if column.name not in in_folder_names]
            write_part(shard.part, pl.DataFrame(kept), tally)
        return batch


def _count_try(shard: _Shard) -> None:
    """Ray would try a shard for ever, even one that kills every worker."""
    tries = shard.part.with_name(f".partial-tries-{shard.part.stem}")
    tries.parent.mkdir(parents=True, exist_ok=True)
    with tries.open("ab") as file:
        if file.tell() >= MOST_TRIES:
            raise LikelierError(
                f"{MOST_TRIES} workers died on rows {shard.offset + 1:,} to "
                f"{shard.offset + shard.rows:,} of {shard.file}. Give them more memory, and run "
                "this again."
            )
        file.write(b".")


def _remove_scratch(folder: Path) -> None:
    for scratch in list(folder.rglob(".partial-*")):
        scratch.unlink()


def _run(plan: _Plan, address: str, workers: int | None, gpus: bool) -> Iterator[_Shard]:
    """Each shard as it is finished."""
    with _connected(address) as ray:
        resource = "GPU" if gpus else "CPU"
        present = int(ray.cluster_resources().get(resource, 0))
        if present == 0 and workers is None:
            raise LikelierError(
                f"The Ray cluster has no {resource} now. Give --workers if it grows on demand."
            )
        numbers = list(range(len(plan.shards)))
        most = min(workers or present, len(numbers))
        finished = ray.data.from_items(numbers, override_num_blocks=len(numbers)).map_batches(
            _Worker,
            fn_constructor_args=(plan,),
            batch_size=1,
            compute=ray.data.ActorPoolStrategy(
                min_size=max(1, min(most, present)), max_size=most, max_tasks_in_flight_per_actor=2
            ),
            num_cpus=1,
            num_gpus=int(gpus),
        )
        try:
            for batch in finished.iter_batches(batch_size=None, prefetch_batches=0):
                yield from (plan.shards[number] for number in batch["item"])
        except LikelierError as error:  # Ray wraps a worker's error in a subclass of its own type.
            raise LikelierError(f"On a Ray worker: {getattr(error, 'cause', error)}") from None


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
        import ray.data
    except ImportError:
        raise LikelierError(
            "--ray needs Ray. Install it with: pip install 'likelier[ray]'"
        ) from None
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise LikelierError(f"Cannot reach Ray at '{address}' ({error}). Check --ray.") from None
    try:
        ray.data.DataContext.get_current().enable_progress_bars = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        yield ray
    finally:
        ray.shutdown()
