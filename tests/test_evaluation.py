import json
import math
import re
from dataclasses import replace
from io import StringIO

import numpy as np
import pytest
from pytest import approx
from rich.console import Console
from sklearn import metrics

from likelier import LikelierError
from likelier.evaluation import Prediction, Report, Table, compare, evaluate, summary
from likelier.evaluation.html import render_html
from likelier.evaluation.terminal import render_terminal


def simulated(options, rows=300, seed=0, kind="choice"):
    """Probabilities with many ties, labels drawn from them, weights, and all as predictions."""
    random = np.random.default_rng(seed)
    counts = random.integers(1, 6, (rows, len(options))) ** 2
    probabilities = counts / counts.sum(axis=1, keepdims=True)
    targets, weights = random.multinomial(1, probabilities), random.uniform(0.1, 3, rows)
    predictions = [
        Prediction("q", kind, options, p, t, weight=w)
        for p, t, w in zip(probabilities, targets, weights, strict=True)
    ]
    return probabilities, targets.argmax(axis=1), weights, predictions


def yes_no(p_yes, is_yes, **fields):
    return Prediction(
        "q", "noul", ("yes", "no"), (p_yes, 1 - p_yes), (is_yes, 1 - is_yes), **fields
    )


def test_many_options_agree_with_scikit_learn():
    p, y, w, predictions = simulated(("a", "b", "c", "d"))
    report, answers, weighted = evaluate(predictions), p.argmax(axis=1), {"sample_weight": w}
    assert report.accuracy == approx(metrics.accuracy_score(y, answers, **weighted))
    assert report.loss == approx(metrics.log_loss(y, p, **weighted))
    assert report.brier == approx(metrics.brier_score_loss(y, p, **weighted))
    assert report.macro_f1 == approx(metrics.f1_score(y, answers, average="macro", **weighted))
    assert report.micro_f1 == approx(metrics.f1_score(y, answers, average="micro", **weighted))
    assert report.majority_accuracy == approx(np.bincount(y, w).max() / w.sum())
    question = report.by_question["q"]
    assert question.matrix == approx(metrics.confusion_matrix(y, answers, **weighted))
    ranking, one_hot = question.ranking, np.eye(4)[y]
    assert ranking.roc_auc == approx(metrics.roc_auc_score(one_hot, p, **weighted))
    assert ranking.average_precision == approx(
        metrics.average_precision_score(one_hot, p, **weighted)
    )
    assert summary(predictions) == approx(report.model_dump(include={"loss", "accuracy", "ece"}))


@pytest.mark.parametrize(
    ("kind", "options", "positive"),
    [
        ("noul", ("yes", "no"), 0),
        ("choice", ("0", "1"), 1),
        ("score", ("low", "high"), 1),
        ("choice", ("cat", "dog"), None),
    ],
)
def test_two_options_are_ranked_by_the_positive_one(kind, options, positive):
    p, y, w, predictions = simulated(options, kind=kind)
    positive = np.bincount(y, w).argmin() if positive is None else positive
    ranking, rows = evaluate(predictions).by_question["q"].ranking, (y == positive, p[:, positive])
    assert ranking.positive == options[positive]
    assert ranking.roc_auc == approx(metrics.roc_auc_score(*rows, sample_weight=w))
    assert ranking.average_precision == approx(
        metrics.average_precision_score(*rows, sample_weight=w)
    )


def test_a_mixed_set_worked_by_hand():
    report = evaluate(
        [
            yes_no(0.95, 1, source="a", review=False),
            yes_no(0.95, 0, source="a", review=False),
            Prediction("c", "choice", ("x", "y"), (0.35, 0.65), (0.5, 0.5), "b", review=True),
            Prediction("s", "score", ("0", "1", "2"), (0.5, 0.3, 0.2), (0, 0, 1), "b"),
        ]
    )
    assert report.accuracy == 0.5  # The tied label counts as right.
    assert report.ece == approx((2 * 0.45 + 0.35 + 0.5) / 4)
    assert report.confidence == approx((0.95 + 0.95 + 0.65 + 0.5) / 4)
    assert report.loss == approx(-math.log(0.95 * 0.05 * math.sqrt(0.35 * 0.65) * 0.2) / 4)
    assert report.macro_f1 == approx((2 / 3 + 0 + 1 + 0 + 0) / 5)
    assert report.emd == approx(0.5 + 0.8)
    assert report.by_kind["noul"].emd is None
    assert (report.automated, report.automated_error) == approx((2 / 3, 0.5))
    assert {key: part.count for key, part in report.by_option_count.items()} == {"2": 3, "3": 1}
    assert report.by_source["b"].brier == approx((0.045 + 0.98) / 2)
    assert list(report.by_question) == ["a/q"]
    assert [(b.low, b.count, b.accuracy) for b in report.reliability] == [
        (0.5, 1, 0),
        (0.6, 1, 1),
        (0.9, 2, 0.5),
    ]
    assert [(p.automated, p.error) for p in report.automation] == [
        (0.5, 0.5),
        (0.75, 1 / 3),
        (1, 0.5),
    ]
    assert [(c.question, c.label, c.answer) for c in report.confusions] == [
        ("a/q", "no", "yes"),
        ("b", "2", "0"),
    ]


