import logging
from functools import cache
from types import SimpleNamespace

import pytest

import likelier
from likelier.cli import main


@pytest.fixture(scope="session")
def trunk(tmp_path_factory):
    """trunk("llama") is the folder of a tiny random model of a family in tiny.FAMILIES."""

    @cache
    def folder(family):
        import tiny

        return tiny.save(family, tmp_path_factory.mktemp(family, numbered=False))

    return folder


@pytest.fixture(scope="session")
def model(trunk):
    """A tiny random entailment model: right in its logic, and meaningless in its answers."""
    return likelier.load(trunk("deberta"), device="cpu", precision="fp32")


@pytest.fixture
def questions():
    return {
        "team": {
            "type": "choice",
            "instructions": "which team",
            "criteria": {"billing": "money back", "shipping": None, "other": None},
        },
        "urgent": {"type": "noul", "instructions": "is it urgent"},
        "mood": {"type": "score", "instructions": "how bad", "criteria": ["low", "high", "bad"]},
    }


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and gives its `status`, `out` and `err`."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        logging.getLogger("likelier").handlers.clear()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code or 0, out=out, err=err)

    return run
