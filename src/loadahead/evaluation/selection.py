"""Selection of the rows to score: no rerun counts twice, and all models have the same points.

A table has the columns `time`, `issued_at`, `forecast` and `actual`, and optionally `fault` and
quantiles. Its rows for the same time are in order of issue.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from loadahead.arrays import Bools, Ints
from loadahead.data.time_grid import TimeGrid, to_seconds


def mask_meter_faults(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with NaN in `actual` where its `fault` column names a meter fault."""
    if "fault" not in table:
        return table
    return table.assign(actual=table["actual"].where(table["fault"] == ""))


def find_day_starts(epoch_seconds: Ints, grid: TimeGrid) -> Ints:
    """Return the start of the local day that contains each of `epoch_seconds`."""
    return grid.get_day_starts(grid.to_local_days(epoch_seconds))


def mark_last_rows(group_keys: list[Ints], sort_keys: Sequence[Ints | Bools]) -> Bools:
    """Mark the row of each group that is last by `sort_keys`, the most significant first."""
    order = np.lexsort(sort_keys[::-1])
    is_last = np.empty(len(order), bool)
    is_last[order] = ~pd.DataFrame(np.column_stack(group_keys)[order]).duplicated(keep="last")
    return is_last


def select_daily_curves(table: pd.DataFrame, grid: TimeGrid) -> pd.DataFrame:
    """Keep one row per time: the last issued by the start of its day, or else the first issued."""
    if table["time"].is_unique:
        return table
    times, issue_times = to_seconds(table["time"]), to_seconds(table["issued_at"])
    is_on_time = issue_times <= find_day_starts(times, grid)
    sort_keys: list[Ints | Bools] = [is_on_time, np.where(is_on_time, issue_times, -issue_times)]
    return table[mark_last_rows([times], sort_keys)]


def drop_reruns(table: pd.DataFrame, grid: TimeGrid) -> pd.DataFrame:
    """Keep the last on-time row among the forecasts that end at the same time.

    Forecasts that end at different times have different lead times, so all of them are kept. A row
    is on time if it was issued before its interval ended; or, if most rows belong to forecasts of
    whole days, by the start of its day. A late row is kept only as the first forecast of its time.
    """
    if table["time"].is_unique:
        return table
    times, issue_times = to_seconds(table["time"]), to_seconds(table["issued_at"])
    ends = pd.Series(times).groupby(issue_times).transform("max").to_numpy() + grid.step
    is_whole_days = np.mean(ends - find_day_starts(ends, grid) < grid.step) > 0.5
    deadlines = find_day_starts(times, grid) if is_whole_days else times + grid.step - 1
    is_on_time = issue_times <= deadlines
    is_last_run = mark_last_rows([times, ends], [is_on_time, issue_times])
    is_first_issued = mark_last_rows([times], [is_on_time, -issue_times])
    return table[np.where(is_on_time, is_last_run, is_first_issued)]


def align_models(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Give all `tables` the same rows, with NaN in `forecast` where any model has no forecast.

    Rows match by time and, where forecasts overlap, by their rank from the latest. A model with no
    forecast at all does not restrict the others.
    """
    times = [pd.DatetimeIndex(table["time"]) for table in tables.values()]
    if not all(times[0].equals(other) for other in times[1:]):
        indexed = {
            name: table.set_index(table.groupby("time").cumcount(ascending=False)).set_index(
                "time", append=True
            )
            for name, table in tables.items()
        }
        keys = pd.concat(table[[]] for table in indexed.values()).index.unique()
        tables = {name: table.reindex(keys).reset_index("time") for name, table in indexed.items()}
    is_common = intersect_masks([table["forecast"].notna().to_numpy() for table in tables.values()])
    return {
        name: table.assign(forecast=table["forecast"].where(is_common))
        for name, table in tables.items()
    }


def intersect_masks(masks: list[Bools]) -> Bools:
    """Return the conjunction of those `masks` that have any true element."""
    return np.all([mask for mask in masks if mask.any()] or masks, axis=0)


def group_comparable_models(tables: Mapping[str, pd.DataFrame]) -> list[dict[str, pd.DataFrame]]:
    """Partition `tables` into groups with common scorable times, the latest in use first.

    Otherwise a model that was retired before another was introduced would leave no point to score.
    """
    if len(tables) == 1:
        return [dict(tables)]
    groups: list[dict[str, pd.DataFrame]] = []
    common_times: list[pd.Index] = []
    for name in sorted(tables, key=lambda name: tables[name]["time"].max(), reverse=True):
        times = pd.Index(mask_meter_faults(tables[name]).dropna(subset="actual")["time"])
        for index, group_times in enumerate(common_times):
            if len(intersection := group_times.intersection(times)):
                groups[index][name], common_times[index] = tables[name], intersection
                break
        else:
            groups.append({name: tables[name]})
            common_times.append(times)
    return groups
