"""The issue time and the days of a forecast, under a simulated wall clock."""

from datetime import date, datetime

import pandas as pd
import pytest
from helpers import (
    MeanModel,
    assert_same_quantiles,
    make_load_table,
    make_weather_vintages,
    mask_load_from,
    snapshot_directory,
)

import loadahead as la
from loadahead.cli.output import summarize_forecast
from loadahead.cli.terminal import create_console
from loadahead.forecasting.diagnostics import is_lost_feed_warning, is_stale_warning

TIMEZONE = "Europe/Berlin"
# Tomorrow is 31 March, which has 23 hours.
NOW, TOMORROW = "2024-03-30 09:40", date(2024, 3, 31)
LOAD_TABLE = make_load_table("2024-02-12", 56, timezone=TIMEZONE)

pytestmark = pytest.mark.usefixtures("set_default_wall_clock")


@pytest.fixture
def set_default_wall_clock(set_wall_clock):
    set_wall_clock(NOW)


def select_readings(end):
    return LOAD_TABLE.loc[LOAD_TABLE["time"] < end, ["time", "load"]]


def run_forecast(source, model="naive", **options):
    return la.forecast(source, model=model, workers=1, **options)


def select_day(table, day=TOMORROW):
    return table[table["time"].dt.date == day]


def format_issue_time(result):
    return f"{result.table['issued_at'].iloc[0]:%d %H:%M}"


@pytest.mark.parametrize(
    ("readings_end", "options", "expected_issue_time", "expected_reason"),
    [
        ("2024-03-30", {}, "30 00:01", ""),
        ("2024-03-30", {"as_of": "now"}, "30 09:40", ""),
        ("2024-03-30", {"as_of": "2024-03-30 09:00"}, "30 09:00", ""),
        ("2024-03-29 23:00", {"as_of": "now"}, "30 09:40", ""),
        ("2024-03-30 01:00", {"as_of": "now"}, "30 09:40", ""),
        ("2024-03-30 05:00", {}, "30 05:00", ""),
        ("2024-03-30 05:00", {"as_of": "now"}, "30 09:40", "no load for 5 hours"),
        ("2024-03-29 14:00", {"as_of": "now"}, "30 09:40", "no load for 20 hours"),
        ("2024-03-29", {}, "30 00:01", "no load for 24 hours"),
        ("2024-03-29", {"as_of": "now"}, "30 09:40", "no load for 34 hours"),
        ("2024-03-29", {"data_delay": "1d"}, "30 00:01", ""),
        ("2024-03-29", {"data_delay": "1d", "as_of": "now"}, "30 09:40", ""),
        ("2024-03-29", {"data_delay": "2d"}, "30 09:00", ""),
        ("2024-03-23", {}, "30 00:01", "no load for 7 days"),
    ],
)
def test_current_data_is_forecast_through_tomorrow(
    readings_end, options, expected_issue_time, expected_reason
):
    result = run_forecast(select_readings(readings_end), **options)
    assert format_issue_time(result) == expected_issue_time
    assert result.requested_start.date() == result.table["time"].iloc[-1].date() == TOMORROW
    assert len(select_day(result.table)) == 23
    reasons = result.table["degraded"].str.removesuffix(" before the issue time")
    assert set(reasons) == {expected_reason}
    assert not any(map(is_stale_warning, result.messages))
    assert not any(map(is_lost_feed_warning, result.messages))


@pytest.mark.parametrize("as_of", [None, "now"])
@pytest.mark.parametrize("time_of_day", ["00:00", "23:59"])
@pytest.mark.parametrize(("timezone", "country"), [("Asia/Tokyo", "JP"), ("America/Lima", "PE")])
def test_tomorrow_is_in_time_zone_of_series(set_wall_clock, timezone, country, time_of_day, as_of):
    set_wall_clock(f"2024-02-05 {time_of_day}", timezone)
    history = la.read(make_load_table(days=28)[["time", "load"]], country=country)
    table = run_forecast(history, as_of=as_of).table
    assert table["time"].iloc[-1] == pd.Timestamp("2024-02-06 23:00")
    assert set(table["degraded"]) == {""}


