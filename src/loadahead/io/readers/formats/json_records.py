"""Extraction of flat records from a parsed JSON document, in any of the usual shapes."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import pandas as pd

from loadahead.data import column_names
from loadahead.io.readers.formats.size_limits import get_max_cell_count
from loadahead.io.readers.layout.wide_format import MIN_POINTS_PER_DAY
from loadahead.io.readers.timestamps.column_detection import (
    EPOCH_MILLISECONDS_RANGE,
    EPOCH_SECONDS_RANGE,
)

# The keys beside an array of rows that hold the names of its columns.
HEADER_KEYS = ("columns", "fields", "header", "headers")
ERROR_KEY_PATTERN = re.compile(r"(?i)errors?|warnings?|alerts?")
# The keys of an object that maps timestamps or row numbers to rows.
INDEX_KEY_PATTERN = re.compile(r"\d[-\d/.:+ TZ]*")
DATE_PATTERN = re.compile(r"\d+[-/.年]\w+[-/.月]\d|(19|20)\d{6}(\d{0,6}$|T\d)")
TIME_OF_DAY_PATTERN = re.compile(r"\d\d?:\d\d")
# A key with one of these keywords is part of the names of the fields that are nested under it.
QUALIFYING_KEYWORDS = ("load", "forecast", "other_quantity", "plan", "quality", "start", "end")
# The duration between values that have no timestamps, such as PT15M or 5m.
STEP_KEYS, STEP_PATTERN = ("resolution", "interval"), re.compile(r"PT\d+[HM]|\d+(h|m|min)")
NAME_KEYS = ("name", "title", "label")
MAX_LABEL_LENGTH = 100
CONTAINER_TYPES = frozenset({list, dict})

type KeyPath = tuple[str, ...]
type Record = dict[KeyPath, Any]
"""The scalar values of one row, by the keys that lead to them."""
type Fields = ChainMap[KeyPath, Any]
"""The scalar values of the objects that contain a table, from the innermost outward."""


def find_tables(
    node: Any, path: KeyPath, fields: Fields
) -> Iterator[tuple[KeyPath, list[Record], Fields]]:
    """Yield the path and the records of each table in `node`, with the `fields` beside it."""
    name = path[-1] if path else ""
    if isinstance(node, list) or _is_indexed(node):
        if records := _list_records(node, name):
            if isinstance(node, list) and len(records) > len(node) and isinstance(node[0], dict):
                shared_items = set.intersection(
                    *(set(_get_fields(x).items()) for x in node if isinstance(x, dict))
                )
                fields = fields.new_child(dict(shared_items))
            yield path, records, fields
    elif isinstance(node, dict):
        fields = fields.new_child(_get_fields(node))
        node = _add_times(node)
        records, used_keys = _join_columns(node, name)
        if records:
            yield path, records, fields
        for key, child in node.items():
            if key not in used_keys and not ERROR_KEY_PATTERN.fullmatch(key):
                child = _append_units(child, node.get(f"{key}_units"))
                yield from find_tables(child, (*path, key), fields)


def _list_records(node: list[Any] | dict[str, Any], name: str) -> list[Record]:
    """Return the rows of an array, or of an indexed object, whose own key is `name`."""
    value_key = name if is_qualifying_key(name) else "value"
    if isinstance(node, dict):
        items = [
            _interpret_key(key, item) | (item if isinstance(item, dict) else {value_key: item})
            for key, item in node.items()
        ]
    elif _is_row_array(node) and node[0]:
        header, rows = node[0], node[1:]
        if not all(isinstance(cell, str) and not is_date(cell) for cell in header):
            names = (value_key if len(header) == 2 else f"value {n}" for n in range(len(header)))
            header, rows = list(names), node
            header[next((n for n, cell in enumerate(node[0]) if is_date(cell)), 0)] = "time"
        items = [dict(zip(header, row, strict=False)) for row in rows]
    else:
        items = list(chain.from_iterable(x if isinstance(x, list) else [x] for x in node))
    return [record for item in items if isinstance(item, dict) for record in _expand_item(item)]


def _interpret_key(key: str, item: Any) -> dict[str, str]:
    """Return the field that a key of an indexed object gives to `item`. A row number gives none."""
    if not key.isdigit() or is_date(key) or (is_date(int(key)) and not isinstance(item, list)):
        return {"time": key}
    return {"series": key} if isinstance(item, list) else {}


def _expand_item(item: dict[str, Any]) -> list[Record]:
    """Return `item` as one row, or else the timed rows nested in it, with its text as labels."""
    if _are_scalars(item.values()):
        return [{(key,): value for key, value in item.items()}]
    if not _may_hold_table(item):
        return [_flatten(item)]
    nested_tables = (rows for _, rows, _ in find_tables(item, (), ChainMap()) if _has_time(rows[0]))
    if not (rows := max(nested_tables, key=len, default=[])):
        return [_flatten(item)]
    labels: Record = {}
    fields = _get_fields(item)
    if any(keys[-1] in NAME_KEYS for keys in fields):
        fields.pop(("id",), None)  # A name tells a forecast from a reading, and a number does not.
    for (*parents, key), value in fields.items():
        is_id = key.endswith(("_id", "Id")) or column_names.get_column_role(key) == "series"
        if is_date(value) and not is_id:
            if not any(map(is_date, rows[0].values())):
                labels.setdefault(("date",), value)
        elif len(parents) < 2 and value is not None and (isinstance(value, str) or is_id):
            labels[*parents, key] = str(value)[:MAX_LABEL_LENGTH]
    validate_cell_count(len(labels) * len(rows), len(labels) + len(rows))
    return [labels | row for row in rows]


def _may_hold_table(node: Any) -> bool:
    """Return whether `node` is or contains an array or an indexed object."""
    if not isinstance(node, dict):
        return isinstance(node, list)
    return _is_indexed(node) or any(map(_may_hold_table, node.values()))


def _add_times(node: dict[str, Any]) -> dict[str, Any]:
    """Give times to the items of an array that has none, if `node` states a start and a step."""
    steps = [node[key] for key in STEP_KEYS if STEP_PATTERN.fullmatch(str(node.get(key)))]
    arrays = {key: items for key, items in node.items() if isinstance(items, list) and items}
    if not steps or len(arrays) != 1:
        return node
    ((key, items),) = arrays.items()
    starts = [x for keys, x in _get_fields(node).items() if keys[-1] == "start" and is_date(str(x))]
    rows = [dict(item) if isinstance(item, dict) else {"value": item} for item in items]
    if not starts or _may_hold_table(rows[0]) or any(map(is_date, _flatten(rows[0]).values())):
        return node
    start, step = pd.Timestamp(starts[0]), pd.Timedelta(steps[0])
    for number, row in enumerate(rows, 1):
        index = int(str(row.pop("position", number))) - 1
        row["interval start"] = (start + index * step).isoformat()
    return {key: rows}


def _join_columns(node: dict[str, Any], name: str) -> tuple[list[Record], set[str]]:
    """Return the rows of an object that holds columns, or a header and rows, and the keys used."""
    header = next((node[key] for key in HEADER_KEYS if isinstance(node.get(key), list)), None)
    if header and (rows_key := next((key for key in node if _is_row_array(node[key])), None)):
        names = [_get_label(column) if isinstance(column, dict) else column for column in header]
        rows, index = node[rows_key], node.get("index")
        if isinstance(index, list) and len(index) == len(rows) and is_date(index[0]):
            names = ["time", *names]
            rows = [[time, *row] for time, row in zip(index, rows, strict=True)]
        return _list_records([list(map(str, names)), *rows], name), set(node)

    series = {key: x for key, x in node.items() if _is_indexed(x) and _are_scalars(x.values())}
    if len(series) > 1:
        rows_by_index: dict[str, dict[str, Any]] = {}
        for key, values in series.items():
            for index, value in values.items():
                rows_by_index.setdefault(index, {})[key] = value
        return _list_records(rows_by_index, name), set(series)

    columns = {}
    for key, child in node.items():
        if _is_scalar_array(child):
            columns[key] = child
        elif isinstance(child, list):
            # A chart's series are objects that each have a name and an array.
            for item in (item for item in child if isinstance(item, dict)):
                if len(arrays := list(filter(_is_scalar_array, item.values()))) == 1:
                    columns[_get_label(item) or key] = arrays[0]
    dates: list[Any] = next((values for values in columns.values() if is_date(values[0])), [])
    columns = {key: values for key, values in columns.items() if len(values) == len(dates)}
    if len(columns) < 2:
        return [], set()
    keys = [(key,) for key in columns]
    rows = zip(*columns.values(), strict=True)
    return [dict(zip(keys, row, strict=True)) for row in rows], set(columns)


def _append_units(node: Any, units: Any) -> Any:
    """Append to each key of `node`, except those of timestamps, its unit in the object `units`."""
    if not (isinstance(node, dict) and isinstance(units, dict)):
        return node
    return {
        key if units.get(key, "") in ("", "iso8601", "unixtime") else f"{key} ({units[key]})": value
        for key, value in node.items()
    }


def _get_fields(node: dict[str, Any]) -> Record:
    """Return the scalars in `node` and in its nested objects that are not part of a table."""
    fields: Record = {}
    for key, child in node.items():
        if not isinstance(child, list | dict):
            fields[key,] = child
        elif isinstance(child, dict) and not _is_indexed(child) and not key.endswith("_units"):
            fields |= {(key, *path): value for path, value in _get_fields(child).items()}
    return fields


def _flatten(node: Any, path: KeyPath = ()) -> Record:
    """Return the scalars in `node`. An array is omitted, unless it may hold a day's points."""
    if isinstance(node, list):
        is_day = len(node) >= MIN_POINTS_PER_DAY and _are_scalars(node)
        return {(*path, str(number)): x for number, x in enumerate(node, 1)} if is_day else {}
    if not isinstance(node, dict):
        return {path: node}
    if path and path[-1].endswith(("_ids", "Ids")):  # References, keyed like the row's own fields.
        return {}
    if path and node.keys() == {"value", "unit"} and _are_scalars(node.values()):
        return {(*path[:-1], f"{path[-1]} ({node['unit']})"): node["value"]}
    return {
        keys: value
        for key, child in node.items()
        for keys, value in _flatten(child, (*path, key)).items()
    }


