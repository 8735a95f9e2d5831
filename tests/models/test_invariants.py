"""Properties that hold for every registered model, however briefly it is trained."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    QUANTILE_COLUMNS,
    TESTED_MODELS,
    assert_same_quantiles,
    compute_nmae,
    make_load_table,
    make_weather_vintages,
    mask_load_from,
    parametrize_model_cases,
    parametrize_models,
    requires_weather,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import loadahead as la

pytestmark = pytest.mark.usefixtures("reduce_training_steps")
parametrize_ensembles = pytest.mark.parametrize("model", ["auto", "pretrained", "linear"])
ISSUE_TIME = "2024-02-14 10:00"


def run_forecast(table, model, **options):
    return la.forecast(table, as_of=ISSUE_TIME, model=model, **options).table


def assert_finite_ordered_quantiles(forecast):
    quantiles = forecast[QUANTILE_COLUMNS].to_numpy()
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()


@parametrize_models
def test_same_seed_gives_identical_forecasts(model):
    first, second = (run_forecast(make_load_table(), model, seed=7) for _ in range(2))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


@parametrize_model_cases("offset", [0, -100])
def test_scaling_the_load_scales_the_forecast(model, offset):
    table = make_load_table(step="30min")
    table["load"] += offset
    scaled = run_forecast(table.assign(load=1000 * table["load"]), model)
    np.testing.assert_allclose(
        scaled[QUANTILE_COLUMNS] / 1000, run_forecast(table, model)[QUANTILE_COLUMNS], atol=1e-6
    )


@parametrize_models
def test_fahrenheit_and_celsius_give_the_same_forecast(model):
    celsius = [make_load_table(), make_weather_vintages(make_load_table())]
    fahrenheit = [table.assign(temperature=table["temperature"] * 1.8 + 32) for table in celsius]
    histories = (la.read(table, weather=vintages) for table, vintages in (celsius, fahrenheit))
    assert_same_quantiles(*(run_forecast(history, model) for history in histories))


@parametrize_model_cases(
    "timezone, issue_time, day, hour_count",
    [
        ("Europe/Berlin", "2024-03-30 10:00", "2024-03-31", 23),
        ("Europe/Berlin", "2024-10-26 10:00", "2024-10-27", 25),
        ("Europe/Berlin", "2024-03-31 01:30", "2024-03-31", 21.5),
        ("Europe/Berlin", "2024-03-31 02:30", "2024-03-31", 21),
        ("Europe/Berlin", "2024-10-27 02:30+02:00", "2024-10-27", 22.5),
        ("Europe/Berlin", "2024-10-27 02:00+01:00", "2024-10-27", 22),
        ("Europe/Berlin", "2024-10-27 02:30+01:00", "2024-10-27", 21.5),
        ("America/Santiago", "2024-09-07 10:00", "2024-09-08", 23),
        ("America/Havana", "2024-11-02 10:00", "2024-11-03", 25),
    ],
)
def test_daylight_saving_transition_day_has_every_interval_and_follows_local_time(
    model, timezone, issue_time, day, hour_count
):
    start = pd.Timestamp(day) - pd.Timedelta(days=30)
    truth = make_load_table(str(start.date()), 34, "30min", timezone=timezone)
    forecast = la.forecast(truth, as_of=issue_time, model=model).table
    assert (forecast["time"].dt.strftime("%F") == day).sum() == 2 * hour_count
    assert (forecast["time"].diff().dropna() == pd.Timedelta("30min")).all()
    assert forecast["time"].iloc[0] == forecast["issued_at"].iloc[0]
    assert forecast["time"].iloc[-1].strftime("%H:%M") == "23:30"
    assert_finite_ordered_quantiles(forecast)
    naive_table = truth.assign(time=truth["time"].dt.tz_localize(None)).drop_duplicates("time")
    naive_issue_time = forecast["issued_at"][0].tz_localize(None)
    naive_forecast = la.forecast(naive_table, as_of=naive_issue_time, model=model).table
    by_local_time = forecast.set_index(forecast["time"].dt.tz_localize(None))["forecast"]
    merged = naive_forecast.merge(by_local_time, on="time")
    np.testing.assert_allclose(merged["forecast_x"], merged["forecast_y"], rtol=0.02)


def test_naive_model_repeats_the_same_local_time_across_a_transition():
    truth = make_load_table("2024-03-10", 24, timezone="Europe/Berlin")
    forecast = la.forecast(truth, as_of="2024-04-01", model="naive").table
    last_week = truth[truth["time"].dt.strftime("%F") == "2024-03-25"]
    np.testing.assert_allclose(forecast["forecast"], last_week["load"])


@parametrize_ensembles
@pytest.mark.parametrize(("day", "direction"), [("2024-07-24", 1), ("2024-01-24", -1)])
def test_response_to_temperature_outside_the_training_range_is_monotonic_and_bounded(
    model, day, direction
):
    start = pd.Timestamp(day) - pd.Timedelta(days=200)
    table = mask_load_from(make_load_table(str(start.date()), 201), day)
    training_temperatures = table["temperature"][table["time"] < day]
    extreme = training_temperatures.max() if direction > 0 else training_temperatures.min()

    def forecast_at_temperature(temperature):
        ramp = ((table["time"] - pd.Timestamp(day)) / pd.Timedelta("4h") + 0.25).clip(0, 1)
        temperatures = table["temperature"] + ramp * (temperature - table["temperature"])
        # A plausible extreme must pass cleaning. An impossible one tests the model without it.
        history = la.read(table.assign(temperature=temperatures), clean=abs(temperature) < 100)
        return la.forecast(history, model=model).table["forecast"]

    mild, at_extreme, beyond_extreme, impossible = map(
        forecast_at_temperature, [16, *(extreme + direction * excess for excess in (0, 8, 500))]
    )
    assert mild.mean() < at_extreme.mean() < beyond_extreme.mean() <= impossible.mean()
    assert impossible.max() < 1.6 * table["load"].max()


@parametrize_ensembles
@pytest.mark.parametrize("history_days", [21, 400], ids=["no example", "earlier examples"])
def test_chinese_makeup_sunday_is_forecast_as_a_workday(model, history_days):
    start = pd.Timestamp("2024-04-28") - pd.Timedelta(days=history_days)
    truth = make_load_table(str(start.date()), history_days + 1, country="CN")
    if history_days == 21:
        truth = truth[24:]  # April 7 was also a make-up workday.
    table = mask_load_from(truth, "2024-04-28")
    with_calendar, without_calendar = (
        la.forecast(la.read(table, country=country), model=model).table for country in ("CN", None)
    )
    assert compute_nmae(with_calendar, truth) < 0.03 < 0.06 < compute_nmae(without_calendar, truth)


def assert_valid_forecast_from_two_weeks(model, step, horizon, issue_minute, has_weather):
    truth = make_load_table("2024-03-04", 30, step)
    issue_time = pd.Timestamp("2024-03-18") + pd.Timedelta(minutes=issue_minute)
    table = truth if has_weather or requires_weather(model) else truth.drop(columns="temperature")
    forecast = la.forecast(table, as_of=issue_time, horizon=horizon, model=model).table
    assert forecast["time"].iloc[0] == issue_time.floor(step)
    assert_finite_ordered_quantiles(forecast)
    assert compute_nmae(forecast, truth) < 0.15


@pytest.mark.parametrize("name", ["auto", "pretrained", "linear", "naive", "chaos-mlp"])
@settings(max_examples=8)
@given(
    step=st.sampled_from(["1min", "5min", "8min", "15min", "45min", "1h"]),
    horizon=st.sampled_from(["1min", "1h", "5h", "36h", "1d", "14d"]),
    issue_minute=st.integers(0, 1439),
    has_weather=st.booleans(),
)
def test_two_week_history_supports_any_step_horizon_and_issue_time(
    name, step, horizon, issue_minute, has_weather
):
    model = TESTED_MODELS[name]
    assert_valid_forecast_from_two_weeks(model, step, horizon, issue_minute, has_weather)


@parametrize_models
def test_two_week_history_supports_a_two_week_horizon_at_a_45_minute_step(model):
    assert_valid_forecast_from_two_weeks(model, "45min", "14d", 617, has_weather=False)


@parametrize_model_cases("level", [0, 5, -5])
def test_constant_load_is_forecast_as_that_constant(model, level):
    result = la.forecast(make_load_table().assign(load=level), as_of=ISSUE_TIME, model=model)
    np.testing.assert_allclose(result.table[QUANTILE_COLUMNS], level, atol=1e-4)
    assert "diverged" not in " ".join(result.notes)


@parametrize_models
def test_forecast_is_negative_only_if_the_history_has_negative_load(model):
    net_load = make_load_table().eval("load = load - 100")
    assert run_forecast(net_load, model)["forecast"].min() < -10
    clipped = net_load.assign(load=net_load["load"].clip(lower=0))
    assert run_forecast(clipped, model)["p10"].min() == 0


@parametrize_ensembles
def test_missing_readings_increase_nmae_only_slightly(model):
    truth, rng = make_load_table(step="15min"), np.random.default_rng(0)
    table = truth.copy()
    table.loc[rng.random(len(table)) < 0.2, "load"] = np.nan
    table.loc[1500:1900, "load"] = np.nan
    nmae_with_gaps, nmae_without_gaps = (
        compute_nmae(run_forecast(rows, model), truth) for rows in (table, truth)
    )
    assert nmae_with_gaps < nmae_without_gaps + 0.005


@parametrize_models
def test_isolated_zeros_are_treated_as_missing(model):
    truth = make_load_table(step="30min")
    loads = (truth["load"].mask(truth.index % 300 == 7, value) for value in (0, np.nan))
    assert_same_quantiles(*(run_forecast(truth.assign(load=load), model) for load in loads))


@parametrize_models
def test_longer_horizon_does_not_change_the_first_day(model):
    short, long = (
        run_forecast(make_load_table(), model, horizon=horizon) for horizon in ("1d", "4d")
    )
    assert_same_quantiles(short, long.head(len(short)))
