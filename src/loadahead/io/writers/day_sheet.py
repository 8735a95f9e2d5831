"""The `days` layout: a result arranged in the `DayForm` of its input."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from loadahead.arrays import Floats, Ints
from loadahead.data.day_form import (
    CLOSING_SLOT,
    FORECAST_SHEET_SUFFIX,
    ISO_DATE_FORMAT,
    SERIES_FIELD,
    UNIT_FIELD,
    DayForm,
    format_date,
)
from loadahead.data.fleet import Fleet
from loadahead.data.history import History
from loadahead.data.time_grid import DAY, HOUR, TimeGrid, to_seconds
from loadahead.errors import InputError
from loadahead.io.writers.wide_layout import assign_days, format_point_label, join_unique_items
from loadahead.messages import Message, render_text

# A forecast gets more decimals until its mean is this many units of the last one. The mean
# rounding error is then at most 1.25%.
MIN_UNITS_PER_MEAN = 20
# A forecast of unrounded readings gets this many significant digits in its mean.
SIGNIFICANT_DIGIT_COUNT, MAX_DECIMAL_COUNT = 7, 12


class NoWholeDayError(InputError):
    """A forecast covers no local day from midnight to midnight."""


@dataclass(frozen=True, eq=False)
class DaySheet:
    """A table with one day per row, and how CSV and Excel files present it.

    Attributes:
        keys: The columns that identify each day, under their headings.
        points: The values, under their labels.
        form: The orientation, separator and decimal mark.
        decimal_counts: The minimum number of decimals in each row.
        comments: Why each row is degraded, or "".
        name: The name of a forecast's worksheet, or None for readings.
    """

    keys: pd.DataFrame
    points: pd.DataFrame
    form: DayForm
    decimal_counts: list[int]
    comments: list[str]
    name: str | None

    def __len__(self) -> int:
        return len(self.points.columns if self.form.is_transposed else self.points)

    def to_day_rows(self) -> pd.DataFrame:
        """Return the table with one day per row, whatever the form's orientation."""
        return pd.concat([self.keys, self.points], axis="columns")

    def to_frame(self) -> pd.DataFrame:
        """Return the table in the form's orientation. Several keys become column levels."""
        if not self.form.is_transposed:
            return self.to_day_rows()
        headings = [[heading, *cells] for heading, cells in self.keys.items()]
        table = self.points.T.reset_index()
        return table.set_axis(headings if len(headings) > 1 else headings[0], axis="columns")


def build_day_sheet(
    table: pd.DataFrame, fleet: Fleet, language: str, reasons: Mapping[str, Message]
) -> DaySheet:
    """Arrange the `forecast` column, or else `load`, in the form of the series of `fleet`.

    A forecast is rounded and has only its whole days. Readings are neither rounded nor omitted.

    Args:
        table: A long table whose `time` marks interval starts.
        fleet: Its series, which share one step.
        language: The language of any heading that the form lacks, unless the form has a language.
        reasons: The message for each text of the `degraded` column, where it is known.

    Raises:
        NoWholeDayError: If `table` is a forecast without a whole day.
    """
    history, is_forecast = fleet.first_history, "forecast" in table
    has_mixed_units = UNIT_FIELD in table and table[UNIT_FIELD].nunique() > 1
    form = _select_form(fleet, has_mixed_units)
    language = form.language or language
    rows, keys = assign_days(_select_whole_days(table, history.clock) if is_forecast else table)
    if "model" in keys and rows["model"].nunique() == 1:
        keys.remove("model")
    rows = rows.assign(value=rows["forecast" if is_forecast else "load"])
    if SERIES_FIELD not in rows:
        rows[SERIES_FIELD] = history.series
    groups = rows.groupby(keys, sort=False)
    days = groups.head(1).reset_index(drop=True)
    points = _pivot_points(rows, keys, np.asarray(groups.ngroup(), np.int64), form, history)

    decimal_counts = np.zeros(len(days), int)
    for name, indices in days.groupby(SERIES_FIELD).indices.items():
        count = fleet[str(name)].day_form.decimal_count
        if is_forecast:
            count = _select_decimal_count(points.iloc[indices].to_numpy(), count)
            points.iloc[indices] = points.iloc[indices].round(count) + 0.0  # Replaces -0.0.
        decimal_counts[indices] = count or 0

    comments, sheet_name = [""] * len(days), None
    if is_forecast:
        rows["degraded"] = rows["degraded"].replace(
            {text: render_text(reason, language=language) for text, reason in reasons.items()}
        )
        comments = list(rows.groupby(keys, sort=False)["degraded"].agg(join_unique_items))
        sheet_name = _translate_heading("forecast", language) + FORECAST_SHEET_SUFFIX
    extra_fields = [*keys[:-1], *([UNIT_FIELD] if has_mixed_units else [])]
    key_table = _build_key_table(days, extra_fields, form, language)
    return DaySheet(key_table, points, form, decimal_counts.tolist(), comments, sheet_name)


