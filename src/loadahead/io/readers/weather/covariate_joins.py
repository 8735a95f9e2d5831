"""Joining the columns of one weather quantity that differ in name or in stated unit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from loadahead.arrays import Floats, Ints
from loadahead.data import column_names
from loadahead.data.covariates import ALWAYS_KNOWN
from loadahead.data.raw_covariates import RawCovariate
from loadahead.data.regular_grid import Observations
from loadahead.data.time_grid import DAY
from loadahead.data.weather_units import (
    AIR_TEMPERATURE_KINDS,
    CELSIUS,
    MIN_FAHRENHEIT_LEVEL,
    UnitConversion,
    find_weather_unit,
    list_possible_temperature_units,
)
from loadahead.messages import Message, Severity

# A forecast without an issue time may be used this long before its first value.
MAX_LEAD_SECONDS = 15 * DAY
LEVEL_WINDOW_SECONDS = 30 * DAY


@dataclass(frozen=True, eq=False)
class CovariateChunk:
    """The observations or the forecasts of one column in one slice, in one unit.

    Attributes:
        name: The quantity name.
        station_suffix: " (station)" if the covariate's name includes its station, otherwise "".
        column: The name of the column.
        kind: The weather kind, if any.
        unit: The symbol of the stated unit, if any.
        is_read_in_tenths: Whether the cells have tenths of `unit`. The values are in whole units.
        is_forecast: Whether the rows are forecasts.
        is_declared: Whether the user declared the quantity to be known in advance.
        is_shared: Whether the rows apply to every series.
        is_known_layout: Whether the store has read a table with the same header before.
        observations: The rows.
        issue_times: The issue time of each row in epoch seconds, or `ALWAYS_KNOWN`.
    """

    name: str
    station_suffix: str
    column: str
    kind: str | None
    unit: str | None
    is_read_in_tenths: bool
    is_forecast: bool
    is_declared: bool
    is_shared: bool
    is_known_layout: bool
    observations: Observations
    issue_times: Ints

    @property
    def start(self) -> int:
        return int(self.observations.epoch_seconds.min())

    @property
    def last_time(self) -> int:
        return int(self.observations.epoch_seconds.max())


def group_by_covariate(
    chunks: Sequence[CovariateChunk], stored: Sequence[RawCovariate]
) -> dict[str, list[CovariateChunk]]:
    """Group `chunks` by the name of their covariate, with observations before forecasts.

    Two names are one covariate if they differ only in a unit, or are both air temperature, unless
    they cover the same time in the same role and so are separate stations.
    """
    candidates = defaultdict(list)
    for chunk in sorted(chunks, key=lambda chunk: chunk.is_forecast):
        key = _get_join_key(chunk.name, chunk.kind) if not chunk.is_declared else chunk.name
        candidates[key, chunk.station_suffix].append(chunk)
    groups = defaultdict(list)
    for (key, suffix), members in candidates.items():
        is_separate = any(
            first.name != second.name
            and first.is_forecast == second.is_forecast
            and max(first.start, second.start) <= min(first.last_time, second.last_time)
            for first, second in combinations(members, 2)
        )
        name = None if is_separate else _select_joined_name(members, key, stored)
        for chunk in members:
            groups[(name or chunk.name) + suffix].append(chunk)
    return groups


def convert_stated_units(
    name: str, chunks: Sequence[CovariateChunk], stored: Sequence[RawCovariate]
) -> tuple[list[CovariateChunk], list[Message]]:
    """Convert the `chunks` of the covariate `name` that state a unit to that of its first values.

    Those are in the `stored` columns of that name, if there are any.

    Returns:
        The chunks, and a warning for each column that was converted.
    """
    converted, messages = list(chunks), list[Message]()
    stated = [chunk for chunk in chunks if chunk.unit]
    if not stated or not (target := _find_first_unit(name, chunks, stated, stored)):
        return converted, messages
    for index, chunk in enumerate(chunks):
        if chunk.kind and chunk.unit and chunk.unit != target:
            conversion = UnitConversion(chunk.kind, chunk.unit, target)
            values = conversion.convert_measurements(chunk.observations.values)
            observations = replace(chunk.observations, values=values)
            converted[index] = replace(chunk, unit=target, observations=observations)
            messages.append(
                Message(
                    "weather.stated_unit",
                    Severity.WARNING,
                    column=chunk.column,
                    source=chunk.unit,
                    target=target,
                    name=name,
                )
            )
    return converted, messages


def _get_join_key(name: str, kind: str | None) -> str:
    """Return a key that is equal for the quantity names that may denote one covariate."""
    stem, _, qualifier = name.partition(" (")
    if not kind or (qualifier and not find_weather_unit(qualifier, kind)):
        return name
    stem = column_names.remove_unit_suffix(stem)
    return kind if kind == "temperature" and not column_names.has_station_number(stem) else stem


def _select_joined_name(
    members: Sequence[CovariateChunk], key: str, stored: Sequence[RawCovariate]
) -> str:
    """Return the name of the covariate that `members` form, which is a stored one if it matches."""
    first, suffix = members[0], members[0].station_suffix
    stored_kinds = {
        raw.name.removesuffix(suffix): raw.kind for raw in stored if raw.name.endswith(suffix)
    }
    if name := next((chunk.name for chunk in members if chunk.name in stored_kinds), None):
        return name
    matches = [name for name, kind in stored_kinds.items() if _get_join_key(name, kind) == key]
    stems = {column_names.remove_unit_suffix(chunk.name) for chunk in members}
    # A new name in a new layout may be another station, so the merge is left to reject it.
    if len(matches) == 1 and (
        first.is_known_layout or column_names.remove_unit_suffix(matches[0]) in stems
    ):
        return matches[0]
    return first.name if key == first.name else column_names.get_quantity_name(first.name)


def _find_first_unit(
    name: str,
    chunks: Sequence[CovariateChunk],
    stated: Sequence[CovariateChunk],
    stored: Sequence[RawCovariate],
) -> str | None:
    """Return the stated or inferred unit of a covariate's first values, or None if unknown."""
    first_stated = min(stated, key=lambda chunk: (chunk.is_forecast, chunk.start))
    if columns := [raw for raw in stored if raw.name == name and len(raw.values)]:
        column = min(columns, key=lambda raw: raw.is_forecast)
        unit, times, values = column.unit, column.epoch_seconds, column.values
    else:
        first = min(chunks, key=lambda chunk: (chunk.is_forecast, chunk.start))
        unit, times, values = (
            first.unit,
            first.observations.epoch_seconds,
            first.observations.values,
        )
    if unit or first_stated.kind not in AIR_TEMPERATURE_KINDS:
        return unit
    order = np.argsort(times)
    return _infer_temperature_unit(times[order], values[order], first_stated)


def _infer_temperature_unit(times: Ints, values: Floats, stated: CovariateChunk) -> str:
    """Infer the unit of `values`, at ascending `times`, with the help of a `stated` chunk.

    Only the values from before the first possible use of `stated` count, or else the first day's.
    """
    issue_time = int(stated.issue_times.min())
    cutoff = stated.start - MAX_LEAD_SECONDS if issue_time == ALWAYS_KNOWN else issue_time
    count = np.searchsorted(times, max(cutoff, times[0] + DAY))
    times, values = times[:count], values[:count]
    units = list_possible_temperature_units(times, values)
    level = np.median(values[times > times[-1] - LEVEL_WINDOW_SECONDS])
    if len(units) > 1 and level < MIN_FAHRENHEIT_LEVEL:
        return CELSIUS
    is_first_day = stated.observations.epoch_seconds < stated.start + DAY
    stated_level = np.median(stated.observations.values[is_first_day], keepdims=True)
    distances = {
        unit: UnitConversion("temperature", str(stated.unit), unit).convert_values(stated_level)
        - level
        for unit in units
    }
    return min(units, key=lambda unit: abs(float(distances[unit][0])))
