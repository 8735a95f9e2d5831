"""The data sets and calendars that training uses. `docs/pretrained.md` credits them."""

from typing import NamedTuple


class Source(NamedTuple):
    """A Parquet file with the columns `series`, `time` (local), `load` and weather.

    Attributes:
        region: The region of its holidays.
        timezone: The zone of its clock.
        weight: How often it is sampled, relative to the others.
        excluded_prefixes: The load of a series whose name starts with one of these is not used.
    """

    region: str
    timezone: str
    weight: float
    excluded_prefixes: tuple[str, ...] = ()


# The benchmarks have New York's zones and PJM East from earlier years, so the load of those two
# systems is excluded.
SOURCES = {
    "gefcom2012": Source("US", "America/New_York", 3),
    "us_emda": Source("US", "America/New_York", 3.5, ("nyiso", "pjm")),
    "nyiso_zones": Source("US", "America/New_York", 0.7, ("",)),
    "cambridge_buildings": Source("GB-ENG", "Europe/London", 1.3),
    "sydney_net_load": Source("AU-NSW", "Australia/Sydney", 1.2),
    "norway_zones": Source("NO", "Europe/Oslo", 1.2),
    "turin_campus": Source("IT", "Europe/Rome", 0.25),
}

# The calendars of simulated load, with their sampling weights.
CALENDAR_WEIGHTS = {
    **dict.fromkeys(["AT", "BR", "CA-ON", "CZ", "EG", "ES", "IN", "JP", "MX", "NZ", "RU"], 1),
    **dict.fromkeys(["SA", "SE", "TR", "TW", "VN", "ZA", "KR", "BE", "NO", "IT"], 1),
    **dict.fromkeys(["AU-NSW", "DE-BY", "FR", "GB-ENG", "NL", "PL", "US"], 2),
    "CN": 13,
}
