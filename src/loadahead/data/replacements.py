"""Whether new readings that replace stored ones are corrections or mistakes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from loadahead.arrays import Bools, Floats, Ints, compute_nanmean, divide_or_nan, take_or_nan
from loadahead.data.raw_series import RawSeries
from loadahead.data.time_grid import DAY, HOUR

# A day's usual curve is the median of the stored days up to this far before and after it.
REFERENCE_DAYS = 14
# A day's change is its mean absolute change over its usual or stored mean absolute load, whichever
# is larger. It is large above LARGE_CHANGE, if it is also twice the usual deviation from the curve
# or alters the scale by LARGE_SCALE_FACTOR. That admits corrections of a volatile net load.
LARGE_CHANGE = 0.2
LARGE_SCALE_FACTOR = 3
# Another feeder of a similar size changes each day by less, but changes many days.
MODERATE_CHANGE = 0.075
MIN_MODERATE_DAY_COUNT = 14
# Up to this many days' worth of new zeros are an outage that had been filled with estimates.
MAX_OUTAGE_DAYS = 2
# A template is exported during working hours, so its unfilled cells span more than this.
MIN_PLACEHOLDER_SECONDS = 6 * HOUR


class ImplausibleReplacement(NamedTuple):
    """The days on which new readings are very different from the stored ones.

    Attributes:
        day_count: The number of such days.
        time: The start, in epoch seconds, of a typical changed reading on the most changed day.
        stored_value: The stored load at `time`.
        new_value: The new load at `time`.
    """

    day_count: int
    time: int
    stored_value: float
    new_value: float


def get_load_at(series: RawSeries, intervals: Ints) -> Floats:
    """Return the load of `series` in `intervals`, with NaN for gaps and outside it."""
    return take_or_nan(series.values, intervals - series.first_interval)


def find_replaced_intervals(stored: RawSeries, merged: RawSeries) -> Ints:
    """Return the intervals whose reading in `stored` has another value in `merged`."""
    overlap = merged.values[stored.first_interval - merged.first_interval :][: len(stored.values)]
    return stored.first_interval + np.flatnonzero(np.abs(overlap - stored.values) > 0)


def find_implausible_replacement(
    stored: RawSeries, merged: RawSeries
) -> ImplausibleReplacement | None:
    """Compare the readings of `stored` with their replacements in `merged`, day by day.

    A replacement is always plausible if the stored reading is zero, or if the day's stored readings
    are abnormal and the new ones are much closer to the usual curve.
    """
    replaced_intervals, clock = find_replaced_intervals(stored, merged), stored.clock
    if not len(replaced_intervals):
        return None
    first_day, last_day = clock.to_local_days(clock.get_interval_start(replaced_intervals[[0, -1]]))
    days = np.arange(first_day - REFERENCE_DAYS, last_day + REFERENCE_DAYS + 1)
    # Shape (days, slots). A row is off by an hour after a clock change, which is harmless here.
    intervals = clock.find_next_interval(clock.get_day_starts(days))[:, None] + np.arange(
        clock.slots
    )
    old, new = get_load_at(stored, intervals), get_load_at(merged, intervals)
    window = pd.DataFrame(old).rolling(2 * REFERENCE_DAYS + 1, center=True, min_periods=1)
    usual = window.median().to_numpy()
    level = np.fmax(compute_nanmean(np.abs(usual), 1), compute_nanmean(np.abs(old), 1))
    usual_deviation = np.nanmedian(compute_nanmean(np.abs(old - usual), 1))

    is_changed = (np.abs(new - old) > 0) & (old != 0)
    if (is_changed & (new == 0)).sum() <= MAX_OUTAGE_DAYS * clock.slots:
        is_changed &= new != 0

    def average_changed(values: Floats | Bools) -> Floats:
        return np.where(is_changed, np.abs(values), 0).mean(axis=1)

    change, old_deviation = average_changed(new - old), average_changed(old - usual)
    was_abnormal = old_deviation > 2 * usual_deviation * average_changed(is_changed)
    change[was_abnormal & (2 * average_changed(new - usual) < old_deviation)] = 0
    scale = divide_or_nan(average_changed(new), average_changed(old))
    is_rescaled = (scale > LARGE_SCALE_FACTOR) | (scale < 1 / LARGE_SCALE_FACTOR)
    is_large = (change > LARGE_CHANGE * level) & (is_rescaled | (change > 2 * usual_deviation))
    is_moderate = change > MODERATE_CHANGE * level
    is_implausible = is_moderate if is_moderate.sum() >= MIN_MODERATE_DAY_COUNT else is_large
    if not is_implausible.any():
        return None
    day = int((change * is_implausible).argmax())
    slots = np.flatnonzero(is_changed[day])
    slot = slots[np.argsort(np.abs(new - old)[day, slots])[len(slots) // 2]]
    time = clock.get_interval_start(int(intervals[day, slot]))
    return ImplausibleReplacement(int(is_implausible.sum()), time, old[day, slot], new[day, slot])


def drop_placeholder_zeros(stored: RawSeries, new: RawSeries) -> RawSeries:
    """Return `new` with NaN for the unfilled cells of a template that would replace readings.

    Those are the zeros from some time of day up to the last midnight of a table. They are
    corrections instead if the table has nothing else, if they cover only the evening, if they
    replace a constant estimate, or at a time of day at which the load is usually zero.
    """
    indices = np.flatnonzero(np.isfinite(new.values))
    zero_count = int(np.logical_and.accumulate(new.values[indices][::-1] == 0).sum())
    if not zero_count:
        return new
    times = new.clock.get_interval_start(new.first_interval + indices)
    (end,) = new.clock.to_local_seconds(times[-1:] + new.clock.step)
    is_only_outage = zero_count == len(indices)
    indices, intervals = indices[-zero_count:], stored.clock.find_interval(times[-zero_count:])
    is_replacement = np.abs(get_load_at(stored, intervals)) > 0
    indices, intervals = indices[is_replacement], intervals[is_replacement]
    if end % DAY != 0 or is_only_outage or not len(indices):
        return new
    duration = times[-1] + new.clock.step - stored.clock.get_interval_start(int(intervals[0]))
    is_estimate = len(indices) > 1 and np.ptp(get_load_at(stored, intervals)) == 0
    if duration <= MIN_PLACEHOLDER_SECONDS or is_estimate:
        return new
    lags = stored.clock.slots * np.arange(1, REFERENCE_DAYS + 1)
    earlier_load = get_load_at(stored, intervals[:, None] - lags)
    is_usually_zero = 2 * (earlier_load == 0).sum(axis=1) > np.isfinite(earlier_load).sum(axis=1)
    values = new.values.copy()
    values[indices[~is_usually_zero]] = np.nan
    return replace(new, values=values)
