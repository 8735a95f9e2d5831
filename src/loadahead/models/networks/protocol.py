"""The interface of a trained forecaster, and its input."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from loadahead.arrays import Bools, Floats, Ints
from loadahead.messages import Message
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.networks.deseasonalization import DeseasonalizedLoad


@dataclass(frozen=True, eq=False)
class WindowBatch:
    """A batch of requests, each for the `horizon_steps` slots from an origin.

    Attributes:
        deseasonalized: The series, which also provides the calendar and the weather.
        origins: The first slot to predict, (rows,).
        issue_times: The time as of which the weather is known, in epoch seconds, (rows,).
        windows: The deviations before each origin, (rows, window length). In a recursive forecast
            they include earlier predictions.
        horizon_steps: The number of leads, at most one day.
    """

    deseasonalized: DeseasonalizedLoad
    origins: Ints
    issue_times: Ints
    windows: Floats
    horizon_steps: int

    @property
    def series(self) -> ScaledSeries:
        """The scaled load, before deseasonalization."""
        return self.deseasonalized.series

    @property
    def origin_days(self) -> Ints:
        """The local day of each origin, (rows,)."""
        return self.origins // self.series.slots

    @property
    def is_next_day(self) -> Bools:
        """Whether each lead falls on the day after its origin's day, (rows, horizon_steps)."""
        slots_of_day = self.origins[:, None] % self.series.slots + np.arange(self.horizon_steps)
        return slots_of_day >= self.series.slots

    def select_rows(self, mask: Bools) -> WindowBatch:
        """Return the rows where `mask`, (rows,), is true."""
        arrays = self.origins[mask], self.issue_times[mask], self.windows[mask]
        return WindowBatch(self.deseasonalized, *arrays, self.horizon_steps)


class Forecaster(Protocol):
    """The trained part of a `RecursiveModel`.

    A store serializes it, so it must consist of plain values, dataclasses and arrays.
    """

    @property
    def window_length(self) -> int:
        """The number of slots before the origin that it reads."""

    @property
    def messages(self) -> tuple[Message, ...]:
        """The fallbacks that its training used."""

    def predict_deviations(self, batch: WindowBatch) -> Floats:
        """Predict the deviations from each origin of `batch`, (rows, horizon_steps)."""
