"""A whole run of `likelier train` for the open head: read, teach, calibrate, save."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from likelier.calibration import OpenCalibration
from likelier.cards import model_card
from likelier.data.example import Example
from likelier.data.reading import check_disjoint, mixes_splits, read_examples
from likelier.data.sampling import capped
from likelier.engine.hardware import Hardware
from likelier.errors import LikelierError
from likelier.folder import CARD, MANIFEST, OPEN_WEIGHTS, Stored, check_free
from likelier.manifest import Manifest, OpenSpec
from likelier.model import Model
from likelier.networks import describe_trunk, open_network
from likelier.training import loop
from likelier.training.checkpoints import CHECKPOINT, Checkpoints, Progress
from likelier.training.open_learner import OpenLearner
from likelier.training.settings import DataSource, TrainSettings
from likelier.training.warm_start import inherited, warm_start
from likelier.weights import for_storage, make_trainable

log = logging.getLogger(__name__)


def train(settings: TrainSettings, resume: bool = False) -> None:
    """Leaves a model folder at `settings.out`."""
    accelerator = loop.start_accelerator()
    if accelerator.is_main_process:
        check_run_folder(settings.out, resume)
    accelerator.wait_for_everyone()
    settings = inherited(settings)
    spec, hardware = _describe(settings), Hardware.choose(settings.device)
    splits = _read_splits(settings)
    precision = settings.loop.precision or hardware.precision
    loop_settings = settings.loop.model_copy(update={"precision": precision})

    torch.manual_seed(settings.loop.seed)
    network = open_network(
        spec, Hardware(hardware.device, "bf16" if precision == "bf16" else "fp32")
    )
    make_trainable(network, settings.lora)
    if settings.start_from is not None:
        warm_start(network, spec, settings.start_from)
    learner = OpenLearner(
        network, splits["train"], splits["validation"], settings, hardware.batch_tokens
    )
    learner.check_longest([example for split in splits.values() for example in split])
    checkpoints = Checkpoints(settings.out, _fingerprint(settings, splits["train"]))
    progress = loop.run(learner, loop_settings, checkpoints)
    if not accelerator.is_main_process:
        return

    name = settings.name or settings.out.resolve().name
    manifest = Manifest(name=name, description=settings.description, open=spec)
    stored = Stored(manifest, {OPEN_WEIGHTS: save(for_storage(network))})
    del learner, network
    if splits["calibration"]:
        stored = calibrated(stored, splits["calibration"], hardware, settings.data.truncate)
    else:
        log.warning("With no data.calibration, the model's answers will say it is uncalibrated.")
    card = _card(stored.manifest, progress, splits["train"])
    check_run_folder(settings.out, resume=True)  # Another run may have finished there meanwhile.
    Stored(stored.manifest, {**stored.files, CARD: card.encode()}).write_into(settings.out)
    checkpoints.path.unlink(missing_ok=True)
    log.info("Saved the model in %s", settings.out)


def calibrated(
    stored: Stored, examples: Sequence[Example], hardware: Hardware, truncate: bool = False
) -> Stored:
    """The model with temperatures fitted on these examples, through the path that serves it."""
    assert stored.manifest.open is not None
    model = Model(stored, hardware)
    jobs = []
    for example in examples:
        with example.blamed():
            jobs.append(model.prepare(example.state, example.questions, truncate=truncate))
    rows = [
        (question.kind, output.by_question[name], example.targets[name], example.weight)
        for example, output in zip(examples, model.logits(jobs), strict=True)
        for name, question in example.questions.items()
    ]
    calibration = OpenCalibration.fit(*zip(*rows, strict=True))
    spec = stored.manifest.open.model_copy(update={"calibration": calibration})
    changes = {"open": spec, "precision": hardware.precision}
    return Stored(stored.manifest.model_copy(update=changes), stored.files)


def check_run_folder(folder: Path, resume: bool) -> None:
    if (folder / MANIFEST).exists():
        raise LikelierError(
            f"{folder} holds a finished run. Choose another 'out', and name this one in "
            "'start_from' to go on from its weights."
        )
    torn = [*folder.glob(".partial-*"), *folder.glob(".tmp??????")]  # Ours, and safetensors'.
    if (folder / CHECKPOINT).exists():
        if not resume:
            raise LikelierError(f"{folder} holds an unfinished run. Add --resume to go on with it.")
    elif not torn or set(folder.iterdir()) - set(torn):
        check_free(folder)
    for file in torn:
        file.unlink(missing_ok=True)


def _card(manifest: Manifest, progress: Progress, taught: Sequence[Example]) -> str:
    figures = progress.history[-1] if progress.history else {}
    if progress.best:
        figures = min(progress.history, key=lambda validation: validation["loss"])
    sources = ", ".join(sorted({example.source for example in taught}))
    steps = int(figures.get("step", progress.step))
    return model_card(manifest, [f"Trained for {steps:,} steps on: {sources}."], figures)


def _describe(settings: TrainSettings) -> OpenSpec:
    is_encoder = describe_trunk(settings.trunk).layout == "entailment-tree-1"
    scorer = settings.scorer
    if scorer is None:  # An adapted entailment encoder does best with its own classifier.
        scorer = not (is_encoder and settings.lora)
    if not scorer and settings.lora is None:
        raise LikelierError("With no scorer and no lora there is nothing to train. Set one.")
    if settings.blind_layers and not is_encoder:
        raise LikelierError("blind_layers is for entailment encoders only. Remove it.")
    changes = {"lora": settings.lora, "blind_layers": settings.blind_layers}
    return describe_trunk(settings.trunk, scorer=scorer).model_copy(update=changes)


def _read_splits(settings: TrainSettings) -> dict[str, list[Example]]:
    data = settings.data
    caps = {
        "train": data.max_questions,
        "validation": data.max_validation_questions,
        "calibration": data.max_calibration_questions,
    }
    splits = {
        split: [example for source in getattr(data, split) for example in _read(source, split)]
        for split in caps
    }
    check_disjoint(splits)
    if splits["calibration"]:
        taught = {repr(example.state) for example in splits["train"]}
        fresh = [example for example in splits["calibration"] if repr(example.state) not in taught]
        if not fresh:
            raise LikelierError("data.calibration is all in data.train. Give rows not trained on.")
        if shared := len(splits["calibration"]) - len(fresh):
            log.warning("Left out %d calibration states that are also in data.train.", shared)
        splits["calibration"] = fresh
    return {split: capped(splits[split], cap, settings.loop.seed) for split, cap in caps.items()}


def _read(source: DataSource, role: str) -> list[Example]:
    """A file of one split serves any role. Of several, the role's own is read."""
    path, split = Path(source.path), source.split
    if split is None and (not path.is_file() or mixes_splits(path)):
        split = role
    return read_examples(source.path, split=split, config=source.config, revision=source.revision)


def _fingerprint(settings: TrainSettings, examples: Sequence[Example]) -> dict[str, Any]:
    """All that decides the weights. Where and how often the run saves does not."""
    fields = settings.model_dump(mode="json", exclude={"out", "name", "description", "device"})
    for section in ("data", "loop"):
        fields |= {f"{section}.{key}": value for key, value in fields.pop(section).items()}
    del fields["loop.checkpoint_every"]
    digest = hashlib.sha256()
    for example in examples:
        digest.update(repr((example.state, example.targets, example.weight)).encode())
        digest.update(
            repr([(q.prompt, q.option_texts) for q in example.questions.values()]).encode()
        )
    return fields | {"training data": digest.hexdigest()}
