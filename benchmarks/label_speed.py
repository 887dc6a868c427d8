"""`likelier label` against sentence-transformers on the same trunk, and its growth with the rows.

    python benchmarks/label_speed.py DATA --model FITTED --sizes 100000 1000000

FITTED is a model fitted on text, such as Banking77's. Needs sentence-transformers.
"""

import argparse
import csv
import gzip
import json
import os
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory


def banking_texts(data):
    with gzip.open(data / "text/banking77/train.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line)["state"] for line in lines]


def write_rows(path, texts, count):
    """Texts repeat in a long table. Likelier keeps no cache here, so that gains it nothing."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text"])
        writer.writerows(enumerate(islice(cycle(texts), count)))
    return path


def whole_command(table, out, model):
    """Seconds and peak megabytes of a new process, with its imports and model loading."""
    command = ["label", table, "--model", model, "--text", "text", "--out", out]
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "likelier", *command])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("likelier label failed.")
    return time.perf_counter() - began, usage.ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def against_peer(table, out, model, texts, repeats):
    """The models are loaded. Likelier goes from file to file; the peer only encodes a list."""
    from sentence_transformers import SentenceTransformer

    import likelier
    from likelier.labelling import Labeller, Task, label_table

    def labelling(ours):
        return lambda: label_table(Labeller(ours, table, Task(text=["text"])), out)

    models = [likelier.load(model, device="cpu", precision=p, cache_mb=0) for p in (None, "int8")]
    trunk = models[0].stored.manifest.fitted.trunk.encoder
    peer = SentenceTransformer(trunk.name, revision=trunk.revision, device="cpu")
    runs = {f"likelier label, {ours.hardware.precision}": labelling(ours) for ours in models}
    runs["sentence-transformers"] = lambda: peer.encode(texts)
    rates = dict.fromkeys(runs, 0.0)
    for _ in range(repeats):
        for name, run in runs.items():
            began = time.perf_counter()
            run()
            rates[name] = max(rates[name], len(texts) / (time.perf_counter() - began))
    print(f"{trunk.name}, {len(texts):,} rows, best of {repeats}")
    for name, rate in rates.items():
        ratio = rate / rates["sentence-transformers"]
        print(f"{name:>24}: {rate:8,.0f} rows/s {ratio:6.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--rows", type=int, default=5000, help="against the peer; 0 skips it")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--sizes", type=int, nargs="*", default=[], help="for time and memory")
    parser.add_argument("--format", default="csv", help="of the output")
    parser.add_argument("--words", type=int, help="cuts each text to so many, for a quicker run")
    args = parser.parse_args()
    texts = [" ".join(text.split()[: args.words]) for text in banking_texts(args.data)]
    with TemporaryDirectory() as folder:
        table, out = Path(folder, "in.csv"), Path(folder, f"out.{args.format}")
        # First, while this process is small: a child's peak memory starts from its parent's.
        for size in args.sizes:
            seconds, peak = whole_command(write_rows(table, texts, size), out, args.model)
            print(
                f"{size:>12,} rows: {seconds:8.1f} s {size / seconds:8,.0f} rows/s {peak:6,.0f} MB"
            )
        if args.rows:
            sample = list(islice(cycle(texts), args.rows))
            against_peer(
                write_rows(table, sample, args.rows), out, args.model, sample, args.repeats
            )


if __name__ == "__main__":
    main()
