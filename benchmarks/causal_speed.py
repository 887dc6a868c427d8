"""The tree against the recipe's method, one input for each option, on a causal trunk.

    python benchmarks/causal_speed.py DATA --trunk HuggingFaceTB/SmolLM2-135M-Instruct
    python benchmarks/causal_speed.py DATA --shape qwen3.5-4b --tokenizer FILE --device cuda

Both sides use the same weights, precision and scorer, and the recipe's gets its best batch size.
A shape has random weights, so it shows speed and agreement and nothing of accuracy.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers
from timing import REQUESTS, best_seconds, request
from torch.nn.utils.rnn import pad_sequence

from likelier.engine.hardware import Hardware
from likelier.networks import describe_trunk, open_network
from likelier.requests import parse_questions
from likelier.specs import Pretrained
from likelier.trunks.hub import fetch_trunk
from likelier.trunks.tokenizer import TextTokenizer

SHAPES = {
    "qwen3.5-4b": lambda: transformers.Qwen3_5TextConfig(
        hidden_size=2560,
        intermediate_size=9216,
        num_hidden_layers=32,
        num_attention_heads=16,
        num_key_value_heads=4,
        head_dim=256,
        linear_num_key_heads=16,
        linear_num_value_heads=32,
        tie_word_embeddings=True,
    ),
    "lfm2.5-350m": lambda: transformers.Lfm2Config(
        vocab_size=131_072,  # Room for any tokenizer. The table's size does not affect the time.
        hidden_size=1024,
        intermediate_size=6656,
        num_hidden_layers=16,
        num_attention_heads=16,
        num_key_value_heads=8,
        full_attn_idxs=[2, 5, 8, 10, 12, 14],
    ),
}


def random_trunk(shape, tokenizer, folder, hardware):
    with hardware.device:
        model = transformers.AutoModelForCausalLM.from_config(SHAPES[shape](), dtype=hardware.dtype)
    model.save_pretrained(folder)
    shutil.copy(tokenizer, folder / "tokenizer.json")
    return folder


def one_input_per_option(body, scorer, tokenize, state, questions, batch_size):
    inputs = [
        torch.tensor(
            tokenize.opening
            + tokenize(f"State: {state}")
            + tokenize(f"\nQuestion: {question.prompt}\nOption:")
            + tokenize(f" {option}\nDecision:")
        )
        for question in questions
        for option in question.option_texts
    ]
    logits = []
    for first in range(0, len(inputs), batch_size):
        batch = inputs[first : first + batch_size]
        tokens = pad_sequence(batch, batch_first=True).to(body.device)
        hidden = body(tokens, use_cache=False).last_hidden_state
        logits.append(scorer(hidden[range(len(batch)), [len(row) - 1 for row in batch]]))
    return torch.cat(logits).cpu()


@torch.inference_mode()
def compare(folder, hardware, args):
    spec = describe_trunk(Pretrained(name=str(folder)), scorer=True)
    network, tokenize = open_network(spec, hardware).eval(), TextTokenizer(folder)
    network.trunk.specialise(hardware)
    body = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=hardware.dtype)
    body = body.base_model.to(hardware.device)
    sizes = (1, 4, 20) if hardware.device.type == "cpu" else (20, 128)
    for name in args.request or REQUESTS:
        state, asked = request(args.data, name)
        questions = tuple(parse_questions(asked).values())

        def ours(state=state, questions=questions):
            return network([network.trunk.plan(state, questions)]).cpu()

        def theirs(size, state=state, questions=questions):
            return one_input_per_option(body, network.scorer, tokenize, state, questions, size)

        gap = (ours() - theirs(sizes[0])).abs().max()
        peer, size = min((best_seconds(lambda s=s: theirs(s), 1), s) for s in sizes)
        tree = best_seconds(ours)
        print(
            f"{name}: {tree * 1e3:,.0f} ms against {peer * 1e3:,.0f} ms in batches of {size}, "
            f"{peer / tree:.1f}x in {hardware.precision}; logits within {gap:.1e}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trunk", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--shape", choices=SHAPES)
    parser.add_argument("--tokenizer", type=Path, help="a tokenizer.json, for --shape")
    parser.add_argument("--request", choices=REQUESTS, action="append")
    parser.add_argument("--device")
    parser.add_argument("--precision")
    args = parser.parse_args()
    hardware = Hardware.choose(args.device, args.precision)
    with TemporaryDirectory() as scratch:
        if args.shape:
            folder = random_trunk(args.shape, args.tokenizer, Path(scratch), hardware)
        else:
            folder = fetch_trunk(Pretrained(name=args.trunk))[0]
        compare(folder, hardware, args)


if __name__ == "__main__":
    main()
