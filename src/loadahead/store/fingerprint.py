"""Detection of changes to the data behind a stored fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

import numpy as np

from loadahead.arrays import Floats, compute_nanmean
from loadahead.data.covariates import CovariateVintages
from loadahead.data.history import History

# Estimates of readings and weather are routinely revised for this many days.
RECENT_DAY_COUNT = 14
# A revision of recent data is small if, on each day, its mean absolute change is within the larger
# of these fractions of the recent values' standard deviation and mean absolute value,
MAX_CHANGE_PER_DEVIATION, MAX_CHANGE_PER_MEAN = 0.5, 0.05
# and it fills at most this many days' worth of gaps.
MAX_FILLED_DAYS = 2


@dataclass(frozen=True, eq=False)
class DataFingerprint:
    """A summary of a series' uncleaned data as of one issue time.

    Attributes:
        issue_time: The time as of which it was computed, in epoch seconds.
        recent_values: The load and then each covariate's observations in the last
            `RECENT_DAY_COUNT` days, with shape (1 + covariates, days, slots). NaN where absent.
        past_hash: The hash of the data before those days, and of the calendar.
        full_hash: The hash of all data known at `issue_time`, including weather forecasts.
    """

    issue_time: int
    recent_values: Floats
    past_hash: str
    full_hash: str

    @classmethod
    def from_history(cls, history: History, issue_time: int) -> Self:
        """Compute the fingerprint of `history` as of `issue_time`."""
        return cls(
            issue_time,
            _get_recent_values(history, issue_time),
            _hash_past_data(history, issue_time),
            _hash_data_as_of(history, issue_time),
        )

    def matches_past_data(self, history: History, allow_small_revisions: bool) -> bool:
        """Return whether the data before `issue_time` is unchanged in `history`, or nearly so.

        Up to `MAX_FILLED_DAYS` of values that follow the fingerprint's last ones are no change.
        """
        if self.past_hash != _hash_past_data(history, self.issue_time):
            return False
        before, after = self.recent_values, _get_recent_values(history, self.issue_time)
        if (np.isfinite(before) & np.isnan(after)).any():
            return False
        flat_before, flat_after = (values.reshape(len(before), -1) for values in (before, after))
        has_later_value = np.logical_or.accumulate(np.isfinite(flat_before)[:, ::-1], 1)[:, ::-1]
        is_filled = np.isnan(flat_before) & np.isfinite(flat_after)
        values_per_day = np.isfinite(after).sum(axis=2).max(axis=1, initial=1)
        if (is_filled.sum(axis=1) > MAX_FILLED_DAYS * values_per_day).any():
            return False
        daily_changes = np.nansum(np.abs(after - before), axis=2) / values_per_day[:, None]
        if not allow_small_revisions:
            return not (daily_changes.any() or (is_filled & has_later_value).any())
        deviations = flat_before - compute_nanmean(flat_before, 1)[:, None]
        tolerances = np.maximum(
            MAX_CHANGE_PER_DEVIATION * np.sqrt(compute_nanmean(deviations**2, 1)),
            MAX_CHANGE_PER_MEAN * compute_nanmean(np.abs(flat_before), 1),
        )
        return not (daily_changes > tolerances[:, None]).any()

    def matches_all_data(self, history: History) -> bool:
        """Return whether all data known at `issue_time` is unchanged in `history`."""
        return self.full_hash == _hash_data_as_of(history, self.issue_time)


def _find_stop_interval(history: History, issue_time: int) -> int:
    """Return the first interval whose reading cannot be known at `issue_time`."""
    return history.clock.find_interval(history.get_load_cutoff(issue_time))


def _get_recent_values(history: History, issue_time: int) -> Floats:
    clock, stop_interval = history.clock, _find_stop_interval(history, issue_time)
    intervals = np.arange(stop_interval - RECENT_DAY_COUNT * clock.slots, stop_interval)
    values = np.full((1 + len(history.covariates), len(intervals)), np.nan)
    values[0] = history.get_load(intervals)
    for row, covariate in zip(values[1:], history.covariates, strict=True):
        observed = covariate.observed
        indices = clock.find_interval(observed.start) - intervals[0]
        is_recent = (indices >= 0) & (indices < len(intervals)) & (observed.end <= issue_time)
        row[indices[is_recent]] = observed.value[is_recent]
    return values.reshape(len(values), RECENT_DAY_COUNT, clock.slots)


def _hash_past_data(history: History, issue_time: int) -> str:
    clock = history.clock
    stop_interval = _find_stop_interval(history, issue_time) - RECENT_DAY_COUNT * clock.slots
    past_vintages = [
        vintages.select_rows(vintages.start < clock.get_interval_start(stop_interval))
        for covariate in history.covariates
        for vintages in (covariate.observed, covariate.forecast)
    ]
    return _hash_data(history, issue_time, stop_interval, past_vintages)


def _hash_data_as_of(history: History, issue_time: int) -> str:
    vintages_as_of = [
        vintages.slice_as_of(issue_time)
        for covariate in history.covariates
        for vintages in (covariate.observed, covariate.forecast)
    ]
    return _hash_data(history, issue_time, _find_stop_interval(history, issue_time), vintages_as_of)


def _hash_data(
    history: History,
    issue_time: int,
    stop_interval: int,
    covariate_vintages: Sequence[CovariateVintages],
) -> str:
    """Hash the grid, the calendar to `issue_time`, the load to `stop_interval` and the vintages."""
    clock = history.clock
    load = history.values[: max(stop_interval - history.first_interval, 0)]
    reading_indices = np.flatnonzero(np.isfinite(load))
    first_time = clock.get_interval_start(history.first_interval)
    first_date, last_date = clock.to_timestamps(np.array([first_time, issue_time])).date
    days = history.calendar.get_day_table(first_date, last_date)
    covariate_keys = [(covariate.name, covariate.is_past_only) for covariate in history.covariates]
    identity = clock, first_time, history.calendar, covariate_keys, days["name"].tolist()
    hasher = sha256(repr(identity).encode())
    arrays = [reading_indices, load[reading_indices], days["workday"].to_numpy()]
    for vintages in covariate_vintages:
        arrays += [vintages.start, vintages.known_at, vintages.value]
    for array in arrays:
        hasher.update(array.tobytes())
    return hasher.hexdigest()[:32]
