import base64
import json

import numpy as np
import pytest
import torch
import transformers
from drawn import encoded, noise, tinted, video
from PIL import Image

import likelier
from likelier.calibration import softmax
from likelier.engine.cache import Cache
from likelier.engine.hardware import Hardware
from likelier.errors import InvalidRequest, TooLarge
from likelier.requests import parse_questions
from likelier.trunks.qwen_vision import QwenVisionTrunk
from likelier.trunks.tokenizer import TextTokenizer

CPU = Hardware.choose("cpu", "fp32")


def values(result):
    return np.concatenate([answer.values for answer in result.answers.values()])


def test_siglip_agrees_with_transformers(seeing, siglip, questions):
    folder = seeing("siglip")
    plain, tokenize = transformers.SiglipModel.from_pretrained(folder), TextTokenizer(folder)
    size = {"height": 32, "width": 32}
    processor = transformers.SiglipImageProcessorPil.from_pretrained(folder, size=size)
    captions = [tokenize(f"{level} how bad") for level in ("low", "high", "bad")]
    tokens = torch.tensor([caption + (2,) * (32 - len(caption)) for caption in captions])
    with torch.no_grad():
        logits = plain(input_ids=tokens, **processor(noise(), return_tensors="pt")).logits_per_image
    found = siglip.decide(noise(), questions).answers["mood"].values
    assert found == pytest.approx(softmax(logits[0].numpy()), abs=1e-5)


def test_siglip_reads_each_picture_and_each_caption_once(seeing, questions):
    model, read = likelier.load(seeing("siglip"), device="cpu"), {"vision": 0, "text": 0}
    for name in read:

        def count(_module, _inputs, output, name=name):
            read[name] += len(output.pooler_output)

        getattr(model.open_network().trunk.pretrained, f"{name}_model").register_forward_hook(count)
    for seed in range(3):
        model.decide(noise(seed), questions)
    assert read == {"vision": 3, "text": 3 + 1 + 3}


def test_every_way_of_giving_an_image_gives_one_answer(siglip, questions, tmp_path):
    (path := tmp_path / "a.png").write_bytes(data := encoded(noise()))
    url = "data:image/png;base64," + base64.b64encode(data).decode()
    states = [path, str(path), data, url, [path], {"image": str(path)}, {"a": {"b": noise()}}]
    expected = siglip.decide(noise(), questions)
    for result in siglip.decide_many(states, questions):
        assert values(result) == pytest.approx(values(expected), abs=1e-5)
        assert result.truncated_tokens == 0
    assert values(siglip.decide(noise(1), questions)) != pytest.approx(values(expected), abs=1e-5)


def test_siglip_says_what_it_does_not_read(siglip, questions):
    assert (
        siglip.decide({"image": noise(), "note": "it is broken"}, questions).truncated_tokens == 3
    )
    with pytest.raises(InvalidRequest, match="here is none"):
        siglip.decide("it is broken", questions)
    with pytest.raises(TooLarge, match="31 tokens"):
        siglip.decide(noise(), {"long": likelier.Noul("is it " * 20)})
    with pytest.raises(TooLarge, match="limit is 16"):
        siglip.decide([noise()] * 17, questions)


def test_a_model_that_cannot_see_names_one_that_can(model, questions, tmp_path):
    (path := tmp_path / "a.png").write_bytes(encoded(noise()))
    named = {"image": "gone.jpg"}, {"image": "https://example.com/a.jpg?v=1"}
    for state in (path, str(path), noise(), b"", {"a": [{"b": path}]}, *named):
        with pytest.raises(InvalidRequest, match=r"cannot see.*siglip"):
            model.decide(state, questions)
    for text in ("see a.png", {"image": "nginx"}, {"attachment": "gone.png"}):
        assert model.decide(text, questions).answers


def test_the_command_takes_a_picture_in_three_ways(cli, seeing, tmp_path):
    (path := tmp_path / "a.png").write_bytes(encoded(noise()))
    (request := tmp_path / "r.json").write_text(json.dumps({"state": {"image": "a.png"}}))
    flags = "--model", seeing("siglip"), "--ask", "which [low, high]"
    runs = [cli("decide", *way, *flags) for way in ([path], ["--image", path], [request])]
    assert [run.status for run in runs] == [0] * 3
    assert len({run.out for run in runs}) == 1


def test_an_explanation_names_parts_of_the_picture(siglip, questions):
    image = Image.new("RGB", (32, 32), (128,) * 3)
    image.paste("red", (23, 0, 32, 9))
    first, *others = siglip.decide(image, questions, explain=True).answers["team"].evidence
    assert first.part == "the top right of the picture"
    assert abs(first.effect) > 1e-5 > max(abs(other.effect) for other in others)


