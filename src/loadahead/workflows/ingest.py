"""The one path from input to histories: read raw series, merge them into any store, then build."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from loadahead.data.calendar import Calendar
from loadahead.data.fleet import Fleet, build_fleet
from loadahead.data.raw_series import RawFleet
from loadahead.data.timezones import find_country_timezone
from loadahead.errors import AmbiguousInputError
from loadahead.io.readers.calendar import read_calendar_overrides
from loadahead.io.readers.reader import read_raw_fleet
from loadahead.messages import Message, Severity, remove_labels
from loadahead.options import ReadOptions, Source
from loadahead.workflows.fleet import merge_series_messages
lazy from loadahead.store.directory import StoreDirectory, lock_store, read_snapshot
lazy from loadahead.workflows.ingest_transaction import IngestTransaction

type FleetCheck = Callable[[Fleet], object]
"""Receives the result before a store is changed, and raises to prevent the change."""


@dataclass(frozen=True, eq=False)
class IngestResult:
    """The histories, and what reading them did to a store."""

    fleet: Fleet
    added_reading_count: int = 0
    is_new_store: bool = False

    @property
    def store_messages(self) -> list[Message]:
        """Warnings about changes to the store, to be shown even if the next step fails."""
        messages = merge_series_messages(
            {
                name: list(filter(is_replacement_warning, history.messages))
                for name, history in self.fleet.items()
            }
        )
        if self.is_new_store:
            path = self.fleet.first_history.provenance.store
            messages.insert(0, Message("workflows.new_store", Severity.WARNING, path=path))
        return messages


def is_replacement_warning(message: Message) -> bool:
    """Return whether `message` reports stored readings that an ingest replaced."""
    return remove_labels(message).code == "workflows.replaced_readings"


def ingest_sources(
    sources: Sequence[Source],
    options: ReadOptions,
    check: FleetCheck = lambda fleet: None,
    *,
    is_read_only: bool = False,
    scope: str | None = None,
) -> IngestResult:
    """Read the load `sources`. With `options.store`, add them to it and return all of its data.

    Args:
        sources: The load tables.
        options: The user's options.
        check: Receives the result, and raises to prevent any change to the store.
        is_read_only: Whether to merge the tables with the store's data in memory only.
        scope: The one stored series to load, if the caller knows that no other one can change.
    """
    overrides = (
        ()
        if options.calendar is None
        else read_calendar_overrides(options.calendar, options.drop_load_options())
    )
    calendar = Calendar.from_region(options.country, overrides, options.timezone)
    try:
        if options.store is None:
            result = IngestResult(
                build_fleet(read_raw_fleet(sources, options, calendar, {}), options.clean)
            )
            check(result.fleet)
            return result
        return _ingest_into_store(
            options.store, sources, options, calendar, check, is_read_only, scope
        )
    except AmbiguousInputError as error:
        timezone = find_country_timezone(calendar.country, int(time.time()))
        if error.keyword != "timezone" or timezone is None:
            raise
        message = Message(
            "workflows.country_timezone",
            problem=error.message,
            country=calendar.country,
            timezone=str(timezone),
        )
        raise AmbiguousInputError(message, error.keyword, error.choices) from None


def ingest_fleet(
    store: Path, fleet: Fleet, check: FleetCheck, is_forced: bool = False
) -> IngestResult:
    """Add histories that were read earlier to `store`, unless they came from it.

    Returns:
        The merged history of a single series; for several, every series of the store.
    """
    if fleet.first_history.provenance.store == store.resolve():
        return IngestResult(fleet)
    delivery = RawFleet(
        {name: history.raw_series for name, history in fleet.items() if history.raw_series},
        {name: history.provenance for name, history in fleet.items()},
        fleet.empty,
        fleet.failures,
    )
    is_cleaned = fleet.first_history.cleaner is not None

    def stage_delivery(directory: StoreDirectory) -> tuple[IngestTransaction, Fleet]:
        transaction = IngestTransaction(directory, is_forced=is_forced)
        transaction.stage_delivery(delivery)
        merged = build_fleet(transaction.to_raw_fleet(fleet.is_single_series), is_cleaned)
        check(merged)
        return transaction, merged

    return _run_transaction(store, stage_delivery)


def load_stored_fleet(directory: StoreDirectory, only: str | None, is_cleaned: bool) -> Fleet:
    """Build the histories of a store: all of them, or the one named `only`."""
    return build_fleet(IngestTransaction(directory, only, scope=only).to_raw_fleet(), is_cleaned)


def _ingest_into_store(
    store: Path,
    sources: Sequence[Source],
    options: ReadOptions,
    calendar: Calendar,
    check: FleetCheck,
    is_read_only: bool,
    scope: str | None,
) -> IngestResult:
    if not (sources or options.weather or options.timezone or calendar != Calendar()):
        fleet = read_snapshot(
            store, lambda directory: load_stored_fleet(directory, options.only, options.clean)
        )
        check(fleet)
        return IngestResult(fleet)
    if is_read_only or not sources:
        # Raises if there is no store yet, because such a run must not create one.
        read_snapshot(store, lambda directory: None)

    def stage_delivery(directory: StoreDirectory) -> tuple[IngestTransaction, Fleet]:
        transaction = IngestTransaction(
            directory, options.only, scope=scope, is_forced=options.force
        )
        transaction.stage_delivery(read_raw_fleet(sources, options, calendar, transaction.series))
        merged = build_fleet(transaction.to_raw_fleet(), options.clean)
        check(merged)
        return transaction, merged

    if is_read_only:
        return IngestResult(read_snapshot(store, stage_delivery)[1])
    return _run_transaction(store, stage_delivery)


def _run_transaction(
    store: Path, stage_delivery: Callable[[StoreDirectory], tuple[IngestTransaction, Fleet]]
) -> IngestResult:
    """Stage a delivery, and commit it under the store's lock unless `stage_delivery` raises."""
    # Locking creates the directory, so a delivery to a new store is checked before that.
    unlocked = StoreDirectory.open(store)
    staged = None if unlocked.series else stage_delivery(unlocked)
    with lock_store(store) as directory:
        if staged is None or directory.series:
            staged = stage_delivery(directory)
        transaction, fleet = staged
        transaction.commit(directory)
    return IngestResult(fleet, transaction.added_reading_count, transaction.is_new_store)
