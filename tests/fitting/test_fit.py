import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from sklearn.model_selection import cross_val_score

import likelier
from likelier import LikelierError, estimator
from likelier.fitting import api, open_answers, pipeline
from likelier.fitting.labelled import Labelled, duplicates
from likelier.fitting.settings import FitSettings
from likelier.fitting.splits import FOLDS, split_rows
from likelier.heads import FittedHead


def accuracy(model, frame, name):
    answers = [result.answers[name].choice for result in model.decide_many(frame["text"])]
    return np.mean(np.array(answers) == frame[name].to_numpy())


def report(model):
    return json.loads(model.stored.files["report.json"])


def test_learns_several_columns_and_keeps_labels_as_written(fitted, tickets):
    assert accuracy(fitted, tickets(100, seed=1), "team") > 0.9
    assert accuracy(fitted, tickets(100, seed=1), "urgent") > 0.8
    result = fitted.decide("refund money bill urgent urgent")
    assert list(result.probabilities["team"]) == ["Billing", "Cards", "Post"]
    assert list(result.probabilities["urgent"]) == ["Yes", "No"]
    assert result.to_dict()["answers"]["urgent"]["noul"] == result.probabilities["urgent"]["Yes"]


def test_a_question_finds_its_head_by_what_it_asks_and_never_by_id(fitted):
    same = likelier.Choice("What is the team?", ["Post", "Billing", "Cards"])
    other = likelier.Choice("What is the team?", ["Post", "Billing"])
    answers = fitted.decide("parcel late", {"renamed": same, "team": other}).answers
    assert (answers["renamed"].head, answers["team"].head) == ("fitted", "open")
    own = fitted.decide("parcel late").probabilities["team"]
    assert answers["renamed"].probabilities == own


def test_a_saved_model_answers_alike_in_another_process_and_folder(fitted, tmp_path):
    fitted.save(tmp_path / "a")
    shutil.move(tmp_path / "a", tmp_path / "b")
    script = (
        "import json, likelier; "
        "model = likelier.load('b', device='cpu', precision='fp32'); "
        "print(json.dumps(model.decide('card lost').probabilities))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    for name, probabilities in fitted.decide("card lost").probabilities.items():
        assert json.loads(printed)[name] == pytest.approx(probabilities, abs=1e-6)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("fitted.safetensors", lambda raw: raw[:-9], "fitted.safetensors has changed"),
        ("fitted.safetensors", None, "fitted.safetensors is missing"),
        ("likelier.json", lambda raw: raw[:50], "likelier.json cannot be read"),
        ("likelier.json", lambda raw: raw.replace(b'"format": 1', b'"format": 2'), "Upgrade"),
        ("likelier.json", lambda raw: raw.replace(b"pooled-windows-1", b"x"), "layout"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused_by_name(fitted, tmp_path, file, change, message):
    fitted.save(tmp_path / "model")
    path = tmp_path / "model" / file
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(LikelierError, match=message) as refusal:
        likelier.load(tmp_path / "model")
    assert str(tmp_path / "model") in str(refusal.value)


def test_saving_never_overwrites(fitted, tmp_path):
    (tmp_path / "keep.txt").write_text("mine")
    with pytest.raises(LikelierError, match="not empty"):
        fitted.save(tmp_path)


def test_untidy_labels_are_merged_skipped_and_survived(fit, tickets, caplog):
    frame = tickets(60)
    teams = frame["team"].to_list()
    teams[:4] = [" billing ", "BILLING", None, "Legal"]
    model = fit(frame.with_columns(team=pl.Series(teams)), label=["team", "urgent"], head="fitted")
    assert model.questions["team"].options == ("Billing", "Cards", "Legal", "Post")
    assert "read 'BILLING', 'billing' as 'Billing'" in caplog.text
    counts = {name: figures["count"] for name, figures in report(model)["by_question"].items()}
    assert counts == {"team": 58, "urgent": 60}  # Legal's only row cannot test its own class.


def test_spellings_of_yes_and_no_are_merged(fit, tickets, caplog):
    urgent = pl.Series(["Yes", "No", "Yes", "No", "y", "FALSE"] * 3)
    model = fit(tickets(18).with_columns(urgent=urgent), label="urgent", head="fitted")
    assert model.questions["urgent"].options == ("Yes", "No")
    assert report(model)["majority_accuracy"] == 0.5
    assert "read 'y' as 'Yes'" in caplog.text


def test_a_pandas_frame_may_have_numbered_columns(fit, tickets):
    frame = pd.DataFrame(tickets(20).select("text", "team").rows())
    assert fit(frame, text=0, label=1, head="fitted").questions["1"].options[0] == "Billing"


def test_labelled_states_come_from_a_file_or_a_list(fit, tickets, cli, tmp_path):
    asked = {
        "team": likelier.Choice("which team", ["Post", "Cards", "Billing"]).to_dict(),
        "urgent": likelier.Noul("is it urgent").to_dict(),
    }
    rows = [
        {"state": text, "questions": asked, "labels": {"team": team, "urgent": urgent}}
        for _, text, team, urgent in tickets(40).rows()
    ]
    path = tmp_path / "states.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    model, other = (fit(data, label="team", head="fitted") for data in (path, rows))
    assert list(model.questions) == ["team"]
    assert model.decide("card").probabilities == other.decide("card").probabilities
    with pytest.raises(LikelierError, match="Did you mean 'team'"):
        fit(path, label="taem")

    # Labelling such a file reads the states, and not the labels beside them.
    model.save(tmp_path / "model")
    flags = "--model", tmp_path / "model", "--precision", "fp32", "--out", tmp_path / "o.parquet"
    assert cli("label", path, *flags).status == 0
    expected = model.decide(rows[0]["state"]).probabilities["team"]["Post"]
    found = pl.read_parquet(tmp_path / "o.parquet")["team_p_Post"][0]
    assert found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "taem"}, "Did you mean 'team'"),
        ({}, "cannot tell which column is the label"),
        ({"label": "team", "text": "team"}, "both text and label"),
        ({"label": "team", "max_eror": 0.1}, "max_eror"),
        ({"label": "team", "max_error": 2}, "max_error"),
        ({"label": "team", "per_class": True}, "needs --max-error"),
        ({"label": "team", "weight": "text"}, "text"),
        ({"label": "team", "weight": "zero"}, "every weight"),
        ({"questions": {"team": likelier.Choice("?", ["Post", "Cards"])}}, "row .*'Billing'"),
        ({"questions": {"new": likelier.Noul("good?")}, "max_error": 0.1}, "needs real ones"),
    ],
)
def test_mistakes_are_named(fit, tickets, options, message):
    with pytest.raises(LikelierError, match=message):
        fit(tickets(20).with_columns(zero=0), **options)


