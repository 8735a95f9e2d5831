"""Time zones with the rules of the `tzdata` package.

`ZoneInfo(key)` prefers the operating system's copy of the IANA database, which may be outdated.
The search path is process-wide state, so it is left unchanged.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from importlib.resources import files
from itertools import pairwise
from zoneinfo import ZoneInfo

UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The epoch seconds at which two zones are compared: weekly from 1970 to 2050.
COMPARISON_TIMES = range(0, 81 * 365 * 86400, 7 * 86400)


class PackagedZone(ZoneInfo):
    """A zone from the `tzdata` package. Unlike other zones read from a file, it can be pickled."""

    def __reduce_ex__(self, protocol: object) -> tuple[Callable[[str], ZoneInfo], tuple[str]]:
        # `__reduce__` must keep raising: pandas otherwise substitutes the system's rules for `key`.
        return load_timezone, (self.key,)


@cache
def read_packaged_zone(key: str) -> ZoneInfo:
    """Read the zone with the IANA name `key` from the `tzdata` package."""
    with (files("tzdata") / "zoneinfo" / key).open("rb") as stream:
        return PackagedZone.from_file(stream, key)


@cache
def load_timezone(key: str) -> ZoneInfo:
    """Return the zone with the IANA name `key`, with the rules of the `tzdata` package.

    The result is `ZoneInfo(key)` if that has the same rules, because pandas vectorizes conversions
    only for it.
    """
    packaged_zone, default_zone = read_packaged_zone(key), ZoneInfo(key)
    return default_zone if _has_equal_offsets(packaged_zone, default_zone) else packaged_zone


def apply_packaged_rules(zone: tzinfo | None) -> tzinfo | None:
    """Replace a `ZoneInfo` by the result of `load_timezone`. Other values are returned as is."""
    if type(zone) is ZoneInfo and zone.key in _list_zone_keys():
        return load_timezone(zone.key)
    return zone


def get_utc_offset(zone: tzinfo, epoch_seconds: int) -> float:
    """Return the UTC offset of `zone` at one time, in seconds."""
    utc_time = UNIX_EPOCH + timedelta(seconds=epoch_seconds)
    return (utc_time.astimezone(zone).utcoffset() or timedelta()).total_seconds()


@cache
def _list_zone_keys() -> frozenset[str]:
    return frozenset((files("tzdata") / "zones").read_text("utf-8").split())


def _has_equal_offsets(zone: tzinfo, other: tzinfo) -> bool:
    """Compare two zones at `COMPARISON_TIMES`, and on both sides of each transition of `zone`."""
    offsets = {time: get_utc_offset(zone, time) for time in COMPARISON_TIMES}
    for low, high in pairwise(COMPARISON_TIMES):
        # Bisection ends with the seconds before and after the transition.
        while offsets[low] != offsets[high] and high - low > 1:
            middle = (low + high) // 2
            offsets[middle] = get_utc_offset(zone, middle)
            low, high = (middle, high) if offsets[middle] == offsets[low] else (low, middle)
    return all(get_utc_offset(other, time) == offset for time, offset in offsets.items())
