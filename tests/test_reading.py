import gzip
import json

import huggingface_hub
import polars as pl
import pytest

from likelier import Choice, LikelierError, Noul, Score
from likelier.data.example import Example
from likelier.data.reading import (
    check_disjoint,
    holds_examples,
    is_labelled_states,
    read_examples,
    target_for,
)

QUESTIONS = {
    "desk": {"type": "choice", "instructions": "Who?", "criteria": {"post": None, "bank": None}},
    "late": {"type": "noul", "instructions": "Is it late?"},
}
STATE = {"state": "Where is my parcel?", "questions": QUESTIONS, "labels": {"desk": "post"}}
ROW = {
    "id": "1:late",
    "group_id": "1",
    "split": "train",
    "source": "demo",
    "kind": "noul",
    "question": "Is it late?",
    "options": ["no", "yes"],
    "target": [0.25, 0.75],
    "state_json": '{"days": 9}',
    "metadata_json": '{"answer": "SECRET"}',
    "record_json": '{"answer": "SECRET"}',
}
ROWS = [
    ROW,
    ROW | {"id": "2:late", "group_id": "2", "split": "test", "state_json": '"On time."'},
    ROW | {"id": "1:desk", "kind": "choice", "options": ["post: Parcels: all", "other"]},
    ROW | {"id": "1:size", "kind": "score", "options": ["Small", "Large"]},
]


def write(path, *rows):
    text = "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
def test_labelled_states(tmp_path, name, caplog):
    full = STATE | {"labels": {"late": True, "desk": "Bank"}, "group": 7, "weight": 2}
    unlabelled = STATE | {"labels": {"desk": None}}
    path = write(tmp_path / name, "\ufeff" + json.dumps(STATE) + "\r", "", full, unlabelled)
    first, second = read_examples(path)
    assert (list(first.questions), first.targets, first.source) == (["desk"], {"desk": (1, 0)}, "a")
    assert second.targets == {"desk": (0, 1), "late": (1, 0)}
    assert (second.group, second.weight) == ("7", 2)
    assert first.questions["desk"] is second.questions["desk"]
    assert "left out 1" in caplog.text


def test_an_image_is_found_beside_its_file(tmp_path):
    (tmp_path / "a.png").touch()
    states = [{"image": "a.png"}, {"image": "nginx", "port": 80}]
    write(tmp_path / "test.jsonl", *(STATE | {"state": state} for state in states))
    photo, container = read_examples(tmp_path, split="test")
    assert (photo.state, container.state) == ({"image": tmp_path / "a.png"}, states[1])


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        (STATE, "{oops", "not valid JSON"),
        (STATE, "[" * 100_000, "not valid JSON"),
        (STATE, '{"labels": {"late": true, "late": false}}', "'late' is repeated"),
        (STATE, "[1]", "not a JSON object"),
        (STATE, STATE | {"state": None}, "'state' is missing"),
        (STATE, STATE | {"state": {"image": "gone.png"}}, "no image 'gone.png'"),
        (STATE, STATE | {"labels": {"dsk": "post"}}, "Did you mean 'desk'"),
        (STATE, STATE | {"labels": {"desk": "pots"}}, "question 'desk'.*Did you mean 'post'"),
        (STATE, STATE | {"weight": -1}, "'weight' is -1"),
        (STATE, STATE | {"questions": {"desk": {"type": "pick"}}}, "desk"),
        (ROW, ROW | {"target": [1, 1]}, "add up to 2"),
        (ROW, ROW | {"target": [1]}, "each of 2 options"),
        (ROW, ROW | {"target": 1}, "not an index"),
        (ROW, ROW | {"options": ["up", "down"]}, "options of a noul"),
        (ROW, ROW | {"kind": "chose"}, "Did you mean 'choice'"),
        (ROW, ROW | {"state_json": "bare"}, "not JSON text"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_row_is_named_by_file_and_line(tmp_path, good, bad, message):
    with pytest.raises(LikelierError, match=rf"a\.jsonl, line 3: .*{message}"):
        read_examples(write(tmp_path / "a.jsonl", good, "", bad))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b"", "no labelled rows"),
        ("a.jsonl", "{}".encode("utf-16"), "not UTF-8"),
        ("a.jsonl.gz", gzip.compress(json.dumps(STATE).encode())[:-20], "cannot be read"),
        ("a.parquet", b"not parquet at all", "not a whole Parquet file"),
    ],
    ids=["empty", "utf-16", "cut", "parquet"],
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(LikelierError, match=f"{name} .*{message}"):
        read_examples(tmp_path / name)


