"""Reading a DeBERTa-v3 or BERT checkpoint into the engine's encoder.

Going straight to the file spares the seconds that importing transformers takes.
"""

import re
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from likelier.engine.encoder import Encoder, EncoderShape
from likelier.engine.hardware import Hardware
from likelier.errors import LikelierError

# The configurations whose arithmetic the engine has, each with transformers' default.
_REQUIRED: dict[str, dict[str, tuple[Any, Any]]] = {
    "deberta-v2": {
        "relative_attention": (True, False),
        "share_att_key": (True, False),
        "position_biased_input": (False, True),
        "norm_rel_ebd": ("layer_norm", "none"),
        "type_vocab_size": (0, 0),
        "conv_kernel_size": (0, 0),
        "hidden_act": ("gelu", "gelu"),
        "pooler_hidden_act": ("gelu", "gelu"),
    },
    "bert": {
        "position_embedding_type": ("absolute", "absolute"),
        "is_decoder": (False, False),
        "hidden_act": ("gelu", "gelu"),
    },
}
_NAMES = {
    r"^(deberta\.|bert\.)?(encoder\.)?": "",
    r"attention\.self\.(query|key|value)(_proj)?": r"\1",
    r"attention\.output\.dense": "mix",
    r"attention\.output\.LayerNorm": "mix_norm",
    r"intermediate\.dense": "up",
    r"output\.dense": "down",
    r"output\.LayerNorm": "down_norm",
    r"^embeddings\.word_embeddings": "words",
    r"^embeddings\.position_embeddings": "absolute",
    r"^embeddings\.LayerNorm": "norm",
    r"^rel_embeddings": "relative.embeddings",
    r"^LayerNorm": "relative.norm",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
}


def engine_can_run(config: dict[str, Any]) -> bool:
    required = _REQUIRED.get(config.get("model_type", ""))
    if required is None or any(config.get(k, usual) != v for k, (v, usual) in required.items()):
        return False
    if config["model_type"] == "bert":
        return True
    kinds = config.get("pos_att_type") or []
    return (
        set(kinds.split("|") if isinstance(kinds, str) else kinds) == {"c2p", "p2c"}
        and config.get("position_buckets", 0) > 0
        and config.get("max_relative_positions", -1) < 1
        and config.get("embedding_size", config["hidden_size"]) == config["hidden_size"]
    )


def read_encoder(
    folder: Path, config: dict[str, Any], hardware: Hardware, blind_layers: int = 0
) -> tuple[Encoder, dict[str, torch.Tensor]]:
    """The encoder in fp32, and the checkpoint's other tensors, such as its classifier."""
    shape = EncoderShape(
        vocabulary=config["vocab_size"],
        width=config["hidden_size"],
        inner_width=config["intermediate_size"],
        layers=config["num_hidden_layers"],
        heads=config["num_attention_heads"],
        positions=config["max_position_embeddings"],
        buckets=config["position_buckets"] if config["model_type"] == "deberta-v2" else 0,
        epsilon=config["layer_norm_eps"],
    )
    if blind_layers >= shape.layers:
        raise LikelierError(f"blind_layers must be under the trunk's {shape.layers} layers.")
    tensors = {}
    try:
        for file in folder.glob("model*.safetensors"):
            for name, tensor in load_file(file).items():
                for pattern, replacement in _NAMES.items():
                    name = re.sub(pattern, replacement, name)
                # The word table stays as it is on disk: only the rows in use are ever paged in.
                tensor = tensor if name == "words.weight" else tensor.float()
                tensors[name] = tensor.to(hardware.device)
        if (types := tensors.pop("embeddings.token_type_embeddings.weight", None)) is not None:
            tensors["absolute.weight"] = tensors["absolute.weight"] + types[0]
        with torch.device("meta"):
            encoder = Encoder(shape, blind_layers)
        encoder.load_state_dict({k: tensors.pop(k) for k in encoder.state_dict()}, assign=True)
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise LikelierError(
            f"The weights in {folder} are damaged or incomplete ({error}). Download them again."
        ) from None
    return encoder, tensors
