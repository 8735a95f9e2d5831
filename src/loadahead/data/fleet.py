"""The histories of series that were read together."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from loadahead.data.cleaning.cleaner import PointInTimeCleaner
from loadahead.data.covariates import MAX_EPOCH_SECONDS
from loadahead.data.day_form import DayForm
from loadahead.data.history import History
from loadahead.data.implied_forecasts import add_implied_forecasts, find_load_end
from loadahead.data.merging import find_discontinued_covariates
from loadahead.data.raw_covariates import build_covariates
from loadahead.data.raw_series import Provenance, RawFleet, RawSeries
from loadahead.data.time_grid import MINUTE, TimeGrid
from loadahead.messages import Message, Severity

# Column names that say nothing about which load it is.
GENERIC_LOAD_NAMES = ("load", "负荷")


@dataclass(frozen=True, eq=False, repr=False)
class Fleet(Mapping[str, History]):
    """A mapping from series names to histories.

    `empty` names the series with fewer than two readings, and `failed` has the reason why each of
    the others that are absent could not be read. `is_single_series` marks a fleet that only wraps
    one `History`, and whose results therefore have no `series` column.
    """

    histories: dict[str, History]
    empty: tuple[str, ...] = ()
    failures: Mapping[str, Message] = field(default_factory=dict)
    is_single_series: bool = False

    @classmethod
    def from_histories(cls, histories: History | Fleet) -> Fleet:
        """Return a fleet unchanged, and a history as a fleet of one."""
        if isinstance(histories, Fleet):
            return histories
        return cls({histories.series: histories}, is_single_series=True)

    def __getitem__(self, name: str) -> History:
        return self.histories[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.histories)

    def __len__(self) -> int:
        return len(self.histories)

    @property
    def failed(self) -> dict[str, str]:
        """`failures` as text."""
        return {name: message.render() for name, message in self.failures.items()}

    @property
    def reading(self) -> str:
        """How the files were read."""
        return self.first_history.reading

    @property
    def first_history(self) -> History:
        return next(iter(self.histories.values()))

    def describe_contents(self) -> Message:
        """Summarize the readings in one line."""
        if self.is_single_series:
            return self.first_history.describe_contents()
        count = sum(history.reading_count for history in self.values())
        return Message("series.summary.fleet", series_count=len(self), count=count)

    def __repr__(self) -> str:
        return f"<Fleet: {self.describe_contents().render()}>"


def build_fleet(raw_fleet: RawFleet, is_cleaned: bool) -> Fleet:
    """Build the history of each series that did not fail. No other code constructs a `History`.

    Args:
        raw_fleet: The series as read, or as merged into a store.
        is_cleaned: Whether the histories flag faulty readings.
    """
    # Series that share their weather share the covariates built from it.
    build_shared, find_discontinued = cache(build_covariates), cache(find_discontinued_covariates)
    add_shared_forecasts = cache(add_implied_forecasts)

    def build_history(raw: RawSeries, provenance: Provenance) -> History:
        end = raw.clock.get_interval_start(raw.first_interval + len(raw.values))
        delivered = tuple(column for column in raw.raw_covariates if len(column.values))
        last_times = find_discontinued(delivered) if provenance.store else {}
        unused = [name for name, last_time in last_times.items() if last_time < end]
        covariates, weather_basis = build_shared(
            tuple(column for column in raw.raw_covariates if column.name not in unused),
            TimeGrid(MINUTE, timezone=raw.clock.timezone),
        )
        covariates = add_shared_forecasts(covariates, find_load_end(raw))
        cleaner = PointInTimeCleaner(raw.clock, raw.first_interval, raw.values, covariates)
        messages = [Message("series.discontinued", Severity.WARNING, name=name) for name in unused]
        if names := tuple(item.name for item in covariates if item.start == MAX_EPOCH_SECONDS):
            messages.append(Message("weather.missing_station", Severity.WARNING, names=names))
        return History(
            clock=raw.clock,
            first_interval=raw.first_interval,
            values=raw.values,
            as_of=MAX_EPOCH_SECONDS,
            calendar=raw.calendar,
            covariates=covariates,
            weather_basis=weather_basis,
            unit=raw.unit,
            series=raw.series,
            name=raw.series or ("" if raw.column.lower() in GENERIC_LOAD_NAMES else raw.column),
            is_end_labeled=raw.is_end_labeled,
            day_form=raw.day_form or DayForm(),
            provenance=replace(provenance, messages=(*provenance.messages, *messages)),
            raw_series=raw,
            cleaner=cleaner if is_cleaned else None,
        )

    histories = {
        name: build_history(raw, raw_fleet.provenance[name])
        for name, raw in raw_fleet.series.items()
        if name not in raw_fleet.failures
    }
    is_single_series = len(histories) == 1 and not raw_fleet.empty and not raw_fleet.failures
    return Fleet(histories, raw_fleet.empty, raw_fleet.failures, is_single_series)
