"""Detection of weather timestamps that are hours off, from the time of the daily peak."""

from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from loadahead.arrays import Floats, Ints
from loadahead.data import column_names
from loadahead.data.time_grid import DAY, HOUR, MINUTE, TimeGrid
from loadahead.data.timezones import find_timezone_country, is_named_timezone
from loadahead.errors import InputError
from loadahead.io.readers.columns.table_schema import TableSchema
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable
from loadahead.io.readers.weather.weather_clock import localize_weather_times
from loadahead.messages import Message, Severity

# The earliest, usual and latest local hour at which the 24-hour harmonic peaks, with the more
# reliable first. Civil time is up to an hour behind solar time, and over two ahead in Spain.
PEAK_HOURS = frozendict(irradiance=(9.5, 12.5, 15), temperature=(11.5, 15, 18))
# In western China the peak is an hour later still. None is an unknown country.
LATE_PEAK_COUNTRIES = ("CN", None)
# The same bounds for a load that follows human activity.
LOAD_PEAK_HOURS = (11, 19.5)
MAX_INSPECTED_ROW_COUNT = 20_000
# A day counts if it has this many changes of value, and no longer gap in seconds.
MIN_CHANGES_PER_DAY, MAX_GAP_SECONDS = 3, 6 * HOUR
# The mean resultant length of the days' phases, from 0 to 1, that shows a daily cycle.
MIN_PHASE_AGREEMENT = 0.5
# Weather fronts shift a day's peak by about this many hours, which a few days may not reveal.
MIN_PHASE_DEVIATION_HOURS = 1
RADIANS_PER_HOUR = 2 * np.pi / 24


class DailyPeak(NamedTuple):
    """The local `hour` at which the 24-hour harmonic peaks, within `margin` hours."""

    hour: float
    margin: float

    def is_outside(self, earliest: float, latest: float) -> bool:
        """Return whether the peak is evidently outside the hours `earliest` to `latest`."""
        distance = abs(_wrap_hours(self.hour - (earliest + latest) / 2))
        return distance > (latest - earliest) / 2 + self.margin


def estimate_daily_peak(local_seconds: Ints, values: Floats) -> DailyPeak | None:
    """Estimate the hour at which `values` peak. Return None if they show no daily cycle.

    Each whole day contributes the phase of the 24-hour harmonic of its changes, which a trend does
    not affect. The margin is three standard errors of the circular mean.
    """
    is_finite = np.isfinite(values)
    times, rows = np.unique(local_seconds[is_finite], return_index=True)
    changes, gaps = np.diff(values[is_finite][rows]), np.diff(times)
    midpoints = times[:-1] + gaps / 2
    days = np.unique(midpoints // DAY, return_inverse=True)[1]
    angles = midpoints % DAY / HOUR * RADIANS_PER_HOUR
    cosines, sines, change_counts, covered_seconds = (
        np.bincount(days, weights * (gaps <= MAX_GAP_SECONDS))
        for weights in (changes * np.cos(angles), changes * np.sin(angles), changes != 0, gaps)
    )
    is_whole = (change_counts >= MIN_CHANGES_PER_DAY) & (covered_seconds > DAY - 2 * HOUR)
    phasors = np.exp(1j * np.arctan2(sines, cosines)[is_whole])
    if len(phasors) < 2 or (agreement := min(abs(phasors.mean()), 1)) < MIN_PHASE_AGREEMENT:
        return None
    deviation = max(np.sqrt(-2 * np.log(agreement)) / RADIANS_PER_HOUR, MIN_PHASE_DEVIATION_HOURS)
    # The values peak a quarter of a day after their changes do.
    hour = (np.angle(phasors.mean()) / RADIANS_PER_HOUR + 6) % 24
    return DailyPeak(float(hour), float(3 * deviation / np.sqrt(len(phasors))))


def select_first_rows(schema: TableSchema) -> TimestampedTable:
    """Return the first `MAX_INSPECTED_ROW_COUNT` rows of `schema`."""
    row_count = min(len(schema.table.cells), MAX_INSPECTED_ROW_COUNT)
    return schema.timestamped.select_rows(np.arange(row_count))


def warn_of_shifted_weather(
    weather: TableSchema, columns: list[str], loads: list[TableSchema], timezone: tzinfo | None
) -> list[Message]:
    """Warn if the irradiance or temperature among `columns` of `weather` peaks at an odd hour.

    `loads` are the tables with load, and `timezone` is theirs.
    """
    timestamped = select_first_rows(weather)
    values = {
        column: timestamped.table.parse_numbers(column)
        for column in columns
        if column_names.get_named_weather_kind(column) in PEAK_HOURS
    }
    kinds = {
        column_names.detect_weather_kind(column, values[column]): column
        for column in reversed(values)
    }
    for kind, (earliest, usual, latest) in PEAK_HOURS.items():
        if not (column := kinds.get(kind)):
            continue
        times, _ = localize_weather_times(timestamped, np.isfinite(values[column]), None, timezone)
        local_seconds = TimeGrid(MINUTE, timezone=timezone).to_local_seconds(times)
        if not (peak := estimate_daily_peak(local_seconds, values[column])):
            continue
        shift = _wrap_hours(peak.hour - usual)
        extra_hours = int(find_timezone_country(timezone) in LATE_PEAK_COUNTRIES)
        if not peak.is_outside(earliest, latest + extra_hours) or (
            not is_named_timezone(timezone) and _is_load_shifted(loads, shift, timezone)
        ):
            break
        message = Message(
            "weather.shifted_cycle",
            Severity.WARNING,
            source=weather.table.source,
            column=column,
            hours=round(abs(shift)),
            direction=Message("weather.late") if shift > 0 else Message("weather.early"),
            peak=round(peak.hour) % 24,
        )
        return [message]
    return []


def _is_load_shifted(loads: list[TableSchema], shift: float, timezone: tzinfo | None) -> bool:
    """Return whether the load peaks at an odd hour that `shift` explains, as it does in UTC."""
    for schema in loads[:1]:
        timestamped = select_first_rows(schema)
        times = timestamped.to_epoch_seconds(timezone)
        try:
            values = timestamped.table.parse_numbers(schema.load_columns[0])
        except InputError:
            return False
        if peak := estimate_daily_peak(
            TimeGrid(MINUTE, timezone=timezone).to_local_seconds(times), values
        ):
            is_odd = DailyPeak(peak.hour, 0).is_outside(*LOAD_PEAK_HOURS)
            return is_odd and not DailyPeak(peak.hour - shift, 0).is_outside(*LOAD_PEAK_HOURS)
    return False


def _wrap_hours(hours: float) -> float:
    """Return the equivalent of `hours` from -12 to 12."""
    return (hours + 12) % 24 - 12
