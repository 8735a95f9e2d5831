"""`auto` on histories long enough to enable all its members, unlike those of the invariants."""

import os
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from helpers import (
    QUANTILE_COLUMNS,
    TESTED_MODELS,
    UnbatchedModel,
    assert_same_quantiles,
    compute_nmae,
    make_load_table,
    make_weather_vintages,
    mask_load_from,
)

import loadahead as la
from loadahead.data.timezones import compute_daylight_saving_hours
from loadahead.models.auto import Auto
from loadahead.models.ensemble.member import Member
from loadahead.models.features.unlisted_holidays import detect_unlisted_holidays
from loadahead.models.features.weather_bias_correction import correct_weather_forecast

START, DAYS, ISSUE_TIME = "2024-01-08", 70, pd.Timestamp("2024-03-13 10:00")
# Long enough to enable the `response` member.
LONG_START, LONG_DAYS = "2023-04-23", 330

use_reduced_training = pytest.mark.usefixtures("reduce_training_steps")


def make_net_load_table(start, days):
    """Make a table of negative load, whose transform is linear."""
    return make_load_table(start, days).eval("load = load - 1000")


def compute_backtest_mae(table, start, end):
    rows = la.backtest(table, start=start, end=end, quantiles=[]).table
    return (rows["forecast"] - rows["actual"]).abs().mean()


@use_reduced_training
@pytest.mark.parametrize(
    ("horizon", "start", "days"), [("1d", LONG_START, LONG_DAYS), ("6h", START, DAYS)]
)
def test_batched_backtest_equals_unbatched_and_ignores_future_data(horizon, start, days):
    table = make_net_load_table(start, days)
    vintages, altered_table = make_weather_vintages(table), table.copy()
    altered_table.loc[table["time"] >= ISSUE_TIME, ["load", "temperature"]] *= 1.5
    period = {"start": "2024-03-13", "end": "2024-03-15", "horizon": horizon}
    period |= {"issue": "10:00"} if horizon == "1d" else {"every": "15h"}
    altered = la.backtest(la.read(altered_table, weather=vintages), **period).table
    history = la.read(table, weather=vintages)
    unbatched = la.backtest(history, model=UnbatchedModel(TESTED_MODELS["auto"]), **period).table
    is_before_change = altered["issued_at"] <= ISSUE_TIME
    assert 0 < is_before_change.sum() < len(is_before_change)
    assert_same_quantiles(altered[is_before_change], unbatched[is_before_change], rtol=1e-6)
    batched = la.backtest(history, **period).table
    assert_same_quantiles(batched, unbatched, rtol=1e-6)
    # Look-ahead in a member with zero weight would not be detected.
    weights = la.forecast(history, as_of=ISSUE_TIME, horizon=horizon).explain().weights.iloc[-1]
    assert (weights[["pretrained", "process"]] > 0).all()


def test_forecast_is_invariant_to_units_and_to_a_longer_horizon():
    table = make_net_load_table(LONG_START, LONG_DAYS)
    expected = la.forecast(table, as_of=ISSUE_TIME).table
    converted = table.assign(load=1000 * table["load"], temperature=1.8 * table["temperature"] + 32)
    actual = la.forecast(converted, as_of=ISSUE_TIME, horizon="2d").table.head(len(expected))
    np.testing.assert_allclose(
        actual[QUANTILE_COLUMNS] / 1000, expected[QUANTILE_COLUMNS], rtol=1e-4
    )


@use_reduced_training
def test_seed_changes_the_forecast_by_under_two_percent():
    first, second = (
        la.forecast(make_load_table(LONG_START, LONG_DAYS), seed=seed).table["forecast"]
        for seed in (0, 1)
    )
    assert 0 < np.abs(first / second - 1).max() < 0.02


@use_reduced_training
def test_excluding_any_member_changes_the_forecast():
    history, names = la.read(make_net_load_table(LONG_START, LONG_DAYS)), Auto().member_names
    forecasts = [
        la.forecast(history, settings={"without": name}).table["forecast"] for name in ("", *names)
    ]
    assert len(np.unique(forecasts, axis=0)) == len(names) + 1


def test_member_added_to_the_list_gets_a_weight_and_can_be_excluded():
    class BaselineMember(Member[None]):
        name = "baseline"

        def fit(self, context):
            return None

        def predict(self, state, context):
            return 0 * context.dataset.targets[context.dataset.matrix.first_predicted_row :]

    @dataclass(frozen=True, kw_only=True)
    class ExtendedAuto(Auto):
        def build_members(self):
            return [*super().build_members(), BaselineMember()]

    table = make_load_table(days=21)
    weights = la.forecast(table, model=ExtendedAuto()).explain().weights
    assert list(weights) == ["pretrained", "process", "baseline"]
    assert (weights["baseline"] > 0).all()
    excluded = la.forecast(table, model=ExtendedAuto(without="baseline")).table
    assert_same_quantiles(excluded, la.forecast(table).table, rtol=0)


