import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import likelier
from likelier import LikelierError
from likelier.fitting.histories import teach
from likelier.fitting.histories.rows import rows_for
from likelier.fitting.labelled import Labelled
from likelier.fitting.splits import split_rows
from likelier.simulation.tables import simulate


def report(model):
    return json.loads(model.stored.files["report.json"])


def table(found, title):
    return next(table for table in found["tables"] if table["title"].startswith(title))


@pytest.fixture(scope="module")
def trial():
    """A random trial in which `a` works for a high `x` and `b` for a low one."""
    random = np.random.default_rng(0)
    x, arm = random.random(2500), random.choice(["a", "b"], 2500)
    responded = random.random(2500) < np.where(arm == "a", x, 1 - x)
    return pl.DataFrame({"x": x, "arm": arm, "responded": responded, "worth": 10 + 0 * x})


def test_a_simulation_is_seeded_and_a_larger_one_extends_it():
    small, large = simulate("collections", 3), simulate("collections", 5)
    assert small.labels.equals(large.labels.head(3))
    assert small.events.equals(large.events.head(len(small.events)))
    assert not small.labels.equals(simulate("collections", 3, seed=1).labels)


def test_it_learns_and_reports_beside_boosting(fraud):
    found = report(fraud)
    assert found["by_question"]["type"]["ranking"]["roc_auc"] > 0.9
    rows = table(found, "Beside gradient boosting")["rows"]
    assert [row[1] for row in rows[:4]] == ["model", "network", "boosting", "gain"]
    assert rows[0][2] == pytest.approx(found["by_question"]["stage"]["ranking"]["roc_auc"])
    assert found["notes"][0].startswith("'stage' is answered by")


def test_a_customer_stays_on_one_side(fraud, simulated):
    made = simulated("fraud", 40, 1)
    earlier = made.labels.with_columns(pl.col("as_of") - timedelta(days=1))
    rows = rows_for(fraud, made.labels.vstack(earlier), made.events)
    folds = split_rows(rows, None, 0).folds
    assert (folds[:40] == folds[40:]).all() and len(set(folds)) == 5


