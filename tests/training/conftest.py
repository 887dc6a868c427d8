import json
from itertools import count
from random import Random

import pytest

WORDS = ["the", "a", "my", "card", "please", "help", "twice", "good", "was", "it", "and", "to"]
QUESTIONS = {
    "team": {"type": "choice", "instructions": "which team", "criteria": ["billing", "shipping"]},
    "money": {"type": "noul", "instructions": "is it money"},
    "mood": {"type": "score", "instructions": "how bad", "criteria": ["low", "high", "bad"]},
}


@pytest.fixture
def rows():
    """Labelled states in which one word settles every answer."""

    def make(size, seed, **fields):
        random = Random(seed)
        return [
            {
                "state": " ".join([*random.sample(WORDS, 4), "refund" if money else "parcel"]),
                "questions": QUESTIONS,
                "labels": {"team": ["shipping", "billing"][money], "money": bool(money)}
                | {"mood": 2 * money},
                **fields,
            }
            for money in [0, 1] * (size // 2)
        ]

    return make


@pytest.fixture
def write_rows(tmp_path):
    def write(name, rows):
        (path := tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return str(path)

    return write


@pytest.fixture
def config(tmp_path, trunk, rows, write_rows):
    """config("run") is the settings file of a short run into tmp_path / "run"."""
    files, numbers = {"train": write_rows("train.jsonl", rows(24, 0))}, count()

    def write(out, family="deberta", data=(), loop=(), **settings):
        fields = {
            "out": str(tmp_path / out),
            "trunk": str(trunk(family)),
            "device": "cpu",
            "data": files | dict(data),
            "loop": {"steps": 6, "batch_size": 6, "learning_rate": 3e-3, "precision": "fp32"}
            | dict(loop),
        }
        (path := tmp_path / f"config-{next(numbers)}.json").write_text(
            json.dumps(fields | settings)
        )
        return path

    return write


@pytest.fixture
def train(cli, config, tmp_path):
    """Runs `config`'s settings to their end, and gives the folder."""

    def run(out, *arguments, **settings):
        done = cli("train", config(out, *arguments, **settings))
        assert done.status == 0, done.err
        return tmp_path / out

    return run
