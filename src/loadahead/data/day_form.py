"""The form of a user's table, in which the `days` layout returns results."""

import re
from dataclasses import dataclass, replace
from datetime import date

ISO_DATE_FORMAT = "%Y-%m-%d"
# The contents of a key column that is not a date.
SERIES_FIELD, UNIT_FIELD = "series", "unit"
# The slot of a final 24:00 column that repeats the next day's 00:00.
CLOSING_SLOT = -1
# Ends the name of the worksheet of a forecast, whose cells look like readings.
FORECAST_SHEET_SUFFIX = " (loadahead)"
MONTH_ABBREVIATIONS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905


@dataclass(frozen=True)
class DayForm:
    """How a table writes its days and numbers. The defaults apply where it shows nothing.

    Attributes:
        key_columns: The heading and contents of each column beside the points. The contents are
            `SERIES_FIELD`, `UNIT_FIELD` or a `format_date` format. An unknown heading is None.
        point_labels: The headings of the points, or none for the standard HH:MM.
        point_slots: The slot of each label. The second occurrence of slot `k` on a 25-hour day is
            `k` plus the number of slots in 24 hours.
        is_numbered: Whether the labels count elapsed intervals, so that a 25-hour day continues
            with further numbers.
        is_wide: Whether the table had a day per row or per column.
        is_transposed: Whether it had a day per column.
        language: The catalog language of its headings, if they show it.
        decimal_count: The number of decimals, or None if the values are not rounded.
        separator: The field separator of a CSV file.
        decimal_mark: "." or ",".
    """

    key_columns: tuple[tuple[str | None, str], ...] = ((None, ISO_DATE_FORMAT),)
    point_labels: tuple[str, ...] = ()
    point_slots: tuple[int, ...] = ()
    is_numbered: bool = False
    is_wide: bool = False
    is_transposed: bool = False
    language: str | None = None
    decimal_count: int | None = None
    separator: str = ","
    decimal_mark: str = "."

    @property
    def dayfirst(self) -> bool | None:
        """Whether the day precedes the month, if the date is one cell that ends with the year."""
        orders = {re.sub("[^dmYy]", "", field).lower() for _, field in self.key_columns}
        return True if "dmy" in orders else False if "mdy" in orders else None

    def merge_newer(self, newer: DayForm) -> DayForm:
        """Return `newer`, unless it is from a long table and this form is from a wide one.

        Dates that differ only in their leading zeros keep this form's, which 12/25 does not show.
        """
        if self.is_wide and not newer.is_wide:
            return self
        old_columns, new_columns = (
            [(heading, field.replace("%-", "%")) for heading, field in form.key_columns]
            for form in (self, newer)
        )
        return replace(newer, key_columns=self.key_columns) if old_columns == new_columns else newer


def format_date(day: date, date_format: str) -> str:
    """Format `day` with %Y, %y, %m, %d and %b, and with %-m and %-d for no leading zero.

    Unlike `strftime`, this depends on neither the platform nor the locale.
    """

    def format_field(match: re.Match[str]) -> str:
        if match[2] == "b":
            return MONTH_ABBREVIATIONS[day.month - 1]
        number = {"Y": day.year, "y": day.year % 100, "m": day.month, "d": day.day}[match[2]]
        return str(number) if match[1] else f"{number:02}"

    return re.sub("%(-?)([Yymdb])", format_field, date_format)
