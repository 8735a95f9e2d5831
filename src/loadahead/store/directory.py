"""The files of a store, with atomic commits.

The manifest, `store.json`, refers to all data files. Each data file is immutable and named for the
hash of its contents, so replacing the manifest is the only operation that changes the store.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

lazy import filelock

from loadahead.data.durations import describe_duration
from loadahead.errors import InputError
from loadahead.io.writers.atomic_write import (
    TEMPORARY_FILE_PATTERN,
    retry_on_permission_error,
    write_atomically,
)
from loadahead.messages import Message
from loadahead.store.migration import migrate_from_format_1

type ManifestEntry = dict[str, Any]
"""A JSON object in the manifest. At any depth, the key "file" refers to a data file."""

FORMAT_VERSION = 2
MANIFEST_NAME = "store.json"
LOCK_NAME = "store.lock"
DATA_DIRECTORY_NAME = "files"
# Far longer than a run for one series. A large fleet can exceed it, and the error then says so.
LOCK_TIMEOUT_SECONDS = 600
# A directory with only these counts as empty. File systems and file managers create most of them.
IGNORED_NAMES = frozenset(
    {"lost+found", ".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", LOCK_NAME}
)


class CorruptStoreError(InputError):
    """A file of a store is missing or unreadable, or does not match its checksum."""


@dataclass(eq=False)
class StoreDirectory:
    """A store's manifest in memory, with access to its data files.

    Attributes:
        path: The store's directory.
        series: The manifest entry of each series, by name. `commit` persists changes to it.
        revisions: The entry of each retained revision, oldest first.
        manifest_bytes: The manifest as last read or written. It is empty for a new store.
    """

    path: Path
    series: dict[str, ManifestEntry] = field(default_factory=dict)
    revisions: list[ManifestEntry] = field(default_factory=list)
    manifest_bytes: bytes = b""
    _verified_files: set[str] = field(default_factory=set, init=False)

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the manifest at `path`. A missing or empty directory gives an empty store.

        Raises:
            CorruptStoreError: The manifest is invalid.
            InputError: `path` is not a store, or has a newer format.
        """
        if not (path / MANIFEST_NAME).is_file():
            _require_empty_directory(path)
            return cls(path)
        manifest_bytes = _read_bytes(path, MANIFEST_NAME)
        try:
            contents = json.loads(manifest_bytes)
            version, checksum = contents.pop("format"), contents.pop("checksum", None)
            is_newer = version > FORMAT_VERSION
            is_valid = checksum == _compute_checksum(
                contents["series"] if version == 1 else contents
            )
        except ValueError, KeyError, TypeError, AttributeError:
            is_newer = is_valid = False
        if is_newer:
            raise InputError(Message("store.newer_format", path=path, version=version))
        if not is_valid:
            cause = Message("store.corruption.checksum_mismatch", file=MANIFEST_NAME)
            raise _build_corruption_error(path, cause)
        if version == 1:
            contents = migrate_from_format_1(contents["series"])
        series = {entry["name"]: entry for entry in contents["series"]}
        return cls(path, series, contents["revisions"], manifest_bytes)

    def read_file(self, entry: ManifestEntry) -> bytes:
        """Read the data file `entry["file"]`, raising `CorruptStoreError` if its hash differs."""
        relative_path = f"{DATA_DIRECTORY_NAME}/{Path(entry['file']).name}"
        data = _read_bytes(self.path, relative_path)
        if not entry["file"].startswith(hash_bytes(data)):
            cause = Message("store.corruption.checksum_mismatch", file=relative_path)
            raise _build_corruption_error(self.path, cause)
        self._verified_files.add(entry["file"])
        return data

    def verify_files(self) -> None:
        """Check the hash of each file of a series that has not been read, as `read_file` does."""
        for name in set(_iterate_file_names(self.series.values())) - self._verified_files:
            self.read_file({"file": name})

    def write_file(self, data: bytes, suffix: str) -> ManifestEntry:
        """Write a data file with the extension `suffix`, and return the entry that refers to it.

        The file is not part of the store until a committed manifest contains that entry.
        """
        file_path = self.path / DATA_DIRECTORY_NAME / (hash_bytes(data) + suffix)
        if not file_path.exists():
            write_atomically(file_path, lambda stream: stream.write(data), redirect_if_locked=False)
        return {"file": file_path.name}

    def commit(self) -> None:
        """Replace the manifest atomically if it has changed. It requires `lock_store`."""
        contents = {"series": list(self.series.values()), "revisions": self.revisions}
        manifest = {"format": FORMAT_VERSION, "checksum": _compute_checksum(contents), **contents}
        data = json.dumps(manifest, indent=1).encode()
        if data == self.manifest_bytes:
            return
        _sync_directory(self.path / DATA_DIRECTORY_NAME)
        write_atomically(
            self.path / MANIFEST_NAME, lambda stream: stream.write(data), redirect_if_locked=False
        )
        _sync_directory(self.path)
        self.manifest_bytes = data


