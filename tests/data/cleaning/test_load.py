"""Load cleaning, on synthetic load with injected faults, so that the correct flags are known."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_load_table
from hypothesis import given
from hypothesis import strategies as st

import loadahead as la

DAY_COUNT = 60
CLEAN_TABLES = {
    step: make_load_table(days=DAY_COUNT, step=step)[["time", "load"]]
    for step in ("5min", "15min", "1h")
}
parametrize_steps = pytest.mark.parametrize("step", CLEAN_TABLES)

# A duration that extends past the end of every table.
PERMANENT_HOURS = 999
# Each case has a duration in hours, a transform of the clean load, and the expected fault name.
FAULT_CASES = {
    "spike": (1, lambda load: 1.6 * load, "spike"),
    "extreme": (9 * 24, lambda load: 40 * load, "spike"),
    "negative": (50, lambda load: -load, "drop-out"),
    "lost phase": (5, lambda load: load * 2 / 3, "drop-out"),
    "zeros": (9 * 24, lambda load: 0 * load, "drop-out"),
    "noise": (30, lambda load: 0.1 * np.sin(np.arange(len(load)) ** 2), "drop-out"),
    "stuck": (9 * 24, lambda load: 0 * load + load[0] + 0.001, "stuck meter"),
}


def transform_load(table, start, hours, transform):
    """Return a copy of `table` with `transform` applied to `hours` of load from `start`."""
    start = pd.Timestamp(start)
    rows = table["time"].between(start, start + pd.Timedelta(hours=hours), "left")
    table = table.copy()
    table.loc[rows, "load"] = transform(table["load"][rows].to_numpy())
    return table


def make_scaling(factor):
    return lambda load: factor * load


def make_smooth_scaling(peak_fraction):
    """Return a transform whose relative change rises smoothly to `peak_fraction` and falls to 0."""
    return lambda load: load * (1 + peak_fraction * np.sin(np.linspace(0, np.pi, len(load))) ** 2)


def make_randomly_corrupted_table(seed):
    """Apply eight random faults, gaps, level shifts or unit changes to 24 days of hourly load."""
    rng, table = np.random.default_rng(seed), CLEAN_TABLES["1h"][: 24 * 24]
    transforms = [transform for _, transform, _ in FAULT_CASES.values()]
    transforms += [make_scaling(factor) for factor in (np.nan, 1.25, 0.75, 3, 1000)]
    for _ in range(8):
        start, hours = rng.choice(table["time"][:-30]), rng.choice([1, 2, 4, 20, 30, 200])
        table = transform_load(table, start, hours, rng.choice(transforms))
    return table


def detect_faults(table):
    return la.read(table).faults


def get_load_as_of(history, time):
    return history.slice_as_of(pd.Timestamp(time).value // 10**9).load


@parametrize_steps
@pytest.mark.parametrize("case", FAULT_CASES)
@pytest.mark.parametrize("start", ["2024-02-13 10:00", "2024-02-25 03:00"])
def test_injected_fault_is_flagged_without_false_positives(step, case, start):
    hours, transform, expected_fault = FAULT_CASES[case]
    table = transform_load(CLEAN_TABLES[step], start, hours, transform)
    faults = detect_faults(table)
    expected_times = list(table["time"][table["load"] != CLEAN_TABLES[step]["load"]])
    if case == "stuck":
        expected_times = expected_times[1:]  # The first value of a stuck meter is not a repeat.
    assert list(faults["time"]) == expected_times
    assert set(faults["fault"]) == {expected_fault}


@parametrize_steps
@pytest.mark.parametrize("start", ["2024-01-08 00:00", "2024-01-10 12:00"])
def test_spike_during_warmup_is_flagged(step, start):
    faults = detect_faults(transform_load(CLEAN_TABLES[step], start, 1, make_scaling(1e4)))
    assert set(faults["time"].dt.floor("h")) == {pd.Timestamp(start)}


def test_doubled_hour_on_sunday_night_is_flagged_as_two_hours_summed():
    table = transform_load(CLEAN_TABLES["1h"], "2024-02-25 01:00", 1, make_scaling(1.97))
    assert detect_faults(table)["fault"].tolist() == ["two hours summed"]


@parametrize_steps
@pytest.mark.parametrize(
    ("hours", "transform"),
    [
        pytest.param(48, make_smooth_scaling(0.7), id="heat wave"),
        pytest.param(14 * 24, make_smooth_scaling(-0.75), id="festival"),
        *(
            pytest.param(PERMANENT_HOURS, make_scaling(factor), id=f"x{factor}")
            for factor in (0.01, 0.3, 0.85, 1.15, 6)
        ),
        pytest.param(
            PERMANENT_HOURS, lambda load: load - np.linspace(0, 200, len(load)), id="turns negative"
        ),
    ],
)
def test_gradual_or_permanent_change_is_not_flagged(step, hours, transform):
    table = transform_load(CLEAN_TABLES[step], "2024-02-13 10:00", hours, transform)
    assert detect_faults(table).empty


@parametrize_steps
@pytest.mark.parametrize(
    "profile", ["solar", "clipped", "lights", "shifts", "pump", "quantized", "constant"]
)
def test_unusual_but_recurring_profile_is_rarely_flagged(step, profile):
    table = CLEAN_TABLES[step]
    load, hour, weekday = table["load"], table["time"].dt.hour, table["time"].dt.day_of_week
    rng = np.random.default_rng(0)
    irradiance = np.maximum(np.sin((hour + table["time"].dt.minute / 60 - 6) / 12 * np.pi), 0)
    irradiance *= rng.uniform(0.6, 1, len(load))
    is_pump_on = (rng.random(DAY_COUNT * 24) < 0.3).repeat(len(load) // (DAY_COUNT * 24))
    loads = {
        "solar": load - 200 * irradiance,
        "clipped": np.maximum(load - 200 * irradiance, 0),
        "lights": np.where(hour.between(7, 17), 0, 50),
        "shifts": load * np.where(hour.between(8, 16) & (weekday < 5), 5, 1),
        "pump": load / 5 + 100 * is_pump_on,
        "quantized": (load / 15).round(),
        "constant": 0 * load + 7,
    }
    assert len(detect_faults(table.assign(load=loads[profile]))) <= 0.005 * len(table)


def make_net_load_table(step, first_capacity, last_capacity, seed=0):
    """Subtract cloudy solar generation, whose capacity is a linear trend relative to the load."""
    table, rng = CLEAN_TABLES[step], np.random.default_rng(seed)
    hour = table["time"].dt.hour + table["time"].dt.minute / 60
    irradiance = np.maximum(np.sin((hour - 6) / 12 * np.pi), 0)
    irradiance *= rng.uniform(0.1, 1, DAY_COUNT).repeat(len(table) // DAY_COUNT) ** 2
    irradiance *= rng.uniform(0.6, 1, len(table))
    capacity = np.linspace(first_capacity, last_capacity, len(table)) * table["load"].mean()
    return table.assign(load=(table["load"] - capacity * irradiance).round())


@parametrize_steps
@pytest.mark.parametrize("capacities", [(1.5, 1.5), (0.5, 3), (3, 3)])
def test_zero_crossings_of_net_load_are_not_flagged(step, capacities):
    table = make_net_load_table(step, *capacities)
    assert (table["load"] < 0).any()
    assert not (detect_faults(table)["value"].abs() < 0.05 * table["load"].median()).any()


@parametrize_steps
@pytest.mark.parametrize(("case", "hours"), [("zeros", 2), ("zeros", 72), ("noise", 6)])
def test_dropout_of_net_load_is_flagged(step, case, hours):
    clean_table, start = make_net_load_table(step, 2, 2), pd.Timestamp("2024-02-20 18:00")
    table = transform_load(clean_table, start, hours, FAULT_CASES[case][1])
    dropout_times = table["time"][
        table["time"].between(start, start + pd.Timedelta(hours=hours), "left")
    ]
    assert dropout_times.isin(detect_faults(table)["time"]).all()


def test_repeats_at_night_are_not_flagged_if_only_the_night_load_is_quantized():
    table = CLEAN_TABLES["1h"].copy()
    hour, day = table["time"].dt.hour, table["time"].dt.day
    # A repeat every night, at a varying hour.
    table["load"] = table["load"].mask(hour == 1 + day % 4, table["load"].shift())
    at_night, at_noon = (
        transform_load(table, f"2024-02-20 {start}", 5, lambda load: load[0])
        for start in ("00:00", "11:00")
    )
    assert detect_faults(at_night).empty
    assert list(detect_faults(at_noon)["fault"]) == ["stuck meter"] * 4


def test_level_shift_is_flagged_until_it_has_persisted():
    history = la.read(
        transform_load(CLEAN_TABLES["1h"], "2024-02-13 10:00", PERMANENT_HOURS, make_scaling(1.2))
    )
    assert get_load_as_of(history, "2024-02-13 12:00").isna().sum() == 2
    assert get_load_as_of(history, "2024-02-13 13:00").isna().sum() == 0


@parametrize_steps
@pytest.mark.parametrize("factor", [1000, 0.001])
def test_unit_change_converts_earlier_load_after_one_day(step, factor):
    table = CLEAN_TABLES[step]
    clean_load = table.set_index("time")["load"]
    history = la.read(
        transform_load(table, "2024-02-13 10:00", PERMANENT_HOURS, make_scaling(factor))
    )
    before_detection = get_load_as_of(history, "2024-02-14 09:00")
    after_detection = get_load_as_of(history, "2024-02-14 10:00")
    np.testing.assert_allclose(before_detection.dropna(), clean_load[:"2024-02-13 09:59"])
    np.testing.assert_allclose(after_detection, factor * clean_load[:"2024-02-14 09:59"])


def test_leading_zeros_are_flagged():
    table = transform_load(CLEAN_TABLES["1h"], "2024-01-08", 20 * 24, make_scaling(0))
    assert len(detect_faults(table)) == 20 * 24


@given(seed=st.integers(0, 10**6))
def test_cleaned_load_does_not_depend_on_later_readings(seed):
    table = make_randomly_corrupted_table(seed)
    full_history = la.read(table)
    for row in np.random.default_rng(seed).integers(24 * 10, len(table), 6):
        time = table["time"][row]
        expected = get_load_as_of(la.read(table[:row], stamps="start"), time).dropna()
        pd.testing.assert_series_equal(get_load_as_of(full_history, time).dropna(), expected)


@given(seed=st.integers(0, 10**6))
def test_as_of_groups_reproduce_the_cleaned_load_at_each_issue_time(seed):
    history = la.read(make_randomly_corrupted_table(seed))
    issue_times = history.clock.get_interval_start(
        history.first_interval + np.arange(100, len(history.values), 5)
    )
    grouped_indices = []
    for indices, group_history in history.iterate_as_of_groups(issue_times):
        grouped_indices += list(indices)
        for issue_time in issue_times[indices]:
            np.testing.assert_array_equal(
                group_history.slice_as_of(issue_time).values, history.slice_as_of(issue_time).values
            )
    assert sorted(grouped_indices) == list(range(len(issue_times)))


@given(seed=st.integers(0, 10**6), exponent=st.integers(-20, 20))
def test_fault_flags_are_scale_invariant(seed, exponent):
    table = make_randomly_corrupted_table(seed)
    expected = detect_faults(table)
    actual = detect_faults(table.assign(load=table["load"] * 2.0**exponent))
    pd.testing.assert_frame_equal(actual[["time", "fault"]], expected[["time", "fault"]])


def test_daily_jump_is_accepted_from_the_second_day_only_if_it_lasts_over_an_hour():
    with_pump = with_glitch = CLEAN_TABLES["1h"]
    for day in range(13, 17):
        start = f"2024-02-{day} 06:00"
        with_pump = transform_load(with_pump, start, 8, lambda load: load + 500)
        with_glitch = transform_load(with_glitch, start, 1, lambda load: load + 500)
    assert set(detect_faults(with_pump)["time"].dt.day) == {13}
    assert set(detect_faults(with_glitch)["time"].dt.day) == {13, 14, 15, 16}


def test_appliance_is_accepted_from_its_third_use():
    table = CLEAN_TABLES["15min"]
    for start in ("02-01 01:00", "02-06 23:00", "02-11 02:00", "02-16 22:00", "02-21 03:30"):
        table = transform_load(table, f"2024-{start}", 4, lambda load: load + 700)
    assert detect_faults(table)["time"].max() < pd.Timestamp("2024-02-08")


def test_second_stuck_run_with_last_digit_noise_is_flagged():
    table = transform_load(CLEAN_TABLES["1h"], "2024-02-05", 7 * 24, lambda load: 99)
    table = transform_load(table, "2024-02-16", 48, lambda load: 99 + np.arange(48) % 2 / 1000)
    assert (detect_faults(table)["time"] > "2024-02-16").sum() == 47


def test_reading_after_an_unflagged_glitch_is_not_flagged():
    table = transform_load(CLEAN_TABLES["15min"], "2024-02-13 10:00", 0.25, lambda load: load - 10)
    table = transform_load(table, "2024-02-13 10:15", 1, lambda load: load + 4)
    assert not get_load_as_of(la.read(table), "2024-02-13 10:30").hasnans
