"""Atomic file writes, and checks that an output path is valid and overwrites no input."""

import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from loadahead.errors import InputError, OutputRedirectedError
from loadahead.io.writers.formats import WRITERS_BY_SUFFIX, OutputTable
from loadahead.messages import Message

TEMPORARY_FILE_PATTERN = ".loadahead-*.tmp"
# Reserved device names, and reserved characters such as the colon in a time of day.
INVALID_WINDOWS_NAME = re.compile(r'(?i)^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)|[<>:"|?*]')
# Retry delays in seconds. A reader or a virus scanner releases a file in this time; Excel does not.
RETRY_DELAYS_SECONDS = (0.01, 0.05, 0.2, 0.5, 1)


def check_destination(path: Path, inputs: Iterable[Path], suffixes: Collection[str] = ()) -> None:
    """Validate an output file's `path`, so that a command can fail before doing any work.

    Args:
        path: The file to write.
        inputs: The input files, which `path` must not overwrite, even through a link.
        suffixes: The allowed lowercase suffixes. The default is those of the table formats.
    """
    suffixes = tuple(suffixes or WRITERS_BY_SUFFIX)
    if path.suffix.lower() not in suffixes:
        raise InputError(Message("writers.path.unsupported_suffix", path=path, suffixes=suffixes))
    _check_name_and_parent(path)
    if path.is_dir():
        raise InputError(Message("writers.path.is_directory", path=path))
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(Message("writers.path.is_input", path=path))


def check_output_directory(directory: Path, inputs: Iterable[Path]) -> None:
    """Validate an output `directory`. It need not exist, and must not contain any of `inputs`."""
    _check_name_and_parent(directory)
    if directory.exists() and not directory.is_dir():
        raise InputError(Message("writers.path.is_file", path=directory))
    if any(source.resolve().parent == directory.resolve() for source in inputs):
        raise InputError(Message("writers.path.contains_input", path=directory))


def check_outside_store(path: Path, store: Path | None) -> None:
    """Raise `InputError` if `path` is inside the directory `store`."""
    if store and path.resolve().is_relative_to(store.resolve()):
        raise InputError(Message("writers.path.inside_store", path=path))


def _check_name_and_parent(path: Path) -> None:
    if sys.platform == "win32" and INVALID_WINDOWS_NAME.search(path.name):
        raise InputError(Message("writers.path.invalid_on_windows", path=path))
    if not path.parent.is_dir():
        raise InputError(Message("writers.path.missing_parent", path=path, parent=path.parent))


def find_unused_path(path: Path) -> Path:
    """Return the first of `name.csv`, `name-2.csv`, `name-3.csv`, ... that does not exist."""
    candidate, number = path, 1
    while os.path.lexists(candidate):
        number += 1
        candidate = path.with_stem(f"{path.stem}-{number}")
    return candidate


def write_table(table: OutputTable, path: Path) -> None:
    """Write `table` atomically, in the format that the suffix of `path` selects."""
    write_atomically(path, partial(WRITERS_BY_SUFFIX[path.suffix.lower()], table))


def write_atomically(
    path: Path, write_content: Callable[[BinaryIO], object], *, redirect_if_locked: bool = True
) -> None:
    """Write a temporary file and rename it to `path`, so that `path` is never partly written.

    Args:
        path: The file to create or replace.
        write_content: Writes the content to a binary stream.
        redirect_if_locked: Whether to save the content under an unused name if `path` is locked.

    Raises:
        OutputRedirectedError: The content was saved under another name.
        InputError: The content was not saved.
    """
    target = path.resolve()
    temporary_path = target.with_name(TEMPORARY_FILE_PATTERN.replace("*", secrets.token_hex(6)))
    try:
        with temporary_path.open("xb") as stream:
            # On Windows the mode is only a read-only flag, which would prevent the cleanup below.
            if target.exists() and sys.platform != "win32":
                shutil.copymode(target, temporary_path)
            write_content(stream)
            stream.flush()
            os.fsync(stream.fileno())
        try:
            retry_on_permission_error(lambda: temporary_path.replace(target))
        except PermissionError:
            if not (redirect_if_locked and target.exists()):
                raise
            fallback_path = temporary_path.replace(find_unused_path(target))
            raise OutputRedirectedError(path, fallback_path) from None
    except OSError as error:
        reason = error.strerror or str(error)
        raise InputError(Message("writers.write_failed", path=path, reason=reason)) from None
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def retry_on_permission_error[T](operation: Callable[[], T]) -> T:
    """Call `operation`. On `PermissionError`, retry after each of `RETRY_DELAYS_SECONDS`.

    Windows cannot replace a file that is open, or open a file that is being replaced.
    """
    for delay_seconds in RETRY_DELAYS_SECONDS:
        with suppress(PermissionError):
            return operation()
        time.sleep(delay_seconds)
    return operation()
