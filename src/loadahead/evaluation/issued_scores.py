"""Scores of a store's issued forecasts. `store/forecast_archive.py` defines their columns."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from loadahead.arrays import Bools, Ints
from loadahead.data.actuals import get_meter_faults
from loadahead.data.durations import Duration
from loadahead.data.history import History
from loadahead.data.time_grid import TimeGrid, to_seconds
from loadahead.evaluation.metrics import score_tables
from loadahead.evaluation.selection import (
    align_models,
    find_day_starts,
    group_comparable_models,
    mark_last_rows,
)
from loadahead.evaluation.unit_alignment import convert_to_latest_unit
from loadahead.messages import Option
from loadahead.options import DEFAULT_PASS_MARK

FORECAST_KEY_COLUMNS = ["model", "horizon", "issued_at", "revision"]


def add_score_columns(archive_table: pd.DataFrame, history: History) -> pd.DataFrame:
    """Return `archive_table` with `scored`, and with `actual` and `fault` from `history`."""
    is_scored = np.zeros(len(archive_table), bool)
    asked_indices = np.flatnonzero(archive_table["asked"])
    asked_rows = archive_table.iloc[asked_indices].set_axis(asked_indices)
    for (_, horizon), rows in asked_rows.groupby(["model", "horizon"]):
        is_whole_days = Duration.parse(str(horizon), Option("horizon")).is_whole_days
        is_scored[rows.index] = _mark_scored_rows(rows, history.clock, is_whole_days)
    intervals = history.clock.find_interval(to_seconds(archive_table["time"]))
    return archive_table.assign(
        scored=is_scored,
        actual=history.get_load(intervals),
        fault=get_meter_faults(history, intervals),
    )


def split_scored_rows(
    issued_table: pd.DataFrame, history: History, horizon: str
) -> dict[str, pd.DataFrame]:
    """Return each model's `scored` rows of `horizon` up to the last reading, in the latest unit.

    `issued_table` is from `add_score_columns`. Models with no actual load yet are omitted.
    """
    intervals = history.clock.find_interval(to_seconds(issued_table["time"]))
    is_due = intervals < history.first_interval + len(history.values)
    rows = issued_table[is_due & issued_table["scored"] & (issued_table["horizon"] == horizon)]
    rows = convert_to_latest_unit(rows, history, FORECAST_KEY_COLUMNS)
    rows = rows.sort_values(["issued_at", "time"], kind="stable", ignore_index=True)
    # The models may have been run with different quantile levels.
    return {
        str(model): model_rows.dropna(axis=1, how="all")
        for model, model_rows in rows.groupby("model")
        if model_rows["actual"].notna().any()
    }


def score_issued_tables(tables: Mapping[str, pd.DataFrame], grid: TimeGrid) -> pd.DataFrame:
    """Score each group of comparable models on its common points, in the order of `tables`."""
    groups = group_comparable_models(tables)
    scores = pd.concat(score_tables(group, grid, DEFAULT_PASS_MARK) for group in groups)
    return scores.loc[list(tables)]


def select_common_rows(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Return the rows of each of `tables` on which `score_issued_tables` compares it."""
    aligned = {
        name: table.dropna(subset="forecast").reset_index(drop=True)
        for group in group_comparable_models(tables)
        for name, table in align_models(group).items()
    }
    return {name: aligned[name] for name in tables}


def _mark_scored_rows(rows: pd.DataFrame, grid: TimeGrid, is_whole_days: bool) -> Bools:
    """Select among the `asked` rows of one model and horizon.

    A row is live if it is not backdated, and was created before its day began or, unless
    `is_whole_days`, before its interval ended. Each time is scored by its last live row. With none,
    it is scored by the latest issue time's first revision, preferably one without `hindsight`.
    Unless `is_whole_days`, a time is scored once for each lead.
    """
    times, issue_times = to_seconds(rows["time"]), to_seconds(rows["issued_at"])
    revisions = rows["revision"].to_numpy()
    creation_times = to_seconds(rows["created_at"].fillna(rows["issued_at"]))
    deadlines = find_day_starts(times, grid) if is_whole_days else times + grid.step - 1
    # A later revision with no `created_at` may have been made at any time.
    is_live: Bools = (
        (creation_times <= deadlines)
        & ~rows["backdated"].to_numpy()
        & (rows["created_at"].notna().to_numpy() | (revisions == 1))
    )
    precedences: Ints = np.where(is_live, 2, ~rows["hindsight"].to_numpy())
    is_best = precedences == pd.Series(precedences).groupby(times).transform("max").to_numpy()
    group_keys = [times] if is_whole_days else [times, grid.find_interval(issue_times)]
    sort_keys: list[Ints] = [
        precedences,
        np.where(is_live, creation_times, 0),
        issue_times,
        np.where(is_live, revisions, -revisions),
    ]
    return is_best & mark_last_rows(group_keys, sort_keys)
