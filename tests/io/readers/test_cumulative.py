"""Cumulative meter registers are distinguished from loads that rise for most of a day."""

import numpy as np
import pandas as pd
import pytest

import loadahead as la

parametrize_grids = pytest.mark.parametrize(
    ("step", "day_count"), [("1h", 1), ("15min", 1), ("1h", 10)]
)


def make_daytime_load(step, day_count, last_hour=17, night_load=0):
    """Make a load that rises from 06:00 through `last_hour`, and is otherwise `night_load`."""
    times = pd.date_range("2024-05-01", f"2024-05-{1 + day_count}", freq=step, inclusive="left")
    hours = times.hour + times.minute / 60
    is_on = (times.hour >= 6) & (times.hour <= last_hour)
    return pd.DataFrame({"time": times, "load": np.where(is_on, 200 + hours**2, night_load)})


@parametrize_grids
@pytest.mark.parametrize(("last_hour", "night_load"), [(17, 0), (23, 0), (20, 3)])
def test_rising_load_that_is_off_at_night_is_not_a_register(step, day_count, last_hour, night_load):
    table = make_daytime_load(step, day_count, last_hour, night_load)
    np.testing.assert_array_equal(la.read(table).load, table["load"])


@parametrize_grids
@pytest.mark.parametrize("kind", ["from zero", "from offset", "reset daily"])
def test_register_of_load_that_is_off_at_night_is_rejected(step, day_count, kind):
    table = make_daytime_load(step, day_count)
    totals = {
        "from zero": table["load"].cumsum(),
        "from offset": 1e6 + table["load"].cumsum(),
        "reset daily": table["load"].groupby(table["time"].dt.day).cumsum(),
    }
    with pytest.raises(la.InputError, match="cumulative meter register"):
        la.read(table.assign(load=totals[kind]))


def make_register_table(offset=31250):
    increments = np.random.default_rng(0).uniform(0.5, 1.5, 120).round(3)
    times = pd.date_range("2024-05-01", periods=121, freq="h")
    totals = offset + np.append(0, increments.cumsum())
    return pd.DataFrame({"time": times, "load": totals}), pd.Series(increments, times[:-1])


@pytest.mark.parametrize("offset", [3, 31250])
@pytest.mark.parametrize(
    ("start", "values"),
    [
        (50, [0]),
        (50, [0] * 30),
        (50, [0, 0, np.nan, -1, np.nan]),
        (50, [2.5, 2.5]),
        (115, [0] * 6),
    ],
)
def test_register_dropout_is_a_gap(offset, start, values):
    table, expected = make_register_table(offset)
    table.loc[start : start + len(values) - 1, "load"] = values
    expected.iloc[start - 1 : start + len(values)] = np.nan
    load = la.read(table, cumulative=True).load
    np.testing.assert_allclose(load.reindex(expected.index), expected)


def test_zeros_before_first_register_reading_are_omitted():
    table, expected = make_register_table()
    table.loc[:4, "load"] = 0
    np.testing.assert_allclose(la.read(table, cumulative=True).load, expected[5:])


def test_register_reset_to_zero_costs_one_interval():
    table, expected = make_register_table()
    table.loc[50:, "load"] -= table.loc[50, "load"]
    expected.iloc[49] = np.nan
    np.testing.assert_allclose(la.read(table, cumulative=True).load, expected)


@pytest.mark.parametrize(("last_row", "gap_rows"), [(50, [49, 50]), (120, [49])])
def test_register_spike_or_replaced_meter_is_a_gap(last_row, gap_rows):
    table, expected = make_register_table()
    table.loc[50:last_row, "load"] += 52000
    expected.iloc[gap_rows] = np.nan
    np.testing.assert_allclose(la.read(table, cumulative=True).load, expected)


def test_register_with_many_dropouts_is_rejected_without_flag():
    table, _ = make_register_table()
    table.loc[::5, "load"] = 0
    with pytest.raises(la.InputError, match="cumulative meter register"):
        la.read(table)
