"""Reading weather and covariates, and their availability at an issue time."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_load_table, make_ramp
from hypothesis import given
from hypothesis import strategies as st

import loadahead as la
from loadahead.data.history import WeatherBasis

LOAD = make_ramp(periods=96 * 10, step="15min")
WEATHER = make_ramp(periods=24 * 11).rename(columns={"load": "temperature"})


def get_weather_as_of(history, issue_time, *times, name="temperature"):
    """Return the values of the covariate `name` at `times`, as available at `issue_time`."""
    history_as_of = history.slice_as_of(int(pd.Timestamp(issue_time).timestamp()))
    return history_as_of.weather(pd.DatetimeIndex(times))[name].tolist()


def test_coarser_weather_is_interpolated_and_substitutes_for_forecast():
    history = la.read(LOAD, weather=WEATHER)
    assert history.weather_basis is WeatherBasis.OBSERVED
    assert get_weather_as_of(history, "2024-01-01", "2024-01-02 01:15") == [25.25]


def test_weather_on_subset_of_load_rows_is_interpolated():
    history = la.read(LOAD.merge(WEATHER, how="left"))
    assert get_weather_as_of(history, "2024-01-01", "2024-01-02 01:15") == [25.25]


def test_long_gap_is_not_interpolated():
    history = la.read(LOAD, weather=WEATHER.drop(range(30, 50)))
    np.testing.assert_equal(
        get_weather_as_of(history, "2024-01-01", "2024-01-02 05:45", "2024-01-02 06:00"),
        [29, np.nan],
    )


def test_observations_are_sliced_before_interpolation():
    history = la.read(LOAD, weather=WEATHER.assign(temperature_forecast=-5))
    assert history.weather_basis is WeatherBasis.FORECAST
    times = ("2024-01-01 08:30", "2024-01-01 09:30", "2024-01-01 10:00")
    assert get_weather_as_of(history, "2024-01-01 10:30", *times) == [8.5, 9, -5]


@pytest.mark.parametrize("repeated_on_each_row", [False, True])
def test_daily_value_is_available_after_its_day_ends(repeated_on_each_row):
    weather = LOAD if repeated_on_each_row else LOAD[::96]
    weather = weather[["time"]].assign(temperature=weather["time"].dt.day, temperature_forecast=-5)
    history = la.read(LOAD, weather=weather)
    times = ("2024-01-07 23:45", "2024-01-08 03:00")
    assert get_weather_as_of(history, "2024-01-08 23:45", *times) == [7, -5]
    assert get_weather_as_of(history, "2024-01-09 00:00", *times) == [7, 8]


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 12)), min_size=1, unique=True),
    st.integers(0, 12),
)
def test_latest_vintage_before_issue_time_is_used(vintages, issue_hour):
    start, hour = pd.Timestamp("2024-01-02"), pd.Timedelta("1h")
    vintages = [*vintages, (40, 0), (41, 0), (42, 0)]
    # Each value encodes its valid hour and the hour of its vintage.
    rows = [
        (start + valid_hour * hour, start + (vintage - 12) * hour, 100 * valid_hour + vintage)
        for valid_hour, vintage in vintages
    ]
    history = la.read(
        LOAD, weather=pd.DataFrame(rows, columns=["time", "issued_at", "temperature"])
    )
    covariate = history.covariates[0]
    issue_seconds = np.array([(start + (issue_hour - 12) * hour).timestamp()], int)
    available = [(valid_hour, vintage) for valid_hour, vintage in vintages if vintage <= issue_hour]
    # In sorted order, the last vintage of each valid hour is its latest.
    for valid_hour, latest_vintage in dict(sorted(available)).items():
        time = np.array([[(start + valid_hour * hour).timestamp()]], int)
        assert (
            covariate.interpolate_by_issue(issue_seconds, time)
            == covariate.slice_as_of(issue_seconds[0]).interpolate_by_issue(issue_seconds, time)
            == 100 * valid_hour + latest_vintage
        )


def test_covariate_without_forecast_has_only_past_values():
    weather = WEATHER[:-24].assign(temperature_forecast=1, humidity=lambda table: table.index)
    history = la.read(LOAD, weather=weather)
    times = ("2024-01-01 23:00", "2024-01-02 01:00")
    np.testing.assert_equal(
        get_weather_as_of(history, "2024-01-02", *times, name="humidity"), [23, np.nan]
    )
    assert "No forecast of humidity" in " ".join(history.notes)


def test_only_weather_and_declared_columns_become_covariates():
    table = LOAD.assign(
        price=1, wind=2, solar=3, load_forecast=4, plan=5, **{"Wind Speed (m/s)": 6}
    )
    history = la.read(table, covariates="plan", weather=WEATHER.assign(sunshine=1, load=7))
    assert {covariate.name for covariate in history.covariates} == {
        "plan",
        "wind_speed",
        "temperature",
        "sunshine",
    }
    assert "price, wind, solar, load_forecast" in history.notes[0]


def test_declared_covariate_stays_available_beside_weather_forecasts():
    history = la.read(LOAD.assign(plan=LOAD.index, temperature_forecast=1), covariates=["plan"])
    assert get_weather_as_of(history, "2024-01-01", "2024-01-02", name="plan") == [96]


def test_columns_differing_only_in_brackets_stay_separate():
    weather = pd.DataFrame({"time": WEATHER["time"], "Temp (north)": 1, "Temp (south)": 2})
    values = la.read(LOAD, weather=weather).weather(pd.DatetimeIndex(["2024-01-02"]))
    assert values.iloc[0].tolist() == [1, 2]


def test_wind_direction_is_interpolated_along_shorter_arc():
    weather = WEATHER[["time"]].assign(wind_direction=np.resize([350, 10], len(WEATHER)))
    history = la.read(LOAD, weather=weather)
    assert (
        get_weather_as_of(history, "2024-01-01", "2024-01-01 00:30", name="wind_direction")[0] % 360
        == 0
    )


def test_timezone_aware_weather_with_naive_load_requires_timezone():
    weather = WEATHER.assign(time=WEATHER["time"].dt.tz_localize("UTC"))
    with pytest.raises(la.InputError, match="timezone"):
        la.read(LOAD, weather=weather)
    history = la.read(LOAD, weather=weather, timezone="Asia/Shanghai")
    assert get_weather_as_of(history, "2024-01-01", "2024-01-01 10:00") == [2]


def test_declared_covariate_excludes_column_with_other_brackets():
    table = LOAD.assign(**{"Output (plan)": 1, "Output (actual)": 2})
    history = la.read(table, covariates="Output (plan)")
    assert history.weather(pd.DatetimeIndex(["2024-01-02"])).to_numpy().tolist() == [[1]]
    assert "Output (actual)" in history.notes[0]


@pytest.mark.parametrize(
    ("observed_name", "forecast_name"),
    [
        ("Temperature (observed)", "Temperature (forecast)"),
        ("temperature", "forecast_temperature"),
        ("Temperature [C]", "Temperature fcst [C]"),
    ],
)
def test_forecast_keyword_is_recognized_anywhere_in_name(observed_name, forecast_name):
    weather = WEATHER[["time"]].assign(**{observed_name: WEATHER["temperature"], forecast_name: -5})
    history = la.read(LOAD, weather=weather)
    assert get_weather_as_of(history, "2024-01-02", "2024-01-01 08:00", "2024-01-02 08:00") == [
        8,
        -5,
    ]


@pytest.mark.parametrize(
    ("issue_column", "error_pattern"),
    [
        ({"made": "2024-01-01 06:00"}, "name it issued_at"),
        ({"timestamp": "2024-01-01 06:00"}, "name it issued_at"),
        ({"issued": "2024-01-01"}, "no time of day"),
    ],
)
def test_ambiguous_issue_time_is_rejected(issue_column, error_pattern):
    with pytest.raises(la.InputError, match=error_pattern):
        la.read(LOAD, weather=WEATHER.assign(temperature_forecast=1, **issue_column))


def test_midnight_utc_date_denotes_local_day():
    days = pd.date_range("2024-01-01", periods=10, tz="UTC")
    weather = pd.DataFrame({"date": days, "temperature": days.day})
    history = la.read(LOAD, weather=weather, timezone="America/New_York")
    assert get_weather_as_of(history, "2024-01-01", "2024-01-05 00:00", "2024-01-05 23:00") == [
        5,
        5,
    ]


@pytest.mark.parametrize("file_timezone", ["Etc/GMT+5", "UTC", "Asia/Tokyo"])
@pytest.mark.parametrize("start", ["2024-03-01", "2024-10-25"])
def test_daily_value_in_other_timezone_is_available_after_its_day_ends(file_timezone, start):
    table = make_ramp(start, 24 * 20, zone=file_timezone)
    table = table.assign(temperature=table.index // 24, temperature_forecast=-5)
    history = la.read(table, timezone="America/New_York")
    for hours in range(24 * 6, 24 * 19, 5):
        values = get_weather_as_of(history, table["time"][hours], *table["time"][: hours + 30])
        whole_days = hours // 24
        # On the one 23-hour day, nothing yet shows that the file's day vintages an hour longer.
        assert max(values) < (hours + (start == "2024-03-01" and hours < 24 * 11)) // 24
        assert (
            values[: 24 * (whole_days - 1)]
            == table["temperature"][: 24 * (whole_days - 1)].tolist()
        )


def test_naive_weather_with_utc_load_produces_note():
    history = la.read(make_ramp(zone="UTC"), weather=WEATHER, country="CN")
    assert "were read as Asia/Shanghai time" in " ".join(history.notes)


def test_saved_row_index_is_not_read_as_weather(tmp_path):
    WEATHER.to_csv(tmp_path / "weather.csv")
    assert [
        covariate.name for covariate in la.read(LOAD, weather=tmp_path / "weather.csv").covariates
    ] == ["temperature"]


@pytest.mark.parametrize("stamps", ["start", "end"])
def test_load_columns_share_weather_only_at_same_step(stamps):
    table = make_load_table(days=3, step="30min")
    table = table.assign(duplicate=table["load"], hourly=table["load"].where(table.index % 2 == 0))
    fleet = la.read(table, load=["load", "duplicate", "hourly"], stamps=stamps)
    assert fleet["load"].covariates is fleet["duplicate"].covariates
    for name, history in fleet.items():
        single_history, times = la.read(table, load=name, stamps=stamps), history.load.index
        pd.testing.assert_frame_equal(history.weather(times), single_history.weather(times))
