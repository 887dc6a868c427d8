"""Reads the train splits of the permitted sets, and sets aside the rows kept for calibration."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Corpus = dict[str, list[Row]]

COMMERCIAL = ("clinc150", "hwu64", "nlupp", "goemotions", "cebab", "bbq")
SHARE_ALIKE = ("sgd", "emobank", "snli_cad", "boolq")

HELD_EMOTIONS = ("caring", "confusion", "desire", "embarrassment", "realization", "remorse")
HELD_SERVICES = ("Homes_1", "Calendar_1", "Services_2")


def one_in(count: int, text: str) -> bool:
    return zlib.crc32(text.encode()) % count == 0


def emotions(row: Row) -> list[str]:
    return [name for name, label in row["labels"].items() if label is True]


def _held(name: str, row: Row) -> bool:
    match name:
        case "nlupp":
            return "/hotels/" in row["id"]
        case "sgd":
            return row["id"].split("/")[2] in HELD_SERVICES
        case "goemotions":
            return any(emotion in HELD_EMOTIONS for emotion in emotions(row))
        case "cebab":  # Edits of one review mostly begin alike, so they stay together.
            return one_in(14, row["state"][:15])
        case "emobank":
            return one_in(10, row["state"])
    return name == "hwu64"


def read(data: Path, commercial: bool) -> tuple[Corpus, Corpus]:
    """The rows to teach from, and the rows held out. A set that may not be used has none."""
    taught: Corpus = {name: [] for name in COMMERCIAL + SHARE_ALIKE}
    held: Corpus = {name: [] for name in taught}
    for name in COMMERCIAL if commercial else taught:
        with gzip.open(data / "text" / name / "train.jsonl.gz", "rt", encoding="utf-8") as lines:
            for row in map(json.loads, lines):
                (held if _held(name, row) else taught)[name].append(row)
    return taught, held
