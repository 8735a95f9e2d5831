"""The archive of issued forecasts: one Parquet file per series and month of issue.

A file has the columns of a forecast table, and:

    model, horizon   Together with `issued_at`, they identify a forecast.
    revision         Counts the versions of that forecast from 1.
    asked            False for the remainder of the issue day, if the horizon is in whole days.
    created_at       When the forecast was made, by the wall clock.
    backdated        Whether it was made for an issue time that had passed, or a day that had begun.
    hindsight        Whether the store already had readings in its period.

Files of store format 1 lack the last three.
"""

from collections.abc import Mapping
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from loadahead.data.time_grid import DAY, TimeGrid, to_seconds
from loadahead.evaluation.metrics import parse_quantile_columns
from loadahead.forecasting.forecast_table import SeriesForecast
from loadahead.messages import Message, label_message
from loadahead.store.directory import StoreDirectory
from loadahead.store.value_tables import read_table

# Each run reports the scores of the forecasts that were issued in this window before it.
SCORING_WINDOW_SECONDS = 90 * DAY
TIMESTAMP_COLUMNS = ("time", "issued_at", "created_at")
KEY_COLUMNS = ["model", "horizon", "issued_at"]
# Rounding differs between machines. A difference up to this fraction of the peak is no revision.
REVISION_TOLERANCE = 1e-6


class ForecastProvenance(NamedTuple):
    """The circumstances in which a forecast was made. The field names are archive columns."""

    created_at: pd.Timestamp
    backdated: bool
    hindsight: bool


def format_month(epoch_seconds: int) -> str:
    """Return the key of the month file for an issue time, as "YYYY-MM"."""
    return str(np.datetime64(epoch_seconds, "s").astype("M8[M]"))


def load_recent_month_files(
    directory: StoreDirectory, series_name: str, issue_time: int
) -> dict[str, bytes]:
    """Read the files of a series that overlap the scoring window before `issue_time`, by month."""
    first_month = format_month(issue_time - SCORING_WINDOW_SECONDS)
    last_month = format_month(issue_time)
    return {
        month: directory.read_file(entry)
        for month, entry in directory.series[series_name]["forecasts"].items()
        if first_month <= month <= last_month
    }


def load_archive_table(
    directory: StoreDirectory, series_name: str, clock: TimeGrid
) -> pd.DataFrame | None:
    """Read all archived forecasts of a series, or return None if it has none."""
    tables = [
        read_month_table(directory.read_file(entry), clock)
        for entry in directory.series[series_name]["forecasts"].values()
    ]
    return pd.concat(tables, ignore_index=True) if tables else None


def find_last_issue_time(directory: StoreDirectory, series_name: str) -> int | None:
    """Return the latest issue time of a series in epoch seconds, or None if there is none."""
    if not (entries := directory.series.get(series_name, {}).get("forecasts")):
        return None
    return int(
        to_seconds(read_table(directory, entries[max(entries)])["issued_at"].to_pandas()).max()
    )


def save_month_files(
    directory: StoreDirectory, series_name: str, month_files: Mapping[str, bytes]
) -> None:
    """Add or replace files of a series, by month. They persist when `directory` is committed."""
    series_entry = directory.series[series_name]
    entries = {month: directory.write_file(data, ".parquet") for month, data in month_files.items()}
    series_entry["forecasts"] = dict(sorted((series_entry["forecasts"] | entries).items()))


def read_month_table(data: bytes, clock: TimeGrid) -> pd.DataFrame:
    """Parse a month file, converting its timestamps to the time zone of `clock`.

    A series' fixed UTC offset may have been replaced by a named zone since the file was written.
    """
    table = pd.read_parquet(BytesIO(data))
    if "created_at" not in table:
        table = table.assign(
            created_at=pd.Series(dtype=table["issued_at"].dtype), backdated=False, hindsight=False
        )
    for column in TIMESTAMP_COLUMNS:
        epoch_seconds = to_seconds(table[column].fillna(table["issued_at"]))
        table[column] = clock.to_timestamps(epoch_seconds).where(table[column].notna())
    return table


def append_forecast(
    month_table: pd.DataFrame | None, forecast: SeriesForecast, provenance: ForecastProvenance
) -> tuple[bytes | None, list[Message]]:
    """Append each model's forecast to a month's table, unless it equals its latest revision.

    Existing rows are never modified.

    Args:
        month_table: The archived forecasts of the month of issue, or None if there are none.
        forecast: The forecast to archive.
        provenance: The same for all of its models.

    Returns:
        The new month file, or None if nothing was appended; and a message for each model whose
        forecast is a later revision.
    """
    schedule = forecast.schedule
    horizon = str(schedule.horizon)
    intervals, _ = schedule.rows
    is_scored = intervals >= schedule.first_scored_intervals[0]
    provenance_columns: dict[str, Any] = provenance._asdict()
    if schedule.horizon.is_whole_days:
        times = next(iter(forecast.tables.values()))["time"]
        # The date of the instant before, so that a forecast made at midnight is on time.
        creation_date = (provenance.created_at - pd.Timedelta(seconds=1)).date()
        provenance_columns["backdated"] |= is_scored & (times.dt.date.to_numpy() <= creation_date)
    new_tables, messages = [], []
    for name, table in forecast.tables.items():
        revision = 1
        key = pd.Series([name, horizon, table["issued_at"].iloc[0]], KEY_COLUMNS)
        if month_table is not None and len(
            stored_rows := month_table[(month_table[KEY_COLUMNS] == key).all(axis=1)]
        ):
            latest_revision = int(stored_rows["revision"].max())
            if _is_same_forecast(stored_rows[stored_rows["revision"] == latest_revision], table):
                continue
            revision = latest_revision + 1
            message = Message("evaluation.new_revision", revision=revision)
            messages.append(label_message(name, message))
        archive_columns = {
            "model": name,
            "horizon": horizon,
            "revision": revision,
            "asked": is_scored,
        }
        new_tables.append(table.assign(**archive_columns, **provenance_columns))
    if not new_tables:
        return None, messages
    updated_table = pd.concat(new_tables if month_table is None else [month_table, *new_tables])
    return updated_table.to_parquet(index=False, compression="zstd"), messages


def _is_same_forecast(stored_table: pd.DataFrame, new_table: pd.DataFrame) -> bool:
    columns = ["forecast", *parse_quantile_columns(list(new_table.columns))]
    tolerance = REVISION_TOLERANCE * new_table["forecast"].abs().max()
    return len(stored_table) == len(new_table) and np.allclose(
        stored_table.reindex(columns=columns),
        new_table[columns],
        rtol=0,
        atol=tolerance,
        equal_nan=True,
    )
