"""The public text of the `degraded` column, and the messages that translate it."""

import re

import pandas as pd
import pytest
from helpers import make_load_table, mask_load_from

import loadahead as la
from loadahead.evaluation.backtest import build_backtest_tables
from loadahead.forecasting.forecast_table import PredictionOptions, forecast_series
from loadahead.forecasting.schedule import (
    build_backtest_schedule,
    build_forecast_schedule,
    parse_horizon,
)
from loadahead.messages import Severity
from loadahead.models.naive import Naive

OPTIONS = PredictionOptions([0.1, 0.9], None, 0, None)


@pytest.fixture(scope="module")
def history():
    """The load ends at 06:00 on 15 February, and both covariates end with 17 February."""
    table = make_load_table(days=41)
    table["humidity"] = 60 + table.index % 7
    table.loc[table["time"].between("2024-02-14", "2024-02-15", "left"), "load"] = None
    return la.read(mask_load_from(table, "2024-02-15 06:00"))


def test_forecast_joins_reasons_and_provides_message_for_each_text(history):
    schedule = build_forecast_schedule(history, "2024-02-17", parse_horizon("2d"))
    forecast = forecast_series(history, {"naive": Naive()}, schedule, OPTIONS)
    load_reasons = (
        "no load for 42 hours before the issue time; "
        "most of the day before the last reading is missing"
    )
    all_reasons = f"{load_reasons}; missing temperature, humidity"
    assert list(forecast.tables["naive"]["degraded"]) == [load_reasons] * 24 + [all_reasons] * 24
    assert list(forecast.degradation_reasons) == [load_reasons, all_reasons]
    for text, message in forecast.degradation_reasons.items():
        assert message.render() == text
        assert not re.search(r"[a-z] [a-z]", message.render(language="zh"))
    (warning,) = (
        message for message in forecast.messages if message.code == "forecasting.degraded"
    )
    assert warning.severity is Severity.WARNING
    assert warning.render() == f"Degraded in 48 of 48 rows: {load_reasons}; and other causes."


def test_backtest_provides_message_for_each_non_empty_text(history):
    schedule = build_backtest_schedule(
        history, "2024-02-14", "2024-02-15", parse_horizon("1d"), "00:00", None
    )
    tables, _, reasons = build_backtest_tables(history, {}, schedule, OPTIONS)
    expected_reason = "no load for 24 hours before the issue time"
    assert list(tables["naive"]["degraded"]) == [""] * 24 + [expected_reason] * 24
    assert {text: message.render() for text, message in reasons.items()} == {
        expected_reason: expected_reason
    }


def find_degraded_rows(table, **options):
    rows = la.forecast(table[["time", "load"]], model="naive", **options).table
    return rows[rows["degraded"] != ""]


@pytest.mark.parametrize("gap_start", ["2024-01-01", "2024-02-05"])
@pytest.mark.parametrize("step", ["1h", "15min"])
def test_times_of_day_without_recent_readings_are_degraded(step, gap_start):
    table = make_load_table(days=60, step=step, timezone="Asia/Kolkata")
    rows = find_degraded_rows(table[(table["time"].dt.hour >= 5) | (table["time"] < gap_start)])
    assert len(rows) == pd.Timedelta("5h") / pd.Timedelta(step)
    assert set(rows["time"].dt.hour) == set(range(5))
    assert set(rows["degraded"]) == {"no recent readings at this time of day"}


def test_weekday_without_readings_is_degraded():
    table = make_load_table(days=44)
    rows = find_degraded_rows(table[table["time"].dt.day_of_week != 6], horizon="7d")
    assert list(rows["time"].dt.day_of_week) == [6] * 24
    assert set(rows["degraded"]) == {"no recent readings at this time of the week"}


def test_scattered_gaps_are_not_degraded():
    table = make_load_table(days=60)
    assert find_degraded_rows(table[table.index % 5 != 0], horizon="7d").empty


def test_backtest_degrades_time_of_day_until_its_first_reading():
    table = make_load_table()[["time", "load"]]
    table = table[(table["time"].dt.hour != 3) | (table["time"] >= "2024-02-12")]
    rows = la.backtest(table, start="2024-02-11", end="2024-02-13", model="naive").table
    is_degraded = rows["degraded"].str.contains("time of day")
    assert list(rows.loc[is_degraded, "time"].dt.strftime("%d %H")) == ["11 03", "12 03"]


def test_custom_holiday_is_degraded_until_its_name_has_readings():
    rows = [
        ("2023-12-05", "Plant shutdown"),  # Before the first reading.
        ("2024-01-27", "Plant shutdown"),  # A Saturday.
        ("2024-02-06", "Plant shutdown"),
        ("2024-02-08", "Christmas Day"),
        ("2024-02-13", "Plant shutdown"),
    ]
    calendar = pd.DataFrame(rows, columns=["date", "name"]).assign(type="holiday")
    history = la.read(make_load_table(), country="DE", calendar=calendar)
    table = la.backtest(history, model="naive", start="2024-02-05", end="2024-02-14").table
    degraded_rows = table[table["degraded"] != ""]
    assert degraded_rows["time"].dt.strftime("%m-%d").tolist() == ["02-06"] * 24
    assert "no earlier Plant shutdown" in degraded_rows["degraded"].iloc[0]
