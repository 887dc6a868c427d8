"""What a network has learned, apart from what it downloaded: adding, saving and restoring it."""

from collections.abc import Mapping

import torch
from torch import nn

from likelier.errors import LikelierError
from likelier.specs import Lora

Tensors = Mapping[str, torch.Tensor]


def make_trainable(network: nn.Module, lora: Lora | None) -> None:
    """Freezes every pretrained weight and, with `lora`, adapts the linear layers among them."""
    for path, module in list(network.named_modules()):
        if path.rpartition(".")[2] != "pretrained":
            continue
        module.requires_grad_(False)
        if lora is not None:
            from peft import LoraConfig, inject_adapter_in_model

            linear = (name for name, m in module.named_modules() if isinstance(m, nn.Linear))
            config = LoraConfig(
                r=lora.rank,
                lora_alpha=lora.alpha,
                lora_dropout=lora.dropout,
                target_modules=[name for name in linear if name != "lm_head"],
            )
            inject_adapter_in_model(config, module)
            for parameter in module.parameters():
                if parameter.requires_grad:  # Small steps would vanish in a bf16 adapter.
                    parameter.data = parameter.data.float()


def learned(network: nn.Module) -> dict[str, torch.Tensor]:
    """The live tensors that a model folder stores, under their stored names."""
    return {
        name.replace(".default.", "."): tensor
        for name, tensor in network.state_dict().items()
        if "pretrained" not in name.split(".") or ".lora_" in name
    }


def for_storage(network: nn.Module) -> dict[str, torch.Tensor]:
    """Copies of the learned tensors. An adapter loses nothing that matters in half precision."""
    return {
        name: tensor.to("cpu", torch.float16 if ".lora_" in name else tensor.dtype, copy=True)
        for name, tensor in learned(network).items()
    }


@torch.no_grad()
def restore(network: nn.Module, tensors: Tensors, merge: Lora | None = None) -> None:
    """Loads stored tensors. With `merge`, the adapter among them is added into the trunk."""
    pending = dict(tensors)
    try:
        for name, tensor in learned(network).items():
            if pending[name].shape != tensor.shape:
                raise KeyError(name)
            tensor.copy_(pending.pop(name))
        for name in [name for name in pending if name.endswith(".lora_A.weight")]:
            if merge is not None:
                path = name.removesuffix(".lora_A.weight")
                weight = network.get_parameter(f"{path}.weight")
                down = pending.pop(name).to(weight.device, torch.float32)
                up = pending.pop(f"{path}.lora_B.weight").to(down)
                weight.data = (
                    weight.float().addmm(up, down, alpha=merge.alpha / merge.rank).to(weight)
                )
        if pending:
            raise KeyError(min(pending))
    except (KeyError, AttributeError, RuntimeError) as error:
        raise LikelierError(
            f"The stored weights do not fit this trunk and head (at {error}). "
            "Use the trunk, adapter rank and scorer that they were trained with."
        ) from None
