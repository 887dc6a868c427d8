"""Building the networks that a manifest describes."""

from typing import TypeVar

import torch
from safetensors.torch import load

from likelier.engine.hardware import Hardware
from likelier.errors import LikelierError
from likelier.heads import FittedHead, FittedNetwork, OpenNetwork, Scorer
from likelier.manifest import FittedSpec, Layout, OpenSpec, PooledSpec
from likelier.specs import Lora, Pretrained
from likelier.trunks.base import OpenTrunk, PooledTrunk
from likelier.trunks.encoder_weights import engine_can_run
from likelier.trunks.entailment import EntailmentTrunk
from likelier.trunks.hub import fetch_trunk, read_config
from likelier.trunks.sentence import SentenceTrunk
from likelier.weights import restore

Network = TypeVar("Network", OpenNetwork, FittedNetwork)


def describe_trunk(trunk: Pretrained, *, scorer: bool = False) -> OpenSpec:
    """How a pretrained model with no adapter answers open questions."""
    folder, pinned = fetch_trunk(trunk)
    config = read_config(folder)
    architecture = (config.get("architectures") or [config.get("model_type", "model")])[0]
    layout: Layout
    if config.get("model_type") == "deberta-v2" and engine_can_run(config):
        layout = "entailment-tree-1"
    elif config.get("model_type") == "siglip":
        layout = "captions-1"
    elif (
        architecture.endswith(("CausalLM", "LMHeadModel")) or config.get("model_type") == "qwen3_5"
    ):
        layout = "causal-scorer-1" if scorer else "causal-likelihood-1"
    else:
        raise LikelierError(
            f"'{trunk.name}' is a {architecture}, which cannot answer open questions. Name a "
            "causal language model, a DeBERTa-v3 entailment model or SigLIP, or use it with "
            "`likelier fit --trunk`."
        )
    sees = config.get("model_type") in ("siglip", "qwen3_5")
    return OpenSpec(trunk=pinned, layout=layout, scorer=scorer, sees=sees)


def open_network(spec: OpenSpec, hardware: Hardware) -> OpenNetwork:
    """With its pretrained weights only."""
    folder, _ = fetch_trunk(spec.trunk)
    trunk: OpenTrunk
    if spec.layout == "entailment-tree-1":
        trunk = EntailmentTrunk(folder, read_config(folder), hardware, spec.blind_layers)
    elif spec.layout == "captions-1":
        from likelier.trunks.siglip import SiglipTrunk

        trunk = SiglipTrunk(folder, hardware)
    elif spec.sees:
        from likelier.trunks.qwen_vision import QwenVisionTrunk

        trunk = QwenVisionTrunk(folder, hardware, for_scorer=spec.scorer)
    else:
        from likelier.trunks.causal import CausalTrunk

        trunk = CausalTrunk(folder, hardware, for_scorer=spec.scorer)
    return OpenNetwork(trunk, Scorer(trunk.width).to(hardware.device) if spec.scorer else None)


def pooled_trunk(spec: PooledSpec, hardware: Hardware) -> PooledTrunk:
    if spec.kind == "history":
        from likelier.histories.trunks import history_trunk

        return history_trunk(spec, hardware)
    if spec.kind == "pictures":
        from likelier.trunks.pictures import PictureTrunk

        return PictureTrunk(spec, hardware)
    return SentenceTrunk(fetch_trunk(spec.encoder)[0], hardware)


def fitted_network(spec: FittedSpec, hardware: Hardware) -> FittedNetwork:
    """With its pretrained weights only."""
    trunk = pooled_trunk(spec.trunk, hardware)
    counts = [len(fixed.question.keys) for fixed in spec.questions.values()]
    head = FittedHead(trunk.width, counts, spec.hidden, spec.shared)
    landmarks = spec.novelty.landmarks if spec.novelty else 0
    if spec.blend is not None:
        from likelier.histories.blend import BlendedNetwork
        from likelier.histories.trunks import HistoryTrunk

        assert isinstance(trunk, HistoryTrunk)
        return BlendedNetwork(trunk, head, spec.blend, landmarks).to(hardware.device)
    return FittedNetwork(trunk, head, landmarks).to(hardware.device)


@torch.inference_mode(False)
def for_inference(
    network: Network, weights: bytes | None, lora: Lora | None, hardware: Hardware
) -> Network:
    """The network with what it learned, its adapter merged, in the hardware's precision."""
    restore(network, load(weights) if weights else {}, merge=lora)
    network.requires_grad_(False).eval()
    network.trunk.specialise(hardware)
    return network
