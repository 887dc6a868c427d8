"""The training loop. Every head and every kind of state learns here."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, Literal

import torch
from accelerate import Accelerator
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import nn

from likelier.errors import LikelierError
from likelier.progress import progress_bar
from likelier.specs import Spec
from likelier.training.checkpoints import Checkpoints, Progress
from likelier.weights import learned, restore

log = logging.getLogger(__name__)

_HALF = {"bf16": torch.bfloat16, "fp16": torch.float16}


class LoopSettings(Spec):
    """With `keep_best`, the weights with the lowest validation loss are kept in place of the last.

    `patience` stops a run after that many validations without a new best.
    """

    steps: PositiveInt
    batch_size: PositiveInt = 16
    accumulate: PositiveInt = 1
    learning_rate: PositiveFloat = 1e-4
    schedule: Literal["constant", "cosine"] = "constant"
    warmup: float = Field(0, ge=0, lt=1)
    weight_decay: NonNegativeFloat = 0.01
    clip: PositiveFloat = 1.0
    precision: Literal["fp32", "bf16", "fp16"] | None = None
    seed: NonNegativeInt = Field(0, lt=2**31)
    validate_every: PositiveInt = 100
    checkpoint_every: PositiveInt = 15
    keep_best: bool = False
    patience: PositiveInt | None = None

    def ends_at(self, progress: Progress) -> bool:
        return progress.step >= self.steps or progress.waited == self.patience

    def rate_share(self, step: int) -> float:
        """The share of the learning rate at a step counted from 0."""
        rising = self.warmup * self.steps
        if step < rising:
            return min(1.0, (step + 1) / rising)
        if self.schedule == "constant":
            return 1.0
        return (1 + math.cos(math.pi * (step - rising) / (self.steps - rising))) / 2


class Learner(ABC):
    """A network with its data. The loop trains whichever parameters require gradients."""

    network: nn.Module

    @abstractmethod
    def batches(self, size: int, seed: int) -> Iterator[Sequence[Any]]:
        """Endless, and the same for the same seed: a resumed run skips the ones it has seen."""

    @abstractmethod
    def loss(self, batch: Sequence[Any]) -> torch.Tensor:
        """Summed, not averaged, over any slice of a batch."""

    def weight(self, batch: Sequence[Any]) -> float:
        """What a whole batch's summed loss is divided by."""
        return len(batch)

    def validate(self) -> dict[str, float] | None:
        """Figures on held-out data, with "loss" among them."""
        return None

    def parameter_groups(self) -> list[dict[str, Any]]:
        """As torch's optimisers take them. A group may set its own "lr" or "weight_decay"."""
        return [{"params": [p for p in self.network.parameters() if p.requires_grad]}]


def start_accelerator() -> Accelerator:
    """Joins the other processes under torchrun or `accelerate launch`, and picks this one's GPU."""
    on_cpu = not (torch.cuda.is_available() or torch.mps.is_available())
    # A launcher's own mixed precision would scale the loss a second time.
    return Accelerator(cpu=on_cpu, mixed_precision="no")


def run(
    learner: Learner,
    settings: LoopSettings,
    checkpoints: Checkpoints | None = None,
    title: str = "Training",
) -> Progress:
    """Trains, from the checkpoint if there is one, and leaves the network in evaluation mode."""
    accelerator, network = start_accelerator(), learner.network
    groups = learner.parameter_groups()
    parameters = [parameter for group in groups for parameter in group["params"]]
    device, half = parameters[0].device.type, _HALF.get(settings.precision or "fp32")
    optimiser = torch.optim.AdamW(
        groups, settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    peaks = [group["lr"] for group in optimiser.param_groups]
    # Accelerate fixes its mixed precision for the life of a process, which may train many models.
    scaler = torch.amp.GradScaler(device, enabled=half is torch.float16)
    progress = checkpoints.load(network, optimiser, scaler) if checkpoints else Progress()
    batches = islice(learner.batches(settings.batch_size, settings.seed), progress.step, None)
    rank, processes = accelerator.process_index, accelerator.num_processes

    network.train()
    with progress_bar(title, settings.steps, progress.step, rank == 0) as advance:
        while not settings.ends_at(progress):
            batch, loss = next(batches), torch.zeros((), device=parameters[0].device)
            weight = learner.weight(batch)
            for part in range(rank, processes * settings.accumulate, processes):
                if len(piece := batch[part :: processes * settings.accumulate]):
                    # Dropout depends on the step and the piece alone, so no generator's state needs
                    # saving, and a piece gives the same gradient in whichever process it runs.
                    _seed(device, hash((settings.seed, progress.step, part)))
                    with torch.autocast(device, half, enabled=half is not None):
                        share = learner.loss(piece) / weight
                    accelerator.backward(scaler.scale(share))
                    loss += share.detach()
            if processes > 1:
                loss = accelerator.reduce(loss, "sum")
                _sum_gradients(accelerator, parameters)
            if not loss.isfinite():
                raise LikelierError(
                    f"The loss stopped being a number at step {progress.step + 1}. "
                    "Lower the learning rate, or train in fp32."
                )
            for group, peak in zip(optimiser.param_groups, peaks, strict=True):
                group["lr"] = peak * settings.rate_share(progress.step)
            scaler.unscale_(optimiser)
            nn.utils.clip_grad_norm_(parameters, settings.clip)
            scaler.step(optimiser)
            scaler.update()
            optimiser.zero_grad()
            progress.step += 1
            advance(f"loss {loss:.3f}")

            if progress.step % settings.validate_every == 0 or progress.step == settings.steps:
                with torch.no_grad(), torch.autocast(device, half, enabled=half is not None):
                    figures = _validate(learner, progress, settings.keep_best)
                level = logging.INFO if checkpoints and rank == 0 else logging.DEBUG
                log.log(level, "Step %d: batch loss %.3f%s", progress.step, loss, _shown(figures))
            due = progress.step % settings.checkpoint_every == 0 or settings.ends_at(progress)
            if checkpoints and rank == 0 and due:
                checkpoints.save(progress, network, optimiser, scaler)
    if progress.best:
        restore(network, progress.best)
    network.eval()
    return progress


def _seed(device: str, seed: int) -> None:
    """`torch.manual_seed` also visits every absent backend, which outlasts a small step."""
    (torch.default_generator.manual_seed if device == "cpu" else torch.manual_seed)(seed)


def _sum_gradients(accelerator: Accelerator, parameters: list[nn.Parameter]) -> None:
    """One exchange a step. A process whose slice of the batch was empty adds zeros."""
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    total = accelerator.reduce(torch.cat([gradient.flatten() for gradient in gradients]), "sum")
    for p, gradient in zip(parameters, total.split([p.numel() for p in parameters]), strict=True):
        p.grad = gradient.view_as(p)


def _validate(learner: Learner, progress: Progress, keep_best: bool) -> dict[str, float]:
    learner.network.eval()
    figures = learner.validate()
    learner.network.train()
    if figures is None:
        return {}
    improved = all(figures["loss"] < earlier["loss"] for earlier in progress.history)
    progress.history.append({"step": progress.step, **figures})
    progress.waited = 0 if improved else progress.waited + 1
    if improved and keep_best:
        progress.best = {name: t.clone() for name, t in learned(learner.network).items()}
    return figures


def _shown(figures: dict[str, float]) -> str:
    listed = ", ".join(f"{name} {value:.3f}" for name, value in figures.items())
    return listed and f"; validation {listed}"
