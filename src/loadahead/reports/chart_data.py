"""Conversion of columns to the JSON values of a Plotly figure.

Plotly has no time zones, so timestamps are written in local time. When daylight saving time ends,
the two occurrences of the repeated hour are each compressed into half of that hour, so that the
time axis stays monotonic.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from loadahead.reports.formatting import count_decimals

type Column = pd.Series | pd.Index | np.ndarray | Sequence[Any]

SIGNIFICANT_DIGITS = 7


def to_json_values(column: Column) -> list[Any]:
    """Convert `column` to a list for JSON, which is nested if `column` is a matrix.

    Timestamps become ISO 8601 strings in local time. Floats are rounded to `SIGNIFICANT_DIGITS` of
    their median magnitude, and become None if they are not finite.
    """
    if isinstance(column, pd.Series | pd.Index) and column.dtype.kind == "M":
        local_times = _to_monotonic_local_times(pd.DatetimeIndex(column))
        return np.datetime_as_string(local_times, "s").tolist()
    values = np.asarray(column)
    if values.dtype.kind != "f":
        return values.tolist()
    is_finite = np.isfinite(values)
    magnitude = float(np.median(np.abs(values[is_finite]))) if is_finite.any() else 1
    json_values = values.round(count_decimals(magnitude, SIGNIFICANT_DIGITS)).astype(object)
    json_values[~is_finite] = None
    return json_values.tolist()


def to_times_of_day(hours: Column) -> list[Any]:
    """Convert `hours` since midnight to times on an arbitrary date, for a time-of-day axis."""
    offsets = pd.to_timedelta(np.asarray(hours, float), "h").round("s")
    return to_json_values(pd.Timestamp("2000-01-01") + offsets)


def label_ambiguous_times(x_values: pd.Index) -> list[str]:
    """Return a hover label for each of `x_values`, or an empty list if none is in a repeated hour.

    A point in a repeated hour is labeled with its true time and UTC offset. Other labels are empty.
    """
    if not isinstance(x_values, pd.DatetimeIndex):
        return []
    if not len(indices := _find_ambiguous_indices(x_values)):
        return []
    labels = np.full(len(x_values), "", object)
    labels[indices] = x_values[indices].strftime("%H:%M UTC%z")
    return labels.tolist()


def _to_monotonic_local_times(times: pd.DatetimeIndex) -> np.ndarray:
    """Return timezone-naive local times, with both folds of a repeated hour compressed into it."""
    local_times = times.tz_localize(None)
    if not len(indices := _find_ambiguous_indices(times)):
        return local_times.to_numpy()
    ambiguous_times = local_times[indices]
    first_fold, second_fold = (
        ambiguous_times.tz_localize(times.tz, np.full(len(indices), is_dst))
        for is_dst in (True, False)
    )
    hour_start = ambiguous_times.floor((second_fold - first_fold)[0])
    elapsed = ambiguous_times - hour_start + (times[indices] - first_fold)
    monotonic_times = local_times.to_numpy().copy()
    monotonic_times[indices] = hour_start + elapsed / 2
    return monotonic_times


def _find_ambiguous_indices(times: pd.DatetimeIndex) -> np.ndarray:
    """Return the indices of the `times` whose local time occurs twice in their time zone."""
    relocalized_times = times.tz_localize(None).tz_localize(times.tz, "NaT")
    return np.flatnonzero(relocalized_times.isna())
