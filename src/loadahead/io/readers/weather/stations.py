"""Assignment of weather stations to series."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from loadahead.data import column_names
from loadahead.data.raw_covariates import RawCovariate
from loadahead.data.raw_series import RawCovariates, RawSeries
from loadahead.io.readers.columns.table_schema import SeriesSlice
from loadahead.messages import Message, Severity, describe_items


@dataclass(frozen=True)
class StationAssignment:
    """The weather stations of one read, and the series that they serve.

    Attributes:
        stations: The names of the stations, in order of first appearance.
        series: The names of all series, including the stored ones.
        is_per_series: Whether the stations are named like the series, so that each serves only its
            own. Otherwise all stations serve every series.
    """

    stations: tuple[str, ...]
    series: frozenset[str]
    is_per_series: bool

    @classmethod
    def from_slices(
        cls, weather_slices: Sequence[SeriesSlice], series: Collection[str]
    ) -> StationAssignment:
        """Match the stations of `weather_slices` with the names `series`."""
        stations = tuple(dict.fromkeys(rows.series for rows in weather_slices if rows.series))
        # In a fleet, a misspelled station must not become the weather of every series.
        normalize = _normalize_spelling if len(series) > 1 else str
        names = {normalize(name) for name in series if name}
        return cls(stations, frozenset(series), not names.isdisjoint(map(normalize, stations)))

    def serves_series(self, station: str | None, series: str) -> bool:
        """Return whether the rows of `station`, which may be None, apply to `series`."""
        return not self.is_per_series or station in (series, None)

    def get_messages(self) -> list[Message]:
        """Name the stations that match no series."""
        unmatched = [station for station in self.stations if station not in self.series]
        if self.is_per_series and unmatched:
            stations = describe_items(unmatched)
            return [Message("weather.unmatched_stations", Severity.WARNING, stations=stations)]
        if len(unmatched) > 1 and len(self.series) > 1:
            return [Message("weather.shared_stations", stations=describe_items(unmatched))]
        return []


def mark_missing_stations(
    series: Mapping[str, RawSeries],
    station_covariates: Sequence[RawCovariates],
    stored: Mapping[str, RawSeries],
) -> dict[str, RawSeries]:
    """Give each of `series` that has no station the columns that all stations have, with no rows.

    Its forecasts are then degraded by the missing weather, also in later runs on a store.

    Args:
        series: The series that were read, by name.
        station_covariates: The covariates of each station that serves one series. If there are
            none, those of each stored series are used.
        stored: The series of the store that is being added to.

    Returns:
        The series that were changed, by name.
    """
    stored_covariates = [raw.raw_covariates for raw in stored.values() if raw.series]
    # A station whose temperatures are all blank counts as missing.
    complete_stations = [
        columns
        for columns in station_covariates
        if any(column.kind == "temperature" and not column.is_shared for column in columns)
    ]
    expected = _find_common_columns(complete_stations or station_covariates or stored_covariates)
    marked = {}
    for name, raw in series.items():
        columns = (*raw.raw_covariates, *(stored[name].raw_covariates if name in stored else ()))
        present = {column.name for column in columns} | {column.kind for column in columns}
        if missing := [
            item for item in expected if present.isdisjoint((item.name, item.kind or ""))
        ]:
            empty = (replace(item.drop_rows(), is_forecast=False, unit=None) for item in missing)
            marked[name] = replace(raw, raw_covariates=(*raw.raw_covariates, *empty))
    return marked


def _find_common_columns(groups: Sequence[RawCovariates]) -> list[RawCovariate]:
    """Return the weather columns of the first of `groups` of which every group has its own."""
    columns = [
        {raw.name: raw for raw in group if not raw.is_shared and not raw.is_declared}
        for group in groups
    ]
    return [
        raw
        for name, raw in next(iter(columns), {}).items()
        if all(name in others for others in columns)
    ]


def _normalize_spelling(name: str) -> str:
    """Return `name` without case, separators or the leading zeros of its numbers."""
    return re.sub(r"_|(?<!\d)0+(?=\d)", "", column_names.to_snake_case(name))
