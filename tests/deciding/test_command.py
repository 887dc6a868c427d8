import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

TICKET = Path(__file__).parents[2] / "examples" / "ticket.yaml"


@pytest.fixture
def decide(cli, trunk, tmp_path, monkeypatch, questions):
    monkeypatch.chdir(tmp_path)
    Path("request.json").write_text(json.dumps({"state": "late", "questions": questions}))
    flags = ["--model", trunk("deberta"), "--device=cpu", "--precision=fp32"]
    return lambda *arguments: cli("decide", *flags, *arguments)


def test_a_file_standard_input_and_flags_give_the_librarys_json(
    decide, model, questions, monkeypatch
):
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BytesIO(Path("request.json").read_bytes()))
    )
    expected = model.decide("late", questions).to_dict()["answers"]
    for arguments in (["request.json"], ["-"], ["--state", "late", "--questions", "request.json"]):
        answers = json.loads(decide(*arguments).out)["answers"]
        assert answers["team"]["probabilities"] == pytest.approx(expected["team"]["probabilities"])
    answers = json.loads(decide("--state", "late", "--ask", "is it urgent").out)["answers"]
    assert answers["q1"]["noul"] == pytest.approx(expected["urgent"]["noul"], abs=1e-4)


def test_a_terminal_gets_bars_unless_json_is_asked_for(decide, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = decide("--state", "late", "--ask", "[red]\x1b[2J [billing, other]").out
    assert all(part in shown for part in ("█", "billing", "%", "[red]\\x1b[2J", "not calibrated"))
    assert json.loads(decide("request.json", "--json").out)["usage"]["input_tokens"] > 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Give either a request file"),
        (["absent.json"], "Cannot read absent.json"),
        (["."], "Cannot read ."),
        (["bad.yaml"], "bad.yaml: questions.q.type: 'rank' is not supported"),
        (["request.json", "--ask", "x"], "the request has its own"),
        (["--state", "x"], "questions: missing"),
        (["--state", "x", "--ask", "team=x [a]"], "questions.team.choices: give 2 to 255"),
        (["request.json", "--model", "./absent"], "./absent is not a folder"),
        (["request.json", "--model", "."], "it is not a model"),
        (["request.json", "--device", "abacus"], "no device 'abacus'"),
        (["request.json", "--precision", "fp64"], "Unknown precision 'fp64'"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(decide, arguments, words):
    Path("bad.yaml").write_text("state: x\nquestions: {q: {type: rank}}")
    run = decide(*arguments)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert words in run.err


def test_importing_and_asking_for_help_do_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "likelier", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "decide" in run.stdout
    assert imported & {"likelier", "torch", "transformers", "polars"} == {"likelier"}


def test_no_network_and_no_cached_model_says_what_to_do(tmp_path):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    offline = kept | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "likelier", "decide", TICKET]
    run = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert "run `hf download MoritzLaurer/deberta-v3-base-zeroshot-v2.0 --revision" in run.stderr


@pytest.mark.pretrained
def test_the_demo_is_answered_rightly(cli):
    team, refund, mood = json.loads(cli("decide", TICKET).out)["answers"].values()
    assert (team["choice"], team["x_calibrated"]) == ("billing", True)
    assert refund["noul"] > 0.5
    assert mood["score"] > 0.5
