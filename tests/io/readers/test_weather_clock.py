"""Weather in another time zone than the load's."""

import numpy as np
import pandas as pd
import pytest

import loadahead as la
from loadahead.errors import AmbiguousInputError, InputError

ZONE = "America/New_York"
# The clocks change on 3 November.
TIMES = pd.date_range("2024-10-28", periods=14 * 24, freq="h", tz=ZONE)
TEMPERATURES = (
    (12 + 5 * np.cos((TIMES.hour - 15) * np.pi / 12) + TIMES.day / 10).to_numpy().round(1)
)
LOAD = pd.DataFrame({"time": TIMES, "load": 80 + 20 * np.cos((TIMES.hour - 16) * np.pi / 12)})
NAIVE_LOAD = LOAD[:120].assign(time=TIMES[:120].tz_localize(None))


def make_weather(zone):
    times = TIMES.tz_convert(zone).tz_localize(None)
    return pd.DataFrame({"time": times, "temperature": TEMPERATURES})


def write_weather(directory, notes, table):
    path = directory / "weather.csv"
    path.write_text(notes + table.to_csv(index=False), "utf-8")
    return path


def get_temperatures(history):
    return history.weather(history.load.index).iloc[:, 0].to_numpy()


def list_codes(history):
    return [message.code for message in history.provenance.messages]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/Chicago"])
def test_weather_timezone_localizes_naive_weather_across_a_clock_change(zone):
    history = la.read(LOAD, weather=make_weather(zone), weather_timezone=zone)
    np.testing.assert_array_equal(get_temperatures(history), TEMPERATURES)
    assert "weather.shifted_cycle" not in list_codes(history)


@pytest.mark.parametrize(
    ("notes", "zone"),
    [
        (f"latitude,utc_offset_seconds,timezone\n40.5,-14400,{ZONE}\n\n", "Etc/GMT+4"),
        ("Site,Time Zone,Local Time Zone,Elevation\nA7,0,-5,12\n", "UTC"),
        ("Time zone: Asia/Tokyo\n", "Asia/Tokyo"),
        ("# All times are in UT\n", "UTC"),
        ("# Times in GMT\n", "UTC"),
        ("# Times in UTC, not local time\n", "UTC"),
        ("# Heures en TU\n", "UTC"),
        ("Times are in Coordinated Universal Time\n", "UTC"),
        ("Local time (UTC-4)\n", "Etc/GMT+4"),
        ("time:  -  Date and Time (utc)\n\n", "UTC"),
    ],
)
def test_stated_timezone_precedes_weather_timezone(tmp_path, notes, zone):
    path = write_weather(tmp_path, notes, make_weather(zone))
    history = la.read(LOAD, weather=path, weather_timezone="Europe/Paris")
    np.testing.assert_array_equal(get_temperatures(history), TEMPERATURES)


def test_local_standard_time_has_no_daylight_saving():
    weather = make_weather("Etc/GMT+5").rename(columns={"time": "Date/Time (LST)"})
    np.testing.assert_array_equal(get_temperatures(la.read(LOAD, weather=weather)), TEMPERATURES)


def test_locations_in_several_timezones_are_rejected(tmp_path):
    notes = (
        "location_id,utc_offset_seconds,timezone,timezone_abbreviation\n"
        f"0,-14400,{ZONE},GMT-4\n1,-18000,America/Chicago,GMT-5\n\n"
    )
    table = pd.concat([make_weather(ZONE)[:48].assign(location_id=index) for index in (0, 1)])
    with pytest.raises(InputError, match="several time zones"):
        la.read(LOAD, weather=write_weather(tmp_path, notes, table))


@pytest.mark.parametrize(
    "notes",
    [
        "Hourly data for Provo, UT",
        "Times are local, not UTC",
        "Local time, not Universal Time",
        "Local time (UTC-6 or UTC-7)",
    ],
)
def test_other_mention_of_universal_time_leaves_local_time(tmp_path, notes):
    path = write_weather(tmp_path, f"# {notes}\n", make_weather(ZONE))
    np.testing.assert_array_equal(get_temperatures(la.read(LOAD, weather=path)), TEMPERATURES)


def test_hour_ending_numbers_in_utc_ignore_the_clock_change_of_the_load():
    times = TIMES.tz_convert("UTC")
    table = pd.DataFrame({"date": times.date, "hour": times.hour + 1, "temperature": TEMPERATURES})
    history = la.read(LOAD, weather=table, timezone=ZONE, weather_timezone="UTC")
    np.testing.assert_array_equal(get_temperatures(history), TEMPERATURES)


def test_weather_timezone_applies_to_issue_times():
    weather = make_weather("Asia/Tokyo").assign(issued_at="2024-10-27 09:00")
    history = la.read(LOAD, weather=weather, weather_timezone="Asia/Tokyo")
    assert set(history.covariates[0].forecast.known_at) == {pd.Timestamp("2024-10-27").timestamp()}


@pytest.mark.parametrize(
    ("notes", "zone"),
    [
        ("latitude,utc_offset_seconds\n40.5,-14400\n\n", "Etc/GMT+4"),
        ("Site,Time Zone,Local Time Zone,Elevation\nA7,0,-4,12\n", "UTC"),
    ],
)
def test_naive_load_is_in_the_stated_local_time_of_the_weather(tmp_path, notes, zone):
    history = la.read(NAIVE_LOAD, weather=write_weather(tmp_path, notes, make_weather(zone)))
    np.testing.assert_array_equal(get_temperatures(history), TEMPERATURES[:120])
    assert "weather.site_time" in list_codes(history)


def test_naive_load_with_utc_weather_requires_timezone():
    with pytest.raises(AmbiguousInputError, match="Asia/Tokyo"):
        la.read(NAIVE_LOAD, weather=make_weather("UTC"), weather_timezone="UTC", country="JP")


def test_daily_rows_with_sunrise_are_local_days(tmp_path):
    days = pd.date_range("2024-10-28", periods=5)
    table = pd.DataFrame(
        {"time": days, "temperature": range(5), "sunrise": days + pd.Timedelta(hours=11)}
    )
    path = write_weather(tmp_path, "utc_offset_seconds,timezone\n0,GMT\n\n", table)
    history = la.read(NAIVE_LOAD, weather=path)
    np.testing.assert_array_equal(get_temperatures(history), np.repeat(range(5), 24))


def test_store_remembers_weather_timezone(tmp_path):
    weather = make_weather("UTC")
    la.read(LOAD[:-24], weather=weather[:-24], weather_timezone="UTC", store=tmp_path / "store")
    history = la.read(LOAD[-24:], weather=weather[-24:], store=tmp_path / "store")
    np.testing.assert_array_equal(get_temperatures(history), TEMPERATURES)


@pytest.mark.parametrize(
    ("zone", "shift"), [("Etc/GMT-1", "[56] hours late"), ("Etc/GMT+12", "[78] hours early")]
)
def test_displaced_daily_cycle_warns_and_keeps_the_values(zone, shift):
    weather = make_weather(zone)[:120]
    history = la.read(LOAD, weather=weather)
    (warning,) = (
        item for item in history.provenance.messages if item.code == "weather.shifted_cycle"
    )
    assert pd.Series([str(warning)]).str.contains(f"{shift}.*weather_timezone").all()
    np.testing.assert_array_equal(history.covariates[0].observed.value, TEMPERATURES[:120])


def test_load_and_weather_both_in_naive_utc_give_no_warning():
    weather = make_weather("Etc/GMT-4")
    history = la.read(LOAD.assign(time=weather["time"]), weather=weather)
    assert "weather.shifted_cycle" not in list_codes(history)
