"""The peak, valley and energy of a forecast table."""

from collections.abc import Sequence

import pandas as pd

from loadahead.data.fleet import Fleet
from loadahead.data.time_grid import HOUR
from loadahead.data.units import is_energy_unit
from loadahead.evaluation.metrics import parse_quantile_columns


def summarize_days(table: pd.DataFrame, step_seconds: int) -> pd.DataFrame:
    """Apply `summarize_forecast` to each `date` of a table with one series and one model."""
    return summarize_forecast(table.assign(date=table["time"].dt.date), step_seconds, ["date"])


def summarize_forecast(
    table: pd.DataFrame, step_seconds: int, group_columns: Sequence[str] = ()
) -> pd.DataFrame:
    """Return the peak, valley and energy of each group, or of all rows if no columns are given.

    The quantile columns hold the quantiles at the time of the peak. `energy` is load times hours,
    or the sum of the loads if their unit is already one of energy.
    """
    table = table.reset_index(drop=True)
    groups = table.groupby(list(group_columns) or (lambda row: 0), sort=False)
    peaks, valleys = (
        table.loc[rows].set_axis(rows.index)
        for rows in (groups["forecast"].idxmax(), groups["forecast"].idxmin())
    )
    is_energy = "unit" in table and is_energy_unit(table["unit"].iloc[0])
    columns = {
        "hours": groups.size() * step_seconds / HOUR,
        "peak": peaks["forecast"],
        "peak_time": peaks["time"],
        **{column: peaks[column] for column in parse_quantile_columns(table.columns)},
        "valley": valleys["forecast"],
        "valley_time": valleys["time"],
        "energy": groups["forecast"].sum() * (1 if is_energy else step_seconds / HOUR),
        "degraded": groups["degraded"].agg(lambda reasons: max(reasons.unique(), key=len)),
    }
    return pd.DataFrame(columns).reset_index(drop=not group_columns)


def summarize_fleet(table: pd.DataFrame, fleet: Fleet) -> pd.DataFrame:
    """Apply `summarize_forecast` to each series, and to each model if there are several."""
    group_columns = [column for column in ("series", "model") if column in table]
    # Series with the same step and the same kind of unit are summarized in one batch.
    batch_keys = {
        name: (history.clock.step, is_energy_unit(history.unit)) for name, history in fleet.items()
    }
    summaries = [
        summarize_forecast(rows, batch_keys[rows["series"].iloc[0]][0], group_columns)
        for _, rows in table.groupby(table["series"].map(batch_keys), sort=False)
    ]
    return pd.concat(summaries, ignore_index=True)
