"""Weather cells that hold several fields or words, read by the rules in `weather_cells.toml`."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from loadahead.arrays import Floats
from loadahead.data import column_names
from loadahead.data.weather_units import AIR_TEMPERATURE_KINDS, find_weather_unit
from loadahead.io.readers.numbers import parse_ungrouped_numbers
from loadahead.io.readers.tables import SourceTable, is_mostly_true

# The quality codes of a packed value that is suspect or erroneous.
REJECTED_QUALITY_CODES = ("2", "3", "6", "7")
MIN_PACKED_FRACTION = 0.9
# Two numbers with a separator, as in "30℃ / 22℃", "22~30℃" or "-5--1". The unit is the last group.
TEMPERATURE_PAIR_PATTERN = (
    r"^[^\d-]*(-?\d+(?:[.,]\d+)?)[^\d-]*?[-/~|\u2013\u2014\u301c至到转高低]"
    r"[^\d-]*(-?\d+(?:[.,]\d+)?)(\D*)$"
)


def unpack_values(table: SourceTable, column: str) -> Iterator[tuple[str, Floats]]:
    """Yield the name and values of each quantity in a `column` of cells such as "+0067,1"."""
    sample = table.get_sample(column).str.lower()
    for rule in column_names.VOCABULARY["packed"]:
        if re.fullmatch(
            rule["column"], column_names.get_quantity_name(column)
        ) and sample.str.fullmatch(rule["cell"]).sum() > MIN_PACKED_FRACTION * len(sample):
            pattern = f"^{rule['cell']}$"
            fields = table.get_text(column).str.lower().str.extract(pattern)
            is_missing = fields["value"].str.fullmatch(r"\+?9+")
            is_missing |= fields["code"].isin(REJECTED_QUALITY_CODES)
            values = parse_ungrouped_numbers(fields["value"].mask(is_missing)) * rule["scale"]
            yield rule["name"].format(column=column), values.round(1)


def find_description_rule(column: str) -> dict[str, Any] | None:
    """Return the entry of `[[described]]` for the name `column`, or None."""
    quantity = column_names.get_quantity_name(column)
    rules = column_names.VOCABULARY["described"]
    return next((rule for rule in rules if re.fullmatch(rule["column"], quantity)), None)


def convert_text_column(table: SourceTable, column: str) -> dict[str, Floats]:
    """Return the quantities in a `column` of daily highs and lows, or of descriptions, by name."""
    suffix = "_forecast" if column_names.is_forecast_name(column) else ""
    if (rule := find_description_rule(column)) and not table.is_numeric(column):
        codes, texts = _factorize_text(table, column)
        values = _average_terms(texts, rule["terms"])[codes]
        names = [name + suffix for name in rule["names"]]
        return dict(zip(names, values.T, strict=True)) if np.isfinite(values).any() else {}
    kind = column_names.get_unqualified_weather_kind(column)
    if kind not in AIR_TEMPERATURE_KINDS or not is_mostly_true(
        _normalize_text(table.get_sample(column)).str.match(TEMPERATURE_PAIR_PATTERN).to_numpy(bool)
    ):
        return {}
    codes, texts = _factorize_text(table, column)
    fields = texts.str.extract(TEMPERATURE_PAIR_PATTERN)
    first, second = (parse_ungrouped_numbers(fields[index])[codes] for index in (0, 1))
    cell_unit = find_weather_unit(fields[2].dropna().iloc[0], kind)
    if unit := column_names.find_stated_unit(column, kind) or cell_unit:
        suffix += f" ({unit})"
    return {
        f"temperature_max{suffix}": np.maximum(first, second),
        f"temperature_min{suffix}": np.minimum(first, second),
    }


def _factorize_text(table: SourceTable, column: str) -> tuple[np.ndarray, pd.Series]:
    """Return the index of each cell of `column` in its distinct texts, and those texts."""
    codes, texts = table.get_text(column).fillna("").factorize()
    return codes, _normalize_text(pd.Series(texts))


def _normalize_text(text: pd.Series) -> pd.Series:
    return text.str.normalize("NFKC").str.lower().str.replace("\u2212", "-")


def _average_terms(texts: pd.Series, terms: list[list[str | float]]) -> Floats:
    """Return the mean values of the `terms` in each of `texts`, of shape (texts, quantities)."""
    pattern = re.compile("|".join(f"(?P<t{index}>{term[0]})" for index, term in enumerate(terms)))
    term_values = {f"t{index}": term[1:] for index, term in enumerate(terms)}
    missing = [[np.nan] * (len(terms[0]) - 1)]
    matches = (
        [term_values[str(match.lastgroup)] for match in pattern.finditer(text)] for text in texts
    )
    return np.array([np.array(values or missing, float).mean(axis=0) for values in matches])
