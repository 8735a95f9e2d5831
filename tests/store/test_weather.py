"""Weather across daily runs on a store: units, missing stations and unmarked forecasts."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_load_table

import loadahead as la

TABLE = make_load_table("2024-06-10", days=32)
LOAD, WEATHER = TABLE[["time", "load"]], TABLE[["time", "temperature"]]
# The rows of the history, and of each of the two days after it.
PAST, FIRST_DAY, SECOND_DAY = slice(-48), slice(-48, -24), slice(-24, None)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "grid"


def get_values(history, rows, name="temperature"):
    """Return the cleaned values of `name` in `rows` of `TABLE`, as known when those rows begin."""
    times = pd.DatetimeIndex(TABLE["time"][rows])
    return history.slice_as_of(int(times[0].timestamp())).weather(times)[name].to_numpy()


def test_unit_change_between_daily_runs_is_converted(store):
    fahrenheit = TABLE.assign(temperature=1.8 * TABLE["temperature"] + 32)
    la.read(TABLE[PAST], store=store)
    la.read(fahrenheit[FIRST_DAY], store=store)
    history = la.read(weather=fahrenheit[SECOND_DAY].drop(columns="load"), store=store)
    np.testing.assert_allclose(get_values(history, slice(None)), TABLE["temperature"])


def test_stated_unit_is_converted_to_the_stored_one(store):
    wind = WEATHER[["time"]].assign(speed=5 + np.sin(WEATHER.index))
    la.read(
        LOAD[PAST], weather=wind[PAST].rename(columns={"speed": "wind_speed (m/s)"}), store=store
    )
    new = wind[["time"]].assign(**{"wind_speed (km/h)": 3.6 * wind["speed"]})[FIRST_DAY]
    history = la.read(weather=new, store=store)
    np.testing.assert_allclose(
        get_values(history, FIRST_DAY, "wind_speed"), wind["speed"][FIRST_DAY]
    )


def test_series_without_a_station_stays_degraded_until_the_station_arrives(store):
    loads = pd.concat(LOAD[PAST].assign(series=name) for name in ("F01", "F02"))
    la.read(loads, weather=WEATHER.assign(station="F01"), store=store)
    misspelled = WEATHER.assign(station="F2", temperature=WEATHER["temperature"] + 1)
    fleet = la.read(weather=misspelled, store=store)
    np.testing.assert_equal(get_values(fleet["F01"], FIRST_DAY), WEATHER["temperature"][FIRST_DAY])
    table = la.forecast(la.read(store=store, only="F02"), model="naive").table
    assert table["degraded"].str.contains("missing temperature").all()
    fleet = la.read(weather=WEATHER.assign(station="F02"), store=store)
    assert (la.forecast(fleet["F02"], model="naive").table["degraded"] == "").all()


def test_unmarked_forecast_is_kept_for_backtests_when_observations_arrive(store):
    old_vintage = WEATHER[:24].assign(issued_at=TABLE["time"][0] - pd.Timedelta("6h"))
    la.read(TABLE[PAST], weather=old_vintage, store=store)
    forecast = WEATHER.assign(temperature=WEATHER["temperature"] + 2)
    live = la.forecast(la.read(weather=forecast[FIRST_DAY], store=store), model="linear").table
    history = la.read(TABLE[FIRST_DAY], weather=forecast[SECOND_DAY], store=store)
    day = str(TABLE["time"].iloc[-48].date())
    replayed = la.backtest(history, start=day, end=day, issue="00:00", model="linear").table
    assert (live["degraded"] == "").all()
    np.testing.assert_allclose(replayed["forecast"], live["forecast"])
    np.testing.assert_equal(get_values(history, FIRST_DAY), forecast["temperature"][FIRST_DAY])
    past = history.weather(pd.DatetimeIndex(TABLE["time"][FIRST_DAY]))["temperature"]
    np.testing.assert_equal(past.to_numpy(), TABLE["temperature"][FIRST_DAY])


def test_repeated_delivery_adds_no_vintage(store):
    old_vintage = WEATHER[:24].assign(issued_at=TABLE["time"][0] - pd.Timedelta("6h"))
    la.read(TABLE[PAST], weather=old_vintage, store=store)
    for _ in range(2):
        history = la.read(weather=WEATHER[FIRST_DAY], store=store)
        assert [len(raw.values) for raw in history.raw_series.raw_covariates] == [744, 48]
