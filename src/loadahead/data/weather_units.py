"""The units of weather quantities: their spellings, conversions and inference from values."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np

from loadahead.arrays import Floats, Ints
from loadahead.data.time_grid import DAY, HOUR

CELSIUS, FAHRENHEIT, KELVIN = "°C", "°F", "K"
# The start of the symbol of a unit such as "0.1 °C", which lets a service write whole numbers.
TENTHS_PREFIX = "0.1 "
TENTHS_PATTERN = "(0_1|1_10|tenths?(_of)?(_an?)?|zehntel)_?"
AIR_TEMPERATURE_KINDS = ("temperature", "temperature_extreme")
TEMPERATURE_KINDS = (*AIR_TEMPERATURE_KINDS, "derived_temperature")
KINDS_WITH_TENTHS = (*TEMPERATURE_KINDS, "wind_speed", "precipitation")
# The sentinel values that weather services write for missing data.
MISSING_VALUE_CODES = (-99999, -9999, -999.9, -999, -99.9, -99, 9999, 9999.9, 32766, 99999, 999999)
# No air temperature is near this value in any unit, so it separates kelvin from the other two.
MIN_KELVIN = 150
# Air temperature never exceeds this in Celsius, and does every summer in Fahrenheit.
MAX_CELSIUS = 57
# A monthly median below this is almost always in Celsius: 10 °F is -12 °C.
MIN_FAHRENHEIT_LEVEL = 10
# A history of this length includes part of a summer.
SEASONAL_CYCLE_SECONDS = 300 * DAY
# A smaller fraction of values above `MAX_CELSIUS` may be sensor faults.
MIN_FAHRENHEIT_FRACTION = 0.01
# Upper bounds on a day's range of air temperature in Fahrenheit, and in kelvin.
MAX_FAHRENHEIT_RANGE, MAX_KELVIN_RANGE = 60, 30


class WeatherUnit(NamedTuple):
    """A unit in which `x` equals `(x - zero) * size` in the first unit of its quantity."""

    pattern: str
    size: float
    zero: float = 0


_TEMPERATURE_UNITS = frozendict(
    {
        CELSIUS: WeatherUnit("(deg(rees?)?_?|grad(en)?_)?(c|celsius)|摄氏度?", 1),
        FAHRENHEIT: WeatherUnit("(deg(rees?)?_?)?(f|fahrenheit)|华氏度?", 1 / 1.8, 32),
        KELVIN: WeatherUnit("(deg(rees?)?_?)?(k|kelvin)", 1, 273.15),
    }
)
_PERCENT_UNITS = frozendict(
    {"%": WeatherUnit("percent|pct", 1), "0-1": WeatherUnit("0_1|fraction", 100)}
)
# By weather kind and then by symbol. A pattern matches lowercase words that are joined by "_".
UNITS_BY_KIND: frozendict[str, frozendict[str, WeatherUnit]] = frozendict(
    dict.fromkeys(TEMPERATURE_KINDS, _TEMPERATURE_UNITS),
    humidity=_PERCENT_UNITS,
    cloud_cover=_PERCENT_UNITS | {"okta": WeatherUnit("o[ck]tas?", 12.5)},
    wind_speed=frozendict(
        {
            "m/s": WeatherUnit("m_?s(_1)?|mps", 1),
            "km/h": WeatherUnit("km_?h|km?ph", 1 / 3.6),
            "mph": WeatherUnit("mph|mp_h", 0.44704),
            "kn": WeatherUnit("kn|kts?|knots?", 1852 / 3600),
        }
    ),
    irradiance=frozendict(
        {
            "W/m²": WeatherUnit("w_?m2", 1),
            "kW/m²": WeatherUnit("kw_?m2", 1000),
            # Sums, whose sizes are those of an hour's.
            "MJ/m²": WeatherUnit("mj_?m(2|_m)", 1e6 / HOUR),
            "J/cm²": WeatherUnit("j_?cm2", 1e4 / HOUR),
        }
    ),
    precipitation=frozendict(
        {
            "mm": WeatherUnit("mm", 1),
            "cm": WeatherUnit("cm", 10),
            "inch": WeatherUnit("in(ch(es)?)?", 25.4),
        }
    ),
    pressure=frozendict(
        hPa=WeatherUnit("hpa|mb(ar)?", 1),
        Pa=WeatherUnit("pa", 0.01),
        kPa=WeatherUnit("kpa", 10),
        inHg=WeatherUnit("in_?hg", 33.8639),
        mmHg=WeatherUnit("mm_?hg", 1.33322),
    ),
)


class UnitConversion(NamedTuple):
    """A conversion between two units of one weather `kind`."""

    kind: str
    source: str
    target: str

    def convert_values(self, values: Floats) -> Floats:
        """Return `values`, which are in the unit `source`, in the unit `target`."""
        if self.source == self.target:
            return values
        source, target = (UNITS_BY_KIND[self.kind][unit] for unit in (self.source, self.target))
        return (values - source.zero) * (source.size / target.size) + target.zero

    def convert_measurements(self, values: Floats) -> Floats:
        """Apply `convert_values` to raw `values`, keeping the placeholders that cleaning detects.

        Those are the missing-value codes, and the zeros of a column that has nothing else.
        """
        is_placeholder = np.isin(values, MISSING_VALUE_CODES) | (
            len(values) > 1 and not values.any()
        )
        return np.where(is_placeholder, values, self.convert_values(values))


def convert_tenths(kind: str | None, unit: str | None, values: Floats) -> tuple[str | None, Floats]:
    """Convert `values` in a `unit` such as "0.1 °C" to °C. Return any other unit's unchanged."""
    if not (kind and unit and unit.startswith(TENTHS_PREFIX)):
        return unit, values
    # -99 is no missing-value code here, but -9.9 °C.
    is_code = np.isin(values, MISSING_VALUE_CODES) & (values != -99)
    return unit.removeprefix(TENTHS_PREFIX), np.where(is_code, values, values / 10)