def test_the_review_budget_and_the_top_percent_worked_by_hand():
    rows = [yes_no(0.9, 1), yes_no(0.6, 1), yes_no(0.6, 0, weight=3), yes_no(0.1, 1, weight=2)]
    ranking = evaluate([*rows, yes_no(0.1, 0, weight=193)], budget=0.015).by_question["q"].ranking
    # Three units of weight are reviewed: the first row, and half of the two that tie.
    assert (ranking.precision, ranking.recall) == approx((1.5 / 3, 1.5 / 4))
    assert (ranking.top_probability, ranking.top_rate) == approx((0.75, 0.625))
    assert ranking.top_ece == approx((0.1 + 0.35) / 2)


def test_the_order_of_a_questions_options_changes_nothing():
    predictions = simulated(("a", "b", "c"))[3]
    predictions = [p for p in predictions if len(set(p.probabilities)) == 3]
    turned = [
        replace(
            p, options=p.options[::-1], probabilities=p.probabilities[::-1], target=p.target[::-1]
        )
        for p in predictions[100:]
    ]
    plain, mixed = evaluate(predictions), evaluate(predictions[:100] + turned)
    assert mixed.majority_accuracy == plain.majority_accuracy
    assert mixed.by_question["q"].ranking == plain.by_question["q"].ranking
    assert mixed.by_question["q"].matrix == plain.by_question["q"].matrix


def test_the_baseline_cannot_learn_questions_asked_once():
    report = evaluate([replace(yes_no(0.9, n % 2), question_id=str(n)) for n in range(20)])
    assert (report.majority_accuracy, report.by_question) == (0.5, {})


@pytest.mark.parametrize(("groups", "copies"), [(400, 1), (400, 5), (6000, 1)])
def test_intervals_follow_the_number_of_groups(groups, copies):
    rows = [yes_no(0.9, int(n % 5 > 0), group=n) for n in range(groups) for _ in range(copies)]
    low, high = evaluate(rows).intervals["accuracy"]
    assert (low + high) / 2 == approx(0.8, abs=0.005)
    assert high - low == approx(2 * 1.96 * math.sqrt(0.8 * 0.2 / groups), rel=0.12)


def test_one_group_or_one_outcome_gives_no_false_figures():
    report = evaluate([yes_no(0.9, 1, group="g"), yes_no(0.8, 1, group="g")])
    assert (report.intervals, report.by_question["q"].ranking) == ({}, None)
    assert "nan" not in render_html(report).lower().split()


def test_the_ranking_interval_matches_a_plain_bootstrap():
    p, y, w, predictions = simulated(("no", "yes"))
    samples = np.random.default_rng(1).integers(300, size=(200, 300))
    plain = [metrics.roc_auc_score(y[s], p[s, 1], sample_weight=w[s]) for s in samples]
    found = evaluate(predictions).by_question["q"].ranking.intervals["roc_auc"]
    assert found == approx(np.quantile(plain, [0.025, 0.975]), abs=0.015)


def test_a_comparison_is_paired():
    good = simulated(("yes", "no"))[3]
    worse = [replace(p, probabilities=1.0 * (1 - p.target)) for p in good[:25]] + good[25:]
    comparison = compare(good, worse)
    accuracy = comparison.overall["accuracy"]
    assert accuracy.difference == approx(summary(good)["accuracy"] - summary(worse)["accuracy"])
    assert accuracy.significant
    assert evaluate(good).intervals["accuracy"][0] < evaluate(worse).intervals["accuracy"][1]
    assert comparison.by_question["q"]["roc_auc"].interval[0] > 0
    assert {d.interval for d in compare(good, good).by_question["q"].values()} == {(0, 0)}
    with pytest.raises(LikelierError, match="same rows"):
        compare(good, good[::-1])


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([], "nothing to score"),
        ([yes_no(0.5, 1, weight=-1)], "0 or more"),
        ([yes_no(math.nan, 1)], "'q' has a probability that is not a number"),
        ([replace(yes_no(0.5, 1), target=(1,))], "each of its 2 options"),
    ],
)
def test_bad_predictions_are_refused(predictions, message):
    with pytest.raises(LikelierError, match=message):
        evaluate(predictions)


@pytest.fixture(scope="module")
def awkward():
    predictions = simulated(("<script>alert(1)</script>", "[/bold]", "\x1b[2J"), rows=40)[3]
    report = evaluate(predictions)
    report.comparison = compare(predictions, predictions, names=("ours", "theirs"))
    report.notes.append("A <b>note</b>.")
    report.tables.append(Table(title="Policy", columns=["Arm", "Value"], rows=[["mail", 0.12345]]))
    return report


def test_a_report_survives_json(awkward):
    text = awkward.model_dump_json()
    assert Report.model_validate_json(text) == awkward
    assert json.loads(text)["ece"] == awkward.ece


def test_the_page_is_self_contained_and_names_stay_text(awkward):
    page = render_html(awkward, "<i>Title</i>")
    assert not re.search(r"<(script|b|i|link|img)\b|https?:|url\(", page)
    assert page.count("<svg") == 2
    for text in ("&lt;script&gt;", "Policy", "0.123", "ours against theirs", "Confusions: q"):
        assert text in page


def test_the_terminal_shows_names_as_text(awkward):
    Console(file=(out := StringIO()), width=120).print(render_terminal(awkward))
    assert "\x1b" not in out.getvalue()
    for text in ("[/bold]", f"{awkward.accuracy:.3f}", "Policy", "A <b>note</b>.", "unclear"):
        assert text in out.getvalue()
