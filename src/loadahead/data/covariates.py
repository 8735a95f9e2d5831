"""Weather and other covariates, with the time at which each value became known."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from loadahead.arrays import Bools, Floats, Ints, coalesce_arrays, concatenate_ranges
from loadahead.data.time_grid import DAY, HOUR
from loadahead.messages import Message

# Larger than any time span, so `row * MAX_EPOCH_SECONDS + time` sorts by row and then by time.
MAX_EPOCH_SECONDS = 2**36
# The `known_at` of a value that is available at every issue time.
ALWAYS_KNOWN = -MAX_EPOCH_SECONDS
# Weather forecasts are 6-hourly at long lead times. Interpolating across a longer gap would erase
# the daily cycle.
MAX_INTERPOLATION_GAP_SECONDS = 6 * HOUR
# Bounds on the length of a local day, allowing for daylight saving time transitions.
MIN_DAY_SECONDS, MAX_DAY_SECONDS = 22 * HOUR, DAY + HOUR
FULL_CIRCLE_DEGREES = 360


class WeatherBasis(StrEnum):
    """The weather data that a forecast uses for the times after its issue time."""

    NONE = "no weather"
    OBSERVED = "observed weather standing in for forecasts"
    FORECAST = "weather forecasts as known at each issue time"

    @property
    def message(self) -> Message:
        """The translatable form of the value."""
        return Message(f"data.weather_basis.{self.name.lower()}")


@dataclass(frozen=True, eq=False)
class CovariateVintages:
    """The samples of one covariate, sorted by `known_at`.

    A vintage is the samples that became known at one time, such as one weather model run. Several
    vintages may cover the same time. All arrays have shape (samples,), and times are epoch seconds.

    Attributes:
        start: The start of the period that each sample covers.
        end: The exclusive end of that period.
        known_at: The time at which each sample became available, or `ALWAYS_KNOWN`.
        value: The value of each sample.
        is_circular: Whether the values are angles in degrees, such as wind directions.
    """

    start: Ints
    end: Ints
    known_at: Ints
    value: Floats
    is_circular: bool = False

    def slice_as_of(self, as_of: int) -> CovariateVintages:
        """Return the samples that were known at `as_of`, in epoch seconds."""
        return self.select_rows(slice(np.searchsorted(self.known_at, as_of, side="right")))

    def select_rows(self, rows: Bools | Ints | slice) -> CovariateVintages:
        """Return the samples that `rows` selects, which must preserve their order."""
        start, end, known_at = self.start[rows], self.end[rows], self.known_at[rows]
        return CovariateVintages(start, end, known_at, self.value[rows], self.is_circular)

    def append_vintage(self, samples: CovariateVintages, known_at: int) -> CovariateVintages:
        """Return a copy with `samples` added as the latest vintage as of `known_at`."""
        index = np.searchsorted(self.known_at, known_at, side="right")
        return CovariateVintages(
            np.insert(self.start, index, samples.start),
            np.insert(self.end, index, samples.end),
            np.insert(self.known_at, index, np.full(len(samples.start), known_at)),
            np.insert(self.value, index, samples.value),
            self.is_circular,
        )

    @property
    def is_always_known(self) -> bool:
        """Whether every sample is available at every issue time."""
        return not len(self.known_at) or bool(self.known_at[-1] == ALWAYS_KNOWN)

    @property
    def is_daily(self) -> bool:
        """Whether the samples cover whole days, judging by the first three."""
        return bool((self.end[:3] - self.start[:3] >= MIN_DAY_SECONDS).any())

    def interpolate_by_issue(self, issue_times: Ints, times: Ints) -> Floats:
        """Interpolate the latest vintages that were known at each issue time.

        Samples that were not yet known are dropped before interpolation, so they cannot leak.

        Args:
            issue_times: Epoch seconds, of shape (issues,).
            times: The epoch seconds to evaluate for each issue time, of shape (issues, steps).

        Returns:
            The values, of shape (issues, steps), with NaN where no sample covers a time.
        """
        if self.is_always_known:
            return self._interpolate_samples(np.arange(len(self.start)), self.start, times)
        unique_starts, order, sort_keys = self._start_index
        # Pair each issue row with every sample start near its times. No sample exceeds one day.
        start_ranks, issue_rows = concatenate_ranges(
            np.searchsorted(unique_starts, times.min(axis=1) - MAX_DAY_SECONDS),
            np.searchsorted(unique_starts, times.max(axis=1) + MAX_DAY_SECONDS),
        )
        # For each pair, find the last sample with that start among those known at the issue time.
        known_counts = np.searchsorted(self.known_at, issue_times, side="right")
        base_keys = start_ranks * MAX_EPOCH_SECONDS
        latest = np.searchsorted(sort_keys, base_keys + known_counts[issue_rows]) - 1
        has_sample = (latest >= 0) & (sort_keys[latest] >= base_keys)
        sample_indices = order[latest[has_sample]]
        # Offset each issue row along the time axis, so that one interpolation serves all rows.
        row_offsets = np.arange(len(issue_times))[:, None] * MAX_EPOCH_SECONDS
        offset_starts = issue_rows[has_sample] * MAX_EPOCH_SECONDS + self.start[sample_indices]
        return self._interpolate_samples(sample_indices, offset_starts, row_offsets + times)

    def interpolate_as_of(self, issue_time: int, times: Ints) -> Floats:
        """Apply `interpolate_by_issue` to one issue time, with `times` of shape (steps,)."""
        return self.interpolate_by_issue(np.array([issue_time]), times[None])[0]

    @cached_property
    def _start_index(self) -> tuple[Ints, Ints, Ints]:
        """The distinct starts, the sample order by start and then `known_at`, and its sort keys.

        A key is `start_rank * MAX_EPOCH_SECONDS + sample_index`.
        """
        unique_starts, start_ranks = np.unique(self.start, return_inverse=True)
        order = np.argsort(start_ranks, kind="stable")
        return unique_starts, order, start_ranks[order] * MAX_EPOCH_SECONDS + order

    def _interpolate_samples(self, sample_indices: Ints, starts: Ints, times: Ints) -> Floats:
        """Interpolate linearly at `times` between the given samples, located at ascending `starts`.

        Before a gap longer than `MAX_INTERPOLATION_GAP_SECONDS`, a sample is constant over its
        period, and the rest of the gap is NaN.
        """
        if not len(sample_indices):
            return np.full(times.shape, np.nan)
        values, durations = self.value[sample_indices], (self.end - self.start)[sample_indices]
        gaps = np.diff(starts, append=starts[-1] + MAX_EPOCH_SECONDS)
        changes = np.diff(values, append=values[-1])
        if self.is_circular:
            half_circle = FULL_CIRCLE_DEGREES / 2
            changes = (changes + half_circle) % FULL_CIRCLE_DEGREES - half_circle
        is_interpolated = gaps <= MAX_INTERPOLATION_GAP_SECONDS
        slopes = np.where(is_interpolated, changes / gaps, 0)
        covered_seconds = np.where(is_interpolated, gaps, durations)
        left = np.searchsorted(starts, times, side="right") - 1
        elapsed_seconds = times - starts[left]
        is_covered = (left >= 0) & (elapsed_seconds < covered_seconds[left])
        return np.where(is_covered, values[left] + slopes[left] * elapsed_seconds, np.nan)


@dataclass(frozen=True, eq=False)
class Covariate:
    """The observations and forecasts of one quantity.

    Attributes:
        name: The quantity name.
        kind: The key of `[weather]` in `weather_names.toml` that matches `name`, or "unknown".
        observed: The observations.
        forecast: The forecast vintages.
        is_past_only: Whether its values after an issue time are unavailable. It is false in a
            slice that has the forecast which weather after the last reading implies.
        unit: The symbol of its unit, if a table stated it.
        is_read_in_tenths: Whether its tables have tenths of `unit`.
    """

    name: str
    kind: str
    observed: CovariateVintages
    forecast: CovariateVintages
    is_past_only: bool = False
    unit: str | None = None
    is_read_in_tenths: bool = False

    def slice_as_of(self, as_of: int) -> Covariate:
        """Return the samples that were known at `as_of`, in epoch seconds."""
        forecast = self.forecast.slice_as_of(as_of)
        return replace(
            self,
            observed=self.observed.slice_as_of(as_of),
            forecast=forecast,
            is_past_only=self.is_past_only and not len(forecast.value),
        )

    def delay_samples(self, seconds: int) -> Covariate:
        """Return a copy whose samples cover periods `seconds` later, and are known as before."""
        if not seconds:
            return self
        observed, forecast = (
            replace(samples, start=samples.start + seconds, end=samples.end + seconds)
            for samples in (self.observed, self.forecast)
        )
        return replace(self, observed=observed, forecast=forecast)

    @property
    def is_always_known(self) -> bool:
        """Whether every sample is available at every issue time."""
        return self.observed.is_always_known and self.forecast.is_always_known

    @property
    def start(self) -> int:
        """The earliest epoch seconds with a value, or `MAX_EPOCH_SECONDS` if there is none."""
        return int(
            min(
                self.observed.start.min(initial=MAX_EPOCH_SECONDS),
                self.forecast.start.min(initial=MAX_EPOCH_SECONDS),
            )
        )

    def interpolate_by_issue(self, issue_times: Ints, times: Ints) -> Floats:
        """Return the observation where one was known, and otherwise the latest forecast.

        The arguments and the result are those of `CovariateVintages.interpolate_by_issue`.
        """
        return coalesce_arrays(
            self.observed.interpolate_by_issue(issue_times, times),
            self.forecast.interpolate_by_issue(issue_times, times),
        )

    def interpolate_as_of(self, issue_time: int, times: Ints) -> Floats:
        """Apply `interpolate_by_issue` to one issue time, with `times` of shape (steps,)."""
        return self.interpolate_by_issue(np.array([issue_time]), times[None])[0]