def validate_cell_count(cell_count: int, filled_count: int) -> None:
    """Raise `ValueError` if a table would be mostly empty cells or copies of labels."""
    if cell_count > (limit := get_max_cell_count(filled_count)):
        raise ValueError(f"its records span more than {limit:,} cells")


def _get_label(item: dict[str, Any]) -> str:
    return next((str(item[key]) for key in (*NAME_KEYS, "id", "text") if key in item), "")


def is_qualifying_key(key: str) -> bool:
    """Return whether `key` names a quantity or a time, unlike a wrapper such as "data"."""
    return bool(
        column_names.get_weather_kind(key)
        or column_names.get_column_role(key) == "time"
        or column_names.has_keyword(key, *QUALIFYING_KEYWORDS)
    )


def _has_time(record: Record) -> bool:
    """Return whether `record` has a date, a time of day, or the number of an hour or period."""
    return any(
        is_date(value)
        or TIME_OF_DAY_PATTERN.match(str(value))
        or column_names.get_column_role(path[-1]) in ("hour", "period")
        for path, value in record.items()
    )


def is_date(value: Any) -> bool:
    """Return whether `value` is text that starts with a date, or an epoch time."""
    if isinstance(value, str):
        return bool(DATE_PATTERN.match(value))
    epoch_ranges = EPOCH_SECONDS_RANGE, EPOCH_MILLISECONDS_RANGE
    return isinstance(value, int | float) and any(
        low <= value <= high for low, high in epoch_ranges
    )


def _is_indexed(node: Any) -> bool:
    return isinstance(node, dict) and bool(node) and all(map(INDEX_KEY_PATTERN.fullmatch, node))


def _is_row_array(node: Any) -> bool:
    return isinstance(node, list) and bool(node) and all(map(_is_scalar_array, node))


def _is_scalar_array(node: Any) -> bool:
    return isinstance(node, list) and bool(node) and _are_scalars(node)


def _are_scalars(values: Iterable[Any]) -> bool:
    return CONTAINER_TYPES.isdisjoint(map(type, values))
