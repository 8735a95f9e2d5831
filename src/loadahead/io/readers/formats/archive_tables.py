"""Selection of the members of an archive that hold its data."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

import pandas as pd

from loadahead.errors import InputError
from loadahead.io.readers.formats.archives import ArchiveScanner, Member
from loadahead.io.readers.formats.size_limits import validate_memory_size
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.column_detection import find_date_columns, has_dates
from loadahead.io.readers.timestamps.datetimes import parse_datetimes
from loadahead.messages import Message, describe_items
from loadahead.options import ReadOptions

# The names of members that describe the data. They may have dates of their own.
DOCUMENTATION_NAME_PATTERN = re.compile(
    r"(?i)read.?me|lisez.?moi|lies.?mich|l[eé][ae]me|m[eé]ta.?d[ao]|licen[cs]e|manifest|changelog"
    r"|说明|説明"
)
TABLE_SUFFIXES = (".csv", ".tsv", ".xls", ".xlsx", ".parquet")
# A table with fewer cells, and with other columns than the largest, describes the export.
MIN_CELL_COUNT = 24

type FileOpener = Callable[[bytes, str, ReadOptions], list[SourceTable]]


def open_archive(
    data: bytes, path: str, options: ReadOptions, open_file: FileOpener
) -> list[SourceTable]:
    """Return the tables of the archive `data`, each with its member's name as its sheet name.

    `options.sheet` selects members, or else the sheets of each. A member that `open_file` rejects
    is skipped, unless it has one of `TABLE_SUFFIXES` or the suffix of a member with data.
    """
    if not (all_members := ArchiveScanner(path, len(data)).list_members(data, path)):
        raise InputError(Message("readers.empty_archive", source=path))
    members = [member for member in all_members if _is_requested(member, options.sheet)]
    if members:
        all_members, options = members, replace(options, sheet=())
    members = [member for member in all_members if not _is_documentation(member)] or all_members

    members_by_table: dict[SourceTable, Member] = {}
    errors_by_suffix: dict[str, InputError] = {}
    memory_bytes = 0
    for member in members:
        try:
            for table in open_file(member.read_bytes(), member.path, options):
                members_by_table[table] = member
                memory_bytes += int(table.cells.memory_usage().sum())
        except InputError as error:
            if member.suffix in TABLE_SUFFIXES:
                raise
            errors_by_suffix.setdefault(member.suffix, error)
        validate_memory_size(memory_bytes, len(data), path)

    tables = _select_data_tables(list(members_by_table))
    for suffix, member_error in errors_by_suffix.items():
        if not tables or any(members_by_table[table].suffix == suffix for table in tables):
            raise member_error
    tables = tables or [max(members_by_table, key=lambda table: table.cells.size)]
    used_members = Counter(members_by_table[table] for table in tables)
    for index, table in enumerate(tables):
        member = members_by_table[table]
        # Each workbook of an archive may call its only sheet "Sheet1".
        if not table.sheet_name or (len(used_members) > 1 and used_members[member] == 1):
            tables[index] = replace(table, sheet_name=PurePath(member.path).stem)
    if skipped := [
        PurePath(member.path).name for member in all_members if member not in used_members
    ]:
        message = Message("readers.format.skipped_members", names=describe_items(skipped, 4))
        tables = [table.add_detected_format(message) for table in tables]
    return _share_date_order(tables)


def _share_date_order(tables: list[SourceTable]) -> list[SourceTable]:
    """Infer `dayfirst` from the dates of all `tables`, since a file of one day may not show it."""
    first, *others = tables
    if not others or any(table.columns != first.columns for table in others):
        return tables
    with suppress(InputError):
        if len(columns := find_date_columns(first)) == 1:
            cells = pd.concat([table.get_sample(columns[0]) for table in tables]).to_frame(*columns)
            dayfirst = parse_datetimes(replace(first, cells=cells), columns, None).dayfirst
            return [replace(table, dayfirst=dayfirst) for table in tables]
    return tables


def _select_data_tables(tables: list[SourceTable]) -> list[SourceTable]:
    """Return the largest table with dates, those with its columns, and other large dated ones."""
    if not (dated_tables := set(filter(has_dates, tables))):
        return []
    largest = max((t for t in tables if t in dated_tables), key=lambda table: table.cells.size)
    return [
        table
        for table in tables
        if (table.columns == largest.columns and len(table.cells))
        or (table in dated_tables and table.cells.size >= MIN_CELL_COUNT)
    ]


def _is_requested(member: Member, patterns: tuple[str, ...]) -> bool:
    """Return whether one of the glob `patterns` matches the name of `member`, or its stem."""
    path = PurePath(member.path)
    return any(
        pattern in (path.name, path.stem) or (pattern and path.match(pattern))
        for pattern in patterns
    )


def _is_documentation(member: Member) -> bool:
    return bool(DOCUMENTATION_NAME_PATTERN.search(PurePath(member.path).name))
