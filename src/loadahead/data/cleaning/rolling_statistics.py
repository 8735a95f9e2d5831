"""Trailing-window statistics over the readings of a series, with its gaps removed.

A *row* is an index into these compacted arrays. A *reading index* is an index into the series.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import rank_filter

from loadahead.arrays import Bools, Floats, Ints

LEVEL_WINDOW_DAYS, LEVEL_QUANTILE = 28, 0.7


@dataclass(frozen=True, eq=False)
class RollingStatistics:
    """Computes, for each row, statistics of the rows before it.

    All array fields, arguments and results have shape (rows,). A window of `window_days` is
    `window_days * slots_per_day` rows, regardless of gaps.

    Attributes:
        values: The load.
        reading_indices: The index of each row in the series.
        local_slots: The local time of each row, as `day_number * slots_per_day + slot`.
        slots_per_day: The number of intervals in 24 hours.
        warmup_end: The interval count at which the warm-up ends. Earlier rows have too little
            history, so they are evaluated together at that count, against the whole warm-up.
    """

    values: Floats
    reading_indices: Ints
    local_slots: Ints
    slots_per_day: int
    warmup_end: int

    def select_rows(self, keep_mask: Bools) -> RollingStatistics:
        """Return the statistics of the rows where `keep_mask` is true."""
        if keep_mask.all():
            return self  # This preserves the cached properties.
        return replace(
            self,
            values=self.values[keep_mask],
            reading_indices=self.reading_indices[keep_mask],
            local_slots=self.local_slots[keep_mask],
        )

    @cached_property
    def level(self) -> Floats:
        """The typical magnitude of the load. It is robust to one faulty week in four."""
        return self.compute_quantile(np.abs(self.values), LEVEL_WINDOW_DAYS, LEVEL_QUANTILE)

    def find_lagged_rows(self, lag_days: int) -> Ints:
        """Return the row at the same local time `lag_days` before each row, or -1 if none."""
        slots, lag = self.local_slots - self.local_slots.min(), lag_days * self.slots_per_day
        lagged_rows = np.full(slots.max() + 1 + lag, -1)
        lagged_rows[slots + lag] = np.arange(len(slots))
        return lagged_rows[slots]

    def is_weekly_pattern(self, mask: Bools) -> Bools:
        """Return whether `mask` was true one week earlier, and two weeks earlier if available."""
        # The appended element is the default for row -1.
        one_week_earlier = np.append(mask, False)[self.find_lagged_rows(7)]
        return one_week_earlier & np.append(mask, True)[self.find_lagged_rows(14)]

    def compute_quantile(self, values: Floats, window_days: int, quantile: float) -> Floats:
        """Return the `quantile` of `values` in the window before each row.

        An incomplete window is padded with the same quantile of the warm-up values.
        """
        warmup_size, window_size = self._is_warmup.sum(), window_days * self.slots_per_day
        padding = np.full(window_size, np.quantile(values[: max(warmup_size, 1)], quantile))
        quantiles = _compute_window_quantiles(np.append(padding, values), window_size, quantile)
        quantiles[:warmup_size] = quantiles[warmup_size]
        return quantiles[:-1]

    def compute_mean(self, values: Floats | Bools, window_days: int) -> Floats:
        """Return the mean of `values` in the window before each row."""
        totals = np.append(0, np.cumsum(values))
        stops = np.maximum(np.arange(len(values)), self._is_warmup.sum())
        starts = np.maximum(stops - window_days * self.slots_per_day, 0)
        return (totals[stops] - totals[starts]) / np.maximum(stops - starts, 1)

    def compute_slot_quantile(self, values: Floats, window_days: int, quantile: float) -> Floats:
        """Return the `quantile` of the previous `window_days` values at each row's time of day.

        An incomplete window is padded with the median of the warm-up values at that time of day,
        or with its first value if it has none in the warm-up.
        """
        slots, occurrences, warmup_counts = self._slot_index
        # One row for each time of day: `window_days` columns of padding, then its values.
        matrix = np.zeros((self.slots_per_day, window_days + occurrences.max() + 1))
        matrix[slots, window_days + occurrences] = values
        initial_counts = np.maximum(warmup_counts, 1)[:, None]
        max_count = initial_counts.max()
        initial_values = matrix[:, window_days : window_days + max_count]
        initial_values = np.where(np.arange(max_count) < initial_counts, initial_values, np.nan)
        matrix[:, :window_days] = np.nanmedian(initial_values, axis=1, keepdims=True)
        quantiles = _compute_window_quantiles(matrix, window_days, quantile)
        return quantiles[slots, np.maximum(occurrences, warmup_counts[slots])]

    @cached_property
    def _is_warmup(self) -> Bools:
        return self.reading_indices < self.warmup_end

    @cached_property
    def _slot_index(self) -> tuple[Ints, Ints, Ints]:
        """Each row's slot, its index among that slot's rows, and each slot's warm-up row count."""
        slots = self.local_slots % self.slots_per_day
        # NumPy's stable sort is a radix sort for 16-bit integers.
        order, counts = np.argsort(slots.astype(np.int16), kind="stable"), np.bincount(slots)
        occurrences = np.empty_like(slots)
        occurrences[order] = np.arange(len(slots)) - np.repeat(np.cumsum(counts) - counts, counts)
        warmup_counts = np.bincount(slots[self._is_warmup], minlength=self.slots_per_day)
        return slots, occurrences, warmup_counts


def _compute_window_quantiles(values: Floats, window_size: int, quantile: float) -> Floats:
    """Return the nearest-rank `quantile` of each complete sliding window along the last axis."""
    rank, origin = round(quantile * (window_size - 1)), (window_size - 1) // 2
    # SciPy's rank filter is fast only in one dimension. The slice drops windows that span rows.
    filtered = rank_filter(values.ravel(), rank, window_size, origin=origin)
    return filtered.reshape(values.shape)[..., window_size - 1 :]
