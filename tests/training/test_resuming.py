import os
import signal
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from likelier.errors import LikelierError
from likelier.progress import listener

EVERYTHING = {"lora": {"rank": 4}, "scorer": True}
LOOP = {"checkpoint_every": 2, "schedule": "cosine", "warmup": 0.3}

KILLED_WHILE_SAVING = """
import os, signal, sys
from likelier.cli import main

saves = iter([False, True])
os.fsync = lambda _: next(saves) and os.kill(os.getpid(), signal.SIGKILL)
main(["train", sys.argv[1]])
"""
STOPPED_AND_RESUMED = """
import contextlib, sys, torch
from likelier.cli import main
from likelier.progress import listener

def stop(title, done, total):
    if done == 4:
        raise InterruptedError

listener.set(stop)
with contextlib.suppress(InterruptedError):
    main(["train", sys.argv[1]])
assert torch.distributed.get_world_size() == 2
listener.set(lambda title, done, total: print("step", done))
main(["train", sys.argv[1], "--resume"])
"""


def weights(folder):
    return (folder / "open.safetensors").read_bytes()


@pytest.fixture
def stopped(cli):
    """Runs a configuration, and stops it after a step."""

    def run(file, step, *flags):
        def stop(title, done, total):
            if done == step:
                raise LikelierError("stopped")

        token = listener.set(stop)
        try:
            assert "Error: stopped" in cli("train", file, *flags).err
        finally:
            listener.reset(token)
        return file

    return run


@pytest.mark.parametrize("step", [1, 3, 6])
@pytest.mark.parametrize("settings", [{}, EVERYTHING], ids=["frozen", "lora"])
def test_a_resumed_run_ends_with_the_same_weights(cli, config, train, stopped, settings, step):
    file = stopped(config("resumed", loop=LOOP, **settings), step)
    assert cli("train", file, "--resume").status == 0
    assert weights(file.with_name("resumed")) == weights(train("whole", loop=LOOP, **settings))


def test_resuming_keeps_the_best_weights_and_the_loss_scale(cli, config, train, stopped, tmp_path):
    loop = LOOP | {"precision": "fp16", "keep_best": True, "validate_every": 1, "learning_rate": 1}
    settings = {"loop": loop, "data": {"validation": str(tmp_path / "train.jsonl")}}
    file = stopped(stopped(config("resumed", **settings), 3), 5, "--resume")
    assert cli("train", file, "--resume").status == 0
    assert weights(tmp_path / "resumed") == weights(train("whole", **settings))


def test_a_kill_in_the_middle_of_a_checkpoint_loses_nothing(cli, config, train, tmp_path):
    file, folder = config("killed", loop=LOOP), tmp_path / "killed"
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, file])
    assert killed.returncode == -signal.SIGKILL
    assert len(list(folder.iterdir())) == 2
    assert "Add --resume" in cli("train", file).err
    assert cli("train", file, "--resume").status == 0
    assert weights(folder) == weights(train("whole", loop=LOOP))
    assert len(list(folder.iterdir())) == 3


def test_a_failure_after_the_last_step_costs_no_step(cli, config, train, tmp_path, monkeypatch):
    def fail(*_):
        raise LikelierError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr("likelier.training.open_head.model_card", fail)
        assert cli("train", file := config("resumed")).status == 2
    with monkeypatch.context() as patch:
        patch.setattr("likelier.training.open_learner.OpenLearner.loss", fail)
        assert cli("train", file, "--resume").status == 0
    assert weights(tmp_path / "resumed") == weights(train("whole"))


def test_only_the_same_run_is_resumed(cli, config, stopped, rows, write_rows, tmp_path):
    file = stopped(config("run", loop=LOOP), 3)
    other = config("run", loop=LOOP | {"seed": 1})
    assert "a different 'loop.seed'" in cli("train", other, "--resume").err
    write_rows("train.jsonl", rows(24, 9))
    assert "a different 'training data'" in cli("train", file, "--resume").err
    (tmp_path / "run" / "checkpoint.safetensors").write_bytes(b"torn")
    assert "is damaged" in cli("train", file, "--resume").err


@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_a_finished_run_or_another_folder_is_never_written_to(cli, config, train, tmp_path, flags):
    before = weights(train("run"))
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "README.md").write_text("mine")
    for out, words in [("run", "holds a finished run"), ("notes", "is not empty")]:
        run = cli("train", config(out, loop={"seed": 1}), *flags)
        assert run.status == 2
        assert words in run.err
    assert weights(tmp_path / "run") == before
    assert (tmp_path / "notes" / "README.md").read_text() == "mine"


def test_two_processes_resume_and_match_one(config, train, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    command += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    command += [sys.executable, "-c", STOPPED_AND_RESUMED, config("two", loop=LOOP, **EVERYTHING)]
    loopback = {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1), "CUDA_VISIBLE_DEVICES": ""}
    run = subprocess.run(
        command, env=os.environ | loopback, capture_output=True, text=True, timeout=300
    )
    assert run.returncode == 0, run.stderr
    assert (run.stdout.count("step"), run.stderr.count("Saved the model")) == (2 * 4, 1)
    one = train("one", loop=LOOP | {"accumulate": 2}, **EVERYTHING)
    files = [load_file(folder / "open.safetensors") for folder in (tmp_path / "two", one)]
    torch.testing.assert_close(*files, atol=1e-5, rtol=2e-3)  # An adapter is stored in fp16.
