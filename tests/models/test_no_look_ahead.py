"""No forecast depends on data from after its issue time. Every registered model is tested."""

from functools import cache

import numpy as np
import pandas as pd
from helpers import (
    PAPERS,
    UnbatchedModel,
    assert_same_quantiles,
    make_load_table,
    make_weather_vintages,
    parametrize_model_cases,
    requires_weather,
)

import loadahead as la
from loadahead.models.auto import Auto
from loadahead.models.pretrained.model import Pretrained

TIMEZONE = "Europe/Berlin"


def make_faulty_table():
    """Make a table with gaps and spikes to clean. Daylight saving time ends on October 27."""
    table = make_load_table("2024-09-20", 44, "30min", timezone=TIMEZONE, country="DE")
    rng = np.random.default_rng(3)
    table.loc[rng.integers(0, len(table) * 3 // 4, 25), "load"] = np.nan
    table.loc[rng.integers(0, len(table) * 3 // 4, 6), "load"] *= 3
    return table


def get_batch_tolerance(model):
    """Return `rtol` between batches of different sizes, on which float32 rounding depends."""
    return 2e-6 if isinstance(model, Auto | Pretrained) else 1e-7


def parse_local_time(text):
    return pd.Timestamp(text, tz=TIMEZONE)


def read_with_weather(weather_kind, table, corrupt_after=None):
    """Read `table` with weather of `weather_kind`, corrupting all that `corrupt_after` precedes."""
    rng, table = np.random.default_rng(4), table.copy()
    vintages = make_weather_vintages(table) if weather_kind == "issued" else None
    if weather_kind == "daily":
        table["temperature"] = table.groupby(table["time"].dt.date)["temperature"].transform("max")
    if weather_kind == "hourly":
        table.loc[table["time"].dt.minute != 0, "temperature"] = np.nan
    if weather_kind in ("daily", "hourly"):
        table["temperature_forecast"] = table["temperature"] + 1
    if weather_kind != "none":
        table["humidity"] = 50 + 10 * rng.normal(size=len(table))
    table["price"] = table["load"]
    if corrupt_after is not None:
        is_future = table["time"] + (table["time"][1] - table["time"][0]) > corrupt_after
        for column in ("load", "price"):
            table.loc[is_future, column] = rng.choice([np.nan, 0, -1e4, 1e7], is_future.sum())
        if weather_kind == "daily":
            table.loc[table["time"] >= corrupt_after.normalize(), "temperature"] += 40
        if weather_kind in ("hourly", "issued"):
            weather_step = pd.Timedelta("1h" if weather_kind == "hourly" else "30min")
            table.loc[table["time"] + weather_step > corrupt_after, "temperature"] += 40
        if weather_kind in ("daily", "hourly", "issued"):
            table.loc[is_future, "humidity"] = -500
        if weather_kind == "issued":
            vintages.loc[vintages["issued_at"] > corrupt_after, "temperature"] -= 40
    if weather_kind == "none":
        table = table.drop(columns="temperature")
    return la.read(table, weather=vintages, country="DE")


@cache
def read_faulty_history(weather_kind, corrupt_after=None):
    return read_with_weather(weather_kind, make_faulty_table(), corrupt_after)


@parametrize_model_cases(
    "weather_kind, as_of, horizon",
    [
        ("issued", "2024-10-24 11:30", "1d"),
        ("none", "2024-10-24 00:00", "1d"),
        ("observed", "2024-10-24 10:00", "1d"),
        ("hourly", "2024-10-24 10:40", "4h"),
        ("daily", "2024-10-24 18:00", "3d"),
        ("issued", "2024-10-27 02:30+02:00", "4h"),
        ("hourly", "2024-10-27 02:00+01:00", "1d"),
    ],
    all_cases_for=PAPERS,
)
def test_corrupting_future_data_does_not_change_a_forecast(model, weather_kind, as_of, horizon):
    issue_time = parse_local_time(as_of)
    if weather_kind == "none" and requires_weather(model):
        weather_kind = "observed"
    histories = (read_faulty_history(weather_kind, time) for time in (None, issue_time))
    expected, actual = (
        la.forecast(history, as_of=issue_time, horizon=horizon, model=model).table
        for history in histories
    )
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


@parametrize_model_cases("weather_kind", ["issued", "observed", "daily"], all_cases_for=PAPERS)
def test_corrupting_future_data_does_not_change_earlier_backtest_forecasts(model, weather_kind):
    cutoff = parse_local_time("2024-10-25 10:00")
    options = {"start": "2024-10-23", "end": "2024-10-28", "issue": "10:00", "model": model}
    tables = (
        la.backtest(read_faulty_history(weather_kind, time), **options).table
        for time in (None, cutoff)
    )
    expected, actual = (table[table["issued_at"] <= cutoff] for table in tables)
    assert expected["issued_at"].nunique() == 4
    assert_same_quantiles(actual, expected, get_batch_tolerance(model))


@parametrize_model_cases(
    "issue, as_of, options",
    [
        ("00:00", "2024-10-24 00:00", {}),
        ("10:00", "2024-10-23 10:00", {"horizon": "3d", "train": "21d"}),
        ("00:00", "2024-10-24 00:00", {"horizon": "4h"}),
    ],
)
def test_first_backtest_forecast_equals_the_forecast_at_that_time(model, issue, as_of, options):
    history = read_faulty_history("issued")
    backtest = la.backtest(
        history, start="2024-10-24", end="2024-10-26", issue=issue, model=model, **options
    ).table
    actual = backtest[backtest["issued_at"] == parse_local_time(as_of)]
    expected = la.forecast(history, as_of=as_of, model=model, **options).table.tail(len(actual))
    assert list(actual["time"]) == list(expected["time"])
    assert_same_quantiles(actual, expected, get_batch_tolerance(model))


@parametrize_model_cases(
    "schedule",
    [
        {"start": "2024-10-27", "end": "2024-10-31", "issue": "02:30", "horizon": "2d"},
        {"start": "2024-10-27", "end": "2024-10-27", "horizon": "90min"},
    ],
)
def test_batched_backtest_equals_unbatched_backtest(model, schedule):
    table = make_faulty_table()
    outage = parse_local_time("2024-10-28 20:00"), parse_local_time("2024-10-30")
    table.loc[table["time"].between(*outage), "load"] = np.nan
    history = read_with_weather("issued", table)
    batched, unbatched = (
        la.backtest(history, model=variant, **schedule).table
        for variant in (model, UnbatchedModel(model))
    )
    assert_same_quantiles(batched, unbatched, get_batch_tolerance(model))
