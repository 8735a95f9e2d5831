"""Reader for weather and other covariate columns, with the issue time of each value."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from loadahead.arrays import Bools, Ints
from loadahead.data import column_names
from loadahead.data.covariates import ALWAYS_KNOWN
from loadahead.data.raw_covariates import RawCovariate
from loadahead.data.regular_grid import Observations, deduplicate_observations
from loadahead.data.time_grid import MINUTE, TimeGrid
from loadahead.data.weather_units import (
    AIR_TEMPERATURE_KINDS,
    CELSIUS,
    TENTHS_PREFIX,
    convert_tenths,
    find_weather_unit,
    is_daily_range_in_tenths,
)
from loadahead.errors import InputError
from loadahead.io.readers.columns.table_schema import SeriesSlice
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.timestamped_table import parse_timestamp_column
from loadahead.io.readers.weather.covariate_joins import (
    CovariateChunk,
    convert_stated_units,
    group_by_covariate,
)
from loadahead.io.readers.weather.weather_clock import convert_to_load_clock, localize_weather_times
from loadahead.messages import Message, Severity


def read_covariates(
    slices: Sequence[SeriesSlice],
    declared_columns: set[str],
    grid: TimeGrid,
    dayfirst: bool | None,
    series_stations: Collection[str],
    stored: Sequence[RawCovariate],
) -> tuple[tuple[RawCovariate, ...], list[Message]]:
    """Join the covariate columns of `slices` by quantity: the observations, then the forecasts.

    Args:
        slices: The slices of load and weather tables that apply to one series.
        declared_columns: The columns that the user declares to be known in advance.
        grid: Supplies the load's time zone.
        dayfirst: The order of day and month in issue times, or None to detect it.
        series_stations: The weather stations that apply only to the series of the same name.
        stored: The series' covariates in a store, whose names and units are preserved.

    Returns:
        The covariates, and a warning for each column that was converted to another unit,
        or was dropped because it has two values for one time. For temperature that is an error.
    """
    columns = [column for series_slice in slices for column in series_slice.covariate_columns]
    quantities = dict(zip(columns, column_names.get_quantity_names(columns), strict=True))
    declared_names = {quantities[column] for column in declared_columns if column in quantities}
    stations = {
        series_slice.series
        for series_slice in slices
        if series_slice.load_column is None and series_slice.series is not None
    }
    chunks = []
    for series_slice in slices:
        timestamped, table = series_slice.timestamped, series_slice.timestamped.table
        is_shared = series_slice.load_column is None and series_slice.series not in series_stations
        suffix = _get_station_suffix(series_slice.series, stations, [raw.name for raw in stored])
        if series_slice.load_column:
            timestamped = replace(timestamped, timezone=None)
        zone = timestamped.timezone or grid.timezone
        issue_times = parse_issue_times(table, replace(grid, timezone=zone), dayfirst)
        if (is_issued := issue_times != ALWAYS_KNOWN).any():
            issue_times[is_issued] = convert_to_load_clock(
                issue_times[is_issued], timestamped, grid.timezone
            )
        tenths_columns = _find_unstated_tenths(series_slice, stored)
        for column in series_slice.covariate_columns:
            values = table.parse_numbers(column)
            has_value = np.isfinite(values)
            epoch_seconds, is_existing = localize_weather_times(
                timestamped, has_value, issue_times, grid.timezone
            )
            is_valid = has_value & is_existing
            if np.any(timestamped.label_offsets % MINUTE):
                # Of the rows whose distinct timestamps round to one minute, the first is kept.
                keys = pd.DataFrame({"time": epoch_seconds, "issue": issue_times, "has": is_valid})
                is_exact_repeat = keys.assign(offset=timestamped.label_offsets).duplicated()
                is_valid &= (is_exact_repeat | ~keys.duplicated()).to_numpy()
            is_forecast = is_issued | column_names.is_forecast_name(column)
            tenths_unit = TENTHS_PREFIX + CELSIUS if column in tenths_columns else None
            kind = column_names.detect_weather_kind(column, values, tenths_unit)
            unit_masks = _split_by_stated_unit(series_slice, column, kind, tenths_unit)
            for role, (unit, has_unit) in product((False, True), unit_masks):
                if len(rows := np.flatnonzero(is_valid & has_unit & (is_forecast == role))):
                    whole_unit, whole_values = convert_tenths(kind, unit, values[rows])
                    chunk = CovariateChunk(
                        name=quantities[column],
                        station_suffix=suffix,
                        column=column,
                        kind=kind,
                        unit=whole_unit,
                        is_read_in_tenths=whole_unit != unit,
                        is_forecast=role,
                        is_declared=quantities[column] in declared_names,
                        is_shared=is_shared,
                        is_known_layout=series_slice.is_known_layout,
                        observations=Observations(
                            epoch_seconds[rows], whole_values, table.select_rows(rows).describe_row
                        ),
                        issue_times=issue_times[rows],
                    )
                    chunks.append(chunk)
    covariates, messages = [], []
    has_temperature = any(chunk.kind in AIR_TEMPERATURE_KINDS for chunk in chunks)
    for name, group in group_by_covariate(chunks, stored).items():
        converted, warnings = convert_stated_units(name, group, stored)
        messages += warnings
        for role in (False, True):
            if members := [chunk for chunk in converted if chunk.is_forecast == role]:
                try:
                    covariates.append(_merge_chunks(members, name, grid))
                except InputError as error:
                    if (
                        not has_temperature
                        or members[0].is_declared
                        or members[0].kind in AIR_TEMPERATURE_KINDS
                    ):
                        raise
                    messages.append(
                        Message(
                            "weather.dropped_column",
                            Severity.WARNING,
                            column=members[0].column,
                            error=error.message,
                        )
                    )
    return tuple(sorted(covariates, key=lambda raw: raw.is_forecast)), messages


def parse_issue_times(table: SourceTable, grid: TimeGrid, dayfirst: bool | None) -> Ints:
    """Return the issue time of each row in epoch seconds, or `ALWAYS_KNOWN` if it has none."""
    issue_times = np.full(len(table.cells), ALWAYS_KNOWN)
    if not (columns := table.find_role_columns("issued_at")):
        return issue_times
    column = columns[0]
    if not len(rows := np.flatnonzero(table.cells[column].notna())):
        return issue_times
    timestamped = parse_timestamp_column(table.select_rows(rows), column, dayfirst)
    cells = timestamped.table.cells[column]
    if timestamped.is_date_only and cells.dtype.kind != "M" and ":" not in str(cells.iloc[0]):
        location = timestamped.table.describe_row(0)
        raise InputError(Message("readers.date_only_issue_time", location=location, column=column))
    # In a repeated hour, assuming the later occurrence (fold 1) prevents leakage.
    issue_times[rows] = timestamped.to_epoch_seconds(grid.timezone, np.ones(len(rows), bool))
    return issue_times


def _get_station_suffix(
    station: str | None, stations: set[str], stored_names: Collection[str]
) -> str:
    """Return " (station)" if there are several stations or the store uses it, otherwise ""."""
    if station not in stations:
        return ""
    suffix = f" ({station})"
    is_required = len(stations) > 1 or any(name.endswith(suffix) for name in stored_names)
    return suffix if is_required else ""


def _find_unstated_tenths(series_slice: SeriesSlice, stored: Sequence[RawCovariate]) -> list[str]:
    """Return the air temperatures of a weather table whose daily high and low are in 0.1 °C.

    A later file may be too short to show that, so it follows the unit in the store.
    """
    values = {
        column: series_slice.timestamped.table.parse_numbers(column)
        for column in series_slice.covariate_columns
        if column_names.get_named_weather_kind(column) in AIR_TEMPERATURE_KINDS
        and not (series_slice.load_column or series_slice.cell_suffixes.get(column))
        and not column_names.find_stated_unit(column, "temperature")
    }
    extremes = [
        values[column][: column_names.KIND_TEST_VALUE_COUNT]
        for column in values
        if column_names.get_named_weather_kind(column) == "temperature_extreme"
    ]
    if len(extremes) != 2 or (np.mod(extremes, 1) > 0).any():
        return []
    names = set(map(column_names.get_quantity_name, values))
    units = {raw.unit for raw in stored if raw.name.partition(" (")[0] in names}
    if units and series_slice.is_known_layout:
        return list(values) if units == {CELSIUS} else []
    return list(values) if is_daily_range_in_tenths(np.array(extremes)) else []


def _split_by_stated_unit(
    series_slice: SeriesSlice, column: str, kind: str | None, default_unit: str | None
) -> list[tuple[str | None, Bools]]:
    """Return each stated unit of `column`, or else `default_unit`, with its mask of rows.

    The unit is in the column's name or its cells, or else in a unit column of a weather table.
    """
    table = series_slice.timestamped.table
    unit = column_names.find_stated_unit(column, kind) or find_weather_unit(
        series_slice.cell_suffixes.get(column, ""), kind
    )
    unit_columns = table.find_role_columns("unit")
    if unit or not unit_columns or series_slice.load_column:
        return [(unit or default_unit, np.ones(len(table.cells), bool))]
    codes, texts = table.get_text(unit_columns[0]).fillna("").factorize()
    return [(find_weather_unit(text, kind), codes == code) for code, text in enumerate(texts)]


def _merge_chunks(chunks: list[CovariateChunk], name: str, grid: TimeGrid) -> RawCovariate:
    """Concatenate `chunks`, ordered by issue time and then by time, without duplicates."""
    observations = Observations.concatenate([chunk.observations for chunk in chunks])
    issue_times = np.concatenate([chunk.issue_times for chunk in chunks])
    order = deduplicate_observations(observations, name, grid.timezone, issue_times)
    first = min(chunks, key=lambda chunk: chunk.start)
    return RawCovariate(
        name,
        first.is_forecast,
        first.is_declared,
        all(chunk.is_shared for chunk in chunks),
        observations.epoch_seconds[order],
        issue_times[order],
        observations.values[order],
        first.unit,
        first.is_read_in_tenths,
    )
