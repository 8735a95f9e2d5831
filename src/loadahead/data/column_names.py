"""Classification of columns by name, using `column_names.toml` and `weather_names.toml`."""

import re
import tomllib
import unicodedata
from collections import Counter
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import numpy as np

from loadahead.arrays import Floats
from loadahead.data import weather_units

VOCABULARY: dict[str, Any] = {
    key: patterns
    for file_name in ("column_names.toml", "weather_names.toml", "weather_cells.toml")
    for key, patterns in tomllib.loads((files(__package__) / file_name).read_text("utf-8")).items()
}
# Text in parentheses, square brackets or full-width parentheses.
BRACKETED_PATTERN = re.compile(r"[(\[\uff08].*?[)\]\uff09]")
STATION_SUFFIX = re.compile(r"(_?(location|station|site))?_?\d+$")
TIME_ROLES = ("time", "year", "month", "day", "hour", "minute", "period")
# Only the first values of a column are tested, so that later rows cannot alter its kind.
KIND_TEST_VALUE_COUNT = 48
# The range of ordinary air temperatures in Celsius or Fahrenheit, and that in kelvin.
AIR_TEMPERATURE_RANGES = ((-60, 125), (210, 330))
# For other kinds, a lower bound on the median nonzero value and an upper bound on most values.
ORDINARY_RANGES = frozendict(humidity=(5, 101), wind_speed=(0, 150), irradiance=(40, 1500))
# An upper bound on the median change between consecutive air temperatures, even daily ones.
MAX_MEDIAN_TEMPERATURE_CHANGE = 12


def normalize_name(name: str) -> str:
    """Return `name` in snake case without bracketed text, or unchanged if nothing would remain."""
    parenthesized_name = name.translate(str.maketrans("\u3014\u3015【】", "()()"))
    return to_snake_case(BRACKETED_PATTERN.sub(" ", parenthesized_name)) or name


@lru_cache(4096)
def get_column_role(name: str) -> str | None:
    """Return the key of `[role]` that matches `name`, or None. A load forecast has no role."""
    role = _find_matching_key("role", normalize_name(name))
    return None if role == "load" and is_forecast_name(name) else role


def has_keyword(name: str, *categories: str) -> bool:
    """Return whether `name` contains a word of any of `categories`, the keys of `[keyword]`."""
    snake_case_name = to_snake_case(name)
    return any(_compile_keywords(category).search(snake_case_name) for category in categories)


def is_forecast_name(name: str) -> bool:
    """Return whether `name` marks its column as a forecast."""
    return has_keyword(name, "forecast")


def get_quantity_name(name: str) -> str:
    """Return the name common to a column and its forecast.

    For example, "Temperature forecast (C)" and "observed temperature" both give "temperature".
    """
    return _remove_forecast_markers(BRACKETED_PATTERN.sub(" ", name)) or name


def get_quantity_names(columns: list[str]) -> list[str]:
    """Return the quantity name of each column, keeping bracketed text where it differs.

    This keeps two weather stations apart, and a Celsius column apart from a Fahrenheit one.
    """
    qualified_names = [
        (
            get_quantity_name(column),
            _remove_forecast_markers("".join(BRACKETED_PATTERN.findall(column))),
        )
        for column in columns
    ]
    qualifier_counts = Counter(name for name, qualifier in set(qualified_names) if qualifier)
    return [
        f"{name} ({qualifier})" if qualifier and qualifier_counts[name] > 1 else name
        for name, qualifier in qualified_names
    ]


@lru_cache(4096)
def get_weather_kind(name: str) -> str | None:
    """Return the key of `[weather]` that matches `name`, or None if it is not weather."""
    return _split_weather_name(name, "weather")[0]


def get_named_weather_kind(name: str) -> str | None:
    """Return the weather kind that `name` may denote, even if its values must confirm it."""
    sections = ("weather", "ambiguous_weather", "qualified_weather")
    return next(filter(None, (_split_weather_name(name, section)[0] for section in sections)), None)


def get_unqualified_weather_kind(name: str) -> str | None:
    """Return the kind of a weather name, or of a code such as "T", but not of "Boston temp"."""
    return get_weather_kind(name) or get_ambiguous_weather_kind(name)


def detect_weather_kind(name: str, values: Floats, unit: str | None = None) -> str | None:
    """Extend `get_weather_kind` to ambiguous names that a unit or the first `values` confirm.

    The unit is in `name`, or is the symbol `unit`.
    """
    kind = get_named_weather_kind(name)
    if not kind or get_weather_kind(name) or unit or find_stated_unit(name, kind):
        return kind
    values = values[np.isfinite(values) & ~np.isin(values, weather_units.MISSING_VALUE_CODES)]
    # A daily value may be repeated on every row.
    values = values[np.diff(values, prepend=np.nan) != 0][:KIND_TEST_VALUE_COUNT]
    if bounds := ORDINARY_RANGES.get(kind):
        values = values[values != 0]
        is_ordinary = len(values) > 2 and np.median(values) > bounds[0]
        return kind if is_ordinary and _is_mostly_within(values, -1, bounds[1]) else None
    return kind if _resembles_temperature(values) else None


