"""Readings with several steps, off the grid or at irregular times are resampled to one grid."""

import numpy as np
import pandas as pd
import pytest

import loadahead as la

ENERGY, POWER = "load (kWh)", "load (kW)"
START = pd.Timestamp("2024-01-08")


def make_minute_power(days, seed=0):
    """Make a load in kW for each minute, from which every other step is derived."""
    times = pd.date_range(START, periods=days * 1440, freq="min")
    shape = 100 + 30 * np.sin(2 * np.pi * (times.hour - 8) / 24)
    return pd.Series(shape + np.random.default_rng(seed).normal(0, 5, len(times)), times)


def aggregate_power(power, step, column):
    """Return the mean power or the energy of each interval of `step`."""
    intervals = power.resample(step)
    return intervals.sum() / 60 if column == ENERGY else intervals.mean()


def make_mixed_table(power, segments, column, is_end_labeled=False):
    """Sample `power` with each `(step, hour_count)` of `segments` in turn."""
    parts, start = [], START
    for step, hour_count in segments:
        stop = start + pd.Timedelta(hours=hour_count)
        values = aggregate_power(power[start : stop - pd.Timedelta("1min")], step, column)
        parts.append(values.shift(freq=step) if is_end_labeled else values)
        start = stop
    return to_table(pd.concat(parts), column)


def to_table(values, column):
    return values.rename(column).rename_axis("time").reset_index()


def assert_load_equals(history, expected):
    assert list(history.load.index) == list(expected.index)
    np.testing.assert_allclose(history.load, expected, rtol=1e-9)


def list_codes(history):
    return {message.code.removeprefix("data.resampling.") for message in history.messages}


@pytest.mark.parametrize("column", [ENERGY, POWER])
@pytest.mark.parametrize("stamps", ["start", "end"])
@pytest.mark.parametrize(
    ("segments", "step"),
    [
        ([("1h", 48), ("15min", 192)], "1h"),
        ([("15min", 180), ("30min", 60)], "30min"),
        ([("10min", 120), ("15min", 120)], "30min"),
        ([("1h", 77), ("5min", 3), ("1h", 160)], "1h"),
        ([("1h", 96), ("30min", 72), ("1min", 72)], "1h"),
    ],
)
def test_change_of_step_is_resampled_to_longer_step(segments, step, stamps, column):
    power = make_minute_power(10)
    table = make_mixed_table(power, segments, column, stamps == "end")
    history = la.read(table.sample(frac=1, random_state=0), stamps=stamps)
    assert_load_equals(history, aggregate_power(power, step, column))
    assert "finer" in list_codes(history)


@pytest.mark.parametrize("column", [ENERGY, POWER])
def test_quantity_without_unit_is_inferred_from_levels(column):
    power = make_minute_power(10)
    table = make_mixed_table(power, [("30min", 120), ("15min", 120)], column)
    history = la.read(table.rename(columns={column: "load"}))
    assert_load_equals(history, aggregate_power(power, "30min", column))


def test_levels_that_show_neither_quantity_are_rejected():
    table = make_mixed_table(make_minute_power(10), [("1h", 120), ("15min", 120)], POWER)
    table.loc[120:, POWER] /= 2
    with pytest.raises(la.InputError, match=r"15 minutes apart.*Add the unit"):
        la.read(table.rename(columns={POWER: "load"}))


def test_files_with_different_steps_are_joined():
    power = make_minute_power(6)
    table = make_mixed_table(power, [("1h", 72), ("15min", 72)], ENERGY, is_end_labeled=True)
    history = la.read(table[:72], table[72:], stamps="end")
    assert_load_equals(history, aggregate_power(power, "1h", ENERGY))


@pytest.mark.parametrize("hour_count", [8, 48])
def test_brief_hourly_energy_is_divided_among_quarter_hours(hour_count):
    power = make_minute_power(30)
    segments = [("15min", 240), ("1h", hour_count), ("15min", 480 - hour_count)]
    history = la.read(make_mixed_table(power, segments, ENERGY))
    assert history.clock.step == 900
    hourly = aggregate_power(power, "1h", ENERGY)
    np.testing.assert_allclose(history.load.resample("1h").sum(min_count=4), hourly)
    np.testing.assert_allclose(history.load.iloc[960:964], hourly.iloc[240] / 4)


@pytest.mark.parametrize("column", [ENERGY, POWER, "load"])
@pytest.mark.parametrize("seed", range(3))
def test_lost_readings_stay_gaps(column, seed):
    expected = aggregate_power(make_minute_power(20), "15min", column)
    is_lost = np.random.default_rng(seed).random(len(expected)) < 0.2 * (seed + 1)
    is_lost[400:440] = np.arange(40) % 2
    is_lost[[0, -1]] = False
    assert_load_equals(la.read(to_table(expected[~is_lost], column)), expected.mask(is_lost))


