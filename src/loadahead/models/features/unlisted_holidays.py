"""Detection of workdays with the load of a day off.

Typical causes are a local holiday, a strike, or a history with no holiday calendar.
"""

import numpy as np
import pandas as pd

from loadahead.algorithms.moving_averages import compute_ewm_mean, compute_rolling_mean
from loadahead.arrays import Bools, Floats, compute_nanmean, shift_rows
from loadahead.models.features.day_types import SUNDAY, WORKDAY, DayTypeAverager, get_day_types

WORKDAY_HALF_LIFE_DAYS, SUNDAY_HALF_LIFE_DAYS, DISTANCE_HALF_LIFE_DAYS = 10, 20, 60
# Weather affects a day's level more than its shape, so distances ignore this fraction of the level.
IGNORED_LEVEL_FRACTION = 0.7
# A day must be nearer the Sunday profile by this many mean distances, added in quadrature.
DETECTION_THRESHOLD = 3
# Detections on more than this fraction of the previous week are a regime change, as in a lockdown.
MAX_WEEKLY_FRACTION = 0.4


def detect_unlisted_holidays(calendar: pd.DataFrame, loads: Floats, lag_days: int) -> Bools:
    """Return whether each day is a workday whose load is clearly nearer the Sunday profile.

    The result for a day depends only on that day and earlier ones.

    Args:
        calendar: One row for each of the consecutive days.
        loads: The scaled load, (days, blocks).
        lag_days: The profiles for a day use only days at least this much earlier.
    """
    day_types, has_load = get_day_types(calendar), np.isfinite(loads).sum(axis=1) > 0
    averager = DayTypeAverager.from_calendar(calendar, has_load, lag_days, WORKDAY_HALF_LIFE_DAYS)
    workday_profile = averager(loads)
    # Holidays count as Sundays.
    sunday_loads = np.where((day_types >= SUNDAY)[:, None], loads, np.nan)
    sunday_profile = shift_rows(
        compute_ewm_mean(sunday_loads, SUNDAY_HALF_LIFE_DAYS, workday_profile, 1e-6), lag_days
    )

    def compute_rms_distance(profile: Floats) -> Floats:
        differences = loads - profile
        ignored_level = IGNORED_LEVEL_FRACTION * compute_nanmean(differences, 1)[:, None]
        return np.sqrt(compute_nanmean((differences - ignored_level) ** 2, 1))

    workday_distance = compute_rms_distance(workday_profile)
    sunday_distance = compute_rms_distance(sunday_profile)
    previous_distance = shift_rows(np.fmin(workday_distance, sunday_distance), 1)
    mean_distance = compute_ewm_mean(
        previous_distance, DISTANCE_HALF_LIFE_DAYS, workday_distance, 1e-6
    )
    threshold = np.hypot(sunday_distance, DETECTION_THRESHOLD * mean_distance + 1e-6)
    is_detected = (day_types == WORKDAY) & (workday_distance > threshold)
    is_regime_change = compute_rolling_mean(is_detected.astype(float), 7, 1) > MAX_WEEKLY_FRACTION
    return is_detected & ~is_regime_change
