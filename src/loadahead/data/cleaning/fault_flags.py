"""Fault flags: which readings are flagged, why, and during which period.

Time is measured here as an *interval count*: the number of the series' intervals that have ended.
The reading at index `i` arrives at the count `i + 1`. A flag may take effect later than that, as
when a meter turns out to be stuck. It may also expire, as when a jump turns out to be a level
shift.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from loadahead.arrays import Bools, Ints
from loadahead.messages import Message

FAULT_NAMES = ("drop-out", "stuck meter", "spike", "two hours summed")
# Fault codes, which index `FAULT_NAMES`.
DROPOUT, STUCK, SPIKE, SUMMED_HOURS = range(len(FAULT_NAMES))
# An interval count or index that no series attains.
NEVER = 2**62


def describe_fault(name: str) -> Message:
    """Return the translatable form of a value of the `fault` or `problem` column."""
    return Message(f"data.fault.{name}")


@dataclass(frozen=True, eq=False)
class FaultFlags:
    """Parallel arrays with one element for each flag. A reading may have several flags.

    Attributes:
        reading_indices: The index of the flagged reading in the series.
        fault_codes: The index of the fault in `FAULT_NAMES`.
        active_from: The interval count at which the flag takes effect.
        active_until: The interval count at which it expires, or `NEVER`.
    """

    reading_indices: Ints
    fault_codes: Ints
    active_from: Ints
    active_until: Ints

    @classmethod
    def from_readings(
        cls,
        reading_indices: Ints,
        fault_code: int,
        active_from: Ints | int = 0,
        active_until: int = NEVER,
    ) -> Self:
        """Flag readings with one fault. No flag takes effect before its reading arrives."""
        flag_count = len(reading_indices)
        return cls(
            reading_indices,
            np.full(flag_count, fault_code, np.int64),
            np.maximum(active_from, reading_indices + 1),
            np.full(flag_count, active_until, np.int64),
        )

    def clip_to_period(self, start_count: int, stop_count: int) -> FaultFlags:
        """Restrict the flags to a half-open range of interval counts, dropping those outside it."""
        active_from = np.maximum(self.active_from, start_count)
        active_until = np.minimum(self.active_until, stop_count)
        keep_mask = active_from < active_until
        return FaultFlags(
            self.reading_indices[keep_mask],
            self.fault_codes[keep_mask],
            active_from[keep_mask],
            active_until[keep_mask],
        )

    def is_active_at(self, interval_count: int) -> Bools:
        """Return whether each flag is in effect at `interval_count`."""
        return (self.active_from <= interval_count) & (interval_count < self.active_until)

    def matches_last_count(self, interval_counts: Ints) -> Bools:
        """Test each of the ascending `interval_counts` against the last one.

        A count matches if the readings that had arrived by then have the same flags at both counts.
        """
        is_active = self.is_active_at(int(interval_counts[-1]))
        # Each flag has one period of mismatch: from the reading's arrival until the flag took
        # effect if it is active at the last count, and otherwise the flag's active period.
        mismatch_starts = np.where(is_active, self.reading_indices + 1, self.active_from)
        mismatch_stops = np.where(is_active, self.active_from, self.active_until)
        started_counts = np.searchsorted(np.sort(mismatch_starts), interval_counts, "right")
        stopped_counts = np.searchsorted(np.sort(mismatch_stops), interval_counts, "right")
        return started_counts == stopped_counts


def concatenate_flags(parts: Iterable[FaultFlags]) -> FaultFlags:
    """Join `parts` in order. No parts give an empty `FaultFlags`."""
    parts = [FaultFlags.from_readings(np.empty(0, np.int64), DROPOUT), *parts]
    return FaultFlags(
        np.concatenate([part.reading_indices for part in parts]),
        np.concatenate([part.fault_codes for part in parts]),
        np.concatenate([part.active_from for part in parts]),
        np.concatenate([part.active_until for part in parts]),
    )
