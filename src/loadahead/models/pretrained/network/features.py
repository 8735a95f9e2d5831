"""The network's features. Those of a row use only what was known at its issue time."""

from typing import Any, NamedTuple

import numpy as np

from loadahead.models.pretrained.network.anomalies import compute_profile, fit_weather_responses
from loadahead.models.pretrained.network.backend import (
    Array,
    accumulate_rows,
    average_rows,
    compute_ages,
    compute_decay,
    delay_rows,
    stack_channels,
    to_float,
)
from loadahead.models.pretrained.network.calendar_terms import (
    build_calendar_terms,
    compute_festival_proximity,
    compute_representativeness,
    relate_days,
)
from loadahead.models.pretrained.network.inputs import (
    HOURS_PER_DAY,
    WEATHER_WINDOW_HOURS,
    NetworkInputs,
)
from loadahead.models.pretrained.network.weather_terms import build_weather_terms

PROFILE_DAYS = 20
RECENT_SPANS_HOURS = (0.5, 1.5, 4, 16)
# The weight of a day without weather data in a profile or a regression.
MISSING_WEATHER_WEIGHT = 0.02
# An analog is a day at least this much earlier, so that it is from another occurrence of a holiday.
MIN_ANALOG_AGE_DAYS = 30
# In transformed load. The prior applies until two consecutive days have readings.
MIN_SCALE, PRIOR_SCALE = 1e-5, 0.05
# The limit on a target or a load feature, as a multiple of the scale.
MAX_SCALED_LOAD = 100


class Features(NamedTuple):
    """The arrays that the network reads. Transformed load is `baseline + scale * target`.

    Attributes:
        load_terms: Estimates of the target and its components, (rows, blocks, terms).
        block_terms: Weather and lead time, (rows, blocks, terms).
        row_terms: What all blocks of a row share, such as the calendar, (rows, terms).
        targets: The actual values, or 0 where `is_labeled` is 0, (rows, blocks).
        is_labeled: 1 where the load is known and has a baseline, (rows, blocks).
        baseline: A simple forecast, (rows, blocks).
        scale: The usual change of the load from one day to the next, (rows, blocks).
    """

    load_terms: Array
    block_terms: Array
    row_terms: Array
    targets: Array
    is_labeled: Array
    baseline: Array
    scale: Array


class _PastDay(NamedTuple):
    """The 24 hours before each origin, (rows, 24, ...).

    Attributes:
        loads: The load, or 0 where unknown.
        is_observed: 1 where the load is known.
        is_usable: 1 where it also has a profile.
        profile: The load's profile.
        anomalies: The deviations of the load and the weather terms from their profiles.
        residuals: The part of the load's anomaly that the slow regression does not explain.
        responses: The result of `fit_weather_responses`, (rows, terms, 2).
        scale: The usual absolute change of the load from one day to the next.
    """

    loads: Array
    is_observed: Array
    is_usable: Array
    profile: Array
    anomalies: Array
    residuals: Array
    responses: Array
    scale: Array


