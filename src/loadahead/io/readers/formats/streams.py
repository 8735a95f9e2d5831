"""Reading the bytes of a file, a pipe or standard input, up to the size limits."""

import os
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from loadahead.errors import InputError
from loadahead.io.readers.formats.delimited import validate_row_count
from loadahead.messages import Message

MAX_FILE_BYTES = 4_000_000_000
BLOCK_BYTES = 2**22
STANDARD_INPUT_PATH = Path("/dev/stdin")


@dataclass(frozen=True)
class BufferedStream(os.PathLike[str]):
    """The path of a pipe or of standard input. It keeps the contents for any later read."""

    path: Path

    def __fspath__(self) -> str:
        return self.path.as_posix()

    @cached_property
    def contents(self) -> bytes:
        is_standard_input = self.path == STANDARD_INPUT_PATH and sys.stdin is not None
        with nullcontext(sys.stdin.buffer) if is_standard_input else self.path.open("rb") as stream:
            return _read_stream(stream, os.fspath(self))


def read_bytes(source: str | os.PathLike[str]) -> bytes:
    """Return the contents of the file or pipe `source`."""
    path, name = Path(source), os.fspath(source)
    try:
        if isinstance(source, BufferedStream):
            return source.contents
        if not path.is_file():
            return BufferedStream(path).contents
        _validate_byte_count(path.stat().st_size, name)
        return path.read_bytes()
    except OSError as error:
        reason = error.strerror or str(error)
        raise InputError(Message("readers.unreadable_file", source=name, reason=reason)) from None


def _read_stream(stream: BinaryIO, source: str) -> bytes:
    """Read `stream` to its end, or until it exceeds the limit on bytes or rows."""
    buffer, line_count = BytesIO(), 0
    while block := stream.read(BLOCK_BYTES):
        buffer.write(block)
        line_count += block.count(b"\n")
        validate_row_count(line_count, source)
        _validate_byte_count(buffer.tell(), source)
    return buffer.getvalue()


def _validate_byte_count(byte_count: int, source: str) -> None:
    if byte_count > MAX_FILE_BYTES:
        limit = MAX_FILE_BYTES / 1e9
        raise InputError(Message("readers.file_too_large", source=source, limit=limit))
