import json
import math
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import likelier
from likelier.data.reading import read_examples
from likelier.documents import read_document
from likelier.engine.hardware import Hardware
from likelier.evaluation import summary
from likelier.evaluation.predict import predict
from likelier.heads import Scorer
from likelier.networks import open_network
from likelier.requests import parse_questions
from likelier.training.losses import question_losses
from likelier.weights import make_trainable, restore

CONFIGS = Path(__file__).parents[2] / "configs"
LORA = {"rank": 4, "alpha": 8}


def weights(folder):
    return load_file(folder / "open.safetensors")


def loaded(folder):
    return likelier.load(folder, device="cpu", precision="fp32")


@pytest.mark.parametrize("lora", [None, LORA], ids=["frozen", "lora"])
@pytest.mark.parametrize("family", ["deberta", "llama", "lfm2", "qwen3_5", "mistral"])
def test_every_family_learns_and_is_served_as_it_was_trained(train, family, lora, tmp_path):
    data = tmp_path / "train.jsonl"
    loop = {"steps": 24 if lora else 80}
    folder = train("run", family, lora=lora, loop=loop)
    assert {file.name for file in folder.iterdir()} == {
        "README.md",
        "likelier.json",
        "open.safetensors",
    }
    model, examples = loaded(folder), read_examples(data)
    uniform = (2 * math.log(2) + math.log(3)) / 3
    assert summary(predict(model, examples))["loss"] < 0.95 * uniform
    assert not model.decide("refund", examples[0].questions).answers["team"].calibrated

    spec = model.stored.manifest.open
    unmerged = open_network(spec, Hardware.choose("cpu", "fp32"))
    make_trainable(unmerged, spec.lora)
    restore(unmerged, weights(folder))
    tree = model.prepare(examples[0].state, examples[0].questions).tree
    with torch.no_grad():
        expected = unmerged.eval()([tree])
        torch.testing.assert_close(model.open_network()([tree]), expected, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("family", ["llama", "lfm2", "qwen3_5"])
def test_gradients_through_the_tree_equal_those_of_plain_passes(trunk, questions, family):
    spec = loaded(trunk(family)).stored.manifest.open.model_copy(update={"scorer": True})
    network = open_network(spec, Hardware.choose("cpu", "fp32")).eval()
    tree = network.trunk.plan("my parcel is late", tuple(parse_questions(questions).values()))
    signs = torch.linspace(-1, 1, len(tree.branches.readouts))

    def gradients():
        return torch.autograd.grad(network([tree]) @ signs, list(network.parameters()))

    shared = gradients()
    engine, body = network.trunk.pretrained["engine"], network.trunk.pretrained["engine"].body
    plain = type(body).from_pretrained(trunk(family), dtype=torch.float32)
    engine.body, engine.shares = plain, False
    for ours, theirs in zip(shared, gradients(), strict=True):
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("family", ["deberta", "qwen3_5"])
def test_mixed_precision_moves_the_adapter(train, family, precision):
    folder = train("run", family, lora=True, loop={"precision": precision, "steps": 8})
    learned = [tensor for name, tensor in weights(folder).items() if "lora_B" in name]
    assert all(tensor.isfinite().all() for tensor in learned)
    assert any(tensor.any() for tensor in learned)


def test_accumulating_gives_the_gradient_of_the_whole_batch(train):
    lora = LORA | {"dropout": 0}
    whole, parts = (train(f"by{n}", lora=lora, loop={"accumulate": n}) for n in (1, 4))
    torch.testing.assert_close(weights(parts), weights(whole), atol=2e-3, rtol=0)


def test_the_loss_worked_by_hand():
    logits = torch.tensor([[0.5, 0.25, 0.25], [0.75, 0.25, 0.0]]).log()
    targets = torch.tensor([[0.0, 0.0, 1.0], [0.5, 0.5, 0.0]])
    expected = [math.log(4) + 2 * (0.5**2 + 0.75**2), -math.log(0.75 * 0.25) / 2]
    losses = question_losses(logits, targets, torch.tensor([2.0, 0.0]))
    assert losses.tolist() == pytest.approx(expected)


def test_calibration_is_stored_and_never_uses_trained_states(cli, config, rows, write_rows):
    held = write_rows("held.jsonl", rows(2, 0) + rows(40, 1))
    file = config("run", data={"validation": held, "calibration": held})
    run = cli("train", file)
    assert "Left out 2 calibration states" in run.err
    assert "validation loss" in run.err
    model = loaded(file.with_name("run"))
    assert "score:3-5" in model.stored.manifest.open.calibration.temperatures
    assert model.decide("parcel", {"q": likelier.Noul("is it late")}).answers["q"].calibrated


def test_the_card_describes_the_weights_that_were_kept(train, rows, write_rows):
    contrary = [row | {"labels": {"money": not row["labels"]["money"]}} for row in rows(24, 0)]
    data = {"validation": write_rows("contrary.jsonl", contrary)}
    loop = {"steps": 400, "validate_every": 10, "keep_best": True, "patience": 3}
    folder = train("run", "llama", data=data, loop=loop)
    loss = summary(predict(loaded(folder), read_examples(data["validation"])))["loss"]
    assert f"| loss | {loss:.3f} |" in (folder / "README.md").read_text()


def test_a_file_of_several_splits_teaches_only_its_train_rows(train, rows, write_rows):
    splits = [rows(8, i, split=name, source=name) for i, name in enumerate(["train", "test"])]
    lone = write_rows("lone.jsonl", splits[1])
    data = {"train": write_rows("all.jsonl", splits[0] + splits[1]), "validation": lone}
    assert "steps on: train.\n" in (train("run", data=data) / "README.md").read_text()


def test_labels_of_one_question_and_metadata_never_reach_the_model(train, rows, write_rows):
    noted = write_rows("noted.jsonl", rows(24, 0, id="x", metadata={"label": "billing"}))
    torch.testing.assert_close(
        weights(train("noted", data={"train": noted})), weights(train("plain")), atol=0, rtol=0
    )


def test_a_row_past_the_limit_is_named_before_the_first_step(cli, config, rows, write_rows):
    long = rows(200, 1)
    long[150]["state"] = "late " * 600
    data = {"calibration": write_rows("long.jsonl", long)}
    run = cli("train", file := config("run", "llama", data=data))
    assert run.status == 2
    assert "long.jsonl, line 151: state: " in run.err
    assert not file.with_name("run").exists()
    assert cli("train", config("run", "llama", data=data | {"truncate": True})).status == 0


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"loop": {"learning_rte": 1}}, "loop.learning_rte: unknown setting. Did you mean 'learn"),
        ({"lora": {"r": 8}}, "lora.r: unknown setting. Choose from 'rank', 'alpha'"),
        ({"data": {"train": [{"path": "a", "splt": "b"}]}}, "Did you mean 'split'"),
        ({"loop": {"steps": 0}}, "loop.steps: Input should be greater than 0"),
        ({"data": {"train": "absent.jsonl"}}, "absent.jsonl cannot be read"),
        ({"data": {"source_weights": {"trian": 2}}}, "Did you mean 'train'"),
        ({"scorer": False}, "nothing to train"),
        ({"family": "bert"}, "cannot answer open questions"),
        ({"start_from": "absent"}, "absent is not a folder"),
        ({"loop": {"learning_rate": 1e30}}, "Lower the learning rate"),
    ],
)
def test_a_bad_setting_is_named(cli, config, settings, words):
    run = cli("train", config("run", **settings))
    assert run.status == 2
    assert words in run.err


