"""Banking77 from a few examples a class: `likelier.fit`, or SetFit on the same trunk and rows.

    python benchmarks/fit_few_shot.py DATA [--draws 0 1 2 3 4] [--setfit ITERATIONS]

A time covers loading the trunk and fitting, without imports. --setfit needs the setfit package.
"""

import argparse
import gzip
import json
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import torch

from likelier.engine.hardware import Hardware
from likelier.evaluation import Prediction, summary
from likelier.fitting.api import fit
from likelier.fitting.settings import FAST_TRUNK


def banking(data, split):
    with gzip.open(data / f"text/banking77/{split}.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [(row["state"], row["labels"]["intent"]) for row in map(json.loads, lines)]
    return pl.DataFrame(rows, schema=["text", "label"], orient="row")


def draw(train, shots, seed):
    shuffled = train[np.random.default_rng(seed).permutation(len(train))]
    return shuffled.filter(pl.int_range(pl.len()).over("label") < shots)


def fit_likelier(rows):
    """Each fitter gives its classes, and a function from texts to their probabilities."""
    model = fit(rows)
    return model.questions["label"].options, lambda texts: [
        result.answers["label"].values for result in model.decide_many(texts)
    ]


def setfit_with(iterations):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    def fit_setfit(rows):
        model = SetFitModel.from_pretrained(FAST_TRUNK.name, revision=FAST_TRUNK.revision)
        # Its default of every pair would be over 500,000 pairs here. Its paper used 20 iterations.
        settings = TrainingArguments(
            num_iterations=iterations, save_strategy="no", report_to="none"
        )
        half = Hardware.choose("cpu").dtype == torch.bfloat16
        with TemporaryDirectory() as scratch, chdir(scratch):
            trainer = Trainer(model, settings, Dataset.from_dict(rows.to_dict(as_series=False)))
            forward = model.model_body.forward
            model.model_body.forward = torch.autocast("cpu", enabled=half)(forward)
            trainer.train()
        return model.model_head.classes_.tolist(), lambda texts: model.predict_proba(
            texts, as_numpy=True
        )

    return fit_setfit


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--shots", type=int, default=10)
    parser.add_argument("--draws", type=int, nargs="+", default=range(5), help="their seeds")
    parser.add_argument("--setfit", type=int, metavar="ITERATIONS")
    args = parser.parse_args()
    train, test = banking(args.data, "train"), banking(args.data, "test")
    fitter = setfit_with(args.setfit) if args.setfit else fit_likelier
    results = []
    for seed in args.draws:
        began = time.perf_counter()
        classes, answer = fitter(draw(train, args.shots, seed))
        seconds = time.perf_counter() - began
        scored = zip(answer(test["text"].to_list()), test["label"], strict=True)
        figures = summary(
            [Prediction("label", "choice", classes, p, np.equal(classes, y)) for p, y in scored]
        )
        results.append((figures["accuracy"], figures["ece"], seconds))
        print(
            "draw {}: accuracy {:.4f}, ECE {:.4f}, {:.1f} s".format(seed, *results[-1]), flush=True
        )
    print("mean: accuracy {:.4f}, ECE {:.4f}, {:.1f} s".format(*np.mean(results, 0)))


if __name__ == "__main__":
    main()
