"""Parsing of times of day, such as 6:45 PM, 24:00, 18时45分, 06:00-07:00 and 06:45+08:00."""

import re
import unicodedata
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from loadahead.arrays import Bools, Floats
from loadahead.data.column_names import VOCABULARY
from loadahead.data.time_grid import DAY, HOUR, MINUTE
from loadahead.io.readers.cells import match_cells

TIME_PATTERN = re.compile(
    r"(?i)(?P<meridiem_prefix>[上下]午|午[前後]|오[전후])? ?"
    r"(?:(?P<compact>\d{6}|\d{4})|(?P<hour>\d\d?)(?:[:.h时時点시] ?(?P<minute>\d\d?)?[分분]?)?"
    r"(?::?(?P<second>\d\d(?:[.,]\d+)?)秒?)?)(?!\d)(?: ?(?P<meridiem_suffix>[ap])\.? ?m\b\.?)?"
)
TIME_LIKE_PATTERN = (
    r"(?i)(?:[上下]午|午[前後]|오[전후])? ?\d\d?"
    r"(?:[ab]?:\d\d|[h时時点] ?\d| ?[ap]m\b|\d\d ?(?:UTC|Z)$)"
)
PM_MARKERS = ("下午", "午後", "오후", "p", "P")
# Pairs of a pattern and its replacement, applied in order, which normalize the text after a date.
SUBSTITUTIONS = (
    # The weekday, punctuation and word for "at" or "hour ending" before the time.
    (r"^(?:\.(?!\d))?(?: ?\(\w{1,9}\.?\)| ?(?:星期|周)\w| ?\w曜日)?[ T_,:@-]*", ""),
    (r"^(?:at|à|[ou]m|kl[o.]?|alle|a las|às) |^HE ?(?=\d)", ""),
    (r"^(\d\d?)([.-])(\d\d)\2(\d\d)\b", r"\1:\3:\4"),
    # 2A and 2B are the two occurrences of the repeated hour, which the row order resolves.
    (r"(?i)\b(\d\d?)[ab]:", r"\1:"),
    # JavaScript names the time zone after the offset. "6:00~" is a range without its end.
    (r"(?<=[+-]\d{4}) \(.*\)$| ?[~\u301c]$", ""),
)
RANGE_SEPARATOR_PATTERN = re.compile(r"(?i) ?(?:[-\u2013~\u301c至]|to|bis) ?(?=\d|[上下午])")
OFFSET_PATTERN = re.compile(r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?(\d\d))?(?:\[.*\]| UTC)?")
# A time zone abbreviation, a word for "o'clock", or a marker of the repeated hour.
LABEL_SUFFIX_PATTERN = re.compile(r"\(?([A-Z]{1,5}|Uhr|h|\*|\d\))\)?")


class ParsedTimes(NamedTuple):
    """The times of day of a table's rows.

    Attributes:
        seconds: Seconds since midnight, or NaN if the cell could not be parsed.
        offsets: The UTC offset in seconds, or NaN if the cell has none.
        has_ranges: Whether the cells are time ranges, of which `seconds` are the starts.
    """

    seconds: Floats
    offsets: Floats
    has_ranges: bool


def is_time_like(text: pd.Series) -> Bools:
    """Return whether each cell starts with a time of day."""
    return match_cells(text, TIME_LIKE_PATTERN)


def parse_times(text: pd.Series) -> ParsedTimes:
    """Parse a time of day from each cell. An empty string is midnight."""
    codes, distinct_cells = pd.factorize(text)
    cells = [unicodedata.normalize("NFKC", cell) for cell in distinct_cells]
    for pattern, replacement in SUBSTITUTIONS:
        cells = list(map(partial(re.compile(pattern).sub, replacement), cells))
    times = [_parse_leading_time(cell) if cell else (0.0, "") for cell in cells]
    # In one cell, the "-01:00" of 00:00-01:00 could be a UTC offset. In a column of ranges, it
    # stays within an hour of the start.
    has_ranges = 2 * sum(0 < _compute_range_seconds(*time) <= HOUR for time in times) > len(times)
    suffixes = [
        (RANGE_SEPARATOR_PATTERN.split(suffix)[0] if has_ranges else suffix).strip()
        for _, suffix in times
    ]
    seconds = [
        start if _is_valid_suffix(suffix) else np.nan
        for (start, _), suffix in zip(times, suffixes, strict=True)
    ]
    labels = {
        suffix.strip("()")
        for suffix, start in zip(suffixes, seconds, strict=True)
        if np.isfinite(start)
    }
    # An abbreviation on only some rows marks the repeated hour, which the row order resolves.
    offset_hours = VOCABULARY["offsets"] if labels <= set(VOCABULARY["offsets"]) else {"Z": 0}
    offsets = [parse_offset(suffix, offset_hours) for suffix in suffixes]
    # A missing cell has the code -1, which selects the final NaN.
    return ParsedTimes(
        np.array([*seconds, np.nan])[codes], np.array([*offsets, np.nan])[codes], has_ranges
    )


def parse_offset(text: str, offset_hours: Mapping[str, int]) -> float:
    """Return the seconds of a numeric UTC offset or of a key of `offset_hours`, or else NaN."""
    if match := OFFSET_PATTERN.fullmatch(text):
        sign = -1 if match[1] == "-" else 1
        return sign * (int(match[2]) * HOUR + int(match[3] or 0) * MINUTE)
    return offset_hours.get(text.strip("()"), np.nan) * HOUR


def _is_valid_suffix(suffix: str) -> bool:
    return not suffix or bool(
        OFFSET_PATTERN.fullmatch(suffix) or LABEL_SUFFIX_PATTERN.fullmatch(suffix)
    )


def _parse_leading_time(text: str) -> tuple[float, str]:
    """Return the time that starts `text`, in seconds since midnight or NaN, and the suffix."""
    if not (match := TIME_PATTERN.match(text)):
        return np.nan, ""
    fields = re.findall("..", match["compact"] or "") or match.group("hour", "minute", "second")
    hour, minute, second, *_ = (
        float((field or "0").replace(",", ".")) for field in (*fields, None)
    )
    meridiem = match["meridiem_prefix"] or match["meridiem_suffix"]
    if meridiem and hour <= 12:
        hour = hour % 12 + (12 if meridiem in PM_MARKERS else 0)
    is_valid = hour <= 24 and minute < 60 and second < 61
    return hour * HOUR + minute * MINUTE + second if is_valid else np.nan, text[match.end() :]


def _compute_range_seconds(start_seconds: float, suffix: str) -> float:
    """Return the seconds from `start_seconds` to the end time in `suffix`, or else NaN."""
    _, *end_text = RANGE_SEPARATOR_PATTERN.split(suffix, maxsplit=1)
    return (_parse_leading_time(end_text[0])[0] - start_seconds) % DAY if end_text else np.nan