def test_historical_data_is_forecast_from_its_last_reading():
    result = run_forecast(select_readings("2024-02-22"))
    assert format_issue_time(result) == "22 00:00"
    assert set(result.table["time"].dt.date) == {date(2024, 2, 22)}
    assert any(map(is_stale_warning, result.messages))


def test_naive_readings_ahead_of_system_clock_are_forecast_through_local_tomorrow(set_wall_clock):
    table = make_load_table(days=28)[["time", "load"]]
    system_zone = datetime(2024, 2, 4).astimezone().tzinfo
    set_wall_clock("2024-02-04 23:00", system_zone)
    assert run_forecast(table).table["time"].iloc[-1] == pd.Timestamp("2024-02-06 23:00")


@pytest.mark.parametrize(
    "table",
    [mask_load_from(LOAD_TABLE, "2024-02-22"), select_readings("2024-03-20")],
    ids=["with weather for tomorrow", "recently"],
)
def test_stopped_feed_is_forecast_through_tomorrow(table):
    result = run_forecast(table)
    assert result.requested_start.date() == TOMORROW
    assert any(map(is_lost_feed_warning, result.messages))


def test_stopped_feed_of_store_in_daily_use_is_forecast_through_tomorrow(set_wall_clock, tmp_path):
    # The second run reuses the fit of the first, which is over a month old by now.
    for time in ("2024-02-25 09:00", "2024-03-01 09:00"):
        set_wall_clock(time)
        run_forecast(select_readings("2024-02-25"), store=tmp_path)
    set_wall_clock(NOW)
    result = run_forecast(la.read(store=tmp_path), store=tmp_path)
    assert result.requested_start.date() == TOMORROW
    assert any(map(is_lost_feed_warning, result.messages))


@pytest.mark.parametrize("readings_end", ["2024-03-30", "2024-03-30 02:00"])
def test_default_issue_time_includes_latest_weather_forecast(readings_end):
    vintages = make_weather_vintages(LOAD_TABLE[7:], every="12h", horizon="2D")
    result = run_forecast(la.read(select_readings(readings_end), weather=vintages), "linear")
    assert format_issue_time(result) == "30 07:00"
    assert set(result.table["degraded"]) == {""}


def test_rerun_later_on_same_day_adds_no_forecast_and_reuses_fit(set_wall_clock, tmp_path):
    first = run_forecast(select_readings("2024-03-30"), "linear", store=tmp_path)
    set_wall_clock("2024-03-30 17:25")
    second = run_forecast(select_readings("2024-03-30"), "linear", store=tmp_path)
    assert_same_quantiles(second.table, first.table)
    assert len(la.issued(tmp_path).table) == len(first.table)
    assert "store.fit.reused" in repr(second.messages)


def test_fleet_degrades_only_stopped_feeds_and_summarizes_tomorrow():
    ends = {"live": "2024-03-30 09:00", "daily": "2024-03-30", "stopped": "2024-03-30 03:00"}
    tables = {name: select_readings(end) for name, end in ends.items()}
    result = run_forecast(pd.concat(tables, names=["series"]))
    assert select_day(result.table).groupby("series")["degraded"].max().to_dict() == {
        "live": "",
        "daily": "",
        "stopped": "no load for 6 hours before the issue time",
    }
    console = create_console()
    with console.capture() as capture:
        console.print(summarize_forecast(result, "Forecast"))
    assert capture.get().count("Sun") == 3


def test_report_and_day_layout_show_tomorrow(tmp_path):
    result = run_forecast(select_readings("2024-03-30"))
    assert result.arranged("days")["date"].iloc[-1] == TOMORROW
    result.report(tmp_path / "page.html")
    title = (tmp_path / "page.html").read_text(encoding="utf-8").partition("</title>")[0]
    assert title.endswith("for Sun 31 Mar 2024")


