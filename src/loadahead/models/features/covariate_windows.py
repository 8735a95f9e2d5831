"""Hourly covariate values around each row's origin, as known at that row's issue time."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from loadahead.arrays import Floats, Ints, coalesce_arrays
from loadahead.data.covariates import Covariate
from loadahead.models.features.covariate_statistics import CovariateStatistics
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.weather_bias_correction import correct_weather_forecast

LOOKBACK_DAYS = 6
# The weight of the newest day in the exponential smoothing that imputes missing values.
IMPUTATION_SMOOTHING_FACTOR = 0.4
# The fraction of an anomaly (value minus climatology) that remains after each missing day.
ANOMALY_PERSISTENCE = 0.8


@dataclass(frozen=True, eq=False)
class CovariateWindows:
    """Builds and indexes the covariate windows of `matrix`.

    A *window* has shape (rows, hours). Each row runs from the start of the day `LOOKBACK_DAYS`
    before its origin's day to the end of its target day. An *hour index* selects a column.
    """

    matrix: OriginLeadMatrix

    @property
    def hours_per_day(self) -> int:
        return self.matrix.series.hours_per_day

    @cached_property
    def hour_indices(self) -> Ints:
        """Every hour index of a window."""
        return np.arange((LOOKBACK_DAYS + self.matrix.days_ahead + 1) * self.hours_per_day)

    @property
    def block_hours(self) -> Ints:
        """The hour index of each block's midpoint."""
        edges = self.matrix.block_edges
        return self._to_hour_indices((edges[:-1] + edges[1:]) // 2)

    @property
    def lagged_block_hours(self) -> Ints:
        """`block_hours` on the latest day for which their load is known at the origin."""
        return self.block_hours - self.matrix.target_lag_days * self.hours_per_day

    @property
    def origin_hour(self) -> Ints:
        """The hour index of the last reading, shape (1,)."""
        return self._to_hour_indices(np.array([-1]))

    def get_window(self, statistics: CovariateStatistics) -> Floats:
        """Return the window of a covariate, in its unit, with NaN where no value was known.

        Observations take precedence over forecasts, which are bias-corrected. That correction is
        slow, so all users of `matrix` share the result.
        """
        covariate = statistics.select_covariate(self.matrix.series.history)
        return self.matrix.compute_once(statistics, partial(self._build_window, covariate))

    def _build_window(self, covariate: Covariate) -> Floats:
        issue_times = self.matrix.issue_times
        times = self._timeline_seconds[self._timeline_indices]
        if covariate.is_always_known:
            timeline = covariate.interpolate_as_of(int(issue_times[-1]), self._timeline_seconds)
            window = timeline[self._timeline_indices]
        elif covariate.is_past_only:
            window = covariate.interpolate_by_issue(issue_times, times)
        else:
            observed = covariate.observed.interpolate_by_issue(issue_times, times)
            forecast = covariate.forecast.interpolate_by_issue(issue_times, times)
            if not covariate.forecast.is_circular:
                first_future_hour = int(self.origin_hour[0]) + 1
                forecast = correct_weather_forecast(
                    forecast,
                    observed,
                    first_future_hour,
                    self.hours_per_day,
                    covariate.forecast.is_daily,
                )
            # Training rows with no stored weather forecast use the observations known at the fit.
            observed_at_fit = covariate.observed.interpolate_as_of(
                self.matrix.series.fitted_at, self._timeline_seconds
            )[self._timeline_indices]
            window = coalesce_arrays(observed, forecast, observed_at_fit)
        if covariate.name in self.matrix.segment.missing_covariates:
            window[times >= issue_times[:, None]] = np.nan
        return window

    def impute_gaps(self, window: Floats, statistics: CovariateStatistics | None = None) -> Floats:
        """Fill NaN in a standardized `window` by exponential smoothing of the same hour of day.

        If `statistics` has a climatology, imputed values decay toward it.
        """
        climatology = statistics.compute_climatology(self._timeline_days) if statistics else None
        baseline, persistence = (
            (0, 1)
            if climatology is None
            else (climatology.ravel()[self._timeline_indices], ANOMALY_PERSISTENCE)
        )
        # Shape (days, rows, hours of the day).
        anomalies = (
            (window - baseline).reshape(len(window), -1, self.hours_per_day).swapaxes(0, 1).copy()
        )
        smoothed = np.full(anomalies[0].shape, np.nan)
        for day_anomalies in anomalies:
            smoothed = coalesce_arrays(
                smoothed + IMPUTATION_SMOOTHING_FACTOR * (day_anomalies - smoothed),
                day_anomalies,
                persistence * smoothed,
            )
            day_anomalies[:] = coalesce_arrays(day_anomalies, smoothed)
        imputed = baseline + anomalies.swapaxes(0, 1).reshape(window.shape)
        return coalesce_arrays(window, imputed, baseline)

    def smooth_window(self, window: Floats, end_hours: Ints, time_constant_hours: float) -> Floats:
        """Average `window` up to each hour index in `end_hours`, giving (rows, len(end_hours)).

        The weights are exp(-age / `time_constant_hours`).
        """
        age_hours = (end_hours - self.hour_indices[:, None]) * 24 / self.hours_per_day
        weights = np.where(age_hours >= 0, np.exp(-np.abs(age_hours) / time_constant_hours), 0)
        return window @ (weights / weights.sum(axis=0))

    def get_offset_values(self, window: Floats, offset_hours: int) -> Floats:
        """Return `window` at `offset_hours` after each block, or at its end; (rows, blocks)."""
        return window[:, np.minimum(self.block_hours + offset_hours, len(self.hour_indices) - 1)]

    def get_last_day(self, window: Floats) -> Floats:
        """Return the last day of `window`, which is the target day; (rows, hours of the day)."""
        return window[:, -self.hours_per_day :]

    def _to_hour_indices(self, leads: Ints) -> Ints:
        slots_since_midnight = self.matrix.segment.origin_slot + leads
        return (
            LOOKBACK_DAYS * self.hours_per_day
            + slots_since_midnight // self.matrix.series.slots_per_hour
        )

    @property
    def _timeline_days(self) -> Ints:
        """The days of the *timeline*: the consecutive hours that any row's window covers."""
        days = self.matrix.days
        return np.arange(days[0] - LOOKBACK_DAYS, days[-1] + self.matrix.days_ahead + 1)

    @cached_property
    def _timeline_indices(self) -> Ints:
        """The timeline index of each element of a window, (rows, hours)."""
        return np.arange(len(self.matrix.days))[:, None] * self.hours_per_day + self.hour_indices

    @cached_property
    def _timeline_seconds(self) -> Ints:
        """The mean timestamp of the readings in each timeline hour, in epoch seconds."""
        series, hours = self.matrix.series, np.arange(self._timeline_indices[-1, -1] + 1)
        hour_starts = series.to_epoch_seconds(
            (self.matrix.days[0] - LOOKBACK_DAYS) * series.slots + hours * series.slots_per_hour
        )
        grid = series.history.clock
        return (
            grid.get_interval_start(grid.find_next_interval(hour_starts))
            + (series.slots_per_hour - 1) * series.step // 2
        )