@use_reduced_training
def test_forecast_is_independent_of_the_thread_count(monkeypatch):
    history, tables = la.read(make_load_table(LONG_START, LONG_DAYS)), []
    for cpus in (range(1), range(3)):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, cpus=cpus: cpus, raising=False)
        monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
        tables.append(la.forecast(history, as_of=ISSUE_TIME).table)
    pd.testing.assert_frame_equal(*tables, check_exact=True)


@pytest.mark.parametrize("without", ["forest", "pretrained,process"])
def test_excluding_an_unknown_member_or_all_members_is_rejected(without):
    with pytest.raises(la.InputError, match="choose from pretrained"):
        la.forecast(make_load_table(), settings={"without": without})


@use_reduced_training
@pytest.mark.parametrize("level", [0, -5])
def test_long_constant_load_is_forecast_as_that_constant(level):
    table = make_load_table(LONG_START, LONG_DAYS).assign(load=level)
    forecast = la.forecast(table, as_of=ISSUE_TIME).table
    np.testing.assert_allclose(forecast[QUANTILE_COLUMNS], level, atol=1e-4)


def test_wind_generation_behind_the_meter_is_learned_from_three_months():
    table, rng = make_load_table(START, 100), np.random.default_rng(0)
    anomaly = pd.Series(rng.normal(size=len(table))).ewm(halflife=8).mean()
    table["wind_speed"] = (8 + 3 * anomaly / anomaly.std()).clip(0, 25)
    generation = 120 * (table["wind_speed"].clip(3, 12) / 12) ** 3
    table["load"] -= generation
    assert compute_backtest_mae(table, "2024-03-27", "2024-04-15") < 0.07 * generation.std()


def test_weather_correction_reduces_phase_and_amplitude_errors():
    rng, hours_per_day = np.random.default_rng(0), 24
    truth = pd.Series(rng.normal(size=320 * hours_per_day)).ewm(halflife=12).mean().to_numpy()
    hours = hours_per_day * np.arange(300)[:, None] + np.arange(8 * hours_per_day)
    forecast, actual, issue_hour = 1.6 * truth[hours + 3], truth[hours], 6 * hours_per_day + 10
    observed = np.where(np.arange(8 * hours_per_day) < issue_hour, actual, np.nan)
    corrected = correct_weather_forecast(forecast, observed, issue_hour, hours_per_day, daily=False)
    original_mae, corrected_mae = (
        np.abs(values - actual)[200:, issue_hour + 3 :].mean() for values in (forecast, corrected)
    )
    assert corrected_mae < 0.4 * original_mae


def test_daylight_saving_of_timezone_naive_timestamps_follows_the_country():
    days = pd.to_datetime(["2024-03-30", "2024-03-31", "2024-10-27"]).to_numpy("M8[D]").astype(int)
    assert list(compute_daylight_saving_hours(None, "NL", days)) == [1, 2, 1]
    assert not np.diff(compute_daylight_saving_hours(None, "CN", days)).any()
    assert not compute_daylight_saving_hours(None, None, days).any()


def test_forecast_with_two_days_of_data_latency_is_accurate():
    truth = make_load_table(START, DAYS)
    forecast = la.forecast(mask_load_from(truth, "2024-03-11 07:00"), as_of=ISSUE_TIME).table
    rows = forecast.merge(truth, on="time")
    assert (rows["forecast"] / rows["load"] - 1).abs().mean() < 0.03


def test_workday_with_a_sunday_profile_is_detected_as_an_unlisted_holiday():
    table = make_load_table(START, 42, country="DE")
    loads = table["load"].to_numpy(copy=True).reshape(-1, 24)
    loads[30] = loads[27]  # A Wednesday gets the load of the preceding Sunday.
    calendar = la.read(table).calendar.get_day_table(*table["time"].dt.date.iloc[[0, -1]])
    assert list(np.flatnonzero(detect_unlisted_holidays(calendar, np.log(loads), 1))) == [30]


@use_reduced_training
@pytest.mark.parametrize(("late_days", "has_network"), [(1, True), (6, False)])
def test_network_is_left_out_beyond_the_leads_of_its_training(late_days, has_network):
    truth = make_load_table(START, DAYS + 14)
    table = mask_load_from(truth, ISSUE_TIME - pd.Timedelta(days=late_days))
    forecast = la.forecast(table, as_of=ISSUE_TIME, horizon="14d")
    weights = forecast.explain().weights["pretrained"]
    assert weights.iloc[0] > 0.5
    assert (weights.iloc[-1] > 0) == has_network
    assert compute_nmae(forecast.table, truth) < 0.05


@use_reduced_training
def test_per_series_member_starts_with_more_weight_on_a_longer_history():
    short, long = (
        la.forecast(make_load_table(LONG_START, days)).explain().weights["process"].iloc[-1]
        for days in (21, LONG_DAYS)
    )
    assert short < 0.1 < 0.2 < long
