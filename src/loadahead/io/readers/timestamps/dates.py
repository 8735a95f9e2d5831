"""Parsing of dates in numeric, month-name, Chinese and Japanese notations.

A field order is a permutation of "ymd", such as "dmy" for day, month and year.
"""

import re
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from loadahead.arrays import Bools, Floats
from loadahead.data.column_names import VOCABULARY
from loadahead.io.readers.cells import match_cells, search_cells

# The Gregorian year before year 1 of each Japanese era, by name and by initial.
ERA_BASE_YEARS = frozendict({"令和": 2018, "r": 2018, "平成": 1988, "h": 1988})
# The same for the calendars of Taiwan and Thailand, which show by the size of the year.
MINGUO_BASE_YEAR, BUDDHIST_BASE_YEAR = 1911, -543
EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
# Full-width characters and date ranges are looked for only in this many rows.
MAX_INSPECTED_ROWS = 1000

# These patterns must be valid both in Python's `re` and in Arrow's RE2.
MONTH_NAME = rf"(?:{'|'.join(VOCABULARY['months'])})[a-zéû]*\.?"
DAY_OF_MONTH = r"\d\d?(?:st|nd|rd|th|er|\.)?"
SEPARATED_DATE = "|".join(
    [
        r"\d{4} ?[-/._年년] ?\d\d? ?[-/._月월] ?\d\d?(?: ?[日号일])?",
        r"1[0-4]\d[/年]\d\d?[/月]\d\d?日?",
        r"\d\d?\. \d\d?\. \d{4}",
        r"\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)",
        rf"{DAY_OF_MONTH}[- /]?(?:de )?{MONTH_NAME}[- /,]*(?:de )?(?:\d{{4}}|\d\d)",
        rf"{MONTH_NAME}[- /]?{DAY_OF_MONTH},?[- /]\d{{4}}",
        rf"\d{{4}}[- /]{MONTH_NAME}[- /]\d\d?",
        rf"(?:{'|'.join(ERA_BASE_YEARS)}) ?(?:\d\d?|元)[年./]\d\d?[月./]\d\d?日?",
    ]
)
COMPACT_DATE = r"(?:19|2\d)\d\d(?:0[1-9]|1[0-2])[0-3]\d"
# Daylight or standard time, as in AD, AS, EDT, DST or CEST.
DST_MARKER = r"[a-z]?[ds]|[a-z]{2,3}t|utc|mes?z|[abw]"
YEAR_LAST_DATE = r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)"
WEEKDAY_PREFIX = (
    r"(?:(?:(?:mo|tu|we|th|fr|sa|su|di|mi|do|so|lu|ma|me|je|ve|ju|vi|sá)[a-zéá]*"
    r"|[a-zåöø]+(?:dag|tai|viikko))[.,]* )?"
)
TIME_OF_DAY = r"\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?"
# Notations with the time before the date or before the year, and how to reorder their groups.
REORDERINGS = (
    (rf"({TIME_OF_DAY}),? ({SEPARATED_DATE})", r"\2 \1"),
    (
        rf"{WEEKDAY_PREFIX}({MONTH_NAME}) +(\d\d?) ({TIME_OF_DAY}(?: [a-z]+)?) (\d{{4}})",
        r"\1 \2 \4 \3",
    ),
)
REORDERED_CELL = "|".join(re.sub(r"\((?!\?)", "(?:", pattern) for pattern, _ in REORDERINGS)
COMPACT_TIME = rf"(?:\d\d){{1,3}}(?:[ Z:+-].*|{DST_MARKER})?|[ T_:-].*"
DATE_CELL = (
    rf"(?i)^'?{WEEKDAY_PREFIX}"
    rf"(?:(?:{SEPARATED_DATE})(?:\D.*)?|{COMPACT_DATE}(?:{COMPACT_TIME})?|{REORDERED_CELL})$"
)
DATE_AND_REMAINDER = (
    rf"(?i)^'?{WEEKDAY_PREFIX}(?P<date>{SEPARATED_DATE}|{COMPACT_DATE})(?P<remainder>.*)$"
)
# Dates without separators, other than COMPACT_DATE: ddmmyyyy, mmddyy, yymmdd or Taiwan's yyymmdd.
DAY_OR_MONTH = r"(?:0[1-9]|[12]\d|3[01])"
DIGIT_DATE = rf"[0-3]?\d{DAY_OR_MONTH}(?:19|20)?\d\d|1?\d\d(?:0[1-9]|1[0-2]){DAY_OR_MONTH}"
RANGE_SEPARATOR = "[-/\u2013~至]|to|bis"


class AmbiguousDateOrderError(Exception):
    """Dates such as 01/02/2024 are equally plausible in more than one field order."""


def is_date_like(text: pd.Series) -> Bools:
    """Return whether each cell starts with a date."""
    return match_cells(text, DATE_CELL)