@pytest.mark.parametrize(
    ("days", "expected_days"),
    [
        ("2024-03-31", [31]),
        ("tomorrow", [31]),
        (TOMORROW, [31]),
        ("2024-04-01..2024-04-02", [1, 2]),
        ((TOMORROW, "2024/4/1"), [31, 1]),
    ],
)
def test_days_selects_rows_of_same_forecast(days, expected_days):
    history = la.read(mask_load_from(LOAD_TABLE, "2024-03-30 06:00"))
    result = run_forecast(history, days=days)
    whole_table = run_forecast(history, horizon="3d").table
    expected = whole_table[whole_table["time"].dt.day.isin(expected_days)]
    assert list(result.table["time"]) == list(expected["time"])
    assert_same_quantiles(result.table, expected)
    assert [day.day for day in result.days()["date"]] == expected_days
    assert list(result.risk(1).by_time.index) == list(expected["time"])
    assert list(result.explain().table["time"]) == list(expected["time"])


@pytest.mark.parametrize("day", ["2024-03-12", "2024-03-30"])
def test_days_within_readings_are_forecast_from_their_start(day):
    result = run_forecast(select_readings("2024-03-30 06:00"), days=day)
    expected = run_forecast(select_readings(day), as_of=day)
    pd.testing.assert_frame_equal(result.table, expected.table)


def test_days_in_future_makes_old_readings_a_lost_feed():
    result = run_forecast(select_readings("2024-03-05"), days="tomorrow")
    assert set(result.table["degraded"]) == {"no load for 25 days before the issue time"}
    assert any(map(is_lost_feed_warning, result.messages))


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        ({"as_of": "2024-04-05"}, "6 days in the future"),
        ({"as_of": "2042-03-30"}, "18 years in the future"),
        ({"days": "2024-04-02..2024-04-01"}, "earlier date first"),
        ({"days": "2024-04-01.."}, "not a date"),
        ({"days": "2024-04-01 10:00"}, "not a date"),
        ({"days": 3}, "not a date"),
        ({"days": "2024-04-01", "horizon": "2d"}, "horizon"),
        ({"days": "2024-04-14"}, "limit of 14"),
        ({"days": "today", "as_of": "now"}, "starts before the issue time"),
        ({"data_delay": "soon"}, "data_delay"),
        ({"data_delay": "61d"}, "limit of 60d"),
    ],
)
def test_invalid_period_is_rejected_before_store_changes(tmp_path, options, expected_error):
    la.read(select_readings("2024-03-29"), store=tmp_path)
    expected = snapshot_directory(tmp_path)
    for source in (select_readings("2024-03-30"), la.read(store=tmp_path)):
        with pytest.raises(la.InputError, match=expected_error):
            run_forecast(source, store=tmp_path, **options)
    assert snapshot_directory(tmp_path) == expected


def test_as_of_tomorrow_is_accepted():
    result = run_forecast(select_readings("2024-03-30"), as_of="2024-03-31 10:00")
    assert format_issue_time(result) == "31 10:00"


def test_explanation_of_selected_days_gives_custom_model_its_original_task():
    class FixedLengthModel(MeanModel):
        def fit(self, history, task):
            self.row_count = len(task.times)
            return super().fit(history, task)

        def predict(self, state, task):
            return [state] * self.row_count

    table = mask_load_from(LOAD_TABLE, "2024-03-30")
    result = run_forecast(table, FixedLengthModel(), days="tomorrow")
    assert list(result.explain().table["time"]) == list(result.table["time"])


def test_day_that_has_begun_is_archived_as_backdated(tmp_path):
    run_forecast(select_readings("2024-03-30"), days="today..tomorrow", store=tmp_path)
    table = la.issued(tmp_path).table
    assert table["backdated"].equals(table["time"].dt.date < TOMORROW)


def test_future_zeros_of_template_are_not_stored_as_switched_off_load(set_wall_clock, tmp_path):
    set_wall_clock("2024-03-20 09:00")
    template = mask_load_from(LOAD_TABLE, "2024-03-20").fillna(0)[["time", "load"]]
    assert la.read(template, store=tmp_path).reading_count == len(select_readings("2024-03-20"))
    set_wall_clock(NOW)
    result = run_forecast(la.read(store=tmp_path), store=tmp_path)
    assert result.table["forecast"].min() > 50
    assert any(map(is_lost_feed_warning, result.messages))
