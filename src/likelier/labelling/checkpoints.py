"""Finished rows, kept in a hidden folder beside the output so that a stopped run can go on.

Each part is a Parquet file that is named after its first row and carries its own tally. A part
appears whole or not at all, so there is no counter that could disagree with the data.
"""

import glob
import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from likelier.errors import LikelierError
from likelier.files import atomic_file
from likelier.labelling.rows import Labeller
from likelier.labelling.tally import Tally

FORMAT = 1

_TALLY = "likelier_tally"


@contextmanager
def progress_folder(
    labeller: Labeller, out: Path, *, restart: bool, layout: str = "consecutive"
) -> Iterator[Path]:
    """The folder of parts for exactly this job. It is removed once the block succeeds."""
    _check_apart(labeller, out)
    folder = out.absolute().with_name(f".{out.name}.progress")
    parts, state = folder / "parts", folder / "state.json"
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise LikelierError(f"Another run is writing {out}. Wait for it, or stop it.") from None
    finished = False
    try:
        job = _fingerprint(labeller) | {"way of running": layout}
        if not restart and any(parts.rglob("part-*")):
            _check_same(job, state, out)
        else:
            shutil.rmtree(parts, ignore_errors=True)
            parts.mkdir()
            with atomic_file(state) as scratch:
                scratch.write_text(json.dumps({"format": FORMAT, "job": job}))
        for cut_short in out.parent.glob(f".partial-????????-{glob.escape(out.name)}"):
            cut_short.unlink()
        yield parts
        finished = True
    finally:
        lock.release()
        if finished or not any(parts.rglob("part-*")):
            shutil.rmtree(folder, ignore_errors=True)


def part_path(folder: Path, first_row: int) -> Path:
    return folder / f"part-{first_row:012}.parquet"


def write_part(path: Path, frame: pl.DataFrame, tally: Tally) -> None:
    with atomic_file(path) as scratch:
        frame.write_parquet(scratch, metadata={_TALLY: json.dumps(asdict(tally))})


def read_tally(path: Path) -> Tally | None:
    """None for a part that is missing or damaged, which is then made again."""
    try:
        with path.open("rb") as file:
            fields = json.loads(pl.read_parquet_metadata(file)[_TALLY])
    except (OSError, KeyError, pl.exceptions.PolarsError):
        return None
    return Tally(**fields | {"first_failure": tuple(fields["first_failure"] or ()) or None})


def _check_apart(labeller: Labeller, out: Path) -> None:
    table, events = labeller.table, labeller.task.events
    sources = [Path(table.name)] if table.files else []
    for source in sources + ([events] if events else []):
        if out.exists() and out.samefile(source):
            raise LikelierError(
                f"{out} is an input, and would be overwritten. Choose another --out."
            )
        if out.suffix.lower() in ("", ".parquet") and source.resolve() in out.resolve().parents:
            raise LikelierError(f"{out} would become part of {source}. Choose an --out outside it.")


def _check_same(job: dict[str, Any], state: Path, out: Path) -> None:
    try:
        saved = json.loads(state.read_bytes())
        before = saved["job"] if saved["format"] == FORMAT else None
    except (OSError, ValueError, KeyError, TypeError):
        before = None
    if not isinstance(before, dict):
        raise LikelierError(
            f"The unfinished run for {out} is damaged, or from another version of Likelier. "
            "Add --restart to discard it."
        )
    if changed := [name for name in job if job[name] != before.get(name)]:
        raise LikelierError(
            f"An unfinished run for {out} cannot go on, because its {' and '.join(changed)} "
            "changed. Repeat the earlier command, or add --restart to discard that run."
        )


def _fingerprint(labeller: Labeller) -> dict[str, Any]:
    model, task, table = labeller.model, labeller.task, labeller.table
    manifest = model.stored.manifest
    weights = [data for name, data in sorted(model.stored.files.items()) if "safetensors" in name]
    trunk = _describe(Path(manifest.open.trunk.name)) if manifest.open else None
    questions = [(name, question.to_dict()) for name, question in labeller.questions.items()]
    rows = _describe(Path(table.name)) if table.files else table.read().hash_rows().to_list()
    return {
        "table": _digest(rows, table.columns),
        "model": _digest(manifest.model_dump_json(exclude={"created"}), trunk, data=weights),
        "precision": model.hardware.precision,
        "questions": _digest(questions),
        "events": task.events and _digest(_describe(task.events)),
        "--text": list(task.text),
        "--image": list(task.image),
        "--truncate": task.truncate,
    }


def _describe(path: Path) -> Any:
    """A file by its content. A folder may hold terabytes, so by its files' sizes and times."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    files = (file for file in path.rglob("*") if file.suffix in (".parquet", ".pq", ".safetensors"))
    return sorted((str(f.relative_to(path)), f.stat().st_size, f.stat().st_mtime_ns) for f in files)


def _digest(*values: Any, data: Iterable[bytes] = ()) -> str:
    digest = hashlib.sha256(json.dumps(values).encode())
    for content in data:
        digest.update(content)
    return digest.hexdigest()