def test_one_example_of_each_class_leaves_the_question_with_the_open_head(fit):
    model = fit(pl.DataFrame({"text": ["refund", "parcel"], "label": ["billing", "shipping"]}))
    assert model.decide("money back").answers["label"].head == "open"


def test_the_open_head_is_kept_where_it_validates_better(fit, tickets, monkeypatch):
    frame = tickets(40).with_columns(team=pl.Series(["a", "b"] * 20))  # Nothing to learn from.

    def oracle(model, data, names, rows, truncate):
        return [5 * data.targets[name][rows] for name in names], len(rows)

    monkeypatch.setattr(open_answers, "open_logits", oracle)
    model = fit(frame, label="team")
    assert model.decide("card").answers["team"].head == "open"
    assert any("uses the open head" in note for note in report(model)["notes"])


def test_questions_without_labels_are_distilled(fit, tickets, model):
    asked = {"kind": likelier.Choice("which team", ["billing", "shipping", "other"])}
    student = fit(tickets(150).select("text"), questions=asked)
    states = tickets(60, seed=1)["text"]
    taught, learned = (
        np.array([result.answers["kind"].values for result in m.decide_many(states, asked)])
        for m in (model, student)
    )
    assert student.decide("card", asked).answers["kind"].head == "fitted"
    assert np.abs(taught - learned).mean() < 0.1
    assert any("agrees with it on" in note for note in report(student)["notes"])


def test_an_error_bound_is_certified_on_rows_that_nothing_else_touched(fit, tickets, monkeypatch):
    frame = tickets(500).unique("text", maintain_order=True)
    splits = []
    monkeypatch.setattr(
        pipeline, "split_rows", lambda *a, **k: splits.append(split_rows(*a, **k)) or splits[0]
    )
    model = fit(frame, label="team", max_error=0.1)
    answer = model.decide("refund money bill twice bill please please please").to_dict()
    assert answer["answers"]["team"]["x_review"] is False
    assert answer["answers"]["team"]["x_plausible"] == ["Billing"]

    # Wrong labels on those rows must void the bound, and must leave the probabilities alone.
    wrong = pl.int_range(pl.len()).is_in(splits[0].certifying.tolist()) & (pl.col("team") != "Post")
    spoiled = frame.with_columns(team=pl.when(wrong).then(pl.lit("Post")).otherwise("team"))
    other = fit(spoiled, label="team", max_error=0.1).decide("card lost").answers["team"]
    assert other.review
    assert other.values == model.decide("card lost").answers["team"].values


