"""The revisions of a store: every change to its data, with what is needed to revert it.

A revision is an entry in the manifest with a summary of the change, and two files:

    entries   JSON: the previous order of the series, and the previous entry of each changed one
              (null if it is new). A table in it has a "delta" in place of its "file": the start and
              stop of its rows in the other file, or null if the table did not change.
    deltas    Parquet: the reverse delta of each changed table.

Only the current version of a table is a file, so a revision's size follows that of the change.
Reverting is itself a revision. Fits and issued forecasts are not data, and are not reverted.
The forecasts of a removed series stay with the revision, and return if the series does.
"""

import json
import time
from collections.abc import Mapping, Sequence
from compression import zstd
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from loadahead.store.change_recorder import (
    ARTIFACT_KEYS,
    MAX_LISTED_NAMES,
    ChangeRecorder,
    get_tables,
    read_optional_rows,
)
from loadahead.store.deltas import (
    Delta,
    apply_delta,
)
from loadahead.store.directory import ManifestEntry, StoreDirectory
from loadahead.store.value_tables import (
    ValueRows,
    read_table,
    write_rows,
)

MAX_REVISION_COUNT = 1000


class Action(StrEnum):
    """The operation that made a revision."""

    INGEST = "ingest"
    REMOVE = "remove"
    UNDO = "undo"
    REDO = "redo"
    RESTORE = "restore"


def commit_revision(
    directory: StoreDirectory,
    entries: Mapping[str, ManifestEntry | None],
    action: Action,
    sources: Sequence[str] = (),
) -> ManifestEntry | None:
    """Replace the data of some series in the locked `directory`, and commit it.

    Args:
        directory: The store.
        entries: By name, a result of `serialize_series`, or None to remove the series.
        action: What the log calls the change.
        sources: The names of the tables that were read.

    Returns:
        The revision, or None if the data is unchanged.
    """
    revision = _apply_entries(directory, entries, action)
    if revision:
        revision["sources"] = list(sources[:MAX_LISTED_NAMES])
        revision["source_count"] = len(sources)
    directory.commit()
    return revision


def find_revertible_revisions(
    revisions: Sequence[ManifestEntry],
) -> dict[Action, list[ManifestEntry]]:
    """Return the stacks of the revisions that `Action.UNDO` and `Action.REDO` would revert."""
    undo_stack: list[ManifestEntry] = []
    redo_stack: list[ManifestEntry] = []
    for revision in revisions:
        if revision["action"] == Action.UNDO:
            del undo_stack[-1:]
            redo_stack.append(revision)
        else:
            del redo_stack[-1 if revision["action"] == Action.REDO else 0 :]
            undo_stack.append(revision)
    return {Action.UNDO: undo_stack, Action.REDO: redo_stack}


def revert_revisions(
    directory: StoreDirectory, revisions: Sequence[ManifestEntry], action: Action
) -> ManifestEntry | None:
    """Restore the data from before `revisions`, and commit it as a new revision.

    Args:
        directory: The locked store.
        revisions: The top of the stack for `action` in `find_revertible_revisions`; or, for
            `Action.RESTORE`, all revisions from some number on.
        action: What the log calls the change.

    Returns:
        The new revision, or None if the data is unchanged.
    """
    series = directory.series
    for revision in reversed(revisions):
        series = _rebuild_previous_series(directory, revision, series)
    entries = {name: series.get(name) for name in directory.series | series}
    if new_revision := _apply_entries(directory, entries, action):
        new_revision["reverts"] = revisions[0]["number"]
        directory.series = {name: directory.series[name] for name in series}
        directory.commit()
    return new_revision


def _rebuild_previous_series(
    directory: StoreDirectory, revision: ManifestEntry, series: dict[str, ManifestEntry]
) -> dict[str, ManifestEntry]:
    """Given the entries of the `series` after `revision`, write the files of those before it."""
    previous = json.loads(zstd.decompress(directory.read_file(revision["entries"])))
    delta_table = read_table(directory, revision["deltas"])
    *delta_columns, is_inserted = (column.to_numpy() for column in delta_table.columns)
    restored_files: dict[tuple[int, int], ManifestEntry] = {}
    for name, entry in previous["series"].items():
        current_tables = get_tables(series.get(name))
        for key, table in get_tables(entry).items():
            if (bounds := table.pop("delta")) is None:
                table["file"] = current_tables[key]["file"]
                continue
            if (bounds := tuple(bounds)) not in restored_files:
                rows = slice(*bounds)
                delta = Delta(ValueRows(*delta_columns).select_rows(rows), is_inserted[rows])
                restored_files[bounds] = write_rows(
                    directory,
                    apply_delta(read_optional_rows(directory, current_tables.get(key)), delta),
                    is_load=key is None,
                    has_timezone=entry["timezone"] is not None,
                )
            table.update(restored_files[bounds])
    return {name: previous["series"].get(name) or series[name] for name in previous["order"]}


def _apply_entries(
    directory: StoreDirectory, entries: Mapping[str, ManifestEntry | None], action: Action
) -> ManifestEntry | None:
    """Put `entries` in the manifest with a new revision if they change data, without committing."""
    recorder, order, removed_archives = ChangeRecorder(directory), list(directory.series), []
    for name, entry in entries.items():
        stored = directory.series.get(name)
        recorder.record_series(name, stored, entry)
        if entry is None:
            removed = directory.series.pop(name)
            if forecasts := removed["forecasts"]:
                removed_archives.append({"key": _get_archive_key(removed), "forecasts": forecasts})
        elif stored is None:
            forecasts = _find_removed_forecasts(directory, entry)
            directory.series[name] = entry | {"fits": [], "forecasts": forecasts}
        else:
            directory.series[name] = entry | {key: stored[key] for key in ARTIFACT_KEYS}
    if not recorder.previous_entries:
        return None
    previous = {"order": order, "series": recorder.previous_entries}
    revision = {
        "number": directory.revisions[-1]["number"] + 1 if directory.revisions else 1,
        "time": datetime.fromtimestamp(int(time.time()), UTC).isoformat(),
        "action": action.value,
        "reverts": None,
        "sources": [],
        "source_count": 0,
        **recorder.summarize_changes(),
        "entries": directory.write_file(zstd.compress(json.dumps(previous).encode()), ".json.zst"),
        "deltas": recorder.write_deltas(),
        "removed_archives": removed_archives,
    }
    directory.revisions = [*directory.revisions, revision][-MAX_REVISION_COUNT:]
    return revision


def _get_archive_key(entry: ManifestEntry) -> list[Any]:
    """Return what a series must share with a removed one to take over its issued forecasts."""
    return [entry["name"], entry["step"], entry["phase"], entry["timezone"] is None, entry["unit"]]


def _find_removed_forecasts(directory: StoreDirectory, entry: ManifestEntry) -> ManifestEntry:
    """Return the "forecasts" that the series of `entry` had when it was last removed, if any."""
    for revision in reversed(directory.revisions):
        for archive in revision["removed_archives"]:
            if archive["key"] == _get_archive_key(entry):
                return archive["forecasts"]
    return {}