def is_daily_range_in_tenths(extremes: Floats) -> bool:
    """Return whether a fifth of the days in `extremes`, (2, days), span too much for degrees."""
    extremes = extremes[:, ((abs(extremes) < 900) & ~np.isin(extremes, (-99, 0))).all(axis=0)]
    limits = np.where(extremes.max(axis=0) > MIN_KELVIN, MAX_KELVIN_RANGE, MAX_FAHRENHEIT_RANGE)
    return bool(5 * (np.ptp(extremes, axis=0) > limits).sum() > extremes.shape[1])


def find_weather_unit(text: str, kind: str | None) -> str | None:
    """Return the symbol of the unit of `kind` that is the whole of `text`, or None."""
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).replace("%", " percent ")
    words = "_".join(re.findall(r"[^\W_]+", text.casefold()))
    for symbol, unit in UNITS_BY_KIND.get(kind or "", {}).items():
        if re.fullmatch(f"((in|en)_)?({unit.pattern})", words):
            return symbol
        if kind in KINDS_WITH_TENTHS and re.fullmatch(
            f"((in|en)_)?{TENTHS_PATTERN}({unit.pattern})", words
        ):
            return TENTHS_PREFIX + symbol
    return None


def list_possible_temperature_units(times: Ints, values: Floats) -> tuple[str, ...]:
    """Return the units that the air temperatures `values`, at ascending `times`, can be in."""
    if (values > MIN_KELVIN).mean() > 0.5:
        return (KELVIN,)
    if (values > MAX_CELSIUS).mean() > MIN_FAHRENHEIT_FRACTION:
        return (FAHRENHEIT,)
    is_annual = times[-1] - times[0] >= SEASONAL_CYCLE_SECONDS
    if is_annual and np.diff(times).max() < SEASONAL_CYCLE_SECONDS // 10:
        return (CELSIUS,)
    return CELSIUS, FAHRENHEIT
