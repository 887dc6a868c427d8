"""Answer the unseen suite with the two peers, and store their probabilities for unseen_suite.py.

    python benchmarks/unseen_peers.py DATA --out FOLDER

The entailment peer reads the state once for each option, so it takes far longer than Likelier.
"""

import argparse
import gzip
import json
from itertools import islice
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

SUITE = ("tweeteval", "trec", "sst5", "stsb", "banking77")
TRUNK = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
REVISION = "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8"


def rows(data, source, split, count):
    """The first rows of a shuffled split. Each row of the suite has one question."""
    with gzip.open(data / "text" / source / f"{split}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in islice(lines, count)]


def one_pass_per_option():
    tokenizer = AutoTokenizer.from_pretrained(TRUNK, revision=REVISION)
    model = AutoModelForSequenceClassification.from_pretrained(
        TRUNK, revision=REVISION, dtype=torch.float32
    )

    @torch.inference_mode()
    def answer(state, question):
        if isinstance(state, dict):
            state = " ".join(f"{key}: {value}" for key, value in state.items())
        options = question.get("criteria") or [""]
        if isinstance(options, dict):
            options = [f"{name}: {text}" if text else name for name, text in options.items()]
        claims = [f"{question['instructions']} {option}".strip() for option in options]
        logits = torch.empty(len(claims), 2)
        by_length = sorted(range(len(claims)), key=lambda i: len(tokenizer.tokenize(claims[i])))
        for batch in torch.tensor(by_length).split(26):
            pairs = [state] * len(batch), [claims[i] for i in batch]
            logits[batch] = model(**tokenizer(*pairs, padding=True, return_tensors="pt")).logits
        # As in the zero-shot pipeline: entailment against the rest for one claim, else across claims.
        return (logits[0] if question["type"] == "noul" else logits[:, 0]).softmax(0).tolist()

    return answer


PEERS = {"one-pass-per-option": one_pass_per_option}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--peer", choices=PEERS, action="append")
    parser.add_argument("--count", type=int, default=500)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for peer in args.peer or PEERS:
        answer = PEERS[peer]()
        for source in SUITE:
            answers = [
                answer(row["state"], *row["questions"].values())
                for row in rows(args.data, source, "test", args.count)
            ]
            (args.out / f"{peer}.{source}.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main()
