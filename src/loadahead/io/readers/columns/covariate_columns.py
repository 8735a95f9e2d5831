"""Detection of the columns that hold weather and declared covariates."""

import re
from collections.abc import Collection

from loadahead.data import column_names
from loadahead.data.units import find_cell_unit, find_unit
from loadahead.errors import InputError
from loadahead.io.readers.columns.column_roles import list_unassigned_columns
from loadahead.io.readers.numbers import parse_ungrouped_numbers
from loadahead.io.readers.tables import UNNAMED_COLUMN_PREFIX, SourceTable, convert_to_text
from loadahead.io.readers.timestamps.column_detection import is_date_column
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable
from loadahead.io.readers.weather.weather_text import find_description_rule
from loadahead.messages import Message, describe_items
from loadahead.options import ReadOptions

MAX_KIND_TEST_ROW_COUNT = 10_000
# Beside an air temperature, these name the soil at a depth, the ground, or a code for past weather.
SECONDARY_NAME_PATTERN = re.compile(r"[tw]\d+|tg")


def list_possible_weather_columns(
    timestamped: TimestampedTable,
    assigned_columns: Collection[str | None],
    declared_names: Collection[str],
    is_weather_table: bool,
) -> list[str]:
    """Return the columns that may be weather by their names, whatever their cells hold.

    A column that `declared_names` names is included only if its name is that of weather.
    """
    declared_columns = set(map(timestamped.table.find_column, declared_names))
    return [
        column
        for column in list_unassigned_columns(timestamped, assigned_columns)
        if column_names.get_weather_kind(column)
        or (
            column not in declared_columns
            and (
                find_description_rule(column)
                or (
                    not _is_excluded(column)
                    and (is_weather_table or column_names.get_ambiguous_weather_kind(column))
                )
            )
        )
    ]


def find_declared_columns(
    tables: list[SourceTable], options: ReadOptions, load_columns: Collection[str]
) -> set[str]:
    """Return the columns of `tables` that `options.covariates` names.

    Raises:
        InputError: A name matches no column, one of `load_columns`, or a column of text.
    """
    declared_columns = set()
    for name in options.covariates:
        matches = [(table, column) for table in tables if (column := table.find_column(name))]
        if not matches:
            raise InputError(Message("readers.unknown_covariate", name=name))
        if any(column in load_columns for _, column in matches):
            raise InputError(Message("readers.covariate_is_load", name=name))
        for table, column in matches:
            if not table.is_numeric(column) and table.parse_booleans(column) is None:
                values = describe_items(list(table.get_text(column).dropna().unique()), 3)
                raise InputError(
                    Message("readers.text_covariate", source=table.source, name=name, values=values)
                )
            declared_columns.add(column)
    return declared_columns


def find_covariate_columns(
    timestamped: TimestampedTable,
    assigned_columns: Collection[str | None],
    declared_columns: set[str],
    is_weather_table: bool,
    stored_names: Collection[str],
) -> list[str]:
    """Return the declared columns, their forecasts, and the numeric weather columns.

    In a weather table, any numeric column is weather unless it is in `assigned_columns`, has no
    name, or is named as a load, a code, a quality flag or a station's metadata. A column that a
    store already has among its `stored_names` is kept, so that it is not missing weather.
    """
    table, covariate_columns = timestamped.table, []
    unassigned_columns = list_unassigned_columns(timestamped, assigned_columns)
    declared_quantities = set(map(column_names.get_quantity_name, declared_columns))
    auxiliary_columns = _find_auxiliary_columns(table) if is_weather_table else set()
    for column in table.columns:
        quantity = column_names.get_quantity_name(column)
        is_declared = column in declared_columns or (
            column_names.is_forecast_name(column) and quantity in declared_quantities
        )
        if column in auxiliary_columns:
            is_weather = quantity in stored_names
        else:
            is_weather = is_weather_column(table, column) or (
                is_weather_table and not _is_excluded(column)
            )
        if is_declared or (
            column in unassigned_columns and is_weather and table.is_numeric(column)
        ):
            covariate_columns.append(column)
    has_forecasts = any(map(column_names.is_forecast_name, covariate_columns))
    if has_forecasts and not table.find_role_columns("issued_at"):
        _reject_unlabeled_issue_time(timestamped)
    return covariate_columns


def is_weather_column(table: SourceTable, column: str) -> bool:
    """Return whether `column` has a weather name, or an ambiguous one with values that agree."""
    if not column_names.get_ambiguous_weather_kind(column):
        return bool(column_names.get_weather_kind(column))
    if find_unit(column) or not table.is_numeric(column):
        return False
    text = convert_to_text(table.cells[column].dropna().iloc[:MAX_KIND_TEST_ROW_COUNT])
    values = parse_ungrouped_numbers(text.str.replace(r"[^\d.,]+$", "", regex=True))
    has_load_unit = find_cell_unit(text.iloc[0])
    return not has_load_unit and bool(column_names.detect_weather_kind(column, values))


def _find_auxiliary_columns(table: SourceTable) -> set[str]:
    """Return the metadata, and the columns that another name explains, as T does the flag QT."""
    names = {column: column_names.get_quantity_name(column) for column in table.columns}
    flag_names = {prefix + name for name in names.values() for prefix in ("q", "q_")}
    secondary = {column for column in names if SECONDARY_NAME_PATTERN.fullmatch(names[column])}
    has_temperature = any(
        column_names.get_named_weather_kind(column) == "temperature"
        for column in names.keys() - secondary
    )
    return (secondary if has_temperature else set()) | {
        column
        for column, name in names.items()
        if name in flag_names or column_names.get_metadata_role(column)
    }


def _is_excluded(column: str) -> bool:
    """Return whether `column` has no name, or that of a load, a quality flag or metadata."""
    return bool(
        column_names.has_keyword(column, "load", "quality")
        or find_unit(column)
        or column_names.get_metadata_role(column)
        or column.startswith(UNNAMED_COLUMN_PREFIX)
    )


def _reject_unlabeled_issue_time(timestamped: TimestampedTable) -> None:
    """Raise `InputError` if a table of forecasts has a date column that may hold issue times."""
    table = timestamped.table
    for column in table.columns:
        is_valid_time = (
            column in timestamped.columns
            or column_names.normalize_name(column) == "date"
            or column_names.has_keyword(column, "end")
        )
        if not is_valid_time and is_date_column(table, column):
            raise InputError(
                Message("readers.unlabeled_issue_time", source=table.source, column=column)
            )
