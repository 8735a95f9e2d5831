"""Inflation of zip archives and compressed files, within limits on the inflated size."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import PurePath
from typing import IO, Any

from loadahead.errors import InputError
from loadahead.io.readers.formats.delimited import detect_encoding
from loadahead.io.readers.formats.file_types import ARCHIVE_TYPES, SIGNATURE_BYTES, detect_file_type
from loadahead.io.readers.formats.streams import BLOCK_BYTES
from loadahead.messages import Message

OPENERS: frozendict[str, Callable[[BytesIO], Any]] = frozendict(
    gzip=gzip.open, bzip2=bz2.open, xz=lzma.open, zstandard=zstd.open
)
# The limit is a multiple of the archive's size, within these bounds. Meter exports inflate 5 to 30
# times, and about 100 times with long constant columns. One repeated row inflates over 300 times.
MIN_INFLATED_LIMIT, MAX_INFLATED_LIMIT, MAX_INFLATION_RATIO = 20_000_000, 2_000_000_000, 200
# A parser needs memory for each row, cell or JSON container, however short. Each of these
# characters therefore implies a minimum size in bytes. The limit is then at most 50 million rows.
MIN_BYTES_PER_CHARACTER = frozendict({b"\n": 40, b"\r": 40, b",;\t|": 4, b"[{": 50})
SAMPLE_BYTES = 2**16
MAX_MEMBER_COUNT, MAX_DEPTH = 4000, 3
HIDDEN_MEMBER_PATTERN = re.compile(r"(^|/)(__MACOSX/|\.[^./]|~\$|Thumbs\.db$|desktop\.ini$)|/$")
ZIP_UTF8_FLAG, ZIP_ENCRYPTED_FLAG = 0x800, 0x1
INFLATION_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError),
    *(EOFError, OSError, ValueError),
)


@dataclass(frozen=True)
class Member:
    """A file in an archive.

    Attributes:
        path: The path of the archive, followed by the member's path in it if it has one.
        open_stream: Returns a stream of the inflated bytes.
    """

    path: str
    open_stream: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        return PurePath(self.path).suffix.lower()

    def iterate_blocks(self) -> Iterator[bytes]:
        with _translate_errors(self.path), self.open_stream() as stream:
            yield from iter(partial(stream.read, BLOCK_BYTES), b"")

    def read_bytes(self) -> bytes:
        buffer = BytesIO()
        buffer.writelines(self.iterate_blocks())
        return buffer.getvalue()


class ArchiveScanner:
    """Lists the members of the archive at `path`, which has `byte_count` bytes.

    Each member is measured by inflating it a block at a time, so no stated size is trusted and an
    archive that exceeds a limit takes little memory. Nested archives share the limits.
    """

    def __init__(self, path: str, byte_count: int) -> None:
        self.path, self.inflated_bytes, self.member_count = path, 0, 0
        self.limit = min(
            max(MAX_INFLATION_RATIO * byte_count, MIN_INFLATED_LIMIT), MAX_INFLATED_LIMIT
        )

    def list_members(self, data: bytes, path: str, depth: int = 1) -> list[Member]:
        """Return the files in the archive `data` and in any nested ones, ordered by name."""
        members = []
        for member in self._list_entries(data, path, depth):
            if self._measure_member(member) not in ARCHIVE_TYPES:
                members.append(member)
            elif (file_type := detect_file_type(contents := member.read_bytes())) in ARCHIVE_TYPES:
                members += self.list_members(contents, member.path, depth + 1)
            else:
                if file_type == "workbook":  # An xlsx file, whose own members count too.
                    for part in self._list_zip_entries(contents, member.path):
                        self._measure_member(part, is_table=False)
                members.append(member)
        return members

    def _list_entries(self, data: bytes, path: str, depth: int) -> list[Member]:
        if opener := OPENERS.get(detect_file_type(data)):
            entries = [Member(path, lambda: opener(BytesIO(data)))]
        else:
            entries = self._list_zip_entries(data, path)
        self.member_count += len(entries)
        if self.member_count > MAX_MEMBER_COUNT or depth > MAX_DEPTH:
            limits = {"count": MAX_MEMBER_COUNT, "depth": MAX_DEPTH}
            raise InputError(Message("readers.too_many_members", source=self.path, **limits))
        return entries

    @staticmethod
    def _list_zip_entries(data: bytes, path: str) -> list[Member]:
        with _translate_errors(path):
            archive = zipfile.ZipFile(BytesIO(data))
        entries = []
        for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
            if not HIDDEN_MEMBER_PATTERN.search(name := _decode_name(entry)):
                if entry.flag_bits & ZIP_ENCRYPTED_FLAG:
                    raise InputError(Message("readers.encrypted_member", source=f"{path}/{name}"))
                entries.append(Member(f"{path}/{name}", partial(archive.open, entry)))
        return entries

    def _measure_member(self, member: Member, is_table: bool = True) -> str:
        """Add the size of `member` to the total, and return the type that its signature gives."""
        start = b""
        for block in member.iterate_blocks():
            start = start or block[:SIGNATURE_BYTES]
            self.inflated_bytes += _compute_effective_size(block) if is_table else len(block)
            if self.inflated_bytes > self.limit:
                limit = self.limit / 1e6
                raise InputError(
                    Message("readers.archive_too_large", source=self.path, limit=limit)
                )
        return "zip" if start.startswith(b"PK\x03\x04") else detect_file_type(start)


def _compute_effective_size(block: bytes) -> int:
    """Return the length of `block`, or any larger size that the characters of its start imply."""
    sample = block[:SAMPLE_BYTES]
    implied_size = max(
        min_bytes * sum(map(sample.count, characters))
        for characters, min_bytes in MIN_BYTES_PER_CHARACTER.items()
    )
    return max(len(block), implied_size * len(block) // len(sample))


def _decode_name(entry: zipfile.ZipInfo) -> str:
    """Return the path of a member. Windows writes it in the local code page, with no flag."""
    name = entry.filename
    if not (name.isascii() or entry.flag_bits & ZIP_UTF8_FLAG or name != entry.orig_filename):
        raw_name = name.encode("cp437")
        name = raw_name.decode(detect_encoding(raw_name) or "cp437", "replace")
    return name.replace("\\", "/")


@contextmanager
def _translate_errors(source: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError:  # A compression method such as Deflate64.
        raise InputError(Message("readers.unsupported.archive", source=source)) from None
    except INFLATION_ERRORS as error:
        message = Message("readers.damaged_archive", source=source, reason=str(error))
        raise InputError(message) from None
