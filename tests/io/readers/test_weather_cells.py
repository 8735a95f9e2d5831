"""Weather with quality codes, scales, words and odd cells, and the codes of weather services."""

import numpy as np
import pandas as pd
import pytest

import loadahead as la
from loadahead.io.writers.long_layout import build_long_table

TIMES = pd.date_range("2024-01-08", periods=48, freq="h")
LOAD = pd.DataFrame({"time": TIMES, "load": 50.0 + TIMES.hour})


@pytest.fixture
def read_weather(tmp_path):
    """A function that reads `LOAD` with a weather file of the given text."""

    def write_and_read(text, **options):
        path = tmp_path / "weather.csv"
        path.write_text(text, "utf-8")
        return la.read(LOAD, weather=path, **options)

    return write_and_read


def make_hourly_text(**columns):
    return pd.DataFrame({"time": TIMES[: len(next(iter(columns.values())))]} | columns).to_csv(
        index=False
    )


def get_values(history):
    return {item.name: item.observed.value.tolist() for item in history.covariates}


def get_kinds(history):
    return {item.name: item.kind for item in history.covariates}


def list_codes(history):
    return [message.code for message in history.provenance.messages]


def test_packed_values_are_tenths_without_their_quality_codes(read_weather):
    text = make_hourly_text(
        LATITUDE=[48.125] * 4,
        TMP=["+0083,1", "+9999,9", "-0012,5", "+0600,3"],
        WND=["120,1,N,0046,1", "999,9,C,0000,1", "999,9,9,9999,9", "090,1,N,0010,1"],
        SLP=["10201,1", "99999,9", "09987,1", "99999,9"],
        MW1=["61,1"] * 4,
    )
    assert get_values(read_weather(text)) == {
        "tmp": [8.3, -1.2],
        "wind_speed": [4.6, 0, 1],
        "wind_direction": [120, 90],
        "pressure": [1020.1, 998.7],
    }


def test_zero_padded_decimal_comma_is_not_a_quality_code(read_weather):
    text = make_hourly_text(Temperatur=["+0021,5", "+0020,2", "+0019,8"])
    assert get_values(read_weather(text)) == {"temperatur": [21.5, 20.2, 19.8]}


def test_station_reports_are_merged_without_summaries(read_weather):
    history = read_weather(
        "STATION,DATE,REPORT_TYPE,HourlyDryBulbTemperature,HourlyPrecipitation,MonthlyMean\n"
        "7001,2024-01-08T00:51:00,FM-15,41,T,\n"
        "7001,2024-01-08T01:00:00,FM-12,,0.02s,\n"
        "7001,2024-01-08T01:00:00,FM-16,43s,0.03,\n"
        "7001,2024-01-08T01:51:00,FM-15,44,*,\n"
        "7001,2024-01-08T01:51:00,FM-12,45,,\n"
        "7001,2024-01-08T23:59:00,SOM  ,,,39\n"
    )
    assert get_values(history) == {
        "hourly_dry_bulb_temperature": [41, 43, 44],
        "hourly_precipitation": [0, 0.02],
    }


def test_flagged_values_are_kept(read_weather):
    history = read_weather(make_hourly_text(気温=["4.1 )", "3.8 (1)", "///", "3.2 ]"]))
    assert get_values(history) == {"気温": [4.1, 3.8, 3.2]}


@pytest.mark.parametrize("prefix", ["# ", ""])
def test_legend_states_tenths_and_the_quantity(read_weather, prefix):
    legend = (
        "T  = Temperatuur (in 0.1 graden Celsius), op 1.50 m",
        "FH = Windsnelheid (in 0.1 m/s) / Wind speed (in 0.1 m/s)",
        "RH = Uursom van de neerslag (in 0.1 mm) (-1 voor <0.05 mm)",
    )
    text = make_hourly_text(STN=[7] * 3, T=[-101, -99, -95], FH=[30, 40, 20], RH=[0, 12, 0])
    history = read_weather("".join(f"{prefix}{line}\n" for line in legend) + "\n" + text)
    expected = {"t": [-10.1, -9.9, -9.5], "fh": [3, 4, 2], "precipitation": [0, 1.2, 0]}
    assert get_values(history) == expected
    assert get_kinds(history)["t"] == "temperature"


def test_tenths_join_whole_degrees_and_survive_a_converted_table():
    tenths = pd.DataFrame({"time": TIMES[:24], "气温(0.1℃)": 50 + 3 * np.arange(24)})
    degrees = pd.DataFrame({"time": TIMES[24:], "temperature": 12 - np.arange(24) / 4})
    history = la.read(LOAD, weather=[tenths, degrees])
    expected = {"气温": [*(tenths["气温(0.1℃)"] / 10), *degrees["temperature"]]}
    assert get_values(history) == expected
    assert get_values(la.read(build_long_table(history, False))) == expected


