"""Time zone lookup by country and by UTC offsets, and the country of a time zone."""

from datetime import timedelta, timezone, tzinfo
from functools import cache, lru_cache
from importlib.resources import files
from zoneinfo import ZoneInfo

import numpy as np

from loadahead.arrays import Floats, Ints
from loadahead.data.time_grid import DAY, HOUR, TimeGrid
from loadahead.data.zone_rules import get_utc_offset, load_timezone, read_packaged_zone
from loadahead.errors import AmbiguousInputError
from loadahead.messages import Message

# No power grid operates on these zones. All of China's use Beijing time.
EXCLUDED_ZONE_PREFIXES = ("Asia/Urumqi", "Antarctica/")
# The best-known names, which are preferred among zones with equal UTC offsets.
PREFERRED_ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "Australia/Sydney", "Pacific/Auckland"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
)
# An upper bound on how far a forecast extends past the last timestamp.
MAX_LOOK_AHEAD_SECONDS = 15 * DAY
# The number of evenly spaced rows on which a candidate zone is checked, besides offset changes.
SAMPLE_ROW_COUNT = 24


def is_named_timezone(zone: tzinfo | None) -> bool:
    """Return whether `zone` is a geographic IANA zone, rather than UTC or a fixed offset."""
    return isinstance(zone, ZoneInfo) and not zone.key.startswith(("UTC", "Etc/"))


def find_country_timezone(country: str | None, epoch_seconds: int) -> ZoneInfo | None:
    """Return a zone of `country` if all its zones agree in the year around `epoch_seconds`."""
    zones = _list_timezones(country) if country else []
    quarterly_times = [epoch_seconds + days * DAY for days in (-180, -90, 0, 90)]
    offset_patterns = {
        tuple(get_utc_offset(zone, time) for time in quarterly_times) for zone in zones
    }
    return load_timezone(zones[0].key) if len(offset_patterns) == 1 else None


def find_timezone_country(zone: tzinfo | None) -> str | None:
    """Return the ISO 3166 code of the country that `zone` is named for, or None without one."""
    key = zone.key if isinstance(zone, ZoneInfo) else ""
    for country, _, name, *_ in _read_zone_table("zone.tab"):
        if name == key:
            return country
    # An alias such as Asia/Calcutta counts if its target has one country. "CET" names no place.
    for fields in _read_zone_table("tzdata.zi") if "/" in key else ():
        if fields[0] == "L" and fields[2] == key:
            for countries, _, name, *_ in _read_zone_table("zone1970.tab"):
                if name == fields[1] and "," not in countries:
                    return countries
    return None


def match_timezone_to_offsets(epoch_seconds: Ints, offsets: Ints, country: str | None) -> tzinfo:
    """Find a time zone that has the UTC `offsets` (in seconds) at the times `epoch_seconds`.

    A forecast needs the next daylight saving time transition, which offsets alone do not give.
    The zones of `country` are tried first. If none matches, a constant offset gives a fixed-offset
    zone, and a varying one is matched against all zones.

    Raises:
        AmbiguousInputError: No zone matches, or the matching zones differ within
            `MAX_LOOK_AHEAD_SECONDS` of the last time.
    """
    if (epoch_seconds[1:] < epoch_seconds[:-1]).any():
        order = np.argsort(epoch_seconds, kind="stable")
        epoch_seconds, offsets = epoch_seconds[order], offsets[order]
    transition_rows = np.flatnonzero(offsets[1:] != offsets[:-1])
    sample_rows = np.linspace(0, len(epoch_seconds) - 1, SAMPLE_ROW_COUNT).astype(int)
    checked_rows = np.concatenate([transition_rows, transition_rows + 1, sample_rows])

    def matches_offsets(zone: tzinfo) -> bool:
        return all(
            get_utc_offset(zone, int(epoch_seconds[row])) == offsets[row] for row in checked_rows
        )

    zones = list(filter(matches_offsets, _list_timezones(country))) if country else []
    if not zones and not len(transition_rows):
        return timezone(timedelta(seconds=int(offsets[0])))
    zones = zones or list(filter(matches_offsets, _list_timezones(None)))
    if not zones:
        raise AmbiguousInputError(Message("data.timezone.no_match"), "timezone")
    zones.sort(key=lambda zone: zone.key not in PREFERRED_ZONES)
    future_time = int(epoch_seconds.max()) + MAX_LOOK_AHEAD_SECONDS
    # Reversed, so that the most preferred zone represents each offset.
    zones_by_offset = {get_utc_offset(zone, future_time): zone for zone in reversed(zones)}
    if len(zones_by_offset) > 1:
        names = tuple(map(str, zones_by_offset.values()))
        raise AmbiguousInputError(
            Message("data.timezone.several_matches", names=names), "timezone", names
        )
    return load_timezone(zones[0].key)


def compute_daylight_saving_hours(
    zone: tzinfo | None, country: str | None, day_numbers: Ints
) -> Floats:
    """Return the UTC offset of civil time, in hours, at noon of each of `day_numbers`.

    Only its changes are meaningful. If `zone` is not a named zone, the offset is the mean over the
    zones of `country`, or zero without a country.
    """
    zones: tuple[tzinfo | None, ...]
    if is_named_timezone(zone):
        zones = (zone,)
    else:
        zones = tuple(_list_timezones(country)) if country else ()
    first_day = int(day_numbers.min())
    offset_hours = _compute_mean_offset_hours(zones, first_day, int(day_numbers.max()) + 1)
    return offset_hours[day_numbers - first_day]


@lru_cache(16)  # The series of a fleet pass the same arguments.
def _compute_mean_offset_hours(
    zones: tuple[tzinfo | None, ...], first_day: int, stop_day: int
) -> Floats:
    noons = np.arange(first_day, stop_day) * DAY + DAY // 2
    offsets = [noons - TimeGrid(DAY, timezone=zone).localize_seconds(noons) for zone in zones]
    return np.mean(offsets or [np.zeros_like(noons)], axis=0) / HOUR


@cache
def _list_timezones(country: str | None) -> list[ZoneInfo]:
    """List the zones of an ISO 3166 country code, or of all countries if it is None."""
    names = [row[2] for row in _read_zone_table("zone.tab") if country in (None, row[0])]
    return [
        read_packaged_zone(name) for name in names if not name.startswith(EXCLUDED_ZONE_PREFIXES)
    ]


def _read_zone_table(file_name: str) -> list[list[str]]:
    """Return the fields of each line of a text file in the `tzdata` package.

    A line of a ".tab" file starts with country codes, coordinates and a zone name. An alias in
    "tzdata.zi" is "L", its target and its name.
    """
    lines = (files("tzdata") / "zoneinfo" / file_name).read_text("utf-8").splitlines()
    return [line.split() for line in lines if line and not line.startswith("#")]