def build_features(xp: Any, inputs: NetworkInputs) -> Features:
    """Compute the features of `inputs` with the array module `xp`."""
    past, days, lag = _analyze_past_day(xp, inputs), inputs.target_days, inputs.lag_days
    clock_hours = (inputs.origin_hour + inputs.lead_hours) % HOURS_PER_DAY
    positions = clock_hours + (WEATHER_WINDOW_HOURS - HOURS_PER_DAY)
    weather = build_weather_terms(xp, inputs.target_weather, positions, clock_hours)
    loads, is_observed = _split_missing(xp, inputs.block_loads)
    day_types = days.day_type[:, None]
    day_weights = compute_representativeness(xp, days) * _weigh_by_weather(inputs.has_weather)
    channels = xp.concatenate([loads[..., None], weather], -1)
    profile = compute_profile(
        xp, channels, is_observed * day_weights[:, None], day_types, PROFILE_DAYS, lag
    )
    is_labeled = is_observed * profile.exists
    weather_anomalies = (weather - profile.values[..., 1:]) * profile.exists[..., None]
    slow_effect, fast_effect = xp.moveaxis(weather_anomalies @ past.responses, -1, 0)
    past_mean = _average_hours(past.loads, past.is_observed)
    typical = xp.where(profile.exists > 0, profile.values[..., 0], past_mean)
    expected = typical + slow_effect
    residuals = (loads - expected) * is_labeled

    # The index into the past day of each block's time of day.
    same_hours = inputs.lead_hours.astype(np.int32) % HOURS_PER_DAY
    row_scale = past.scale.mean(1, keepdims=True)
    scale = (past.scale[:, same_hours] + row_scale) / 2
    recent_weights = _build_recent_weights(xp, past.is_usable)
    recent = list(xp.moveaxis(recent_weights @ past.residuals[..., None], 1, 0))
    latest = _compute_latest_deviations(xp, inputs, past)
    short = compute_profile(
        xp, residuals[..., None], is_labeled * day_weights[:, None], day_types, 3, lag
    ).values[..., 0]
    # The latest residual gives way to the recent ones within hours, and these fade within weeks.
    lasting = 0.3 * (short + recent[2] + recent[3]) * compute_decay(xp, inputs.lead_hours, 300)
    immediate = recent[0] + latest[0] * compute_decay(xp, inputs.lead_hours, 1)
    baseline = expected + lasting + (immediate - lasting) * compute_decay(xp, inputs.lead_hours, 3)

    has_past = past.is_usable.max(1, keepdims=True)
    level = _average_hours(past.profile, past.is_usable)
    load_terms = [slow_effect, fast_effect, short, baseline - expected, *recent, *latest]
    load_terms += [
        past.residuals[:, (same_hours + offset) % HOURS_PER_DAY] for offset in (-1, 0, 1)
    ]
    load_terms += [delay_rows(xp, residuals, lag + age) for age in (0, 1)]
    load_terms += _average_same_weekday(xp, residuals, is_labeled * day_weights[:, None], lag)
    load_terms += [
        past.anomalies[:, same_hours, 0],
        (past.loads[:, same_hours] - typical) * past.is_observed[:, same_hours],
        _average_hours(past.anomalies[..., 0], past.is_usable),
        delay_rows(xp, recent[3], 1),
        average_rows(xp, loads, is_observed, 200, lag) - typical,
        (average_rows(xp, loads, is_observed, 7, lag) - typical) / 2,
        (typical - level) * has_past / 3,
    ]
    load_terms += _build_analog_terms(
        xp, inputs, loads, is_labeled, has_past, baseline, (baseline, expected, past_mean, level)
    )

    angle = clock_hours * (2 * np.pi / HOURS_PER_DAY)
    block_terms = [wave(order * angle) for order in (1, 2, 3) for wave in (xp.sin, xp.cos)]
    block_terms += [xp.log(inputs.lead_hours) / 2 - 1, xp.log(inputs.block_hours) / 2]
    block_terms += [compute_decay(xp, inputs.lead_hours, hours) for hours in (0.5, 3, 12)]
    block_terms += [past.is_usable[:, same_hours], xp.log(scale / row_scale) * 2]
    past_anomalies = past.anomalies[..., 1:]
    block_groups = [weather_anomalies, weather / 2, past_anomalies[:, same_hours] / 1.5]

    history_days = xp.cumsum(past.is_observed.mean(1))
    row_terms = [xp.log1p(history_days) / 2 - 2, xp.tanh(history_days / 10), history_days > 360]
    row_terms += [past.is_usable[:, -1], past.is_usable.mean(1), xp.log(row_scale[:, 0]) / 2 + 1.5]
    row_terms += [inputs.has_weather, inputs.is_daily_weather, inputs.is_logarithmic]
    row_terms += [lag == 1, xp.log(to_float(lag)), *xp.isfinite(inputs.target_weather[:, :, -1])]
    row_terms += [
        wave(inputs.origin_hour * (2 * np.pi / HOURS_PER_DAY)) for wave in (xp.sin, xp.cos)
    ]
    row_groups = [build_calendar_terms(xp, days, inputs.origin_days)]
    row_groups += [
        (recent_weights[:, index, None] @ past_anomalies)[:, 0] / 1.5 for index in (1, 3)
    ]

    def clip_scaled(values: Array) -> Array:
        return xp.clip(values, -MAX_SCALED_LOAD, MAX_SCALED_LOAD)

    return Features(
        load_terms=clip_scaled(stack_channels(xp, load_terms) / scale[..., None]),
        block_terms=xp.concatenate([stack_channels(xp, block_terms), *block_groups], -1),
        row_terms=xp.concatenate([stack_channels(xp, row_terms), *row_groups], -1),
        targets=clip_scaled((loads - baseline) / scale) * is_labeled,
        is_labeled=is_labeled,
        baseline=baseline,
        scale=scale,
    )


