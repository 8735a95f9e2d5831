"""Accuracy and quantile calibration of fully trained models."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import (
    BENCH_DIRECTORY,
    compute_nmae,
    make_load_table,
    mask_load_from,
    requires_bench_data,
)

import loadahead as la

QUANTILES = (0.025, 0.1, 0.3, 0.7, 0.9, 0.975)


@pytest.fixture(scope="module")
def backtest():
    history = la.read(make_load_table("2023-01-01", 450, country="DE"), country="DE")
    models = ["auto", "linear", "naive"]
    return la.backtest(
        history, start="2023-06-01", end="2024-03-20", model=models, quantiles=QUANTILES
    )


@cache
def forecast_without_outage():
    return la.forecast(make_load_table("2023-09-01", 200), as_of="2024-03-06").table


def test_ensembles_have_under_a_quarter_of_the_naive_mae(backtest):
    mae = backtest.scores["value"].unstack()["mae"]
    assert max(mae["auto"], mae["linear"]) < 0.25 * mae["naive"]


def test_every_quantile_is_calibrated(backtest):
    for _, rows in backtest.table.groupby("model"):
        for level in QUANTILES:
            fraction_below = (rows["actual"] < rows[f"p{100 * level:g}"]).mean()
            assert fraction_below == pytest.approx(level, abs=0.15 * np.sqrt(level * (1 - level)))


def test_prediction_interval_widens_with_lead_time_data_latency_and_missing_weather():
    table = make_load_table("2023-09-01", 200)

    def compute_widths(rows):
        return la.forecast(rows, as_of="2024-03-06").table.eval("p90 - p10").to_numpy()

    widths = forecast_without_outage().eval("p90 - p10").to_numpy()
    assert widths[0] < 0.7 * widths[12:].mean()
    assert compute_widths(mask_load_from(table, "2024-03-04"))[:6].mean() > 1.25 * widths[:6].mean()
    assert compute_widths(table[table["time"] < "2024-03-06"]).mean() > 1.1 * widths.mean()


def test_weather_forecast_without_an_archive_is_used_with_observed_history():
    truth = make_load_table("2023-11-01", 85)
    past, tomorrow = truth[:-24], truth[-24:]

    def forecast_with_offset(offset):
        weather = tomorrow[["time"]].assign(temperature_forecast=tomorrow["temperature"] + offset)
        return la.forecast(la.read(past, weather=weather))

    exact, colder = forecast_with_offset(0), forecast_with_offset(-4)
    assert compute_nmae(exact.table, truth) < 0.02
    assert (colder.table["forecast"] - exact.table["forecast"]).mean() > 2
    assert "few past forecasts of temperature" in " ".join(exact.notes)


def test_declared_covariate_reduces_mae():
    table = make_load_table(days=90)
    table["plan"] = np.random.default_rng(0).integers(0, 2, 90).repeat(24)
    table["load"] += 30 * table["plan"]
    period = {"start": "2024-03-20", "end": "2024-04-05"}
    mae_with_covariate, mae_without_covariate = (
        la.backtest(la.read(table, covariates=names), **period).scores["value"]["auto", "mae"]
        for names in (["plan"], [])
    )
    assert mae_with_covariate < 0.3 * mae_without_covariate


@requires_bench_data
def test_week_ahead_forecast_of_china_data_resembles_the_previous_week():
    history = la.read(BENCH_DIRECTORY / "china_area1.parquet", country="CN")
    forecast = la.forecast(history, horizon="7d").table.set_index("time")["forecast"]
    assert (len(forecast), str(forecast.index[0]), str(forecast.index[-1])) == (
        672,
        "2015-01-11 00:00:00",
        "2015-01-17 23:45:00",
    )
    np.testing.assert_allclose(forecast["2015-01-13":], history.load["2015-01-06":], rtol=0.12)


def test_weather_that_ends_within_the_horizon_is_used_until_its_end():
    table = mask_load_from(make_load_table("2023-11-01", 85), "2024-01-24")[:-12]
    colder_table = table.assign(temperature=table["temperature"] - 4 * table["load"].isna())
    mild, cold = (la.forecast(rows).table["forecast"] for rows in (table, colder_table))
    assert (cold - mild)[6:12].min() > 1.5


def test_start_hour_of_a_short_history_has_little_effect_on_interval_width():
    table = mask_load_from(make_load_table(days=22), "2024-01-29")
    expected, actual = (la.forecast(table[start:]).table.eval("p90 - p10") for start in (0, 5))
    np.testing.assert_allclose(actual, expected, rtol=0.25)


@pytest.mark.parametrize("outage_days", [20, 50])
def test_first_forecast_after_an_outage_is_accurate_wider_and_degraded(outage_days):
    truth, issue_time = make_load_table("2023-09-01", 200), pd.Timestamp("2024-03-06")
    is_outage = truth["time"].between(
        issue_time - pd.Timedelta(days=outage_days), issue_time - pd.Timedelta("4h")
    )
    forecast = la.forecast(truth.assign(load=truth["load"].mask(is_outage)), as_of=issue_time).table
    assert compute_nmae(forecast, truth) < 0.03
    normal_width = forecast_without_outage().eval("p90 - p10").mean()
    assert forecast.eval("p90 - p10").mean() > 2 * normal_width
    assert forecast["degraded"].str.contains("most of the day").all()


@pytest.mark.parametrize("zero_count", [1, 30])
def test_trailing_dropout_does_not_bias_the_forecast(zero_count):
    truth = make_load_table("2023-09-01", 200)
    table = mask_load_from(truth, "2024-03-06").copy()
    table.loc[table["load"].dropna().index[-zero_count:], "load"] = 0
    forecast = la.forecast(table, as_of="2024-03-06").table
    assert compute_nmae(forecast, truth) < 0.03
    assert forecast["degraded"].str.contains("drop-out").all()


def test_daily_mean_temperature_forecast_gives_about_the_result_of_an_hourly_one():
    truth = make_load_table("2024-04-01", 115)
    past, tomorrow = truth[:-24], truth[-24:]

    def forecast_with_weather(rows):
        weather = rows.rename(columns={"temperature": "temperature_forecast"}).drop(columns="load")
        return la.forecast(la.read(past, weather=weather)).table["forecast"]

    daily = tomorrow[:1].assign(temperature=tomorrow["temperature"].mean())
    np.testing.assert_allclose(
        forecast_with_weather(daily), forecast_with_weather(tomorrow), rtol=0.035
    )


@requires_bench_data
def test_peak_forecast_in_an_unprecedented_heat_wave_is_bounded():
    historical_maximum, actual_peak = 8897, 9345
    history = la.read(BENCH_DIRECTORY / "victoria.parquet", country="AU-VIC")
    result = la.forecast(history, as_of="2014-01-10 10:00", horizon="7d", model="linear")
    assert historical_maximum < result.table["forecast"].max() < 1.15 * actual_peak
