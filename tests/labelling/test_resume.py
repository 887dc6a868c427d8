import subprocess
import sys
from contextvars import copy_context
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import likelier
from likelier import LikelierError
from likelier.labelling import Labeller, Task, label_table, stream
from likelier.labelling.checkpoints import read_tally, write_part
from likelier.progress import listener
from likelier.tables import Table, read_table, write_table

ROWS = 900

# Dies with no cleanup, as under `kill -9`, in the middle of writing its third part.
KILLED_RUN = """
import os, sys
from likelier import files
from likelier.cli import main
from likelier.labelling import stream

def flush(path, parts=[]):
    parts += [path] * (path.suffix == ".parquet")
    if len(parts) == 3:
        os._exit(9)

stream.CHECKPOINT_SECONDS, files._flush = 0, flush
main(sys.argv[1:])
"""


@pytest.fixture
def source(tickets, tmp_path):
    table = tickets(ROWS)
    table[1, "message"] = table[ROWS - 1, "message"] = None
    write_table(table, tmp_path / "in.csv")
    return tmp_path / "in.csv"


@pytest.fixture
def run(fitted, source, monkeypatch):
    """Labels in frames of 400 rows with a checkpoint at every pass, and may stop at a row."""
    frames = Table.frames
    monkeypatch.setattr(Table, "frames", lambda table, rows=400: frames(table, rows))
    monkeypatch.setattr(stream, "CHECKPOINT_SECONDS", 0)

    def run(out="out.parquet", stop_at=None, model=fitted, task=None, restart=False, watch=None):
        seen = []

        def progress(title, done, total):
            seen.append(done)
            if watch:
                watch()
            if stop_at and done >= stop_at:
                raise KeyboardInterrupt

        labeller = Labeller(likelier.load(model), source, task or Task())
        out = source.with_name(out)
        context = copy_context()
        context.run(listener.set, progress)
        return context.run(label_table, labeller, out, restart=restart), read_table(out), seen

    return run


def stop(run, **settings):
    with pytest.raises(KeyboardInterrupt):
        run(**{"stop_at": 800} | settings)


def test_a_killed_process_loses_and_doubles_no_row(cli, fitted, source, tmp_path):
    command = ["label", source, "--model", fitted, "--out", tmp_path / "out.parquet"]
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, *command]).returncode == 9
    assert not (tmp_path / "out.parquet").exists()
    resumed = cli(*command)
    assert "Going on after row" in resumed.err
    assert "Could not answer 2 rows" in resumed.err
    cli(*command[:-1], tmp_path / "whole.parquet")
    outputs = (read_table(tmp_path / name) for name in ("out.parquet", "whole.parquet"))
    assert_frame_equal(*outputs, abs_tol=1e-5)
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", "out.parquet", "whole.parquet"}


def test_finished_rows_are_not_answered_again(run):
    stop(run)
    tally, frame, seen = run()
    whole_tally, whole, _ = run(out="whole.parquet")
    assert seen[0] > 400
    assert seen[-1] == ROWS
    assert tally == whole_tally
    assert_frame_equal(frame, whole, abs_tol=1e-5)


def test_a_damaged_part_is_made_again(run, tmp_path):
    stop(run)
    sorted(tmp_path.glob(".out.parquet.progress/parts/*"))[1].write_bytes(b"PAR1")
    assert run()[1]["id"].to_list() == [f"{n:05}" for n in range(ROWS)]


def test_a_changed_job_is_not_resumed(run, make_fitted, source, fitted, tmp_path):
    stop(run)
    with pytest.raises(LikelierError, match="its model changed"):
        run(model=make_fitted(seed=1))
    with pytest.raises(LikelierError, match="its questions changed"):
        run(task=Task({"desk": likelier.load(fitted).questions["team"]}))
    with pytest.raises(LikelierError, match="its --text changed"):
        run(task=Task(text=["id"]))
    source.write_text(source.read_text().replace("00000", "first"))
    with pytest.raises(LikelierError, match="its table changed"):
        run()
    (tmp_path / ".out.parquet.progress/state.json").write_text('{"format": 2}')
    with pytest.raises(LikelierError, match="another version"):
        run()
    _, frame, seen = run(restart=True)
    assert seen[0] < 400
    assert (frame["id"][0], frame.height) == ("first", ROWS)


def test_two_runs_cannot_share_an_output(run):
    with pytest.raises(LikelierError, match="Another run is writing"):
        run(watch=run)


def test_an_unlike_stretch_before_the_stop_is_still_reported(run, tmp_path, caplog):
    stop(run)
    part = min(tmp_path.rglob("part-*"))
    tally = read_tally(part)
    write_part(part, pl.read_parquet(part), replace(tally, novel=tally.rows // 5))
    assert run()[0].drift(0.05) is None
    assert "look unlike" in caplog.text
