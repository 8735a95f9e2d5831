"""The inputs of the network: one lead segment of one series, from an origin on every day."""

from typing import Any, NamedTuple

import numpy as np

from loadahead.models.pretrained.network.backend import Array

HOURS_PER_DAY = 24
WEATHER_WINDOW_HOURS = 96
# The channels of a weather window are these, in °C, %, W/m², m/s and %, then the generic ones.
PHYSICAL_CHANNELS = ("temperature", "humidity", "irradiance", "wind_speed", "cloud_cover")
# Other covariates are standardized.
GENERIC_CHANNEL_COUNT = 3
CHANNEL_COUNT = len(PHYSICAL_CHANNELS) + GENERIC_CHANNEL_COUNT
# The latest target day that training covers, as `NetworkInputs.lag_days`.
MAX_LAG_DAYS = 16
# The typical daily cycle of air temperature at each hour's midpoint, with a range of 1.
_DIURNAL_CYCLE = np.interp(
    np.arange(HOURS_PER_DAY) + 0.5, [0, 6, 10, 15, 19, 24], [0.25, 0, 0.6, 1, 0.62, 0.25]
)


class DayColumns(NamedTuple):
    """The calendar of consecutive days. Each column has shape (days,), and a flag is 0 or 1.

    Attributes:
        weekday: 0 for Monday.
        day_type: 0 for a workday, 1 and 2 for the first and second weekend day, 3 for a holiday.
        day_of_year: From 1.
        holiday_id: A positive code for the name of the nearest holiday, or 0 if none is near.
        holiday_offset: Days since the first official day of that holiday.
        festival_offset: Days since the nearest Spring Festival if `is_lunar`, or else Christmas.
        is_lunar: Whether the country observes Spring Festival.
        is_official: Whether it is a holiday on its nominal date.
        is_moved: Whether it is a day off for a holiday on another date.
        is_optional: Whether it is a workday on which part of the economy closes.
        is_makeup: Whether it is a workday on a weekend.
        is_bridge: Whether it is a single workday between a holiday and another day off.
        break_days: The length of its holiday break, or 0.
        break_day: Its 1-based index in that break, or 0.
        follows_day_off: Whether the previous day is no workday.
        precedes_day_off: Whether the next day is no workday.
        follows_official: `is_official` of the previous day.
        precedes_official: `is_official` of the next day.
        daylight_saving_hours: The UTC offset of civil time, less its minimum.
    """

    weekday: Array
    day_type: Array
    day_of_year: Array
    holiday_id: Array
    holiday_offset: Array
    festival_offset: Array
    is_lunar: Array
    is_official: Array
    is_moved: Array
    is_optional: Array
    is_makeup: Array
    is_bridge: Array
    break_days: Array
    break_day: Array
    follows_day_off: Array
    precedes_day_off: Array
    follows_official: Array
    precedes_official: Array
    daylight_saving_hours: Array


class NetworkInputs(NamedTuple):
    """A row for each daily origin, and the blocks of lead time to predict from it.

    All blocks lie on one day, the row's *target day*. Everything in row `i` was known at its issue
    time, except `block_loads`, which is known in row `i + lag_days`. Loads are transformed, and NaN
    where unknown.

    Attributes:
        past_loads: The mean load in each of the 24 hours before the origin, (rows, 24).
        latest_loads: The last reading, and the mean of the last quarter of an hour, (rows, 2).
        block_loads: The mean load of each block, (rows, blocks).
        past_weather: The hourly values up to the origin, (channels, rows, `WEATHER_WINDOW_HOURS`).
            A channel is finite throughout, or NaN if the series lacks it.
        target_weather: The same, up to the end of the target day.
        has_weather: Whether the target day's weather is data and not imputed, (rows,).
        is_daily_weather: Whether the temperature comes from `expand_daily_temperature`.
        origin_days: The calendar of the day of each row's last reading.
        target_days: The calendar of each row's target day.
        origin_hour: The origin's time of day, above 0 and at most 24.
        lead_hours: The time from the origin to each block's midpoint, (blocks,).
        block_hours: The length of each block, (blocks,).
        lag_days: The number of rows after which a row's blocks are all known; an integer.
        is_logarithmic: Whether the transform of the load is logarithmic.
    """

    past_loads: Array
    latest_loads: Array
    block_loads: Array
    past_weather: Array
    target_weather: Array
    has_weather: Array
    is_daily_weather: Array
    origin_days: DayColumns
    target_days: DayColumns
    origin_hour: Array
    lead_hours: Array
    block_hours: Array
    lag_days: Array
    is_logarithmic: Array


def expand_daily_temperature(means: Array, ranges: Any) -> Array:
    """Add a typical daily cycle to daily `means`, given for each hour of whole days in axis -1.

    `ranges` is the maximum minus the minimum, and broadcasts to `means`.
    """
    cycle = np.resize(_DIURNAL_CYCLE - _DIURNAL_CYCLE.mean(), means.shape[-1])
    return means + ranges * cycle
