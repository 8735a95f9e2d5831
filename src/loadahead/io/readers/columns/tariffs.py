"""The readings of time-of-use tariffs that divide one load, and the tests that recognize them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from loadahead.arrays import Bools, Floats, Ints
from loadahead.data.time_grid import DAY

# Two tariffs are active in an interval only if the tariff changes during it. The lower limit
# applies to names that may also be those of meters.
MAX_OVERLAP_FRACTION, MAX_AMBIGUOUS_OVERLAP_FRACTION = 0.3, 0.1
# Tariffs alternate on at least this fraction of days. Meters that succeed each other do not.
MIN_MIXED_DAY_FRACTION = 0.3
SUM_DECIMALS = 9


@dataclass(frozen=True, eq=False)
class TariffMatrix:
    """Readings with a row for each series and timestamp, and a column for each supposed tariff.

    Attributes:
        values: The readings, with shape (rows, tariffs) and NaN for blanks.
        series: The number of each row's series.
        local_seconds: The local time of each row.
    """

    values: Floats
    series: Ints
    local_seconds: Ints

    def is_one_load(self, has_tariff_names: bool) -> bool:
        """Return whether one column is active at a time.

        Without `has_tariff_names` they may be meters, and must also alternate as tariffs do.
        """
        activity = np.isfinite(self.values), np.abs(self.values) > 0, self._find_increases()
        is_active = next(filter(_is_exclusive, activity), None)
        if is_active is None or has_tariff_names:
            return is_active is not None
        days, times = np.divmod(self.local_seconds, DAY)
        rows = pd.DataFrame({"series": self.series, "day": days, "time": times})
        rows = rows.assign(tariff=is_active.argmax(axis=1))[is_active.any(axis=1)]
        is_mixed_day = rows.groupby(["series", "day"])["tariff"].nunique() > 1
        return bool(
            _is_exclusive(is_active, MAX_AMBIGUOUS_OVERLAP_FRACTION)
            and is_mixed_day.groupby("series").mean().max() >= MIN_MIXED_DAY_FRACTION
            # Meters that are polled in turn alternate on every row.
            and (rows.sort_values(["series", "day", "time"])["tariff"].diff() != 0).mean() < 0.5
        )

    def compute_totals(self, is_cumulative: bool) -> Floats:
        """Sum each row, with NaN where a reading that contributes to the sum is missing."""
        is_filled, is_nonzero = np.isfinite(self.values), np.abs(self.values) > 0
        values = pd.DataFrame(self.values)
        is_used = pd.DataFrame(is_nonzero).groupby(self.series).transform("any")
        if is_cumulative:
            registers = values.where(is_nonzero)
            if _is_exclusive(is_nonzero):
                # An idle register is not reported, and keeps its last reading.
                order = np.argsort(self.local_seconds, kind="stable")
                registers = registers.iloc[order].groupby(self.series[order]).ffill().sort_index()
            totals = registers.where(is_used, 0).sum(axis=1, skipna=False)
            is_missing = ~is_nonzero.any(axis=1)
        else:
            totals = values.sum(axis=1, min_count=1)
            is_missing = (is_used.to_numpy() & ~is_filled).any(axis=1)
            if _is_exclusive(is_filled):
                is_missing = ~is_filled.any(axis=1)
            elif _is_exclusive(is_nonzero):
                # If idle tariffs are zeros, a blank matters only where no other tariff is active.
                is_missing &= ~is_nonzero.any(axis=1)
        return np.where(is_missing, np.nan, totals.round(SUM_DECIMALS))

    def _find_increases(self) -> Bools:
        """Return where each column increases, or all true if the columns are not registers."""
        order = np.argsort(self.local_seconds, kind="stable")
        changes = pd.DataFrame(self.values).iloc[order].groupby(self.series[order]).diff()
        increments = changes.sort_index().to_numpy()
        is_increase = increments > 0
        return is_increase | (10 * (increments < 0).sum() >= is_increase.sum())


def _is_exclusive(is_active: Bools, max_overlap: float = MAX_OVERLAP_FRACTION) -> bool:
    """Return whether at most `max_overlap` of the active rows have several active columns."""
    counts = is_active.sum(axis=1)
    return bool((counts > 1).sum() <= max_overlap * (counts > 0).sum())
