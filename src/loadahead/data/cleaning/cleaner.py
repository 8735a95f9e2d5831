"""Point-in-time cleaning: fault flags are computed once, and then queried as of any time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from loadahead.arrays import Floats, Ints
from loadahead.data.cleaning.fault_flags import (
    DROPOUT,
    FAULT_NAMES,
    NEVER,
    FaultFlags,
    concatenate_flags,
)
from loadahead.data.cleaning.flatlines import detect_dropouts, detect_stuck_values
from loadahead.data.cleaning.jumps import detect_jumps
from loadahead.data.cleaning.rolling_statistics import RollingStatistics
from loadahead.data.cleaning.unit_changes import (
    UnitChange,
    convert_to_latest_unit,
    detect_unit_changes,
)
from loadahead.data.cleaning.weather import CleanedCovariate, clean_covariate
from loadahead.data.covariates import Covariate
from loadahead.data.time_grid import TimeGrid
from loadahead.messages import Message

# The days of readings that initialize the rolling statistics. Every forecast requires more.
WARMUP_DAYS = 6
INVALID_WEATHER_FAULT = "impossible weather"


@dataclass(frozen=True, eq=False)
class PointInTimeCleaner:
    """Cleans one series as of any time, using only the readings that had arrived by then.

    Detection runs on first use. Every `as_of` and issue time is in epoch seconds.

    Attributes:
        grid: The time grid of the series.
        first_interval: The interval of `values[0]`.
        values: The raw load, with NaN in gaps.
        covariates: The covariates before cleaning.
    """

    grid: TimeGrid
    first_interval: int
    values: Floats
    covariates: tuple[Covariate, ...]

    def get_cleaned_load(self, as_of: int) -> Floats:
        """Return the read-only load up to `as_of`, in the latest unit, with NaN where flagged."""
        interval_count, flags = self._get_interval_count(as_of), self._flags
        values = convert_to_latest_unit(self.values[:interval_count], self.get_unit_changes(as_of))
        values[flags.reading_indices[flags.is_active_at(interval_count)]] = np.nan
        values.flags.writeable = False
        return values

    def get_faults(self, as_of: int) -> pd.Series:
        """Return the fault name of each reading that is flagged at `as_of`, indexed by interval."""
        flags = self._flags
        is_active = flags.is_active_at(self._get_interval_count(as_of))
        intervals, first_flag_indices = np.unique(
            flags.reading_indices[is_active] + self.first_interval, return_index=True
        )
        fault_codes = flags.fault_codes[is_active][first_flag_indices]
        return pd.Series(np.array(FAULT_NAMES)[fault_codes], intervals, "str")

    def get_unit_changes(self, as_of: int) -> list[UnitChange]:
        """Return the unit changes that had been detected by `as_of`, in time order."""
        interval_count = self._get_interval_count(as_of)
        return [change for change in self._unit_changes if change.detected_at <= interval_count]

    def count_unit_changes(self, issue_times: Ints) -> Ints:
        """Count the unit changes that had been detected by each of `issue_times`."""
        detection_counts = [change.detected_at for change in self._unit_changes]
        return np.searchsorted(detection_counts, self._get_interval_counts(issue_times), "right")

    def get_level_shifts(self, as_of: int) -> Ints:
        """Return the first interval of each level shift that had been accepted by `as_of`.

        A level shift is a jump that was flagged for over half a day, and whose flags then expired
        for a reason other than a unit change.
        """
        flags, interval_count = self._flags, self._get_interval_count(as_of)
        detection_counts = [change.detected_at for change in self._unit_changes]
        flagged_indices = flags.reading_indices[flags.is_active_at(interval_count)]
        is_accepted = (
            (flags.active_until <= interval_count)
            & ~np.isin(flags.active_until, detection_counts)
            & (flags.active_until - flags.reading_indices > self.grid.slots // 2)
            & ~np.isin(flags.reading_indices, flagged_indices)
        )
        # The flags of one jump expire together.
        _, first_flag_indices = np.unique(flags.active_until[is_accepted], return_index=True)
        return self.first_interval + flags.reading_indices[is_accepted][first_flag_indices]

    def group_by_fault_flags(self, issue_times: Ints) -> Iterator[Ints]:
        """Partition the indices of ascending `issue_times` into groups that can be cleaned once.

        The cleaned load at any time in a group is a prefix of the cleaned load at its last time.
        """
        interval_counts = self._get_interval_counts(issue_times)
        unit_change_counts = self.count_unit_changes(issue_times)
        remaining = np.arange(len(issue_times))
        while len(remaining):
            has_same_unit = unit_change_counts[remaining] == unit_change_counts[remaining[-1]]
            is_in_group = self._flags.matches_last_count(interval_counts[remaining]) & has_same_unit
            yield remaining[is_in_group]
            remaining = remaining[~is_in_group]

    @cached_property
    def cleaned_covariates(self) -> tuple[Covariate, ...]:
        """The covariates without their invalid samples, each in a single unit."""
        return tuple(cleaned.covariate for cleaned in self._cleaned_weather)

    def build_fault_table(self, as_of: int) -> pd.DataFrame:
        """List the `time`, `column`, `value` and `fault` of each value flagged at `as_of`."""

        def build_rows(starts: Ints, column: str, values: Floats, fault: object) -> pd.DataFrame:
            times = self.grid.to_timestamps(starts)
            return pd.DataFrame({"time": times, "column": column, "value": values, "fault": fault})

        faults = self.get_faults(as_of)
        intervals = faults.index.to_numpy()
        loads = self.values[intervals - self.first_interval]
        tables = [build_rows(self.grid.get_interval_start(intervals), "load", loads, faults.array)]
        for cleaned in self._cleaned_weather:
            samples, name = cleaned.get_excluded_samples(as_of), cleaned.covariate.name
            tables.append(build_rows(samples.start, name, samples.value, INVALID_WEATHER_FAULT))
        return pd.concat(tables, ignore_index=True)

    def get_weather_warnings(self, as_of: int) -> list[Message]:
        """Warn of the weather that had been converted to another unit by `as_of`."""
        return [
            warning
            for cleaned in self._cleaned_weather
            for warning in cleaned.get_conversion_warnings(as_of, self.grid)
        ]

    @cached_property
    def _cleaned_weather(self) -> list[CleanedCovariate]:
        return list(map(clean_covariate, self.covariates))

    def _get_interval_count(self, as_of: int) -> int:
        return int(self._get_interval_counts(np.array(as_of)))

    def _get_interval_counts(self, epoch_seconds: Ints) -> Ints:
        """Return the number of the series' intervals that had ended by each time."""
        return np.clip(
            self.grid.find_interval(epoch_seconds) - self.first_interval, 0, len(self.values)
        )

    @cached_property
    def _unit_changes(self) -> list[UnitChange]:
        return detect_unit_changes(self.values, self.grid.slots)

    @cached_property
    def _flags(self) -> FaultFlags:
        """All load flags. After each unit change, the past is evaluated again in the new unit."""
        boundaries = [0, *(change.detected_at for change in self._unit_changes), NEVER]
        flags = []
        for change_count, (start_count, stop_count) in enumerate(pairwise(boundaries)):
            changes = self._unit_changes[:change_count]
            values = convert_to_latest_unit(self.values[:stop_count], changes)
            flags.append(self._detect_faults(values).clip_to_period(start_count, stop_count))
        return concatenate_flags(flags)

    def _detect_faults(self, values: Floats) -> FaultFlags:
        """Run all load detectors on `values`, a prefix of the series in a single unit."""
        indices, slots_per_day = np.flatnonzero(np.isfinite(values)), self.grid.slots
        # Zeros before the first nonzero reading come from a meter that was not yet connected.
        first_nonzero = np.argmax(np.append(values[indices], 1) != 0)
        leading_zeros, indices = indices[:first_nonzero], indices[first_nonzero:]
        if len(indices) < WARMUP_DAYS * slots_per_day:
            return concatenate_flags([])
        warmup_end = int(indices[WARMUP_DAYS * slots_per_day - 1]) + 1
        local_slots = self.grid.to_local_slots(self.first_interval + indices)
        statistics = RollingStatistics(
            values[indices], indices, local_slots, slots_per_day, warmup_end
        )
        all_flags = []
        if len(leading_zeros) >= slots_per_day:
            all_flags.append(FaultFlags.from_readings(leading_zeros, DROPOUT))
        for detector in (detect_dropouts, detect_stuck_values, detect_jumps):
            flags = detector(statistics)
            all_flags.append(flags)
            # Only readings flagged on arrival are removed for the next detector. Removing those
            # flagged later would leak future information into it.
            removed_indices = flags.reading_indices[flags.active_from == flags.reading_indices + 1]
            keep_mask = ~np.isin(statistics.reading_indices, removed_indices)
            statistics = statistics.select_rows(keep_mask)
        return concatenate_flags(all_flags).clip_to_period(warmup_end, NEVER)