@contextmanager
def lock_store(path: Path) -> Iterator[StoreDirectory]:
    """Open the store at `path` with the write lock, creating it if necessary.

    Changes persist only if the caller commits them. Unreferenced files are deleted on exit.
    """
    # Validate first, so that no lock file is created in a directory that is not a store.
    StoreDirectory.open(path)
    try:
        path.mkdir(exist_ok=True)
        lock = filelock.FileLock(path / LOCK_NAME).acquire(LOCK_TIMEOUT_SECONDS)
    except filelock.Timeout:
        timeout = describe_duration(LOCK_TIMEOUT_SECONDS)
        raise InputError(Message("store.lock_timeout", path=path, timeout=timeout)) from None
    except OSError as error:
        raise _build_write_error(path, error) from None
    with lock:
        directory = StoreDirectory.open(path)
        _require_referenced_files(directory)
        if not directory.manifest_bytes:
            # An empty manifest identifies the directory as a store even if the next step fails.
            directory.commit()
        try:
            (path / DATA_DIRECTORY_NAME).mkdir(exist_ok=True)
        except OSError as error:
            raise _build_write_error(path, error) from None
        try:
            yield directory
        finally:
            _delete_unreferenced_files(path)


def read_snapshot[T](path: Path, read: Callable[[StoreDirectory], T]) -> T:
    """Return `read(directory)` for the store at `path`, which must contain a series.

    It takes no lock, so it does not wait for a writer. If a concurrent commit deletes a file that
    `read` needs, `read` is called again with the new manifest.
    """
    while True:
        directory = StoreDirectory.open(path)
        if not directory.series:
            raise InputError(Message("store.no_readings", path=path))
        try:
            return read(directory)
        except CorruptStoreError:
            if StoreDirectory.open(path).manifest_bytes == directory.manifest_bytes:
                raise


def hash_bytes(data: bytes) -> str:
    """Return the first 32 hexadecimal digits of the SHA-256 hash of `data`."""
    return sha256(data).hexdigest()[:32]


def _compute_checksum(contents: object) -> str:
    return hash_bytes(json.dumps(contents, sort_keys=True).encode())


def _iterate_file_names(node: Any) -> Iterator[str]:
    """Yield the value of every "file" key in `node`, a JSON object or an iterable of values."""
    if isinstance(node, dict) and "file" in node:
        yield node["file"]
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict | list):
            yield from _iterate_file_names(child)


def _require_empty_directory(path: Path) -> None:
    """Raise `InputError` unless a new store can be created at `path`."""
    if path.exists() and not path.is_dir():
        raise InputError(Message("store.not_a_directory", path=path))
    has_other_files = any(
        child.name not in IGNORED_NAMES and not child.match(TEMPORARY_FILE_PATTERN)
        for child in path.glob("*")
    )
    # Check for the manifest after the listing, because another run may be creating the store.
    if has_other_files and not (path / MANIFEST_NAME).is_file():
        raise InputError(Message("store.not_a_store", path=path, manifest=MANIFEST_NAME))


def _require_referenced_files(directory: StoreDirectory) -> None:
    """Raise `CorruptStoreError` if a data file that the manifest refers to does not exist.

    If an outdated manifest has been restored, the unreferenced files contain the current data, and
    `_delete_unreferenced_files` must not run.
    """
    existing_names = {path.name for path in directory.path.glob(f"{DATA_DIRECTORY_NAME}/*")}
    entries = [*directory.series.values(), *directory.revisions]
    if missing_names := set(_iterate_file_names(entries)) - existing_names:
        relative_path = f"{DATA_DIRECTORY_NAME}/{min(missing_names)}"
        cause = Message("store.corruption.missing_file", file=relative_path)
        raise _build_corruption_error(directory.path, cause)


def _delete_unreferenced_files(store_path: Path) -> None:
    """Delete the files of earlier commits and failed runs, according to the manifest on disk."""
    manifest = json.loads(_read_bytes(store_path, MANIFEST_NAME))
    referenced_names = set(_iterate_file_names(manifest))
    data_paths = (store_path / DATA_DIRECTORY_NAME).iterdir()
    unreferenced_paths = [path for path in data_paths if path.name not in referenced_names]
    for path in [*unreferenced_paths, *store_path.glob(TEMPORARY_FILE_PATTERN)]:
        with suppress(OSError):  # Windows cannot delete a file that a reader has open.
            path.unlink()


def _read_bytes(store_path: Path, relative_path: str) -> bytes:
    try:
        return retry_on_permission_error((store_path / relative_path).read_bytes)
    except OSError as error:
        cause = Message(
            "store.corruption.unreadable_file", file=relative_path, reason=error.strerror
        )
        raise _build_corruption_error(store_path, cause) from None


def _sync_directory(path: Path) -> None:
    """Make the directory's new entries survive a power failure. Windows does not support this."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _build_corruption_error(store_path: Path, cause: Message) -> CorruptStoreError:
    return CorruptStoreError(Message("store.corrupt", path=store_path, cause=cause))


def _build_write_error(store_path: Path, error: OSError) -> InputError:
    reason = error.strerror or str(error)
    return InputError(Message("store.not_writable", path=store_path, reason=reason))
