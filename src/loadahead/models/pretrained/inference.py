"""Running the pretrained network on an origin-lead matrix, with NumPy."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from loadahead.arrays import Bools, Floats
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.pretrained.matrix_inputs import build_network_inputs
from loadahead.models.pretrained.network.backend import NUMPY_BACKEND
from loadahead.models.pretrained.network.features import build_features
from loadahead.models.pretrained.network.forward import MEDIAN_INDEX, run_network
from loadahead.models.pretrained.network.layers import Weights
from loadahead.models.pretrained.weather_channels import WeatherChannels

WEIGHTS_PATH = Path(__file__).with_name("weights.safetensors")
# Forecasts from fewer days of history are too unlike later ones to calibrate their quantiles.
MIN_CALIBRATION_DAYS = 4
# The days before the fit that the network reads. Its memory grows with their square.
MAX_HISTORY_DAYS = 1140


class NetworkForecast(NamedTuple):
    """The network's predictions of the transformed load.

    Attributes:
        quantiles: At `QUANTILE_LEVELS`, shape (rows, blocks, levels).
        is_calibration_row: Whether a row had the load and the weather that a real forecast has.
    """

    quantiles: Floats
    is_calibration_row: Bools

    @property
    def medians(self) -> Floats:
        return self.quantiles[..., MEDIAN_INDEX]


@cache
def load_weights() -> Weights:
    """Return the packaged weights in float32."""
    return {name: values.astype(np.float32) for name, values in load_file(WEIGHTS_PATH).items()}


def predict_blocks(matrix: OriginLeadMatrix, channels: WeatherChannels) -> NetworkForecast:
    """Predict the blocks of `matrix` from `matrix.first_predicted_row` on."""
    series = matrix.series
    history = series.history.drop_before(
        series.history.first_interval
        + series.fitted_slot
        - series.first_slot
        - MAX_HISTORY_DAYS * series.slots
    )
    if history.first_interval > series.history.first_interval:
        matrix = replace(matrix, series=replace(series, history=history))
    inputs = build_network_inputs(matrix, channels)
    features = build_features(np, inputs)
    targets = run_network(NUMPY_BACKEND, load_weights(), inputs, features).quantiles
    quantiles = features.baseline[..., None] + features.scale[..., None] * targets.astype(float)
    has_history = np.cumsum(np.isfinite(inputs.past_loads).any(axis=1)) >= MIN_CALIBRATION_DAYS
    is_calibration_row = matrix.is_usable_row & has_history & (inputs.has_weather > 0)
    rows = slice(matrix.first_predicted_row, None)
    return NetworkForecast(quantiles[rows], is_calibration_row[rows])
