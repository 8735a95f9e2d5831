"""A history as a matrix with a row for each local day."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from loadahead.arrays import Bools, Floats, Ints
from loadahead.data.covariates import Covariate
from loadahead.data.history import History
from loadahead.data.time_grid import DAY, to_naive_timestamps
from loadahead.evaluation.metrics import MIN_DAY_FRACTION
from loadahead.models.features.covariate_statistics import fit_covariate_statistics
from loadahead.models.features.day_types import get_day_kinds
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.features.target_transform import TargetTransform


@dataclass(frozen=True, eq=False)
class DailyMatrix:
    """Loads, calendar and covariates by local day.

    Attributes:
        series: The history under the identity transform, so loads keep their unit.
        day_numbers: The rows: consecutive local days, counted from 1970-01-01.
    """

    series: ScaledSeries
    day_numbers: Ints

    @classmethod
    def from_history(
        cls, history: History, max_days: int | None = None, through_day: int = 0
    ) -> Self:
        """Take up to `max_days` days before the last reading, extended to the day `through_day`."""
        last_slot = int(history.clock.to_local_slots(history.reading_intervals[-1:])[0])
        if max_days:
            history = history.drop_before(
                int(history.reading_intervals[-1]) + 1 - max_days * history.clock.slots
            )
        series = ScaledSeries(history, TargetTransform(1, None), history.as_of, last_slot + 1)
        last_day = max(last_slot // series.slots, through_day)
        return cls(series, np.arange(series.first_slot // series.slots, last_day + 1))

    @property
    def dates(self) -> pd.DatetimeIndex:
        """Each day's midnight, timezone-naive."""
        return to_naive_timestamps(self.day_numbers * DAY)

    @cached_property
    def loads(self) -> Floats:
        """The load, shape (days, slots), with NaN where there is no valid reading."""
        return self.series.get_values(
            self.day_numbers[:, None] * self.series.slots + np.arange(self.series.slots)
        )

    @cached_property
    def is_complete_day(self) -> Bools:
        """Whether each day has ended, with readings in at least `MIN_DAY_FRACTION` of its slots."""
        day_ends = self.series.to_epoch_seconds((self.day_numbers + 1) * self.series.slots)
        has_ended = day_ends <= self.series.fitted_at
        return has_ended & (np.isfinite(self.loads).mean(axis=1) >= MIN_DAY_FRACTION)

    @cached_property
    def calendar(self) -> pd.DataFrame:
        """The calendar attributes of each day."""
        return self.series.get_calendar(self.day_numbers)

    @cached_property
    def kinds(self) -> pd.Series:
        """Each day's kind: "workday", "weekend" or "holiday"."""
        return get_day_kinds(self.calendar)

    @cached_property
    def covariates(self) -> list[Covariate]:
        """The covariates that a model would use, the most informative first."""
        by_name = {covariate.name: covariate for covariate in self.series.history.covariates}
        return [by_name[statistics.name] for statistics in fit_covariate_statistics(self.series)]

    @property
    def temperature(self) -> Covariate | None:
        """The most informative temperature covariate, if there is one."""
        return next((item for item in self.covariates if item.kind.startswith("temperature")), None)

    def get_hourly_covariate(self, covariate: Covariate) -> Floats:
        """Return the values of `covariate`, shape (days, hours)."""
        return self.series.get_hourly_covariate(covariate, self.day_numbers)
