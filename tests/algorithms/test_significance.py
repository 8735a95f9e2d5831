import numpy as np
import pytest
from scipy.signal import lfilter

from loadahead.algorithms.significance import estimate_mean, estimate_ratio


@pytest.mark.parametrize(("sample_count", "autocorrelation"), [(14, 0), (30, 0.5), (365, 0.7)])
def test_false_positive_rate_on_ar1_noise_is_near_five_percent(sample_count, autocorrelation):
    innovations = np.random.default_rng(0).normal(size=(2000, sample_count + 50))
    series = lfilter([1], [1, -autocorrelation], innovations)[:, 50:]
    means, margins, p_values = np.array([estimate_mean(samples) for samples in series]).T
    is_significant = p_values < 0.05
    assert 0.03 < is_significant.mean() < 0.08
    np.testing.assert_array_equal(is_significant, np.abs(means) > margins)


def test_nonzero_mean_has_small_p_value():
    assert estimate_mean(np.random.default_rng(0).normal(0.3, size=365)).p_value < 0.001


def simulate_losses(seed, sample_count, autocorrelation, log_deviation):
    """Simulate 1,000 series of lognormal losses with mean 1, whose logarithms are AR(1)."""
    innovations = np.random.default_rng(seed).normal(size=(1000, sample_count + 50))
    series = lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], innovations)[:, 50:]
    return np.exp(log_deviation * series - log_deviation**2 / 2)


@pytest.mark.parametrize(
    ("sample_count", "autocorrelation", "log_deviations"),
    [(21, 0, (0.5, 0.5)), (21, 0.5, (0.5, 0.5)), (90, 0.5, (0.3, 0.7))],
)
def test_false_positive_rate_for_equal_mean_losses_is_near_five_percent(
    sample_count, autocorrelation, log_deviations
):
    losses = [
        simulate_losses(seed, sample_count, autocorrelation, deviation)
        for seed, deviation in enumerate(log_deviations)
    ]
    _, lower_bounds, upper_bounds, p_values = np.array(
        list(map(estimate_ratio, *losses, strict=True))
    ).T
    is_significant = p_values < 0.05
    assert 0.02 < is_significant.mean() < 0.09
    np.testing.assert_array_equal(is_significant, (lower_bounds > 1) | (upper_bounds < 1))


def test_nineteen_wins_in_21_days_are_significant_despite_a_few_extreme_days():
    losses, rival_losses = np.ones(21), np.full(21, 2.0)
    rival_losses[:4], rival_losses[[9, 15]] = 11, 0.8
    estimate = estimate_ratio(losses, rival_losses)
    assert estimate.ratio == pytest.approx(0.28, abs=0.005)
    assert estimate.p_value < 0.05
    assert estimate.lower_bound < estimate.ratio < estimate.upper_bound < 1


def test_frequent_small_wins_are_not_significant_if_the_totals_are_equal():
    losses, rival_losses = np.full(90, 0.8), np.ones(90)
    losses[::30] += 6
    assert estimate_ratio(losses, rival_losses).p_value > 0.5
