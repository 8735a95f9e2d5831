"""Random training examples from a `TrainingSeries`, in JAX, so that they are made on the device."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from loadahead.models.pretrained.network.inputs import (
    HOURS_PER_DAY,
    MAX_LAG_DAYS,
    PHYSICAL_CHANNELS,
    WEATHER_WINDOW_HOURS,
    DayColumns,
    NetworkInputs,
)
from training.simulator.series import TrainingSeries

# The days of a series before the first origin, and in total beyond an example's rows.
LOOKBACK_DAYS = WEATHER_WINDOW_HOURS // HOURS_PER_DAY
MARGIN_DAYS = LOOKBACK_DAYS + MAX_LAG_DAYS + 2
# Load within the hour is simulated in cells of 5 minutes, for the two hours on each side of the
# origin.
CELLS_PER_HOUR, DETAILED_HOURS = 12, 4
LAG_WEIGHTS = np.array([50, 24, *[3.2] * 6, *[0.85] * (MAX_LAG_DAYS - 8)])
ORIGIN_HOUR_WEIGHTS = np.array([*[1] * 6, *[7] * 6, *[1.5] * 11, 32])


class ExampleShape(NamedTuple):
    """The size of a batch. A step that uses few blocks of each row covers more series."""

    example_count: int
    row_count: int
    block_count: int


class _Segment(NamedTuple):
    """The time of the origins, and the blocks as ranges of cells after them."""

    origin_hour: Array
    lag_days: Array
    step_cells: Array
    start_cells: Array
    stop_cells: Array


def sample_example(
    key: Array, buffer: TrainingSeries, row_count: int, block_count: int
) -> NetworkInputs:
    """Cut an example at random from one of the series that `buffer` has along its axis 0."""
    keys = jax.random.split(key, 5)
    index = jax.random.randint(keys[0], (), 0, len(buffer.load))
    day_count = row_count + MARGIN_DAYS
    first_day = jax.random.randint(keys[1], (), 0, buffer.calendar.shape[-1] - day_count + 1)

    def slice_days(values: Array, per_day: int) -> Array:
        starts: tuple[Array | int, ...] = (index, *[0] * (values.ndim - 2), first_day * per_day)
        sizes = (1, *values.shape[1:-1], day_count * per_day)
        return jax.lax.dynamic_slice(values, starts, sizes)[0].astype(jnp.float32)

    load, weather = slice_days(buffer.load, 24), slice_days(buffer.weather, 24)
    calendar, has_weather = slice_days(buffer.calendar, 1), slice_days(buffer.has_weather, 1)
    segment = _sample_segment(keys[2], block_count)
    origin_days = LOOKBACK_DAYS + jnp.arange(row_count)
    origins = 24 * origin_days + segment.origin_hour
    days_ahead = (segment.origin_hour + segment.start_cells[0] // CELLS_PER_HOUR) // 24
    # As in a forecast, the first target day is the first day of the history.
    is_in_history = jnp.arange(len(load)) >= 24 * (LOOKBACK_DAYS + segment.lag_days)
    load, is_logarithmic = _transform_load(keys[3], jnp.where(is_in_history, load, jnp.nan))

    details = _simulate_details(keys[4], load[origins[:, None] + jnp.arange(-2, 2)])
    cells = jnp.arange(-2 * CELLS_PER_HOUR, 2 * CELLS_PER_HOUR)[:, None]

    def average_cells(starts: Array, stops: Array) -> Array:
        is_inside = (cells >= starts) & (cells < stops)
        return jnp.matmul(details, is_inside / (stops - starts), precision="highest")

    starts, stops = segment.start_cells, segment.stop_cells
    first_hours, last_hours = starts // CELLS_PER_HOUR, (stops - 1) // CELLS_PER_HOUR
    hourly_means = (load[origins[:, None] + first_hours] + load[origins[:, None] + last_hours]) / 2
    past_loads = load[origins[:, None] + jnp.arange(-24, 0)]
    latest_cells = jnp.array([segment.step_cells, jnp.maximum(segment.step_cells, 3)])
    is_hourly = segment.step_cells == CELLS_PER_HOUR
    latest_loads = jnp.where(
        is_hourly, past_loads[:, -1:], average_cells(-latest_cells, jnp.zeros(2))
    )

    generic = weather[:, len(PHYSICAL_CHANNELS) :]
    generic = (generic - generic.mean((0, 2), keepdims=True)) / (
        generic.std((0, 2), keepdims=True) + 0.2
    )
    observed, forecast = weather.at[:, len(PHYSICAL_CHANNELS) :].set(1.15 * generic)
    window = jnp.arange(-WEATHER_WINDOW_HOURS, 0)
    target_hours = 24 * (origin_days + days_ahead + 1)[:, None] + window
    is_past = target_hours < origins[:, None]
    return NetworkInputs(
        past_loads=past_loads,
        latest_loads=latest_loads,
        block_loads=jnp.where(
            stops - starts < CELLS_PER_HOUR, average_cells(starts, stops), hourly_means
        ),
        past_weather=observed[:, origins[:, None] + window],
        target_weather=jnp.where(is_past, observed[:, target_hours], forecast[:, target_hours]),
        has_weather=has_weather[origin_days + days_ahead],
        is_daily_weather=buffer.is_daily_weather[index],
        origin_days=DayColumns(*calendar[:, origin_days]),
        target_days=DayColumns(*calendar[:, origin_days + days_ahead]),
        origin_hour=segment.origin_hour.astype(jnp.float32),
        lead_hours=(starts + stops) / (2 * CELLS_PER_HOUR),
        block_hours=(stops - starts) / CELLS_PER_HOUR,
        lag_days=segment.lag_days,
        is_logarithmic=is_logarithmic,
    )


def _sample_segment(key: Array, block_count: int) -> _Segment:
    """Choose an origin, a segment of leads on one day, and evenly spread blocks within it."""
    uniforms = iter(jax.random.uniform(key, (8,)))

    def choose_index(weights: np.ndarray) -> Array:
        return (next(uniforms) > np.cumsum(weights)[:-1] / weights.sum()).sum()

    is_intraday = next(uniforms) < 0.13
    lag = jnp.where(is_intraday, 1, 1 + choose_index(LAG_WEIGHTS))
    any_hour = choose_index(np.ones(HOURS_PER_DAY))
    origin_hour = 1 + jnp.where(is_intraday, any_hour, choose_index(ORIGIN_HOUR_WEIGHTS))
    step_cells = jnp.array([1, 2, 3, 6, 12])[choose_index(np.array([2.5, 1, 2.5, 2, 2.5]))]
    # Midnight divides each 24 hours of lead time into two segments.
    midnight = 24 - origin_hour
    is_before_midnight = (midnight > 0) & (is_intraday | (24 * next(uniforms) < midnight))
    start = jnp.where(is_before_midnight, 0, midnight)
    stop = jnp.where(is_before_midnight, midnight, 24)
    stop = jnp.where(is_intraday, jnp.minimum(stop, 1 + jnp.floor(6 * next(uniforms) ** 3)), stop)
    hours = (
        start + (stop - start) * (jnp.arange(block_count) + 0.999 * next(uniforms)) / block_count
    )
    # Blocks are two hours wide after two days, and double in length within the first hour.
    width = jnp.where(lag > 2, 2, 1)
    first_hours = jnp.maximum((hours + origin_hour) // width * width - origin_hour, start)
    stop_hours = jnp.minimum(((hours + origin_hour) // width + 1) * width - origin_hour, stop)
    starts, stops = (CELLS_PER_HOUR * (24 * (lag - 1) + edge) for edge in (first_hours, stop_hours))
    steps = jnp.floor(hours**1.5 * CELLS_PER_HOUR / step_cells)
    power = 2 ** jnp.floor(jnp.log2(steps + 0.5))
    is_first_hour = starts == 0
    stops = jnp.where(is_first_hour, jnp.minimum(2 * power * step_cells, CELLS_PER_HOUR), stops)
    starts = jnp.where(is_first_hour, jnp.floor(power) * step_cells, starts)
    starts, stops = (jnp.round(edge).astype(jnp.int32) for edge in (starts, stops))
    return _Segment(origin_hour, lag, step_cells, starts, stops)


def _transform_load(key: Array, load: Array) -> tuple[Array, Array]:
    """Apply about the transform that `TargetTransform` chooses, or at random the linear one."""
    ratios = load / (jnp.nanmean(jnp.abs(load)) + 1e-6)
    is_mostly_positive = (ratios < 0.15).sum() < 0.01 * jnp.isfinite(ratios).sum()
    is_logarithmic = is_mostly_positive & (jax.random.uniform(key) < 0.93)
    clipped = jnp.maximum(ratios, 0.15)
    return jnp.where(is_logarithmic, jnp.log(clipped) + ratios / clipped, ratios), is_logarithmic


def _build_interpolation() -> np.ndarray:
    """Return the (hours, cells) map from hourly means to a piecewise linear curve with them."""
    times = (np.arange(DETAILED_HOURS * CELLS_PER_HOUR) + 0.5) / CELLS_PER_HOUR
    basis = np.array(
        [np.interp(times, np.arange(DETAILED_HOURS) + 0.5, row) for row in np.eye(DETAILED_HOURS)]
    )
    return np.linalg.solve(basis.reshape(DETAILED_HOURS, DETAILED_HOURS, -1).mean(-1), basis)


def _simulate_details(key: Array, hourly_means: Array) -> Array:
    """Draw a path in cells, (rows, cells), that has the `hourly_means`, (rows, hours).

    Its roughness is that of a random walk that would explain a random part of the hourly changes.
    """
    keys, shape = jax.random.split(key, 4), (len(hourly_means), DETAILED_HOURS * CELLS_PER_HOUR)
    changes = jnp.diff(hourly_means[:, 2] - hourly_means[:, 1])
    hourly_deviation = jnp.nan_to_num(1.3 * jnp.nanmean(jnp.sqrt(jnp.abs(changes))) ** 2)
    walk_size, noise_size, profile_size = jax.random.uniform(keys[0], (3,))
    walk = jnp.cumsum(jax.random.normal(keys[1], shape), 1) / np.sqrt(CELLS_PER_HOUR)
    path = (0.5 + 0.9 * walk_size) * walk + 0.8 * noise_size**2 * jax.random.normal(keys[2], shape)
    path += 0.4 * profile_size**2 * jnp.cumsum(jax.random.normal(keys[3], shape[1:]))
    path *= hourly_deviation
    path_means = path.reshape(shape[0], DETAILED_HOURS, -1).mean(-1)
    return path + jnp.matmul(hourly_means - path_means, _build_interpolation(), precision="highest")
