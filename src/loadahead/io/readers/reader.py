"""The readers' entry point: load and weather tables to raw series."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from os import PathLike
from pathlib import Path

import numpy as np

from loadahead.data.calendar import Calendar
from loadahead.data.merging import build_unknown_series_error, resolve_stored_name
from loadahead.data.raw_series import Provenance, RawCovariates, RawFleet, RawSeries
from loadahead.data.time_grid import MINUTE, TimeGrid
from loadahead.data.timezones import is_named_timezone
from loadahead.errors import InputError
from loadahead.io.readers.columns.table_schema import SeriesSlice
from loadahead.io.readers.formats.delimited import MAX_ROW_COUNT
from loadahead.io.readers.load.form_detection import FormDetector
from loadahead.io.readers.load.load_series import (
    build_empty_load,
    build_gridded_load,
    count_readings,
    shift_slice_to_interval_start,
)
from loadahead.io.readers.table_set import TableSet
from loadahead.io.readers.timestamps.localization import infer_timezone
from loadahead.io.readers.weather.covariates import read_covariates
from loadahead.io.readers.weather.embedded_weather import read_with_embedded_weather
from loadahead.io.readers.weather.stations import StationAssignment, mark_missing_stations
from loadahead.messages import Message
from loadahead.options import ReadOptions, Source


def read_raw_fleet(
    sources: Sequence[Source],
    options: ReadOptions,
    calendar: Calendar,
    stored: Mapping[str, RawSeries],
) -> RawFleet:
    """Read the load `sources` and `options.weather`.

    Args:
        sources: The load tables.
        options: The user's options.
        calendar: The calendar of every series.
        stored: The series of the store that is being added to. They supply the step, time zone and
            saved options that a short table cannot show. Each is in the result, without readings
            if the tables have only weather for it.

    Raises:
        InputError: If a whole table cannot be read, or no series can.
    """
    if not sources and not stored:
        raise InputError(Message("series.no_load"))
    return read_with_embedded_weather(
        TableSet.from_sources(sources, options, stored),
        lambda tables: _read_all_series(_SeriesReader(sources, tables, calendar)),
    )


def _read_all_series(reader: _SeriesReader) -> RawFleet:
    stored = reader.stored
    series, provenance, errors = {}, {}, {}
    interval_count = 0
    for name, slices in reader.slices_by_series.items():
        try:
            if result := reader.read_series(name, slices):
                series[name], provenance[name] = result
                interval_count += len(series[name].values)
        except InputError as error:
            errors[name] = error
            # Its weather is still stored, for when its load has been corrected.
            if name in stored and (result := reader.read_series(name, [])):
                series[name], provenance[name] = result
        if interval_count > MAX_ROW_COUNT:
            raise InputError(Message("series.too_many_intervals", limit=MAX_ROW_COUNT))
    if errors and set(series) <= set(errors):
        raise next(iter(errors.values()))
    if not series:
        raise InputError(Message("series.all_empty", count=len(reader.slices_by_series)))
    empty = tuple(
        name for name in reader.slices_by_series if name not in series and name not in errors
    )
    failures = {name: error.message for name, error in errors.items()}
    series |= mark_missing_stations(series, reader.read_station_covariates(), stored)
    return RawFleet(series, provenance, empty, failures)


class _SeriesReader:
    """Parses the tables once, and then assembles one series at a time."""

    def __init__(self, sources: Sequence[Source], tables: TableSet, calendar: Calendar) -> None:
        options, stored = tables.options, tables.stored
        self.tables, self.options, self.calendar, self.stored = tables, options, calendar, stored
        self.saved_options = tables.extract_saved_options()
        self.forms = FormDetector(tables.load_schemas)
        self.timezone, timezone_messages = self._resolve_timezone()
        tables.reject_swapped_files()
        messages = (*timezone_messages, *tables.get_messages(self.timezone))
        load_slices = tables.split_tables(tables.load_schemas)
        self.weather_slices = [
            shift_slice_to_interval_start(rows, self.timezone)
            for rows in tables.split_tables(tables.weather_schemas)
        ]
        self.slices_by_series = _group_by_series(load_slices, options, stored)
        self.stations = StationAssignment.from_slices(
            self.weather_slices, {*(rows.series for rows in load_slices if rows.series), *stored}
        )
        self.provenance = Provenance(
            sources=tables.describe_sources(),
            messages=(*messages, *self.stations.get_messages()),
            has_empty_weather=bool(tables.empty_weather_warnings),
            has_own_forecast=tables.has_own_forecast,
            input_paths=tuple(
                Path(source).absolute()
                for source in (*sources, *options.weather, options.calendar)
                if isinstance(source, str | PathLike)
            ),
        )
        self._covariate_cache: dict[Hashable, tuple[RawCovariates, list[Message]]] = {}

    def read_series(
        self, name: str, slices: list[SeriesSlice]
    ) -> tuple[RawSeries, Provenance] | None:
        """Assemble the series `name` from its `slices`. Return None if it counts as empty."""
        reading_count, reference = count_readings(slices), self.stored.get(name)
        if reading_count == 1 and not reference and self.stored:
            # One reading shows no step, so a new series takes the grid of a stored one.
            reference = replace(next(iter(self.stored.values())), values=np.empty(0))
        if reading_count < 2 and not reference and len(self.slices_by_series) > 1:
            return None
        slices = [shift_slice_to_interval_start(rows, self.timezone, reference) for rows in slices]
        raw_covariates, weather_messages = self._read_covariates(name, slices)
        if slices:
            load = build_gridded_load(slices, self.timezone, reference)
        else:
            load = build_empty_load(self.stored[name], self.timezone)
        raw = RawSeries(
            series=name,
            column=_get_column_name(slices[-1]) if slices else "",
            clock=load.clock,
            first_interval=load.first_interval,
            values=load.values,
            unit=load.unit,
            is_end_labeled=load.is_end_labeled,
            calendar=self.calendar,
            raw_covariates=raw_covariates,
            saved_options=self.saved_options,
            day_form=self.forms.detect_form(slices, load.clock, load.unit),
        )
        messages = (*self.provenance.messages, *load.messages, *weather_messages)
        return raw, replace(self.provenance, messages=messages)

    def _read_covariates(
        self, name: str, load_slices: list[SeriesSlice]
    ) -> tuple[RawCovariates, list[Message]]:
        """Read the covariates of the series `name`, once for all series that share them."""
        slices = [rows for rows in load_slices if rows.covariate_columns] + [
            rows for rows in self.weather_slices if self.stations.serves_series(rows.series, name)
        ]
        # A new series is given the shared weather of the first stored one.
        reference = self.stored.get(name) or next(iter(self.stored.values()), None)
        stored_covariates = reference.raw_covariates if reference else ()
        key = stored_covariates, *(rows.weather_key for rows in slices)
        if key not in self._covariate_cache:
            self._covariate_cache[key] = read_covariates(
                slices,
                self.tables.declared_columns,
                TimeGrid(MINUTE, timezone=self.timezone),
                self.options.dayfirst,
                self.stations.stations if self.stations.is_per_series else (),
                stored_covariates,
            )
        return self._covariate_cache[key]

    def read_station_covariates(self) -> list[RawCovariates]:
        """Return the covariates of each station if it serves one series, and otherwise none."""
        assignment, covariates = self.stations, []
        if assignment.is_per_series:
            for station in assignment.stations:
                # An invalid station fails only its own series.
                with suppress(InputError):
                    covariates.append(self._read_covariates(station, [])[0])
        return covariates

    def _resolve_timezone(self) -> tuple[tzinfo | None, Sequence[Message]]:
        """Return the user's time zone, else the store's, else the one that UTC offsets imply."""
        if self.options.timezone:
            return self.options.timezone, []
        tables = [schema.timestamped for schema in self.tables.load_schemas]
        is_naive = all(table.offsets is None for table in tables)
        for raw in self.stored.values():
            if is_naive or is_named_timezone(raw.clock.timezone):
                return raw.clock.timezone, []
        return infer_timezone(tables, self.calendar.country)


def _get_column_name(rows: SeriesSlice) -> str:
    return "" if rows.timestamped.table.melted_column else rows.load_column or ""


def _group_by_series(
    slices: list[SeriesSlice], options: ReadOptions, stored: Mapping[str, RawSeries]
) -> dict[str, list[SeriesSlice]]:
    """Group `slices` by series name, with an entry for each stored series.

    Without a store, `options.only` selects one group. With one, it names any unnamed readings.
    """
    only = options.only
    candidates = {only: stored[only]} if only and only in stored else stored
    names = list(dict.fromkeys(rows.series for rows in slices if rows.series))
    groups: dict[str, list[SeriesSlice]] = defaultdict(list, {name: [] for name in stored})
    for rows in slices:
        if rows.series is None and len(names) > 1:
            raise InputError(Message("series.unnamed_table", source=rows.timestamped.table.source))
        name = rows.series or next(iter(names), "")
        groups[resolve_stored_name(name, _get_column_name(rows), candidates)].append(rows)
    if only is None or options.store:
        return groups
    if only not in groups:
        raise build_unknown_series_error(only, list(groups))
    return {only: groups[only]}
