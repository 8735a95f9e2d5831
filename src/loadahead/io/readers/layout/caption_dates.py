"""Dates that are stated above a day's rows, or in the sheet name, instead of in a column."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from loadahead.data import column_names
from loadahead.io.readers.cells import CellGrid, trim_cells
from loadahead.io.readers.layout.header import HeaderSample, build_table
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.column_detection import has_dates
from loadahead.io.readers.timestamps.dates import SEPARATED_DATE, is_date_like
from loadahead.io.readers.timestamps.times_of_day import is_time_like
from loadahead.messages import Message

# Fewer consecutive times of day than this do not show a column of them.
MIN_TIME_COUNT = 12
MAX_INSPECTED_COLUMNS = 8
# A date with a time of day other than midnight is the time of the export.
CAPTION_DATE_PATTERN = re.compile(
    rf"(?i)(?<![\d.-])(?:{SEPARATED_DATE})(?![\d日]|[ T,]+(?!0?0:00)\d\d?:\d\d)"
)
CAPTION_MONTH_PATTERN = re.compile(r"(?<!\d)(20\d\d)[-/.年년] ?(1[0-2]|0?[1-9])(?!\d|[-/.月월]\d)")
EXPORT_PATTERN = re.compile(
    r"(?i)print|generat|download|as of|\brun\b|erstellt|druck|\bstand\b|édit"
    "|制表|打印|填报|作成|出力"
)


def add_caption_dates(grid: CellGrid, sample: HeaderSample) -> CellGrid:
    """Move the dates from the captions of `grid` to a new column, if its rows have only times.

    Return `grid` itself unless each run of times has exactly one date above it, or continues one.
    """
    if (time_index := _find_time_index(sample)) is None:
        return grid
    cells = grid.cells
    head = cells.iloc[np.flatnonzero(~sample.is_date.any(axis=1))]
    if has_dates(build_table(replace(grid, cells=head, field_counts=None), None)):
        return grid
    times = cells.iloc[:, time_index]
    is_timed = is_time_like(times) | times.str.fullmatch(r"\d{1,3}[*A-Z]?").to_numpy(bool)
    captions = map(" ".join, cells[~is_timed].to_numpy(object, na_value=""))

    # The captions above a run of times have the same number of times before them.
    time_counts = np.cumsum(is_timed)
    dates_by_run = {0: _find_dates(grid.sheet_name)}
    for run, caption in zip(time_counts[~is_timed], captions, strict=True):
        dates_by_run.setdefault(run, set()).update(_find_dates(caption))
    dates_by_run.pop(int(time_counts[-1]), None)
    if not dates_by_run.get(0) or any(len(dates) > 1 for dates in dates_by_run.values()):
        return grid
    run_dates = pd.Series({run: min(dates) for run, dates in dates_by_run.items() if dates})
    row_dates = run_dates.reindex(time_counts - 1, method="ffill").set_axis(cells.index)
    # A caption that starts with a date would be read as a row of data.
    is_date = cells.apply(is_date_like) & ~is_timed[:, None]
    remainders = cells.replace(f"(?i){SEPARATED_DATE}", "", regex=True).apply(trim_cells)
    columns = [row_dates.where(is_timed).astype("str").to_frame(), cells.mask(is_date, remainders)]
    return replace(
        grid,
        cells=pd.concat(columns, axis="columns", ignore_index=True).dropna(how="all"),
        detected_format=(*grid.detected_format, Message("tables.format.caption_dates")),
        field_counts=None if grid.field_counts is None else grid.field_counts + 1,
    )


def add_caption_month(table: SourceTable) -> SourceTable:
    """Complete a column of days of the month, if the title and the sheet name state one month."""
    if not (columns := table.find_role_columns("day")) or has_dates(table):
        return table
    matches = CAPTION_MONTH_PATTERN.findall(f"{table.sheet_name} {table.title}")
    if len(months := {f"{year}-{int(month)}-" for year, month in matches}) != 1:
        return table
    dates = table.get_text(columns[0]).str.replace(r"^(\d\d?)日?$", rf"{min(months)}\1", regex=True)
    table = replace(table, cells=table.cells.assign(**{columns[0]: dates}))
    return table.add_detected_format(Message("tables.format.caption_dates"))


def _find_dates(caption: str) -> set[str]:
    """Return the dates in `caption`, or none if it describes the export."""
    if EXPORT_PATTERN.search(caption) or column_names.has_keyword(caption, "filing"):
        return set()
    return set(CAPTION_DATE_PATTERN.findall(caption))


def _find_time_index(sample: HeaderSample) -> int | None:
    """Return the index of the first column of times or period numbers in rows without a date."""
    is_undated = sample.is_number.any(axis=1) & ~sample.is_date.any(axis=1)
    # A column that only the dated rows fill gives the date once a day.
    is_date_column = sample.is_date.any(axis=0) & ~sample.is_filled[is_undated].any(axis=0)
    if is_undated.mean() < 0.5 or is_date_column.any():
        return None
    columns = sample.text.to_numpy().reshape(sample.is_date.shape).T
    for index, values in enumerate(columns[:MAX_INSPECTED_COLUMNS]):
        text = pd.Series(values[is_undated], dtype="str")
        is_next_period = pd.to_numeric(text, errors="coerce").diff() == 1
        if (is_time_like(text) | is_next_period).sum() >= max(MIN_TIME_COUNT, len(text) / 2):
            return index
    return None
