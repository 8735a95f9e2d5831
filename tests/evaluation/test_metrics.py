import numpy as np
import pandas as pd
import pytest
from helpers import make_load_table, make_ramp
from sklearn import metrics

import loadahead as la


def score_forecast(load, **forecast_columns):
    """Score `forecast_columns` against the hourly `load`, giving one row per metric."""
    table = make_ramp(periods=len(load)).assign(load=load)
    return la.score(table[["time"]].assign(**forecast_columns), table).loc["forecast"]


def test_point_scores_match_scikit_learn():
    actual, forecast = np.random.default_rng(0).uniform(2, 12, (2, 96))
    quantiles = {0.1: forecast - 3, 0.5: forecast, 0.9: forecast + 5}
    pinball_losses = [
        metrics.mean_pinball_loss(actual, values, alpha=level)
        for level, values in quantiles.items()
    ]
    expected = {
        "mae": metrics.mean_absolute_error(actual, forecast),
        "rmse": metrics.root_mean_squared_error(actual, forecast),
        "mape": 100 * metrics.mean_absolute_percentage_error(actual, forecast),
        "nmae": 100 * metrics.mean_absolute_error(actual, forecast) / np.abs(actual).mean(),
        "bias": forecast.mean() - actual.mean(),
        "pinball": np.mean(pinball_losses),
        "coverage": 100 * pd.Series(actual).between(quantiles[0.1], quantiles[0.9]).mean(),
    }
    scores = score_forecast(actual, forecast=forecast, p10=quantiles[0.1], p90=quantiles[0.9])
    assert scores["value"][list(expected)].to_dict() == pytest.approx(expected)


def test_daily_scores_match_manual_calculation():
    actual = np.full(48, 100.0)
    actual[[18, 24 + 12]] = 200
    forecast = actual * np.repeat([1.02, 0.96], 24)
    forecast[[24 + 12, 24 + 15]] = 96, 192
    second_day_accuracy = 100 * (1 - np.sqrt((22 * 0.04**2 + 0.52**2 + 0.92**2) / 24))
    expected = {
        "peak_mae": (4 + 8) / 2,
        "peak_mape": (2 + 4) / 2,
        "peak_timing": (0 + 180) / 2,
        "daily_accuracy": (98 + second_day_accuracy) / 2,
        "days_passed": 50,
    }
    scores = score_forecast(actual, forecast=forecast)
    assert scores["value"][list(expected)].to_dict() == pytest.approx(expected)


def test_zero_and_missing_loads_are_skipped_and_counted():
    actual = np.full(72, 10.0)
    actual[3], actual[24:36], actual[50:60] = 0, 0, np.nan
    scores = score_forecast(actual, forecast=11)
    columns = ["value", "used", "skipped"]
    assert scores.loc["mae", ["used", "skipped"]].tolist() == [62, 10]
    assert scores.loc["mape", columns].tolist() == pytest.approx([10, 49, 23])
    assert scores.loc["peak_mae", ["used", "skipped", "of"]].tolist() == [2, 1, "days"]
    assert scores.loc["daily_accuracy", columns].tolist() == pytest.approx([90, 1, 2])


def test_scores_of_zero_load_are_finite_or_missing():
    scores = score_forecast(np.zeros(24), forecast=1, p10=0, p90=2)
    missing = scores[scores["value"].isna()]
    assert set(missing.index) == {"mape", "nmae", "peak_mape", "daily_accuracy", "days_passed"}
    assert (missing["used"] == 0).all()
    assert np.isfinite(scores["value"].dropna()).all()


def test_pinball_and_coverage_are_missing_without_quantile_columns():
    scores = score_forecast(np.ones(24), forecast=1)
    assert scores["value"][["pinball", "coverage"]].isna().all()


def test_score_of_shuffled_backtest_table_equals_backtest_scores():
    history = la.read(make_load_table("2024-10-01", 35, timezone="Europe/Berlin"))
    backtest = la.backtest(
        history, start="2024-10-25", end="2024-10-29", horizon="3d", model="linear,naive"
    )
    assert backtest.scores.loc[("linear", "peak_mae"), "used"] == 7
    assert backtest.scores.loc[("linear", "mae"), "used"] == 15 * 24 + 3
    shuffled = backtest.table.sample(frac=1, random_state=0).sort_values("model")
    pd.testing.assert_frame_equal(la.score(shuffled, history), backtest.scores)