def test_open_jev_rows_merge_by_state_and_keep_their_metadata_out(tmp_path):
    merged, other = read_examples(write(tmp_path / "a.jsonl", *ROWS))
    assert (merged.state, merged.group, merged.source) == ({"days": 9}, "1", "demo")
    assert merged.questions == {
        "1:late": Noul("Is it late?"),
        "1:desk": Choice("Is it late?", {"post": "Parcels: all", "other": None}),
        "1:size": Score("Is it late?", ["Small", "Large"]),
    }
    assert list(merged.targets.values()) == [(0.75, 0.25), (0.25, 0.75), (0.25, 0.75)]
    assert other.state == "On time."
    assert "SECRET" not in repr(merged)


def test_every_form_of_open_jev_reads_alike(tmp_path, monkeypatch):
    def fetch(name, filename, *, repo_type, revision):
        assert (name, repo_type, revision) == ("someone/Open-Jev-v1.1", "dataset", "abc")
        if filename != "data/small/train-00000-of-00001.parquet":
            raise FileNotFoundError(filename)
        return tmp_path / "a.parquet"

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fetch)
    pl.DataFrame(ROWS).write_parquet(tmp_path / "a.parquet")
    raw = [
        {key: value for key, value in row.items() if not key.endswith("_json")}
        | {"state": json.loads(row["state_json"]), "metadata": "SECRET"}
        for row in ROWS
    ]
    expected = read_examples(write(tmp_path / "a.jsonl", *ROWS))
    assert read_examples(tmp_path / "a.parquet") == expected
    assert read_examples(write(tmp_path / "raw.jsonl.gz", *raw)) == expected
    hub = {"source": "someone/Open-Jev-v1.1", "config": "small", "revision": "abc"}
    assert read_examples(**hub, split="train") == expected[:1]
    with pytest.raises(LikelierError, match="Check the name, config and split"):
        read_examples(**hub, split="dev")
    with pytest.raises(LikelierError, match="Did you mean 'test'"):
        read_examples(tmp_path / "a.parquet", split="tst")


def test_examples_are_told_from_tables(tmp_path):
    states, rows = write(tmp_path / "a.jsonl", STATE), write(tmp_path / "b.jsonl", ROW)
    table = write(tmp_path / "c.jsonl", {"state": "Ohio", "questions": 3, "labels": "x"})
    pl.DataFrame({"text": ["hello"]}).write_parquet(tmp_path / "d.parquet")
    paths = [states, rows, table, tmp_path / "d.parquet", write(tmp_path / "e.csv", "a,b")]
    assert [is_labelled_states(path) for path in paths] == [True, False, False, False, False]
    assert [holds_examples(path) for path in paths] == [True, True, False, False, False]


DESK = Choice("Who?", ["card_arrival", "Refund", "refund", "3"])
STARS = Score("Stars?", [1, 2, 3])


@pytest.mark.parametrize(
    ("question", "label", "target"),
    [
        (DESK, " Card  Arrival", (1, 0, 0, 0)),
        (DESK, "refund", (0, 0, 1, 0)),
        (DESK, 3.0, (0, 0, 0, 1)),
        (DESK, {"3": 0.33, "Refund": 0.66}, (0, 2 / 3, 0, 1 / 3)),
        (Choice("Paid?", ["No", "Yes"]), True, (0, 1)),
        (Noul("Late?"), "FALSE", (0, 1)),
        (Noul("Late?"), 1, (1, 0)),
        (Noul("Late?"), 0.25, (0.25, 0.75)),
        (Noul("Late?"), {"false": 0.25, "true": 0.75}, (0.75, 0.25)),
        (Score("Mood?", ["calm", "very angry"]), "Very angry", (0, 1)),
        (Score("Mood?", ["calm", "angry"], names=("calm", "angry")), 0, (1, 0)),
        (STARS, 1, (0, 1, 0)),
        (STARS, {"1": 0.5, "2": 0.5}, (0, 0.5, 0.5)),
        (STARS, [0.5, 0.5, 0], (0.5, 0.5, 0)),
        (Score("Stars?", [1, 2, 3], names=("1", "2", "3")), 1, (1, 0, 0)),
    ],
)
def test_labels_as_people_write_them(question, label, target):
    assert target_for(question, label) == pytest.approx(target)


@pytest.mark.parametrize(
    ("question", "label", "message"),
    [
        (DESK, "REFUND", "several options"),
        (DESK, {"3": float("nan")}, "from 0 to 1"),
        (Noul("Late?"), {"yes": 0.5, "true": 0.5}, "twice"),
        (Noul("Late?"), "maybe", "not one of the options"),
        (STARS, 3, "index from 0 to 2"),
        (STARS, "2", "that index .* or with that text"),
    ],
)
def test_an_unclear_label_is_refused(question, label, message):
    with pytest.raises(LikelierError, match=message):
        target_for(question, label)


def test_a_group_may_not_cross_splits():
    a, b, loose = (Example("", {}, {}, group=group) for group in ("a", "b", None))
    check_disjoint({"train": [a, a, loose], "test": [b, loose]})
    with pytest.raises(LikelierError, match="'a' is in both train and test"):
        check_disjoint({"train": [a], "test": [b, a]})
