"""A series' readings, covariates and calendar, as a manifest entry and Parquet files.

The JSON keys belong to the store format. They are spelled out so that renaming a field cannot
change them.
"""

from datetime import date, timedelta, timezone, tzinfo
from typing import Any

import numpy as np

from loadahead.data.calendar import Calendar, CalendarOverride
from loadahead.data.day_form import DayForm
from loadahead.data.raw_covariates import RawCovariate
from loadahead.data.raw_series import RawSeries, SavedReadOptions
from loadahead.data.time_grid import TimeGrid
from loadahead.options import parse_timezone
from loadahead.store.directory import ManifestEntry, StoreDirectory
from loadahead.store.value_tables import ValueRows, read_rows, write_rows

# `ReadOptions` field -> key in an entry of "saved_options".
SAVED_OPTION_KEYS = frozendict(
    dayfirst="dayfirst",
    decimal="decimal",
    series="series",
    load="load",
    cumulative="cumulative",
    stamps="stamps",
    weather_timezone="weather_timezone",
)


class SeriesSerializer:
    """Converts between `RawSeries` and the entries and files of one store.

    A covariate that several series have in common is read once, as one object, and written once.
    """

    def __init__(self, directory: StoreDirectory) -> None:
        self.directory = directory
        self._covariates_by_entry: dict[frozendict[str, Any], RawCovariate] = {}
        self._files_by_covariate: dict[RawCovariate, ManifestEntry] = {}

    def deserialize_series(self, entry: ManifestEntry) -> RawSeries:
        """Build the series of a manifest entry, reading its load and covariate files."""
        clock = deserialize_clock(entry)
        times, _, values = read_rows(self.directory, entry["load"])
        values.flags.writeable = False
        return RawSeries(
            series=entry["name"],
            column=entry["column"],
            clock=clock,
            first_interval=clock.find_interval(int(times[0])),
            values=values,
            unit=entry["unit"],
            is_end_labeled=entry["end_labeled"],
            calendar=_deserialize_calendar(entry["calendar"]),
            raw_covariates=tuple(map(self._deserialize_covariate, entry["covariates"])),
            saved_options=_deserialize_saved_options(entry["saved_options"]),
            day_form=_deserialize_day_form(entry["form"]) if "form" in entry else None,
        )

    def serialize_series(self, series: RawSeries) -> ManifestEntry:
        """Write the files of `series`, and return its entry without its fits and forecasts."""
        clock = series.clock
        times = clock.get_interval_start(series.first_interval + np.arange(len(series.values)))
        load_rows, has_timezone = ValueRows.from_load(times, series.values), bool(clock.timezone)
        return {
            "name": series.series,
            "column": series.column,
            "step": clock.step,
            "phase": clock.phase,
            "timezone": _serialize_timezone(clock.timezone),
            "unit": series.unit,
            "end_labeled": series.is_end_labeled,
            "calendar": _serialize_calendar(series.calendar),
            "saved_options": _serialize_saved_options(series.saved_options),
            **({"form": _serialize_day_form(series.day_form)} if series.day_form else {}),
            "load": write_rows(self.directory, load_rows, is_load=True, has_timezone=has_timezone),
            "covariates": [
                self._serialize_covariate(covariate, has_timezone)
                for covariate in series.raw_covariates
            ],
        }

    def _deserialize_covariate(self, entry: ManifestEntry) -> RawCovariate:
        key = frozendict(entry)
        if key not in self._covariates_by_entry:
            rows = read_rows(self.directory, entry)
            covariate = RawCovariate(
                name=entry["name"],
                is_forecast=entry["forecast"],
                is_declared=entry["declared"],
                is_shared=entry["shared"],
                epoch_seconds=rows.times,
                issue_times=rows.issue_times,
                values=rows.values,
                unit=entry.get("unit"),
            )
            self._covariates_by_entry[key] = covariate
            self._files_by_covariate[covariate] = {"file": entry["file"]}
        return self._covariates_by_entry[key]

    def _serialize_covariate(self, covariate: RawCovariate, has_timezone: bool) -> ManifestEntry:
        if covariate not in self._files_by_covariate:
            rows = ValueRows(covariate.epoch_seconds, covariate.issue_times, covariate.values)
            self._files_by_covariate[covariate] = write_rows(
                self.directory, rows, is_load=False, has_timezone=has_timezone
            )
        return {
            "name": covariate.name,
            "forecast": covariate.is_forecast,
            "declared": covariate.is_declared,
            "shared": covariate.is_shared,
            **({"unit": covariate.unit} if covariate.unit else {}),
            **self._files_by_covariate[covariate],
        }


def deserialize_clock(entry: ManifestEntry) -> TimeGrid:
    """Return the time grid of a series' manifest entry."""
    return TimeGrid(entry["step"], entry["phase"], _deserialize_timezone(entry["timezone"]))


def _serialize_calendar(calendar: Calendar) -> ManifestEntry:
    return {
        "country": calendar.country,
        "subdivision": calendar.subdivision,
        "overrides": [
            [str(override.day), override.holiday, override.name] for override in calendar.overrides
        ],
    }


def _deserialize_calendar(entry: ManifestEntry) -> Calendar:
    overrides = tuple(
        CalendarOverride(date.fromisoformat(day), is_holiday, name)
        for day, is_holiday, name in entry["overrides"]
    )
    return Calendar(entry["country"], entry["subdivision"], overrides)


def _serialize_day_form(form: DayForm) -> ManifestEntry:
    is_in_order = form.point_slots == tuple(range(len(form.point_slots)))
    return {
        "columns": [list(column) for column in form.key_columns],
        "labels": list(form.point_labels),
        "slots": None if is_in_order else list(form.point_slots),
        "numbered": form.is_numbered,
        "wide": form.is_wide,
        "transposed": form.is_transposed,
        "language": form.language,
        "decimals": form.decimal_count,
        "separator": form.separator,
        "decimal_mark": form.decimal_mark,
    }


def _deserialize_day_form(entry: ManifestEntry) -> DayForm:
    return DayForm(
        key_columns=tuple(map(tuple, entry["columns"])),
        point_labels=tuple(entry["labels"]),
        point_slots=tuple(entry["slots"] or range(len(entry["labels"]))),
        is_numbered=entry["numbered"],
        is_wide=entry["wide"],
        is_transposed=entry["transposed"],
        language=entry["language"],
        decimal_count=entry["decimals"],
        separator=entry["separator"],
        decimal_mark=entry["decimal_mark"],
    )


def _serialize_saved_options(saved_options: SavedReadOptions) -> list[ManifestEntry]:
    return [
        {"table": role, "header": header_hash}
        | {SAVED_OPTION_KEYS[name]: value for name, value in options.items()}
        for (role, header_hash), options in saved_options.items()
    ]


def _deserialize_saved_options(entries: list[ManifestEntry]) -> SavedReadOptions:
    return {
        (entry["table"], entry["header"]): {
            name: entry[key] for name, key in SAVED_OPTION_KEYS.items() if key in entry
        }
        for entry in entries
    }


def _serialize_timezone(zone: tzinfo | None) -> str | float | None:
    """Return the IANA name of `zone`, or else its fixed UTC offset in seconds; None if naive."""
    if zone is None:
        return None
    offset = zone.utcoffset(None)
    return getattr(zone, "key", None if offset is None else offset.total_seconds())


def _deserialize_timezone(value: str | float | None) -> tzinfo | None:
    if isinstance(value, str):
        return parse_timezone(value)
    return None if value is None else timezone(timedelta(seconds=value))
