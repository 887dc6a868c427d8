"""Accuracy and speed on images and video.

    python benchmarks/images.py DATA fit no-labels both order questions

DATA holds images/clothing. Name any of the five parts.
"""

import argparse
import json
import subprocess
import sys
import time
from io import BytesIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import av
import numpy as np
import polars as pl
from PIL import Image, ImageDraw

import likelier
from likelier.data.reading import read_examples
from likelier.media.sources import SIGLIP

WORDINGS = ("Selling my {}.", "Nice {}, worn twice.", "{} in good condition", "For sale: {}")


def photos(folder, split):
    """Pairs of a path and its class."""
    examples = read_examples(folder, split=split)
    classes = examples[0].questions["item"].options
    return [(e.state["image"], classes[np.argmax(e.targets["item"])]) for e in examples]


def command(*arguments):
    run = [sys.executable, "-m", "likelier", *arguments]
    return subprocess.run(run, check=True, stdout=subprocess.PIPE).stdout


def scored(folder, model):
    report = json.loads(command("eval", folder, "--model", model, "--json"))
    return {name: report[name] for name in ("accuracy", "ece")}


def accuracy(model, states, labels):
    answers = [result.answers["label"].choice for result in model.decide_many(states)]
    return float(np.mean(np.array(answers) == np.array(labels)))


def fit(folder):
    """The whole command, with its imports and its loading."""
    with TemporaryDirectory() as out:
        began = time.perf_counter()
        command("fit", folder / "train.jsonl.gz", "--out", out)
        return {"seconds": time.perf_counter() - began, **scored(folder, out)}


def no_labels(folder):
    return scored(folder, SIGLIP.name)


def both(folder):
    """Does a listing's text name what its photo shows? Half of the texts name another class."""
    random, classes = np.random.default_rng(0), ("dress", "hat", "pants", "shoes")

    def listings(split):
        rows = []
        for path, shown in (pair for pair in photos(folder, split) if pair[1] in classes):
            named = shown if random.random() < 0.5 else random.choice(sorted({*classes} - {shown}))
            text = random.choice(WORDINGS).format(named)
            rows.append({"image": str(path), "text": text, "label": str(named == shown)})
        return pl.DataFrame(rows)

    train, test = listings("train"), listings("test")
    figures = {"train": len(train), "test": len(test)}
    for columns in (["image", "text"], ["image"], ["text"]):
        model = likelier.fit(train.select(*columns, "label"), head="fitted")
        states = test.select(columns).to_dicts()
        figures[" and ".join(columns)] = accuracy(model, states, test["label"])
    return figures


def encode(frames):
    file = BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=8)
        stream.width, stream.height = frames[0].size
        for frame in [*map(av.VideoFrame.from_image, frames), None]:
            container.mux(stream.encode(frame))
    return file.getvalue()


def order(folder):
    """Which way does a ball cross a photo? Each clip is there forwards and backwards."""
    random = np.random.default_rng(0)

    def clips(split, count):
        for path, _ in photos(folder, split)[:count]:
            scene = Image.open(path).convert("RGB").resize((160, 128))
            colour, radius = tuple(random.integers(256, size=3).tolist()), random.integers(8, 16)
            ends = random.uniform((10, 20), (55, 108)), random.uniform((105, 20), (150, 108))
            frames = [scene.copy() for _ in range(16)]
            for frame, centre in zip(frames, np.linspace(*ends, 16).tolist(), strict=True):
                ImageDraw.Draw(frame).circle(centre, radius, colour)
            yield {"video": encode(frames), "label": "right"}
            yield {"video": encode(frames[::-1]), "label": "left"}

    train, test = pl.DataFrame(clips("train", 30)), pl.DataFrame(clips("test", 30))
    found = accuracy(likelier.fit(train), test["video"], test["label"])
    return {"train": len(train), "test": len(test), "accuracy": found}


def questions(folder):
    """Milliseconds for a new image, with questions of four options that are known or new."""
    model, images = likelier.load(SIGLIP.name), (path for path, _ in photos(folder, "train"))

    def milliseconds(count, wording):
        options = ["red", "green", "blue", "black"]
        asked = {
            n: likelier.Choice(f"What colour is part {n}{wording}?", options) for n in range(count)
        }
        began = time.perf_counter()
        model.decide(next(images), asked)
        return 1000 * (time.perf_counter() - began)

    milliseconds(10, "")
    figures = {}
    for name, wordings in {"known": [""] * 9, "new": [" here", " now", " there"]}.items():
        pairs = [(milliseconds(1, w * 2), milliseconds(10, w)) for w in wordings]
        one, ten = map(median, zip(*pairs, strict=True))
        figures[name] = {"one": one, "ten": ten, "ratio": ten / one}
    return figures


PARTS = {"fit": fit, "no-labels": no_labels, "both": both, "order": order, "questions": questions}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    arguments = parser.parse_args()
    for part in arguments.parts:
        print(part, json.dumps(PARTS[part](arguments.data / "images/clothing")), flush=True)