def test_the_commands_go_from_nothing_to_scores(cli, tmp_path, trunk, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("simulate", "collections", "--out", "sim", "--customers", 160).status == 0
    flags = ["--treatment", "treatment", "--value", "balance", "--cost", "Settlement=40"]
    flags += ["--time", "as_of", "--window", 4, "--base", trunk("deberta")]
    fitted = cli("fit", "sim", "--surface", "collections", *flags, "--out", "model")
    assert "Personalising" in fitted.out and "not purely random" in fitted.out

    scored = json.loads(cli("eval", "sim", "--model", "model", "--json").out)
    assert {"accuracy", "ece"} <= scored.keys() and scored["count"] == 160
    assert len(table(scored, "Policy value")["rows"]) == 5
    assert table(scored, "The latest period")["rows"]

    cli(
        "label",
        "sim/labels.csv",
        "--events",
        "sim/events.csv",
        "--model",
        "model",
        "--out",
        "o.csv",
    )
    row = pl.read_csv("o.csv").row(0, named=True)
    chances = {
        t: row[f"{t}_p_likely_respond"] for t in ("settlement", "payment_plan", "soft_touch")
    }
    chances["no_offer"] = row["no_offer_p_likely_respond"]
    assert row["dominant_treatment"] == max(chances, key=chances.get)
    chances["settlement"] -= 40 / row["balance"]
    assert row["best_treatment"] == max(chances, key=chances.get)

    decided = json.loads(cli("decide", "sim/request.json", "--model", "model", "--explain").out)
    assert decided["x_headline"]["band"].keys() == chances.keys()
    missing = cli("label", "sim/labels.csv", "--model", "model", "--out", "p.csv")
    assert missing.status == 2 and "--events" in missing.err


def test_a_policy_is_learned_from_features_alone(trial, fit_histories):
    options = {"feature": "x", "treatment": "arm", "time": None, "loop": {"steps": 40}}
    model = fit_histories(trial, **options)
    notes = " ".join(report(model)["notes"])
    assert "Personalising beats" in notes and "taken to be random" in notes
    assert model.decide({"x": 0.9}).headline["dominant_treatment"] == "a"
    limited = model.decide({"features": {"x": 0.9}, "allowed": ["b"]})
    assert limited.headline["dominant_treatment"] == "b"

    chosen = trial.with_columns(arm=pl.when(pl.col("x") > 0.5).then(pl.lit("a")).otherwise("arm"))
    assert "was not random" in " ".join(report(fit_histories(chosen, **options))["notes"])


def test_a_column_called_propensity_is_used_unless_it_is_a_feature(trial, fit_histories):
    log, options = trial.head(60), {"treatment": "arm", "time": "day"}
    log = log.with_columns(day=45_000 + pl.int_range(60))
    stated = log.with_columns(propensity=0.25)
    assert fit_histories(stated, feature="propensity", **options).reader.log.propensity is None
    model = fit_histories(log, feature="x", **options)
    assert rows_for(model, log, None).propensities is None
    assert rows_for(model, stated, None).propensities.tolist() == [0.25] * 60


def test_boosting_alone_shows_no_gain_over_itself(monkeypatch):
    monkeypatch.setattr(teach, "best_share", lambda *_: 1.0)
    targets = {"q": np.eye(2)[np.arange(40) % 2]}
    rows = Labelled([""] * 40, {"q": likelier.Noul("Q?")}, targets, np.ones(40), [], str)
    own = np.random.default_rng(0).normal(size=(40, 2)).astype(np.float32)
    scores = teach._blend(rows, {"q": own}, {"q": np.full_like(own, 0.1)})[2]["q"]
    assert (scores.model == scores.boosted).all()


def test_features_with_no_common_value_are_refused(fit_histories):
    rows = pl.DataFrame({"name": list("abcdefgh"), "y": ["a", "b"] * 4})
    with pytest.raises(LikelierError, match="no value of the column 'name' is in 5 or more rows"):
        fit_histories(rows, feature="name", label="y", time=None)


def test_weights_are_undone_in_the_probabilities(fit_histories, tmp_path):
    rows = pl.DataFrame({"x": np.arange(2500) % 7, "y": ["rare", "usual"] * 1250})
    rows = rows.with_columns(weight=pl.when(pl.col("y") == "rare").then(1).otherwise(9))
    surface = tmp_path / "surface.yaml"
    surface.write_text(
        "questions: {y: {instructions: Y, options: [rare, usual], class_weights: [9, 1]}}"
    )
    model = fit_histories(rows, feature="x", surface=surface, time=None, loop={"steps": 30})
    assert model.decide({"x": 3}).probabilities["y"]["rare"] == pytest.approx(0.1, abs=0.03)


def test_a_note_can_be_the_whole_state_under_an_error_bound(simulated, fit_histories):
    labels = simulated("dispute", 100).labels
    model = fit_histories(labels, surface="dispute", time=None, max_error=0.3)
    answer = model.decide("It was stolen. Please help.", explain=True).answers["dispute"]
    assert {evidence.part for evidence in answer.evidence} == {"It was stolen.", "Please help."}
    assert answer.review is not None


def test_a_table_as_a_spreadsheet_saves_it_reads_the_same(fraud, simulated, values, tmp_path):
    made = simulated("fraud", 40, 1)
    messy = made.events.sort("timestamp", maintain_order=True).with_columns(
        (pl.col("timestamp") + timedelta(hours=1)).dt.strftime("%d/%m/%Y %H:%M:%S +01:00"),
        "€ " + pl.col("amount").cast(pl.String).str.replace(".", ",", literal=True),
    )
    messy.rename({"entity_id": "Entity ID"}).write_csv(tmp_path / "events.csv", separator=";")
    clean, again = (
        values(*fraud.decide_many(likelier.read_histories(fraud, made.labels, events)))
        for events in (made.events, tmp_path / "events.csv")
    )
    assert again == clean


def test_protected_attributes_ids_and_outcomes_are_not_read(simulated, fit_histories):
    made = simulated("fraud", 40, 1)
    events = made.events.with_columns(gender=pl.lit("f"), type=pl.lit("x"))
    labels = made.labels.with_columns(age=30)
    fields = fit_histories(labels, events, label="type").reader.fields
    assert {"gender", "type", "transaction_id"} <= set(fields.unused) and not fields.features
    named = fit_histories(labels, events, label="type", event_feature="gender", feature="age")
    assert [field.name for field in named.reader.fields.events] == ["gender"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"entity_id": pl.col("entity_id") + "x"}, {}, "no id in the column 'entity_id' occurs"),
        ({"as_of": pl.lit("01/02/2026")}, {}, "day could be first or second"),
        ({"as_of": pl.lit("1999-01-01")}, {}, "no row of .* has an event"),
        ({"stage": pl.lit("done")}, {}, "row 1, column 'stage'"),
        ({"stage": None}, {}, "has a label for 'stage'"),
        ({"n": pl.Series([*map(str, range(39)), "l2"])}, {"feature": "n"}, "holds 'l2'"),
        ({}, {"feature": "stage"}, "both an outcome and part of the state"),
        ({}, {"surface": "fruad"}, "Did you mean 'fraud'"),
        ({}, {"label": "stage"}, "the surface has 2 questions"),
        ({}, {"treatment": "type", "label": "stage"}, "needs a surface that has treatments"),
        ({}, {"value": "as_of"}, "help to choose a treatment"),
        ({}, {"window": 0}, "window"),
        ({}, {"timestamp": "when"}, "no column 'when' for --timestamp"),
    ],
)
def test_a_mistake_is_named(simulated, fit_histories, change, options, message):
    made = simulated("fraud", 40, 1)
    with pytest.raises(LikelierError, match=message):
        fit_histories(
            made.labels.with_columns(**change), made.events, **{"surface": "fraud"} | options
        )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"propensity": 0}, {}, "above 0 and at most 1"),
        ({"responded": pl.lit("maybe")}, {}, "column 'responded'"),
        ({"may": pl.lit("a, c")}, {"allowed": "may"}, "row 1, --allowed: 'c' is not a treatment"),
        ({}, {"cost": {"a": 1}}, "--cost needs --value"),
        ({}, {"cost": {"c": 1}, "value": "worth"}, "'c', which is no treatment"),
        ({"worth": None}, {"value": "worth"}, "has no 'worth'"),
    ],
)
def test_a_mistake_in_a_log_is_named(trial, fit_histories, change, options, message):
    with pytest.raises(LikelierError, match=message):
        log = trial.head(50).with_columns(**change)
        fit_histories(log, feature="x", treatment="arm", time=None, **options)


@pytest.mark.parametrize("count", [2, 7])
def test_a_handful_of_rows_still_gives_a_model(simulated, fit_histories, count):
    made = simulated("fraud", 40, 1)
    model = fit_histories(made.labels.head(count), made.events, surface="fraud", time=None)
    assert sum(model.decide(made.request["state"]).answers["type"].values) == pytest.approx(1)