def test_a_group_in_two_splits_is_refused(cli, config, rows, write_rows):
    roles = enumerate(["train", "validation"])
    data = {role: write_rows(f"{role}2.jsonl", rows(4, i, group="ann")) for i, role in roles}
    assert "'ann' is in both train and validation" in cli("train", config("run", data=data)).err


def test_home_is_expanded_in_paths(cli, config, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    file = config("unused", data={"train": "~/train.jsonl"})
    file.write_text(json.dumps(json.loads(file.read_text()) | {"out": "~/run"}))
    assert cli("train", file).status == 0
    assert (tmp_path / "run" / "likelier.json").exists()


def test_a_warm_start_takes_the_weights_and_begins_at_step_0(cli, config, train):
    first, still = train("first", "llama"), {"learning_rate": 1e-12, "steps": 2}
    second = train("second", "llama", start_from=str(first), lora=LORA, loop=still)
    scorer = {name: tensor for name, tensor in weights(second).items() if "lora" not in name}
    torch.testing.assert_close(scorer, weights(first))
    assert "Trained for 2 steps" in (second / "README.md").read_text()
    assert "needs the trunk" in cli("train", config("other", "lfm2", start_from=str(first))).err
    frozen = config("other", "llama", start_from=str(second), lora=False)
    assert "needs the lora" in cli("train", frozen).err
    third = train("third", "llama", start_from=str(second), loop=still)
    torch.testing.assert_close(weights(third), weights(second))


@pytest.fixture
def head_file(tmp_path, trunk):
    torch.manual_seed(1)
    config = {"hidden_size": 32, "backbone_id": str(trunk("qwen3_5"))}
    torch.save({"head": Scorer(32).state_dict(), "config": config}, tmp_path / "head.pt")
    return tmp_path / "head.pt"


def test_the_recipes_head_is_imported_with_a_warning(cli, train, head_file, tmp_path):
    run = cli("import-head", head_file, "--out", tmp_path / "model")
    assert run.status == 0
    assert "unverified" in run.err
    head = torch.load(head_file)["head"]
    torch.testing.assert_close(loaded(tmp_path / "model").open_network().scorer.state_dict(), head)
    warm = train("warm", "qwen3_5", start_from=str(head_file), loop={"learning_rate": 1e-12})
    torch.testing.assert_close(weights(warm), weights(tmp_path / "model"))
    assert "not empty" in cli("import-head", head_file, "--out", tmp_path / "model").err


def test_a_head_of_another_width_or_with_code_is_refused(cli, head_file, tmp_path):
    class Code:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    config = torch.load(head_file)["config"]
    for head, words in [(Scorer(8).state_dict(), "do not fit"), (Code(), "not the recipe's head")]:
        torch.save({"head": head, "config": config}, head_file)
        run = cli("import-head", head_file, "--out", tmp_path / "model")
        assert run.status == 2
        assert words in run.err
    assert not (tmp_path / "ran").exists()


def test_the_recipes_configurations_run_on_a_small_trunk(
    cli, trunk, tmp_path, monkeypatch, write_rows
):
    def download(name, filename, **_):
        split = Path(filename).name.partition("-")[0]
        assert name == "ZefanCai/Open-Jev"
        row = {"kind": "noul", "question": "is it late", "options": ["no", "yes"], "split": split}
        made = [row | {"state_json": f'"{split} {i}"', "target": [i, 1 - i]} for i in (0, 1)]
        return write_rows(f"{split}.jsonl", made)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.chdir(tmp_path)
    files = sorted(CONFIGS.glob("recipe-*.yaml"))
    assert len(files) == 4
    for file in files:
        settings = read_document(file)
        assert settings["trunk"] == "Qwen/Qwen3.5-4B"
        settings["trunk"], settings["loop"]["steps"] = str(trunk("qwen3_5")), 1
        Path("small.json").write_text(json.dumps(settings))
        run = cli("train", "small.json")
        assert run.status == 0, run.err
        spec = loaded(settings["out"]).stored.manifest.open
        assert spec.scorer and spec.calibration
        assert (spec.lora is not None) == ("lora" in file.name)


@pytest.mark.parametrize("name", ["default-adapter", "commercial-adapter"])
def test_the_adapters_configurations_run_on_a_small_trunk(train, rows, write_rows, name):
    settings = read_document(CONFIGS / f"{name}.yaml")
    sources = enumerate(settings["data"]["source_weights"])
    lessons = [row for seed, source in sources for row in rows(2, seed, source=source)]
    data = settings["data"] | {
        "train": write_rows("lessons.jsonl", lessons),
        "calibration": write_rows("held.jsonl", rows(6, 99)),
    }
    loop = settings["loop"] | {"steps": 1}
    out = train(name, data=data, loop=loop, lora=settings["lora"], blind_layers=1)
    spec = loaded(out).stored.manifest.open
    assert spec.lora.rank == 16
    assert spec.calibration
