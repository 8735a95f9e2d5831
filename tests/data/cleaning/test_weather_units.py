"""Weather in another unit, placeholder forecasts, and real extremes that must be kept."""

import numpy as np
import pandas as pd
import pytest
from helpers import BENCH_DIRECTORY, make_load_table, mask_load_from, requires_bench_data

import loadahead as la

CONVERTERS = {
    "C": lambda celsius: celsius,
    "F": lambda celsius: 1.8 * celsius + 32,
    "K": lambda celsius: celsius + 273.15,
}
ONE_DAY = pd.Timedelta("1D")
parametrize_unit_pairs = pytest.mark.parametrize("units", ["CF", "FC", "CK", "KF"])
# The first day of 43, and a shift that gives the winter a mean near -6 °C.
parametrize_seasons = pytest.mark.parametrize(
    ("start", "shift"), [("2024-06-10", 0), ("2024-01-01", -8)], ids=["summer", "winter"]
)


def make_table(start="2024-06-10", shift=0):
    """Return 43 days of load and temperature, and the start of the last day."""
    table = make_load_table(start, days=43)
    return table.assign(temperature=table["temperature"] + shift), table["time"].iloc[-24]


def split_forecast(table, day, units="CC"):
    """Return the rows before `day` and a forecast of the rest, each in its one of `units`."""
    past, future = table[table["time"] < day], table[table["time"] >= day]
    return (
        past.assign(temperature=CONVERTERS[units[0]](past["temperature"])),
        future[["time"]].assign(temperature_forecast=CONVERTERS[units[1]](future["temperature"])),
    )


def get_cleaned_values(history, issue_time, times, name="temperature"):
    history_as_of = history.slice_as_of(int(issue_time.timestamp()))
    return history_as_of.weather(pd.DatetimeIndex(times))[name].to_numpy()


def list_warnings(history):
    return [warning.render() for warning in history.cleaner.get_weather_warnings(history.as_of)]


@parametrize_seasons
@parametrize_unit_pairs
@pytest.mark.parametrize("has_issue_time", [False, True])
def test_forecast_in_another_unit_is_converted(start, shift, units, has_issue_time):
    table, day = make_table(start, shift)
    past, forecast = split_forecast(table, day, units)
    if has_issue_time:
        forecast["issued_at"] = day - pd.Timedelta("1h")
    history = la.read(past, weather=forecast)
    expected = CONVERTERS[units[0]](table["temperature"].iloc[-24:])
    np.testing.assert_allclose(get_cleaned_values(history, day, forecast["time"]), expected)
    assert "24 values of temperature" in list_warnings(history)[0]


@parametrize_seasons
@parametrize_unit_pairs
@pytest.mark.parametrize("step", ["1h", "1D"])
def test_unit_change_midway_is_converted(start, shift, units, step):
    table, day = make_table(start, shift)
    celsius = table.set_index("time")["temperature"].resample(step).mean()
    expected, changed = (CONVERTERS[unit](celsius) for unit in units)
    weather = expected.where(celsius.index < day - 10 * ONE_DAY, changed)
    history = la.read(table[["time", "load"]], weather=weather.reset_index())
    actual = get_cleaned_values(history, day, celsius.index)
    # Daily values are excluded until a later day confirms their unit.
    is_excluded = np.isnan(actual)
    assert is_excluded.sum() <= (3 if step == "1D" else 0)
    np.testing.assert_allclose(actual[~is_excluded], expected[~is_excluded])


def test_forecast_with_converted_weather_equals_the_correct_one_and_warns():
    table, day = make_table()
    expected, actual = (
        la.forecast(la.read(past, weather=forecast), model="linear")
        for past, forecast in (split_forecast(table, day, units) for units in ("CC", "CF"))
    )
    np.testing.assert_allclose(actual.table["forecast"], expected.table["forecast"])
    assert "evidently in °F" in " ".join(actual.notes)
    assert "no faults" not in " ".join(actual.notes)


def test_whole_forecast_archive_in_another_unit_is_converted():
    table, day = make_table("2024-01-01")
    history = la.read(table.assign(temperature_forecast=CONVERTERS["F"](table["temperature"])))
    actual = get_cleaned_values(history, day, table["time"].iloc[-24:])
    np.testing.assert_allclose(actual, table["temperature"].iloc[-24:])