def split_dates(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Split each cell into its date and the remainder, omitting the second date of a range."""
    # Full-width characters and no-break spaces.
    if text.head(MAX_INSPECTED_ROWS).str.contains("[\uff00-\uffef\u00a0\u202f]").any():
        text = text.str.normalize("NFKC")
    for pattern, replacement in REORDERINGS:
        if search_cells(text.head(MAX_INSPECTED_ROWS), f"(?i)^{pattern}$").any():
            text = text.str.replace(f"(?i)^{pattern}$", replacement, regex=True)
    groups = pyarrow.compute.extract_regex(pa.array(text), DATE_AND_REMAINDER)
    dates, remainders = (pd.Series(group, dtype="str") for group in groups.flatten())
    end_date = rf" ?(?:{SEPARATED_DATE})[ T]?"
    first_remainders = remainders.head(MAX_INSPECTED_ROWS)
    if search_cells(first_remainders, rf"(?i)(?:{RANGE_SEPARATOR}){end_date}").any():
        pattern = rf"(?i)({RANGE_SEPARATOR}){end_date}"
        remainders = remainders.str.replace(pattern, "- ", regex=True)
    return dates, remainders


def separate_date_fields(text: pd.Series) -> pd.Series:
    """Insert slashes in the cells that match `DIGIT_DATE`."""
    text = text.str.replace(r"^(\d\d?)(\d\d)((?:19|20)\d\d)$", r"\1/\2/\3", regex=True)
    return text.str.replace(r"^(\d{1,3})(\d\d)(\d\d)$", r"\1/\2/\3", regex=True)


def has_swapped_dates(dates: pd.Series) -> bool:
    """Return whether a spreadsheet has imported `dates` with day and month swapped.

    It then converts only the dates up to the 12th of each month, and leaves the others as text.
    """
    distinct_dates = dates.dropna().unique()
    unconverted = [
        match for text in distinct_dates if (match := re.fullmatch(YEAR_LAST_DATE, text))
    ]
    converted_days = [
        int(text[-2:]) for text in distinct_dates if re.fullmatch(r"\d{4}-\d\d-\d\d", text)
    ]
    return (
        bool(unconverted and converted_days)
        and all(max(int(match[1]), int(match[2])) > 12 for match in unconverted)
        and max(converted_days) <= 12
    )


def parse_dates(dates: pd.Series, dayfirst: bool | None) -> tuple[Floats, bool | None]:
    """Parse the dates from `split_dates`. If `dayfirst` is None, detect the field order.

    Returns:
        Days since 1970-01-01, with NaN for an invalid date; and whether the day precedes the month
        in the dates that end with the year, or None if there are no such dates.

    Raises:
        AmbiguousDateOrderError: The field order cannot be detected.
    """
    codes, distinct_dates = pd.factorize(dates)
    ambiguous_dates = [text for text in distinct_dates if re.fullmatch(YEAR_LAST_DATE, text)]
    order = _detect_field_order(ambiguous_dates, dayfirst) if ambiguous_dates else "ymd"
    # A missing cell has the code -1, which selects the final NaN.
    days = np.array([*(_parse_date(text, order) for text in distinct_dates), np.nan])
    is_known = ambiguous_dates and (order != "ymd" or "." in ambiguous_dates[0])
    return days[codes], order == "dmy" if is_known else None


def _detect_field_order(dates: list[str], dayfirst: bool | None) -> str:
    """Return the order with the most valid dates, or else the one that makes them consecutive."""
    has_dots, has_short_year = "." in dates[0], not re.search(r"\d{4}", dates[0])
    if dayfirst or (dayfirst is False and not (has_dots and has_short_year)):
        return "dmy" if dayfirst else "mdy"
    orders = ["dmy", "mdy"] if not has_dots else ["dmy" if dayfirst is None else "mdy"]
    if has_short_year:
        orders.append("ymd")
    days = {order: np.array([_parse_date(text, order) for text in dates]) for order in orders}
    valid_counts = {order: np.isfinite(days[order]).sum() for order in orders}
    best_orders = [order for order in orders if valid_counts[order] == max(valid_counts.values())]
    first_order, *other_orders = best_orders
    if all(
        np.array_equal(days[first_order], days[other], equal_nan=True) for other in other_orders
    ):
        return first_order
    gaps = {order: np.diff(np.unique(days[order])) for order in best_orders}
    if has_dots:
        # 24.04.05 and 24.04.06 have the year first, or else they would be a year apart.
        return min(best_orders, key=lambda order: np.nansum(gaps[order]))
    consecutive_orders = [
        order for order in best_orders if (gaps[order] == 1).sum() > max(len(gaps[order]) / 2, 1)
    ]
    if len(consecutive_orders) != 1:
        raise AmbiguousDateOrderError
    return consecutive_orders[0]


def _parse_date(text: str, order: str) -> float:
    """Return days since 1970-01-01, or NaN. `order` applies if the notation does not fix it."""
    text = text.lower().replace("元", "1")  # The first year of a Japanese era.
    fields = re.findall(r"\d+", text)
    if re.fullmatch(COMPACT_DATE, text):
        fields, order = [text[:4], text[4:6], text[6:]], "ymd"
    elif era := next((name for name in ERA_BASE_YEARS if text.startswith(name)), None):
        fields[0], order = str(ERA_BASE_YEARS[era] + int(fields[0])), "ymd"
    elif len(fields) == 2:
        month_names = enumerate(VOCABULARY["months"], 1)
        month = next(number for number, pattern in month_names if re.search(pattern, text))
        order = "ydm" if len(fields[0]) == 4 else "dym"
        fields.append(str(month))
    elif len(fields[0]) > 2:
        order = "ymd"
    elif ". " in text:
        order = "dmy"
    year, month, day = (int(fields[order.index(letter)]) for letter in "ymd")
    if year < 100:
        year += 2000 if year < 69 else 1900  # The POSIX convention.
    elif year < 150:
        year += MINGUO_BASE_YEAR
    elif 2500 < year < 2650:
        year += BUDDHIST_BASE_YEAR
    try:
        return date(year, month, day).toordinal() - EPOCH_ORDINAL
    except ValueError:
        return np.nan
