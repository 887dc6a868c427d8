import json

import polars as pl
import pytest

import likelier
from likelier.columns import TextColumns
from likelier.labelling import Labeller, Tally, Task
from likelier.tables import as_numbers, read_table, write_table

ADDED = ["team_answer", "team_p_billing", "team_p_shipping", "team_p_other", "team_review"]


@pytest.fixture
def label(cli, tmp_path):
    """Saves a table, labels it, and adds the output to the command's result as `frame`."""

    def run(table, *flags, source="in.csv", out="out.parquet"):
        if isinstance(table, str):
            (tmp_path / source).write_text(table)
        else:
            write_table(table, tmp_path / source)
        result = cli("label", tmp_path / source, "--out", tmp_path / out, *flags)
        result.frame = read_table(tmp_path / out) if result.status == 0 else None
        return result

    return run


def test_open_questions_get_the_answers_of_decide(
    label, model, trunk, questions, tickets, tmp_path
):
    (tmp_path / "q.json").write_text(json.dumps(questions))
    flags = ["--model", trunk("deberta"), "--precision", "fp32", "--questions", tmp_path / "q.json"]
    frame = label(tickets(5), *flags, "--text", "Message").frame
    assert frame.columns[:7] == ["id", "message", *ADDED]
    for row in frame.iter_rows(named=True):
        for name, answer in model.decide(row["message"], questions).answers.items():
            assert (row[f"{name}_answer"], row[f"{name}_review"]) == (answer.choice, None)
            for option, probability in answer.probabilities.items():
                assert row[f"{name}_p_{option}"] == pytest.approx(probability, abs=1e-4)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "jsonl", "parquet"])
def test_a_fitted_model_needs_no_flags_and_rows_are_kept(label, fitted, tickets, suffix):
    table = tickets(30)
    result = label(table, "--model", fitted, source=f"in.{suffix}", out=f"out.{suffix}")
    assert result.frame.columns == ["id", "message", *ADDED, "likelier_error"]
    assert result.frame.select("id", "message").equals(table)
    answers = [r.answers["team"] for r in likelier.load(fitted).decide_many(table["message"])]
    assert as_numbers(result.frame["team_p_other"]).to_list() == pytest.approx(
        [answer.values[2] for answer in answers], abs=1e-5
    )
    reviews = [str(answer.review).lower() for answer in answers]
    assert result.frame["team_review"].cast(pl.String).to_list() == reviews
    assert f"Answered 30 of 30 rows, {reviews.count('true')} of them marked" in result.err
    assert "unlike" not in result.err


def test_a_row_that_cannot_be_answered_gets_an_error_cell(label, fitted):
    table = f"Tickets\n\nid,message\n1,late\n2,\n3,{'late ' * 40_000}\n4,=refund\n"
    result = label(table, "--model", fitted, out="out.csv")
    frame = result.frame
    assert frame["team_answer"].is_null().to_list() == [False, True, True, False]
    assert frame["team_review"][1:3].to_list() == ["true", "true"]
    assert "tokens long" in frame["likelier_error"][2]
    assert frame["message"][3] == "'=refund"
    assert "Could not answer 2 rows" in result.err
    assert "in.csv, row 5: There is nothing to read" in result.err
    assert "Cut the end of 1 row" in label(table, "--model", fitted, "--truncate").err


def test_an_unreadable_cell_fails_only_its_own_row(fitted, tickets, monkeypatch):
    def states(self, frame, context):
        return as_numbers(frame["message"]).to_list()

    monkeypatch.setattr(TextColumns, "states", states)
    table = pl.DataFrame({"message": ["1", "2", "three", "4", "5"]})
    frame, tally = Labeller(likelier.load(fitted), table, Task()).label(table)
    assert frame["team_answer"].is_null().to_list() == [False, False, True, False, False]
    assert (tally.failed, tally.first_failure[0]) == (1, 2)
    assert "'three'" in frame["likelier_error"][2]


@pytest.mark.parametrize(("table", "rows"), [("id,message\n", 0), ("id,message\n1,\n", 1)])
def test_a_table_with_nothing_to_answer(label, fitted, table, rows):
    assert label(table, "--model", fitted).frame.shape == (rows, 8)


def test_the_columns_that_make_the_state(model, make_fitted, questions):
    def states(model, table, **task):
        labeller = Labeller(model, pl.DataFrame(table), Task(**task))
        return labeller._states(labeller.table.read())

    asked = {"urgent": likelier.Noul("is it urgent")}
    assert states(model, {"id": [1], "Text": ["a"]}, questions=asked) == ["a"]
    assert states(model, {"id": [1], "note": ["a"]}, questions=asked) == [{"id": 1, "note": "a"}]
    fitted = likelier.load(make_fitted(columns=("subject", "body")))
    table = {"Body": ["b"], "Subject": ["s"], "title": ["t"]}
    assert states(fitted, table) == [{"subject": "s", "body": "b"}]
    assert states(fitted, table, text=["body", "subject"]) == [{"subject": "s", "body": "b"}]
    assert states(fitted, table, text=["title", "body"]) == [{"subject": "t", "body": "b"}]


def test_nested_json_is_a_state_and_comes_back_nested(label, fitted, tmp_path):
    records = [{"message": {"parcel": ["late"]}}, {"message": "refund"}]
    label("\n".join(map(json.dumps, records)), "--model", fitted, source="a.jsonl", out="b.jsonl")
    written = map(json.loads, (tmp_path / "b.jsonl").read_text().splitlines())
    for record, row in zip(records, written, strict=True):
        expected = likelier.load(fitted).decide(record["message"]).probabilities["team"]["other"]
        assert row["message"] == record["message"]
        assert row["team_p_other"] == pytest.approx(expected, abs=1e-5)


def test_rows_unlike_the_calibration_data_bring_one_warning(label, make_fitted, tickets):
    result = label(tickets(30), "--model", make_fitted(novel_from=0.5))
    assert result.err.count("100% of 30 rows look unlike the data") == 1


@pytest.mark.parametrize(
    ("rows", "novel", "warns"), [(3, 1, False), (10**6, 70_000, False), (200, 40, True)]
)
def test_drift_must_be_both_large_and_beyond_chance(rows, novel, warns):
    assert bool(Tally(rows=rows, compared=rows, novel=novel).drift(0.05)) == warns


@pytest.mark.parametrize(
    ("table", "flags", "out", "message"),
    [
        ("message,team_answer\na,b\n", [], "out.csv", "already has a column 'team_answer'"),
        ("message\na\n", [], "in.csv", "is an input"),
        ("message\na\n", [], "out.doc", "which format"),
        ("id,mesage\n1,a\n", [], "out.csv", "Did you mean 'mesage'?"),
        ("message\na\n", ["--events", "e.csv"], "out.csv", "Drop --events"),
        ("message\na\n", ["--ask", "Is it late?"], "out.csv", "only the questions"),
        ("message\na\n", ["--ask", "a=A? [x, answer]", "--ask", "a_p=B?"], "o.csv", "both write"),
        ("id,message\n1,a\n2,b,c\n3,d\n", [], "out.csv", "row 3 has 3 cells"),
        ("message\na\n", ["--ray", "local"], "out", "--ray reads Parquet"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(label, fitted, tmp_path, table, flags, out, message):
    result = label(table, "--model", fitted, *flags, out=out)
    assert result.status == 2
    assert message in result.err
    assert [path.read_text() for path in tmp_path.iterdir()] == [table]
