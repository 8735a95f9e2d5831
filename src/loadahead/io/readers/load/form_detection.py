"""Detection of the `DayForm` of load tables: their headings, point labels and notations."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, reduce

import numpy as np
import pandas as pd

from loadahead.arrays import Floats
from loadahead.data.day_form import (
    CLOSING_SLOT,
    ISO_DATE_FORMAT,
    MONTH_ABBREVIATIONS,
    SERIES_FIELD,
    UNIT_FIELD,
    DayForm,
)
from loadahead.data.time_grid import DAY, HOUR, MINUTE, TimeGrid
from loadahead.io.readers.columns.table_schema import SeriesSlice, TableSchema
from loadahead.io.readers.layout.wide_format import find_point_indices
from loadahead.io.readers.tables import UNNAMED_COLUMN_PREFIX, SourceTable
from loadahead.io.readers.timestamps.dates import split_dates
from loadahead.io.readers.timestamps.times_of_day import parse_times
from loadahead.messages import Message, list_languages

# The decimals are those that this fraction of the last readings needs, so an estimate adds none.
DECIMAL_QUANTILE, DECIMAL_SAMPLE_COUNT, MAX_DECIMAL_COUNT = 0.9, 500, 6
# A pattern of a table's headings, their catalog language, and their word for a date.
HEADING_LANGUAGES = (
    ("[\u3040-\u30ff]|日時|日付|時刻|需要", None, "日付"),
    ("[\u4e00-\u9fff]", "zh", "日期"),
    ("(?i)zeit|datum|verbrauch|leistung", None, "Datum"),
    ("(?i)fecha|consumo|demanda", None, "Fecha"),
    ("(?i)horodat|heure|consommation", None, "Date"),
)
DATE_FIELDS_PATTERN = re.compile(
    rf"(\d+)([-/. 年]+)(\d+|{'|'.join(MONTH_ABBREVIATIONS)})([-/. 月]+)(\d+)([日号]?)"
)
# A few daily files may be needed to show whether dates have leading zeros.
MAX_ANALYZED_TABLES = 15


class FormDetector:
    """Detects the form of each series, analyzing each of the load tables in `schemas` once."""

    def __init__(self, schemas: Sequence[TableSchema]) -> None:
        self._schemas = {schema.table.source: schema for schema in schemas}
        self._detect_table_form = cache(_detect_table_form)

    def detect_form(
        self, slices: Sequence[SeriesSlice], clock: TimeGrid, unit: str | None
    ) -> DayForm | None:
        """Return the form of the last of `slices` in `unit`, preferring a wide table, or None."""
        forms = []
        slices = sorted(slices, key=lambda rows: rows.timestamped.table.melted_column is not None)
        for rows in slices[-MAX_ANALYZED_TABLES:]:
            schema = self._schemas.get(rows.timestamped.table.source)
            if schema and rows.unit in (None, unit):
                form = self._detect_table_form(schema, clock)
                count = _count_decimals(rows.values, form.decimal_count or 0)
                forms.append(replace(form, decimal_count=count))
        return reduce(DayForm.merge_newer, forms) if forms else None


def apply_known_form(table: SourceTable, form: DayForm) -> tuple[SourceTable, bool | None]:
    """Prepare a table of forecasts that the `days` layout may have written in `form`.

    One day may show neither its decimal mark nor the order of its date, so they are those of
    `form` if the table has a day per row under the same headings.

    Returns:
        The table, with any translated `model` heading in English; and the value of `dayfirst`.
    """
    headings = {heading for heading, _ in form.key_columns if heading}
    if not find_point_indices(table.columns) or not headings <= set(table.columns):
        return table, None
    model_heading = Message("writers.heading.model")
    names = {model_heading.render(language=language): "model" for language in list_languages()}
    numbers = table.decimal_format
    if numbers.field_separator == form.separator:
        numbers = replace(numbers, detected_mark=numbers.detected_mark or form.decimal_mark)
    cells = table.cells.rename(columns=names)
    return replace(table, cells=cells, decimal_format=numbers), form.dayfirst


def _detect_table_form(schema: TableSchema, clock: TimeGrid) -> DayForm:
    """Return the form of a table, with the number of decimals that its text is padded to."""
    table, timestamped = schema.table, schema.timestamped
    numbers = table.decimal_format
    mark = numbers.user_mark or numbers.infer_mark(",") or "."
    decimals = table.get_sample(schema.load_columns[0]).str.extract(rf"[{mark}](\d+)$")[0].dropna()
    headings = " ".join([*timestamped.columns, *schema.load_columns])
    language, date_heading = next(
        (entry[1:] for entry in HEADING_LANGUAGES if re.search(entry[0], headings)), (None, None)
    )
    form = DayForm(
        language=language,
        decimal_count=min(map(len, decimals), default=0),
        separator=numbers.field_separator or (";" if mark == "," else ","),
        decimal_mark=mark,
    )
    # With a UTC offset, the headings may name a time zone that the results are not in.
    is_local = timestamped.offsets is None or (
        bool(table.melted_column)
        and np.array_equal(
            clock.to_local_seconds(timestamped.to_epoch_seconds(clock.timezone)),
            timestamped.local_seconds,
        )
    )
    date_columns = timestamped.columns[:-1]
    formats = _detect_date_formats(table, date_columns or timestamped.columns)
    fields = dict(formats)
    if schema.series_column:
        fields[schema.series_column] = SERIES_FIELD
    if table.melted_column:
        fields |= dict.fromkeys(table.find_role_columns("unit")[:1], UNIT_FIELD)
    key_columns = []
    for column in filter(fields.__contains__, table.columns):
        heading: str | None = column
        if column.startswith(UNNAMED_COLUMN_PREFIX):
            heading = "" if table.melted_column and column in formats else None
        elif len(formats) == 1 and column in formats and not (date_columns and is_local):
            heading = date_heading
        key_columns.append((heading, fields[column]))
    form = replace(form, key_columns=tuple(key_columns))

    is_end_labeled = bool(timestamped.is_end_labeled)
    if not is_local:
        return form
    if table.melted_column:
        form = replace(form, is_wide=True, is_transposed=table.is_transposed)
        return _add_points(form, table.point_labels, timestamped.step, is_end_labeled, clock)
    if timestamped.step and date_columns:
        labels = {str(n): str(n) for n in np.arange(DAY // timestamped.step) + is_end_labeled}
        return _add_points(form, labels, timestamped.step, is_end_labeled, clock)
    return form


def _add_points(
    form: DayForm,
    labels: Mapping[str, str],
    period_seconds: int | None,
    is_end_labeled: bool,
    clock: TimeGrid,
) -> DayForm:
    """Return `form` with the points in `labels`, if they are exactly the slots of a local day.

    Args:
        form: The form without points.
        labels: The number or time in each point's heading, by heading.
        period_seconds: The length of a period if the labels are period numbers, otherwise None.
        is_end_labeled: Whether the labels mark interval ends.
        clock: The grid of the series.
    """
    texts = pd.Series(list(labels.values()), dtype="str")
    if texts.empty:
        return form
    is_numbered = bool(period_seconds and texts.str.isdigit().all())
    if texts.str.isdigit().all():
        numbers = texts.map(int).to_numpy()
        hhmm_seconds = numbers // 100 * HOUR + numbers % 100 * MINUTE
        seconds = numbers * period_seconds if period_seconds else hhmm_seconds
    else:
        seconds = np.nan_to_num(parse_times(texts).seconds).astype(np.int64)
        seconds[1:][seconds[1:] == 0] = DAY
        if is_end_labeled and (seconds % (15 * MINUTE) == 14 * MINUTE).all():
            seconds += MINUTE
    slots = seconds // clock.step - is_end_labeled
    has_closing_midnight = seconds[0] == 0 and seconds[-1] == DAY
    if has_closing_midnight:
        slots = slots[:-1]
    is_repeated = pd.Series(slots).duplicated().to_numpy()
    # Number 24 after 0 to 23 would be read as a closing midnight, so such hours follow the clock.
    is_numbered &= not is_repeated.any() and (is_end_labeled or clock.step < HOUR)
    regular_slots = slots[slots < clock.slots] if is_numbered else slots[~is_repeated]
    if not np.array_equal(np.sort(regular_slots), np.arange(clock.slots)):
        return form
    slots = slots + clock.slots * is_repeated
    point_slots = (*slots.tolist(), *([CLOSING_SLOT] if has_closing_midnight else []))
    is_numbered &= not has_closing_midnight
    return replace(
        form, point_labels=tuple(labels), point_slots=point_slots, is_numbered=is_numbered
    )


def _detect_date_formats(table: SourceTable, columns: list[str]) -> dict[str, str]:
    """Return the format of the date column, or of the year, month and day, that start `columns`."""
    if len(columns) >= 3:
        years, months, days = map(table.get_sample, columns[:3])
        flag = "" if pd.concat([months, days]).str.startswith("0").any() else "-"
        year_format = "%y" if (years.str.len() == 2).all() else "%Y"
        return dict(zip(columns, (year_format, f"%{flag}m", f"%{flag}d"), strict=False))
    dates = split_dates(table.get_sample(columns[0]))[0].dropna().unique()
    return {columns[0]: _detect_date_format(list(dates), table.dayfirst)}


def _detect_date_format(dates: list[str], dayfirst: bool | None) -> str:
    """Return the format of `dates`, or ISO 8601 for a notation that `format_date` lacks."""
    if dates and all(map(str.isdigit, dates)):
        return "%Y%m%d"
    matches = [match for text in dates if (match := DATE_FIELDS_PATTERN.fullmatch(text))]
    if not matches:
        return ISO_DATE_FORMAT
    first, first_separator, second, second_separator, third, suffix = matches[0].groups()
    if len(first) == 4 or (dayfirst is None and second.isdigit()):
        order = "ymd"
    else:
        order = "mdy" if dayfirst is False and second.isdigit() else "dmy"
    texts = {
        letter: {match[group] for match in matches}
        for letter, group in zip(order, (1, 3, 5), strict=True)
    }

    def detect_padding(letter: str) -> bool | None:
        short_texts = [text for text in texts[letter] if text.isdigit() and int(text) < 10]
        return len(min(short_texts, key=len)) == 2 if short_texts else None

    # Without a number under 10, a field follows the other one, or else the notation's convention.
    is_usually_padded = first_separator != "年" and (first_separator, order) != ("/", "ymd")
    fields = {"y": "%Y" if 4 in (len(first), len(third)) else "%y"}
    for letter, other_letter in ("md", "dm"):
        evidence = detect_padding(letter), detect_padding(other_letter), is_usually_padded
        is_padded = next(item for item in evidence if item is not None)
        fields[letter] = f"%{letter}" if is_padded else f"%-{letter}"
    if not second.isdigit():
        fields["m"] = "%b"
    first, second, third = (fields[letter] for letter in order)
    return f"{first}{first_separator}{second}{second_separator}{third}{suffix}"


def _count_decimals(values: Floats, min_count: int) -> int | None:
    """Return the decimals, from `min_count` on, that `values` are rounded to, or else None."""
    sample = values[-DECIMAL_SAMPLE_COUNT:]
    if not (np.abs(sample) > 0).any():
        sample = values
    sample = sample[np.abs(sample) > 0][-DECIMAL_SAMPLE_COUNT:]
    for count in range(min_count, MAX_DECIMAL_COUNT + 1):
        is_rounded = np.abs(sample.round(count) - sample) <= 1e-13 * np.abs(sample)
        if is_rounded.sum() >= DECIMAL_QUANTILE * len(sample):
            return count
    return None
