"""Probabilities that depend on the whole trajectory: the peak's time, and exceeding a limit.

The forecast quantiles give each interval's marginal distribution. The dependence between intervals
is the empirical copula of the model's residuals on earlier days: each of those days is one
scenario, whose ranks are mapped onto the current quantiles.
"""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd
lazy from scipy.special import ndtri

from loadahead.algorithms.moving_averages import compute_ewm_sum
from loadahead.arrays import Floats
from loadahead.data.time_grid import HOUR
from loadahead.errors import InputError
from loadahead.forecasting.rolling_origin import Prediction
from loadahead.messages import Message
from loadahead.models.quantile_calibration import compute_laplace_quantiles

# A shorter residual history is padded with simulated residuals: an AR(1) process plus white noise.
MIN_SCENARIO_COUNT = 100
AUTOCORRELATION_HALF_LIFE_HOURS = 4
WHITE_NOISE_STD = 0.25
# The likely peak hours are the fewest clock hours that contain the peak with this probability.
PEAK_HOURS_PROBABILITY = 0.8

type HourRange = tuple[int, int]
"""The first and last clock hour, both inclusive."""


@dataclass(frozen=True, eq=False)
class Risk:
    """The probability, from 0 to 1, that the load exceeds `limit`.

    Attributes:
        limit: In the load's unit. A negative limit is exceeded by falling below it.
        chance: The probability of exceeding it at any time in the forecast.
        by_time: The probability in each interval.
        by_day: For each `date`, the probability (`chance`) and the most likely `hours`.
    """

    limit: float
    chance: float
    by_time: pd.Series
    by_day: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Scenarios:
    """Equally probable load trajectories whose marginals are the quantiles of `prediction`."""

    prediction: Prediction

    @property
    def has_interval(self) -> bool:
        """Whether the model gave a prediction interval, which the scenarios require."""
        quantiles = self.prediction.details.quantiles
        return quantiles.shape[1] > 1 and bool(np.isfinite(quantiles).all())

    @cached_property
    def loads(self) -> pd.DataFrame:
        """The trajectories, with a row for each time and a column for each scenario."""
        quantiles, task = self.prediction.details.quantiles, self.prediction.task
        # A heavy-tailed quantile function is nearly linear on the Laplace scale, so it can be
        # extrapolated beyond the outermost quantiles.
        knots = compute_laplace_quantiles(np.array(task.quantiles))
        positions = compute_laplace_quantiles(self._compute_ranks())
        left = np.clip(np.searchsorted(knots, positions) - 1, 0, len(knots) - 2)
        lower, upper = (np.take_along_axis(quantiles, index, 1) for index in (left, left + 1))
        loads = lower + (positions - knots[left]) / np.diff(knots)[left] * (upper - lower)
        return pd.DataFrame(loads, task.times.rename("time"))

    def find_peak_hours(self) -> pd.DataFrame:
        """Return each date's likely `peak_hours`, and the probability that they hold its peak."""
        rows = {}
        for day, loads in self.loads.groupby(self._dates):
            # Tied maxima divide a scenario's probability equally.
            is_peak = loads == loads.max()
            rows[day] = _find_likely_hours((is_peak / is_peak.sum()).mean(axis=1))
        return pd.DataFrame(rows.values(), list(rows), ["peak_hours", "peak_hours_chance"])

    def compute_risk(self, limit: float, skipped_interval_count: int = 0) -> Risk:
        """Compute the probability of exceeding `limit`, omitting the given leading intervals."""
        check_limit(limit)
        if not self.has_interval:
            raise InputError(Message("analysis.limit_needs_interval"))
        is_exceeded = self.loads < limit if limit < 0 else self.loads > limit
        is_exceeded = is_exceeded.iloc[skipped_interval_count:]
        daily_rows = [
            (day, rows.any().mean(), _describe_high_risk_hours(rows.mean(axis=1)))
            for day, rows in is_exceeded.groupby(self._dates)
        ]
        return Risk(
            limit=limit,
            chance=float(is_exceeded.any().mean()),
            by_time=is_exceeded.mean(axis=1).rename("chance"),
            by_day=pd.DataFrame(daily_rows, columns=["date", "chance", "hours"]),
        )

    @property
    def _dates(self) -> pd.Series:
        return self.loads.index.to_series().dt.date

    def _compute_ranks(self) -> Floats:
        """Return the copula sample, shape (times, scenarios), with rows uniform on (0, 1)."""
        task, residuals = self.prediction.task, self.prediction.details.residuals
        usable = pd.DataFrame(residuals[np.isfinite(residuals).mean(axis=1) > 0.5])
        normal_scores = ndtri(((usable.rank() - 0.5) / usable.count()).to_numpy(float)).T
        scenario_count = max(len(usable), MIN_SCENARIO_COUNT)
        samples = _simulate_residuals(
            (len(normal_scores), scenario_count),
            AUTOCORRELATION_HALF_LIFE_HOURS * HOUR / task.clock.step,
            task.seed,
        )
        np.copyto(samples[:, : len(usable)], normal_scores, where=np.isfinite(normal_scores))
        return (samples.argsort(axis=1).argsort(axis=1) + 0.5) / scenario_count


def check_limit(limit: float) -> None:
    """Raise `InputError` unless `limit` is a finite number."""
    if not (isinstance(limit, Real) and np.isfinite(limit)):
        raise InputError(Message("analysis.invalid_limit", value=repr(limit)))


def _simulate_residuals(shape: tuple[int, int], half_life_steps: float, seed: int) -> Floats:
    """Draw unit-variance AR(1) series with added white noise, shape (times, scenarios)."""
    innovations, noise = np.random.default_rng(seed).normal(size=(2, *shape))
    innovations[1:] *= np.sqrt(1 - 0.25 ** (1 / half_life_steps))
    autoregressive = compute_ewm_sum(innovations, half_life_steps)
    return np.sqrt(1 - WHITE_NOISE_STD**2) * autoregressive + WHITE_NOISE_STD * noise


def _find_likely_hours(probabilities: pd.Series) -> tuple[str, float]:
    """Return the clock hours that hold `PEAK_HOURS_PROBABILITY`, and their total probability.

    `probabilities` is indexed by time, and sums to 1.
    """
    by_hour = probabilities.groupby(pd.DatetimeIndex(probabilities.index).hour).sum()
    ranked = by_hour.sort_values(ascending=False, kind="stable")
    ranges = _merge_hours(ranked[ranked.cumsum() - ranked < PEAK_HOURS_PROBABILITY - 1e-9].index)
    total = float(sum(by_hour.loc[first:last].sum() for first, last in ranges))
    return _format_hour_ranges(ranges), total


def _describe_high_risk_hours(probabilities: pd.Series) -> str:
    """Format the clock hours in which the probability reaches half of the day's maximum."""
    is_high = (probabilities > 0) & (probabilities >= probabilities.max() / 2)
    return _format_hour_ranges(_merge_hours(pd.DatetimeIndex(probabilities[is_high].index).hour))


def _merge_hours(hours: pd.Index) -> list[HourRange]:
    """Cover `hours` with at most two ranges, split at the longest gap."""
    sorted_hours = np.unique(hours)
    gaps = np.diff(sorted_hours)
    groups = np.split(sorted_hours, [gaps.argmax() + 1] if gaps.max(initial=1) > 1 else [])
    return [(group[0], group[-1]) for group in groups if len(group)]


def _format_hour_ranges(ranges: list[HourRange]) -> str:
    return ", ".join(f"{first:02}:00-{last + 1:02}:00" for first, last in ranges)
