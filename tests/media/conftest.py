import json
from functools import cache

import pytest
import tiny
import torch
import transformers

import likelier

_TOWER = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.2,
}
_IMAGE = _TOWER | {"image_size": 32, "patch_size": 8}
_QWEN_VISION = {
    "depth": 2,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_heads": 2,
    "patch_size": 4,
    "out_hidden_size": 32,
    "num_position_embeddings": 16,
    "initializer_range": 0.2,
}
_ROPE = {
    "rope_type": "default",
    "rope_theta": 100.0,
    "partial_rotary_factor": 0.25,
    "mrope_section": [2, 1, 1],
    "mrope_interleaved": True,
}
_FAMILIES = {
    "dinov2": ("Dinov2Model", _IMAGE),
    "vit": ("ViTModel", _IMAGE),
    "siglip": (
        "SiglipModel",
        {
            "vision_config": _IMAGE,
            "text_config": tiny.CAUSAL | {"max_position_embeddings": 32, "projection_size": 32},
        },
    ),
    "qwen": (
        "Qwen3_5ForConditionalGeneration",
        {
            "text_config": tiny.FAMILIES["qwen3_5"][1]
            | {"rope_parameters": _ROPE, "max_position_embeddings": 1024},
            "vision_config": _QWEN_VISION,
            "image_token_id": 156,
            "video_token_id": 157,
            "vision_start_token_id": 158,
            "vision_end_token_id": 159,
        },
    ),
}


@pytest.fixture(scope="session")
def seeing(tmp_path_factory):
    """seeing("siglip") is the folder of a tiny random model that takes pictures."""

    @cache
    def save(family):
        folder = tmp_path_factory.mktemp("seeing") / f"seeing-{family}"
        kind = getattr(transformers, _FAMILIES[family][0])
        torch.manual_seed(0)
        transformers.utils.logging.disable_progress_bar()
        kind(kind.config_class(**_FAMILIES[family][1])).save_pretrained(folder)
        template = "$A [SEP]" if family == "siglip" else "[CLS] $A"
        tiny.tokenizer(template).save(str(folder / "tokenizer.json"))
        scaling = {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.3, 0.4]}
        (folder / "preprocessor_config.json").write_text(json.dumps(scaling))
        return folder

    return save


@pytest.fixture(scope="session")
def siglip(seeing):
    return likelier.load(seeing("siglip"), device="cpu", precision="fp32")
