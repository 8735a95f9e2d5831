"""Series as they were read, before cleaning: what readers return and what a store holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from loadahead.arrays import Floats
from loadahead.data.calendar import Calendar
from loadahead.data.day_form import DayForm
from loadahead.data.raw_covariates import RawCovariate
from loadahead.data.time_grid import TimeGrid
from loadahead.messages import Message, Text, describe_items

type SavedReadOptions = Mapping[tuple[str, str], Mapping[str, Any]]
"""Values of `ReadOptions` fields, by table role ("load" or "weather") and header hash."""

type RawCovariates = tuple[RawCovariate, ...]

MAX_LISTED_TABLES = 3


@dataclass(frozen=True, eq=False)
class RawSeries:
    """One series on a regular grid, with its covariates as they were written.

    Attributes:
        series: Its name; empty if the table had none.
        column: The name of its load column; empty for a table with a day per row.
        clock: The step, phase and time zone.
        first_interval: The interval of `values[0]`.
        values: The load in consecutive intervals, with NaN for gaps.
        unit: The load's unit, if a table stated it.
        is_end_labeled: Whether the table's timestamps marked the ends of intervals.
        calendar: The holidays and overrides.
        raw_covariates: The weather and the declared covariates.
        saved_options: How its tables were read, for later tables with the same header.
        day_form: The headings and notations of its table, if they are known.
    """

    series: str
    column: str
    clock: TimeGrid
    first_interval: int
    values: Floats
    unit: str | None
    is_end_labeled: bool
    calendar: Calendar
    raw_covariates: RawCovariates
    saved_options: SavedReadOptions
    day_form: DayForm | None = None

    @property
    def reading_count(self) -> int:
        return int(np.isfinite(self.values).sum())


@dataclass(frozen=True)
class SourceInfo:
    """Tables that were parsed the same way, and the format that was detected in them."""

    tables: tuple[Text, ...]
    detected_format: tuple[Message, ...] = ()
    is_wide_format: bool = False

    def describe(self) -> Message:
        """Return the tables' names, followed by their format."""
        if len(self.tables) > MAX_LISTED_TABLES:
            tables = describe_items(self.tables, 1)
        else:
            tables = Message("series.source_tables", tables=self.tables)
        if not self.detected_format:
            return tables
        return Message("series.source_format", tables=tables, details=self.detected_format)


@dataclass(frozen=True)
class Provenance:
    """Where a series' data came from.

    Attributes:
        sources: The tables that were read.
        messages: What the user should know about how they were read and merged.
        has_empty_weather: Whether a weather table held no weather.
        has_own_forecast: Whether a load table had the columns or the sheet name of a forecast.
        input_paths: The files that were read, which no output may overwrite.
        store: The resolved directory of the store that holds the series, if any.
    """

    sources: tuple[SourceInfo, ...] = ()
    messages: tuple[Message, ...] = ()
    has_empty_weather: bool = False
    has_own_forecast: bool = False
    input_paths: tuple[Path, ...] = ()
    store: Path | None = None


@dataclass(frozen=True, eq=False)
class RawFleet:
    """Raw series by name, each with its provenance.

    `empty` names the series with fewer than two readings. `failures` has the error of each series
    whose load was rejected; such a series is still in `series` if it has weather to store.
    """

    series: Mapping[str, RawSeries]
    provenance: Mapping[str, Provenance]
    empty: tuple[str, ...] = ()
    failures: Mapping[str, Message] = field(default_factory=dict)