def is_numbered_code(name: str) -> bool:
    """Return whether `name` is an ambiguous weather name such as "T1", with no stated unit."""
    kind, stem = _split_weather_name(name, "ambiguous_weather")
    return bool(kind) and has_station_number(stem) and not find_stated_unit(name, kind)


def get_metadata_role(name: str) -> str | None:
    """Return the key of `[weather_metadata]` that matches `name`, or None."""
    return _find_matching_key("weather_metadata", normalize_name(name))


def get_ambiguous_weather_kind(name: str) -> str | None:
    """Return the key of `[ambiguous_weather]` that matches `name`, or None."""
    return _split_weather_name(name, "ambiguous_weather")[0]


def find_stated_unit(name: str, kind: str | None) -> str | None:
    """Return the unit of the weather `kind` that `name` has in brackets or as a suffix, or None."""
    quantity = get_quantity_name(name)
    matches = BRACKETED_PATTERN.findall(name)
    bracketed = [text for match in matches for text in (match, *match.split(","))]
    # The last two match names such as "tempC" and "humidity %".
    texts = [*bracketed, quantity.removeprefix(remove_unit_suffix(quantity))]
    texts += re.findall(r"^te?mp_?([cfk])$", quantity) + re.findall("%", name)
    return next(filter(None, (weather_units.find_weather_unit(text, kind) for text in texts)), None)


def remove_unit_suffix(name: str) -> str:
    """Return the quantity name of the column `name`, without a weather unit at its end."""
    kind, stem = _split_weather_name(name, "weather")
    return stem if kind else _split_weather_name(name, "ambiguous_weather")[1]


def has_station_number(name: str) -> bool:
    """Return whether the quantity `name` ends in a number, as "temperature_2" does."""
    return bool(STATION_SUFFIX.search(name))


def to_snake_case(text: str) -> str:
    """Case-fold `text`, drop accents and punctuation, and join its words with underscores."""
    unaccented = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    # Split camelCase words, but not units such as "kWh".
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", unicodedata.normalize("NFC", unaccented))
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))


@lru_cache(4096)
def _split_weather_name(name: str, section: str) -> tuple[str | None, str]:
    """Return the key of `section` that matches `name`, and its quantity name without a unit."""
    quantity = get_quantity_name(name)
    words = quantity.split("_")
    for word_count in range(1, len(words) + 1):
        stem, suffix = "_".join(words[:word_count]), "_".join(words[word_count:])
        kind = _find_matching_key(section, stem)
        if not kind and section == "weather":
            kind = _find_matching_key(section, STATION_SUFFIX.sub("", stem))
        if kind and (not suffix or weather_units.find_weather_unit(suffix, kind)):
            return kind, stem
    return None, quantity


def _resembles_temperature(values: Floats) -> bool:
    """Return whether `values` are in range, vary gradually, and are not a counter."""
    changes = np.diff(values)
    return (
        len(np.unique(values)) > 2
        and any(_is_mostly_within(values, *bounds) for bounds in AIR_TEMPERATURE_RANGES)
        and bool(np.median(np.abs(changes)) < MAX_MEDIAN_TEMPERATURE_CHANGE)
        and not (np.isclose(changes, changes[0]).mean() > 0.9)
    )


def _is_mostly_within(values: Floats, low: float, high: float) -> bool:
    return bool(((low < values) & (values < high)).mean() > 0.9)


def _remove_forecast_markers(text: str) -> str:
    """Return `text` in snake case, without the words for "forecast" and "observed"."""
    text = _compile_keywords("forecast").sub(" ", to_snake_case(text))
    return to_snake_case(_compile_keywords("observed").sub(" ", text))


def _find_matching_key(section: str, name: str) -> str | None:
    """Return the first key of `section` with a pattern that matches all of `name`."""
    for key, patterns in VOCABULARY[section].items():
        if re.fullmatch(_join_patterns(patterns), name):
            return str(key)
    return None


@cache
def _compile_keywords(category: str) -> re.Pattern[str]:
    """Compile a pattern for the keywords of `category`, not adjacent to other Latin letters."""
    return re.compile(f"(?<![a-z])({_join_patterns([f'@{category}'])})(?![a-z])")


def _join_patterns(patterns: list[str]) -> str:
    """Join `patterns`, in which "@name" stands for the keywords of the category `name`."""
    keywords = VOCABULARY["keyword"]
    return "|".join(
        _join_patterns(keywords[item[1:]]) if item[0] == "@" else item for item in patterns
    )
