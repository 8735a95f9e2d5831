"""`pretrained` through the public API: its inputs, its dependencies and its accuracy."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import (
    BENCH_DIRECTORY,
    QUANTILE_COLUMNS,
    compute_nmae,
    make_load_table,
    mask_load_from,
    requires_bench_data,
)

import loadahead as la
from loadahead.data.calendar import Calendar
from loadahead.models.features.covariate_statistics import fit_covariate_statistics
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.pretrained import inference
from loadahead.models.pretrained.calendar_columns import encode_days
from loadahead.models.pretrained.weather_channels import assign_channels

ISSUE_TIME = pd.Timestamp("2024-05-06")


def make_net_load_table(days=29, seed=0):
    """Make a town with solar and wind generation, whose last day starts at `ISSUE_TIME`."""
    start = ISSUE_TIME - pd.Timedelta(days=days - 1)
    table, rng = make_load_table(str(start.date()), days), np.random.default_rng(seed)
    wind, cloud = (pd.Series(rng.normal(size=len(table))).ewm(halflife=8).mean() for _ in range(2))
    daylight = np.sin((table["time"].dt.hour - 5.5) * np.pi / 13).clip(lower=0)
    table["cloud_cover"] = (50 + 30 * cloud / cloud.std()).clip(0, 100)
    table["irradiance"] = 900 * daylight * (1 - 0.008 * table["cloud_cover"])
    table["wind_speed"] = (8 + 3 * wind / wind.std()).clip(0, 22)
    table["humidity"] = 70 - 20 * daylight
    generation = 0.06 * table["irradiance"] + 80 / (1 + np.exp((9 - table["wind_speed"]) / 1.7))
    return table.assign(load=table["load"] - generation)


def run_forecast(table, model="pretrained", **options):
    return la.forecast(mask_load_from(table, ISSUE_TIME), model=model, **options)


@pytest.mark.parametrize("model", ["pretrained", "auto"])
def test_forecast_imports_neither_jax_nor_pytorch(model):
    script = f"""
