"""Reader for a table of external forecasts, which it aligns with a history's readings."""

import numpy as np
import pandas as pd

from loadahead.data.actuals import get_meter_faults
from loadahead.data.covariates import ALWAYS_KNOWN
from loadahead.data.history import History
from loadahead.errors import InputError
from loadahead.io.readers.load.form_detection import apply_known_form
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.localization import (
    localize_timestamps,
    shift_to_interval_start,
)
from loadahead.io.readers.timestamps.parsing import parse_timestamps
from loadahead.io.readers.weather.covariates import parse_issue_times
from loadahead.messages import Message
from loadahead.options import ReadOptions


def read_forecasts(
    table: SourceTable, quantile_columns: list[str], history: History
) -> dict[str, pd.DataFrame]:
    """Return a table for each model in `table`, with its rows ordered by issue time.

    The columns are `time`, `issued_at`, `forecast`, `quantile_columns`, and `actual` and `fault`
    from `history`. Without a `model` column, the only key is "forecast". A row with no issue time
    counts as issued at the start of its day. Rows that are false in a `scored` column are dropped.
    """
    grid = history.clock
    table, dayfirst = apply_known_form(table, history.day_form)
    options = ReadOptions(timezone=grid.timezone, dayfirst=dayfirst)
    timestamped = parse_timestamps(table, options, "forecast")
    all_rows = np.ones(len(timestamped.local_seconds), bool)
    timestamped = shift_to_interval_start(timestamped, all_rows, grid.timezone)
    if (is_scored := timestamped.table.cells.get("scored")) is not None:
        timestamped = timestamped.select_rows(
            np.flatnonzero(is_scored.astype(str).str.lower() != "false")
        )
    table = timestamped.table
    if (forecast_column := table.find_column("forecast")) is None:
        raise InputError(
            Message(
                "readers.unknown_column",
                source=table.source,
                name="forecast",
                columns=tuple(table.columns),
            )
        )
    default_names = pd.Series("forecast", table.cells.index)
    model_names = table.cells.get("model", default_names).fillna("").astype(str)

    tables = {}
    for model_name in model_names.unique():
        model_rows = timestamped.select_rows(np.flatnonzero(model_names == model_name))
        model_table = model_rows.table
        issue_times = parse_issue_times(model_table, grid, None)
        forecast = model_table.parse_numbers(forecast_column)
        epoch_seconds = localize_timestamps(
            model_rows, np.isfinite(forecast), grid.timezone, issue_times
        )
        if len(off_grid_rows := np.flatnonzero(epoch_seconds % grid.step != grid.phase)):
            location = model_table.describe_row(int(off_grid_rows[0]))
            raise InputError(Message("readers.forecast_off_grid", location=location))
        intervals = grid.find_interval(epoch_seconds)
        day_starts = grid.get_day_starts(grid.to_local_days(epoch_seconds))
        issue_times = np.where(issue_times == ALWAYS_KNOWN, day_starts, issue_times)
        columns = {
            "time": grid.to_timestamps(epoch_seconds),
            "issued_at": grid.to_timestamps(issue_times),
            "forecast": forecast,
        }
        columns |= {column: model_table.parse_numbers(column) for column in quantile_columns}
        columns["actual"] = history.get_load(intervals)
        columns["fault"] = get_meter_faults(history, intervals)
        tables[model_name] = pd.DataFrame(columns).iloc[np.argsort(issue_times, kind="stable")]
    return tables
