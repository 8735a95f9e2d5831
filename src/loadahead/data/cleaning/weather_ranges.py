"""Weather values that are invalid, or in another unit, by their magnitude alone."""

import numpy as np

from loadahead.arrays import Bools, Floats, Ints
from loadahead.data.cleaning.weather_corrections import Correction
from loadahead.data.covariates import MAX_EPOCH_SECONDS, MIN_DAY_SECONDS, CovariateVintages
from loadahead.data.time_grid import DAY
from loadahead.data.weather_units import MISSING_VALUE_CODES, TEMPERATURE_KINDS, UnitConversion

# The valid range of each weather kind, in any common unit. Radiation sensors read slightly below
# zero at night, and humidity sensors slightly above 100% in fog.
VALID_RANGES: frozendict[str, tuple[float, float]] = frozendict(
    dict.fromkeys(("irradiance", "cloud_cover", "precipitation"), (-30, np.inf)),
    wind_speed=(-30, 500),
    temperature=(-90, 335),
    temperature_extreme=(-90, 335),
    humidity=(1e-9, 110),
    pressure=(1e-9, np.inf),
    wind_direction=(-360, 360),
)
# For the kinds whose units have disjoint ranges, the upper bound of each unit in ascending order.
UNIT_RANGES: frozendict[str, frozendict[str, float]] = frozendict(
    humidity=frozendict({"0-1": 1.1, "%": np.inf}),
    pressure=frozendict(inHg=40, kPa=200, hPa=2000, Pa=np.inf),
)
# A humidity near 1 is a percentage, as in a desert, if it follows a value below the first of
# these by at most the second.
MAX_DRY_HUMIDITY_PERCENT, MAX_DRY_SAMPLE_COUNT = 15, 12
# The unit of a covariate is that of the median of this many first values.
FIRST_UNIT_SAMPLE_COUNT = 5
# For the kinds whose units differ in scale: the unit with the larger values, the one with the
# smaller, and the upper bound of the latter.
SCALED_UNITS = frozendict(cloud_cover=("%", "0-1", 1.0), irradiance=("W/m²", "kW/m²", 1.5))
# The first values of this period are in the larger scale if one exceeds the bound by this factor.
FIRST_SCALE_SECONDS, MIN_LARGE_SCALE_FACTOR = 5 * DAY, 10
# Evidence of the smaller scale is a value above the first fraction of the bound. A run needs the
# second fraction of such values.
MIN_SMALL_SCALE_FRACTION, MIN_EVIDENCE_FRACTION = 0.05, 0.15
# The kinds that are never exactly zero for a whole day.
VARYING_KINDS = (*TEMPERATURE_KINDS, "wind_speed", "irradiance")
MIN_PLACEHOLDER_SAMPLES = 3
# Rounded daily temperatures can be zero on a few consecutive days.
MIN_DAILY_RUN_DAYS = 5
# Temperatures with a resolution of at least the first of these, in degrees, can stay at zero this
# many times longer. The resolution is that of this many preceding values.
MIN_COARSE_RESOLUTION, COARSE_RUN_FACTOR, RESOLUTION_SAMPLE_COUNT = 0.45, 4, 72
# Irradiance stays below this, in W/m², on the last days before a polar night.
MAX_POLAR_IRRADIANCE = 50


def detect_invalid_values(values: Floats, kind: str) -> Bools:
    """Mask the `values` that are missing-value codes or out of range for a `Covariate.kind`.

    An unknown quantity is checked only for codes of -999 and below, since the other codes may be
    valid values.
    """
    if kind == "unknown":
        return np.isin(values, [code for code in MISSING_VALUE_CODES if code <= -999])
    min_value, max_value = VALID_RANGES.get(kind, (-np.inf, np.inf))
    return np.isin(values, MISSING_VALUE_CODES) | (values < min_value) | (values > max_value)


def detect_placeholder_zeros(
    samples: CovariateVintages, kind: str, observed: CovariateVintages
) -> Bools:
    """Mask the runs of exact zeros that last a day, which a failed feed or a template writes.

    A sample is masked if the run had that length when the sample became known. A shorter run counts
    too if it is a whole temperature forecast. Rounded temperatures that were already near zero may
    stay there for some days; at the start of a forecast, that is judged by the `observed` ones.
    """
    is_zero = samples.value == 0
    if kind not in VARYING_KINDS or not is_zero.any():
        return np.zeros(len(is_zero), bool)
    first_rows, last_rows, is_whole = _find_known_runs(samples, is_zero)
    is_long = _is_day_long(samples, first_rows, last_rows) | (
        is_whole & (kind in TEMPERATURE_KINDS)
    )
    is_placeholder = is_zero & is_long & (last_rows - first_rows + 1 >= MIN_PLACEHOLDER_SAMPLES)
    if kind == "irradiance":
        nonzero_rows = np.flatnonzero(~is_zero)
        for first_row in np.unique(first_rows[is_placeholder]):
            recent = samples.value[nonzero_rows[: np.searchsorted(nonzero_rows, first_row)][-24:]]
            if len(recent) and recent.max() < MAX_POLAR_IRRADIANCE:
                is_placeholder[first_rows == first_row] = False
    elif kind in TEMPERATURE_KINDS:
        is_short = ~_is_day_long(samples, first_rows, last_rows, COARSE_RUN_FACTOR)
        for first_row in np.unique(first_rows[is_placeholder]):
            known_at = samples.known_at[first_row]
            vintage_start = np.searchsorted(samples.known_at, known_at)
            preceding = observed.slice_as_of(min(known_at, samples.start[first_row])).value
            if _is_rounded_near_zero(np.append(preceding, samples.value[vintage_start:first_row])):
                is_placeholder[(first_rows == first_row) & is_short] = False
    return is_placeholder


