"""Numbers, units and time spans as text, for reports and the terminal."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from loadahead.analysis.titled_data import SD_SUFFIX
from loadahead.evaluation.metrics import parse_quantile_columns
from loadahead.messages import Text, describe_items
from loadahead.reports.translation import Translator

type Formatter = Callable[[float], str]

MISSING_VALUE = "-"
MAX_LISTED_NAMES = 8


def count_decimals(magnitude: float, significant_digits: int = 4) -> int:
    """Return the number of decimals, from 0 to 9, that shows `significant_digits` of `magnitude`.

    A `magnitude` that is zero or not finite counts as 1.
    """
    absolute_value = abs(magnitude) if 0 < abs(magnitude) < np.inf else 1
    return int(np.clip(significant_digits - 1 - np.floor(np.log10(absolute_value)), 0, 9))


def make_formatter(
    magnitude: float, significant_digits: int = 4, sign: str = "", suffix: str = ""
) -> Formatter:
    """Return a formatter with a fixed number of decimals, which writes NaN as `MISSING_VALUE`.

    Args:
        magnitude: A representative value.
        significant_digits: The number of digits to show of `magnitude`.
        sign: The sign option of a format specification: "+" also marks positive values.
        suffix: Text to append to each number.
    """
    format_spec = f"{sign}z,.{count_decimals(magnitude, significant_digits)}f"
    return lambda value: MISSING_VALUE if pd.isna(value) else f"{value:{format_spec}}{suffix}"


def make_percent_formatter(decimal_count: int = 1, sign: str = "") -> Formatter:
    """Return a formatter for values that are already in percent."""
    return make_formatter(1, decimal_count + 1, sign, "%")


def format_probability(probability: float) -> str:
    """Format a probability from 0 to 1 as a percentage.

    The extremes are "<1%" and ">99%", because a few hundred scenarios cannot establish certainty.
    """
    if probability < 0.01:
        return "<1%"
    return ">99%" if probability > 0.99 else f"{probability:.0%}"


def format_nominal_coverage(lower_level: float, upper_level: float) -> str:
    """Format the probability between two quantile levels, such as "80%" for 0.1 and 0.9."""
    return f"{100 * (upper_level - lower_level):g}%"


def format_interval_bounds(summary: pd.Series, format_load: Formatter) -> dict[str, str]:
    """Format the widest prediction interval among the quantile columns of `summary`.

    Returns:
        The template parameters `coverage`, `first` and `last`, or an empty dict if `summary` has
        fewer than two quantiles.
    """
    levels = parse_quantile_columns(summary.dropna().index)
    if len(levels) < 2:
        return {}
    lower_column, *_, upper_column = levels
    return {
        "coverage": format_nominal_coverage(levels[lower_column], levels[upper_column]),
        "first": format_load(summary[lower_column]),
        "last": format_load(summary[upper_column]),
    }


def append_unit(number: str, unit: str | None) -> str:
    """Append `unit`, if there is one, to a formatted number."""
    return f"{number} {unit}" if unit else number


def format_heading(name: str, unit: str | None, translator: Translator) -> str:
    """Append `unit`, if there is one, to a heading, as in "Peak (MW)"."""
    return translator("common.with_unit", name=name, unit=unit) if unit else name


def get_energy_unit(load_unit: str | None) -> str | None:
    """Return the unit of energy for `load_unit`, such as "MWh" for both "MW" and "MWh"."""
    return load_unit and load_unit.removesuffix("h") + "h"


def format_scores(scores: pd.DataFrame, translator: Translator) -> dict[str, list[str]]:
    """Map each score's name to one cell per model. `scores` is indexed by model and score."""
    magnitudes = scores["value"][scores["unit"] == "load"].abs().fillna(0)
    formatters = {
        "load": make_formatter(magnitudes.max()),
        "%": make_percent_formatter(2),
        "min": make_formatter(1, 1, suffix=translator("common.minutes_suffix")),
    }
    return {
        str(name): [formatters[rows["unit"].iloc[0]](value) for value in rows["value"]]
        for name, rows in scores.groupby("score", sort=False)
    }


def format_column(values: pd.Series, reference: pd.Series | None = None) -> list[str]:
    """Format a column. Floats get the decimals that show 3 digits of the median magnitude.

    The median is that of `reference`, or by default of `values`.
    """
    magnitudes = values if reference is None else reference
    format_value = make_formatter(magnitudes.abs().median(), 3) if values.dtype == float else str
    return [MISSING_VALUE if pd.isna(value) else format_value(value) for value in values]


def format_standard_deviations(data: pd.DataFrame, name: str, sign: str) -> list[str]:
    """Return a suffix such as " ±0.12" for each mean in the column `name` of a study's table.

    `sign` is the plus-minus symbol. The suffix is empty where there is no standard deviation.
    """
    if name + SD_SUFFIX not in data:
        return [""] * len(data)
    cells = format_column(data[name + SD_SUFFIX], data[name])
    return ["" if cell == MISSING_VALUE else f" {sign}{cell}" for cell in cells]


def format_time_span(table: pd.DataFrame, translator: Translator, days_only: bool = True) -> str:
    """Format the range of the `time` column of `table`, as dates or as timestamps."""
    first, last = (
        translator.format_date(time, "long") if days_only else translator.format_timestamp(time)
        for time in (table["time"].min(), table["time"].max())
    )
    return first if first == last else translator("common.span", first=first, last=last)


def format_issue_time(table: pd.DataFrame, translator: Translator) -> str:
    """Format the issue time of a forecast table, with its time zone if it has one."""
    issue_time = table["issued_at"].iloc[0]
    timezone_suffix = f" ({issue_time.tz})" if issue_time.tz else ""
    return translator(
        "forecast.issued", time=translator.format_timestamp(issue_time) + timezone_suffix
    )


def format_hour_ranges(hour_ranges: str, translator: Translator) -> str:
    """Typeset a cell such as "08:00-10:00, 17:00-19:00".

    Word joiners (U+2060) around each dash prevent a line break inside a range.
    """
    return translator.join_items(hour_ranges.replace("-", "\u2060\u2013\u2060").split(", "))


def format_names(names: Sequence[Text], translator: Translator) -> str:
    """List up to `MAX_LISTED_NAMES` of `names`, followed by the number of others."""
    return translator.translate_message(describe_items(names, MAX_LISTED_NAMES))


def join_details(*details: str) -> str:
    """Join the non-empty `details` with middle dots."""
    return " · ".join(filter(None, details))