@pytest.fixture(scope="module")
def qwen(seeing):
    return QwenVisionTrunk(seeing("qwen"), CPU, for_scorer=True).eval()


@torch.no_grad()
def one_pass_per_option(folder, tree):
    """Through transformers' own image processor, placeholders and rotary positions."""
    plain = transformers.Qwen3_5ForConditionalGeneration.from_pretrained(folder).model
    processor = transformers.Qwen2VLImageProcessorPil.from_pretrained(folder, patch_size=4)
    frames = [Image.fromarray(frame) for frame in getattr(tree, "frames", ())]
    seen = processor(frames, do_resize=False, return_tensors="pt") if frames else {}
    root, branches, rows = np.where(tree.windows[0] < 0, 156, tree.windows[0]), tree.branches, []
    for readout in branches.readouts:
        path = branches.tokens[branches.lineage(branches.segment[readout])]
        tokens = torch.from_numpy(np.append(root, path))[None]
        plain.rope_deltas = None
        output = plain(input_ids=tokens, mm_token_type_ids=(tokens == 156).int(), **seen)
        rows.append(output.last_hidden_state[0, -1])
    return torch.stack(rows)


@torch.no_grad()
def test_qwen_reads_pictures_once_and_matches_one_pass_per_option(seeing, qwen, questions):
    clip = video([noise(seed, (32, 32)) for seed in range(9)])
    states = [noise(), "my parcel", {"a": noise(1, (40, 90)), "b": "broken", "c": noise(2)}, clip]
    trees = [qwen.plan(state, tuple(parse_questions(questions).values())) for state in states]
    assert [len(getattr(tree, "frames", ())) for tree in trees] == [1, 0, 2, 8]
    expected = torch.cat([one_pass_per_option(seeing("qwen"), tree) for tree in trees])
    cache = Cache()
    qwen.features(trees[2:3], cache)
    for memory in (None, cache, cache):
        torch.testing.assert_close(qwen.features(trees, memory), expected, atol=2e-4, rtol=0)


def test_qwens_cache_tells_pictures_and_their_order_apart(seeing, questions):
    cached, plain = (
        likelier.load(seeing("qwen"), device="cpu", precision="fp32", cache_mb=size)
        for size in (64, 0)
    )
    states = [[noise(0), noise(1)], [noise(1), noise(0)], [noise(0), noise(2)]]
    found = [values(cached.decide(state, questions)) for state in states]
    assert found == [pytest.approx(values(plain.decide(s, questions)), abs=1e-4) for s in states]
    assert found[0] != pytest.approx(found[1], abs=1e-4)


def test_qwen_cuts_text_when_allowed_and_never_a_picture(qwen, questions):
    asked, long = tuple(parse_questions(questions).values()), "the " * 2000
    assert qwen.plan([noise(), long], asked, truncate=True).truncated_tokens > 1000
    with pytest.raises(TooLarge, match="pictures"):
        qwen.plan([long, noise()], asked, truncate=True)


@pytest.mark.parametrize("family", ["siglip", "qwen"])
def test_the_open_head_trains_on_pictures(cli, seeing, tmp_path, family):
    question = {"q": {"type": "choice", "instructions": "which", "criteria": ["low", "high"]}}
    with (tmp_path / "train.jsonl").open("w") as file:
        for row in range(8):
            tinted(("red", "blue")[row % 2], row).save(tmp_path / f"{row}.png")
            fields = {"state": {"image": f"{row}.png"}, "labels": {"q": ("low", "high")[row % 2]}}
            print(json.dumps(fields | {"questions": question}), file=file)
    settings = {
        "trunk": {"name": str(seeing(family))},
        "data": {"train": str(tmp_path / "train.jsonl")},
        "lora": {"rank": 2},
        "loop": {"steps": 20, "batch_size": 4, "learning_rate": 3e-3},
        "out": str(tmp_path / "model"),
    }
    (config := tmp_path / "train.json").write_text(json.dumps(settings))
    run = cli("train", config)
    assert run.status == 0, run.err
    results = likelier.load(tmp_path / "model").decide_many(
        [tinted("red"), tinted("blue")], question
    )
    red, blue = (result.probabilities["q"]["low"] for result in results)
    assert red > blue


@pytest.mark.pretrained
def test_siglip_knows_colours():
    model = likelier.load("google/siglip-base-patch16-224")
    asked = {"colour": likelier.Choice("What colour is it?", ["red", "green", "blue"])}
    assert (
        model.decide(Image.new("RGB", (64, 64), "blue"), asked).answers["colour"].choice == "blue"
    )
