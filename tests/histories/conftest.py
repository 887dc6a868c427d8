from functools import cache

import pytest

import likelier
from likelier.simulation.tables import simulate


@pytest.fixture(scope="session")
def simulated():
    """simulated("fraud", 100) is always the same simulation."""
    return cache(simulate)


@pytest.fixture(scope="session")
def fit_histories(trunk):
    """likelier.fit with few steps, and one split in place of five."""

    def run(labels, events=None, **options):
        quick = {"device": "cpu", "precision": "fp32", "loop": {"steps": 5}, "time": "as_of"}
        return likelier.fit(labels, events=events, base=trunk("deberta"), **quick | options)

    return run


@pytest.fixture(scope="session")
def fraud(simulated, fit_histories):
    made = simulated("fraud", 400)
    return fit_histories(made.labels, made.events, surface="fraud", loop={"steps": 60})


@pytest.fixture(scope="session")
def dispute(simulated, fit_histories):
    made = simulated("dispute", 100)
    return fit_histories(made.labels, made.events, surface="dispute", window=8)


@pytest.fixture(scope="session")
def values():
    """Every probability of some results, in one list."""

    def flat(*results):
        return [p for result in results for a in result.answers.values() for p in a.values]

    return flat
