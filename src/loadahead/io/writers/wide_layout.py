"""The `days-start` and `days-end` layouts: one row for each day, under fixed headings."""

import numpy as np
import pandas as pd

from loadahead.data.interval_labels import format_time_of_day
from loadahead.data.time_grid import DAY, to_seconds

LAYOUTS = ("long", "days", "days-start", "days-end")


def assign_days(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Add the local `date` and `time_of_day`, in seconds, to a long table.

    Returns:
        The table, and the columns that identify a day of one curve. The last of them is `date`.
    """
    keys = [column for column in ("series", "model") if column in table]
    if "issued_at" in table and table.duplicated([*keys, "time"]).any():
        keys.append("issued_at")
    keys.append("date")
    local_seconds = to_seconds(pd.DatetimeIndex(table["time"]).tz_localize(None))
    dates = (local_seconds // DAY).astype("datetime64[D]").astype(object)
    rows = table.assign(date=dates, time_of_day=local_seconds % DAY)
    # Adding one day to a repeated time makes it unique, and sorts it after the regular columns.
    rows["time_of_day"] += DAY * rows.groupby([*keys, "time_of_day"]).cumcount()
    return rows, keys


def pivot_to_day_rows(table: pd.DataFrame, step: int, is_end_labeled: bool) -> pd.DataFrame:
    """Pivot the `forecast` column, or else `load`, to one column for each time of day.

    The second occurrence of an hour that repeats when daylight saving time ends gets extra
    columns, such as "02:00 (2)".

    Args:
        table: A long table whose `time` marks interval starts.
        step: The interval length in seconds.
        is_end_labeled: Whether to label the columns by interval end (00:15 to 24:00) instead of
            interval start (00:00 to 23:45).
    """
    rows, keys = assign_days(table)
    value_column = "forecast" if "forecast" in table else "load"
    wide_table = rows.pivot(index=keys, columns="time_of_day", values=value_column)
    times_of_day = np.union1d(
        np.arange(wide_table.columns[0] % step, DAY, step), wide_table.columns
    )
    label_offset = step if is_end_labeled else 0
    labels = [format_point_label(time_of_day, label_offset) for time_of_day in times_of_day]
    wide_table = wide_table.reindex(columns=times_of_day).set_axis(labels, axis="columns")
    text_columns = [column for column in ("unit", "degraded") if column in table]
    daily_text = rows.groupby(keys, sort=False)[text_columns].agg(join_unique_items)
    row_order = wide_table.index
    if len(keys) > 1:
        # Pivoting sorts the series and models, so their input order is restored.
        row_order = pd.MultiIndex.from_frame(rows[keys].drop_duplicates())
    return wide_table.join(daily_text).reindex(row_order).reset_index()


def format_point_label(time_of_day: int, offset_seconds: int) -> str:
    """Format seconds after midnight as HH:MM. Values from `DAY` up mark a repeated time."""
    label = format_time_of_day(time_of_day % DAY + offset_seconds)
    return f"{label} (2)" if time_of_day >= DAY else label


def join_unique_items(cells: pd.Series) -> str:
    """Merge cells that hold "; "-separated items, keeping the first occurrence of each item."""
    items = "; ".join(cells.dropna().unique()).split("; ")
    return "; ".join(dict.fromkeys(filter(None, items)))
