"""One delivery of new data, merged into a store's series in memory before it is committed."""

from dataclasses import replace
from functools import cache

import numpy as np

from loadahead.data.calendar import Calendar
from loadahead.data.implied_forecasts import archive_implied_forecasts
from loadahead.data.merging import (
    build_unknown_series_error,
    merge_covariates,
    merge_series,
    resolve_stored_name,
)
from loadahead.data.raw_series import Provenance, RawFleet, RawSeries, SourceInfo
from loadahead.data.replacements import drop_placeholder_zeros, find_replaced_intervals
from loadahead.errors import InputError
from loadahead.forecasting.schedule import get_current_time
from loadahead.messages import Message, Severity, render_text
from loadahead.store.directory import StoreDirectory
from loadahead.store.revisions import Action, commit_revision
from loadahead.store.series_serialization import SeriesSerializer
from loadahead.workflows import ingest_checks
from loadahead.workflows.ingest_checks import ImplausibleIngestError

# The warnings of `_describe_changes` that concern readings.
CHANGE_CODES = ("workflows.replaced_readings", "ingest.placeholder_zeros")


class IngestTransaction:
    """The stored series with staged changes, which reach the disk only in `commit`.

    Attributes:
        series: The merged series by name; just the one named `scope` if the store has it.
        added_reading_count: The staged readings in intervals that had none.
        is_new_store: Whether the store had no series.
    """

    def __init__(
        self,
        directory: StoreDirectory,
        only: str | None = None,
        *,
        scope: str | None = None,
        is_forced: bool = False,
    ) -> None:
        """Load the series of `directory`.

        Args:
            directory: The store.
            only: The one series that `to_raw_fleet` returns.
            scope: The one series to load, if the caller knows that no other one can change.
            is_forced: Whether to skip the plausibility checks.
        """
        self._directory, self._only, self._is_forced = directory, only, is_forced
        self._serializer = SeriesSerializer(directory)
        names = [scope] if scope and scope in directory.series else list(directory.series)
        self.series = {
            name: self._serializer.deserialize_series(directory.series[name]) for name in names
        }
        self._stored = dict(self.series)
        self.added_reading_count, self.is_new_store = 0, not directory.series
        # A new series takes the calendar and the shared weather of this one.
        self._template = next(iter(self.series.values()), None)
        self._merge_covariates = cache(merge_covariates)
        self._staged: dict[str, Provenance] = {}
        self._failures: dict[str, Message] = {}
        self._empty: tuple[str, ...] = ()

    def stage_delivery(self, delivery: RawFleet) -> None:
        """Check and merge each series of `delivery`. Of one that is rejected, merge the weather.

        Raises:
            InputError: If every series is rejected, no readings are plausible, or a stored file is
                corrupt.
        """
        self._directory.verify_files()
        delivery = archive_implied_forecasts(delivery, self._stored, get_current_time)
        self._failures = dict(delivery.failures)
        delivered_names = {name for name, new in delivery.series.items() if len(new.values)}
        absent_names = [name for name in self._directory.series if name not in delivered_names]
        implausible_names = []
        for key, new in delivery.series.items():
            provenance = delivery.provenance[key]
            try:
                if self._template:
                    new = replace(
                        new, series=resolve_stored_name(new.series, new.column, self._stored)
                    )
                new = self._restrict_to_own_data(new, delivered_names)
                self._stage_series(new, provenance, absent_names)
            except InputError as error:
                self._failures[new.series] = error.message
                if is_implausible := isinstance(error, ImplausibleIngestError):
                    implausible_names.append(new.series)
                if stored := self.series.get(new.series):
                    self._stage_series(_drop_load(new, stored, is_implausible), provenance, [])
        if implausible_names and len(implausible_names) == len(delivered_names):
            raise InputError(self._describe_failure(implausible_names[0]))
        if set(self._staged) <= set(self._failures):
            raise InputError(next(iter(self._failures.values())))
        self._empty = tuple(name for name in delivery.empty if name not in self.series)

    def to_raw_fleet(self, is_staged_only: bool = False) -> RawFleet:
        """Return the merged series: `only`, else those of the delivery if asked, else all."""
        if self._only is None:
            names = list(self._staged if is_staged_only else self.series)
            series = {name: self.series[name] for name in names}
            provenance = {name: self._get_provenance(name) for name in names}
            return RawFleet(series, provenance, self._empty, self._failures)
        if self._only in self._failures:
            raise InputError(self._failures[self._only])
        if self._only not in self.series:
            raise build_unknown_series_error(self._only, list(self.series))
        # The other series are not in the result, so what happened to them is reported here.
        own = self._get_provenance(self._only)
        warnings = [self._describe_failure(name) for name in self._failures] + [
            Message("common.labeled", Severity.WARNING, label=name, message=message)
            for name, staged in self._staged.items()
            for message in staged.messages
            if name != self._only and message.code in CHANGE_CODES
        ]
        return RawFleet(
            {self._only: self.series[self._only]},
            {self._only: replace(own, messages=(*own.messages, *warnings))},
        )

    def commit(self, directory: StoreDirectory) -> None:
        """Write the staged series to `directory`, which the caller has locked, as one revision."""
        entries = {
            name: self._serializer.serialize_series(self.series[name]) for name in self._staged
        }
        sources = dict.fromkeys(
            render_text(table)
            for provenance in self._staged.values()
            for source in provenance.sources
            for table in source.tables
        )
        commit_revision(directory, entries, Action.INGEST, list(sources))

    def _stage_series(
        self, new: RawSeries, provenance: Provenance, absent_names: list[str]
    ) -> None:
        stored, messages = self.series.get(new.series), provenance.messages
        is_checked = len(new.values) > 0 and not self._is_forced
        if is_checked:
            if provenance.has_own_forecast:
                raise ImplausibleIngestError(Message("ingest.forecast_columns"))
            calendar = new.calendar.merge_over((stored or self._template or new).calendar)
            new = ingest_checks.drop_future_zeros(new, calendar)
        if stored:
            readings = drop_placeholder_zeros(stored, new) if is_checked else new
            merged = merge_series(stored, readings, self._merge_covariates)
            if is_checked:
                ingest_checks.check_not_issued_forecast(self._directory, stored, merged)
                ingest_checks.check_replacements(stored, merged)
            messages += _describe_changes(
                stored, merged, new.reading_count - readings.reading_count
            )
        else:
            if not len(new.values):
                raise InputError(Message("ingest.unfilled_template"))
            if is_checked:
                ingest_checks.check_new_name(new, absent_names)
            merged = self._apply_template(new)
        self.added_reading_count += merged.reading_count - (stored.reading_count if stored else 0)
        self.series[new.series] = merged
        self._staged[new.series] = replace(provenance, messages=messages)

    def _apply_template(self, new: RawSeries) -> RawSeries:
        if self._template is None:
            return new
        shared = tuple(column for column in self._template.raw_covariates if column.is_shared)
        return replace(
            new,
            calendar=new.calendar.merge_over(self._template.calendar),
            raw_covariates=self._merge_covariates(shared, new.raw_covariates),
        )

    def _restrict_to_own_data(self, new: RawSeries, delivered_names: set[str]) -> RawSeries:
        """Drop from a stored series what a run for another series, `only`, meant for that one.

        That is the calendar, and weather without a station unless the two share their weather.
        """
        stored = self._stored.get(new.series)
        if stored is None or self._only in (None, new.series):
            return new
        selected = self._stored.get(self._only or "")
        weather = _get_shared_weather(stored)
        shares_weather = (
            selected is not None
            and _get_shared_weather(selected) == weather
            and (bool(weather) or delivered_names != {self._only})
        )
        columns = (
            column for column in new.raw_covariates if shares_weather or not column.is_shared
        )
        return replace(new, calendar=Calendar(), raw_covariates=tuple(columns))

    def _get_provenance(self, name: str) -> Provenance:
        path, staged = self._directory.path, self._staged.get(name, Provenance())
        sources = staged.sources or (SourceInfo((str(path),)),)
        return replace(staged, sources=sources, store=path.resolve())

    def _describe_failure(self, name: str) -> Message:
        """Return the failure of the series `name` as a warning, with that name if it has one."""
        failure = self._failures[name]
        if not name:
            return failure
        return Message("common.labeled", Severity.WARNING, label=name, message=failure)


def _get_shared_weather(series: RawSeries) -> list[object]:
    return [column for column in series.raw_covariates if column.is_shared]


def _drop_load(new: RawSeries, stored: RawSeries, is_implausible: bool) -> RawSeries:
    """Return the weather of `new`. If its load `is_implausible`, so is the weather beside it."""
    columns = (column for column in new.raw_covariates if column.is_shared or not is_implausible)
    return replace(
        new,
        clock=stored.clock,
        values=np.empty(0),
        unit=None,
        saved_options={},
        raw_covariates=tuple(columns),
    )


def _describe_changes(
    stored: RawSeries, merged: RawSeries, placeholder_count: int
) -> tuple[Message, ...]:
    """Return warnings about what the merge changed, and about the zeros that it left out."""
    messages = []
    if count := len(find_replaced_intervals(stored, merged)):
        messages.append(Message("workflows.replaced_readings", Severity.WARNING, count=count))
    if placeholder_count:
        messages.append(
            Message("ingest.placeholder_zeros", Severity.WARNING, count=placeholder_count)
        )
    if (region := merged.calendar.region) != stored.calendar.region:
        messages.append(
            Message("workflows.changed_region", Severity.WARNING, region=region or "none")
        )
    return tuple(messages)