def test_observations_take_the_unit_of_earlier_forecasts():
    table, day = make_table()
    observed = CONVERTERS["F"](table["temperature"]).where(table.index >= 500)
    history = la.read(table.assign(temperature_forecast=table["temperature"], temperature=observed))
    actual = get_cleaned_values(history, day, table["time"])
    np.testing.assert_allclose(actual, table["temperature"])


@parametrize_seasons
@pytest.mark.parametrize("unit", ["C", "F"])
@pytest.mark.parametrize("is_marked", [False, True])
def test_all_zero_forecast_is_excluded_and_degraded(start, shift, unit, is_marked):
    table, day = make_table(start, shift)
    past, forecast = split_forecast(table, day, 2 * unit)
    name = "temperature_forecast" if is_marked else "temperature"
    history = la.read(past, weather=forecast[["time"]].assign(**{name: 0.0}))
    assert (la.forecast(history, model="naive").table["degraded"] == "missing temperature").all()


@pytest.mark.parametrize("wild_value", [-35, 48, 150])
def test_wild_first_value_of_a_forecast_is_excluded(wild_value):
    table, day = make_table()
    past, forecast = split_forecast(table, day)
    forecast.iloc[0, 1] = wild_value
    actual = get_cleaned_values(la.read(past, weather=forecast), day, forecast["time"])
    np.testing.assert_equal(actual, [np.nan, *table["temperature"].iloc[-23:]])


@parametrize_seasons
@pytest.mark.parametrize("unit", ["C", "F"])
@pytest.mark.parametrize("change", [-16, 13])
def test_forecast_of_a_heat_wave_or_cold_snap_is_kept(start, shift, unit, change):
    table, day = make_table(start, shift)
    table["temperature"] += np.interp(table.index, [len(table) - 25, len(table) - 21], [0, change])
    past, forecast = split_forecast(table, day, 2 * unit)
    actual = get_cleaned_values(la.read(past, weather=forecast), day, forecast["time"])
    np.testing.assert_equal(actual, forecast["temperature_forecast"])


@pytest.mark.parametrize("units", ["CC", "CF"])
def test_observations_after_the_issue_time_do_not_change_the_cleaned_forecast(units):
    table, day = make_table("2024-01-01", -8)
    past, forecast = split_forecast(table, day, units)
    issue_time = day - pd.Timedelta("14h")
    # A gradual drift passes the observations' own checks, and ends at the other unit's level.
    drift = np.interp(past.index, [len(past) - 14, len(past) - 4], [0, 27])
    drifted = past.assign(temperature=past["temperature"] + drift)
    expected, actual = (
        get_cleaned_values(la.read(rows, weather=forecast), issue_time, forecast["time"])
        for rows in (past[past["time"] < issue_time], drifted)
    )
    np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize(
    ("name", "level", "factor"),
    [
        ("humidity", 60, 0.01),
        ("pressure", 1000, 100),
        ("cloud_cover", 60, 0.01),
        ("cloud_cover", 0.6, 100),
        ("irradiance", 400, 0.001),
    ],
)
def test_other_quantity_in_another_unit_is_converted(name, level, factor):
    table, day = make_table()
    expected = level * (1 + 0.03 * np.sin(table.index / 5))
    table[name] = np.where(table["time"] < day, expected, factor * expected)
    history = la.read(mask_load_from(table, day))
    np.testing.assert_allclose(get_cleaned_values(history, day, table["time"], name), expected)
    assert f"24 values of {name}" in list_warnings(history)[0]


def test_desert_humidity_and_polar_night_are_kept():
    table, _ = make_table()
    table["humidity"] = np.resize([12, 6, 2, 1, 1, 3, 8, 20], len(table))
    daylight = np.maximum(np.sin(2 * np.pi * (table.index - 6) / 24), 0)
    table["irradiance"] = daylight * np.interp(table.index, [0, 600], [80, 0])
    history = la.read(table)
    assert history.faults.empty
    assert not list_warnings(history)


@requires_bench_data
@pytest.mark.parametrize("name", ["china_area1", "new_england", "post_covid", "south_australia"])
def test_real_weather_is_not_converted(name):
    history = la.read(BENCH_DIRECTORY / f"{name}.parquet")
    assert not list_warnings(history)
    assert (history.faults["column"] != "load").sum() <= 20
