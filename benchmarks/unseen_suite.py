"""Accuracy and ECE on five data sets that the default adapter was not taught from.

    python benchmarks/unseen_suite.py DATA --out FOLDER --method bf16 --method one-pass-per-option

A method is a precision for Likelier, or a peer. Answers are kept in FOLDER as they come, so a
stopped run goes on. Compare candidates with --split train, and report once on the test split.
"""

import argparse
import gzip
import json
from itertools import islice
from pathlib import Path

import numpy as np
import torch

import likelier
from likelier.engine.hardware import Hardware
from likelier.specs import DEFAULT_TRUNK

SUITE = ("tweeteval", "trec", "sst5", "stsb", "banking77")


def rows(data, source, split, count):
    """The first rows of a shuffled split, as state, question and the right option's index."""
    with gzip.open(data / "text" / source / f"{split}.jsonl.gz", "rt", encoding="utf-8") as lines:
        for row in map(json.loads, islice(lines, count)):
            [question], [label] = row["questions"].values(), row["labels"].values()
            if question["type"] == "choice":
                label = list(question["criteria"]).index(label)
            yield row["state"], question, int(not label) if question["type"] == "noul" else label


def ours(folder, precision):
    model = likelier.load(folder, precision=precision, cache_mb=0)

    def answer(batch):
        results = model.run([model.prepare(state, {"q": question}) for state, question, _ in batch])
        return [list(result.probabilities["q"].values()) for result in results]

    return answer


def one_pass_per_option():
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    name, revision = DEFAULT_TRUNK.name, DEFAULT_TRUNK.revision
    tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
    model = AutoModelForSequenceClassification.from_pretrained(
        name, revision=revision, dtype=Hardware.choose("cpu").dtype
    )

    @torch.inference_mode()
    def answer(batch):
        pairs, counts = [], []
        for state, question, _ in batch:
            if isinstance(state, dict):
                state = " ".join(f"{key}: {value}" for key, value in state.items())
            options = question.get("criteria") or [""]
            if isinstance(options, dict):
                options = [f"{name}: {text}" if text else name for name, text in options.items()]
            pairs += [(state, f"{question['instructions']} {text}".strip()) for text in options]
            counts.append(len(options))
        order = torch.tensor([len(ids) for ids in tokenizer(pairs).input_ids]).argsort()
        logits = torch.empty(len(pairs), 2)
        for part in order.split(24):
            inputs = tokenizer([pairs[i] for i in part], padding=True, return_tensors="pt")
            logits[part] = model(**inputs).logits.float()
        # As in the zero-shot pipeline: one claim against its denial, or several against each other.
        return [
            (r[0] if len(r) == 1 else r[:, 0]).softmax(0).tolist() for r in logits.split(counts)
        ]

    return answer


def decision_pipeline():
    from transformers import pipeline

    pipe = pipeline(
        "decision", "HuggingFaceTB/SmolLM2-135M-Instruct", dtype=Hardware.choose("cpu").dtype
    )

    def answer(state, question):
        found = pipe({"state": state, "questions": {"q": question}})["q"]
        if question["type"] == "noul":
            return [found["noul"], 1 - found["noul"]]
        return list(found["probabilities"].values())

    return lambda batch: [answer(state, question) for state, question, _ in batch]


PEERS = {"one-pass-per-option": one_pass_per_option, "decision-pipeline": decision_pipeline}


def answers(answer, asked, path):
    known = json.loads(path.read_text()) if path.exists() else []
    while len(known) < len(asked):
        known += answer(asked[len(known) : len(known) + 20])
        path.with_suffix(".partial").write_text(json.dumps(known))
        path.with_suffix(".partial").replace(path)
    return known[: len(asked)]


def figures(by_source):
    """Each source counts the same. ECE is on the top answer, in ten bins of equal width."""
    right, sure = np.concatenate(by_source).T
    weights = np.concatenate([np.full(len(s), 1 / len(s) / len(by_source)) for s in by_source])
    gaps = np.bincount(np.minimum(sure * 10, 9).astype(int), weights * (right - sure))
    return f"accuracy {weights @ right:.3f}, ECE {abs(gaps).sum():.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--method", action="append", required=True)
    parser.add_argument("--model")
    parser.add_argument("--split", default="test")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--banking-count", type=int, default=500, help="77 options are slow")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for method in args.method:
        answer = PEERS[method]() if method in PEERS else ours(args.model, method)
        scored = {}
        for source in SUITE:
            count = args.banking_count if source == "banking77" else args.count
            if asked := list(rows(args.data, source, args.split, count)):
                given = answers(answer, asked, args.out / f"{method}.{args.split}.{source}.json")
                pairs = zip(given, asked, strict=True)
                scored[source] = np.array([(np.argmax(p) == row[2], max(p)) for p, row in pairs])
                right, sure = scored[source].mean(0)
                print(f"{method}, {source}: {right:.3f} of {len(asked)}, confidence {sure:.3f}")
        print(f"{method}: {figures(list(scored.values()))}")
        if scored.pop("banking77", None) is not None:
            print(f"{method} without banking77: {figures(list(scored.values()))}", flush=True)


if __name__ == "__main__":
    main()
