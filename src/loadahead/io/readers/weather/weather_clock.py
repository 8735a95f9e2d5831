"""The time zone of a weather table, which may differ from the load's."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo

import numpy as np

from loadahead.arrays import Bools, Ints
from loadahead.data import column_names
from loadahead.data.time_grid import DAY, HOUR, MINUTE, TimeGrid
from loadahead.data.timezones import is_named_timezone
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.datetimes import LOCAL_TIME_PATTERN
from loadahead.io.readers.timestamps.localization import is_nonexistent_time, localize_timestamps
from loadahead.io.readers.timestamps.times_of_day import parse_offset
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable
from loadahead.messages import Message
from loadahead.options import parse_timezone

DETAIL_PATTERNS = column_names.VOCABULARY["clock_detail"]
# "UT" or "TU" counts only after a word for time, because "UT" also abbreviates Utah.
UNIVERSAL_TIME_PATTERN = re.compile(
    r"\b(?i:times?|hours?|uur|tijd|zeit|stunde|heures?|horas?|hh)\b[^\n,;]{0,20}\b(UT|TU)\b"
    r"|(?i:universal time|temps universel|weltzeit)|世界[时時]"
)
STANDARD_TIME_PATTERN = re.compile(r"(?i)(?<![a-z])(lst|local.standard.time)(?![a-z])")


def find_stated_timezone(table: SourceTable) -> tzinfo | None:
    """Return the time zone that the details or the notes of `table` state, or None.

    An offset precedes the name of a zone, because it applies all year.
    """
    notes = _join_notes(table)
    legends = [table.details.get(column, "") for column in table.find_role_columns("time")]
    match = UNIVERSAL_TIME_PATTERN.search(notes)
    is_universal = match and not LOCAL_TIME_PATTERN.search(notes, endpos=match.end())
    is_universal = is_universal or "(utc)" in "".join(legends).lower()
    return (
        _parse_detail(table, "offset_seconds", 1)
        or _parse_detail(table, "offset_hours", HOUR)
        or _parse_detail(table, "timezone", HOUR)
        or (UTC if is_universal else None)
    )


def find_mixed_timezones(table: SourceTable) -> str:
    """Return the time zones in the details of `table` if it lists several, and otherwise ""."""
    zones = table.details.get("timezone", "")
    return zones if re.search(r"/.*, .*/", zones) else ""


def find_site_timezone(table: SourceTable) -> tzinfo | None:
    """Return the local time of the weather's site, if the details of `table` state it.

    An offset of zero is local time only beside a geographic zone such as Europe/London.
    """
    if local := _parse_detail(table, "local_timezone", HOUR):
        return local
    stated = find_stated_timezone(table)
    has_offset = stated and stated.utcoffset(None)
    is_geographic = is_named_timezone(_parse_detail(table, "timezone", HOUR))
    return stated if has_offset or is_geographic else None


def localize_weather_times(
    timestamped: TimestampedTable,
    has_value: Bools,
    issue_times: Ints | None,
    load_timezone: tzinfo | None,
) -> tuple[Ints, Bools]:
    """Return the times of one column in the load's epoch seconds, and whether each time exists.

    Naive timestamps are in `timestamped.timezone`, or else in `load_timezone`, without daylight
    saving time if the table says so. The other arguments are those of `localize_timestamps`.

    Raises:
        InputError: The timestamps are in several time zones.
    """
    if timestamped.is_date_only:
        # A date denotes the whole local day, even if it was saved as midnight UTC, or if a clock
        # change skips that midnight.
        days = replace(timestamped, offsets=None)
        is_existing = np.ones_like(has_value)
        return localize_timestamps(days, has_value, load_timezone, issue_times), is_existing
    table, zone = timestamped.table, timestamped.timezone or load_timezone
    if zone and not timestamped.timezone and timestamped.offsets is None:
        if zones := find_mixed_timezones(table):
            raise InputError(Message("weather.several_zones", source=table.source, zones=zones))
        if STANDARD_TIME_PATTERN.search("\n".join([*timestamped.columns, _join_notes(table)])):
            year = datetime.fromtimestamp(int(timestamped.local_seconds.max()), UTC).year
            offsets = (zone.utcoffset(datetime(year, month, 1)) or timedelta() for month in (1, 7))
            zone = timezone(min(offsets))
    epoch_seconds = localize_timestamps(timestamped, has_value, zone, issue_times)
    is_existing = ~is_nonexistent_time(timestamped, epoch_seconds, zone)
    return convert_to_load_clock(epoch_seconds, timestamped, load_timezone), is_existing


def convert_to_load_clock(
    epoch_seconds: Ints, timestamped: TimestampedTable, load_timezone: tzinfo | None
) -> Ints:
    """Express `epoch_seconds`, which are times in the weather `timestamped`, as those of the load.

    A timezone-naive load is in the local time of the weather's site.

    Raises:
        AmbiguousInputError: The load is timezone-naive, and that local time is not stated.
    """
    table = timestamped.table
    if load_timezone or not timestamped.timezone:
        return epoch_seconds
    if not (site_timezone := find_site_timezone(table)):
        raise AmbiguousInputError(Message("data.time.naive_load", name=table.source), "timezone")
    return TimeGrid(MINUTE, timezone=site_timezone).to_local_seconds(epoch_seconds)


def _join_notes(table: SourceTable) -> str:
    return "\n".join([table.title, *map(" ".join, table.details.items())])


def _parse_detail(table: SourceTable, key: str, unit_seconds: int) -> tzinfo | None:
    """Parse the detail that `key` of `[clock_detail]` names: an offset, or an IANA name.

    A plain number counts `unit_seconds`.
    """
    for name, value in table.details.items():
        if not re.fullmatch(DETAIL_PATTERNS[key], column_names.normalize_name(name)):
            continue
        if re.fullmatch(r"[+-]?(0|[1-9]\d*)(\.\d+)?", text := value.strip()):
            seconds = float(text) * unit_seconds
        else:
            seconds = parse_offset(text.upper(), {"UT": 0, "UTC": 0, "GMT": 0})
        if np.abs(seconds) < DAY:
            return timezone(timedelta(seconds=seconds))
        with suppress(InputError):
            return parse_timezone(text if "/" in text else "")
    return None
