"""Detection of meters that stop measuring: they drop to about zero, or repeat their last value."""

import numpy as np

from loadahead.arrays import Bools, Floats, Ints, concatenate_ranges, find_first_outside, find_runs
from loadahead.data.cleaning.fault_flags import DROPOUT, STUCK, FaultFlags, concatenate_flags
from loadahead.data.cleaning.rolling_statistics import RollingStatistics

# Fractions of the series' level: the noise of a disconnected meter, and the bound on a low load.
NOISE_FLOOR_FRACTION, LOW_LOAD_FRACTION = 0.02, 0.15
# Low load is normal for a series if it fills this fraction of four weeks, in this many runs.
MIN_LOW_TIME_FRACTION, MIN_LOW_RUN_COUNT = 0.06, 3
# A load that can pass through zero must stay near it this long to be a drop-out.
MIN_NEAR_ZERO_HOURS = 3
# With this floor on the probability of a repeat, a stuck meter needs three or more equal readings.
MIN_REPEAT_PROBABILITY = 0.002
# A run of repeats is flagged once its probability is below this, and it has lasted long enough.
MAX_STUCK_RUN_PROBABILITY = 1e-5
MIN_STUCK_HOURS = 1
# The probability of a repeat is estimated from these days, and within these hours of the same time.
REPEAT_WINDOW_DAYS, REPEAT_WINDOW_HOURS = 14, 2
# A change up to this fraction of the 90th-percentile change is a repeat: noise in the last digit.
REPEAT_TOLERANCE_FRACTION = 5e-4


def detect_dropouts(statistics: RollingStatistics) -> FaultFlags:
    """Flag sudden drops to about zero, for as long as they last, unless low load is normal.

    If the first day of a drop looks like a small real load, its flags expire after that day. A
    drop that may be a zero crossing is flagged only once it has lasted too long to be one.
    Until then, `detect_jumps` flags it if its step is abnormal for the series.
    """
    magnitudes, level = np.abs(statistics.values), statistics.level
    slots_per_day, indices = statistics.slots_per_day, statistics.reading_indices
    is_low = magnitudes < LOW_LOAD_FRACTION * level
    starts_low_run = is_low & ~np.append(False, is_low[:-1])
    window_sizes = np.clip(np.arange(len(is_low)), 7 * slots_per_day, 28 * slots_per_day)
    low_run_counts = statistics.compute_mean(starts_low_run, 28) * window_sizes
    is_often_low = (statistics.compute_mean(is_low, 28) > MIN_LOW_TIME_FRACTION) & (
        low_run_counts.round() >= MIN_LOW_RUN_COUNT
    )
    profile = statistics.compute_slot_quantile(magnitudes, 7, 0.5)
    starts_dropout = (
        starts_low_run
        & (magnitudes <= NOISE_FLOOR_FRACTION * level)
        & (profile > LOW_LOAD_FRACTION * level)
        & ~is_often_low
        & ~statistics.is_weekly_pattern(is_low)
    )
    # Only an exact zero in a load that was never negative in four weeks cannot be a zero crossing.
    may_be_crossing = (magnitudes > 0) | (statistics.compute_mean(statistics.values < 0, 28) > 0)
    flags, stop = [], 0
    for start in np.flatnonzero(starts_dropout).tolist():
        if start < stop:
            continue
        # The level is fixed at the start, so that a long outage cannot lower its threshold.
        stop = find_first_outside(magnitudes, start, 0, 2 * NOISE_FLOOR_FRACTION * level[start])
        detection_row = start
        if may_be_crossing[start]:
            is_exact_zero = not magnitudes[start : start + 2].any()
            detection_row += 1 if is_exact_zero else MIN_NEAR_ZERO_HOURS * slots_per_day // 24
        if detection_row >= stop:
            continue
        detected_at = int(indices[detection_row]) + 1
        first_day = slice(start, start + slots_per_day)
        if stop >= first_day.stop and _is_real_load(statistics.values[first_day]):
            expiry = int(indices[first_day][-1]) + 1
            flags.append(FaultFlags.from_readings(indices[first_day], DROPOUT, detected_at, expiry))
        else:
            flags.append(FaultFlags.from_readings(indices[start:stop], DROPOUT, detected_at))
    return concatenate_flags(flags)


