"""With a faulty load or weather feed, a forecast is still complete, and reports the fault."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_quantiles, compute_nmae, make_load_table, mask_load_from

import loadahead as la

ISSUE_TIME = pd.Timestamp("2024-03-05")
LOAD_TABLE = make_load_table(days=70)


def transform_last_hours(hour_count, transform):
    """Return the load up to `ISSUE_TIME`, with `transform` applied to its last hours."""
    table = mask_load_from(LOAD_TABLE, ISSUE_TIME)
    rows = table["time"].between(ISSUE_TIME - pd.Timedelta(hours=hour_count), ISSUE_TIME, "left")
    table.loc[rows, "load"] = transform(table["load"][rows].to_numpy())
    return table


@cache
def forecast_without_faults(model):
    return la.forecast(mask_load_from(LOAD_TABLE, ISSUE_TIME), as_of=ISSUE_TIME, model=model)


def compute_mean_interval_width(table):
    return (table["p90"] - table["p10"]).mean()


@pytest.mark.parametrize("model", ["auto", "linear"])
@pytest.mark.parametrize(
    ("table", "expected_reason"),
    [
        (transform_last_hours(48, lambda load: np.nan), "no load for 2 days"),
        (transform_last_hours(48, lambda load: load[0]), "stuck meter"),
        (transform_last_hours(48, lambda load: 0), "drop-out"),
        (LOAD_TABLE[LOAD_TABLE["time"] < ISSUE_TIME], "missing temperature"),
    ],
)
def test_feed_outage_gives_complete_degraded_forecast_with_wider_interval(
    model, table, expected_reason
):
    reference = forecast_without_faults(model)
    result = la.forecast(table, as_of=ISSUE_TIME, model=model)
    assert list(result.table["time"]) == list(reference.table["time"])
    assert result.table["degraded"].str.contains(expected_reason).all()
    assert any(note.startswith("Degraded") and expected_reason in note for note in result.notes)
    assert compute_mean_interval_width(result.table) > compute_mean_interval_width(reference.table)
    assert compute_nmae(result.table, LOAD_TABLE) < 0.06


@pytest.mark.parametrize("model", ["auto", "naive", "chaos-mlp"])
def test_spike_in_last_reading_is_treated_as_missing(model):
    spike_table = transform_last_hours(1, lambda load: 10 * load)
    gap_table = transform_last_hours(1, lambda load: np.nan)
    result = la.forecast(spike_table, as_of=ISSUE_TIME, model=model)
    expected = la.forecast(gap_table, as_of=ISSUE_TIME, model=model)
    assert_same_quantiles(result.table, expected.table)
    assert set(result.table["degraded"]) == {
        "no sound load for 60 minutes before the issue time (spike)"
    }
    assert any("Cleaning flagged 1 value of load (spike 1)" in note for note in result.notes)


@pytest.mark.parametrize("zero_day_count", [1, 200])
def test_trailing_zeros_of_template_do_not_set_issue_time(zero_day_count):
    template = make_load_table(days=57 + zero_day_count)
    template["load"] = template["load"].where(template["time"] < ISSUE_TIME, 0)
    result = la.forecast(template, model="linear")
    expected = la.forecast(mask_load_from(template, ISSUE_TIME), model="linear")
    pd.testing.assert_frame_equal(result.table, expected.table)


def test_unit_change_is_reported_and_forecasts_use_new_unit():
    factors = np.where(LOAD_TABLE["time"] < ISSUE_TIME, 1, 1000)
    table = LOAD_TABLE.assign(load=LOAD_TABLE["load"] * factors)
    history = la.read(table.rename(columns={"load": "load (MW)"}))
    result = la.backtest(history, start="2024-03-03", end="2024-03-09", model="linear")
    expected_note = "unit changed at 2024-03-05 00:00, by a factor of 1,000"
    assert any(expected_note in note for note in result.notes)
    assert "unit" not in result.table
    assert compute_nmae(result.table[result.table["time"].dt.day != 5], table) < 0.04


def test_forecast_is_unbiased_one_week_after_level_shift():
    table = make_load_table("2023-01-02", 450)
    table["load"] *= np.where(table["time"] < ISSUE_TIME, 1, 1.15)
    rows = la.backtest(table, start="2024-03-12", end="2024-03-18").table
    assert abs((rows["forecast"] / rows["actual"]).mean() - 1) < 0.015


def test_temperature_anomaly_decays_to_climatology_after_weather_ends():
    table = make_load_table("2022-01-03", 730)
    normal_table, cold_table = table[:-240], table[:-240].copy()
    cold_table.loc[cold_table.index[-72:], ["temperature", "load"]] += [-12, 13]
    cold_forecast, normal_forecast = (
        la.forecast(past_table, horizon="10d", model="linear").table["forecast"]
        for past_table in (cold_table, normal_table)
    )
    forecast_dates = table["time"].dt.date[-240:].to_numpy()
    daily_excess = (cold_forecast - normal_forecast).groupby(forecast_dates).mean()
    assert daily_excess.iloc[0] > 5
    assert abs(daily_excess.iloc[-1]) < daily_excess.iloc[0] / 3


@pytest.mark.parametrize(
    "text",
    [
        "",
        "time,temperature\n",
        "time,temperature\nNo data",
        "<html>503",
        "time,temperature\n2024-03-05 00:00,\n",
    ],
)
def test_empty_weather_file_degrades_forecast_without_error(tmp_path, text):
    (path := tmp_path / "weather.csv").write_text(text)
    result = la.forecast(la.read(LOAD_TABLE[["time", "load"]], weather=path), model="linear")
    assert set(result.table["degraded"]) == {"the weather table is empty"}


def test_flagged_actual_is_listed_but_not_scored():
    table = LOAD_TABLE.assign(load=LOAD_TABLE["load"].mask(LOAD_TABLE["time"] == ISSUE_TIME, 1e6))
    result = la.backtest(table, start=ISSUE_TIME, end=ISSUE_TIME, model="naive")
    assert result.table.loc[0, ["actual", "fault"]].tolist() == [1e6, "spike"]
    assert result.scores.loc[("naive", "mae"), ["used", "skipped"]].tolist() == [23, 1]
    assert la.score(result.table, table)["value"].iloc[0] == result.scores["value"].iloc[0] < 20


def test_spike_is_used_if_cleaning_is_disabled():
    history = la.read(transform_last_hours(1, lambda load: 10 * load), clean=False)
    result = la.forecast(history, horizon="1h", model="naive")
    assert result.table["forecast"][0] == pytest.approx(history.load.iloc[-1])
    assert history.faults.empty


def test_fleet_uses_one_issue_time_and_skips_series_without_enough_readings():
    table = mask_load_from(LOAD_TABLE, ISSUE_TIME)[["time", "load"]]
    series_tables = {
        "007": table,
        "late": mask_load_from(table, "2024-03-03"),
        "new": table[-400:],
        "none": mask_load_from(table, "2000"),
    }
    result = la.forecast(pd.concat(series_tables, names=["series"]), model="linear")
    rows_by_series = dict(list(result.table.groupby("series")))
    assert list(rows_by_series) == ["007", "late"]
    assert set(result.table["issued_at"]) == {ISSUE_TIME}
    assert_same_quantiles(rows_by_series["007"], la.forecast(table, model="linear").table)
    assert rows_by_series["late"]["degraded"].str.contains("no load for 2 days").all()
    assert set(result.skipped) == {"new", "none"}
    assert any("Series none" in note and "empty" in note for note in result.notes)
    assert any("Series new" in note and "readings on 4 days" in note for note in result.notes)
    with pytest.raises(la.InputError, match="only"):
        result.explain()


def test_persistent_level_shift_is_reported():
    result = la.forecast(transform_last_hours(72, lambda load: 2 * load), model="naive")
    assert any("level shift at 2024-03-02 00:00" in note for note in result.notes)
