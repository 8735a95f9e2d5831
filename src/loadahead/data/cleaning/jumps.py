"""Detection of readings that leave the intraday profile in one step and return to it in one step.

Weather and holidays change the load over hours, so they cause no jumps. A jump is flagged on
arrival. Its flags expire if it decays gradually, or if it persists as a load transfer does.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from loadahead.arrays import Bools, Floats, divide_or_nan
from loadahead.data.cleaning.fault_flags import (
    DROPOUT,
    NEVER,
    SPIKE,
    SUMMED_HOURS,
    FaultFlags,
    concatenate_flags,
)
from loadahead.data.cleaning.rolling_statistics import RollingStatistics

# A jump must exceed this multiple of the 90th-percentile jump, and this fraction of the level.
THRESHOLD_FACTOR, MIN_JUMP_FRACTION = 6, 0.12
# It must also leave the range of the last three weeks by this fraction of its size, or exceed this
# multiple of the largest jump of a typical day.
RANGE_EXCESS_FRACTION, DAILY_MAX_FACTOR = 0.3, 3
# A jump size that occurs this often is normal switching.
SWITCHES_PER_DAY = 3
# Pairs of a minimum jump size, relative to the level, and the hours it must persist to be accepted.
ACCEPTANCE_HOURS = ((3, 7 * 24), (0.5, 24), (0.25, 12), (0, 2))
# A jump above this relative size is a fault, not a transfer, if it jumps back within these days.
EXTREME_JUMP_RATIO, EXTREME_JUMP_MONITORING_DAYS = 1.2, 60
# The rises of one appliance agree within this fraction, and are below this multiple of the level.
APPLIANCE_TOLERANCE_FRACTION, MAX_APPLIANCE_RATIO = 0.06, 30
# Daylight saving time (DST) ends before this local hour.
MAX_DST_END_HOUR = 4
# The value of `day_number % 7` on a Sunday, since 1970-01-01 was a Thursday.
SUNDAY = 3


@dataclass(frozen=True, eq=False)
class JumpDetector:
    """The jump statistics of a series. Arrays have shape (rows,), and `start` and `stop` are rows.

    Attributes:
        statistics: The readings.
        profile: The median load at the same time of day over the previous 7 days.
        jumps: The first difference of `load - profile`.
        thresholds: The size above which a jump is a candidate fault.
        is_out_of_range: Whether the load is well outside its recent range at that time of day.
    """

    statistics: RollingStatistics
    profile: Floats
    jumps: Floats
    thresholds: Floats
    is_out_of_range: Bools

    @classmethod
    def from_statistics(cls, statistics: RollingStatistics) -> Self:
        """Compute the profile, jump and threshold of each row from the rows before it."""
        load, level = statistics.values, statistics.level
        profile = statistics.compute_slot_quantile(load, 7, 0.5)
        jumps = np.diff(load - profile, prepend=0)
        typical_jumps = statistics.compute_quantile(np.abs(jumps), 14, 0.9)
        thresholds = np.maximum(THRESHOLD_FACTOR * typical_jumps, MIN_JUMP_FRACTION * level)
        # With wind generation behind the meter, the load normally deviates far from its profile.
        median_deviations = statistics.compute_quantile(np.abs(load - profile), 14, 0.5)
        thresholds = np.maximum(thresholds, 2 * median_deviations)
        # One quantization step of a low-resolution meter is not a jump.
        changes = np.abs(np.diff(load, prepend=load[0]))
        resolution = statistics.compute_quantile(np.where(changes > 0, changes, level), 14, 0)
        thresholds = np.maximum(thresholds, 2.5 * resolution)
        # After a large upward level shift, past changes underestimate the normal ones.
        sustained_load = np.minimum(np.abs(load), np.abs(np.append(0, load[:-1])))
        thresholds *= np.fmax(divide_or_nan(sustained_load, level), 1)
        # The second lowest and second highest of 21, so that one earlier fault has no effect.
        low = statistics.compute_slot_quantile(load, 21, 0.05)
        high = statistics.compute_slot_quantile(load, 21, 0.95)
        range_excess = np.where(jumps > 0, load - high, low - load)
        is_out_of_range = range_excess > RANGE_EXCESS_FRACTION * np.abs(jumps)
        return cls(statistics, profile, jumps, thresholds, is_out_of_range)

    def find_candidates(self) -> list[int]:
        """Return the rows at which a jump may start a fault."""
        statistics, sizes = self.statistics, np.abs(self.jumps)
        slots_per_day = statistics.slots_per_day
        # Across a gap, the threshold grows as in a random walk, for up to six hours.
        elapsed_steps = np.minimum(
            np.diff(statistics.reading_indices, prepend=-slots_per_day), slots_per_day // 4
        )
        # Most of a jump must come from a change in the load, not in the profile.
        changes = np.diff(statistics.values, prepend=self.profile[0])
        is_load_change = changes / np.where(sizes, self.jumps, 1) > 0.5
        daily_max_sizes = statistics.compute_quantile(sizes, 14, 1 - 1 / slots_per_day)
        # The return from a glitch that was just below the threshold is not a jump.
        reverses_previous = np.abs(self.jumps + np.append(0, self.jumps[:-1])) < sizes / 2
        is_unusually_large = (
            (sizes > DAILY_MAX_FACTOR * daily_max_sizes)
            & ~self._is_recurring_change(changes, lag_days=7)
            & ~reverses_previous
        )
        is_candidate = (
            (sizes > self.thresholds * np.sqrt(elapsed_steps))
            & is_load_change
            & (self.is_out_of_range | is_unusually_large)
            & ~self._is_recurring_change(changes, lag_days=1)
            & (statistics.level > 0)
            & ~self._is_normal_switching(sizes)
        )
        return np.flatnonzero(is_candidate).tolist()

    def _is_recurring_change(self, changes: Floats, lag_days: int) -> Bools:
        """Return whether a similar change occurred `lag_days` earlier, and lasted over an hour."""
        load, lagged_rows = self.statistics.values, self.statistics.find_lagged_rows(lag_days)
        hour_later_rows = np.minimum(
            lagged_rows + self.statistics.slots_per_day // 24, np.arange(len(lagged_rows))
        )
        is_similar = np.abs(changes - changes[lagged_rows]) < np.abs(changes) / 4
        is_sustained = np.abs(load[hour_later_rows] - load[lagged_rows]) < np.abs(changes) / 2
        return (lagged_rows >= 0) & is_similar & is_sustained

    def _is_normal_switching(self, sizes: Floats) -> Bools:
        """Return whether each jump has a frequent size and ends within the recent load range.

        Pumps and furnaces switch between such loads many times a day, at any hour.
        """
        statistics, load = self.statistics, self.statistics.values
        switching_quantile = 1 - SWITCHES_PER_DAY / statistics.slots_per_day
        is_frequent_size = sizes < 1.5 * statistics.compute_quantile(sizes, 14, switching_quantile)
        low = statistics.compute_quantile(load, 14, 0.05)
        high = statistics.compute_quantile(load, 14, 0.95)
        range_excess = np.maximum(low - load, load - high)
        return is_frequent_size & (range_excess < RANGE_EXCESS_FRACTION * sizes)

    def compute_deadlines(self, start: int) -> tuple[int, int]:
        """Return two reading indices for the jump at `start`.

        At the first, the jump is accepted as real if it has persisted. Up to the second, an abrupt
        return still marks it as a fault.
        """
        statistics, jump = self.statistics, self.jumps[start]
        load, slots_per_day = statistics.values[start], statistics.slots_per_day
        relative_size = abs(jump) / statistics.level[start] if self.is_out_of_range[start] else 0
        if relative_size > 1 and load * (load - jump) < 0:
            relative_size = np.inf  # The meter's polarity is reversed.
        hours = next(hours for min_size, hours in ACCEPTANCE_HOURS if relative_size >= min_size)
        acceptance_steps = max(hours * slots_per_day // 24, 2)
        monitoring_days = EXTREME_JUMP_MONITORING_DAYS if relative_size > EXTREME_JUMP_RATIO else 1
        start_index = int(statistics.reading_indices[start])
        return start_index + acceptance_steps, start_index + monitoring_days * slots_per_day

    def is_appliance_start(self, start: int, earlier_rows: list[int]) -> bool:
        """Return whether two of the jumps at `earlier_rows`, within 28 days, match this rise.

        Repeated equal rises come from an appliance, such as an electric vehicle charger.
        """
        statistics, jump = self.statistics, self.jumps[start]
        rows, indices = np.array(earlier_rows[-50:], np.int64), statistics.reading_indices
        is_match = np.abs(self.jumps[rows] - jump) < APPLIANCE_TOLERANCE_FRACTION * jump
        # An exactly repeated value is more likely an error code.
        is_match &= statistics.values[rows] != statistics.values[start]
        is_match &= indices[start] - indices[rows] < 28 * statistics.slots_per_day
        return bool(is_match.sum() >= 2 and jump < MAX_APPLIANCE_RATIO * statistics.level[start])

    def find_return(self, start: int, stop: int) -> tuple[int, bool]:
        """Find where the load returns to its profile after the jump at `start`.

        Returns:
            The first such row before `stop`, or `NEVER`, and whether the return is abrupt.
        """
        statistics, rows = self.statistics, slice(start, stop)
        load, threshold = statistics.values[rows], self.thresholds[start]
        # The profile is fixed at its first day, since a long fault would otherwise enter it.
        slots = statistics.local_slots[rows] % statistics.slots_per_day
        _, first_rows, slot_ids = np.unique(slots, return_index=True, return_inverse=True)
        deviations = load - self.profile[rows][first_rows][slot_ids]
        # The distance of each deviation from the one just before the jump.
        distances = np.abs(deviations - deviations[0] + self.jumps[start])
        elapsed_steps = statistics.reading_indices[rows] - statistics.reading_indices[start] + 1
        tolerances = np.minimum(distances[0] / 2, threshold * np.sqrt(elapsed_steps))
        if not len(return_offsets := np.flatnonzero(distances < tolerances)):
            return NEVER, False
        offset = int(return_offsets[0])
        return_size = min(abs(series[offset] - series[offset - 1]) for series in (deviations, load))
        return start + offset, bool(return_size > max(threshold, distances[offset - 1]) / 2)

    def classify_fault(self, start: int, stop: int) -> int:
        """Return the fault code of a jump that lasts from `start` to `stop`.

        One hour of doubled load early on a Sunday is the sum of the hour repeated when DST ends.
        """
        statistics, jump = self.statistics, self.jumps[start]
        slots_per_day = statistics.slots_per_day
        day_number, slot = divmod(statistics.local_slots[start], slots_per_day)
        is_doubled = 0.75 < jump / (statistics.values[start] - jump or np.inf) < 1.25
        is_sunday_night = day_number % 7 == SUNDAY and slot * 24 < MAX_DST_END_HOUR * slots_per_day
        if is_doubled and is_sunday_night and (stop - start) * 24 == slots_per_day:
            return SUMMED_HOURS
        return SPIKE if jump > 0 else DROPOUT


def detect_jumps(statistics: RollingStatistics) -> FaultFlags:
    """Flag the readings from each jump until the load returns to its profile.

    The flags are permanent if the return is abrupt. Otherwise they expire on the return, or once
    the jump has lasted long enough to be accepted.
    """
    detector, indices = JumpDetector.from_statistics(statistics), statistics.reading_indices
    flags: list[FaultFlags] = []
    appliance_rows: list[int] = []  # Earlier jumps that may have come from an appliance.
    return_rows: set[int] = set()  # Jumps that only end an earlier one.
    resume_row, earliest_flag_count = 0, 0
    for start in detector.find_candidates():
        if start < resume_row or start in return_rows:
            continue
        acceptance_index, monitoring_end_index = detector.compute_deadlines(start)
        stop = int(np.searchsorted(indices, monitoring_end_index, "right"))
        return_row, is_abrupt = detector.find_return(start, stop)
        # Acceptance requires a reading, so a jump just before a gap stays flagged during the gap.
        decision_row = min(return_row, int(np.searchsorted(indices, acceptance_index)))
        expiry = int(indices[decision_row]) + 1 if decision_row < len(indices) else NEVER
        fault = detector.classify_fault(start, min(return_row, stop))
        if detector.is_appliance_start(start, appliance_rows):
            appliance_rows.append(start)
            return_rows.add(return_row)
            continue
        if is_abrupt and return_row == decision_row:
            if return_row - start > statistics.slots_per_day // 24:
                appliance_rows.append(start)
            flags.append(
                FaultFlags.from_readings(indices[start:return_row], fault, earliest_flag_count)
            )
            resume_row = return_row + 1
            continue
        provisional_fault = SPIKE if fault == SUMMED_HOURS else fault
        flags.append(
            FaultFlags.from_readings(
                indices[start:decision_row], provisional_fault, earliest_flag_count, expiry
            )
        )
        # Faults inside a provisionally flagged run are detected only when its flags expire.
        earliest_flag_count = max(earliest_flag_count, expiry)
        if is_abrupt:
            # An abrupt return after acceptance flags the whole run again.
            detected_at = max(earliest_flag_count, int(indices[return_row]) + 1)
            flags.append(FaultFlags.from_readings(indices[start:return_row], fault, detected_at))
            return_rows.add(return_row)
    return concatenate_flags(flags)
