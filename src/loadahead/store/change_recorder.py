"""Comparison of two versions of a store's series, for the revision that records the change."""

from collections import Counter
from typing import Any

import numpy as np

from loadahead.store.deltas import (
    ChangeCounts,
    Delta,
    compute_delta,
    concatenate_rows,
    count_changes,
)
from loadahead.store.directory import ManifestEntry, StoreDirectory
from loadahead.store.series_serialization import deserialize_clock
from loadahead.store.value_tables import NO_ROWS, ValueRows, read_rows, write_table

# A revision's summary names at most this many series, and as many sources.
MAX_LISTED_NAMES = 3
# The keys of a series' entry that hold data, apart from its tables.
SETTING_KEYS = ("timezone", "unit", "calendar")
# The keys that hold what forecasting made from that data.
ARTIFACT_KEYS = ("fits", "forecasts")
COUNT_KEYS = tuple(prefix + name for prefix in ("", "weather_") for name in ChangeCounts._fields)

type TableKey = tuple[str, bool] | None
"""Identifies a table within a series: a covariate's name and "forecast" flag; None for the load."""


class ChangeRecorder:
    """Collects the reverse deltas and the summary of one revision.

    A change to a covariate file that several series share is recorded and counted once.

    Attributes:
        previous_entries: The "series" of the revision's `entries` file.
    """

    def __init__(self, directory: StoreDirectory) -> None:
        self._directory = directory
        self.previous_entries: dict[str, ManifestEntry | None] = {}
        self._deltas = [Delta(NO_ROWS, np.empty(0, bool))]
        self._delta_row_count = 0
        self._bounds_by_change: dict[tuple[Any, ...], list[int] | None] = {}
        self._counts: Counter[str] = Counter()
        self._changed_settings: set[str] = set()
        self._local_times: list[str] = []

    def record_series(
        self, name: str, previous: ManifestEntry | None, current: ManifestEntry | None
    ) -> None:
        """Record how the entry of the series `name` changes. None means that it is absent."""
        previous_tables, current_tables = get_tables(previous), get_tables(current)
        is_changed = previous_tables.keys() != current_tables.keys()
        tables = {}
        for key in previous_tables | current_tables:
            previous_table, current_table = previous_tables.get(key), current_tables.get(key)
            series_entry = current or previous or {}
            bounds = self._record_table(name, key, previous_table, current_table, series_entry)
            if previous_table:
                tables[key] = _drop_keys(previous_table, "file") | {"delta": bounds}
                is_changed |= tables[key] != _drop_keys(current_table, "file") | {"delta": None}
        if previous and current:
            settings = {key for key in SETTING_KEYS if previous[key] != current[key]}
            self._changed_settings |= settings
            is_changed |= bool(settings)
        if is_changed:
            self.previous_entries[name] = previous and _drop_keys(previous, *ARTIFACT_KEYS) | {
                "load": tables.pop(None),
                "covariates": list(tables.values()),
            }

    def summarize_changes(self) -> ManifestEntry:
        """Return the part of the revision's entry that describes the change."""
        return {
            "series": list(self.previous_entries)[:MAX_LISTED_NAMES],
            "series_count": len(self.previous_entries),
            "first": min(self._local_times, default=None),
            "last": max(self._local_times, default=None),
            **{key: self._counts[key] for key in COUNT_KEYS},
            "settings": sorted(self._changed_settings),
        }

    def write_deltas(self) -> ManifestEntry:
        """Write the revision's `deltas` file, and return its entry."""
        rows = concatenate_rows([delta.previous for delta in self._deltas])
        columns = {
            "time": rows.times,
            "issued_at": rows.issue_times,
            "value": rows.values,
            "inserted": np.concatenate([delta.is_inserted for delta in self._deltas]),
        }
        return write_table(self._directory, columns, ".deltas")

    def _record_table(
        self,
        name: str,
        key: TableKey,
        previous: ManifestEntry | None,
        current: ManifestEntry | None,
        series_entry: ManifestEntry,
    ) -> list[int] | None:
        """Record the change to one table, and return the bounds of its delta if it needs one."""
        previous_file, current_file = (table and table["file"] for table in (previous, current))
        if previous_file == current_file:
            return None
        change = key or name, previous_file, current_file
        if change in self._bounds_by_change:
            return self._bounds_by_change[change]
        delta, current_values = compute_delta(
            read_optional_rows(self._directory, previous),
            read_optional_rows(self._directory, current),
        )
        counts = count_changes(delta.previous.values, current_values)._asdict()
        prefix = "weather_" if key else ""
        self._counts.update({prefix + kind: count for kind, count in counts.items()})
        times = delta.previous.times[~(np.isnan(delta.previous.values) & np.isnan(current_values))]
        if key is None and len(times):
            clock = deserialize_clock(series_entry)
            self._local_times += [clock.format_time(int(times[index])) for index in (0, -1)]
        bounds, row_count = None, len(delta.is_inserted)
        # A covariate may have no rows, and is then restored from an empty delta.
        if previous and (row_count or not current):
            bounds = [self._delta_row_count, self._delta_row_count + row_count]
            self._deltas.append(delta)
            self._delta_row_count += row_count
        self._bounds_by_change[change] = bounds
        return bounds


def get_tables(entry: ManifestEntry | None) -> dict[TableKey, ManifestEntry]:
    """Return the entries of the load and covariate tables of a series, or none if it is absent."""
    if entry is None:
        return {}
    tables: dict[TableKey, ManifestEntry] = {None: entry["load"]}
    return tables | {(table["name"], table["forecast"]): table for table in entry["covariates"]}


def read_optional_rows(directory: StoreDirectory, table: ManifestEntry | None) -> ValueRows:
    """Read `table`. An absent one has no rows."""
    return read_rows(directory, table) if table else NO_ROWS


def _drop_keys(entry: ManifestEntry | None, *keys: str) -> ManifestEntry:
    return {key: value for key, value in (entry or {}).items() if key not in keys}