@pytest.mark.parametrize("odd_cell", ["10.0 and more", "<0.1", "inf", "7..2"])
@pytest.mark.parametrize("column", ["temperature", "visibility"])
def test_odd_weather_cell_is_missing_with_a_note(read_weather, column, odd_cell):
    history = read_weather(make_hourly_text(**{column: ["4.5", odd_cell, "5.5", "6.0"]}))
    assert get_values(history) == {column: [4.5, 5.5, 6]}
    assert "weather.odd_cells" in list_codes(history)


def test_odd_cell_in_a_load_table_is_an_error_only_in_the_load(read_text):
    cells = ["4.5", "about 5", "5.5", "6.0"]
    history = read_text(make_hourly_text(load=[1, 2, 4, 3], temperature=cells))
    assert get_values(history) == {"temperature": [4.5, 5.5, 6]}
    with pytest.raises(la.InputError, match="about 5"):
        read_text(make_hourly_text(load=cells, temperature=[1, 2, 4, 3]))


@pytest.mark.parametrize(
    "text",
    [
        "time;temperature;snow\n2024-01-08 00:00;3;1.250\n2024-01-08 01:00;4;1.300\n",
        "time,temperature,snow\n2024-01-08 00:00,3,1\n2024-01-08 00:00,3,2\n2024-01-08 01:00,4,1\n",
    ],
    ids=["ambiguous decimal mark", "two values for one time"],
)
def test_unreadable_minor_column_is_dropped_with_a_warning(read_weather, text):
    history = read_weather(text)
    assert get_values(history) == {"temperature": [3, 4]}
    assert "weather.dropped_column" in list_codes(history)


@pytest.mark.parametrize(
    ("cell", "high", "low"),
    [
        *(("9℃ / 2℃", 9, 2), ("2~9℃", 9, 2), ("-3/5℃", 5, -3), ("-8--1", -1, -8)),
        *(("高温 7℃/低温 -2℃", 7, -2), ("3-11°C", 11, 3), ("-1℃至6℃", 6, -1)),
        ("高温 29℃ 低温 20℃", 29, 20),
    ],
)
def test_high_and_low_in_one_cell_are_two_columns(read_weather, cell, high, low):
    history = read_weather(f"日期,气温\n2024年01月08日,{cell}\n")
    assert get_values(history) == {"temperature_max": [high], "temperature_min": [low]}


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("天气状况", ["晴", "多云 /晴", "多云转小雨", "暴雨"]),
        ("天気概況(昼)", ["快晴", "晴時々曇", "曇一時雨", "大雨"]),
        ("conditions", ["Clear", "Partially cloudy", "Rain, Partially cloudy", "Heavy rain"]),
    ],
)
def test_descriptions_are_ordered_by_cloud_cover_and_precipitation(read_weather, column, cells):
    values = get_values(read_weather(make_hourly_text(**{column: cells})))
    assert (np.diff(values["described_cloud_cover"]) > 0).all()
    assert np.sign(np.diff(values["described_precipitation"])).tolist() == [0, 1, 1]


def test_description_yields_to_a_measurement_and_wind_force_is_averaged(read_weather):
    text = "日期,天气,降水量,白天风力,夜间风力\n2024-01-08,阴,0.4,北风4级,东风1-2级\n"
    assert get_values(read_weather(text)) == {
        "降水量": [0.4],
        "described_cloud_cover": [90],
        "described_wind_speed": [pytest.approx(4.2)],
    }


def test_described_rain_improves_the_forecast():
    days = pd.date_range("2024-03-01", periods=70)
    is_rainy = np.random.default_rng(0).random(len(days)) < 0.4
    is_rainy[-2:] = False, True
    times = pd.date_range(days[0], periods=24 * len(days), freq="h")
    load = pd.DataFrame({"time": times, "load": 90.0 + times.hour + 15 * is_rainy.repeat(24)})
    weather = pd.DataFrame({"日期": days, "天气状况": np.where(is_rainy, "中雨", "晴")})
    errors = [
        np.abs(la.forecast(history, model="linear").table["forecast"] - load["load"][-24:].values)
        for history in (la.read(load[:-24], weather=weather), la.read(load[:-24]))
    ]
    assert errors[0].mean() < errors[1].mean() / 2


def test_service_codes_have_kinds_and_metadata_is_omitted(read_weather):
    values = [41, 45, 52, 50]
    kinds = {"u": "humidity", "ff": "wind_speed", "ws10m": "wind_speed", "prcp": "precipitation"}
    metadata = ("STATIONS_ID", "QN_9", "Longitude (x)", "ELEVATION", "TMAX_ATTRIBUTES")
    text = make_hourly_text(**dict.fromkeys([*kinds, *metadata], values))
    assert get_kinds(read_weather(text)) == kinds


def test_codes_flags_and_soil_temperatures_are_omitted_beside_air_temperature(read_weather):
    names = ("T", "QT", "T50", "Tg", "WW", "weather_code", "source_id", "day_type")
    text = make_hourly_text(**dict.fromkeys(names, (11, 15, 12, 19, 17)))
    assert get_kinds(read_weather(text)) == {"t": "temperature", "day_type": "unknown"}


def test_first_location_without_an_index_is_location_zero(read_weather):
    rows = [f"{time},{index},{time.hour}\n" for index in ("", 1) for time in TIMES]
    history = read_weather("time,location_id,temperature\n" + "".join(rows))
    assert list(get_kinds(history)) == ["temperature (0)", "temperature (1)"]


