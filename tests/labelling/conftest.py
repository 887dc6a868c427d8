import random

import polars as pl
import pytest
import torch
from safetensors.torch import save
from tiny import WORDS

import likelier
from likelier import networks
from likelier.columns import TextColumns
from likelier.engine.hardware import Hardware
from likelier.folder import FITTED_WEIGHTS, Stored
from likelier.manifest import FittedSpec, FixedQuestion, Manifest, Novelty, TextTrunkSpec
from likelier.review import ErrorBound, Gate
from likelier.specs import Pretrained
from likelier.weights import for_storage

TEAMS = ("billing", "shipping", "other")


@pytest.fixture(scope="session")
def tickets():
    """tickets(n) is a table of n rows of random words."""

    def make(rows):
        draw, words = random.Random(0), WORDS.split()
        texts = [" ".join(draw.choices(words, k=draw.randint(1, 9))) for _ in range(rows)]
        return pl.DataFrame({"id": [f"{n:05}" for n in range(rows)], "message": texts})

    return make


@pytest.fixture(scope="session")
def make_fitted(trunk, tmp_path_factory):
    """The folder of a model with a random fitted head, an error bound, and one landmark at 0."""

    def make(columns=("message",), novel_from=2.0, seed=0):
        bound = ErrorBound(
            options=TEAMS,
            max_error=0.05,
            confidence=0.95,
            per_class=False,
            gates=(Gate(threshold=0.38, rows=100),),
            plausible_from=0.1,
        )
        asked = likelier.Choice("which team", list(TEAMS)).to_dict()
        spec = FittedSpec(
            trunk=TextTrunkSpec(encoder=Pretrained(name=str(trunk("bert")))),
            questions={"team": FixedQuestion(asked=asked, bound=bound)},
            columns=TextColumns(columns=columns),
            novelty=Novelty(landmarks=1, distance=novel_from, rate=0.05),
        )
        torch.manual_seed(seed)
        weights = save(for_storage(networks.fitted_network(spec, Hardware.choose("cpu", "fp32"))))
        folder = tmp_path_factory.mktemp("fitted")
        manifest = Manifest(name="tickets", precision="fp32", fitted=spec)
        Stored(manifest, {FITTED_WEIGHTS: weights}).write(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def fitted(make_fitted):
    return make_fitted()