def test_too_few_rows_promise_nothing_and_say_how_many_are_needed(fit, tickets, caplog):
    model = fit(tickets(60), label="team", max_error=0.01, head="fitted")
    assert model.decide("refund money").answers["team"].review is True
    assert "needs about" in " ".join(report(model)["notes"])
    assert "'team' could not get its error bound" in caplog.text


def test_the_open_head_gets_a_bound_with_no_training(fit, tickets):
    model = fit(tickets(60), label="team", head="open", max_error=0.2, per_class=True)
    answer = model.decide("refund").answers["team"]
    assert (answer.head, answer.calibrated, answer.review) == ("open", True, True)


def test_unfamiliar_states_are_flagged(fitted, tickets):
    def share(states):
        return np.mean([result.novel for result in fitted.decide_many(states)])

    assert share(tickets(100, seed=2)["text"]) < 0.2
    assert share([f"what is the answer to question {n}" for n in range(20)]) > 0.8


@pytest.mark.parametrize("family", ["bert", "mpnet"])
def test_lora_is_merged_into_the_saved_model(fit, tickets, trunk, family):
    loop = {"steps": 25, "learning_rate": 0.01}
    model = fit(
        tickets(120), label="team", lora=True, head="fitted", trunk=trunk(family), loop=loop
    )
    assert b"lora_B" in model.stored.files["fitted.safetensors"]
    assert accuracy(model, tickets(60, seed=1), "team") > 0.85


def test_weights_move_the_probabilities(fit):
    texts = [f"card lost {n // 2}" for n in range(80)]
    frame = pl.DataFrame({"text": texts, "label": ["a", "b"] * 40, "w": [9, 1] * 40})
    model = fit(frame, weight="w", head="fitted")
    assert model.decide("card lost 7").probabilities["label"]["a"] == pytest.approx(0.9, abs=0.05)


def rows_of(states, groups=None, times=None):
    targets = {"q": np.eye(2)[np.arange(len(states)) % 2]}
    groupings = [duplicates(states), groups or [None] * len(states)]
    return Labelled(states, {}, targets, np.ones(len(states)), groupings, str, times)


def test_duplicates_and_groups_stay_on_one_side():
    states = [f"Text  {n // 2}" if n % 2 else f"text {n // 2}" for n in range(400)]
    groups = [f"g{(n + 1) // 2}" if n % 8 in (1, 2) else None for n in range(400)]
    split = split_rows(rows_of(states, groups), max_error=0.1, seed=0)
    side = np.full(400, FOLDS)
    side[split.learning] = split.folds
    assert (side[::2] == side[1::2]).all()
    assert (side[::8] == side[3::8]).all()
    assert set(side) == set(range(FOLDS + 1))


def test_objects_that_differ_only_in_spacing_or_order_are_duplicates():
    first = {"subject": "Café", "body": ["late parcel"]}
    same = {"body": [" Late\nparcel"], "subject": "Cafe\u0301 "}
    keys = duplicates([first, same, first | {"subject": "Tea"}])
    assert keys[0] == keys[1] != keys[2]


def read(data, asked=None, **settings):
    return api._read(data, asked, FitSettings(**settings))


def json_lines(folder, records):
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
    return folder / "rows.jsonl"


def test_a_blank_group_joins_no_rows():
    frame = pl.DataFrame({"text": ["a", "b"], "label": ["x", "y"], "who": ["", " "]})
    assert split_rows(read(frame, group="who"), None, 0).groups.tolist() == [0, 1]


def test_nested_json_is_fitted_as_the_state_that_label_reads(tmp_path):
    states = [{"parcel": ["late"]}, "refund"]
    records = [
        {"text": state, "n": 1, "team": team, "tags": [team]}
        for state, team in zip(states, "ab", strict=True)
    ]
    path = json_lines(tmp_path, records)
    assert read(path, label="team").states == states
    assert read(path, label="team", text=["text", "n"]).states[0] == {"text": states[0], "n": 1}
    with pytest.raises(LikelierError, match="'tags' holds lists"):
        read(path, label="tags")


def test_states_marked_for_testing_are_not_learned_from(tmp_path):
    asked = {"questions": {"q": likelier.Noul("good?").to_dict()}, "labels": {"q": "yes"}}
    records = [asked | {"state": str(split), "split": split} for split in ("train", "test", None)]
    assert read(json_lines(tmp_path, records)).states == ["train", "None"]


