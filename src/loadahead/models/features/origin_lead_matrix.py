"""One lead segment of a forecast, aligned with the same segment from every earlier day."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock

import numpy as np
import pandas as pd

from loadahead.arrays import Bools, Floats, Ints
from loadahead.data.time_grid import HOUR
from loadahead.models.features.day_types import DayTypeAverager
from loadahead.models.features.lead_segments import LeadSegment
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.features.unlisted_holidays import detect_unlisted_holidays

# Days of out-of-sample predictions before a fit, for ensemble weights and quantile calibration.
RESIDUAL_HISTORY_DAYS = 365
# At longer leads the error is in the level rather than the shape, so blocks can be wider.
SHORT_HORIZON_DAYS = 2
LONG_HORIZON_BLOCK_HOURS = 2
# Long enough to average out the weather. Features give the difference from the shorter half-lives.
PROFILE_HALF_LIFE_DAYS = 25
RECENT_HALF_LIVES_DAYS = (2, 6)
# A shorter segment does not show whether its day was a workday.
MIN_HOLIDAY_DETECTION_HOURS = 8
# The amplitudes of the time-of-day harmonics. The higher orders matter less.
HARMONIC_AMPLITUDES = (1, 1, 0.5, 0.5, 0.5, 0.5)


@dataclass(frozen=True, eq=False)
class OriginLeadMatrix:
    """The load of `segment` from one origin per day, through the local day `last_day`.

    Row `r` has its origin on `days[r]`. Its features may use any load before that origin, which
    includes all targets of the rows up to `r - target_lag_days`. Leads are grouped into *blocks*:
    clock hours, subdivided just after the origin. Loads are on the scale of `series`.
    """

    series: ScaledSeries
    segment: LeadSegment
    last_day: int
    _shared_arrays: dict[Hashable, Floats] = field(default_factory=dict, init=False)
    _lock: Lock = field(default_factory=Lock, init=False)

    def compute_once(self, key: Hashable, compute: Callable[[], Floats]) -> Floats:
        """Return `compute()`, or its result for the same `key` in any thread. Do not modify it."""
        with self._lock:
            if key not in self._shared_arrays:
                self._shared_arrays[key] = compute()
            return self._shared_arrays[key]

    @property
    def target_lag_days(self) -> int:
        """The number of rows back to the latest row whose targets are all known."""
        return -(-self.segment.stop // self.series.slots)

    @property
    def weekly_lag_days(self) -> int:
        """`target_lag_days` rounded up to whole weeks, so that the weekday is the same."""
        return 7 * -(-self.target_lag_days // 7)

    @property
    def days_ahead(self) -> int:
        """The number of days from the origin's day to the target day."""
        return (self.segment.origin_slot + self.segment.start) // self.series.slots

    @cached_property
    def days(self) -> Ints:
        """The local day of each origin, from early enough to have the first day as a target."""
        first_day = self.series.first_slot // self.series.slots
        return np.arange(first_day - self.target_lag_days, self.last_day + 1)

    @cached_property
    def origins(self) -> Ints:
        """The local slot index of each row's origin."""
        return self.days * self.series.slots + self.segment.origin_slot

    @cached_property
    def issue_times(self) -> Ints:
        """Each row's issue time, in epoch seconds."""
        return (
            self.series.to_epoch_seconds(self.origins - 1)
            + self.series.step
            + self.segment.latency_seconds
        )

    @property
    def leads(self) -> Ints:
        """The segment's leads, in slots."""
        return np.arange(self.segment.start, self.segment.stop)

    @cached_property
    def block_edges(self) -> Ints:
        """The first lead of each block, then the end of the last block; shape (blocks + 1,)."""
        leads, slots_per_hour = self.leads, self.series.slots_per_hour
        block_hours = LONG_HORIZON_BLOCK_HOURS if self.target_lag_days > SHORT_HORIZON_DAYS else 1
        slots_of_day = (leads + self.segment.origin_slot) % self.series.slots
        is_aligned = slots_of_day % (slots_per_hour * block_hours) == 0
        is_early_power_of_two = (leads < slots_per_hour) & (leads & (leads - 1) == 0)
        starts_block = is_aligned | is_early_power_of_two | (leads == leads[0])
        return np.append(leads[starts_block], leads[-1] + 1)

    @property
    def lead_hours(self) -> Floats:
        """The hours from the origin to each block's midpoint."""
        return (self.block_edges[1:] + self.block_edges[:-1]) / 2 * self.series.step / HOUR

    @property
    def block_angles(self) -> Floats:
        """The time of day of each block's midpoint, in radians."""
        midpoints = self.segment.origin_slot + (self.block_edges[1:] + self.block_edges[:-1]) / 2
        return 2 * np.pi * midpoints / self.series.slots

    @property
    def time_of_day_harmonics(self) -> list[Floats]:
        """The sine and cosine of each daily harmonic, each of shape (blocks,)."""
        return [
            amplitude * function(order * self.block_angles)
            for order, amplitude in enumerate(HARMONIC_AMPLITUDES, 1)
            for function in (np.sin, np.cos)
        ]

    @cached_property
    def loads(self) -> Floats:
        """The actual load, (rows, leads)."""
        return self.series.get_values(self.origins[:, None] + self.leads)

    @cached_property
    def block_loads(self) -> Floats:
        """The mean actual load of each block, (rows, blocks)."""
        edges = self.origins[:, None] + self.block_edges
        return self.series.compute_means(edges[:, :-1], edges[:, 1:])

    @cached_property
    def seasonal_loads(self) -> Floats:
        """The seasonal profile: the day type mean of `block_loads`, (rows, blocks)."""
        return self.day_type_averager(self.block_loads)

    @cached_property
    def has_recent_load(self) -> Bools:
        """Whether each row has a reading in the hour before its origin."""
        return np.isfinite(
            self.series.compute_means(self.origins - self.series.slots_per_hour, self.origins)
        )

    @cached_property
    def is_usable_row(self) -> Bools:
        """Whether each row has recent load, and a seasonal profile for each of its targets."""
        lacks_profile = np.isfinite(self.block_loads) & np.isnan(self.seasonal_loads)
        return self.has_recent_load & (lacks_profile.sum(axis=1) == 0)

    @cached_property
    def is_training_row(self) -> Bools:
        """Whether each row is usable and ends by the fit, so that fitted parameters may use it."""
        return self.is_usable_row & (self.origins + self.segment.stop <= self.series.fitted_slot)

    @cached_property
    def first_predicted_row(self) -> int:
        """The index of the first row to predict. Earlier rows are used only for training."""
        fit_day = self.series.fitted_slot // self.series.slots
        first_predicted_day = fit_day - RESIDUAL_HISTORY_DAYS - self.target_lag_days
        return max(first_predicted_day - int(self.days[0]), 0)

    @cached_property
    def calendar(self) -> pd.DataFrame:
        """The calendar of each row's target day."""
        return self.series.get_calendar(self.days + self.days_ahead)

    @cached_property
    def origin_calendar(self) -> pd.DataFrame:
        """The calendar of the day of each row's last reading."""
        return self.series.get_calendar((self.origins - 1) // self.series.slots)

    @cached_property
    def day_type_averager(self) -> DayTypeAverager:
        """Averages over the known rows whose target day is of a similar type."""
        return self._build_target_day_averager(PROFILE_HALF_LIFE_DAYS)

    @cached_property
    def recent_day_type_averagers(self) -> list[DayTypeAverager]:
        """Like `day_type_averager`, for each of `RECENT_HALF_LIVES_DAYS`."""
        return [self._build_target_day_averager(days) for days in RECENT_HALF_LIVES_DAYS]

    @cached_property
    def origin_day_type_averager(self) -> DayTypeAverager:
        """Averages values from just before the origin, by the day type of the last reading."""
        return DayTypeAverager.from_calendar(
            self.origin_calendar, self.has_recent_load, 1, PROFILE_HALF_LIFE_DAYS
        )

    def _build_target_day_averager(self, half_life_days: int) -> DayTypeAverager:
        return DayTypeAverager.from_calendar(
            self.calendar, self._is_representative_row, self.target_lag_days, half_life_days
        )

    @cached_property
    def _is_representative_row(self) -> Bools:
        """Whether each row represents its day type: it has load, and is no unlisted holiday."""
        has_load = np.isfinite(self.block_loads).sum(axis=1) > 0
        if len(self.leads) < MIN_HOLIDAY_DETECTION_HOURS * self.series.slots_per_hour:
            return has_load
        return has_load & ~detect_unlisted_holidays(
            self.calendar, self.block_loads, self.target_lag_days
        )
