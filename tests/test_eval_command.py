import json
import math

import pytest

from likelier.data.reading import read_examples
from likelier.evaluation.predict import predict

STATES = ["money back", "is it bad", "urgent shipping", "other team", "low", "high"]


@pytest.fixture
def rows(questions):
    return [
        {
            "state": state,
            "questions": questions,
            "labels": {"team": "billing", "urgent": n % 2 == 0, "mood": n % 3},
            "source": "early" if n < 3 else "late",
        }
        for n, state in enumerate(STATES)
    ]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def data(tmp_path, rows):
    return write(tmp_path / "test.jsonl", rows)


def test_predictions_are_the_models_own_answers(model, data, questions):
    predictions = predict(model, read_examples(data))
    assert [p.group for p in predictions] == [n for n in range(6) for _ in range(3)]
    for p in predictions:
        alone = model.decide(STATES[p.group], questions).probabilities[p.question_id]
        assert dict(zip(p.options, p.probabilities, strict=True)) == pytest.approx(alone, abs=1e-5)


def test_the_json_scores_the_answers(cli, trunk, model, data):
    run = cli("eval", data.parent, "--model", trunk("deberta"), "--json", "--precision", "fp32")
    report, predictions = json.loads(run.out), predict(model, read_examples(data))
    losses = [-math.log(p.probabilities[p.target.index(1)]) for p in predictions]
    assert (run.status, report["count"]) == (0, 18)
    assert report["loss"] == pytest.approx(sum(losses) / 18, abs=1e-4)
    assert {"accuracy", "ece"} <= report.keys()


def test_a_limit_draws_from_the_whole_file(cli, trunk, data):
    report = json.loads(cli("eval", data, "--model", trunk("deberta"), "--json", "--limit", 3).out)
    assert (report["count"], list(report["by_source"])) == (9, ["early", "late"])


def test_two_models_are_compared_in_the_terminal_and_the_page(cli, trunk, data, tmp_path):
    page = tmp_path / "report.html"
    run = cli(
        "eval", data, "--model", trunk("deberta"), "--against", trunk("llama"), "--html", page
    )
    assert "deberta against llama" in run.out
    assert "deberta against llama" in page.read_text(encoding="utf-8")


def test_a_state_that_cannot_be_answered_is_named(cli, trunk, tmp_path, rows):
    (tmp_path / "a.png").touch()
    rows[4]["state"] = {"image": "a.png"}
    run = cli("eval", write(tmp_path / "a.jsonl", rows), "--model", trunk("deberta"))
    assert run.status == 2
    assert "a.jsonl, labelled row 5" in run.err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\nhello,x\n", "fitted on a table"),
        ("a.jsonl", "{broken\n", "line 1: not valid JSON"),
        ("a.jsonl", None, "cannot be read"),
    ],
)
def test_data_that_cannot_be_scored_is_explained(cli, trunk, tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_text(content)
    run = cli("eval", tmp_path / name, "--model", trunk("deberta"))
    assert run.status == 2
    assert message in run.err


def test_the_page_never_replaces_the_data(cli, data):
    assert "the data itself" in cli("eval", data, "--html", data).err
