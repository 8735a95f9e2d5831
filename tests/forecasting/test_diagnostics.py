"""The diagnostic messages of results."""

import pandas as pd
import pytest
from helpers import make_load_table, mask_load_from

import loadahead as la
from loadahead.forecasting.diagnostics import (
    get_cleaning_messages,
    get_period_messages,
    is_stale_warning,
    is_unit_change_warning,
)
from loadahead.forecasting.schedule import build_forecast_schedule, parse_horizon
from loadahead.messages import Severity, label_message

LOAD_TABLE = make_load_table(days=14)


def get_forecast_notes(table, **options):
    return " ".join(la.forecast(table, model="naive", **options).notes)


def make_recent_load_table():
    start_date = (pd.Timestamp.now() - pd.Timedelta(days=15)).date()
    return make_load_table(str(start_date), 14)[["time", "load"]]


def test_reading_in_future_is_reported():
    table = make_recent_load_table()
    assert "future" not in get_forecast_notes(table)
    table.loc[table.index[-1], "time"] += pd.Timedelta(days=30)
    assert "days in the future" in get_forecast_notes(table)


def test_as_of_now_with_naive_timestamps_reports_system_timezone():
    assert "this computer's time zone" in get_forecast_notes(make_recent_load_table(), as_of="now")


def test_stale_warning_gives_reading_age_only_if_no_later_readings_exist():
    assert "the last reading is" in get_forecast_notes(LOAD_TABLE)
    assert "the last reading is" not in get_forecast_notes(LOAD_TABLE, as_of="2024/1/18")


@pytest.mark.parametrize("as_of", [None, "2024-01-18"])
def test_stale_warning_is_recognized_with_or_without_label(as_of):
    history = la.read(LOAD_TABLE)
    schedule = build_forecast_schedule(history, as_of, parse_horizon("1d"))
    summary, warning = get_period_messages(history, schedule)
    assert (summary.severity, warning.severity) == (Severity.INFO, Severity.WARNING)
    assert is_stale_warning(warning)
    assert is_stale_warning(label_message("north", warning))
    assert not is_stale_warning(summary)
    assert not is_unit_change_warning(warning)


def test_unit_change_warning_is_recognized_with_or_without_label():
    table = make_load_table()
    table.loc[table["time"] >= "2024-02-10", "load"] *= 1000
    history = la.read(table)
    (warning,) = get_cleaning_messages(history, history.as_of)
    assert warning.severity is Severity.WARNING
    assert is_unit_change_warning(warning)
    assert is_unit_change_warning(label_message("north", warning))


def test_missing_future_weather_is_reported_with_its_last_time():
    notes = get_forecast_notes(LOAD_TABLE)
    assert "temperature is for 2024-01-21 23:00. Add" in notes
    assert "No column is marked as a weather forecast" not in notes


def test_convert_reports_omitted_future_weather():
    result = la.convert(mask_load_from(LOAD_TABLE, "2024-01-20"))
    assert "up to 2024-01-21 23:00" in result.notes[-1]
    assert not la.convert(LOAD_TABLE).notes


@pytest.mark.parametrize(
    "options", [{"quantiles": [None]}, {"as_of": 20240118}, {"settings": "a=1"}, {"seed": "1"}]
)
def test_argument_of_wrong_type_raises_error_with_its_keyword(options):
    (keyword,) = options
    with pytest.raises(la.InputError, match=keyword):
        la.forecast(LOAD_TABLE, model="naive", **options)


def test_result_supports_interactive_use():
    history = la.read(LOAD_TABLE)
    result = la.forecast(history, as_of="2024-01-20", model="naive")
    assert len(repr(result)) < 80
    assert "<th>p90</th>" in result._repr_html_()
    assert la.score(result, history).equals(la.score(result.table, history))
    assert history.weather("2024-01-10").equals(history.weather(["2024-01-10"]))
    assert la.__version__[0].isdigit()
    with pytest.raises(la.InputError, match="15000"):
        result.risk("15000")
