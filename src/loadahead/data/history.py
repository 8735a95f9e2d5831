"""One series' past load, with its weather and calendar."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from loadahead.arrays import Bools, Floats, Ints, take_or_nan
from loadahead.data.calendar import Calendar
from loadahead.data.cleaning.cleaner import PointInTimeCleaner
from loadahead.data.covariates import Covariate, WeatherBasis
from loadahead.data.day_form import DayForm
from loadahead.data.raw_series import Provenance, RawSeries, SourceInfo
from loadahead.data.time_grid import MINUTE, TimeGrid, TimeLike, parse_timestamp
from loadahead.messages import Message


@dataclass(frozen=True, eq=False, repr=False)
class History:
    """Load on a regular grid, with its weather and calendar. `loadahead.read` returns one.

    Attributes:
        clock: The step, phase and time zone.
        first_interval: The interval of `values[0]`.
        values: The load in consecutive intervals, with NaN for gaps. It is as read, and is cleaned
            only by `slice_as_of`.
        as_of: The time, in epoch seconds, up to which the data is known.
        calendar: The holidays and overrides.
        covariates: The weather and the declared covariates.
        weather_basis: Whether future weather is forecast, observed or absent.
        unit: The load's unit, if it is known.
        series: The name that identifies it in a fleet or a store; may be empty.
        name: The name to show: `series`, or a load column's name that is not generic.
        is_end_labeled: Whether the input's timestamps marked the ends of intervals.
        day_form: The headings and notations of the input, which the `days` layout follows.
        provenance: Where the data came from.
        raw_series: The series that it was built from. None in a slice, which must not reach data
            after `as_of`.
        cleaner: None if cleaning is off, or has been applied.
        data_delay_seconds: The time from the end of an interval until its reading is known.
    """

    clock: TimeGrid
    first_interval: int
    values: Floats
    as_of: int
    calendar: Calendar
    covariates: tuple[Covariate, ...] = ()
    weather_basis: WeatherBasis = WeatherBasis.NONE
    unit: str | None = None
    series: str = ""
    name: str = ""
    is_end_labeled: bool = False
    day_form: DayForm = field(default_factory=DayForm)
    provenance: Provenance = field(default_factory=Provenance)
    raw_series: RawSeries | None = None
    cleaner: PointInTimeCleaner | None = None
    data_delay_seconds: int = 0

    @property
    def load(self) -> pd.Series:
        """The readings, indexed by the local time at which each interval starts."""
        starts = self.clock.get_interval_start(self.intervals)
        return pd.Series(self.values, self.clock.to_timestamps(starts).rename("time"), name="load")

    def weather(self, times: pd.DatetimeIndex | TimeLike | Sequence[TimeLike]) -> pd.DataFrame:
        """Return a column for each covariate and a row for each of `times`; NaN where unknown."""
        subject = Message("series.requested_time")
        if not isinstance(times, pd.DatetimeIndex):
            items = np.atleast_1d(np.array(times, object))
            times = pd.DatetimeIndex([parse_timestamp(item, subject) for item in items])
        epoch_seconds = self.clock.localize_timestamps(times, subject)
        columns = {
            covariate.name: covariate.interpolate_as_of(self.as_of, epoch_seconds)
            for covariate in self.covariates
        }
        return pd.DataFrame(columns, times)

    @property
    def faults(self) -> pd.DataFrame:
        """The values that cleaning flags, with columns `time`, `column`, `value` and `fault`."""
        cleaner = self.cleaner or PointInTimeCleaner(
            self.clock, self.first_interval, self.values[:0], ()
        )
        return cleaner.build_fault_table(self.as_of)

    @property
    def reading(self) -> str:
        """How the files were read."""
        return self.describe_sources().render()

    @property
    def notes(self) -> tuple[str, ...]:
        """`messages` as text."""
        return tuple(message.render() for message in self.messages)

    @property
    def messages(self) -> tuple[Message, ...]:
        """What the user should know about the input."""
        past_only = tuple(
            covariate.name
            for covariate in self.covariates
            if covariate.is_past_only and not len(covariate.forecast.value)
        )
        if not past_only:
            return self.provenance.messages
        return (*self.provenance.messages, Message("series.past_only", names=past_only))

    @property
    def sources(self) -> tuple[SourceInfo, ...]:
        return self.provenance.sources

    @property
    def has_empty_weather(self) -> bool:
        """Whether weather tables were supplied, and none of them held weather."""
        return self.provenance.has_empty_weather and not self.covariates

    @property
    def intervals(self) -> Ints:
        """The interval of each of `values`."""
        return self.first_interval + np.arange(len(self.values))

    @cached_property
    def reading_intervals(self) -> Ints:
        """The intervals that have a reading."""
        return self.first_interval + np.flatnonzero(np.isfinite(self.values))

    @property
    def reading_count(self) -> int:
        return int(np.isfinite(self.values).sum())

    @property
    def span(self) -> pd.DatetimeIndex:
        """The starts of the first and the last interval."""
        intervals = self.first_interval + np.array([0, len(self.values) - 1])
        return self.clock.to_timestamps(self.clock.get_interval_start(intervals))

    def get_load_cutoff[T: (int, Ints)](self, issue_time: T) -> T:
        """Return the epoch seconds by which a reading must end to be known at `issue_time`."""
        return issue_time - self.data_delay_seconds

    def slice_as_of(self, as_of: int) -> History:
        """Return the cleaned data that was known at `as_of`, in epoch seconds.

        Every model receives its data through this method.
        """
        values, covariates, unit = self.values, self.covariates, self.unit
        cutoff = self.get_load_cutoff(as_of)
        if cleaner := self.cleaner:
            offset = self.first_interval - cleaner.first_interval
            values = cleaner.get_cleaned_load(cutoff)[offset:]
            covariates = cleaner.cleaned_covariates
            unit = None if cleaner.get_unit_changes(cutoff) else unit
        return replace(
            self,
            values=values[: max(self.clock.find_interval(cutoff) - self.first_interval, 0)],
            as_of=as_of,
            covariates=tuple(covariate.slice_as_of(as_of) for covariate in covariates),
            unit=unit,
            raw_series=None,
            cleaner=None,
        )

    def group_issue_times(self, issue_times: Ints) -> Iterator[Ints]:
        """Yield the indices of the ascending `issue_times` at which the same fault flags held."""
        if self.cleaner:
            return self.cleaner.group_by_fault_flags(self.get_load_cutoff(issue_times))
        return iter([np.arange(len(issue_times))])

    def iterate_as_of_groups(self, issue_times: Ints) -> Iterator[tuple[Ints, History]]:
        """Group ascending `issue_times` by the fault flags that held at each.

        Yields:
            Indices into `issue_times`, and the slice at the last of them. Within a group, the
            readings before each issue time have the same flags as in that slice.
        """
        for indices in self.group_issue_times(issue_times):
            yield indices, self.slice_as_of(int(issue_times[indices[-1]]))

    def drop_before(self, interval: int) -> History:
        """Return the history without the load before `interval`."""
        count = max(interval - self.first_interval, 0)
        return replace(self, first_interval=self.first_interval + count, values=self.values[count:])

    def find_last_readings(self, issue_times: Ints) -> Ints:
        """Return the last interval with a reading that was known at each of `issue_times`."""
        current = self.clock.find_interval(self.get_load_cutoff(issue_times))
        return self.reading_intervals[np.searchsorted(self.reading_intervals, current) - 1]

    def get_load(self, intervals: Ints) -> Floats:
        """Return the load in `intervals`, with NaN for gaps and outside the history."""
        return take_or_nan(self.values, intervals - self.first_interval)

    def get_valid_load(self, intervals: Ints) -> Floats:
        """Return the load in `intervals` like `get_load`, with NaN for flagged readings too."""
        return np.where(self.get_fault_names(intervals) == "", self.get_load(intervals), np.nan)

    def get_fault_names(self, intervals: Ints) -> pd.Index:
        """Return the fault of the reading in each of `intervals`, or "" if it is not flagged."""
        faults = self.cleaner.get_faults(self.as_of) if self.cleaner else pd.Series(dtype="str")
        return pd.Index(faults.reindex(intervals, fill_value=""))

    def clip_negative_forecasts(self, forecasts: Floats, first_interval: int) -> Floats:
        """Clip `forecasts` at zero, unless a negative load was known at `first_interval`."""
        cutoff = self.get_load_cutoff(self.clock.get_interval_start(first_interval))
        if self._first_negative_interval < self.clock.find_interval(cutoff):
            return forecasts
        return np.maximum(forecasts, 0)

    @cached_property
    def _first_negative_interval(self) -> float:
        indices = np.flatnonzero(self.values < 0)
        return self.first_interval + int(indices[0]) if len(indices) else np.inf

    def find_weather_gaps(
        self, issue_times: Ints, first_intervals: Ints, stop_intervals: Ints
    ) -> dict[str, Bools]:
        """Find where covariates that should be known in advance were missing at the issue time.

        Forecast `k` is issued at `issue_times[k]`, for the intervals from `first_intervals[k]` up
        to `stop_intervals[k]`.

        Returns:
            By covariate name, a mask over the concatenated intervals of all forecasts.
        """
        intervals = first_intervals[:, None] + np.arange((stop_intervals - first_intervals).max())
        times = self.clock.get_interval_start(intervals)
        is_forecast = intervals < stop_intervals[:, None]
        return {
            covariate.name: np.isnan(covariate.interpolate_by_issue(issue_times, times))[
                is_forecast
            ]
            for covariate in self.covariates
            if not covariate.is_past_only
        }

    def describe_sources(self) -> Message:
        """Describe the tables that were read, and their detected formats."""
        return Message("series.sources", sources=tuple(info.describe() for info in self.sources))

    def describe_contents(self) -> Message:
        """Summarize the readings and covariates in one line."""
        if not len(self.reading_intervals):
            return Message("series.summary.empty")
        first, last = map(int, self.reading_intervals[[0, -1]])
        count, clock = len(self.reading_intervals), self.clock
        parts = [
            Message("series.summary.readings", count=count, minutes=clock.step // MINUTE),
            Message(
                "series.summary.span",
                first=clock.format_time(clock.get_interval_start(first)),
                last=clock.format_time(clock.get_interval_start(last)),
                timezone=str(clock.timezone) if clock.timezone else Message("series.summary.naive"),
            ),
        ]
        if self.unit and self.cleaner and self.cleaner.get_unit_changes(self.as_of):
            parts.insert(1, Message("series.summary.initial_unit", unit=self.unit))
        elif self.unit:
            parts.insert(1, Message("series.summary.unit", unit=self.unit))
        if missing_count := last - first + 1 - count:
            parts.append(Message("series.summary.missing", count=missing_count))
        if self.covariates:
            names = tuple(covariate.name for covariate in self.covariates)
            parts.append(Message("series.summary.covariates", names=names))
        return Message("common.list", items=tuple(parts))

    def __repr__(self) -> str:
        return f"<History: {self.describe_contents().render()}>"
