"""The recipe's scorer on a frozen causal trunk, and with LoRA: the same data, seed and steps.

    python benchmarks/frozen_vs_lora.py DATA

Each state gets one of its questions, with at most four options. Finished work is kept in --out,
so a stopped run goes on where it was.
"""

import argparse
import json
import logging
from pathlib import Path
from random import Random

import likelier
from likelier.data.reading import read_examples
from likelier.data.sampling import only, with_fewer_options
from likelier.evaluation import compare, evaluate
from likelier.evaluation.predict import predict
from likelier.folder import MANIFEST
from likelier.training.open_head import train
from likelier.training.settings import TrainSettings

SOURCES = ("clinc150", "hwu64", "nlupp", "cebab")
BATCH = 16


def write_sample(data, split, questions, path):
    random = Random(0)
    with path.open("w", encoding="utf-8") as file:
        for source in SOURCES:
            examples = read_examples(data / "text" / source, split=split)
            for example in random.sample(examples, questions // len(SOURCES)):
                name = random.choice(list(example.questions))
                example = with_fewer_options(only(example, [name]), 4, random)
                row = {"state": example.state, "source": source, "labels": example.targets}
                print(
                    json.dumps(row | {"questions": {name: example.questions[name].to_dict()}}),
                    file=file,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the folder that holds text/")
    parser.add_argument("--trunk", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--test-questions", type=int, default=400)
    parser.add_argument("--out", type=Path, default=Path("runs/frozen-vs-lora"))
    args = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("likelier").setLevel(logging.INFO)

    args.out.mkdir(parents=True, exist_ok=True)
    for split, questions in {"train": BATCH * args.steps, "test": args.test_questions}.items():
        if not (path := args.out / f"{split}.jsonl").exists():
            write_sample(args.data, split, questions, path)
    loop = {"steps": args.steps, "batch_size": BATCH, "learning_rate": 5e-4}
    loop |= {"schedule": "cosine", "warmup": 0.1, "validate_every": 20, "checkpoint_every": 2}
    shared = {"trunk": args.trunk, "data": {"train": str(args.out / "train.jsonl")}, "loop": loop}
    runs = {"lora": {"dropout": 0}, "frozen": None}  # On a CPU, dropout is a third of a step.
    for name, lora in runs.items():
        if not (args.out / name / MANIFEST).exists():
            train(TrainSettings(out=args.out / name, lora=lora, **shared), resume=True)

    test = read_examples(args.out / "test.jsonl")
    answers = {name: predict(likelier.load(args.out / name), test) for name in runs}
    for name, predictions in answers.items():
        report = evaluate(predictions)
        print(f"{name}: majority {report.majority_accuracy:.3f}")
        for source, part in report.by_source.items():
            print(f"  {source:<10} {part.accuracy:.3f}  majority {part.majority_accuracy:.3f}")
    overall = compare(*answers.values(), names=tuple(runs)).overall
    for metric in ("accuracy", "loss", "ece"):
        found = overall[metric]
        low, high = found.interval
        print(
            f"{metric}: LoRA {found.first:.3f}, frozen {found.second:.3f}, "
            f"difference {found.difference:+.3f} ({low:+.3f} to {high:+.3f})"
        )


if __name__ == "__main__":
    main()
