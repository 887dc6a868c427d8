import gzip
import json

import pytest

from likelier.data.labelled import target_for
from likelier.questions import KINDS
from teaching import corpus, long_states, messages, records, splits
from teaching.pen import Pen, tidy


def target(asked):
    fields = asked.question
    question = KINDS[fields["type"]](fields.get("instructions"), fields.get("criteria"))
    return dict(zip(question.option_texts, target_for(question, asked.label), strict=True))


@pytest.mark.parametrize(
    "teacher", [messages.tickets, messages.degrees, records.fields, records.twins]
)
def test_generated_lessons_are_valid_and_repeatable(teacher):
    lessons = list(teacher(Pen(0), {}))
    assert lessons == list(teacher(Pen(0), {}))
    for _, _, questions in lessons[::10]:
        assert all(sum(target(asked).values()) == pytest.approx(1) for asked in questions)


def test_a_scale_keeps_its_meaning_when_reversed():
    pen, winners = Pen(0), set()
    for _ in range(200):
        shares = target(pen.scale("politeness", [(0.99, 1)], 0.01))
        winners.add(max(shares, key=shares.get).split(": ")[-1].lower())
    assert {word for word in winners if not word.isdigit()} == {"polite", "extremely gracious"}


def test_negating_a_question_flips_its_label():
    pen = Pen(0)
    for _ in range(200):
        question, label = pen.whether("be wet", True, "the dog")
        if question["type"] == "noul" and "criteria" not in question:
            words = question["instructions"]
            assert label == ("not wet" not in words and "anything but" not in words)


def test_shares_sum_to_one_after_rounding():
    assert sum(tidy(dict.fromkeys("abc", 1)).values()) == pytest.approx(1)


def test_a_named_needle_is_in_the_text(monkeypatch):
    monkeypatch.setattr(long_states, "SIZES", [("long_1k", 40, 2000, 3000)])
    answers = [
        (asked.label.replace("_", " ").lower(), state.lower())
        for _, state, questions in long_states.needles(Pen(0), {"boolq": [{"state": "Calm."}]})
        for asked in questions
        if len(asked.question.get("criteria", ())) > 2
    ]
    named = [(name, state) for name, state in answers if not name.startswith(("none", "not "))]
    assert named
    assert all(name in state for name, state in named)


def test_commercial_reads_only_its_own_sets_and_holds_out_hwu64(tmp_path):
    for name in corpus.COMMERCIAL:
        path = tmp_path / "text" / name / "train.jsonl.gz"
        path.parent.mkdir(parents=True)
        row = {"id": f"{name}/train/0", "state": "hello", "labels": {}}
        path.write_bytes(gzip.compress(json.dumps(row).encode()))
    taught, held = corpus.read(tmp_path, commercial=True)
    assert held["hwu64"]
    assert not any(taught[name] for name in ("hwu64", *corpus.SHARE_ALIKE))


def test_no_text_crosses_splits(monkeypatch):
    def teacher(pen, _):
        for number in [*range(600)] * 2:
            yield "taught", pen.dress(f"Note {number}."), [pen.whether("be short", True)]

    def examiner(pen, _):
        for text in ("note 3", "unseen"):
            yield "held", text, [pen.whether("be short", True)]

    monkeypatch.setattr(splits, "TEACHERS", [teacher])
    monkeypatch.setattr(splits, "EXAMINERS", [examiner])
    train, validation, calibration = (
        {splits.fingerprint(row["state"]) for row in rows} for rows in splits.build({}, {}).values()
    )
    assert validation
    assert not train & validation
    assert calibration == {"unseen"}
