import csv
import json

import numpy as np
import polars as pl
import pytest
from drawn import encoded, noise, tinted, video

import likelier
from likelier.errors import InvalidRequest, LikelierError
from likelier.fitting import pictures, taught
from likelier.specs import Pretrained

COLOURS = ("red", "blue")
QUICK = {"device": "cpu", "precision": "fp32", "loop": {"steps": 40}}


@pytest.fixture(autouse=True)
def tiny_trunks(monkeypatch, seeing, trunk):
    for name, folder in {"DINO": seeing("dinov2"), "FAST_TRUNK": trunk("bert")}.items():
        monkeypatch.setattr(pictures, name, Pretrained(name=str(folder)))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A folder for each class, with what a desktop leaves in one, and a table beside it."""
    folder = tmp_path_factory.mktemp("shop") / "photos"
    lines = ["file,colour"]
    for row in range(20):
        (folder / (colour := COLOURS[row % 2])).mkdir(parents=True, exist_ok=True)
        tinted(colour, row).save(folder / colour / f"{row}.PNG")
        lines.append(f"photos\\{colour}\\{row}.PNG ,{colour}")
    for litter in (".DS_Store", "red/._0.PNG", "red/Thumbs.db"):
        (folder / litter).write_text("x")
    (folder.parent / "photos.csv").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="module")
def fitted(photos, seeing):
    likelier.fit(photos, trunk=seeing("dinov2"), **QUICK).save(folder := photos.parent / "model")
    return folder


def choices(model, states):
    return [next(iter(result.answers.values())).choice for result in model.decide_many(states)]


def labelled(cli, tmp_path, *arguments):
    run = cli("label", *arguments, "--out", tmp_path / "out.csv")
    assert run.status == 0, run.err
    return list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))


def test_a_folder_for_each_class_is_fitted_labelled_and_scored(cli, photos, fitted, tmp_path):
    assert choices(likelier.load(fitted), [tinted(c, 99) for c in COLOURS]) == list(COLOURS)
    rows = labelled(cli, tmp_path, photos, "--model", fitted)
    assert len(rows) == 20
    assert all(row["label_answer"] == row["label"] == row["image"].split("/")[0] for row in rows)
    assert json.loads(cli("eval", photos, "--model", fitted, "--json").out)["accuracy"] == 1


@pytest.mark.parametrize("flags", [(), ("--image", "File"), ("--text", "file")])
def test_a_column_of_paths_is_found_however_it_is_named(cli, photos, tmp_path, flags):
    table = photos.parent / "photos.csv"
    assert cli("fit", table, *flags, "--out", tmp_path / "model").status == 0
    assert likelier.load(tmp_path / "model").reader.pictures == ("file",)
    rows = labelled(cli, tmp_path, table, "--model", tmp_path / "model")
    assert all(row["colour_answer"] == row["colour"] for row in rows)


@pytest.mark.parametrize("family", ["vit", "siglip"])
def test_other_encoders_read_a_column_of_bytes(seeing, family):
    cells = [{"bytes": encoded(tinted(COLOURS[n % 2], n)), "path": None} for n in range(20)]
    frame = pl.DataFrame({"image": cells, "label": COLOURS * 10})
    model = likelier.fit(frame, trunk=seeing(family), **QUICK)
    assert choices(model, [tinted(colour, 99) for colour in COLOURS]) == list(COLOURS)


def test_a_bad_picture_stops_a_fit_and_only_its_row_of_a_labelling(cli, fitted, tmp_path):
    for name, data in {"a.png": encoded(noise()), "b.png": encoded(noise())[:99]}.items():
        (tmp_path / name).write_bytes(data)
    (table := tmp_path / "t.csv").write_text("photo,label\na.png,x\nb.png,y\nc.png,y\n")
    run = cli("fit", table, "--out", tmp_path / "model")
    assert run.status == 2
    assert "row 4" in run.err and "c.png' is not a file" in " ".join(run.err.split())
    rows = labelled(cli, tmp_path, table, "--model", fitted, "--image", "photo")
    errors = [row["likelier_error"] for row in rows]
    assert errors[0] == "" and "damaged" in errors[1] and "not a file" in errors[2]


def test_label_asks_open_questions_only_of_a_model_that_sees(cli, photos, seeing, trunk, tmp_path):
    table, ask = photos.parent / "photos.csv", ("--ask", "q=which [low, high]")
    rows = labelled(cli, tmp_path, table, "--model", seeing("siglip"), *ask)
    assert len({row["q_p_low"] for row in rows}) > 2
    for source in (table, photos):
        run = cli("label", source, "--model", trunk("deberta"), *ask, "--out", tmp_path / "b.csv")
        assert run.status == 2
        assert "cannot see" in " ".join(run.err.split())


def test_splits_are_not_taken_for_classes(tmp_path):
    for name in ("train/red", "test/red"):
        (tmp_path / name).mkdir(parents=True)
        noise().save(tmp_path / name / "a.png")
    with pytest.raises(LikelierError, match="splits, not classes"):
        likelier.fit(tmp_path)


def test_a_task_that_needs_the_picture_and_the_text_is_learned_only_from_both():
    random = np.random.default_rng(0)
    colours, words = random.integers(2, size=(2, 120))
    frame = pl.DataFrame(
        {
            "photo": [encoded(tinted(COLOURS[c], seed)) for seed, c in enumerate(colours)],
            "note": [("it is good", "broken")[word] for word in words],
            "label": np.where(colours == words, "same", "other"),
        }
    )
    model = likelier.fit(frame, image="photo", text="note", label="label", **QUICK)
    pairs = [(tinted(colour, 999), note) for colour in COLOURS for note in ("it is good", "broken")]
    expected = ["same", "other", "other", "same"]
    assert choices(model, [{"note": note, "photo": photo} for photo, note in pairs]) == expected
    assert choices(model, [list(pair) for pair in pairs]) == expected
    blind = likelier.fit(frame, image="photo", label="label", **QUICK)
    assert json.loads(blind.stored.files["report.json"])["accuracy"] < 0.7
    assert blind.decide(list(pairs[0])).truncated_tokens == 3


def test_the_order_of_frames_is_learned(tmp_path):
    def clip(seed, backwards):
        frames = [tinted(COLOURS[number // 3], 10 * seed + number) for number in range(6)]
        return video(frames[::-1] if backwards else frames)

    asked = {"back": {"type": "noul", "instructions": "Is it backwards?"}}
    with (tmp_path / "clips.jsonl").open("w") as file:
        for row in range(20):
            (tmp_path / f"{row}.mp4").write_bytes(clip(row // 2, row % 2))
            fields = {"state": {"video": f"{row}.mp4"}, "labels": {"back": bool(row % 2)}}
            print(json.dumps(fields | {"questions": asked}), file=file)
    likelier.fit(tmp_path / "clips.jsonl", frames=4, **QUICK).save(tmp_path / "model")
    model = likelier.load(tmp_path / "model")
    assert choices(model, [clip(99, True), clip(99, False)]) == ["yes", "no"]
    assert model.decide(clip(99, True)).input_tokens == 4 * 16


def test_the_order_of_keys_does_not_swap_two_pictures():
    rows = [[encoded(tinted(COLOURS[(n + k) % 2], n)) for k in (0, 1)] for n in range(20)]
    frame = pl.DataFrame(rows, ["before", "after"], orient="row")
    model = likelier.fit(frame.with_columns(label=pl.Series(COLOURS * 10)), **QUICK)
    red, blue = (tinted(colour, 99) for colour in COLOURS)
    states = [{"before": red, "after": blue}, {"after": blue, "before": red}, [blue, red]]
    assert choices(model, states) == ["red", "red", "blue"]


def test_a_model_of_pictures_needs_one(fitted):
    with pytest.raises(InvalidRequest, match="here is none"):
        likelier.load(fitted).decide("a red one")


def test_decoding_again_gives_the_model_that_keeping_the_pixels_gives(monkeypatch, photos, fitted):
    monkeypatch.setattr(taught, "_HELD_TOKENS", 40)
    again, first = likelier.fit(photos, **QUICK), likelier.load(fitted, precision="fp32")
    assert again.decide(noise()).probabilities == first.decide(noise()).probabilities


def test_a_base_that_sees_answers_new_questions_and_an_adapter_is_kept(photos, seeing, tmp_path):
    options = QUICK | {"loop": {"steps": 5}, "head": "fitted", "lora": True}
    likelier.fit(photos, base=seeing("siglip"), **options).save(tmp_path / "model")
    model = likelier.load(tmp_path / "model")
    result = model.decide(noise(), model.questions | {"new": likelier.Noul("is it good")})
    assert [answer.head for answer in result.answers.values()] == ["fitted", "open"]
    assert b"lora_B" in model.stored.files["fitted.safetensors"]


def test_only_whole_reads_the_edges(photos, fitted):
    marked = noise(size=(256, 256))
    marked.paste("white", (0, 0, 1, 256))
    for model, sees_it in (
        (likelier.load(fitted), False),
        (likelier.fit(photos, whole=True, **QUICK), True),
    ):
        plain, other = (model.decide(i).probabilities for i in (noise(size=(256, 256)), marked))
        assert (plain != other) == sees_it


def test_the_order_of_keys_does_not_move_the_evidence_of_a_note():
    rows = [[encoded(tinted(COLOURS[(n + k) % 2], n)) for k in (0, 1)] for n in range(20)]
    frame = pl.DataFrame(rows, ["before", "after"], orient="row")
    model = likelier.fit(frame.with_columns(label=pl.Series(COLOURS * 10)), **QUICK)
    state = {"after": tinted("blue", 99), "before": tinted("red", 99), "note": "late"}
    evidence = model.decide(state, explain=True).answers["label"].evidence
    # The model reads no text, so leaving the note out changes nothing.
    assert all(abs(found.effect) < 1e-5 for found in evidence if found.part == "late")
