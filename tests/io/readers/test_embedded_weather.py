"""The weather sheet of a load workbook."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_history_equals, make_alternating_load

import loadahead as la

LOAD = make_alternating_load()
WEATHER = LOAD[["time"]].assign(
    temperature=10 + np.sin((LOAD.index.to_numpy() - 9) * np.pi / 12).round(2)
)


@pytest.fixture
def write_workbook(tmp_path):
    def write_sheets(**sheets):
        with pd.ExcelWriter(path := tmp_path / "a.xlsx") as writer:
            for name, table in {"Load": LOAD, **sheets}.items():
                table.to_excel(writer, sheet_name=name, index=False)
        return path

    return write_sheets


def get_weather(history):
    return history.weather(history.load.index).reset_index(drop=True)


@pytest.mark.parametrize("sheet", ["Weather", "Sheet2"])
def test_weather_sheet_is_used_without_columns_that_may_be_load(write_workbook, sheet):
    history = la.read(write_workbook(**{sheet: WEATHER.assign(north=LOAD["load"])}))
    assert_history_equals(history, LOAD)
    pd.testing.assert_frame_equal(get_weather(history), WEATHER[["temperature"]])
    assert any(f"sheet {sheet} is used" in note for note in history.notes)


def test_workbook_passed_as_weather_is_read_once(write_workbook):
    path = write_workbook(Weather=WEATHER)
    history = la.read(path, weather=path)
    pd.testing.assert_frame_equal(get_weather(history), WEATHER[["temperature"]])
    assert not history.notes


def test_weather_option_overrides_the_sheet_in_its_period(write_workbook):
    history = la.read(write_workbook(Weather=WEATHER), weather=WEATHER[48:].assign(temperature=3))
    expected = WEATHER["temperature"].mask(WEATHER.index >= 48, 3)
    np.testing.assert_equal(get_weather(history)["temperature"].to_numpy(), expected.to_numpy())


@pytest.mark.parametrize(
    "weather",
    [
        pd.concat([WEATHER, WEATHER[5:6].assign(temperature=30)]),
        WEATHER.assign(time=WEATHER["time"].astype(str).mask(WEATHER.index == 5, "2024-13-01")),
    ],
)
def test_unreadable_weather_sheet_is_a_warning(write_workbook, weather):
    history = la.read(write_workbook(Weather=weather))
    assert_history_equals(history, LOAD)
    assert not history.covariates
    assert "sheet Weather is not used" in history.notes[0]


def test_chinese_daily_weather_sheet_is_decoded(write_workbook):
    days = LOAD["time"][::24].dt.date
    history = la.read(write_workbook(天气=pd.DataFrame({"日期": days, "气温": "15℃/5℃"})))
    assert {5, 15} <= set(get_weather(history).mean())


def test_weather_table_below_the_load_is_used(read_text):
    history = read_text(LOAD.to_csv(index=False) + WEATHER.to_csv(index=False))
    assert_history_equals(history, LOAD)
    pd.testing.assert_frame_equal(get_weather(history), WEATHER[["temperature"]])


@pytest.mark.parametrize(("sheet", "count"), [("Rain Hill", 0), ("Hourly temperature", 1)])
def test_feeder_sheet_with_a_weather_word_is_not_weather(write_workbook, sheet, count):
    table = pd.DataFrame(WEATHER["temperature"].to_numpy().reshape(3, 24), columns=range(24))
    table.insert(0, "date", LOAD["time"][::24].to_numpy())
    assert len(la.read(write_workbook(**{sheet: table})).covariates) == count
