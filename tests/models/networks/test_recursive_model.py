"""Behavior required of every network model, in addition to the invariants of all models."""

import numpy as np
import pytest
from helpers import (
    FAST_SETTINGS,
    NETWORKS,
    QUANTILE_COLUMNS,
    compute_nmae,
    make_load_table,
    mask_load_from,
)

import loadahead as la
from loadahead.models.registry import create_builtin_model

parametrize_networks = pytest.mark.parametrize("name", NETWORKS)


def create_model(name, **settings):
    """Create a small network, with `generations` and `max_centers` at their defaults."""
    defaults = {"generations": 100, "max_centers": 256}
    return create_builtin_model(name, FAST_SETTINGS | defaults | settings)


def make_autocorrelated_table():
    """Add noise with a coefficient of -0.9 at a lag of 3 hours.

    Neither the seasonal profile nor persistence can predict it.
    """
    table, noise = make_load_table(), np.random.default_rng(1).normal(size=42 * 24)
    for hour in range(3, len(noise)):
        noise[hour] -= 0.9 * noise[hour - 3]
    return table.assign(load=table["load"] * np.exp(0.02 * noise))


def compute_backtest_mae(model, table):
    result = la.backtest(table, model=model, start="2024-02-12", end="2024-02-18", horizon="1h")
    return result.scores["value"].xs("mae", level="score").iloc[0]


@parametrize_networks
def test_network_reduces_mae_on_autocorrelated_noise(name):
    table = make_autocorrelated_table()
    model = create_model(name, units=32, steps=300, dimension=49, lags=20)
    untrained_mae = compute_backtest_mae(create_builtin_model("bp", {"steps": 0}), table)
    assert compute_backtest_mae(model, table) < 0.9 * untrained_mae


@pytest.mark.parametrize("name", ["lstm", "vmd-aha-lstm", "chaos-mlp"])
def test_network_without_seasonal_profile_outperforms_naive(name):
    table, model = make_load_table(), create_model(name, units=12, steps=300, baseline="none")
    assert compute_backtest_mae(model, table) < 0.6 * compute_backtest_mae("naive", table)


@parametrize_networks
def test_network_accepts_seven_days_of_history_and_rejects_six(name):
    actual, model = make_load_table(days=8), create_model(name)
    forecast = la.forecast(mask_load_from(actual, "2024-01-15"), model=model).table
    assert compute_nmae(forecast, actual) < 0.1
    with pytest.raises(la.InputError, match="at least 7"):
        la.forecast(mask_load_from(actual, "2024-01-14"), model=model)


@parametrize_networks
def test_network_rejects_too_few_consecutive_readings(name):
    table = make_load_table(days=10)
    table["load"] = table["load"].where((table.index % 24 < 4) | (table.index < 48))
    with pytest.raises(la.InputError, match="pairs of consecutive readings"):
        la.forecast(table, model=create_model(name))


@parametrize_networks
def test_gaps_and_stale_load_give_degraded_forecast_with_low_nmae(name):
    actual, rng = make_load_table(), np.random.default_rng(0)
    table = mask_load_from(actual, "2024-02-12").copy()
    table.loc[rng.random(len(table)) < 0.1, "load"] = np.nan
    table.loc[300:400, "load"] = np.nan
    forecast = la.forecast(table, as_of="2024-02-15", model=create_model(name)).table
    assert compute_nmae(forecast, actual) < 0.06
    assert (forecast["degraded"] != "").all()


@pytest.mark.parametrize("name", ["bp", "lstm", "mkfc-bilstm", "vmd-aha-lstm"])
def test_diverged_training_falls_back_and_adds_one_note(name):
    table = mask_load_from(make_load_table(), "2024-02-14")
    result = la.forecast(table, model=create_model(name, learning_rate=100))
    assert np.isfinite(result.table[QUANTILE_COLUMNS]).all(axis=None)
    assert compute_nmae(result.table, make_load_table()) < 0.06
    assert sum("Training diverged" in note for note in result.notes) == 1


def test_different_seeds_give_different_forecasts():
    first, second = (
        la.forecast(make_load_table(), model=create_model("lstm"), seed=seed).table
        for seed in (0, 1)
    )
    assert (first["forecast"] != second["forecast"]).any()


@pytest.mark.parametrize(
    ("name", "settings", "expected_pattern"),
    [
        ("lstm", {"units": 0}, r"units.*\b1\b.*\b512\b"),
        ("lstm", {"units": "many"}, r"many.*\b32\b"),
        ("lstm", {"learning_rate": "nan"}, r"learning_rate.*1e-06.*\b100\b"),
        ("lstm", {"weather_inputs": "perhaps"}, r"perhaps.*\bon\b.*\boff\b"),
        ("chaos-mlp", {"refine": "ga"}, "de, pso, none"),
        ("chaos-mlp", {"dimension": 500, "delay": 8}, "too few for that embedding"),
        ("mkfc-bilstm", {"clusters": 1}, "the model bilstm"),
        ("aha-lstm", {"max_units": 8}, r"min_units \(8\) must be less than max_units \(8\)"),
        ("aha-lstm", {"min_learning_rate": 1}, r"less than max_learning_rate \(0.1\)"),
    ],
)
def test_invalid_setting_raises_error_that_states_cause(name, settings, expected_pattern):
    with pytest.raises(la.InputError, match=expected_pattern):
        la.forecast(make_load_table(), model=name, settings=settings)
