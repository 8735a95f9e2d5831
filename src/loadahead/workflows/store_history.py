"""Listing, reverting and removing the changes to a store's data."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from loadahead.data.merging import build_unknown_series_error
from loadahead.data.raw_series import RawSeries
from loadahead.data.time_grid import TimeGrid, TimeLike, parse_day_number, parse_timestamp
from loadahead.errors import InputError
from loadahead.messages import Message, Option
lazy from loadahead.store.change_recorder import COUNT_KEYS
lazy from loadahead.store.directory import ManifestEntry, StoreDirectory, lock_store
lazy from loadahead.store.revisions import (
    Action,
    commit_revision,
    find_revertible_revisions,
    revert_revisions,
)
lazy from loadahead.store.series_serialization import SeriesSerializer


@dataclass(frozen=True, init=False)
class Store:
    """The revisions of an existing store. `read` and `forecast` add data to one.

    The methods that change the data return the row of `log` that they added.
    """

    path: Path

    def __init__(self, path: str | PathLike[str]) -> None:
        object.__setattr__(self, "path", Path(path))

    def log(self) -> pd.DataFrame:
        """Return a row for each retained revision, oldest first, with what it changed."""
        return _build_log_table(self._open_directory().revisions)

    def undo(self) -> pd.Series:
        """Restore the data from before the last change. Each further call goes back one more."""
        return self._revert_last_revision(Action.UNDO, Message("store.nothing_to_undo"))

    def redo(self) -> pd.Series:
        """Revert the last `undo`, if the data has not changed in another way since."""
        return self._revert_last_revision(Action.REDO, Message("store.nothing_to_redo"))

    def restore(self, revision: int) -> pd.Series:
        """Restore the data as it was after `revision`, a number in `log`. It can be undone."""
        with self._lock_directory() as directory:
            numbers = [entry["number"] for entry in directory.revisions]
            if revision not in numbers:
                raise InputError(Message("store.unknown_revision", revision=revision))
            later_revisions = directory.revisions[numbers.index(revision) + 1 :]
            if not revert_revisions(directory, later_revisions, Action.RESTORE):
                raise InputError(Message("store.nothing_to_restore", revision=revision))
            return _build_log_table(directory.revisions).iloc[-1]

    def remove(
        self,
        *,
        only: str | None = None,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
    ) -> pd.Series:
        """Remove the readings in a range, or a whole series with its weather and forecasts.

        Args:
            only: The series. By default a range is removed from all of them.
            start: The first day, or the start of the first interval. By default unbounded.
            end: The last day, or the start of the last interval. By default unbounded.
        """
        has_range = start is not None or end is not None
        if only is None and not has_range:
            raise InputError(Message("store.remove_needs_selection"))
        with self._lock_directory() as directory:
            if only is not None and only not in directory.series:
                raise build_unknown_series_error(only, list(directory.series))
            serializer = SeriesSerializer(directory)
            entries: dict[str, ManifestEntry | None] = {}
            for name in directory.series if only is None else [only]:
                stored = serializer.deserialize_series(directory.series[name])
                remainder = _remove_range(stored, start, end)
                if remainder is not stored:
                    entries[name] = serializer.serialize_series(remainder) if remainder else None
            if not commit_revision(directory, entries, Action.REMOVE):
                raise InputError(Message("store.nothing_to_remove"))
            return _build_log_table(directory.revisions).iloc[-1]

    def _revert_last_revision(self, action: Action, empty_message: Message) -> pd.Series:
        with self._lock_directory() as directory:
            if not (stack := find_revertible_revisions(directory.revisions)[action]):
                raise InputError(empty_message)
            revert_revisions(directory, stack[-1:], action)
            return _build_log_table(directory.revisions).iloc[-1]

    def _open_directory(self) -> StoreDirectory:
        directory = StoreDirectory.open(self.path)
        if not directory.manifest_bytes:
            raise InputError(Message("store.no_readings", path=self.path))
        return directory

    @contextmanager
    def _lock_directory(self) -> Iterator[StoreDirectory]:
        self._open_directory()  # Locking would create a missing store.
        with lock_store(self.path) as directory:
            yield directory


def _remove_range(
    series: RawSeries, start: TimeLike | None, end: TimeLike | None
) -> RawSeries | None:
    """Return `series` without the range: itself if that has no reading, and None if it has all."""
    clock = series.clock
    times = clock.get_interval_start(series.first_interval + np.arange(len(series.values)))
    is_removed = np.isfinite(series.values)
    if start is not None:
        is_removed &= times >= _localize_bound(start, Option("start"), clock)
    if end is not None and _is_date(end):
        is_removed &= clock.to_local_days(times) <= parse_day_number(end, Option("end"))
    elif end is not None:
        is_removed &= times <= _localize_bound(end, Option("end"), clock)
    if not is_removed.any():
        return series
    values = np.where(is_removed, np.nan, series.values)
    if not len(indices := np.flatnonzero(np.isfinite(values))):
        return None
    return replace(
        series,
        first_interval=series.first_interval + int(indices[0]),
        values=values[indices[0] : indices[-1] + 1],
    )


def _localize_bound(time: TimeLike, name: Option, clock: TimeGrid) -> int:
    return int(clock.localize_timestamps(pd.DatetimeIndex([parse_timestamp(time, name)]), name)[0])


def _is_date(time: TimeLike) -> bool:
    """Return whether `time` is written without a time of day."""
    return len(str(time).strip()) <= len("2024-01-31")


def _build_log_table(revisions: Sequence[ManifestEntry]) -> pd.DataFrame:
    def join_names(revision: ManifestEntry, names_key: str, count_key: str) -> str:
        names, count = tuple(revision[names_key]), revision[count_key]
        if count == len(names):
            return ", ".join(names)
        return Message("common.truncated_list", items=names, count=count - len(names)).render()

    rows = [
        revision
        | {
            "revision": revision["number"],
            "source": join_names(revision, "sources", "source_count"),
            "series": join_names(revision, "series", "series_count"),
            "settings": ", ".join(revision["settings"]),
        }
        for revision in revisions
    ]
    columns = ["revision", "time", "action", "reverts", "source", "series", "first", "last"]
    table = pd.DataFrame(rows, columns=[*columns, *COUNT_KEYS, "settings"])
    return table.astype({"reverts": "Int64"}).assign(time=pd.to_datetime(table["time"], utc=True))