@pytest.mark.parametrize(
    ("highs", "lows", "scale"),
    [([83, 112], [-6, 39], 10), ([301, 295], [252, 248], 10), ([95, 88], [52, 60], 1)],
)
def test_daily_range_shows_unstated_tenths_also_for_later_files(tmp_path, highs, lows, scale):
    days = pd.date_range(TIMES[0], periods=3)
    weather = pd.DataFrame({"DATE": days, "TMAX": [*highs, 70], "TMIN": [*lows, 55]})
    la.read(LOAD[:-1], weather=weather[:2], store=tmp_path / "store")
    history = la.read(LOAD[-1:], weather=weather[2:], store=tmp_path / "store")
    assert get_values(history)["tmax"] == pytest.approx(weather["TMAX"] / scale)


def test_first_of_the_rows_that_round_to_one_minute_is_used():
    extra_row = {"time": [TIMES[5] + pd.Timedelta(seconds=12)], "load": 55.0, "temperature": 9}
    history = la.read(pd.concat([LOAD.assign(temperature=TIMES.hour), pd.DataFrame(extra_row)]))
    assert get_values(history)["temperature"] == TIMES.hour.tolist()


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("高温,低温", "高温 3℃,低温 -5℃"),
        ("温度范围", "-5~3℃"),
        ("高温/低温", "3/-5"),
        ("Hi/Lo", "3/-5"),
    ],
)
def test_other_names_and_labels_of_high_and_low_are_read(read_weather, header, cells):
    history = read_weather(f"date,{header}\n2024-01-08,{cells}\n")
    assert list(get_values(history).values()) == [[3], [-5]]


def make_station_table(days):
    """Return a load with a weekly cycle, and three noisy temperatures named T1 to T3."""
    rng, times = np.random.default_rng(1), pd.date_range("2024-04-01", periods=24 * days, freq="h")
    is_working = (times.hour >= 7) & (times.hour < 23) & (times.day_of_week < 5)
    table = pd.DataFrame(
        {"time": times, "load": 60 + 30 * is_working + rng.normal(0, 2, len(times))}
    )
    for name in ("T1", "T2", "T3"):
        anomalies = rng.normal(0, 0.3, len(times)).cumsum()
        table[name] = 55 + 9 * np.cos((times.hour - 15) * np.pi / 12) + anomalies
    return table


@pytest.mark.parametrize("days", [4, 60])
def test_numbered_temperatures_are_weather_beside_a_load(days):
    kinds = get_kinds(la.read(make_station_table(days)))
    assert kinds == dict.fromkeys(("t1", "t2", "t3"), "temperature")


def test_sensor_noise_does_not_make_t1_a_load():
    table = make_station_table(30)[["time"]]
    cycle = np.cos((table["time"].dt.hour - 15) * np.pi / 12)
    load_noise, sensor_noise = np.random.default_rng(3).normal(size=(2, len(table)))
    table = table.assign(
        load=800 + 120 * cycle + 20 * load_noise, T1=15 + 5 * cycle + sensor_noise / 2
    )
    assert get_kinds(la.read(table)) == {"t1": "temperature"}


@pytest.mark.parametrize(("days", "noise"), [(4, 0.2), (60, 0.2), (60, 4)])
def test_transformer_load_named_t1_is_not_weather(days, noise):
    table = make_station_table(days)
    table["T1"] = table["load"] / 2 + np.random.default_rng(2).normal(0, noise, len(table))
    assert list(get_kinds(la.read(table))) == ["t2", "t3"]


def test_numbered_columns_are_not_weather_if_one_is_the_load_or_they_have_its_unit():
    table = make_station_table(10)
    assert not la.read(table.drop(columns="load"), load="T1").covariates
    assert not la.read(table[["time", "load", "T1"]].rename(columns={"T1": "T1 (MW)"})).covariates


def test_declared_code_is_not_checked_as_weather():
    table = make_station_table(4).rename(columns={"T2": "U"})[["time", "load", "T1", "U"]]
    kinds = get_kinds(la.read(table, covariates=["T1", "U"]))
    assert kinds == {"t1": "unknown", "u": "unknown"}


def test_radiation_sums_are_not_mistaken_for_kilowatts():
    times = pd.date_range("2024-01-01", periods=24 * 10, freq="h")
    sums = np.sin((times.hour - 6) * np.pi / 12).to_numpy().clip(0) * np.linspace(0.5, 2.2, 240)
    table = pd.DataFrame({"time": times, "load": 50.0 + times.hour, "全天日射量(MJ/㎡)": sums})
    cleaned = la.read(table).slice_as_of(int(times[-1].timestamp())).weather(times)
    np.testing.assert_allclose(cleaned.iloc[:, 0], sums)


def test_declared_rain_of_yes_and_no_stays_boolean(read_weather):
    history = read_weather(make_hourly_text(rain=["yes", "no", "no"]), covariates="rain")
    assert get_values(history) == {"rain": [1, 0, 0]}
