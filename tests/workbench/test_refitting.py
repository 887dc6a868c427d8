"""Fitting in the background, and using the result."""

import json
import zipfile
from io import BytesIO
from threading import Event

import polars as pl
import pytest

import likelier
from likelier.progress import progress_bar
from likelier.workbench import refitting

LABELLED = {"labels": {"team": "team"}}


def test_a_fit_is_measured_on_the_sample_and_served_without_a_restart(
    serve, tickets, tmp_path, monkeypatch
):
    taught, run_fit = [], refitting.run_fit
    monkeypatch.setattr(refitting, "run_fit", lambda d, *r: taught.append(d) or run_fit(d, *r))
    client = serve()
    path = client.start(tickets(150), **LABELLED)
    before = client.table(path)
    client.ok("POST", f"{path}/fitting", json={"max_error": 0.2})
    ((outcome,),) = (fit["outcomes"] for fit in client.settled(path)["fits"])
    assert taught[0].states == before.filter(~pl.col("likelier_sample"))["text"].to_list()

    name = client.ok("POST", f"{path}/model", json={"fit": 1})["model"]
    client.settled(path)
    after, accuracy = client.table(path), outcome["comparison"]["overall"]["accuracy"]
    for table, side in ((before, "second"), (after, "first")):
        sample = table.filter("likelier_sample")
        assert accuracy[side] == pytest.approx((sample["team_answer"] == sample["team"]).mean())
    assert accuracy["first"] > 0.8 > accuracy["second"]
    (gate,) = outcome["bound"]["gates"]
    passed = sample.filter(~pl.col("team_review"))
    assert (gate["rows"], gate["passed"]) == (50, len(passed))
    assert gate["errors"] == (passed["team_answer"] != passed["team"]).sum()

    zipfile.ZipFile(BytesIO(client.get(f"{path}/fits/1.zip").content)).extractall(tmp_path)
    folder = tmp_path / "tickets-fit-1"
    report = json.loads((folder / "report.json").read_text())
    assert (report["count"], report["accuracy"]) == (50, pytest.approx(accuracy["first"]))
    expected = likelier.load(folder, device="cpu").decide("lost card").to_dict()["answers"]

    client.stop()
    client, request = serve(), {"model": name, "state": "lost card"}
    assert client.ok("POST", f"{client.url}/v1/systemone", json=request)["answers"] == expected
    client.ok("DELETE", path)
    assert client.post(f"{client.url}/v1/systemone", json=request).status_code == 404
    assert not list((tmp_path / "bench" / "projects").iterdir())


def test_with_no_sample_nothing_is_claimed(serve, tickets):
    client, frame = serve(), tickets(24)
    path = client.start(frame)
    assert "a fit needs 10" in client.post(f"{path}/fitting", json={}).text
    for row in client.ok("GET", f"{path}/rows")["rows"]:
        if not row["held"]:
            client.label(path, row["row"], frame["team"][row["row"]])
    client.ok("POST", f"{path}/fitting", json={"max_error": 0.2})
    (outcome,) = client.settled(path)["fits"][0]["outcomes"]
    assert (outcome["learned_from"], outcome["comparison"]) == (16, None)
    assert "nothing is promised" in outcome["promise"]
    names = zipfile.ZipFile(BytesIO(client.get(f"{path}/fits/1.zip").content)).namelist()
    assert not [name for name in names if "report" in name]


def test_a_fit_leaves_the_api_answering_and_can_be_cancelled(
    serve, tickets, questions, monkeypatch
):
    started = Event()

    def endless(*_):
        with progress_bar("Reading", 2) as advance:
            while True:
                advance(count=0)
                started.set()
                Event().wait(0.01)

    monkeypatch.setattr(refitting, "run_fit", endless)
    client = serve()
    path = client.start(tickets(18), **LABELLED)
    client.ok("POST", f"{path}/fitting", json={})
    assert started.wait(60)
    assert client.ok("GET", path)["fitting"]["title"] == "Reading"
    client.ok("POST", f"{client.url}/v1/systemone", json={"state": "late", "questions": questions})
    assert client.post(f"{path}/model", json={}).status_code == 409
    status = client.ok("DELETE", f"{path}/fitting")
    assert (status["fitting"]["running"], status["fitting"]["error"]) == (False, None)
    assert status["fits"] == []


def test_paused_answering_goes_on_where_it_stopped(serve, tickets, questions):
    client = serve()
    path = client.upload(tickets(40))
    busy = client.bench.tasks
    release = Event()

    def occupy(task):
        with task.turn():
            release.wait(60)

    busy.start(0, "fitting", occupy)
    client.ok("POST", f"{path}/setup", json={"text": ["text"], "questions": questions})
    assert client.ok("DELETE", f"{path}/answering")["counts"]["answered"] == 0
    assert set(client.table(path)["likelier_error"]) == {"Not answered yet."}
    release.set()
    client.ok("POST", f"{path}/answering")
    assert client.settled(path)["counts"]["answered"] == 40
