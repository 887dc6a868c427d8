"""Uploading, answering, reviewing and downloading, through the page's routes."""

import gzip
import sqlite3
from io import BytesIO

import polars as pl
import pytest
import xlsxwriter
from media.conftest import seeing  # noqa: F401

import likelier
from likelier.labelling import Labeller, Task
from likelier.requests import parse_questions
from likelier.workbench import project_routes


def problem(response):
    detail = response.json()["detail"]
    return detail[0]["msg"] if isinstance(detail, list) else detail["message"]


def test_the_table_has_the_answers_of_the_label_command(serve, model, tickets, questions):
    frame = tickets(20).with_columns(pl.Series("note", ["late", None] * 10))
    frame[3, "text"] = None
    client = serve()
    path = client.start(frame, text=["text", "note"], questions=questions)
    client.label(path, 0, "other")
    client.label(path, 0, None, "urgent")
    table = client.table(path)

    labeller = Labeller(model, frame, Task(parse_questions(questions), ["text", "note"]))
    for column in labeller.label(frame)[0]:
        same = pytest.approx(column.to_list(), abs=1e-5)
        assert table[column.name].to_list() == same, column.name
    assert table["team_label"].to_list() == ["other", *[None] * 19]
    assert table["team_final"].to_list() == ["other", *table["team_answer"][1:]]
    assert table["urgent_final"].equals(table["urgent_answer"])


def test_review_takes_the_least_certain_and_every_third_at_random(serve, tickets):
    client = serve()
    path = client.start(tickets(45))
    seen = []
    for _ in range(12):
        seen.append(client.ok("GET", f"{path}/next"))
        counts = client.label(path, seen[-1]["row"], "post")
    assert [row["held"] for row in seen] == [False, False, True] * 4
    assert (counts["teaching"], counts["sample"], counts["held"]) == (8, 4, 15)

    rows = client.ok("GET", f"{path}/rows")["rows"]
    free = sorted(row["answers"]["team"]["probability"] for row in rows if not row["held"])
    assert [max(row["answers"]["team"]["values"]) for row in seen if not row["held"]] == free[:8]


def test_a_row_that_a_person_picked_never_counts_as_random(serve, tickets):
    client = serve()
    path = client.start(tickets(30))
    first = client.ok("GET", f"{path}/next", params={"order": "sample"})["row"]
    for row in set(range(30)) - {first}:
        counts = client.label(path, row, "post")
    quality = {"params": {"question": "team"}}
    assert (counts["reviewed"], counts["sample"]) == (29, 0)
    assert client.ok("GET", f"{path}/quality", **quality)["report"] is None

    assert client.label(path, first, None)["sample"] == 10
    found, sample = client.ok("GET", f"{path}/quality", **quality), client.table(path)
    sample = sample.filter("likelier_sample", pl.col("team_label").is_not_null())
    assert (found["report"]["count"], found["left_out"]) == (9, 1)
    assert found["report"]["accuracy"] == pytest.approx((sample["team_answer"] == "post").mean())
    assert client.ok("GET", f"{path}/next") is None


def test_a_repeated_state_is_offered_once_before_the_rest(serve):
    client = serve()
    path = client.start(pl.DataFrame({"text": ["late parcel", "lost card"] * 15}))
    seen = set()
    for _ in range(2):
        row = client.ok("GET", f"{path}/next", params={"order": "uncertain"})
        client.label(path, row["row"], "post")
        seen.add(row["state"])
    assert seen == {"late parcel", "lost card"}


def test_search_ignores_case_and_takes_any_character(serve):
    client = serve()
    path = client.start(pl.DataFrame({"text": ['Ärger "50%"', "500 late", "a\\b"]}))
    for search, rows in [("ärger", [0]), ('"50%', [0]), ("\\b", [2]), ("' OR 1 --", [])]:
        found = client.ok("GET", f"{path}/rows", params={"search": search})
        assert ([row["row"] for row in found["rows"]], found["total"]) == (rows, len(rows))


def test_a_formula_stays_text_in_the_download(serve):
    client = serve()
    path = client.start(pl.DataFrame({"text": ["=1+1", "late"]}))
    assert client.get(f"{path}/table.csv").text.splitlines()[1].startswith("'=1+1,")


def test_what_the_reader_assumed_is_shown(serve):
    with xlsxwriter.Workbook(file := BytesIO()) as book:
        for name in ("March", "April"):
            book.add_worksheet(name).write_column(0, 0, ["text", "late parcel"])
    sent = {"params": {"name": "Year.XLSX"}, "content": file.getvalue()}
    project = serve().ok("POST", "upload/project", **sent)
    assert project["notices"] == ["Year.XLSX has several sheets. Only 'March' is read."]


