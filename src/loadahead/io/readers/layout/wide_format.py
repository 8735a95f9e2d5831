"""Detection and melting of tables with one row per day and one column per point of the day.

A point is one of the day's intervals. Its label is a time, a time range or a number, within a
pattern common to all the points: h1, T0015 and "00:15 (kWh)" have the patterns "h*", "T*" and
"* (kWh)". The columns with one pattern form a block.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from loadahead.arrays import Bools
from loadahead.data import column_names
from loadahead.data.time_grid import DAY, HOUR
from loadahead.errors import AmbiguousInputError, InputError
from loadahead.io.readers.cells import UNCACHED_FORMULAS
from loadahead.io.readers.tables import UNNAMED_COLUMN_PREFIX, SourceTable, convert_to_text
from loadahead.io.readers.timestamps.period_numbers import match_points_per_day
from loadahead.io.readers.timestamps.times_of_day import parse_times
from loadahead.messages import Message

MIN_POINTS_PER_DAY, MAX_POINTS_PER_DAY = 23, 1440
# The column of a melted table that holds the labels of the points.
POINT_COLUMN = "point of the day"
TIME_PATTERN = r"(?:[上下]午)?\d\d?(?:[:h时時点] ?\d\d?分?(?::\d\d)?)?(?: ?[AaPp][Mm]\b)?"
# The groups are the prefix, the label and the suffix.
POINT_NAME_PATTERN = re.compile(
    rf"(\D*?)(\d{{3,4}}|{TIME_PATTERN}(?: ?[-~\u2013\u301c至] ?{TIME_PATTERN})?)(\D*)"
)
# Marks the second occurrence of the hour that repeats when daylight saving time ends.
REPEATED_HOUR_SUFFIX = re.compile(r" ?(\(2\)|\*|DST)$")


def find_point_blocks(names: list[str]) -> dict[str, dict[int, str]]:
    """Return `{pattern: {index in names: label}}` for each block whose labels cover a day."""
    if len(names) < MIN_POINTS_PER_DAY:
        return {}
    blocks: dict[str, dict[int, str]] = defaultdict(dict)
    for index, name in enumerate(names):
        normalized_name = REPEATED_HOUR_SUFFIX.sub("", unicodedata.normalize("NFKC", name))
        if match := POINT_NAME_PATTERN.fullmatch(normalized_name):
            prefix, label, suffix = match.groups()
            blocks[f"{prefix}*{suffix}"][index] = label
    return {
        pattern: block for pattern, block in blocks.items() if _covers_day(list(block.values()))
    }


def find_point_indices(names: list[str]) -> set[int]:
    """Return the indices of the `names` that belong to any block of points."""
    return {index for block in find_point_blocks(names).values() for index in block}


def melt_wide_table(
    table: SourceTable, value_column: str, requested_patterns: Sequence[str]
) -> SourceTable:
    """Convert one row per day to one row per point. Return `table` itself if it has no points.

    The values go to `value_column` and their labels to `POINT_COLUMN`. Summary columns are dropped,
    and other columns are repeated. `requested_patterns` selects among several blocks.
    """
    columns = table.columns
    if not (blocks := find_point_blocks(columns)):
        return table
    pattern = _select_load_block(table, list(blocks), requested_patterns)
    point_columns = [columns[index] for index in blocks[pattern]]
    labels = list(blocks[pattern].values())
    extra_columns = _find_extra_hour_columns(table, point_columns)
    block_columns = {columns[index] for block in blocks.values() for index in block}
    block_columns.update(extra_columns)
    repeated_columns = [
        column
        for column in columns
        if column not in block_columns
        and column != value_column
        and (
            column_names.get_weather_kind(column) or not column_names.has_keyword(column, "summary")
        )
    ]
    table = replace(table, point_labels=dict(zip(point_columns, labels, strict=True)))
    _require_midnight_start(table, labels)
    if extra_columns:
        # The readings count elapsed time, whatever their labels say.
        point_columns += extra_columns
        first_number = int(bool(re.search("[1-9]", re.split("[-~]", labels[0])[0])))
        labels = [str(first_number + index) for index in range(len(point_columns))]
    elif _has_both_midnights(labels):
        # The closing midnight duplicates the first reading of the next day.
        del point_columns[-1], labels[-1]
    elif re.fullmatch("0?0:00(:00)?", labels[-1]) and labels[-2].startswith("23"):
        # With several rows per date, the order of the rows cannot show that this ends the day.
        labels[-1] = "24:00"

    day_count, point_count = len(table.cells), len(labels)
    stacked_values = pd.concat([table.cells[column] for column in point_columns])
    day_major_order = np.arange(day_count * point_count).reshape(point_count, day_count).T.ravel()
    values = stacked_values.iloc[day_major_order]
    cells = table.cells[repeated_columns].iloc[np.arange(day_count).repeat(point_count)]
    cells = cells.assign(
        **{POINT_COLUMN: pd.array(labels * day_count, "str"), value_column: values.array}
    )
    points_per_day = match_points_per_day(point_count) or point_count
    if points_per_day < point_count:
        # A template has extra columns for the 25-hour day, which hold zeros on other days.
        is_regular_point = np.arange(day_count * point_count) % point_count < points_per_day
        cells = cells[~is_zero_or_blank(values) | is_regular_point]

    title = f"({pattern}) {table.title}"  # Either may contain the unit.
    melted_table = replace(table, cells=cells, melted_column=value_column, title=title)
    melted_table = melted_table.add_detected_format(
        Message("readers.format.day_per_column", count=points_per_day)
        if table.is_transposed
        else Message("readers.format.day_per_row", count=points_per_day)
    )
    if len(blocks) == 1:
        return melted_table
    return melted_table.add_detected_format(Message("readers.format.point_block", pattern=pattern))


def is_zero_or_blank(cells: pd.Series) -> Bools:
    """Return whether each cell has no digit other than 0, as in a template's unused cells."""
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    text = convert_to_text(pd.Series(values))
    return ~(text.str.contains("[1-9]") | text.isin(UNCACHED_FORMULAS)).to_numpy(bool)[codes]


