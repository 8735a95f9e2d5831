"""Fitting the per-series members, and combining them with the pretrained network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from loadahead.arrays import Floats
from loadahead.models.base import RollingOriginPredictions
from loadahead.models.ensemble.combination import EnsembleForecast, add_weighted_member
from loadahead.models.ensemble.member import (
    FitContext,
    Member,
    PredictionCache,
    PredictionContext,
    Stage,
)
from loadahead.models.ensemble.postprocessing import postprocess_predictions
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.regression_dataset import RegressionDataset
from loadahead.models.pretrained.calibration import NetworkCalibrator
from loadahead.models.pretrained.inference import predict_blocks
from loadahead.models.pretrained.weather_channels import WeatherChannels
from loadahead.parallel.threads import call_in_threads

NETWORK_NAME = "pretrained"


@dataclass(frozen=True, eq=False)
class EnsemblePipeline:
    """Starts from the network's forecast, and moves it toward that of each member in turn.

    Attributes:
        members: The per-series members. Those of `Stage.FEATURES` come first.
        prior_weight_days: The parameter of `add_weighted_member`.
    """

    members: Sequence[Member[Any]]
    prior_weight_days: int

    @property
    def supports_parallel_segments(self) -> bool:
        """Whether `predict` may run for several lead segments at a time."""
        return all(member.supports_parallel_segments for member in self.members)

    def check_requirements(self) -> None:
        """Raise `InputError` if a member lacks an optional dependency."""
        for member in self.members:
            member.check_requirements()

    def fit(self, context: FitContext) -> dict[str, Any]:
        """Fit each member that is enabled in `context`, and return the states by name."""
        states = {}
        for member in self.members:
            if member.is_enabled(context):
                state = states[member.name] = member.fit(context)
                if member.stage is Stage.FEATURES:
                    contexts = map(PredictionContext, context.datasets)
                    datasets = [_add_member_features(member, state, item) for item in contexts]
                    context = replace(context, datasets=datasets)
        return states

    def predict(
        self,
        states: Mapping[str, Any],
        channels: WeatherChannels | None,
        matrix: OriginLeadMatrix,
        build_dataset: Callable[[OriginLeadMatrix], RegressionDataset],
        cache: PredictionCache,
    ) -> RollingOriginPredictions:
        """Predict one lead segment.

        Args:
            states: The result of `fit`.
            channels: The network's covariates, or None to leave the network out.
            matrix: The segment.
            build_dataset: Builds its regression problem, without any member's features.
            cache: The `PredictionContext.cache` that all segments of this prediction share.
        """

        def predict_members() -> tuple[RegressionDataset, dict[str, Floats]]:
            context, predictions = PredictionContext(build_dataset(matrix), cache), {}
            for member in self.members:
                if member.name in states and member.stage is Stage.FEATURES:
                    dataset = _add_member_features(member, states[member.name], context)
                    context = replace(context, dataset=dataset)
                elif member.name in states:
                    predictions[member.name] = member.predict(states[member.name], context)
            return context.dataset, predictions

        if channels is None:
            return self._combine_predictions(*predict_members())
        network, members = call_in_threads(
            partial(predict_blocks, matrix, channels), predict_members
        )
        dataset, predictions = members
        targets = (
            network.medians - dataset.baseline[matrix.first_predicted_row :]
        ) / dataset.target_scale
        combined = self._combine_predictions(dataset, {NETWORK_NAME: targets} | predictions)
        return combined._replace(
            is_calibration_row=combined.is_calibration_row & network.is_calibration_row,
            calibrate=NetworkCalibrator(network.quantiles),
        )

    def _combine_predictions(
        self, dataset: RegressionDataset, predictions: Mapping[str, Floats]
    ) -> RollingOriginPredictions:
        """Start from the first of `predictions`, and add the others in their order."""
        matrix, members = dataset.matrix, {member.name: member for member in self.members}
        (first_name, first_targets), *others = predictions.items()
        forecast = EnsembleForecast(first_targets, {first_name: np.ones(len(first_targets))})
        for name, targets in others:
            forecast = add_weighted_member(
                forecast,
                name,
                targets,
                dataset.observed_targets[matrix.first_predicted_row :],
                matrix.target_lag_days,
                members[name].compute_prior_weights(dataset),
                self.prior_weight_days,
            )
        return postprocess_predictions(dataset, forecast)


def _add_member_features[State](
    member: Member[State], state: State, context: PredictionContext
) -> RegressionDataset:
    """Return `context.dataset` with the output of a `Stage.FEATURES` member as a feature group."""
    columns = member.predict(state, context)
    return context.dataset.add_feature_group(member.name, list(columns), [columns[0]])
