"""How often the error bound is exceeded, over random halvings of Banking77's test split.

    python benchmarks/fit_bound.py DATA --model FITTED

FITTED was fitted on Banking77's train split. One half certifies the bound and the other tests it.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import binom

import likelier
from likelier.data.reading import read_examples
from likelier.evaluation.predict import predict
from likelier.review import certify


def one_split(table, labels, options, max_error, seed):
    known, fresh = np.array_split(np.random.default_rng(seed).permutation(len(labels)), 2)
    bound = certify(table[known], labels[known], options, max_error)
    passed, wrong = ~bound.needs_review(table), table.argmax(1) != labels
    count, errors = passed[fresh].sum(), (passed & wrong)[fresh].sum()
    plausible = bound.plausible(table[fresh])
    return {
        "certified": bound.certified,
        "automated": count / len(fresh),
        "error on the test half": errors / count if count else np.nan,
        "exceeded on the test half": errors > max_error * count,
        "exceeded beyond its noise": binom.sf(errors - 1, count, max_error) < 0.05,
        "exceeded on all rows": (passed & wrong).sum() > max_error * passed.sum(),
        "label among the plausible": plausible[np.arange(len(fresh)), labels[fresh]].mean(),
        "plausible options": plausible.sum(1).mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--splits", type=int, default=200)
    parser.add_argument("--max-error", type=float, nargs="+", default=[0.01, 0.02, 0.05])
    args = parser.parse_args()
    examples = read_examples(args.data / "text/banking77/test.jsonl.gz")
    predictions = predict(likelier.load(args.model), examples)
    table = np.array([p.probabilities for p in predictions])
    labels = np.array([np.argmax(p.target) for p in predictions])
    for max_error in args.max_error:
        options = predictions[0].options
        runs = [one_split(table, labels, options, max_error, seed) for seed in range(args.splits)]
        print(f"At most {max_error:.0%} wrong, mean of {args.splits} splits")
        for name in runs[0]:
            print(f"{name:>28}: {np.nanmean([run[name] for run in runs]):.4f}")
        print(f"{'least automated':>28}: {min(run['automated'] for run in runs):.4f}")


if __name__ == "__main__":
    main()
