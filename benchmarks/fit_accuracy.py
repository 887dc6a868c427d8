"""Accuracy, calibration and time of `likelier fit`, from a source's train split to its test split.

    python benchmarks/fit_accuracy.py DATA banking77 [--out FOLDER] [FLAGS OF likelier fit]

The time is that of the whole command in a new process, with the trunks already downloaded.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import likelier
from likelier.data.reading import read_examples
from likelier.evaluation import evaluate
from likelier.evaluation.predict import predict

OUT_OF_SCOPE = "out of scope"


def timed_fit(data, out, flags):
    began = time.perf_counter()
    command = [sys.executable, "-m", "likelier", "fit", data, "--out", out, *flags]
    subprocess.run(command, check=True)
    return time.perf_counter() - began


def show(name, figures):
    low, high = figures.intervals["accuracy"]
    line = (
        f"{name}: {figures.count:,} answers, accuracy {figures.accuracy:.4f} ({low:.3f} to "
        f"{high:.3f}), macro F1 {figures.macro_f1:.4f}, ECE {figures.ece:.4f}, "
        f"majority {figures.majority_accuracy:.3f}"
    )
    if figures.automated_error is not None:
        line += f", automated {figures.automated:.1%} at an error of {figures.automated_error:.2%}"
    print(line)


def show_scope(predictions):
    """CLINC150's own two figures, and how well doubt alone ranks the rows that are out of scope."""
    from sklearn.metrics import roc_auc_score

    index = predictions[0].options.index(OUT_OF_SCOPE)
    table = np.array([p.probabilities for p in predictions])
    labels = np.array([np.argmax(p.target) for p in predictions])
    right, outside = table.argmax(1) == labels, labels == index
    doubt = 1 - np.delete(table, index, 1).max(1)
    print(
        f"in scope: accuracy {right[~outside].mean():.4f}; out of scope: {outside.mean():.1%} of "
        f"rows, recall {right[outside].mean():.3f}, ROC-AUC {roc_auc_score(outside, doubt):.3f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("data", type=Path)
    parser.add_argument("source")
    parser.add_argument("--out", type=Path, help="keeps the model; one that exists is only scored")
    args, flags = parser.parse_known_args()
    source = args.data / "text" / args.source
    with TemporaryDirectory() as scratch:
        out = args.out or Path(scratch, "model")
        if not out.exists():
            print(f"fit: {timed_fit(source / 'train.jsonl.gz', out, flags):.1f} s", flush=True)
        model = likelier.load(out)
    predictions = predict(model, read_examples(source / "test.jsonl.gz"))
    report = evaluate(predictions)
    show(f"{args.source} in {model.hardware.precision}", report)
    for name, figures in report.by_question.items() if len(report.by_question) > 1 else ():
        show(f"  {name}", figures)
    if OUT_OF_SCOPE in predictions[0].options:
        show_scope(predictions)


if __name__ == "__main__":
    main()
