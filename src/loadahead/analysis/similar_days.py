"""Past days to compare with a forecast day: the reference day, and the nearest neighbors."""

import numpy as np
import pandas as pd

from loadahead.analysis.daily_matrix import DailyMatrix
from loadahead.arrays import Floats, compute_nanmean
from loadahead.errors import InputError
from loadahead.messages import Message
from loadahead.models.features.covariate_statistics import DAYS_PER_YEAR, compute_load_correlation
from loadahead.models.features.day_types import DAY_TYPE_SIMILARITY, get_day_types
from loadahead.models.features.origin_lead_matrix import PROFILE_HALF_LIFE_DAYS
from loadahead.models.quantile_calibration import is_special_day

SIMILAR_DAY_COUNT = 3
# Terms of the distance between days. Weather that differs by one standard deviation all day adds 1.
OPPOSITE_SEASON_DISTANCE = 0.5
DISTANCE_PER_YEAR = 0.15
OTHER_WEEKDAY_DISTANCE = 0.03
SPECIAL_DAY_MISMATCH_DISTANCE = 0.5
# Added for each factor of e by which the day types' similarity is below 1.
DAY_TYPE_DISTANCE = 0.3


def find_reference_day(matrix: DailyMatrix, target_day: int) -> int:
    """Return the number of the complete day with the highest recency-weighted type similarity.

    That is the latest day of the same type as `target_day`, or of a similar type if the former is
    much older.
    """
    if not matrix.is_complete_day.any():
        raise InputError(Message("analysis.no_complete_day"))
    log_weights = (
        _compute_log_similarity(matrix, target_day)
        - (target_day - matrix.day_numbers) * np.log(2) / PROFILE_HALF_LIFE_DAYS
    )
    return int(matrix.day_numbers[np.where(matrix.is_complete_day, log_weights, -np.inf).argmax()])


def find_similar_days(matrix: DailyMatrix, target_day: int) -> pd.DataFrame:
    """Return the complete days nearest to `target_day` in type, weather, season and age.

    The result is sorted by distance, and has `date`, `kind`, `peak` and, if available, the mean
    `temperature`. The forecast does not enter the distance, so the days are an independent check.
    """
    distances = _compute_distances(matrix, target_day)
    rows = np.flatnonzero(matrix.is_complete_day)
    rows = rows[distances[rows].argsort(kind="stable")[:SIMILAR_DAY_COUNT]]
    columns = {
        "date": matrix.dates.date[rows],
        "kind": matrix.kinds.to_numpy()[rows],
        "peak": np.fmax.reduce(matrix.loads[rows], axis=1),
    }
    if matrix.temperature:
        temperatures = matrix.get_hourly_covariate(matrix.temperature)
        columns["temperature"] = compute_nanmean(temperatures[rows], 1)
    return pd.DataFrame(columns)


def _compute_distances(matrix: DailyMatrix, target_day: int) -> Floats:
    """Return each day's distance from `target_day`.

    Each covariate is weighted by its squared correlation with the load.
    """
    target_row, age_days = target_day - matrix.day_numbers[0], target_day - matrix.day_numbers
    is_special = is_special_day(matrix.calendar)
    distances = -DAY_TYPE_DISTANCE * _compute_log_similarity(matrix, target_day)
    distances += SPECIAL_DAY_MISMATCH_DISTANCE * (is_special != is_special[target_row])
    distances += (
        OPPOSITE_SEASON_DISTANCE * np.abs(np.sin(np.pi * age_days / DAYS_PER_YEAR))
        + DISTANCE_PER_YEAR * age_days / DAYS_PER_YEAR
    )
    distances += OTHER_WEEKDAY_DISTANCE * (age_days % 7 != 0)

    covariates = [
        matrix.get_hourly_covariate(covariate)
        for covariate in matrix.covariates
        if covariate.kind != "wind_direction"
    ]
    covariates = [values for values in covariates if np.isfinite(values[target_row]).any()]
    hourly_load = matrix.loads[:, :: matrix.series.slots_per_hour].ravel()
    weights = np.array(
        [
            compute_load_correlation(values.ravel(), hourly_load, 7 * values.shape[1]) ** 2 + 1e-9
            for values in covariates
        ]
    )
    for values, weight in zip(covariates, weights / weights.sum(), strict=True):
        rms_differences = np.sqrt(compute_nanmean((values - values[target_row]) ** 2, 1))
        distances += weight * np.nan_to_num(rms_differences / np.nanstd(values), nan=1)
    return distances


def _compute_log_similarity(matrix: DailyMatrix, target_day: int) -> Floats:
    """Return the log similarity of each day's type to that of `target_day`; 0 if they are equal."""
    day_types = get_day_types(matrix.calendar)
    target_type = day_types[target_day - matrix.day_numbers[0]]
    # The models forecast a holiday from Sundays, but a user also compares it with other holidays.
    similarity = np.where(day_types == target_type, 1, DAY_TYPE_SIMILARITY[target_type, day_types])
    return np.log(similarity)