def test_daily_totals_among_hourly_energy_are_omitted():
    power = make_minute_power(20)
    history = la.read(make_mixed_table(power, [("24h", 240), ("1h", 240)], ENERGY))
    assert_load_equals(history, aggregate_power(power, "1h", ENERGY)[240:])
    assert "too_coarse" in list_codes(history)


def test_incomplete_hour_of_energy_is_a_gap():
    power = make_minute_power(4)
    table = make_mixed_table(power, [("1h", 48), ("15min", 48)], ENERGY)
    expected = aggregate_power(power, "1h", ENERGY)
    expected.iloc[50] = np.nan
    assert_load_equals(la.read(table.drop([57, len(table) - 1])), expected[:-1])


@pytest.mark.parametrize("stamps", ["start", "end"])
@pytest.mark.parametrize("column", [ENERGY, POWER])
def test_extra_rows_are_omitted_from_power_and_added_to_energy(column, stamps):
    expected = aggregate_power(make_minute_power(2), "15min", column)
    extra_times = START + pd.to_timedelta(["07:11:40", "07:14:52", "16:00:10", "20:07:00"])
    extra_values = pd.Series([1.0, 2.0, 3.0, 4.0], extra_times)
    labeled = expected.shift(freq="15min") if stamps == "end" else expected
    history = la.read(to_table(pd.concat([labeled, extra_values]), column), stamps=stamps)
    if column == ENERGY:
        expected = expected.add(extra_values.resample("15min").sum(), fill_value=0)
    assert_load_equals(history, expected)
    assert ("extra_summed" if column == ENERGY else "extra_omitted") in list_codes(history)


@pytest.mark.parametrize("column", [ENERGY, POWER])
@pytest.mark.parametrize(("low", "high"), [(0, 20), (10, 70), (-100, 100)])
def test_late_and_early_polls_are_moved_to_their_grid_points(column, low, high):
    expected = aggregate_power(make_minute_power(3), "15min", column)
    jitter = np.random.default_rng(0).integers(low, high, len(expected))
    polled = expected.set_axis(expected.index + pd.to_timedelta(jitter, "s"))
    assert_load_equals(la.read(to_table(polled, column)), expected)


def test_reading_repeated_seconds_later_is_counted_once():
    expected = aggregate_power(make_minute_power(2), "15min", ENERGY)
    repeated = expected[50:53].shift(freq="2s")
    assert_load_equals(la.read(to_table(expected, ENERGY), to_table(repeated, ENERGY)), expected)


