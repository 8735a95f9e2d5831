"""The origins and targets that a network trains on, and the days that are held out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loadahead.arrays import Bools, Floats, Ints
from loadahead.errors import InputError
from loadahead.messages import Message
from loadahead.models.networks.deseasonalization import DeseasonalizedLoad
from loadahead.models.networks.protocol import WindowBatch

# The first day initializes the seasonal profile, and the second fills the first window.
WARM_UP_DAYS = 2
MIN_ORIGINS = 48
MIN_FULL_DAYS = 4
# Above these limits origins are subsampled. Adjacent origins are nearly redundant.
MAX_ORIGINS = 6144
MAX_WINDOW_VALUES = 3_000_000  # origins * slots per day
# Five is coprime to seven, so the held-out days cycle through all weekdays.
HOLDOUT_PERIOD_DAYS = 5


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The origins before the fit, each with the next `horizon_steps` deviations as its targets.

    Attributes:
        deseasonalized: The series.
        horizon_steps: The number of leads.
        seed: The seed for subsampling.
        warm_up_slots: The number of initial slots that are never targets, if that is more than
            `WARM_UP_DAYS`.
    """

    deseasonalized: DeseasonalizedLoad
    horizon_steps: int
    seed: int
    warm_up_slots: int = 0

    def __post_init__(self) -> None:
        if len(self.origins) < MIN_ORIGINS or len(self.full_days) < MIN_FULL_DAYS:
            raise InputError(
                Message(
                    "networks.too_few_consecutive_readings",
                    min_pairs=MIN_ORIGINS,
                    min_days=MIN_FULL_DAYS,
                    warm_up_days=WARM_UP_DAYS,
                    pair_count=len(self.origins),
                    day_count=len(self.full_days),
                )
            )

    @cached_property
    def origins(self) -> Ints:
        """The slot index of each row's origin, in ascending order."""
        max_count = min(MAX_ORIGINS, MAX_WINDOW_VALUES // self.deseasonalized.series.slots)
        shuffled = np.random.default_rng(self.seed).permutation(self._valid_origins)
        return np.sort(shuffled[:max_count])

    @cached_property
    def full_days(self) -> Ints:
        """The days that can be held out, latest first: those with half the median origin count."""
        origin_days = self._valid_origins // self.deseasonalized.series.slots
        days, counts = np.unique(origin_days, return_counts=True)
        return days[2 * counts >= np.median(counts)][::-1] if len(days) else days

    @property
    def holdout_days(self) -> Ints:
        """The default validation days."""
        return select_holdout_days(self.full_days)

    @cached_property
    def target_slots(self) -> Ints:
        """The slot index of each target, (origins, horizon_steps)."""
        return self.origins[:, None] + np.arange(self.horizon_steps)

    @cached_property
    def targets(self) -> Floats:
        """The deviations at `target_slots`, with NaN where there is no reading."""
        has_reading = np.isfinite(self.deseasonalized.series.get_values(self.target_slots))
        return np.where(has_reading, self.deseasonalized.get_values(self.target_slots), np.nan)

    def build_batch(self, window_length: int) -> WindowBatch:
        """Build the windows of all origins, with the weather as known at the fit."""
        load = self.deseasonalized
        issue_times = np.full(len(self.origins), load.series.fitted_at)
        windows = load.get_windows(self.origins, window_length)
        return WindowBatch(load, self.origins, issue_times, windows, self.horizon_steps)

    def is_target_on(self, days: Ints) -> Bools:
        """Return whether each target falls on one of the local `days`, (origins, horizon_steps)."""
        return np.isin(self.target_slots // self.deseasonalized.series.slots, days)

    @cached_property
    def _valid_origins(self) -> Ints:
        """The slots after the warm-up that have a reading and directly follow one."""
        series = self.deseasonalized.series
        start = series.first_slot + max(WARM_UP_DAYS * series.slots, self.warm_up_slots)
        slots = np.arange(start, series.fitted_slot)
        return slots[np.isfinite(series.get_values(slots - 1) + series.get_values(slots))]


def select_holdout_days(days: Ints) -> Ints:
    """Select every fifth of `days`, which are sorted latest first. The latest stays in training."""
    return days[1::HOLDOUT_PERIOD_DAYS]
