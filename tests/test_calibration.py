import numpy as np
import pytest

from likelier.calibration import OpenCalibration, Scaling, softmax


def drawn(rows, options, temperature, bias=0.0):
    """Logits, and labels that follow them under a known scaling."""
    random = np.random.default_rng(options)
    logits = random.normal(0, 2 * temperature, (rows, options))
    return logits, random.multinomial(1, softmax(logits / temperature + bias)).astype(float)


def test_a_known_temperature_and_bias_are_recovered():
    scaling = Scaling.fit(*drawn(8000, 3, 2.5, np.array([1.0, 0.0, -1.0])), bias_spread=2)
    assert scaling.temperature == pytest.approx(2.5, rel=0.05)
    assert scaling.bias == pytest.approx((1, 0, -1), abs=0.1)


def test_a_weight_counts_as_so_many_rows():
    logits, targets = drawn(2000, 2, 1.0)
    weights = np.where(targets[:, 0] == 1, 3, 1)
    weighted = Scaling.fit(logits, targets, weights, bias_spread=2)
    repeated = Scaling.fit(logits.repeat(weights, 0), targets.repeat(weights, 0), bias_spread=2)
    assert weighted.temperature == pytest.approx(repeated.temperature, rel=0.01)
    assert weighted.bias == pytest.approx(repeated.bias, abs=0.01)


def test_a_few_right_answers_do_not_make_a_model_certain():
    logits = np.array([[1.0, 0.0]] * 5)
    assert 0.73 < Scaling.fit(logits, logits).probabilities(logits)[0, 0] < 0.95


def test_each_kind_and_band_has_its_temperature_and_a_thin_one_borrows():
    bands = [("choice", 3000, 4, 0.5), ("choice", 3000, 30, 3.0), ("score", 10, 5, 9.0)]
    rows = [
        (kind, logits, target, 1.0)
        for kind, *band in bands
        for logits, target in zip(*drawn(*band), strict=True)
    ]
    fitted = OpenCalibration.fit(*zip(*rows, strict=True))
    assert fitted.scaling("choice", 3).temperature == pytest.approx(0.5, rel=0.1)
    assert fitted.scaling("choice", 255).temperature == pytest.approx(3.0, rel=0.1)
    assert fitted.scaling("choice", 10).temperature == fitted.temperatures["choice"]
    assert fitted.scaling("score", 5).temperature == fitted.temperatures["all"]