def _select_form(fleet: Fleet, has_mixed_units: bool) -> DayForm:
    """Return the form of the first series that is from a wide table, or else of the first."""
    forms = [history.day_form for history in fleet.values()]
    form = next((form for form in forms if form.is_wide), forms[0])
    if has_mixed_units and any(other.point_labels != form.point_labels for other in forms):
        # The labels may state the unit of only some of the series.
        return replace(form, point_labels=(), point_slots=(), is_numbered=False)
    return form


def _select_whole_days(table: pd.DataFrame, clock: TimeGrid) -> pd.DataFrame:
    """Return the rows of the local days that a forecast covers entirely."""
    rows, keys = assign_days(table)
    days = clock.to_local_days(to_seconds(table["time"]))
    day_lengths = (clock.get_day_starts(days + 1) - clock.get_day_starts(days)) // clock.step
    is_whole = rows.groupby(keys).transform("size").to_numpy() >= day_lengths
    if not is_whole.any():
        raise NoWholeDayError(Message("writers.no_whole_day"))
    return table[is_whole]


def _pivot_points(
    rows: pd.DataFrame, keys: list[str], day_indices: Ints, form: DayForm, history: History
) -> pd.DataFrame:
    """Return `value` with a row for each of `day_indices`, and a column for each point.

    The columns are those of `form`, followed by any that only a 25-hour day needs.
    """
    clock, values = history.clock, rows["value"].to_numpy()
    slots = rows["time_of_day"].to_numpy() // clock.step
    if form.is_numbered:
        times = to_seconds(rows["time"])
        elapsed_slots = (times - clock.get_day_starts(clock.to_local_days(times))) // clock.step
        # As the reader assumes: hours follow the clock, unless the day has a value in hour 25.
        long_days = day_indices[(elapsed_slots >= clock.slots) & np.isfinite(values)]
        is_elapsed = (clock.step < HOUR) | np.isin(day_indices, long_days)
        slots = np.where(is_elapsed, elapsed_slots, slots)
    label_offset = clock.phase + clock.step * history.is_end_labeled
    labels = dict(zip(form.point_slots, form.point_labels, strict=True)) or {
        slot: format_point_label(slot * clock.step, label_offset) for slot in range(clock.slots)
    }
    has_value = np.isfinite(values)
    for slot in np.setdiff1d(slots[has_value], list(labels)).tolist():
        labels[slot] = (
            _increment_label(labels[clock.slots - 1], slot - clock.slots + 1)
            if form.is_numbered
            else f"{labels[slot - clock.slots]} (2)"
        )
    matrix = np.full((day_indices.max() + 1, 2 * DAY // clock.step + 1), np.nan)
    matrix[day_indices[has_value], slots[has_value]] = values[has_value]
    if CLOSING_SLOT in labels:
        days = rows[keys].drop_duplicates()
        next_days = days.assign(date=days["date"] + pd.Timedelta(days=1).to_pytimedelta())
        indices = pd.MultiIndex.from_frame(days).get_indexer(pd.MultiIndex.from_frame(next_days))
        matrix[:, CLOSING_SLOT] = np.where(indices < 0, np.nan, matrix[indices, 0])
    return pd.DataFrame(matrix[:, list(labels)], columns=list(labels.values()))


def _increment_label(label: str, increment: int) -> str:
    """Add `increment` to the number in `label`."""
    return re.sub(r"\d+", lambda match: f"{int(match[0]) + increment:0{len(match[0])}}", label)


def _select_decimal_count(forecasts: Floats, reading_decimal_count: int | None) -> int:
    """Return the decimals of the readings, or more if rounding would distort `forecasts`."""
    if not (mean := np.nanmean(np.abs(forecasts))) > 0:
        return reading_decimal_count or 0
    min_units = MIN_UNITS_PER_MEAN
    if reading_decimal_count is None:
        min_units = 10 ** (SIGNIFICANT_DIGIT_COUNT - 1)
    min_count = min(int(np.ceil(np.log10(min_units / mean))), MAX_DECIMAL_COUNT)
    return max(min_count, reading_decimal_count or 0)


def _build_key_table(
    days: pd.DataFrame, extra_fields: list[str], form: DayForm, language: str
) -> pd.DataFrame:
    """Return the key columns of `form` for `days`, after any of `extra_fields` that it lacks."""
    form_fields = {field for _, field in form.key_columns}
    extra_columns = [(None, field) for field in extra_fields if field not in form_fields]
    columns: dict[str, Any] = {}
    for heading, field in (*extra_columns, *form.key_columns):
        name, is_date = field, "%" in field
        if is_date:
            name, cells = "date", days["date"]
            if field != ISO_DATE_FORMAT:
                cells = cells.map({day: format_date(day, field) for day in cells.unique()})
                is_integer = cells.str.fullmatch(r"[1-9]\d*").all()
                cells = cells.astype(int) if is_integer else cells
        else:
            cells = days.get(field, pd.Series("", days.index))
        if is_date or field != SERIES_FIELD or cells.any():
            columns[_translate_heading(name, language) if heading is None else heading] = cells
    return pd.DataFrame(columns)


def _translate_heading(name: str, language: str) -> str:
    return Message(f"writers.heading.{name}").render(language=language)
