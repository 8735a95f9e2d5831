"""Conversion of an origin-lead matrix to the inputs of the pretrained network."""

import numpy as np

from loadahead.arrays import Bools, Floats
from loadahead.data.time_grid import HOUR, MINUTE
from loadahead.models.features.covariate_windows import LOOKBACK_DAYS, CovariateWindows
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.pretrained.calendar_columns import encode_days
from loadahead.models.pretrained.network.inputs import (
    CHANNEL_COUNT,
    HOURS_PER_DAY,
    PHYSICAL_CHANNELS,
    WEATHER_WINDOW_HOURS,
    DayColumns,
    NetworkInputs,
    expand_daily_temperature,
)
from loadahead.models.pretrained.weather_channels import ChannelSource, WeatherChannels

# Training has no block that is shorter, or whose midpoint is nearer to the origin than half of it.
MIN_BLOCK_HOURS = 5 * MINUTE / HOUR
LATEST_WINDOW_SECONDS = 15 * MINUTE


def build_network_inputs(matrix: OriginLeadMatrix, channels: WeatherChannels) -> NetworkInputs:
    """Return the inputs for all rows of `matrix`, with the covariates in `channels`."""
    series, origins = matrix.series, matrix.origins[:, None]
    hour_edges = origins + np.round(np.arange(-HOURS_PER_DAY, 1) * HOUR / series.step).astype(int)
    latest_counts = np.array([1, max(LATEST_WINDOW_SECONDS // series.step, 1)])
    origin_hour = matrix.segment.origin_slot * series.step / HOUR
    weather, has_weather = _build_weather_windows(matrix, channels)
    origin_index = LOOKBACK_DAYS * HOURS_PER_DAY + round(origin_hour)

    # The last reading before an origin at midnight is on the previous day.
    origin_offset, row_count = -int(origin_hour == 0), len(matrix.days)
    days = np.arange(matrix.days[0] + origin_offset, matrix.days[-1] + matrix.days_ahead + 1)
    calendar = np.array(encode_days(series.history.calendar, series.history.clock.timezone, days))

    def to_float32(values: object) -> np.ndarray:
        return np.asarray(values, np.float32)

    return NetworkInputs(
        past_loads=to_float32(series.compute_means(hour_edges[:, :-1], hour_edges[:, 1:])),
        latest_loads=to_float32(series.compute_means(origins - latest_counts, origins)),
        block_loads=to_float32(matrix.block_loads),
        past_weather=weather[..., origin_index - WEATHER_WINDOW_HOURS : origin_index],
        target_weather=weather[..., -WEATHER_WINDOW_HOURS:],
        has_weather=to_float32(has_weather),
        is_daily_weather=to_float32(channels.is_daily),
        origin_days=DayColumns(*calendar[:, :row_count]),
        target_days=DayColumns(*calendar[:, -row_count:]),
        origin_hour=to_float32(origin_hour or HOURS_PER_DAY),
        lead_hours=to_float32(np.maximum(matrix.lead_hours, MIN_BLOCK_HOURS / 2)),
        block_hours=to_float32(
            np.maximum(np.diff(matrix.block_edges) * series.step / HOUR, MIN_BLOCK_HOURS)
        ),
        lag_days=np.array(matrix.target_lag_days),
        is_logarithmic=to_float32(series.transform.is_logarithmic),
    )


def _build_weather_windows(
    matrix: OriginLeadMatrix, channels: WeatherChannels
) -> tuple[np.ndarray, Bools]:
    """Return each channel's window with 24 columns a day, (channels, rows, hours), in float32.

    The second result tells for each row whether the first covariate that is known ahead has data.
    """
    windows, history = CovariateWindows(matrix), matrix.series.history
    hour_count = len(windows.hour_indices) // windows.hours_per_day * HOURS_PER_DAY
    columns = ((np.arange(hour_count) + 0.5) * windows.hours_per_day / HOURS_PER_DAY).astype(int)
    has_data = []

    def build_window(source: ChannelSource) -> Floats:
        statistics, covariate = source.statistics, source.statistics.select_covariate(history)
        window = windows.get_window(statistics)
        if not covariate.is_past_only and covariate.name not in matrix.segment.missing_covariates:
            has_data.append(np.isfinite(window[:, windows.block_hours]).any(axis=1))
        mean, deviation = statistics.mean, statistics.standard_deviation
        imputed = mean + deviation * windows.impute_gaps((window - mean) / deviation, statistics)
        return source.convert_values(imputed[:, columns])

    by_name = {name: build_window(source) for name, source in channels.physical.items()}
    extremes = [build_window(source) for source in channels.extremes]
    if channels.is_daily:
        means = by_name["temperature"] if "temperature" in by_name else np.mean(extremes, axis=0)
        ranges = np.ptp(extremes, axis=0) if extremes else 0
        by_name["temperature"] = expand_daily_temperature(means, ranges)
    weather = np.full((CHANNEL_COUNT, len(matrix.days), hour_count), np.nan, np.float32)
    for name, window in by_name.items():
        weather[PHYSICAL_CHANNELS.index(name)] = window
    for index, source in enumerate(channels.generic, len(PHYSICAL_CHANNELS)):
        weather[index] = build_window(source)
    return weather, has_data[0] if has_data else np.ones(len(matrix.days), bool)
