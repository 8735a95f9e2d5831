"""`auto`, the default model: the pretrained network, and members that are fitted to the series."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, override

from loadahead.algorithms.gaussian_process import (
    DEFAULT_STEP_COUNTS,
    KernelHyperparameters,
    StepCounts,
)
from loadahead.errors import InputError
from loadahead.messages import Message
from loadahead.models.base import (
    FittedState,
    RollingOriginModel,
    RollingOriginPredictions,
    predict_in_parallel,
)
from loadahead.models.ensemble.chronos_member import ChronosMember
from loadahead.models.ensemble.combination import DEFAULT_PRIOR_WEIGHT_DAYS
from loadahead.models.ensemble.exogenous_response import ExogenousResponseMember
from loadahead.models.ensemble.gaussian_process import GaussianProcessMember, fit_shared_kernel
from loadahead.models.ensemble.member import FitContext, Member, PredictionCache
from loadahead.models.ensemble.pipeline import NETWORK_NAME, EnsemblePipeline
from loadahead.models.ensemble.training_segments import select_training_matrices
from loadahead.models.features.covariate_statistics import describe_delays
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.regression_dataset import FeatureSchema, RegressionDataset
from loadahead.models.features.robust_weights import declare_huber_refit_count
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.hyperparameters import declare_range
from loadahead.models.pretrained.chronos import Chronos
from loadahead.models.pretrained.network.inputs import MAX_LAG_DAYS
from loadahead.models.pretrained.weather_channels import WeatherChannels, assign_channels
from loadahead.models.protocol import Task


@dataclass(frozen=True, eq=False)
class EnsembleParameters:
    """The result of a fit: the features, the network's covariates, and each member's state."""

    schema: FeatureSchema
    channels: WeatherChannels
    member_states: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Auto(RollingOriginModel[EnsembleParameters]):
    """The ensemble of the pretrained network and the members that `build_members` lists.

    A variant can override `build_members`, `build_dataset` and `fit_kernel`.

    Attributes:
        without: Comma-separated names of the members to exclude.
        chronos: Whether Chronos is a member. It needs the `chronos` extra.
        checkpoint: The Chronos checkpoint.
        kernel_steps: Optimizer steps for the kernel hyperparameters, on a short history.
        kernel_steps_long_history: The same on more than 250 training days.
        response_max_steps: The maximum number of training steps of the `response` member.
        prior_weight_days: The number of days of residuals that the prior weight of a per-series
            member counts as.
        huber_refit_count: The approximate number of refits, over the history, of the pilot
            regression that down-weights outliers.
    """

    without: str = ""
    chronos: bool = False
    checkpoint: str = Chronos.checkpoint
    kernel_steps: int = declare_range(DEFAULT_STEP_COUNTS.short, 0, 100)
    kernel_steps_long_history: int = declare_range(DEFAULT_STEP_COUNTS.long, 0, 100)
    response_max_steps: int = declare_range(1000, 1, 100_000)
    prior_weight_days: int = declare_range(DEFAULT_PRIOR_WEIGHT_DAYS, 1, 10_000)
    huber_refit_count: int = declare_huber_refit_count()

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        names, required_names = self.member_names, (NETWORK_NAME, GaussianProcessMember.name)
        if self._excluded_names - set(names) or self._excluded_names >= set(required_names):
            raise InputError(
                Message(
                    "models.setting.invalid_exclusion",
                    value=self.without,
                    choices=names,
                    required=required_names,
                )
            )

    @property
    def member_names(self) -> tuple[str, ...]:
        """The names that `without` accepts."""
        return (NETWORK_NAME, *(member.name for member in self.build_members()))

    def build_members(self) -> list[Member[Any]]:
        """List the per-series members, in the order in which they run and are combined."""
        members: list[Member[Any]] = [
            ExogenousResponseMember(self.response_max_steps),
            GaussianProcessMember(self._kernel_step_counts),
        ]
        if self.chronos:
            members.append(ChronosMember(Chronos(checkpoint=self.checkpoint)))
        return members

    def build_dataset(self, schema: FeatureSchema, matrix: OriginLeadMatrix) -> RegressionDataset:
        """Build the regression problem of `matrix` with the features in `schema`."""
        return RegressionDataset.from_matrix(matrix, schema, self.huber_refit_count)

    def fit_kernel(self, datasets: list[RegressionDataset]) -> KernelHyperparameters:
        """Fit to `datasets` the kernel hyperparameters that all blocks start from."""
        return fit_shared_kernel(datasets, self._kernel_step_counts)

    @override
    def fit_parameters(self, series: ScaledSeries, task: Task) -> EnsembleParameters:
        pipeline = self._build_pipeline()
        pipeline.check_requirements()
        schema = FeatureSchema.from_series(series)
        matrices = select_training_matrices(series, task)
        datasets = [self.build_dataset(schema, matrix) for matrix in matrices]
        states = pipeline.fit(FitContext(datasets, self.fit_kernel, task.seed))
        return EnsembleParameters(
            schema, assign_channels(series, schema.covariate_statistics), states
        )

    @override
    def get_fit_messages(self, state: FittedState[EnsembleParameters]) -> tuple[Message, ...]:
        return describe_delays(state.parameters.schema.covariate_statistics)

    @override
    def predict_matrices(
        self, parameters: EnsembleParameters, matrices: Iterable[OriginLeadMatrix]
    ) -> Iterator[RollingOriginPredictions]:
        pipeline, states = self._build_pipeline(), parameters.member_states
        build_dataset = partial(self.build_dataset, parameters.schema)
        cache: PredictionCache = {}

        def predict_matrix(matrix: OriginLeadMatrix) -> RollingOriginPredictions:
            # Beyond the leads of its training, the network runs only if nothing can replace it.
            is_replaceable = GaussianProcessMember.name in states
            is_excluded = NETWORK_NAME in self._excluded_names or (
                is_replaceable and matrix.target_lag_days > MAX_LAG_DAYS
            )
            channels = None if is_excluded else parameters.channels
            return pipeline.predict(states, channels, matrix, build_dataset, cache)

        if pipeline.supports_parallel_segments:
            return predict_in_parallel(predict_matrix, matrices)
        return map(predict_matrix, matrices)

    def _build_pipeline(self) -> EnsemblePipeline:
        excluded_names = self._excluded_names
        if GaussianProcessMember.name in excluded_names:
            excluded_names |= {ExogenousResponseMember.name}
        members = [member for member in self.build_members() if member.name not in excluded_names]
        return EnsemblePipeline(members, self.prior_weight_days)

    @property
    def _excluded_names(self) -> frozenset[str]:
        return frozenset(self.without.replace(",", " ").split())

    @property
    def _kernel_step_counts(self) -> StepCounts:
        return StepCounts(self.kernel_steps, self.kernel_steps_long_history)
