"""The load and weather tables of one read, with the role of each column."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property

from loadahead.data import column_names
from loadahead.data.day_form import FORECAST_SHEET_SUFFIX
from loadahead.data.raw_series import RawSeries, SavedReadOptions, SourceInfo
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.io.readers.columns.column_roles import find_unused_columns
from loadahead.io.readers.columns.covariate_columns import (
    find_covariate_columns,
    find_declared_columns,
    list_possible_weather_columns,
)
from loadahead.io.readers.columns.load_columns import is_load_name
from loadahead.io.readers.columns.load_resemblance import (
    MIN_CORRELATION_ROW_COUNT,
    changes_with_load,
    find_numbered_loads,
)
from loadahead.io.readers.columns.table_schema import (
    SeriesSlice,
    TableSchema,
)
from loadahead.io.readers.load.load_tables import detect_load_schemas
from loadahead.io.readers.saved_options import extract_saved_options
from loadahead.io.readers.timestamps.localization import shift_to_interval_start
from loadahead.io.readers.weather.diurnal_cycle import warn_of_shifted_weather
from loadahead.io.readers.weather.weather_cells import decode_weather_columns
from loadahead.io.readers.weather.weather_clock import find_site_timezone
from loadahead.io.readers.weather.weather_tables import (
    detect_weather_schemas,
    merge_simultaneous_reports,
)
from loadahead.messages import Message, Severity, Text, describe_items
from loadahead.options import ReadOptions, Source


@dataclass(frozen=True, eq=False)
class TableSet:
    """Parsed tables, before they are divided into series.

    Attributes:
        load_schemas: The tables with load.
        weather_schemas: The weather tables that have timestamps.
        unreadable_weather: A warning for each weather table that has none.
        cell_messages: A message for each weather column that lost cells or was dropped.
        options: The user's options.
        stored: The series of the store that is being added to, by name.
    """

    load_schemas: list[TableSchema]
    weather_schemas: list[TableSchema]
    unreadable_weather: Sequence[Message]
    cell_messages: Sequence[Message]
    options: ReadOptions
    stored: Mapping[str, RawSeries]

    @classmethod
    def from_sources(
        cls, sources: Sequence[Source], options: ReadOptions, stored: Mapping[str, RawSeries]
    ) -> TableSet:
        """Parse the load `sources` and `options.weather`, with any options saved in `stored`."""
        saved = _collect_saved_options(stored)
        load_schemas = detect_load_schemas(
            sources, replace(options, weather_timezone=None), saved, stored
        )
        weather_schemas, warnings = detect_weather_schemas(
            options.weather, options.drop_load_options(), saved
        )
        if any(raw.is_end_labeled for raw in stored.values()):
            _require_known_labeling(load_schemas, saved)
        cell_messages: list[Message] = []
        for schemas in (load_schemas, weather_schemas):
            for index, schema in enumerate(schemas):
                schemas[index], messages = decode_weather(schema, options.covariates)
                cell_messages += messages
        return cls(load_schemas, weather_schemas, warnings, cell_messages, options, stored)

    @property
    def schemas(self) -> list[TableSchema]:
        return self.load_schemas + self.weather_schemas

    @cached_property
    def load_columns(self) -> set[str]:
        return {column for schema in self.load_schemas for column in schema.load_columns}

    @cached_property
    def declared_columns(self) -> set[str]:
        """The columns that the user declares as covariates, in this read or an earlier one."""
        tables = [schema.table for schema in self.schemas]
        stored_names = {
            covariate.name
            for raw in self.stored.values()
            for covariate in raw.raw_covariates
            if covariate.is_declared
        }
        return find_declared_columns(tables, self.options, self.load_columns) | {
            column
            for table in tables
            for column in table.columns
            if stored_names and column_names.get_quantity_name(column) in stored_names
        }

    @cached_property
    def covariate_columns(self) -> dict[TableSchema, list[str]]:
        """The weather and declared columns of each table."""
        return {
            schema: [
                column
                for column in find_covariate_columns(
                    schema.timestamped,
                    {*self.load_columns, schema.series_column},
                    self.declared_columns,
                    schema in self.weather_schemas,
                    self._stored_names,
                )
                if not self._may_be_other_load(schema, column)
            ]
            for schema in self.schemas
        }

    @cached_property
    def _stored_names(self) -> set[str]:
        """The names of the stored covariates, without a station or other qualifier."""
        covariates = (item for raw in self.stored.values() for item in raw.raw_covariates)
        return {item.name.partition(" (")[0] for item in covariates}

    @cached_property
    def _numbered_loads(self) -> dict[TableSchema, set[str]]:
        return {schema: find_numbered_loads(schema) for schema in self.load_schemas}

    def _may_be_other_load(self, schema: TableSchema, column: str) -> bool:
        """Return whether a short name such as "T" beside a load may be a neighboring feeder.

        A table too short for `changes_with_load` cannot add such a column to a store.
        """
        if (
            not schema.load_columns
            or column in self.declared_columns
            or column_names.get_weather_kind(column)
            or not column_names.get_ambiguous_weather_kind(column)
        ):
            return False
        if column_names.remove_unit_suffix(column) in self._stored_names:
            return False
        if column in self._numbered_loads[schema]:
            return True
        if len(schema.table.cells) < MIN_CORRELATION_ROW_COUNT:
            return bool(self.stored)
        return changes_with_load(schema, column)

    @property
    def empty_weather_warnings(self) -> list[Message]:
        """A warning for each weather table that supplies no weather."""
        return [
            *self.unreadable_weather,
            *(
                Message("series.no_weather_columns", Severity.WARNING, source=schema.table.source)
                for schema in self.weather_schemas
                if not self.covariate_columns[schema]
            ),
        ]

    @property
    def has_own_forecast(self) -> bool:
        """Whether a load table has the columns or sheet name of a forecast by loadahead."""
        return any(
            schema.table.sheet_name.endswith(FORECAST_SHEET_SUFFIX)
            or (
                "degraded" in schema.table.columns
                and (schema.table.melted_column is not None or "forecast" in schema.load_columns)
            )
            for schema in self.load_schemas
        )

    def split_tables(self, schemas: Sequence[TableSchema]) -> list[SeriesSlice]:
        """Return the slices of all series, or of all stations, in `schemas`."""
        saved = _collect_saved_options(self.stored)
        return [
            rows if schema.load_columns else _shift_in_own_timezone(rows)
            for schema in schemas
            for rows in schema.split_series(self.covariate_columns[schema], saved)
        ]

    def reject_swapped_files(self) -> None:
        """Raise `InputError` if load seems to have been passed as weather, and weather as load."""
        suspects = [
            schema
            for schema in self.load_schemas
            if self.covariate_columns[schema]
            and not schema.options.load
            and not any(map(is_load_name, schema.load_columns))
        ]
        for schema in self.weather_schemas:
            if (
                suspects
                and not self.covariate_columns[schema]
                and any(map(is_load_name, schema.table.columns))
            ):
                raise InputError(
                    Message(
                        "series.swapped_files",
                        weather_source=schema.table.source,
                        load_source=suspects[0].table.source,
                    )
                )

    def extract_saved_options(self) -> SavedReadOptions:
        """Return how each table was read, for later tables with the same header."""
        return {
            schema.options_key: extract_saved_options(
                schema.timestamped, schema.series_column, schema.options
            )
            for schema in self.schemas
        }

    def describe_sources(self) -> tuple[SourceInfo, ...]:
        """Return the tables, grouped by their detected format."""
        groups: dict[tuple[tuple[Message, ...], bool], list[Text]] = defaultdict(list)
        for schema in self.schemas:
            is_wide_format = schema.table.melted_column is not None
            groups[schema.describe_format(), is_wide_format].append(schema.table.source)
        return tuple(SourceInfo(tuple(tables), *key) for key, tables in groups.items())

    def get_messages(self, timezone: tzinfo | None) -> list[Message]:
        """Return messages about ignored input, and about weather read as `timezone` time."""
        messages = [*self.empty_weather_warnings, *self.cell_messages]
        messages += dict.fromkeys(item for schema in self.load_schemas for item in schema.messages)
        if self.load_schemas and self.load_schemas[0].timestamped.offsets is not None:
            messages += [
                Message("series.naive_weather", source=schema.table.source, timezone=str(timezone))
                for schema in self.weather_schemas
                if schema.timestamped.offsets is None
                and not (schema.timestamped.timezone or schema.timestamped.is_date_only)
            ]
        if timezone is None:
            messages += [
                Message("weather.site_time", source=schema.table.source, timezone=str(zone))
                for schema in self.weather_schemas
                if not schema.timestamped.is_date_only
                and (zone := find_site_timezone(schema.table))
            ]
        for schema in self.weather_schemas:
            columns = self.covariate_columns[schema]
            messages += warn_of_shifted_weather(schema, columns, self.load_schemas, timezone)
        unused_columns = dict.fromkeys(
            column
            for schema, used_columns in self.covariate_columns.items()
            for column in find_unused_columns(
                schema.timestamped, {*self.load_columns, *used_columns, schema.series_column}
            )
        )
        if unused_columns:
            names = describe_items(list(unused_columns))
            messages.append(Message("series.unused_columns", columns=names))
        return messages


def decode_weather(
    schema: TableSchema, declared_names: Sequence[str]
) -> tuple[TableSchema, list[Message]]:
    """Apply `decode_weather_columns` to the table of `schema`."""
    assigned_columns = {*schema.load_columns, schema.series_column}
    is_weather_table = not schema.load_columns
    columns = list_possible_weather_columns(
        schema.timestamped, assigned_columns, declared_names, is_weather_table
    )
    if not columns:
        return schema, []
    table, messages = decode_weather_columns(schema.table, columns)
    if is_weather_table:
        table = merge_simultaneous_reports(table, schema)
    return replace(schema, timestamped=replace(schema.timestamped, table=table)), messages


def _shift_in_own_timezone(rows: SeriesSlice) -> SeriesSlice:
    """Move the end labels of weather in its own time zone to the starts of their intervals."""
    if not (zone := rows.timestamped.timezone):
        return rows
    shifted = shift_to_interval_start(rows.timestamped, rows.has_value, zone)
    return replace(rows, timestamped=replace(shifted, is_end_labeled=False))


def _collect_saved_options(stored: Mapping[str, RawSeries]) -> SavedReadOptions:
    return {key: values for raw in stored.values() for key, values in raw.saved_options.items()}


def _require_known_labeling(schemas: list[TableSchema], saved: SavedReadOptions) -> None:
    """Reject a table with a new header that does not say how its intervals are labeled."""
    for schema in schemas:
        if schema.timestamped.is_end_labeled is None and schema.options_key not in saved:
            raise AmbiguousInputError(
                Message("series.unknown_labeling", source=schema.table.source),
                "stamps",
                ["start", "end"],
            )
