import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from loadahead.algorithms import chaos

NOISE = np.random.default_rng(0).normal(size=2000)


def iterate_map(compute_next, length=2000):
    """Iterate `compute_next(last, previous)`, and discard a transient of 100 values."""
    values = [0.1, 0.2]
    while len(values) < length + 100:
        values.append(compute_next(values[-1], values[-2]))
    return np.array(values[100:])


LOGISTIC = iterate_map(lambda last, _: 4 * last * (1 - last))
HENON = iterate_map(lambda last, previous: 1 - 1.4 * last**2 + 0.3 * previous)


def test_lyapunov_matches_reference_exponents():
    sine = np.sin(np.arange(2000) / 7)
    assert chaos.lyapunov(LOGISTIC, 1, 1, 10, 5)[0] == pytest.approx(np.log(2), abs=0.02)
    assert chaos.lyapunov(HENON, 2, 1, 10, 8)[0] == pytest.approx(0.42, abs=0.03)
    assert chaos.lyapunov(sine, 3, 11, 44, 20)[0] == pytest.approx(0, abs=0.01)


def test_embedding_dimension_is_two_for_henon_map_and_none_for_noise():
    assert chaos.embedding_dimension(chaos.false_neighbours(HENON, 1, 4, 10)) == 2
    assert chaos.embedding_dimension(chaos.false_neighbours(NOISE, 1, 4, 10)) is None


def test_cao_ratios_distinguish_henon_map_from_noise():
    e1, e2 = chaos.cao(HENON, 1, 4, 10)
    assert e1[0] < 0.1 < 0.9 < e1[1:].min()
    assert e2[0] < 0.1
    assert chaos.cao_dimension(e1) in (2, 3)
    np.testing.assert_allclose(chaos.cao(NOISE, 1, 4, 10)[1], 1, atol=0.07)


def test_mutual_information_matches_scikit_learn_and_has_minimum_at_quarter_period():
    series = np.sin(2 * np.pi * np.arange(2000) / 24.3) + 0.2 * NOISE
    information = chaos.mutual_information(series, 12)
    edges = np.histogram_bin_edges(series, 16)
    counts = np.histogram2d(series[:-3], series[3:], edges)[0]
    assert information[3] == pytest.approx(mutual_info_score(None, None, contingency=counts))
    assert chaos.embedding_delay(information) == pytest.approx(24.3 / 4, abs=1)


def test_lyapunov_rejects_constant_series():
    with pytest.raises(ValueError, match="constant or too short"):
        chaos.lyapunov(np.ones(100), 2, 1, 5, 5)