def _is_rounded_near_zero(values: Floats) -> bool:
    """Return whether `values` have a coarse resolution, and end within two such steps of zero."""
    steps = np.diff(np.unique(values[-RESOLUTION_SAMPLE_COUNT:]))
    resolution = min(steps.min(), 1) if len(steps) else 0
    return bool(resolution >= MIN_COARSE_RESOLUTION and abs(values[-1]) <= 2 * resolution)


def find_first_unit(values: Floats, kind: str) -> str:
    """Return the unit of the first `values` of a `kind` in `UNIT_RANGES`."""
    level = np.median(values[:FIRST_UNIT_SAMPLE_COUNT]) if len(values) else 0
    return next(unit for unit, bound in UNIT_RANGES[kind].items() if level <= bound)


def convert_by_range(samples: CovariateVintages, kind: str, target: str) -> Correction:
    """Convert each of `samples`, of a `kind` in `UNIT_RANGES`, from its own unit to `target`."""
    ranges, values = UNIT_RANGES[kind], samples.value.copy()
    unit_indices = np.searchsorted(list(ranges.values()), values)
    if kind == "humidity":
        previous_rows = _find_previous_rows(unit_indices > 0)
        unit_indices |= (
            (previous_rows >= 0)
            & (values[previous_rows] < MAX_DRY_HUMIDITY_PERCENT)
            & (np.arange(len(values)) - previous_rows <= MAX_DRY_SAMPLE_COUNT)
        )
    conversions = []
    for index, source in enumerate(ranges):
        if source != target and (rows := unit_indices == index).any():
            conversion = UnitConversion(kind, source, target)
            values[rows] = conversion.convert_values(values[rows])
            conversions.append((rows, conversion))
    return Correction(samples, values, conversions)


def convert_by_scale(
    samples: CovariateVintages, first_samples: CovariateVintages, kind: str
) -> Correction:
    """Convert `samples`, of a `kind` in `SCALED_UNITS`, to the unit of `first_samples`.

    The ranges of the two units overlap near zero, so one small value identifies neither.
    """
    large_unit, small_unit, bound = SCALED_UNITS[kind]
    starts = first_samples.start
    head = first_samples.select_rows(
        starts < starts.min(initial=MAX_EPOCH_SECONDS) + FIRST_SCALE_SECONDS
    )
    values, rows = samples.value.copy(), np.zeros(len(samples.value), bool)
    conversion = UnitConversion(kind, small_unit, large_unit)
    if head.value.max(initial=0) > MIN_LARGE_SCALE_FACTOR * bound:
        rows = _detect_small_scale(samples, bound)
    elif head.value.max(initial=0) <= bound and _detect_small_scale(head, bound).any():
        rows, conversion = values > bound, UnitConversion(kind, large_unit, small_unit)
    values[rows] = conversion.convert_values(values[rows])
    return Correction(samples, values, [(rows, conversion)] if rows.any() else [])


def _detect_small_scale(samples: CovariateVintages, bound: float) -> Bools:
    """Mask the runs of a day or more that stay within `bound`, and vary over much of that range."""
    values = samples.value
    is_small = values <= bound
    if not is_small.any():
        return is_small
    first_rows, last_rows, _ = _find_known_runs(samples, is_small)
    # Whole numbers are no evidence: a clear sky is 0 or 1 in percent, too.
    is_evidence = (values > MIN_SMALL_SCALE_FRACTION * bound) & (values != np.round(values))
    counts = np.append(0, np.cumsum(is_evidence))
    evidence_fractions = (counts[last_rows + 1] - counts[first_rows]) / (last_rows + 1 - first_rows)
    is_long = _is_day_long(samples, first_rows, last_rows)
    return is_small & is_long & (evidence_fractions > MIN_EVIDENCE_FRACTION)


def _find_known_runs(samples: CovariateVintages, mask: Bools) -> tuple[Ints, Ints, Bools]:
    """Find the run of true rows of `mask` around each true row, as far as it was known then.

    Returns:
        For each row, the first and last row of its run, and whether that is a whole forecast.
    """
    is_new = np.diff(samples.known_at, prepend=MAX_EPOCH_SECONDS) != 0
    # A run continues from one observation to the next, but not from one vintage to the next.
    is_forecast = samples.known_at < samples.end
    is_break = is_new & is_forecast
    is_break[0] = True
    first_rows = _find_previous_rows(is_break | ~np.roll(mask, 1))
    last_rows = _find_next_rows(np.roll(is_new | ~mask, -1))
    is_whole = is_forecast & is_break[first_rows] & np.roll(is_break, -1)[last_rows]
    return first_rows, last_rows, is_whole


def _is_day_long(
    samples: CovariateVintages, first_rows: Ints, last_rows: Ints, factor: int = 1
) -> Bools:
    """Return whether each inclusive range of rows covers `factor` days, or more if it is daily."""
    seconds = np.append(0, np.cumsum(samples.end - samples.start))
    min_seconds = factor * MIN_DAY_SECONDS * (MIN_DAILY_RUN_DAYS if samples.is_daily else 1)
    return seconds[last_rows + 1] - seconds[first_rows] > min_seconds


def _find_previous_rows(mask: Bools) -> Ints:
    """Return for each row the last true row of `mask` at or before it, or -1."""
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask)), -1))


def _find_next_rows(mask: Bools) -> Ints:
    """Return for each row the first true row of `mask` at or after it, or `len(mask)`."""
    return len(mask) - 1 - _find_previous_rows(mask[::-1])[::-1]
