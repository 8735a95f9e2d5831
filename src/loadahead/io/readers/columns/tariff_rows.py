"""Detection and merging of labels that split one series by tariff.

The stem of a label is the label without its tariff: "Offtake" for "Offtake Night".
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from loadahead.data.column_names import get_column_role, has_keyword
from loadahead.errors import InputError
from loadahead.io.readers.columns.column_roles import (
    list_unassigned_columns,
    remove_keywords,
    sample_days,
)
from loadahead.io.readers.columns.series_columns import encode_series, get_elapsed_seconds
from loadahead.io.readers.columns.tariffs import TariffMatrix
from loadahead.io.readers.timestamps.timestamped_table import TimestampedTable

# Among more labels, tariffs are recognized only by their words.
MAX_UNRECOGNIZED_LABEL_COUNT = 12
# The relative difference that rounding may cause between a total and the sum of its tariffs.
MAX_TOTAL_ERROR = 0.02


@dataclass(frozen=True)
class LabelColumn:
    """A column of labels that may include tariffs.

    Attributes:
        name: The name of the column.
        key_columns: All columns of labels that distinguish series, including this one.
        is_requested: Whether the options specify that the column names the series.
        stored_names: The series of a store that has read this header before.
    """

    name: str
    key_columns: Sequence[str]
    is_requested: bool
    stored_names: Collection[str]

    def find_stems(self, timestamped: TimestampedTable, load_column: str) -> dict[str, str]:
        """Return the stem of each label that is a tariff, judged by the values of `load_column`."""
        table = timestamped.table
        if not self._propose_stems(table.get_sample(self.name)):
            return {}
        stems = self._propose_stems(table.get_text(self.name).dropna())
        if not stems or any(map(self._is_stored, stems)):
            return {}
        try:
            sample = sample_days(timestamped)
            _, matrix = self._pivot_rows(self._select_rows(sample, stems), stems, load_column)
            labels = sample.table.get_text(self.name).ffill().to_numpy()
            sums = pd.Series(sample.table.parse_numbers(load_column)).groupby(labels).sum()
        except InputError:
            return {}  # The invalid cell is reported with its series.
        for label, stem in self._find_totals(sample, stems).items():
            parts_total = sums[sums.index.map(stems) == stem].sum()
            if not np.isclose(sums[label], parts_total, rtol=MAX_TOTAL_ERROR):
                return {}
        # Unknown words may mean import and export, of which one is also zero at any time.
        has_words = has_keyword(self.name, "rate") or any(map(_has_tariff, stems))
        if not has_words and (np.isfinite(matrix.values).sum(axis=1) > 1).any():
            return {}
        return stems if matrix.is_one_load(self._are_named_as_tariffs(stems)) else {}

    def merge_rows(
        self,
        timestamped: TimestampedTable,
        stems: Mapping[str, str],
        load_columns: list[str],
        is_cumulative: bool,
    ) -> TimestampedTable:
        """Replace labels with their `stems`, and sum the rows that then coincide.

        The rows of a stem's total replace those of its tariffs. The column is dropped if its
        labels were only tariffs.
        """
        if total_stems := self._find_totals(timestamped, stems):
            parts = [label for label, stem in stems.items() if stem in total_stems.values()]
            timestamped = self._select_rows(timestamped, parts, invert=True)
            stems = {label: stems[label] for label in stems if label not in parts} | total_stems
        totals = {}
        for column in load_columns:
            merged, matrix = self._pivot_rows(timestamped, stems, column)
            totals[column] = matrix.compute_totals(is_cumulative)
        cells = merged.table.cells.assign(**totals)
        if not any(stems.values()):
            cells = cells.drop(columns=self.name)
        return replace(merged, table=replace(merged.table, cells=cells))

    def _propose_stems(self, cells: pd.Series) -> dict[str, str]:
        """Remove the tariffs from the labels, or if they have none, the last word of each."""
        labels = [label for label in cells.unique() if remove_keywords(label, "total")]
        # "T1" and "F1" are the names of equipment in a column named like "feeder".
        categories = ["tariff"] if self._names_meters else ["tariff", "tariff_code"]
        all_stems = {label: remove_keywords(label, *categories) for label in labels}
        stems = {label: stem for label, stem in all_stems.items() if stem != label}
        is_short = len(labels) <= MAX_UNRECOGNIZED_LABEL_COUNT
        if is_short and has_keyword(self.name, "rate") and not any(stems.values()):
            if any(has_keyword(stem, "other_quantity") for stem in all_stems.values()):
                return {}
            stems = dict.fromkeys(labels, "")
        if not all(stems.values()) and (
            self.is_requested or len(stems) < len(labels) or any(stems.values())
        ):
            return {}
        if not stems and is_short and not self._names_meters:
            stems = {label: label.rpartition(" ")[0] for label in labels if " " in label}
            if any(has_keyword(label.rpartition(" ")[2], "export", "total") for label in stems):
                return {}
        return stems

    def _are_named_as_tariffs(self, stems: Mapping[str, str]) -> bool:
        """Judge by the words, unless a store has merged labels into these stems before."""
        names = set(stems.values())
        if self.stored_names and all(not name or self._is_stored(name) for name in names):
            return True
        is_register = has_keyword(self.name, "register", "rate")
        if not any(names):
            has_words = all(remove_keywords(label, "tariff") != label for label in stems)
            return is_register or (has_words and not self._names_meters)
        # "North Peak load" is a place, unless another label has the same stem.
        categories = ["measured"] if len(names) < len(stems) else ["import"]
        has_quantity = has_keyword(" ".join(names), "export", "reactive", *categories)
        is_named = is_register or (has_quantity and not self._names_meters)
        return is_named and all(map(_has_tariff, stems))

    @property
    def _names_meters(self) -> bool:
        return get_column_role(self.name) == "series"

    def _find_totals(
        self, timestamped: TimestampedTable, stems: Mapping[str, str]
    ) -> dict[str, str]:
        """Return the stem of each label that is one of `stems`, with or without "total"."""
        return {
            label: stem
            for label in timestamped.table.get_text(self.name).dropna().unique()
            if (stem := remove_keywords(label, "total")) in stems.values() and label not in stems
        }

    def _select_rows(
        self, timestamped: TimestampedTable, labels: Collection[str], invert: bool = False
    ) -> TimestampedTable:
        is_listed = timestamped.table.get_text(self.name).ffill().isin(list(labels))
        return timestamped.select_rows(np.flatnonzero(is_listed != invert))

    def _is_stored(self, label: str) -> bool:
        """Return whether `label` is a stored name, or the part of one that a column supplies."""
        if len(self.key_columns) == 1:
            return label in self.stored_names
        return any(f" {label} " in f" {name} " for name in self.stored_names)

    def _pivot_rows(
        self, timestamped: TimestampedTable, stems: Mapping[str, str], load_column: str
    ) -> tuple[TimestampedTable, TariffMatrix]:
        """Return the first row of each stem and timestamp, and the loads of all its tariffs."""
        table = timestamped.table
        tariff_numbers = pd.Series(stems).groupby(list(stems.values())).cumcount()
        labels = table.get_text(self.name).ffill()
        cells = table.cells.assign(**{self.name: labels.map(stems).fillna(labels).array})
        relabeled = replace(timestamped, table=replace(table, cells=cells))
        series = encode_series(relabeled, self.key_columns)
        tariffs = labels.map(tariff_numbers).fillna(0).to_numpy(int)
        keys = pd.DataFrame({"series": series, "seconds": get_elapsed_seconds(timestamped)})
        # A naive time occurs twice when daylight saving time ends.
        keys["occurrence"] = keys.groupby(["series", "seconds", tariffs]).cumcount()
        row_numbers = keys.groupby(list(keys.columns), sort=False).ngroup().to_numpy()
        first_rows = np.flatnonzero(~keys.duplicated())
        values = np.full((len(first_rows), tariff_numbers.max() + 1), np.nan)
        values[row_numbers, tariffs] = table.parse_numbers(load_column)
        merged = relabeled.select_rows(first_rows)
        return merged, TariffMatrix(values, series[first_rows], merged.local_seconds)


def find_tariff_label_columns(timestamped: TimestampedTable) -> list[str]:
    """Return the columns in which every sampled label has a tariff."""
    return [
        column
        for column in list_unassigned_columns(timestamped, [])
        if len(labels := timestamped.table.get_sample(column).unique())
        and all(map(_has_tariff, labels))
    ]


def _has_tariff(label: str) -> bool:
    return remove_keywords(label, "tariff", "tariff_code") != label