def make_state_changes(mean_gap_seconds, resolution_seconds=1, seed=0):
    """Make three days of states at random times, which begin and end at midnight."""
    generator = np.random.default_rng(seed)
    seconds = generator.integers(0, 3 * 86400, 3 * 86400 // mean_gap_seconds)
    seconds = np.union1d(seconds // resolution_seconds * resolution_seconds, [0, 3 * 86400 - 60])
    states = generator.integers(200, 900, len(seconds)).astype(float)
    return pd.Series(states, START + pd.to_timedelta(seconds, "s"))


def hold_states(states):
    """Return the state in each second."""
    return states.reindex(pd.date_range(START, periods=3 * 86400, freq="s"), method="ffill")


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("mean_gap_seconds", "resolution_seconds", "step"),
    [(10, 1, "15min"), (300, 1, "15min"), (300, 60, "15min"), (2400, 1, "1h")],
)
def test_state_changes_are_averaged_by_time(mean_gap_seconds, resolution_seconds, step, seed):
    states = make_state_changes(mean_gap_seconds, resolution_seconds, seed)
    history = la.read(to_table(states, "load"))
    assert_load_equals(history, hold_states(states).resample(step).mean())
    assert "irregular" in list_codes(history)


def test_state_does_not_hold_through_outage_or_blank():
    states = make_state_changes(120)
    states = states.drop(states["2024-01-09 06:00":"2024-01-09 18:00"].index)
    states = states.drop(states["2024-01-10 06:00":"2024-01-10 06:30"].index)
    states[pd.Timestamp("2024-01-10 06:00")] = np.nan
    load = la.read(to_table(states, POWER)).load
    assert load["2024-01-09 07:00":"2024-01-09 17:45"].isna().all()
    assert load["2024-01-10 06:00":"2024-01-10 06:15"].isna().all()
    assert load["2024-01-08"].notna().all()


def test_later_states_do_not_change_earlier_intervals():
    states, cutoff = make_state_changes(300), START + pd.Timedelta("34h")
    changed = states.mask(states.index >= cutoff, 7.0)
    load, changed_load = (la.read(to_table(values, POWER)).load for values in (states, changed))
    pd.testing.assert_series_equal(load[load.index < cutoff], changed_load[load.index < cutoff])


@pytest.mark.parametrize(("mean_gap_seconds", "step"), [(60, "15min"), (400, "1h")])
def test_register_at_irregular_times_is_sampled_and_differenced(mean_gap_seconds, step):
    totals = 5000 + make_state_changes(mean_gap_seconds).cumsum()
    with pytest.raises(la.InputError, match="cumulative meter register"):
        la.read(to_table(totals, ENERGY))
    expected = hold_states(totals).resample(step).first().diff().shift(-1).dropna()
    assert_load_equals(la.read(to_table(totals, ENERGY), cumulative=True), expected)


def test_step_under_a_minute_is_resampled():
    times = pd.date_range(START, periods=8640, freq="10s")
    values = pd.Series(np.random.default_rng(0).uniform(1, 2, len(times)), times)
    assert_load_equals(la.read(to_table(values, POWER)), values.resample("15min").mean())
    assert_load_equals(la.read(to_table(values, ENERGY)), values.resample("15min").sum())


@pytest.mark.parametrize("stamps", ["start", "end"])
@pytest.mark.parametrize("column", [ENERGY, POWER])
def test_store_resamples_shorter_step_to_its_own(tmp_path, column, stamps):
    power = make_minute_power(10)
    table = make_mixed_table(power, [("1h", 216), ("15min", 24)], column, stamps == "end")
    for rows in (table[:216], table[216:220], table[220:]):
        history = la.read(rows, store=tmp_path, stamps=stamps)
    assert_load_equals(history, aggregate_power(power, "1h", column))


def test_store_without_unit_rejects_shorter_step(tmp_path):
    table = make_mixed_table(make_minute_power(10), [("1h", 216), ("15min", 24)], "load")
    la.read(table[:216], store=tmp_path)
    with pytest.raises(la.InputError, match="Add the unit"):
        la.read(table[216:], store=tmp_path)


@pytest.mark.parametrize("stamps", ["start", "end"])
def test_change_of_step_across_clock_change_keeps_elapsed_time(stamps):
    times = pd.date_range("2024-10-20", "2024-10-30", freq="15min", tz="Europe/Paris")[:-1]
    quarters = pd.Series(np.random.default_rng(0).uniform(1, 2, len(times)), times)
    expected = quarters.resample("1h").sum()
    shift = int(stamps == "end")
    parts = [expected[:120].shift(shift, freq="1h"), quarters[480:].shift(shift, freq="15min")]
    table = to_table(pd.concat(parts).tz_localize(None), ENERGY)
    assert_load_equals(la.read(table, timezone="Europe/Paris", stamps=stamps), expected)


def make_naive_hours(start, end):
    times = pd.date_range(start, end, freq="h", inclusive="left")
    return pd.Series(np.random.default_rng(0).uniform(1, 2, len(times)), times)


def test_reading_in_skipped_hour_is_omitted():
    values = make_naive_hours("2025-03-29", "2025-04-01")
    history = la.read(to_table(values, ENERGY), timezone="Europe/Prague")
    expected = values.drop(pd.Timestamp("2025-03-30 02:00")).tz_localize("Europe/Prague")
    assert_load_equals(history, expected)
    assert "skipped_time" in list_codes(history)


@pytest.mark.parametrize("filler", [np.nan, 0])
def test_short_day_written_without_a_gap_is_rejected(filler):
    values = np.random.default_rng(0).uniform(1, 2, (3, 96))
    values[1, 92:] = filler
    labels = pd.date_range(START, periods=96, freq="15min").strftime("%H:%M")
    table = pd.DataFrame(values, columns=labels)
    table.insert(0, "date", ["2025-03-29", "2025-03-30", "2025-03-31"])
    with pytest.raises(la.InputError, match=r"row 1: .* its last hour is empty"):
        la.read(table, timezone="Europe/Brussels")


def test_file_that_ignores_both_clock_changes_is_rejected():
    values = make_naive_hours("2025-03-29", "2025-11-01")
    with pytest.raises(la.InputError, match="row 26: the clocks in Europe/Prague skipped"):
        la.read(to_table(values, ENERGY), timezone="Europe/Prague")
    values = pd.concat([values, pd.Series(1.5, [pd.Timestamp("2025-10-26 02:00")])])
    assert la.read(to_table(values, ENERGY), timezone="Europe/Prague").load.notna().all()


@pytest.mark.parametrize("step", ["5min", "1h"])
def test_last_second_of_interval_marks_its_end(step):
    expected = aggregate_power(make_minute_power(2), step, ENERGY)
    assert_load_equals(
        la.read(to_table(expected.shift(freq=step).shift(-1, "s"), ENERGY)), expected
    )


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("start", ["2024-03-09", "2024-11-02"])
def test_irregular_rows_in_local_time_cross_clock_change(start, direction):
    states = make_state_changes(200)
    # This row is 15 seconds before the change, so its nearest minute is after it.
    states[START + pd.Timedelta("25:59:45")] = 5000
    states = states.sort_index()
    shift = pd.Timestamp(start, tz="America/New_York") - START.tz_localize("UTC")
    states, expected = (
        values.shift(freq=shift).tz_localize("UTC").tz_convert("America/New_York")
        for values in (states, hold_states(states).resample("15min").mean())
    )
    table = to_table(states.tz_localize(None)[::direction], POWER)
    history = la.read(table, timezone="America/New_York")
    assert_load_equals(history, expected)
    assert "skipped_time" not in list_codes(history)


def test_zero_state_holds_through_night():
    states = make_state_changes(120)
    states[(states.index.hour >= 20) & (states.index.day < 10)] = 0
    states = states[states.diff() != 0]
    expected = hold_states(states).resample("15min").mean()
    assert_load_equals(la.read(to_table(states, POWER)), expected)


def test_polled_log_without_repeated_states_has_no_gaps():
    states = aggregate_power(make_minute_power(3), "5min", POWER).round()
    states = states[states.diff() != 0].shift(freq="17s")
    expected = hold_states(states).resample("15min").mean()
    assert_load_equals(la.read(to_table(states, POWER)), expected)


@pytest.mark.parametrize("kind", ["blocks", "same_times", "2s", "7min"])
def test_two_series_without_series_column_are_rejected(kind):
    if kind in ("blocks", "same_times"):
        first, second = make_state_changes(300), make_state_changes(300, seed=int(kind == "blocks"))
    else:
        first = aggregate_power(make_minute_power(3), "15min", POWER)
        second = first.shift(freq=kind)
    values = pd.concat([first, 3 * second])
    with pytest.raises(la.InputError, match="several series"):
        la.read(to_table(values if kind == "blocks" else values.sort_index(kind="stable"), POWER))


def test_sum_that_is_logged_after_each_phase_is_one_series():
    phases = np.random.default_rng(0).uniform(1, 2, 3 * 8640)
    times = pd.date_range(START, periods=8640, freq="30s").repeat(3)
    totals = pd.Series(phases, times).rolling(3, min_periods=1).sum()
    assert_load_equals(la.read(to_table(totals, POWER)), totals[2::3].resample("15min").mean())


def test_switched_load_is_one_series():
    states = make_state_changes(300)
    states[:] = 2000 * (np.arange(len(states)) % 2)
    expected = hold_states(states).resample("15min").mean()
    assert_load_equals(la.read(to_table(states, POWER)), expected)


def test_overlapping_exports_of_one_log_are_joined():
    states = make_state_changes(300)
    history = la.read(to_table(states[:700], POWER), to_table(states[100:], POWER))
    assert_load_equals(history, hold_states(states).resample("15min").mean())


def test_store_keeps_power_before_change_of_step_within_day(tmp_path):
    power = make_minute_power(5)
    table = make_mixed_table(power, [("30min", 100), ("10min", 20)], POWER)
    la.read(table[:192], store=tmp_path)
    assert_load_equals(la.read(table[192:], store=tmp_path), aggregate_power(power, "30min", POWER))


def test_store_accepts_logger_that_restarts_in_another_phase(tmp_path):
    values = aggregate_power(make_minute_power(3), "5min", POWER)
    la.read(to_table(values[:576].shift(freq="7s"), POWER), store=tmp_path)
    load = la.read(to_table(values[576:].shift(freq="121s"), POWER), store=tmp_path).load
    np.testing.assert_allclose(load[577:864], (0.6 * values + 0.4 * values.shift())[577:])


@pytest.mark.parametrize("hour_count", [2, 24])
def test_quarter_hourly_store_rejects_hourly_energy(tmp_path, hour_count):
    table = make_mixed_table(make_minute_power(4), [("15min", 72), ("1h", hour_count)], ENERGY)
    la.read(table[:288], store=tmp_path)
    with pytest.raises(la.InputError, match="not every 15 minutes"):
        la.read(table[288:], store=tmp_path)
