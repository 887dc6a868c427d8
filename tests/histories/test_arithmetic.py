"""Each shortcut against the plain computation."""

import numpy as np
import pytest
import torch

from likelier.histories import runs
from likelier.histories.boosting import as_forest, binned, boost


def test_statistics_of_ranges():
    random = np.random.default_rng(0)
    values = np.where(random.random(300) < 0.2, np.nan, random.normal(size=300))
    start, stop = np.sort(random.integers(301, size=(2, 200)), axis=0)
    found = runs.sums(values, start, stop), *runs.moments(values, start, stop)
    found = np.array([*found, *runs.extremes(values, start, stop)]).T
    for row, first, last in zip(found, start, stop, strict=True):
        part = values[first:last][~np.isnan(values[first:last])]
        plain = [f(part) if len(part) else np.nan for f in (np.mean, np.std, np.min, np.max)]
        assert row == pytest.approx([part.sum(), *plain], abs=2e-3, nan_ok=True)


def test_sightings_are_counted_within_a_customer():
    first, codes = np.array([0, 0, 0, 3, 3]), np.array([7, 8, 7, 7, 7])
    assert runs.earlier_sightings(first, codes).tolist() == [0, 0, 1, 0, 1]


@pytest.mark.parametrize("classes", [(0, 1), (0, 1, 2), (1, 2)])
def test_the_forest_answers_as_scikit_learn_does(classes):
    random = np.random.default_rng(0)
    rows = random.normal(size=(900, 5)).astype(np.float32)
    rows[:, 3], rows[:, 4] = rows[:, 3].round(), np.nan
    rows[random.random(rows.shape) < 0.2] = np.nan
    signal = np.nan_to_num(rows[:, 0] + rows[:, 3], nan=2) + random.normal(size=900)
    labels = np.array(classes)[np.digitize(signal, [0, 1.5][: len(classes) - 1])]
    booster = boost((rows[:600], labels[:600], random.random(600)), 0, rounds=10)
    found = as_forest([booster], [3])(torch.from_numpy(rows[600:])).softmax(1).numpy()
    plain = booster.model.predict_proba(binned(rows[600:], booster.edges))
    assert found[:, classes] == pytest.approx(plain, abs=1e-4)
