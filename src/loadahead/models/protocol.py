"""The interface between a model and the code that runs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from loadahead.arrays import Floats, Ints
from loadahead.data.history import History
from loadahead.data.time_grid import TimeGrid
from loadahead.messages import Message

# Every history that a model receives has readings on at least this many days.
MIN_HISTORY_DAYS = 7


@dataclass(frozen=True)
class Task:
    """One forecast to make.

    Attributes:
        clock: The time grid of the series.
        issue_time: When the forecast is issued, in epoch seconds.
        first_interval: The index on `clock` of the first interval to forecast.
        stop_interval: The index after the last interval to forecast.
        quantiles: The quantile levels, in ascending order. They always include 0.5.
        seed: The seed for any random numbers.
    """

    clock: TimeGrid
    issue_time: int
    first_interval: int
    stop_interval: int
    quantiles: tuple[float, ...]
    seed: int

    @property
    def issued_at(self) -> pd.Timestamp:
        """The issue time as a local timestamp."""
        return self.clock.to_timestamp(self.issue_time)

    @property
    def times(self) -> pd.DatetimeIndex:
        """The local start time of each interval to forecast."""
        return self.clock.to_timestamps(
            self.clock.get_interval_start(np.arange(self.first_interval, self.stop_interval))
        )


def stack_task_spans(tasks: Sequence[Task]) -> Ints:
    """Return the issue times, first intervals and stop intervals of `tasks`, shape (3, tasks)."""
    spans = [(task.issue_time, task.first_interval, task.stop_interval) for task in tasks]
    return np.array(spans).T


@runtime_checkable
class Model(Protocol):
    """A forecasting model. It holds hyperparameters; what it learns goes in a state of any type.

    Every history that a model receives contains only what was known at the issue time.
    """

    def fit(self, history: History, task: Task) -> Any:
        """Fit to `history` from scratch, and return the state. `task` is the first to predict."""

    def update(self, state: Any, history: History) -> Any:
        """Return a state that includes the readings added to `history` since `state` was made."""

    def predict(self, state: Any, task: Task) -> Floats:
        """Return the forecast loads: shape (times, quantiles), or (times,) for a point forecast."""


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What a model offers beyond `Model`. A model declares these in its `capabilities` attribute.

    Attributes:
        supports_batches: It implements `BatchModel`.
        provides_details: It implements `DetailedModel`.
        supports_partial_tasks: `predict` accepts any subrange and any quantiles of the task that
            `fit` received.
        learns_in_update: `update` may change fitted parameters, so a stored state cannot serve an
            issue time before its last update.
    """

    supports_batches: bool = False
    provides_details: bool = False
    supports_partial_tasks: bool = False
    learns_in_update: bool = True


def get_capabilities(model: Model) -> Capabilities:
    """Return the capabilities that `model` declares, or the defaults, which assume nothing."""
    declared = getattr(model, "capabilities", None)
    return declared if isinstance(declared, Capabilities) else Capabilities()


class BatchModel(Model, Protocol):
    """A model that predicts many issue times in one pass.

    Its state has been updated to the last of them, so the model itself must restrict each forecast
    to the data known at its issue time.
    """

    def predict_batch(self, state: Any, tasks: Sequence[Task]) -> list[Floats]:
        """Return what `predict` would have returned at each task's issue time."""


class PredictionDetails(NamedTuple):
    """One forecast, with the ensemble weights and the residual history behind it.

    Attributes:
        quantiles: The forecast loads, shape (times, quantiles).
        weights: The weight of each ensemble member, shape (times,). Empty for a single model.
        residuals: The standardized residuals at the same leads from earlier daily origins, most
            recent first, shape (days, times). NaN where unknown.
    """

    quantiles: Floats
    weights: dict[str, Floats]
    residuals: Floats


class DetailedModel(Model, Protocol):
    """A model that also reports its member weights, its residuals and the fallbacks of its fit."""

    def predict_with_details(self, state: Any, task: Task) -> PredictionDetails:
        """Return `predict`'s quantiles with the member weights and residuals behind them."""

    def get_fit_messages(self, state: Any) -> tuple[Message, ...]:
        """Return a message for each fallback that the fit took."""
