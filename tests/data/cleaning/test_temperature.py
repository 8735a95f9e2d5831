"""Temperature cleaning across gaps, after faults, with rounding and at day-ahead lead times."""

import numpy as np
import pytest

from loadahead.data.cleaning.weather import clean_covariate
from loadahead.data.covariates import Covariate, CovariateVintages
from loadahead.data.time_grid import DAY, HOUR

CONVERTERS = {
    "C": lambda celsius: celsius,
    "F": lambda celsius: 1.8 * celsius + 32,
    "K": lambda celsius: celsius + 273.15,
}
parametrize_units = pytest.mark.parametrize("unit", ["C", "F"])
parametrize_steps = pytest.mark.parametrize("step", [HOUR, DAY], ids=["hourly", "daily"])


def make_temperatures(start_day, stop_day, step=HOUR):
    """Return epoch seconds and a continental climate in Celsius, which is coldest on day 0."""
    times = np.arange(start_day * DAY, stop_day * DAY, step)
    angles = 2 * np.pi * times / DAY
    seasonal = 9 - 14 * np.cos(angles / 365.25)
    synoptic = 3 * np.sin(angles / 5.3) + 2 * np.sin(angles / 8.7)
    return times, seasonal + synoptic - 3 * np.cos(angles - 1) * (step < DAY)


def make_samples(times, values, step=HOUR, issue_times=None):
    known_at = times + step if issue_times is None else np.broadcast_to(issue_times, times.shape)
    return CovariateVintages(times, times + step, known_at, values)


def clean_samples(observed, forecast=None):
    forecast = forecast or observed.select_rows(slice(0))
    return clean_covariate(Covariate("temperature", "temperature", observed, forecast)).covariate


def clean_observations(times, values, step=HOUR):
    """Return the cleaned `values`, with NaN for those that are excluded."""
    cleaned = clean_samples(make_samples(times, values, step)).observed
    result = np.full(len(times), np.nan)
    result[np.searchsorted(times, cleaned.start)] = cleaned.value
    return result


def clean_day_ahead(times, observed, forecast, lead_hours, vintage_count=1):
    """Return the cleaned `forecast` of the last day, from a feed of `vintage_count` daily runs."""
    rows = slice(-24 * vintage_count, None)
    issue_times = times[rows] // DAY * DAY - lead_hours * HOUR
    cleaned = clean_samples(
        make_samples(times, observed).slice_as_of(issue_times[-1]),
        make_samples(times[rows], forecast[rows], HOUR, issue_times),
    )
    return cleaned.forecast.interpolate_as_of(issue_times[-1], times[-24:])


def add_front(values, change, lead_hours):
    """Shift the last day by `change`, which develops over the `lead_hours` before it."""
    start = len(values) - 24
    return values + np.interp(np.arange(len(values)), [start - lead_hours, start], [0, change])


@parametrize_units
@parametrize_steps
@pytest.mark.parametrize("history_days", [40, 500])
@pytest.mark.parametrize("gap_days", [35, 90, 150, 200])
def test_values_after_a_gap_are_unchanged(unit, step, history_days, gap_days):
    for gap_start in range(0, 365, 45):
        times, values = make_temperatures(gap_start - history_days, gap_start + gap_days + 20, step)
        rows = (times < gap_start * DAY) | (times >= (gap_start + gap_days) * DAY)
        expected = CONVERTERS[unit](values[rows])
        np.testing.assert_equal(clean_observations(times[rows], expected, step), expected)


@pytest.mark.parametrize(("history_days", "unit"), [(60, "K"), (500, "F")])
def test_evident_unit_change_during_a_gap_is_converted(history_days, unit):
    times, expected = make_temperatures(100 - history_days, 210)
    rows = (times < 100 * DAY) | (times >= 200 * DAY)
    values = np.where(times < 100 * DAY, expected, CONVERTERS[unit](expected))
    actual = clean_observations(times[rows], values[rows])
    np.testing.assert_allclose(actual[-7 * 24 :], expected[-7 * 24 :])


def test_conversion_ends_when_later_values_contradict_it():
    times, celsius = make_temperatures(70, 130)
    values = CONVERTERS["F"](celsius)
    # A fall in one step to exactly the Celsius value, which then recovers with no jump.
    index = 40 * 24
    weights = np.interp(np.arange(len(times)), [index - 1, index, index + 48], [0, 1, 0])
    values += weights * (celsius - values)
    actual = clean_observations(times, values)
    assert actual[index + 2] > values[index + 2] + 20
    np.testing.assert_equal(actual[index + 4 * 24 :], values[index + 4 * 24 :])


@parametrize_steps
def test_correct_conversion_lasts_through_all_seasons(step):
    times, expected = make_temperatures(140, 700, step)
    values = np.where(times < 200 * DAY, expected, CONVERTERS["F"](expected))
    rows = times > 203 * DAY
    np.testing.assert_allclose(clean_observations(times, values, step)[rows], expected[rows])


@parametrize_units
@parametrize_steps
@pytest.mark.parametrize("wild_values", [[-40], [-40, -41], [0], [130], [-60, 120]])
@pytest.mark.parametrize("wild_count", [6, 20])
def test_wild_first_observations_do_not_exclude_the_rest(unit, step, wild_values, wild_count):
    times, celsius = make_temperatures(170, 230, step)
    values = CONVERTERS[unit](celsius)
    values[:wild_count] = np.resize(wild_values, wild_count)
    rows = slice(2 * wild_count + 3, None)
    np.testing.assert_equal(clean_observations(times, values, step)[rows], values[rows])


