"""Day types, and weighted means over recent days of a similar type."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from loadahead.algorithms.moving_averages import compute_weighted_row_means
from loadahead.arrays import Bools, Floats, Ints

# A mean uses this many half-lives of days with load, and at least five weeks of them.
WINDOW_HALF_LIVES, MIN_WINDOW_DAYS = 4, 35
WORKDAY, SATURDAY, SUNDAY, HOLIDAY = range(4)
DAY_KINDS = ("workday", "weekend", "holiday")
# The weight of a past day of each type (column) in the mean for a day of each type (row).
# Holidays differ too much from one another, so Sundays are their reference.
DAY_TYPE_SIMILARITY = np.array(
    [
        [1, 1e-3, 1e-3, 1e-3],
        [1e-2, 1, 0.05, 1e-2],
        [1e-3, 0.05, 1, 0.02],
        [1e-3, 0.1, 1, 0.02],
    ]
)
# A weekend inside a longer break has the load of a holiday, and gets that type.
MAX_SHORT_BREAK_DAYS = 4


def get_day_types(calendar: pd.DataFrame) -> Ints:
    """Classify each of the consecutive days in `calendar` as one of the four day types.

    `SATURDAY` and `SUNDAY` are the first and second day of the country's weekend.
    """
    is_workday, is_weekend = calendar["workday"].to_numpy(), calendar["weekend"].to_numpy()
    is_long_break = calendar["break_days"].to_numpy() > MAX_SHORT_BREAK_DAYS
    is_holiday = calendar["holiday"].to_numpy() | is_long_break
    follows_weekend_day = np.append(False, is_weekend[:-1])
    return np.select(
        [is_workday, is_holiday, follows_weekend_day], [WORKDAY, HOLIDAY, SUNDAY], SATURDAY
    )


def get_day_kinds(calendar: pd.DataFrame) -> pd.Series:
    """Label each day in `calendar` with one of `DAY_KINDS`, which are shown to users."""
    workday, weekend, holiday = DAY_KINDS
    kind_by_type = np.array([workday, weekend, weekend, holiday])
    return pd.Series(kind_by_type[get_day_types(calendar)], calendar.index, name="kind")


@dataclass(frozen=True, eq=False)
class DayTypeAverager:
    """For each day, a mean over earlier days weighted by day type similarity and recency.

    Day `i` averages the days `source_rows[i]` with `weights[i]`. Both are (days, window).
    """

    source_rows: Ints
    weights: Floats

    @classmethod
    def from_calendar(
        cls, calendar: pd.DataFrame, has_load: Bools, lag_days: int, half_life_days: int
    ) -> Self:
        """Average over the days with `has_load` that are at least `lag_days` earlier.

        The window counts only days with load, so it extends past an outage of any length. A weight
        halves for every `half_life_days` before the latest day in the window.
        """
        day_types, rows = get_day_types(calendar), np.arange(len(calendar))
        window_days = max(WINDOW_HALF_LIVES * half_life_days, MIN_WINDOW_DAYS)
        # Element 0 is padding, which gets a weight of zero.
        candidate_rows = np.append(0, rows[has_load])
        available_counts = np.searchsorted(rows[has_load], rows - lag_days, side="right")
        candidate_indices = np.maximum(available_counts[:, None] - np.arange(window_days), 0)
        source_rows = candidate_rows[candidate_indices]
        # The cap lets an old day of the same type outweigh a recent day of another type.
        age_days = np.minimum(source_rows[:, :1] - source_rows, window_days)
        similarity = DAY_TYPE_SIMILARITY[day_types[:, None], day_types[source_rows]]
        weights = (candidate_indices > 0) * similarity * 0.5 ** (age_days / half_life_days)
        return cls(source_rows, weights)

    def __call__(self, values: Floats) -> Floats:
        """Average `values`, (days, ...), skipping NaN. A day with no source values gets NaN."""
        return compute_weighted_row_means(values, self.source_rows, self.weights)

    def compute_deviations(self, columns: Sequence[Floats]) -> list[Floats]:
        """Subtract the day type mean from each of `columns`, which have equal shapes.

        The baseline already contains the effect of the mean weather, so only deviations from that
        mean are informative.
        """
        stacked = np.stack(columns, axis=1)
        return list((stacked - self(stacked)).swapaxes(0, 1))