def _is_real_load(day_values: Floats) -> bool:
    """Return whether one day of near-zero readings is a small load rather than meter noise.

    A load has one sign and an intraday profile. The steps of noise exceed its standard deviation.
    """
    has_one_sign = np.ptp(np.sign(day_values)) == 0
    return bool(has_one_sign and np.abs(np.diff(day_values)).mean() < 0.6 * day_values.std())


def detect_stuck_values(statistics: RollingStatistics) -> FaultFlags:
    """Flag runs of one repeated value, from the time they become improbable for this series.

    A run of `n` unexpected repeats has the probability `p ** n`, where `p` is the fraction of
    repeats in the `REPEAT_WINDOW_DAYS` before it, overall or at that time of day.
    """
    changes = np.abs(np.diff(statistics.values, prepend=statistics.values[0]))
    tolerance = REPEAT_TOLERANCE_FRACTION * statistics.compute_quantile(changes, 28, 0.9)
    is_repeat: Bools = changes <= tolerance
    is_repeat[0] = False
    starts, stops = find_runs(is_repeat)
    all_starts = starts
    min_length = max(MIN_STUCK_HOURS * statistics.slots_per_day // 24, 2)
    is_long = stops - starts >= min_length
    starts, stops = starts[is_long], stops[is_long]
    if not len(starts):
        return concatenate_flags([])
    rows, run_ids = concatenate_ranges(starts, stops)
    offsets_in_run = rows - starts[run_ids]

    # Some repeats are expected: street lights are flat every night, and a factory every weekend.
    # Only the first day of a run counts toward the daily pattern.
    daily_repeats = is_repeat.astype(float)
    daily_repeats[rows[offsets_in_run >= statistics.slots_per_day]] = 0
    is_daily_pattern = statistics.compute_slot_quantile(daily_repeats, 7, 0.7) > 0
    is_expected = is_daily_pattern | statistics.is_weekly_pattern(is_repeat)

    # The surprisal is the negative log probability, accumulated from the start of each run.
    repeat_rates = np.maximum(
        statistics.compute_mean(is_repeat, REPEAT_WINDOW_DAYS)[starts],
        _compute_time_of_day_rates(statistics, all_starts, starts),
    )
    probabilities: Floats = np.maximum(repeat_rates, MIN_REPEAT_PROBABILITY)[run_ids]
    surprisal = np.cumsum(np.where(is_expected[rows], 0, -np.log(probabilities)))
    surprisal -= np.append(0, surprisal)[np.searchsorted(run_ids, run_ids)]
    is_conclusive = (surprisal > -np.log(MAX_STUCK_RUN_PROBABILITY)) & (
        offsets_in_run + 1 >= min_length
    )

    # A whole run is flagged when its first conclusive reading arrives. 0 marks the other runs.
    stuck_run_ids, first_conclusive = np.unique(run_ids[is_conclusive], return_index=True)
    detected_at = np.zeros(len(starts), np.int64)
    indices = statistics.reading_indices
    detected_at[stuck_run_ids] = indices[rows[is_conclusive][first_conclusive]] + 1
    is_stuck = detected_at[run_ids] > 0
    return FaultFlags.from_readings(indices[rows[is_stuck]], STUCK, detected_at[run_ids][is_stuck])


def _compute_time_of_day_rates(
    statistics: RollingStatistics, event_rows: Ints, rows: Ints
) -> Floats:
    """Return the fraction of earlier rows in `event_rows`, near the time of day of each of `rows`.

    A solar feeder repeats values only at night, so its overall rate is too low for those hours.
    """
    indices, slots_per_day = statistics.reading_indices, statistics.slots_per_day
    centers = indices[rows, None] - slots_per_day * np.arange(1, REPEAT_WINDOW_DAYS + 1)
    radius = REPEAT_WINDOW_HOURS * slots_per_day // 24
    # Shape (2, rows, days): the half-open range of reading indices on each earlier day.
    bounds = np.array([centers - radius, centers + radius + 1])
    event_counts, row_counts = (
        np.ptp(np.searchsorted(candidates, bounds), axis=0).sum(axis=1)
        for candidates in (indices[event_rows], indices)
    )
    return event_counts / np.maximum(row_counts, 1)