def _find_extra_hour_columns(table: SourceTable, point_columns: list[str]) -> list[str]:
    """Return the unnamed columns after the last point, if only a 25-hour day fills them."""
    start = table.columns.index(point_columns[-1]) + 1
    hour_length, remainder = divmod(len(point_columns), 24)
    columns = [name for name in table.columns[start:] if name.startswith(UNNAMED_COLUMN_PREFIX)]
    # One such column is as likely to hold a note.
    is_hour = len(columns) == hour_length > 1 and not remainder
    return columns if is_hour and 0 < table.has_numbers(columns).mean() < 0.5 else []


def _covers_day(labels: list[str]) -> bool:
    """Return whether `labels` are a day's times, its period numbers, or its times as HHMM."""
    distinct_count = len(set(labels))
    if distinct_count < MIN_POINTS_PER_DAY or distinct_count <= 0.9 * len(labels):
        return False
    if not all(map(str.isdigit, labels)):
        return bool(np.isfinite(parse_times(pd.Series(labels, dtype="str")).seconds).all())
    numbers = np.unique(list(map(int, labels)))
    is_period_sequence = (
        (np.diff(numbers) == 1).all() and numbers[0] <= 1 and match_points_per_day(len(numbers))
    )
    is_hhmm = numbers[0] <= 100 and 2300 <= numbers[-1] <= 2400 and (numbers % 100 < 60).all()
    return bool(is_period_sequence or is_hhmm)


def _select_load_block(
    table: SourceTable, patterns: list[str], requested_patterns: Sequence[str]
) -> str:
    """Return the pattern of the load. Other blocks may hold reactive power or quality flags."""
    non_load_keywords = ("other_quantity", "quality", "plan", "forecast")
    candidates = [pattern for pattern in patterns if pattern in requested_patterns] or [
        pattern
        for pattern in patterns
        if len(patterns) == 1 or not column_names.has_keyword(pattern, *non_load_keywords)
    ]
    if len(candidates) != 1:
        message = Message(
            "readers.ambiguous_point_block",
            source=table.source,
            patterns=tuple(map(repr, patterns)),
        )
        raise AmbiguousInputError(message, "load", patterns)
    return candidates[0]


def _require_midnight_start(table: SourceTable, labels: list[str]) -> None:
    """Raise `InputError` if the times in `labels` start during the day and wrap past midnight."""
    seconds = parse_times(pd.Series(labels, dtype="str")).seconds
    if not labels[0].isdigit() and HOUR < seconds[0] < DAY - HOUR and seconds.min() < seconds[0]:
        raise InputError(
            Message("readers.day_crosses_midnight", source=table.source, start=labels[0])
        )


def _has_both_midnights(labels: list[str]) -> bool:
    """Return whether the first label is 00:00 and the last is 24:00, in any notation."""
    if labels[0].isdigit():
        last_number = int(labels[-1])
        return int(labels[0]) == 0 and last_number in (2400, match_points_per_day(last_number))
    first, last = parse_times(pd.Series([labels[0], labels[-1]], dtype="str")).seconds
    return bool(first == 0 and last % DAY == 0)
