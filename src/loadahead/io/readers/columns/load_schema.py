"""Detection of the schema of one load table."""

from collections.abc import Mapping

from loadahead.data.column_names import has_keyword
from loadahead.data.raw_series import RawSeries
from loadahead.errors import InputError
from loadahead.io.readers.columns.column_roles import COLUMN_JOINER, find_joined_columns
from loadahead.io.readers.columns.series_columns import (
    find_key_columns,
    find_name_column,
    find_series_columns,
    join_series_columns,
)
from loadahead.io.readers.columns.table_schema import TableSchema
from loadahead.io.readers.columns.tariff_columns import select_loads
from loadahead.io.readers.columns.tariff_rows import LabelColumn, find_tariff_label_columns
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable
from loadahead.messages import Message, describe_items
from loadahead.options import ReadOptions


def detect_load_schema(
    timestamped: TimestampedTable,
    options_key: tuple[str, str],
    options: ReadOptions,
    stored: Mapping[str, RawSeries],
) -> TableSchema:
    """Detect the series and load columns of `timestamped`, and combine its tariffs.

    A short table may lack the evidence for either, so the `stored` series that were read from the
    header `options_key` keep their names and their load column.
    """
    table = timestamped.table
    stored_names = {name for name, raw in stored.items() if options_key in raw.saved_options}
    # A series has the load column of its first header.
    stored_columns = {
        raw.column for raw in stored.values() if next(iter(raw.saved_options), None) == options_key
    }
    requested_columns = find_joined_columns(table, options.series) if options.series else []
    if options.series and not requested_columns:
        raise InputError(
            Message("readers.unknown_series_column", source=table.source, name=options.series)
        )
    known_loads = {*stored_columns, *filter(None, map(table.find_column, options.load))}
    key_columns = find_key_columns(timestamped, known_loads)
    name_columns = requested_columns or find_name_column(timestamped, known_loads)
    # Each tariff has its own register, even if only the active one has a row.
    register_columns = find_tariff_label_columns(timestamped) if options.cumulative else []
    label_columns = list(dict.fromkeys(name_columns + key_columns + register_columns))

    timestamped, load_columns = select_loads(timestamped, label_columns, options, stored_columns)
    messages = [
        Message("columns.columns_summed", columns=tuple(map(repr, column.split(COLUMN_JOINER))))
        for column in load_columns
        if COLUMN_JOINER in column and column not in table.columns
    ]
    label_columns = [column for column in label_columns if column not in load_columns]
    for name in list(label_columns):
        column = LabelColumn(name, label_columns, name in requested_columns, stored_names)
        if stems := column.find_stems(timestamped, load_columns[0]):
            timestamped = column.merge_rows(timestamped, stems, load_columns, options.cumulative)
            label_columns = [label for label in label_columns if label in timestamped.table.columns]
            labels = describe_items(list(map(repr, stems)))
            messages.append(Message("columns.tariff_rows_merged", column=name, labels=labels))

    key_columns = [column for column in key_columns if column in label_columns]
    series_columns = requested_columns or find_series_columns(
        timestamped, key_columns, load_columns
    )
    if not (requested_columns or key_columns):
        # One name is not used if the store has read this header without names. Nor is a supply
        # point's identifier, if the store has no names or the user gives one.
        has_other_name = set(stored) == {""} or bool(options.store and options.only)
        series_columns = [
            column
            for column in series_columns
            if not (stored_names or (has_other_name and has_keyword(column, "supply_point")))
            or timestamped.table.cells[column].nunique() > 1
        ]
    timestamped = join_series_columns(timestamped, series_columns)
    series_column = COLUMN_JOINER.join(series_columns) or None
    return TableSchema(
        timestamped, series_column, load_columns, options_key, options, tuple(messages)
    )
