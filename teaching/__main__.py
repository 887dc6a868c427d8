"""`python -m teaching DATA --out FOLDER` writes the three splits and prints their sizes."""

import argparse
import gzip
import json
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from teaching import corpus, splits


def write(path: Path, rows: list[corpus.Row]) -> None:
    lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows)
    partial = path.with_suffix(".partial")
    partial.write_bytes(gzip.compress("".join(lines).encode(), compresslevel=6, mtime=0))
    partial.replace(path)


def report(split: str, rows: list[corpus.Row]) -> None:
    print(f"{split:<22}{'states':>8}{'questions':>11}{'state words':>13}")
    source = itemgetter("source")
    groups = {name: list(group) for name, group in groupby(sorted(rows, key=source), source)}
    for name, group in (groups | {"all": rows}).items():
        questions = sum(len(row["questions"]) for row in group)
        words = sum(len(str(row["state"]).split()) for row in group)
        print(f"  {name:<20}{len(group):>8,}{questions:>11,}{words:>13,}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m teaching", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds text/SOURCE/train.jsonl.gz")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--commercial", action="store_true", help="leave out ShareAlike sets")
    options = parser.parse_args()
    try:
        taught, held = corpus.read(options.data, options.commercial)
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing. Name the folder that holds text/.")
    options.out.mkdir(parents=True, exist_ok=True)
    for split, rows in splits.build(taught, held).items():
        write(options.out / f"{split}.jsonl.gz", rows)
        report(split, rows)


if __name__ == "__main__":
    main()
