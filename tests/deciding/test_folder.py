import json
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import save

import likelier
from likelier import LikelierError, Model
from likelier.calibration import OpenCalibration
from likelier.folder import OPEN_WEIGHTS, Stored
from likelier.heads import Scorer


@pytest.fixture
def taught(model):
    torch.manual_seed(0)
    weights = save({f"scorer.{name}": t for name, t in Scorer(32).state_dict().items()})
    changes = {"scorer": True, "calibration": OpenCalibration(temperatures={"all": 0.5})}
    manifest = model.stored.manifest
    manifest = manifest.model_copy(update={"open": manifest.open.model_copy(update=changes)})
    return Model(Stored(manifest, {OPEN_WEIGHTS: weights}), model.hardware)


@pytest.fixture
def folder(taught, tmp_path):
    taught.save(tmp_path / "model")
    return tmp_path / "model"


def test_a_moved_folder_answers_alike_in_another_process(taught, folder, questions, tmp_path):
    assert {file.name for file in folder.iterdir()} == {"likelier.json", OPEN_WEIGHTS, "README.md"}
    folder.rename(tmp_path / "my model")
    command = [sys.executable, "-m", "likelier", "decide", "-", "--model", "my model"]
    request = json.dumps({"state": "late", "questions": questions}).encode()
    out = subprocess.check_output(
        [*command, "--device=cpu", "--precision=fp32"], input=request, cwd=tmp_path
    )
    found = json.loads(out)["answers"]["team"]
    assert found["x_calibrated"]
    expected = taught.decide("late", questions).probabilities["team"]
    assert found["probabilities"] == pytest.approx(expected, abs=1e-6)


def test_saving_never_replaces_anything(taught, folder):
    for taken in (folder, folder / "README.md"):
        with pytest.raises(LikelierError, match="exists and is not empty"):
            taught.save(taken)


def edited(**changes):
    return lambda content: json.dumps(json.loads(content) | changes).encode()


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        (OPEN_WEIGHTS, None, "damaged: open.safetensors is missing"),
        (OPEN_WEIGHTS, lambda content: content[:-4], "damaged: open.safetensors has changed"),
        ("likelier.json", None, "not a model"),
        ("likelier.json", lambda content: content[:-9], "damaged: likelier.json cannot be read"),
        ("likelier.json", lambda _: b"[]", "damaged: likelier.json cannot be read"),
        ("likelier.json", edited(open={"trunk": 1}), "damaged: likelier.json has a bad 'open"),
        ("likelier.json", edited(open=None), "damaged: likelier.json describes no head"),
        ("likelier.json", edited(format=99, novelty=1), "format 99.*Upgrade Likelier"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(folder, name, change, words):
    if change is None:
        (folder / name).unlink()
    else:
        (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(LikelierError, match=words):
        likelier.load(folder)


@pytest.mark.parametrize("family", ["deberta", "llama"])
@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_damaged_trunk_is_refused(trunk, tmp_path, family, name):
    copy = shutil.copytree(trunk(family), tmp_path / "trunk")
    (copy / name).write_bytes((copy / name).read_bytes()[:-40])
    with pytest.raises(LikelierError, match="trunk"):
        likelier.load(copy)


def test_pickled_weights_are_never_loaded(trunk, tmp_path):
    copy = shutil.copytree(trunk("llama"), tmp_path / "trunk")
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(LikelierError, match="pickled weights are never loaded"):
        likelier.load(copy)


def test_a_model_whose_trunk_folder_has_gone_says_so(trunk, tmp_path):
    copy = shutil.copytree(trunk("deberta"), tmp_path / "trunk")
    likelier.load(copy).save(tmp_path / "model")
    shutil.rmtree(copy)
    with pytest.raises(LikelierError, match=r"folder .*trunk is missing"):
        likelier.load(tmp_path / "model")
