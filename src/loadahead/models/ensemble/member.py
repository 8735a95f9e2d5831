"""The protocol of a per-series ensemble member, and the contexts that a member receives.

To add a member, subclass `Member` and list an instance in `Auto.build_members`.
"""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import ClassVar, Protocol

from loadahead.algorithms.gaussian_process import KernelHyperparameters
from loadahead.arrays import Floats
from loadahead.models.features.regression_dataset import RegressionDataset

DEFAULT_PRIOR_WEIGHT = 0.15

type PredictionCache = dict[Hashable, Floats]


class Stage(IntEnum):
    """How the output of a member's `predict` is used. Stages run in this order."""

    FEATURES = 0
    """As features of the forecast stage, shape (columns, rows, blocks). All columns are linear
    features, and the first is also a nonlinear one."""

    FORECAST = 1
    """To move the ensemble forecast toward it by a learned weight. The output is out-of-sample
    targets for the rows from `matrix.first_predicted_row` on, shape (rows, blocks)."""


@dataclass(frozen=True, eq=False)
class FitContext:
    """The inputs of `Member.fit`.

    Attributes:
        datasets: One for each segment of `select_training_matrices`, with the features of earlier
            stages.
        fit_kernel: Fits kernel hyperparameters to such datasets.
        seed: The task's random seed.
    """

    datasets: list[RegressionDataset]
    fit_kernel: Callable[[list[RegressionDataset]], KernelHyperparameters]
    seed: int

    @property
    def training_day_count(self) -> int:
        """The number of training days that every dataset has."""
        return min(dataset.training_day_count for dataset in self.datasets)

    @property
    def is_whole_day(self) -> bool:
        """Whether the leads of `datasets` span a day."""
        lead_count = sum(len(dataset.matrix.leads) for dataset in self.datasets)
        return lead_count >= self.datasets[0].matrix.series.slots


@dataclass(frozen=True, eq=False)
class PredictionContext:
    """The inputs of `Member.predict` for one lead segment.

    Attributes:
        dataset: The segment's regression problem, with the features of earlier stages.
        cache: For results that the segments of one prediction share. It is discarded afterward.
            Keys start with the member's name.
    """

    dataset: RegressionDataset
    cache: PredictionCache = field(default_factory=dict)


class Member[State](Protocol):
    """An ensemble member. It holds hyperparameters, and `fit` returns what it learns.

    So that a store can save it, `State` must consist of arrays, scalars, built-in containers, and
    dataclasses from `loadahead.models` or `loadahead.algorithms`.

    Attributes:
        name: Its name in the `without` setting and in the table of weights.
        stage: How its predictions are used.
        supports_parallel_segments: Whether several lead segments may be predicted at a time.
    """

    name: str
    stage: ClassVar[Stage] = Stage.FORECAST
    supports_parallel_segments: ClassVar[bool] = True

    def check_requirements(self) -> None:
        """Raise `InputError` if an optional dependency is missing. Called before any training."""
        return

    def is_enabled(self, context: FitContext) -> bool:
        """Return whether the member takes part in this fit."""
        return True

    def compute_prior_weights(self, dataset: RegressionDataset) -> Floats | float:
        """Return its weight before residuals are considered; broadcasts to the predicted rows."""
        return DEFAULT_PRIOR_WEIGHT

    @abstractmethod
    def fit(self, context: FitContext) -> State:
        """Return the state, which stays fixed until the next fit."""

    @abstractmethod
    def predict(self, state: State, context: PredictionContext) -> Floats:
        """Predict each row of `context.dataset` out of sample. `Stage` gives the shape.

        A forecast may be NaN, except from the first member of that stage.
        """
