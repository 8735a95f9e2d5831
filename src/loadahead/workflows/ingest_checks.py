"""The plausibility checks of new readings, which `force` skips. A likely mistake raises."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from loadahead.arrays import Floats
from loadahead.data.calendar import Calendar
from loadahead.data.raw_series import RawSeries
from loadahead.data.replacements import find_implausible_replacement, get_load_at
from loadahead.data.series_names import find_respelled_name
from loadahead.data.time_grid import DAY, HOUR, TimeGrid, to_seconds
from loadahead.data.timezones import find_country_timezone
from loadahead.data.zone_rules import get_utc_offset
from loadahead.errors import InputError
from loadahead.forecasting.diagnostics import MAX_TIMEZONE_DIFFERENCE_SECONDS
from loadahead.forecasting.schedule import get_current_time
from loadahead.messages import Message
from loadahead.store.directory import StoreDirectory
from loadahead.store.forecast_archive import KEY_COLUMNS, format_month
from loadahead.store.value_tables import read_table

# A meter's clock may be this far ahead, as when it ignores the end of daylight saving time.
MAX_CLOCK_ERROR_SECONDS = HOUR
# A new series with a shorter history than this may be a stored one under a mistyped name.
MIN_OWN_HISTORY_SECONDS = 7 * DAY
# No forecast reaches further than this beyond its issue time.
MAX_LEAD_SECONDS = 32 * DAY
# Readings are a forecast if at least this many, and this fraction of them, equal it after rounding.
# The fraction leaves room for manual edits, unless rounding is coarse enough to match by chance.
MIN_MATCH_COUNT = 12
MIN_MATCH_FRACTION, MIN_COARSE_MATCH_FRACTION = 0.5, 0.95
# Rounding is coarse above this fraction of the mean load.
MAX_FINE_RESOLUTION = 2e-4
MAX_DECIMAL_COUNT = 6


class ImplausibleIngestError(InputError):
    """New readings are valid, but are probably not the ones that the user meant to store."""

    def __init__(self, cause: Message) -> None:
        super().__init__(Message("ingest.rejected", cause=cause))


def drop_future_zeros(new: RawSeries, calendar: Calendar) -> RawSeries:
    """Return `new` without the unfilled cells of a template, and reject other future readings.

    Those cells are a final run of zeros that reaches into the future, from the start of today on.
    `calendar` is that of the series in the store, whose country may give its time zone.
    """
    clock, now = new.clock, get_current_time(replace(new, calendar=calendar))
    times = clock.get_interval_start(new.first_interval + np.arange(len(new.values)))
    latest_time = now + _get_clock_tolerance(clock, calendar, now)
    nonzero_times = times[np.abs(new.values) > 0]
    today_start = clock.get_day_starts(clock.to_local_days(np.array([now])))[0]
    is_kept = np.isfinite(new.values) & (times <= nonzero_times.max(initial=today_start - 1))
    if (nonzero_times > latest_time).any():
        count, time = int((nonzero_times > now).sum()), clock.format_time(int(nonzero_times[-1]))
        raise ImplausibleIngestError(Message("ingest.future_readings", count=count, time=time))
    if times[-1] <= now:
        return new
    return replace(new, values=new.values[: np.flatnonzero(is_kept).max(initial=-1) + 1])


def check_replacements(stored: RawSeries, merged: RawSeries) -> None:
    """Reject readings that would replace those of `stored` by very different ones."""
    if replacement := find_implausible_replacement(stored, merged):
        raise ImplausibleIngestError(
            Message(
                "ingest.different_readings",
                count=replacement.day_count,
                time=stored.clock.format_time(replacement.time),
                stored=float(replacement.stored_value),
                new=float(replacement.new_value),
            )
        )


def check_new_name(new: RawSeries, absent_names: Iterable[str]) -> None:
    """Reject a new series that respells one of the stored series that the delivery lacks."""
    allow_typos = len(new.values) * new.clock.step < MIN_OWN_HISTORY_SECONDS
    if (stored_name := find_respelled_name(new.series, absent_names, allow_typos)) is not None:
        cause = Message("ingest.respelled_name", new=new.series, stored=stored_name)
        raise ImplausibleIngestError(cause)


def check_not_issued_forecast(
    directory: StoreDirectory, stored: RawSeries, merged: RawSeries
) -> None:
    """Reject new readings that equal a forecast that the store has issued, in whatever layout."""
    clock, intervals = merged.clock, merged.first_interval + np.arange(len(merged.values))
    is_new = (np.abs(merged.values) > 0) & (merged.values != get_load_at(stored, intervals))
    intervals, values = intervals[is_new], merged.values[is_new]
    # A stuck meter, or an estimate copied from the week before, equals the naive forecast.
    is_original = (values != get_load_at(merged, intervals - 7 * clock.slots)) & (
        values != get_load_at(merged, intervals - 1)
    )
    times, values = clock.get_interval_start(intervals[is_original]), values[is_original]
    if len(times) < MIN_MATCH_COUNT:
        return
    resolution = _find_resolution(values)
    is_coarse = resolution > MAX_FINE_RESOLUTION * np.abs(values).mean()
    min_fraction = MIN_COARSE_MATCH_FRACTION if is_coarse else MIN_MATCH_FRACTION
    months = format_month(int(times[0]) - MAX_LEAD_SECONDS), format_month(int(times[-1]))
    for month, entry in directory.series[stored.series]["forecasts"].items():
        if not months[0] <= month <= months[1]:
            continue
        table = read_table(directory, entry)
        forecast_times = table["time"].to_numpy().astype("M8[s]").astype(np.int64)
        indices = np.searchsorted(times, forecast_times).clip(max=len(times) - 1)
        has_reading = times[indices] == forecast_times
        is_match = np.abs(table["forecast"].to_numpy() - values[indices]) <= 0.501 * resolution
        if (has_reading & is_match).sum() < MIN_MATCH_COUNT:
            continue
        compared_rows = table.to_pandas().assign(is_match=is_match)[has_reading]
        for _, rows in compared_rows.groupby([*KEY_COLUMNS, "revision"]):
            if rows["is_match"].sum() >= max(MIN_MATCH_COUNT, min_fraction * len(rows)):
                time = clock.format_time(int(to_seconds(rows["issued_at"])[0]))
                raise ImplausibleIngestError(Message("ingest.issued_forecast", time=time))


def _find_resolution(values: Floats) -> float:
    """Return the power of ten to which `values` are rounded, at least 10 ** -MAX_DECIMAL_COUNT."""
    for decimal_count in range(MAX_DECIMAL_COUNT):
        if np.allclose(values, values.round(decimal_count), rtol=1e-12, atol=0):
            return 10.0**-decimal_count
    return 10.0**-MAX_DECIMAL_COUNT


def _get_clock_tolerance(clock: TimeGrid, calendar: Calendar, now: int) -> int:
    """Return the seconds by which a real reading on `clock` may start after `now`."""
    if clock.timezone is not None:
        return MAX_CLOCK_ERROR_SECONDS
    if (zone := find_country_timezone(calendar.country, now)) is None:
        return MAX_TIMEZONE_DIFFERENCE_SECONDS
    # Timezone-naive timestamps are in the country's time or in UTC.
    return MAX_CLOCK_ERROR_SECONDS + max(-int(get_utc_offset(zone, now)), 0)
