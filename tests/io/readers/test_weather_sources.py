"""Weather under other names and stated units, from missing stations, and after the last reading."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_load_table

import loadahead as la

TABLE = make_load_table("2024-06-10", days=32)
LOAD, WEATHER = TABLE[["time", "load"]], TABLE[["time", "temperature"]]
# The rows of the history, and of the first of the two days after it.
PAST, FIRST_DAY = slice(-48), slice(-48, -24)


def get_values(history, rows, name="temperature"):
    """Return the cleaned values of `name` in `rows` of `TABLE`, as known when those rows begin."""
    times = pd.DatetimeIndex(TABLE["time"][rows])
    return history.slice_as_of(int(times[0].timestamp())).weather(times)[name].to_numpy()


def list_kinds(history):
    return [covariate.kind for covariate in history.covariates]


def make_stations(table, column, names):
    return pd.concat(table.assign(**{column: name}) for name in names)


def list_degraded_series(result):
    return sorted(set(result.table.loc[result.table["degraded"] != "", "series"]))


@pytest.mark.parametrize(
    "name",
    [
        *("T", "TT_TU", "HourlyDryBulbTemperature", "tmpf", "T2M", "tre200h0", "TMP (°C)"),
        *("Air temperature (degC)", "temperature_2m", "DryBulb", "Temperatura powietrza", "기온"),
    ],
)
def test_usual_name_is_temperature_in_load_and_weather_tables(name):
    renamed = TABLE.rename(columns={"temperature": name})
    assert list_kinds(la.read(renamed)) == ["temperature"]
    assert list_kinds(la.read(LOAD, weather=renamed[["time", name]])) == ["temperature"]


@pytest.mark.parametrize(
    "values", [TABLE.index, TABLE.index % 24, 9 * TABLE["load"], TABLE.index % 2]
)
def test_ambiguous_name_with_other_values_is_not_temperature(values):
    assert list_kinds(la.read(LOAD.assign(T=values))) == []


def test_neighboring_load_with_short_name_is_not_used_as_weather_in_any_daily_file(tmp_path):
    table = LOAD.assign(T=make_load_table("2024-06-10", days=32, seed=5)["load"] / 4)
    for rows in (PAST, FIRST_DAY):
        assert list_kinds(la.read(table[rows], store=tmp_path)) == []


def test_temperature_with_short_name_continues_in_daily_file(tmp_path):
    for rows in (PAST, FIRST_DAY):
        history = la.read(TABLE[rows].rename(columns={"temperature": "T"}), store=tmp_path)
    assert len(history.covariates[0].observed.value) == len(TABLE) - 24


@pytest.mark.parametrize(
    ("name", "kinds_in_load_table", "kinds_in_weather_table"),
    [
        ("temperature_actual", ["temperature"], ["temperature"]),
        ("Boston temperature", [], ["temperature"]),
        ("temp_SEA1 (°C)", [], ["temperature"]),
        ("oil temperature", [], ["unknown"]),
    ],
)
def test_qualified_name_is_temperature_unless_it_may_be_of_equipment(
    name, kinds_in_load_table, kinds_in_weather_table
):
    renamed = TABLE.rename(columns={"temperature": name})
    assert list_kinds(la.read(renamed)) == kinds_in_load_table
    assert list_kinds(la.read(LOAD, weather=renamed[["time", name]])) == kinds_in_weather_table


def test_series_whose_station_has_only_blank_temperatures_is_degraded():
    weather = pd.concat(
        [WEATHER.assign(station="a"), WEATHER.assign(station="b", temperature=np.nan)]
    )
    fleet = la.read(make_stations(LOAD[PAST], "series", "ab"), weather=weather)
    assert list_degraded_series(la.forecast(fleet, model="linear", workers=1)) == ["b"]


def test_forecast_under_another_name_joins_the_observations():
    forecast = WEATHER[FIRST_DAY].rename(columns={"temperature": "T"})
    history = la.read(TABLE[PAST], weather=forecast)
    assert list_kinds(history) == ["temperature"]
    np.testing.assert_equal(get_values(history, FIRST_DAY), forecast["T"])


def test_simultaneous_temperatures_stay_separate():
    assert len(la.read(TABLE.assign(TT_TU=TABLE["temperature"] + 1)).covariates) == 2


# At -35 °C the values are nearly equal in both units, so only the stated unit can convert them.
COLD = WEATHER.assign(temperature=WEATHER["temperature"] - 55)
FAHRENHEIT = (1.8 * COLD["temperature"] + 32)[FIRST_DAY]


@pytest.mark.parametrize(
    "columns",
    [
        {"Temperature forecast (°F)": FAHRENHEIT},
        {"temp_f": FAHRENHEIT},
        {"temperature": FAHRENHEIT.map("{:.3f} °F".format)},
        {"temperature": FAHRENHEIT, "unit": "degF"},
    ],
)
@pytest.mark.parametrize("past_name", ["temperature", "Temperature (°C)"])
def test_stated_unit_is_converted_with_a_warning(columns, past_name):
    past = COLD[PAST].rename(columns={"temperature": past_name})
    history = la.read(LOAD[PAST], weather=[past, COLD[["time"]][FIRST_DAY].assign(**columns)])
    np.testing.assert_allclose(get_values(history, FIRST_DAY), COLD["temperature"][FIRST_DAY])
    assert "is in °F. It is converted to °C" in " ".join(history.notes)


def test_series_without_its_station_is_degraded_and_the_station_is_named():
    fleet = la.read(
        make_stations(LOAD[PAST], "series", ["F01", "F02", "F03"]),
        weather=make_stations(WEATHER, "station", ["F01", "F02", "F3"]),
    )
    result = la.forecast(fleet, model="linear", workers=1)
    assert list_degraded_series(result) == ["F03"]
    assert "not used: F3." in " ".join(result.notes)
    backtest = la.backtest(fleet, start="2024-07-08", end="2024-07-09", model="linear", workers=1)
    assert list_degraded_series(backtest) == ["F03"]


def test_weather_after_the_last_reading_is_a_forecast_only_from_then_on():
    old_vintage = WEATHER[:24].assign(issued_at=TABLE["time"][0] - pd.Timedelta("6h"))
    history = la.read(LOAD[PAST], weather=[WEATHER, old_vintage])
    np.testing.assert_equal(get_values(history, FIRST_DAY), WEATHER["temperature"][FIRST_DAY])
    assert np.isnan(get_values(history, slice(-49, None))).all()


def test_current_marked_forecast_takes_precedence_over_weather_after_the_last_reading():
    weather = WEATHER.assign(temperature_forecast=WEATHER["temperature"] + 1)
    history = la.read(LOAD[PAST], weather=weather)
    np.testing.assert_equal(get_values(history, FIRST_DAY), WEATHER["temperature"][FIRST_DAY] + 1)
