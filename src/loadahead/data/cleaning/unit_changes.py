"""Detection of unit changes: persistent level shifts by a factor of about 1,000."""

from typing import NamedTuple

import numpy as np

from loadahead.arrays import Floats

LOG_UNIT_FACTOR = np.log(1000)
# The largest change in log level from one day to the next, apart from the unit factor.
MAX_DAILY_LOG_CHANGE = np.log(2.5)
# The noise of a disconnected meter can also be a thousandth of the load, but it is much rougher.
# Roughness is the median absolute change in log load, and must be similar before and after.
MAX_ROUGHNESS_RATIO, ROUGHNESS_TOLERANCE = 3, 0.05


class UnitChange(NamedTuple):
    """A change of the load's unit, such as from MW to kW.

    Attributes:
        reading_index: The index of the first reading in the new unit.
        factor: The multiplier that converts earlier readings to the new unit.
        detected_at: The interval count at which one day of readings had confirmed the change.
    """

    reading_index: int
    factor: float
    detected_at: int


def detect_unit_changes(values: Floats, slots_per_day: int) -> list[UnitChange]:
    """Find the unit changes in `values` by comparing the days before and after each large step."""
    indices = np.flatnonzero(np.abs(values) > 0)
    log_loads = np.log(np.abs(values[indices]))
    candidates = np.flatnonzero(np.abs(np.diff(log_loads)) > LOG_UNIT_FACTOR / 2) + 1
    changes, min_start = [], slots_per_day // 4
    for start in candidates.tolist():
        if not min_start <= start <= len(log_loads) - slots_per_day:
            continue
        stop = start + slots_per_day
        before, after = log_loads[max(start - slots_per_day, 0) : start], log_loads[start:stop]
        log_shift = np.median(after) - np.median(before)
        if abs(abs(log_shift) - LOG_UNIT_FACTOR) > MAX_DAILY_LOG_CHANGE:
            continue
        is_in_new_unit = np.abs(after - np.median(after)) < LOG_UNIT_FACTOR / 2
        roughness = [np.median(np.abs(np.diff(day))) for day in (before, after)]
        max_roughness = MAX_ROUGHNESS_RATIO * min(roughness) + ROUGHNESS_TOLERANCE
        if is_in_new_unit[0] and is_in_new_unit.mean() > 0.9 and max(roughness) < max_roughness:
            factor, detected_at = 1000 ** np.sign(log_shift), int(indices[stop - 1]) + 1
            changes.append(UnitChange(int(indices[start]), factor, detected_at))
            min_start = stop
    return changes


def convert_to_latest_unit(values: Floats, changes: list[UnitChange]) -> Floats:
    """Return a copy of `values` with all readings in the unit that follows the last change."""
    values = values.copy()
    for change in changes:
        values[: change.reading_index] *= change.factor
    return values