def _analyze_past_day(xp: Any, inputs: NetworkInputs) -> _PastDay:
    """Decompose the load in the 24 hours before each origin."""
    hours_to_origin = xp.arange(HOURS_PER_DAY, 0, -1, dtype=np.float32) - 0.5
    clock_hours = inputs.origin_hour - hours_to_origin

    def select_by_hour(column: Array) -> Array:
        """Expand a column of the origin's day. Hours before its midnight get the previous day's."""
        return xp.where(clock_hours < 0, delay_rows(xp, column, 1)[:, None], column[:, None])

    positions = WEATHER_WINDOW_HOURS - hours_to_origin
    weather = build_weather_terms(xp, inputs.past_weather, positions, clock_hours % HOURS_PER_DAY)
    loads, is_observed = _split_missing(xp, inputs.past_loads)
    days = inputs.origin_days
    weights = is_observed * select_by_hour(compute_representativeness(xp, days))
    weights *= _weigh_by_weather(delay_rows(xp, inputs.has_weather, inputs.lag_days))[:, None]
    channels = xp.concatenate([loads[..., None], weather], -1)
    profile = compute_profile(xp, channels, weights, select_by_hour(days.day_type), PROFILE_DAYS, 1)
    is_usable = is_observed * profile.exists
    anomalies = (channels - profile.values) * is_usable[..., None]
    load_anomalies, weather_anomalies = anomalies[..., 0], anomalies[..., 1:]

    # The mean of square roots is robust to holidays. The recent mean reacts to a sudden change.
    has_change = is_observed * delay_rows(xp, is_observed, 1)
    changes = xp.abs(loads - delay_rows(xp, loads, 1)) * has_change
    usual_change = average_rows(xp, xp.sqrt(changes), has_change, 150) ** 2
    scale = 1.2 * usual_change + 0.1 * average_rows(xp, changes, has_change, 5) + MIN_SCALE
    scale += PRIOR_SCALE * to_float(xp.cumsum(has_change.sum(1)) < HOURS_PER_DAY)[:, None]

    outlier_ratios = load_anomalies / (5 * scale.mean(1, keepdims=True))
    weights /= xp.sqrt(1 + outlier_ratios * outlier_ratios)
    responses = fit_weather_responses(xp, weather_anomalies, load_anomalies, weights)
    residuals = load_anomalies - (weather_anomalies @ responses[..., :1])[..., 0]
    return _PastDay(
        loads,
        is_observed,
        is_usable,
        profile.values[..., 0],
        anomalies,
        residuals,
        responses,
        scale,
    )