def test_a_bad_file_is_named_and_leaves_nothing(serve, monkeypatch, tmp_path):
    monkeypatch.setattr(project_routes, "MAX_ROWS", 5)
    client = serve(max_upload_bytes=1000, max_body_bytes=100)
    for name, content, words in [
        ("a.csv", b"", "a.csv is empty"),
        ("a.csv", b"text,team\n", "a.csv has column names but no rows"),
        ("a.csv", b"text,team\na,b\na,b\nc,d,e\n", "a.csv, row 4 has 3 cells"),
        ("a.xlsx", b"text", "a.xlsx is not a workbook"),
        ("../a.pdf", b"text", "cannot tell the format of ../a.pdf."),
        ("a.csv.gz", gzip.compress(b"text\n" + b"late\n" * 9999), "a.csv.gz has over 5 rows"),
        ("a.csv", b"x" * 1001, "over 1,000 bytes"),
    ]:
        assert words in problem(
            client.post("upload/project", params={"name": name}, content=content)
        )
    assert client.ok("GET", "projects") == []
    assert not (tmp_path / "bench").exists()


def test_a_bad_setup_is_explained_and_can_be_tried_again(serve, tickets, questions):
    client = serve(max_questions=2)
    path = client.upload(tickets(9).with_columns(urgent_final=pl.lit("x"), shot=pl.lit("a.jpg")))
    good = {"text": ["text"], "questions": {"team": questions["team"]}}
    for change, words in [
        ({"text": ["txet"]}, "Did you mean 'text'?"),
        ({"text": ["text", "shot"]}, "'shot' holds pictures"),
        ({"questions": dict.fromkeys("ab", questions["team"])}, "'a' and 'b' ask the same"),
        ({"questions": questions}, "the limit is 2"),
        ({"questions": {"urgent": questions["urgent"]}}, "already has a column 'urgent_final'"),
        ({"labels": {"team": "team"}}, "column 'team'"),
        ({"labels": {"team": "text"}}, "must not read it"),
        ({"model": "absent"}, "No model here"),
    ]:
        assert words in problem(client.post(f"{path}/setup", json=good | change))
    client.ok("POST", f"{path}/setup", json=good)
    assert client.post(f"{path}/setup", json=good).status_code == 409
    wrong = {"question": "team", "option": "biling"}
    assert "Did you mean 'billing'?" in problem(client.post(f"{path}/rows/0/label", json=wrong))
    assert client.get(f"{path}/rows/9").status_code == 404


def test_a_row_past_the_limit_of_tokens_fails_alone(serve):
    client = serve(max_tokens=80)
    path = client.start(pl.DataFrame({"text": ["late", "late " * 90]}))
    table = client.table(path)
    assert client.ok("GET", path)["counts"]["failed"] == 1
    assert table["team_answer"].is_null().to_list() == [False, True]
    assert "the limit is 80" in table["likelier_error"][1]


def test_the_routes_obey_the_key_and_the_origin(serve):
    client, key = serve(keys=("secret",)), {"Authorization": "Bearer secret"}
    page = client.get(client.url)
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert client.get(f"{client.url}/static/main.js").status_code == 200
    assert client.get(f"{client.url}/static/..%2Fpage.py").status_code == 404
    for method, path in [("GET", "server"), ("GET", "projects"), ("POST", "upload/project")]:
        assert client.request(method, path).status_code == 401
        foreign = key | {"Origin": "https://elsewhere.test"}
        assert client.request(method, path, headers=foreign).status_code == 403
    assert client.get("projects", headers=key).json() == []


def test_a_folder_that_cannot_be_used_leaves_the_api_answering(serve, tickets, tmp_path, questions):
    first = serve()
    first.upload(tickets(3))
    second = serve()
    assert "Another server is using" in problem(second.get("projects"))
    first.stop()
    assert len(second.ok("GET", "projects")) == 1
    second.stop()

    connection = sqlite3.connect(tmp_path / "bench" / "workbench.sqlite")
    connection.execute("PRAGMA user_version = 2")
    connection.close()
    third = serve()
    assert "Upgrade Likelier" in problem(third.get("projects"))
    third.ok("POST", f"{third.url}/v1/systemone", json={"state": "late", "questions": questions})


def test_labels_from_a_column_name_the_levels_of_a_scale(serve):
    client, stars = serve(), {"type": "score", "criteria": ["1", "2", "3"]}
    frame = pl.DataFrame({"text": ["good", "bad", "late"], "stars": [2, 1, None]})
    path = client.start(frame, questions={"stars": stars}, labels={"stars": "stars"})
    assert client.table(path)["stars_label"].to_list() == ["1", "0", None]


def test_a_model_that_sees_can_label_if_it_also_reads(serve, seeing, tickets):  # noqa: F811
    tiny = {"device": "cpu", "precision": "fp32"}
    client = serve(*(likelier.load(seeing(family), **tiny) for family in ("qwen", "siglip")))
    assert [own["text"] for own in client.ok("GET", "server")["models"]] == [True, False]
    assert client.table(client.start(tickets(2)))["team_answer"].null_count() == 0


def test_a_transaction_model_says_that_it_cannot_see(serve, history_model):
    client = serve(history_model("fraud"))
    state = client.ok("GET", "customer", params={"model": "fraud", "row": 0})
    url = "data:image/png;base64,AAAA"
    for body in ({"state": state | {"text": url}}, {"state": state, "images": [url]}):
        assert "cannot see" in problem(client.post(f"{client.url}/v1/systemone", json=body))
