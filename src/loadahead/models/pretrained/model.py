"""`pretrained`: the packaged network alone. Nothing is trained on the series."""

from dataclasses import dataclass
from typing import override

from loadahead.messages import Message
from loadahead.models.base import (
    DirectModel,
    FittedState,
    RollingOriginPredictions,
    declare_window_days,
)
from loadahead.models.ensemble.extrapolation_limit import limit_extrapolation
from loadahead.models.ensemble.temporal_disaggregation import disaggregate_blocks
from loadahead.models.features.covariate_statistics import describe_delays, fit_covariate_statistics
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.pretrained.calibration import NetworkCalibrator
from loadahead.models.pretrained.inference import predict_blocks
from loadahead.models.pretrained.weather_channels import WeatherChannels, assign_channels
from loadahead.models.protocol import Task

# A year and a few weeks: last year's holiday, and the days before it that its features need.
WINDOW_DAYS = 390


@dataclass(frozen=True, kw_only=True)
class Pretrained(DirectModel[WeatherChannels]):
    """A fit only assigns the covariates to the network's channels."""

    window_days: int = declare_window_days(WINDOW_DAYS)

    @override
    def fit_parameters(self, series: ScaledSeries, task: Task) -> WeatherChannels:
        return assign_channels(series, fit_covariate_statistics(series))

    @override
    def get_fit_messages(self, state: FittedState[WeatherChannels]) -> tuple[Message, ...]:
        return describe_delays(state.parameters.covariate_statistics)

    @override
    def predict_all_origins(
        self, channels: WeatherChannels, matrix: OriginLeadMatrix
    ) -> RollingOriginPredictions:
        forecast = predict_blocks(matrix, channels)
        return RollingOriginPredictions(
            matrix,
            disaggregate_blocks(matrix, limit_extrapolation(matrix, forecast.medians)),
            forecast.is_calibration_row,
            calibrate=NetworkCalibrator(forecast.quantiles),
        )
