import random

import polars as pl
import pytest

import likelier

TOPICS = {
    "Billing": ["refund", "money", "bill", "twice"],
    "Post": ["parcel", "late", "broken", "shipping"],
    "Cards": ["card", "lost", "stolen", "help"],
}


@pytest.fixture(scope="session")
def tickets():
    """tickets(n) is a frame whose labels can be read off its words."""

    def make(count, seed=0):
        pick, rows = random.Random(seed), []
        for number in range(count):
            team, urgent = pick.choice(list(TOPICS)), pick.random() < 0.4
            words = pick.choices(TOPICS[team], k=6) + ["urgent" if urgent else "please"] * 3
            pick.shuffle(words)
            row = {"id": f"{number:04}", "text": " ".join(words), "team": team}
            rows.append(row | {"urgent": "Yes" if urgent else "No"})
        return pl.DataFrame(rows)

    return make


@pytest.fixture(scope="session")
def fit(trunk):
    """likelier.fit on tiny trunks, with few steps."""

    def run(data, **options):
        tiny = {"trunk": trunk("bert"), "base": trunk("deberta"), "precision": "fp32"}
        quick = {"device": "cpu", "hidden": 16, "loop": {"steps": 60, "learning_rate": 0.03}}
        return likelier.fit(data, **tiny | quick | options)

    return run


@pytest.fixture(scope="session")
def fitted(fit, tickets):
    return fit(tickets(200), label=["team", "urgent"])