def _build_recent_weights(xp: Any, is_usable: Array) -> Array:
    """Return weights that average the past day over each of `RECENT_SPANS_HOURS`.

    The shape is (rows, spans, 24). They sum to less than 1 if readings are missing.
    """
    ages = xp.arange(HOURS_PER_DAY - 1, -1, -1, dtype=np.float32)
    spans = xp.asarray(RECENT_SPANS_HOURS, np.float32)
    weights = compute_decay(xp, ages, spans[:, None]) * is_usable[:, None]
    return weights / (weights.sum(-1, keepdims=True) + 0.01)


def _compute_latest_deviations(xp: Any, inputs: NetworkInputs, past: _PastDay) -> list[Array]:
    """Return how far each of `latest_loads` is from its hour's mean, beyond the usual distance."""
    loads, is_observed = _split_missing(xp, inputs.latest_loads)
    deviations = (loads - past.loads[:, -1:]) * is_observed
    day_types = inputs.origin_days.day_type[:, None]
    usual = compute_profile(xp, deviations[..., None], is_observed, day_types, PROFILE_DAYS, 1)
    unusual = (deviations - usual.values[..., 0]) * is_observed
    return [unusual[:, :1], unusual[:, 1:]]


def _average_same_weekday(xp: Any, residuals: Array, weights: Array, lag: Array) -> list[Array]:
    """Return the latest known of `residuals` on each row's weekday, and their mean over weeks."""
    row_count, block_count = residuals.shape
    weekly_lag = (lag + 6) // 7 * 7
    samples = xp.stack([residuals * weights, weights], 1)
    weeks = xp.pad(samples, ((0, -row_count % 7), (0, 0), (0, 0))).reshape(-1, 7, 2, block_count)
    sums = accumulate_rows(xp, weeks, 6).reshape(-1, 2, block_count)[:row_count]
    means = sums[:, 0] / (sums[:, 1] + 0.5)
    return [delay_rows(xp, values, weekly_lag) for values in (residuals, means)]


def _build_analog_terms(
    xp: Any,
    inputs: NetworkInputs,
    loads: Array,
    is_labeled: Array,
    has_references: Array,
    baseline: Array,
    references: tuple[Array, ...],
) -> list[Array]:
    """Forecast holidays and festival weeks from their earlier occurrences.

    For each of `references`, the forecast is that reference plus the load's mean deviation from it
    on the analog days. It is returned as a difference from `baseline`, or 0 without analogs or
    where `has_references` is 0.
    """
    days = inputs.target_days
    relations = relate_days(xp, days)
    is_earlier = compute_ages(xp, len(loads)) >= xp.maximum(MIN_ANALOG_AGE_DAYS, inputs.lag_days)
    near_festival = xp.minimum(3 * compute_festival_proximity(xp, days), 1)[:, None]
    same_festival_day = compute_decay(xp, relations.festival_distance, 0.6) * near_festival
    weights = is_labeled * has_references
    samples = xp.stack([*((loads - values) * weights for values in references), weights], 1)
    terms = []
    for similarity in (relations.same_holiday, same_festival_day):
        products = (similarity * is_earlier) @ samples.reshape(len(loads), -1)
        *sums, counts = xp.moveaxis(products.reshape(samples.shape), 1, 0)
        terms += [
            (total + counts * (values - baseline)) / (counts + 0.1) * has_references
            for total, values in zip(sums, references, strict=True)
        ]
    return terms


def _split_missing(xp: Any, values: Array) -> tuple[Array, Array]:
    """Return `values` with 0 for NaN, and 1 where they are finite."""
    is_finite = xp.isfinite(values)
    return xp.where(is_finite, values, 0), to_float(is_finite)


def _average_hours(values: Array, weights: Array) -> Array:
    """Return the weighted mean over axis 1, shape (rows, 1), or 0 if `weights` are all 0."""
    return (values * weights).sum(1, keepdims=True) / (weights.sum(1, keepdims=True) + 1e-9)


def _weigh_by_weather(has_weather: Array) -> Array:
    return MISSING_WEATHER_WEIGHT + (1 - MISSING_WEATHER_WEIGHT) * has_weather
