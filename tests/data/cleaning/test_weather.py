"""Weather cleaning, on synthetic weather with injected faults."""

import numpy as np
import pytest
from helpers import make_load_table

import loadahead as la

CELSIUS_CONVERTERS = {
    "C": lambda celsius: celsius,
    "F": lambda celsius: 1.8 * celsius + 32,
    "K": lambda celsius: celsius + 273.15,
}
parametrize_units = pytest.mark.parametrize(
    "convert_celsius", CELSIUS_CONVERTERS.values(), ids=CELSIUS_CONVERTERS
)


def find_flagged_rows(table):
    return table.index[table["time"].isin(la.read(table).faults["time"])].tolist()


@parametrize_units
@pytest.mark.parametrize("invalid_celsius", [54.9, -40])
def test_invalid_temperature_is_flagged_for_its_whole_duration(convert_celsius, invalid_celsius):
    table, invalid_rows = make_load_table("2024-04-01"), [100, *range(500, 600)]
    table.loc[invalid_rows, "temperature"] = invalid_celsius
    table["temperature"] = convert_celsius(table["temperature"])
    assert find_flagged_rows(table) == invalid_rows


@parametrize_units
@pytest.mark.parametrize("change", [-28, 18])
def test_sharp_weather_front_to_an_extreme_temperature_is_not_flagged(convert_celsius, change):
    table = make_load_table("2024-04-01")
    front = np.interp(table.index, [500, 503, 560, 600], [0, change, change, 0])
    table["temperature"] = convert_celsius(table["temperature"] + front)
    assert find_flagged_rows(table) == []


def test_missing_value_codes_and_ranges_apply_to_weather_but_not_to_other_covariates():
    table = make_load_table().assign(humidity=60.0, wind_speed=3.0, plan=9999.0)
    table.loc[0, "humidity"], table.loc[7, "wind_speed"] = 250, -999
    faults = la.read(table, covariates="plan").faults
    expected = [["humidity", 250], ["wind_speed", -999]]
    assert faults[["column", "value"]].to_numpy().tolist() == expected


def test_flagged_temperature_is_interpolated_in_the_cleaned_history():
    table = make_load_table()
    corrupted = table.assign(temperature=table["temperature"].mask(table.index == 700, 54.9))
    weather = la.read(corrupted).slice_as_of(2**35).weather(la.read(table).load.index)
    expected = table["temperature"][[699, 701]].mean()
    assert weather["temperature"].iloc[700] == pytest.approx(expected)
