"""Detection and differencing of a cumulative meter register."""

import numpy as np

from loadahead.arrays import Floats, find_runs, round_significant

# A load falls about as often as it rises. A register falls only when it is reset.
MIN_RISES_PER_FALL = 10
# An increase from zero is implausible above this multiple of the 95th percentile of the others.
MAX_INCREMENT_RATIO = 10
# An isolated increment above this multiple of the 99th percentile is a new meter or a bad reading.
MAX_JUMP_RATIO = 1000
# A load is off at up to this fraction of its maximum.
OFF_LOAD_FRACTION = 0.05
# The fractions of the time that an intermittent load is off, and at most repeats a value while on.
MIN_OFF_TIME_FRACTION, MAX_PLATEAU_FRACTION = 0.125, 0.1


def is_cumulative(values: Floats, intervals_per_day: int) -> bool:
    """Return whether `values` cover at least a day and rise like a meter register.

    A linear ramp is not a register, because real consumption varies between intervals.
    """
    positives = values[values > 0]
    if len(positives) >= intervals_per_day and (positives[1:] >= positives[:-1]).all():
        # Any zeros are dropouts, however many.
        values = positives
    is_rise, fall_count = values[1:] > values[:-1], int((values[1:] < values[:-1]).sum())
    rise_threshold = max(MIN_RISES_PER_FALL * fall_count, 0.1 * len(is_rise))
    if len(values) < intervals_per_day or is_rise.sum() <= rise_threshold:
        return False
    increments = np.diff(values)[is_rise]
    is_linear = np.allclose(increments, increments[0])
    return not is_linear and not _is_intermittent_load(values, intervals_per_day)


def _is_intermittent_load(values: Floats, intervals_per_day: int) -> bool:
    """Return whether `values` are a load that is off for hours of every day, such as at night.

    Such a load may rise all day and then fall once. So does a register that is reset daily, but if
    it is idle for hours, it also holds its total until the reset.
    """
    is_off = values <= OFF_LOAD_FRACTION * np.nanmax(values)
    starts, stops = find_runs(~is_off)
    is_plateau = (np.diff(values) == 0) & ~is_off[1:]
    return bool(
        is_off.mean() >= MIN_OFF_TIME_FRACTION
        and (stops - starts < intervals_per_day).all()
        and is_plateau.mean() < MAX_PLATEAU_FRACTION
    )


def mask_dropouts(totals: Floats) -> Floats:
    """Return `totals` with NaN for the readings at which the register reported a wrong, low value.

    A run of equal readings is a dropout if the register falls to it, and leaves it for its earlier
    level. A run of zeros is also one if it ends the data, or in an implausible increase. After a
    real reset, the register counts up gradually.
    """
    indices = np.flatnonzero(np.isfinite(totals))
    readings = np.maximum(totals[indices], 0) if (totals > 0).any() else totals[indices]
    firsts = np.flatnonzero(np.diff(readings, prepend=np.nan) != 0)
    levels, lengths = readings[firsts], np.diff(firsts, append=len(readings))
    before, after = np.append(np.nan, levels)[:-1], np.append(levels, np.nan)[1:]
    # The increase per interval with which each run ends.
    rates = (after - levels) / np.append(np.diff(indices), 1)[firsts + lengths - 1]
    ordinary_rates = rates[(levels != 0) & (rates > 0)]
    max_rate = MAX_INCREMENT_RATIO * np.quantile(ordinary_rates, 0.95) if len(ordinary_rates) else 0
    is_dropout = (levels < before) & (after >= before)
    is_dropout |= (levels == 0) & ((rates > max_rate) | (np.isnan(after) & (before > 0)))
    masked = totals.copy()
    masked[indices[is_dropout.repeat(lengths)]] = np.nan
    return masked


def compute_increments(totals: Floats) -> Floats:
    """Return the differences of consecutive `totals`, with NaN at a reset or a jump."""
    increments = round_significant(np.diff(totals), totals)
    if (is_rise := increments > 0).any():
        padded = np.pad(increments, 1)
        references = np.fmax(padded[:-2], padded[2:])
        references = np.fmax(references, np.quantile(increments[is_rise], 0.99, method="lower"))
        increments[increments > MAX_JUMP_RATIO * references] = np.nan
    return np.where(increments >= 0, increments, np.nan)