@pytest.mark.parametrize(
    ("ids", "columns"),
    [
        (["urgent"], {"spam": "spam", "urgent": "urgent"}),
        (["urgent", "new"], {"spam": "spam", "urgent": "urgent"}),
        (["junk"], {"junk": "spam"}),
    ],
)
def test_a_question_is_labelled_by_the_column_of_its_name(ids, columns):
    frame = pl.DataFrame({"text": ["a", "b"], "spam": ["yes", "no"], "urgent": ["no", "yes"]})
    asked = {name: likelier.Noul(f"is it {name}") for name in ids}
    assert read(frame, asked, label="spam").label_columns == columns


def test_with_times_the_latest_rows_are_held_out():
    times = np.random.default_rng(0).permutation(200)
    split = split_rows(rows_of(list(map(str, range(200))), times=times), max_error=0.2, seed=0)
    train, held = split.turn(0)
    assert (
        times[train].max() < times[held].min() < times[held].max() < times[split.certifying].min()
    )


@pytest.mark.parametrize(
    ("counts", "hidden", "shared", "parameters"),
    [([3] * 4, 512, True, 530_956), ([5, 4], 256, False, 527_113), ([3], None, False, 3075)],
)
def test_heads_have_the_published_sizes(counts, hidden, shared, parameters):
    head = FittedHead(1024, counts, hidden, shared)
    assert sum(parameter.numel() for parameter in head.parameters()) == parameters
    assert [table.shape[1] for table in head(torch.zeros(2, 1024))] == counts


def test_the_estimator_works_in_cross_val_score(trunk, tickets):
    frame = tickets(90).to_dict(as_series=False)
    classifier = likelier.Classifier(trunk=str(trunk("bert")))
    labels = [len(team) for team in frame["team"]]
    scores = cross_val_score(classifier, frame["text"], labels, cv=2, scoring="roc_auc_ovr")
    assert scores.min() > 0.9


def test_the_estimator_does_not_read_a_pandas_index():
    frame = pd.DataFrame({"text": ["a", "b"], 0: [1, 2]}, pd.Index([7, 8], name="id"))
    assert estimator._states(frame[["text"]]) == ["a", "b"]
    assert estimator._states(frame)[0] == {"text": "a", "0": 1}


@pytest.mark.parametrize("weights", [[0, 0], [1, -1], [1, np.nan]])
def test_the_estimator_refuses_weights_that_would_drop_labels(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        likelier.Classifier().fit(["a", "b"], [0, 1], weights)


def test_fit_label_and_eval_from_the_shell(cli, trunk, tickets, tmp_path):
    clean = tickets(80).rename({"text": "Message"}).write_csv(separator=";")
    table = tmp_path / "tickets.csv"
    table.write_text("Export of März\n\n" + clean + ";;;\n", encoding="utf-8-sig")
    config = {
        "data": str(table),
        "out": str(tmp_path / "model"),
        "fit": {"label": "TEAM", "trunk": str(trunk("bert")), "head": "fitted", "hidden": 0},
        "loop": {"steps": 60, "learning_rate": 0.03},
    }
    (tmp_path / "fit.json").write_text(json.dumps(config))
    assert "team: accuracy" in cli("train", tmp_path / "fit.json").out
    scored = json.loads(cli("eval", table, "--model", tmp_path / "model", "--json").out)
    assert scored["accuracy"] > 0.9
    assert (
        cli("label", table, "--model", tmp_path / "model", "--out", tmp_path / "o.csv").status == 0
    )
    assert pl.read_csv(tmp_path / "o.csv", infer_schema=False, separator=";", n_rows=1).height == 1

    again = cli("fit", table, "--label", "team", "--out", tmp_path / "model")
    assert (again.status, "not empty" in again.err) == (2, True)


def test_two_questions_that_ask_the_same_are_refused(fit, tickets):
    asked = dict.fromkeys(["urgent", "late"], likelier.Noul("urgent"))
    with pytest.raises(LikelierError, match="'urgent' and 'late' ask the same"):
        fit(tickets(20).with_columns(late=pl.col("urgent").reverse()), questions=asked)
    with pytest.raises(LikelierError, match="'urgent' and 'late' ask the same"):
        fit([{"state": "help", "questions": asked, "labels": {"urgent": True, "late": False}}])


def test_a_list_of_labelled_states_may_hold_question_objects(fit, tickets):
    asked = {"urgent": likelier.Noul("urgent")}
    rows = tickets(40).select("text", "urgent").rows()
    states = [
        {"state": text, "questions": asked, "labels": {"urgent": is_so}} for text, is_so in rows
    ]
    assert fit(states, head="fitted").questions == asked