import sys, datetime, loadahead
from loadahead.data.synthetic import simulate_town
loadahead.forecast(simulate_town(datetime.date(2024, 1, 8), 14), model={model!r})
sys.exit(bool({{"jax", "torch"}} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_solar_and_wind_generation_are_learned_from_four_weeks():
    tables = [make_net_load_table(seed=seed) for seed in range(4)]
    with_weather, without_weather = (
        np.mean([compute_nmae(run_forecast(table[columns]).table, table) for table in tables])
        for columns in (list(tables[0]), ["time", "load", "temperature"])
    )
    assert with_weather < 0.3 * without_weather


@pytest.mark.parametrize(
    ("column", "header", "factor", "offset"),
    [
        ("temperature", "temperature", 1, 273.15),
        ("temperature", "temperature (°F)", 1.8, 32),
        ("humidity", "humidity", 0.01, 0),
        ("cloud_cover", "cloud_cover", 0.01, 0),
        ("cloud_cover", "cloud_cover", 0.08, 0),
        ("irradiance", "irradiance", 0.001, 0),
        ("irradiance", "irradiance (J/cm²)", 0.36, 0),
        ("wind_speed", "wind_speed", 3.6, 0),
        ("wind_speed", "wind_speed (mph)", 1 / 0.44704, 0),
    ],
)
def test_weather_in_another_unit_gives_the_same_forecast(column, header, factor, offset):
    table = make_net_load_table()
    converted = table.assign(**{column: factor * table[column] + offset})
    np.testing.assert_allclose(
        run_forecast(converted.rename(columns={column: header})).table[QUANTILE_COLUMNS],
        run_forecast(table).table[QUANTILE_COLUMNS],
        atol=1e-3,
    )


def test_daily_extremes_of_temperature_give_about_the_error_of_hourly_values():
    truth = make_load_table("2024-05-20", 70)
    by_day = truth.groupby(truth["time"].dt.date)["temperature"]
    daily = truth.drop(columns="temperature").assign(
        temperature_max=by_day.transform("max"), temperature_min=by_day.transform("min")
    )
    hourly_nmae, daily_nmae, blind_nmae = (
        compute_nmae(
            la.backtest(table, start="2024-07-01", end="2024-07-27", model="pretrained").table,
            truth,
        )
        for table in (truth, daily, truth[["time", "load"]])
    )
    assert daily_nmae < (hourly_nmae + blind_nmae) / 2


@pytest.mark.parametrize("model", ["pretrained", "auto", "linear"])
@pytest.mark.parametrize(("delay_hours", "text"), [(4, "4 hours earlier"), (-9, "9 hours later")])
def test_sun_and_wind_on_another_clock_are_realigned_with_a_warning(model, delay_hours, text):
    truth, columns = make_net_load_table(), ["irradiance", "wind_speed", "cloud_cover"]
    aligned = truth.set_index("time")[columns]
    weather = aligned.set_axis(aligned.index - pd.Timedelta(hours=delay_hours))
    weather = weather.reindex(weather.index.union(aligned.index), method="nearest")
    table = mask_load_from(truth.drop(columns=columns), ISSUE_TIME)
    actual = la.forecast(la.read(table, weather=weather.reset_index()), model=model)
    expected = run_forecast(truth, model)
    assert any(text in note for note in actual.notes)
    assert not any("The load follows" in note for note in expected.notes)
    assert compute_nmae(actual.table, truth) < 1.3 * compute_nmae(expected.table, truth)


def test_load_that_rises_with_the_sun_is_no_evidence_of_another_clock():
    table = make_net_load_table()
    table["load"] = make_load_table("2024-04-08", 29)["load"] + 0.05 * table["irradiance"]
    assert not any("The load follows" in note for note in run_forecast(table, "linear").notes)


def test_forecast_extremes_are_used_if_the_hourly_temperature_has_no_forecast():
    truth = make_load_table("2024-06-20", 43)
    extremes = (
        truth.groupby(truth["time"].dt.normalize().rename("date"))["temperature"]
        .agg(temp_max="max", temp_min="min")
        .reset_index()
    )
    extremes["issued"] = extremes["date"] - pd.Timedelta(days=2)
    mild, hot = (
        la.forecast(la.read(truth[:-24], weather=weather), model="pretrained").table["forecast"]
        for weather in (
            extremes,
            extremes.assign(
                **{
                    name: extremes[name] + 6 * (extremes.index == 42)
                    for name in ("temp_max", "temp_min")
                }
            ),
        )
    )
    assert hot.mean() > 1.02 * mild.mean()


@pytest.mark.parametrize(("low", "high", "slope", "unit"), [(30, 43, 1, "°C"), (20, 42, -1, "°F")])
def test_daily_extremes_without_a_unit_share_the_inferred_one(low, high, slope, unit):
    table = make_load_table(days=28)[["time"]]
    anomaly = np.repeat(np.random.default_rng(0).normal(0, 2, 28), 24)
    history = la.read(
        table.assign(
            load=100 + slope * anomaly + table["time"].dt.hour,
            temp_min=low + anomaly,
            temp_max=high + anomaly,
        )
    )
    series = ScaledSeries.from_history(history.slice_as_of(history.as_of), 28)
    channels = assign_channels(series, fit_covariate_statistics(series))
    assert [source.unit for source in channels.extremes] == [unit, unit]


def test_network_reads_a_bounded_history_in_a_longer_window(monkeypatch):
    monkeypatch.setattr(inference, "MAX_HISTORY_DAYS", 400)
    row_counts, build_features = [], inference.build_features
    monkeypatch.setattr(
        inference,
        "build_features",
        lambda xp, inputs: row_counts.append(len(inputs.past_loads)) or build_features(xp, inputs),
    )
    truth = make_load_table("2022-01-01", 801)
    forecast = la.forecast(
        mask_load_from(truth, "2024-03-11"), model="pretrained", settings={"window_days": 5000}
    )
    assert row_counts == [402]
    assert compute_nmae(forecast.table, truth) < 0.03


def test_calendar_columns_are_independent_of_the_range_and_locate_the_holiday():
    calendar = Calendar.from_region("CN")
    days = pd.date_range("2013-01-01", "2014-12-31").to_numpy("M8[D]").astype(int)
    whole = encode_days(calendar, None, days)
    first_day = list(days).index(np.datetime64("2013-10-03").astype(int))
    part = encode_days(calendar, None, days[first_day : first_day + 8])
    np.testing.assert_array_equal(part, np.array(whole)[:, first_day : first_day + 8])
    # The break ends on October 7, and the two days after it still belong to National Day.
    assert part.holiday_offset.tolist() == [2, 3, 4, 5, 6, 7, 8, 0]
    assert part.holiday_id.tolist() == [whole.holiday_id[first_day + 365]] * 7 + [0]


@requires_bench_data
def test_week_into_spring_festival_does_not_rebound_before_the_holiday():
    history = la.read(BENCH_DIRECTORY / "china_area1.parquet", country="CN")
    options = {"start": "2014-01-25", "end": "2014-01-25", "issue": "10:00", "horizon": "7d"}
    rows = la.backtest(history, **options).table
    daily_means = rows.groupby(rows["time"].dt.date)["forecast"].mean()
    assert daily_means.is_monotonic_decreasing
    assert (rows["forecast"] / rows["actual"] - 1).abs().mean() < 0.12
