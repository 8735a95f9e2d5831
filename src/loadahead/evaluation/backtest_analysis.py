"""Analysis of a backtest: significance of model differences, grouped errors and calibration."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from loadahead.algorithms.significance import CONFIDENCE, estimate_ratio
from loadahead.data.history import History
from loadahead.data.time_grid import DAY, HOUR, MINUTE, to_naive_timestamps, to_seconds
from loadahead.errors import InputError
from loadahead.evaluation.metrics import compute_daily_scores, parse_quantile_columns
from loadahead.evaluation.selection import mask_meter_faults, select_daily_curves
from loadahead.messages import Message
from loadahead.models.features.day_types import DAY_KINDS, get_day_kinds

GROUPINGS = ("lead", "time of day", "month", "day type")
# With more distinct leads than this, they are grouped by the hour.
MAX_DISTINCT_LEADS = 48
# A lead is omitted unless it has more than this fraction of the median lead's row count.
MIN_LEAD_COUNT_FRACTION = 0.2
# Errors below this fraction of the load are rounding errors.
RELATIVE_ERROR_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class BacktestAnalysis:
    """Tables derived from the backtest of one series. A parameter `by` is one of `GROUPINGS`."""

    tables: dict[str, pd.DataFrame]
    """The backtest table of each model, including `naive`. All have the same rows."""
    history: History
    pass_mark: float
    """The minimum daily accuracy with which a day passes, in percent."""
    degradation_reasons: Mapping[str, Message] = field(default_factory=dict)
    """The translatable message for each value in the tables' `degraded` column."""

    @cached_property
    def actual(self) -> pd.Series:
        """The actual load of each row, with NaN for a meter fault."""
        return mask_meter_faults(self._baseline_table)["actual"]

    @cached_property
    def absolute_errors(self) -> pd.DataFrame:
        """The absolute error of each row, with a column for each model."""
        return pd.DataFrame(
            {name: (table["forecast"] - self.actual).abs() for name, table in self.tables.items()}
        )

    @cached_property
    def dates(self) -> pd.Series:
        """The local date of each row, as a timezone-naive timestamp."""
        return self._baseline_table["time"].dt.tz_localize(None).dt.normalize().rename("date")

    @property
    def quantile_levels(self) -> dict[str, float]:
        """The level of each quantile column, in ascending order."""
        return parse_quantile_columns(self._baseline_table.columns)

    def compare_models(self) -> pd.DataFrame:
        """Test the difference in MAE for each pair of models (Diebold-Mariano).

        Returns:
            One row per pair. `change` is the MAE of `model` relative to `rival`, in percent, and
            `low` and `high` bound its 95% confidence interval. `p` is the p-value, and `verdict` is
            "better", "worse", "within noise" or "too few days".
        """
        # Errors are correlated within a forecast and between overlapping forecasts, so they are
        # summed over periods of issue time that are as long as the horizon.
        rows = self._baseline_table
        issue_times = to_seconds(rows["issued_at"])
        period_days = max(round(np.ptp(to_seconds(rows["time"]) - issue_times) / DAY), 1)
        periods = np.rint((issue_times - issue_times[0]) / HOUR + 1) // (24 * period_days)
        errors_by_period = self.absolute_errors.groupby(pd.Series(periods, rows.index))
        sums = errors_by_period.sum(min_count=1).dropna()
        tolerance = RELATIVE_ERROR_TOLERANCE * self.actual.abs().sum() / max(len(sums), 1)
        sums += tolerance + np.finfo(float).tiny
        comparisons = [
            (model, rival, *_compare_errors(sums[model], sums[rival]))
            for model, rival in combinations(sums.columns, 2)
        ]
        columns = ["model", "rival", "change", "low", "high", "p", "verdict"]
        return pd.DataFrame(comparisons, columns=columns)

    def compute_grouped_mae(self, by: str) -> pd.DataFrame:
        """Return the MAE by group (rows) and model (columns). Leads and times of day are hours."""
        groups = self.absolute_errors.groupby(self._compute_group_keys(by), observed=True)
        row_counts = groups.count().iloc[:, 0]
        # A lead such as hour 25 occurs only when daylight saving ends: too rarely for a mean.
        count_threshold = MIN_LEAD_COUNT_FRACTION * row_counts.median() if by == "lead" else 0
        return groups.mean()[row_counts > count_threshold]

    def compute_calibration(self) -> pd.DataFrame:
        """Return the fraction of actual loads at or below each quantile (rows), by model.

        Models with no quantiles are omitted.
        """
        levels = {"forecast": 0.5} | self.quantile_levels
        fractions = {
            name: {
                level: self._to_indicator(self.actual <= table[column]).mean()
                for column, level in levels.items()
            }
            for name, table in self._tables_with_quantiles.items()
        }
        return pd.DataFrame(fractions).sort_index().rename_axis("quantile")

    def compute_coverage(self, by: str) -> pd.DataFrame:
        """Return the fraction of actual loads in the prediction interval, by group and model.

        Models with no quantiles are omitted.
        """
        columns = list(self.quantile_levels)
        covered = {
            name: self._to_indicator(self.actual.between(table[columns[0]], table[columns[-1]]))
            for name, table in self._tables_with_quantiles.items()
        }
        group_keys = self._compute_group_keys(by)
        return pd.DataFrame(covered, self._baseline_table.index).groupby(group_keys).mean()

    def compute_daily_accuracy(self) -> pd.DataFrame:
        """Return the terms of the score `daily_accuracy` in percent, by date and model."""
        accuracies = {}
        for name, table in self.tables.items():
            curves = select_daily_curves(mask_meter_faults(table), self.history.clock)
            daily_scores = compute_daily_scores(curves, self.history.clock)
            dates = to_naive_timestamps(daily_scores.index.to_numpy() * DAY)
            accuracies[name] = daily_scores["daily_accuracy"].set_axis(dates.rename("date"))
        return pd.DataFrame(accuracies)

    def get_latest_forecasts(self, model: str) -> pd.DataFrame:
        """Return the latest forecast of `model` for each time, with `actual` and `date`."""
        table = self.tables[model].assign(actual=self.actual, date=self.dates)
        return table.drop_duplicates("time", keep="last").sort_values("time")

    @property
    def _baseline_table(self) -> pd.DataFrame:
        """The table of `naive`, which supplies the columns that are the same for all models."""
        return self.tables["naive"]

    @property
    def _tables_with_quantiles(self) -> dict[str, pd.DataFrame]:
        columns = list(self.quantile_levels)
        return {
            name: table
            for name, table in self.tables.items()
            if table[columns].notna().any(axis=None)
        }

    def _to_indicator(self, condition: pd.Series) -> pd.Series:
        """Convert `condition` to 0 or 1, with NaN where the actual load is missing."""
        return condition.astype(float).where(self.actual.notna())

    def _compute_group_keys(self, by: str) -> pd.Series:
        """Return each row's group. A lead runs from the issue time to the end of the interval."""
        rows = self._baseline_table
        match by:
            case "lead":
                interval_ends = to_seconds(rows["time"]) + self.history.clock.step
                lead_seconds = interval_ends - to_seconds(rows["issued_at"])
                bin_seconds = HOUR if len(np.unique(lead_seconds)) > MAX_DISTINCT_LEADS else MINUTE
                lead_hours = -(-lead_seconds // bin_seconds) * bin_seconds / HOUR
                return pd.Series(lead_hours, rows.index, name=by)
            case "time of day":
                return rows["time"].dt.hour.rename(by)
            case "month":
                return self.dates.dt.to_period("M").rename(by)
            case "day type":
                calendar = self.history.calendar.get_day_table(self.dates.min(), self.dates.max())
                day_kinds = self.dates.map(get_day_kinds(calendar))
                return day_kinds.astype(pd.CategoricalDtype(list(DAY_KINDS))).rename(by)
        choices = tuple(map(repr, GROUPINGS))
        raise InputError(Message("evaluation.unknown_grouping", grouping=repr(by), choices=choices))


def _compare_errors(
    model_errors: pd.Series, rival_errors: pd.Series
) -> tuple[float, float, float, float, str]:
    """Return `change`, `low`, `high`, `p` and `verdict` from two models' errors per period."""
    *ratios, p_value = estimate_ratio(model_errors.to_numpy(), rival_errors.to_numpy())
    change, low, high = (100 * (ratio - 1) for ratio in ratios)
    if np.isnan(p_value):
        return change, np.nan, np.nan, p_value, "too few days"
    if p_value > 1 - CONFIDENCE:
        return change, low, high, p_value, "within noise"
    return change, low, high, p_value, "better" if change < 0 else "worse"
