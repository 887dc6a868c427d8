"""The default model against transformers' zero-shot-classification pipeline on the same trunk.

    python benchmarks/decide_speed.py DATA

The peer runs in the first `--precision`, or else in bf16 where that is faster, at the best of
several batch sizes. Likelier's cache is off. The floor is the trunk's matrix products alone, on
the tree's tokens, in the peer's precision. The schema-warm figure has the cache on, with a new
state for questions already seen.
"""

import argparse
import itertools
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import torch
from timing import REQUESTS, best_seconds, request

import likelier
from likelier.engine.hardware import Hardware
from likelier.specs import DEFAULT_TRUNK

NUMBERS = itertools.count()
PEER_SCRIPT = f"""
import json, sys, torch, transformers
asked = json.load(open(sys.argv[1]))
pipe = transformers.pipeline("zero-shot-classification", {DEFAULT_TRUNK.name!r},
    revision={DEFAULT_TRUNK.revision!r}, dtype=getattr(torch, sys.argv[2]), device="cpu")
for q in asked["questions"].values():
    print(pipe(asked["state"], list(q["criteria"]), hypothesis_template=q["instructions"] + " {{}}",
        batch_size=4)["labels"][0])
"""


def peer_seconds(pipe, state, questions):
    """The batch size is picked on the first claims, and then the whole request is timed."""
    claims = [f"{q['instructions']} {name}" for q in questions.values() for name in q["criteria"]]
    sample, sizes = (claims, (8, 16, 32, 77)) if len(state) < 200 else (claims[:8], (1, 2, 4, 8))

    def seconds(labels, size, budget):
        return best_seconds(
            lambda: pipe(state, labels, hypothesis_template="{}", batch_size=size), budget
        )

    seconds(claims[:2], 2, 0)
    size = min(sizes, key=lambda size: seconds(sample, size, 1))
    return seconds(claims, size, 4), size


def on_a_new_state(model, state, questions):
    model.decide(f"{next(NUMBERS)} {state}", questions)


def floor_seconds(config, tokens, dtype):
    width, inner = config.hidden_size, config.intermediate_size
    shapes = [(width, 3 * width), (width, width), (width, inner), (inner, width)]
    pairs = [(torch.randn(tokens, a).to(dtype), torch.randn(b, a).to(dtype)) for a, b in shapes]
    layer = best_seconds(lambda: [torch.nn.functional.linear(*pair) for pair in pairs], 0.5)
    return layer * config.num_hidden_layers


def requests_table(args, dtype):
    import transformers

    name, revision = DEFAULT_TRUNK.name, DEFAULT_TRUNK.revision
    pipe = transformers.pipeline(
        "zero-shot-classification", name, revision=revision, dtype=dtype, device="cpu"
    )
    precisions = args.precision or [Hardware.choose("cpu").precision]
    models = {p: likelier.load(device="cpu", precision=p, cache_mb=0) for p in precisions}
    cached = {p: likelier.load(device="cpu", precision=p) for p in precisions}
    for name in args.request or REQUESTS:
        state, questions = request(args.data, name)
        peer, size = peer_seconds(pipe, state, questions)
        runs = {p: partial(model.decide, state, questions) for p, model in models.items()}
        tokens = next(iter(runs.values()))().input_tokens
        for precision, model in cached.items():
            runs[f"{precision}, schema-warm"] = partial(on_a_new_state, model, state, questions)
        floor = floor_seconds(pipe.model.config, tokens, dtype)
        print(f"{name}: peer {peer * 1e3:,.0f} ms in batches of {size}, floor {floor * 1e3:.0f} ms")
        for label, run in runs.items():
            ours = best_seconds(run, 1.5)
            ratios = f"{peer / ours:.1f}x the peer's speed, {ours / floor:.2f}x the floor's time"
            print(f"  {label}: {ours * 1e3:.0f} ms, {ratios}", flush=True)


def peak_megabytes(*command):
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def shell_table(args, dtype):
    """Whole processes, with their imports and loading."""
    files = {name: args.data / "requests" / f"{name}.json" for name in REQUESTS}
    decide = partial(peak_megabytes, "-m", "likelier", "decide")
    for name, file in files.items():
        print(f"{name}: peak memory {decide(file):,.0f} MB")
    ours = best_seconds(lambda: decide(files["ticket"]), 6)
    precision = str(dtype).removeprefix("torch.")
    peer = best_seconds(lambda: peak_megabytes("-c", PEER_SCRIPT, files["ticket"], precision), 16)
    print(f"ticket from the shell: {ours:.1f} s, peer {peer:.1f} s, ratio {ours / peer:.2f}")


def long_table(args):
    """The ticket's first question, about its state repeated to nearly the limit."""
    model = likelier.load(device="cpu", cache_mb=0)
    state, questions = request(args.data, "ticket")
    question = dict([next(iter(questions.items()))])
    for copies in (10, 40, 150):
        run = partial(model.decide, "\n".join([state] * copies), question)
        tokens, seconds = run().input_tokens, best_seconds(run, 5)
        print(f"{tokens:,} tokens: {seconds:.2f} s, {tokens / seconds:,.0f} a second", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--request", choices=REQUESTS, action="append")
    parser.add_argument("--precision", action="append")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--shell", action="store_true", help="time whole commands instead")
    instead.add_argument("--long", action="store_true", help="time ever longer states instead")
    args = parser.parse_args()
    dtype = Hardware.choose("cpu", args.precision and args.precision[0]).dtype
    if args.long:
        long_table(args)
    elif args.shell:
        shell_table(args, dtype)
    else:
        requests_table(args, dtype)


if __name__ == "__main__":
    main()