def test_persistent_offset_is_accepted_and_its_end_is_not_converted():
    times, values = make_temperatures(60, 150)
    values[40 * 24 : 52 * 24] -= 45
    actual = clean_observations(times, values)
    assert np.isnan(actual[40 * 24 : 47 * 24]).all()
    np.testing.assert_equal(actual[49 * 24 :], values[49 * 24 :])


def test_wild_first_vintage_does_not_exclude_the_later_ones():
    times, values = make_temperatures(170, 180)
    values[:24] -= 70
    forecast = make_samples(times, values, HOUR, times // DAY * DAY)
    cleaned = clean_samples(forecast.select_rows(slice(0)), forecast).forecast
    np.testing.assert_equal(cleaned.value[-6 * 24 :], values[-6 * 24 :])


def make_rounded_zeros(hour_count):
    """Return whole degrees that fall gradually to zero, and end with `hour_count` zeros."""
    times, values = make_temperatures(40, 70)
    start = len(times) - hour_count
    return times, (values * np.interp(np.arange(len(times)), [start - 12, start], [1, 0])).round()


def test_rounded_temperature_may_stay_at_zero_for_some_days():
    times, values = make_rounded_zeros(6 * 24)
    actual = clean_observations(times, values)
    np.testing.assert_equal(actual[: -3 * 24], values[: -3 * 24])
    assert np.isnan(actual[-2 * 24 :]).all()


def test_rounded_forecast_of_zeros_is_kept_only_after_observations_near_zero():
    times, values = make_rounded_zeros(30)
    np.testing.assert_equal(clean_day_ahead(times, values, values, 6), 0)
    assert np.isnan(clean_day_ahead(times, values + 6, values, 6)).all()


@pytest.mark.parametrize("lead_hours", [6, 14])
@pytest.mark.parametrize("change", [0, -3, -6])
@pytest.mark.parametrize("units", ["CF", "FC"])
def test_winter_day_ahead_forecast_in_another_unit_is_converted_or_excluded(
    lead_hours, change, units
):
    for stop_day in range(1, 12):
        times, celsius = make_temperatures(-300, stop_day)
        celsius = add_front(celsius, change, lead_hours)
        observed, forecast = (CONVERTERS[unit](celsius) for unit in units)
        actual = clean_day_ahead(times, observed, forecast, lead_hours)
        assert np.isnan(actual).all() or np.allclose(actual, observed[-24:])


@pytest.mark.parametrize("lead_hours", [6, 14])
def test_feed_with_a_verified_unit_is_converted_in_a_cold_snap(lead_hours):
    times, celsius = make_temperatures(-60, 5)
    moderate, extreme = (add_front(celsius, change, lead_hours) for change in (-6, -11))
    actual = clean_day_ahead(times, moderate, CONVERTERS["F"](moderate), lead_hours, 10)
    np.testing.assert_allclose(actual, moderate[-24:])
    actual = clean_day_ahead(times, extreme, CONVERTERS["F"](extreme), lead_hours, 10)
    assert np.isnan(actual).all() or np.allclose(actual, extreme[-24:])


@pytest.mark.parametrize("lead_hours", [6, 14])
def test_valid_forecast_after_one_in_another_unit_is_not_converted(lead_hours):
    times, celsius = make_temperatures(-60, 5)
    forecast = np.where(times // DAY == 3, CONVERTERS["F"](celsius), celsius)
    actual = clean_day_ahead(times, celsius, forecast, lead_hours, 10)
    np.testing.assert_equal(actual, celsius[-24:])


@parametrize_units
@pytest.mark.parametrize("stop_day", [60, 190], ids=["winter", "summer"])
@pytest.mark.parametrize("change", [-10, 10])
@pytest.mark.parametrize("vintage_count", [1, 10])
def test_day_ahead_heat_wave_or_cold_snap_is_kept(unit, stop_day, change, vintage_count):
    times, celsius = make_temperatures(stop_day - 400, stop_day)
    values = CONVERTERS[unit](add_front(celsius, change, 14))
    np.testing.assert_equal(clean_day_ahead(times, values, values, 14, vintage_count), values[-24:])


@pytest.mark.parametrize("change", [-12, -15, -18])
def test_cold_snap_that_resembles_celsius_is_never_converted(change):
    times, celsius = make_temperatures(-400, 5)
    values = CONVERTERS["F"](add_front(celsius, change, 14))
    actual = clean_day_ahead(times, values, values, 14)
    assert np.isnan(actual).all() or np.array_equal(actual, values[-24:])


@pytest.mark.parametrize("seed", range(5))
def test_later_observations_do_not_change_earlier_results(seed):
    rng = np.random.default_rng(seed)
    times, values = make_temperatures(0, 60)
    for start in rng.integers(24, len(times), 4):
        rows = slice(start, start + rng.integers(1, 300))
        values[rows] = rng.choice([1, 1.8]) * values[rows] + rng.choice([32, -40])
    expected = clean_observations(times, values)
    for stop in rng.integers(24, len(times), 10):
        np.testing.assert_equal(clean_observations(times[:stop], values[:stop]), expected[:stop])
