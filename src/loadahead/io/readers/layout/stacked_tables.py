"""Splitting of a grid of cells into the tables that it holds, one below the other.

Blocks with the same header, meter and unit form one table.
"""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from loadahead.arrays import Ints
from loadahead.data import column_names
from loadahead.data.units import find_title_unit
from loadahead.errors import InputError
from loadahead.io.readers.cells import CellGrid
from loadahead.io.readers.formats.delimited import SAMPLE_ROW_COUNT
from loadahead.io.readers.layout.blocks import Block, GridRows
from loadahead.io.readers.layout.caption_dates import add_caption_dates
from loadahead.io.readers.layout.details import Row, extract_details, is_meter_key
from loadahead.io.readers.layout.header import HeaderSample, build_table, find_date_row
from loadahead.io.readers.numbers import is_number_like
from loadahead.io.readers.tables import SourceTable
from loadahead.io.readers.timestamps.column_detection import has_dates
from loadahead.io.readers.timestamps.dates import SEPARATED_DATE
from loadahead.messages import Message, describe_items

MAX_TABLE_COUNT = 5000
# The header must lie within a `HeaderSample`.
MAX_PREAMBLE_LENGTH = SAMPLE_ROW_COUNT // 2
# The column that is added to tell apart the meters that the preambles name.
SERIES_COLUMN = "series"
# The key, among a block's details, of the lines that are not pairs.
CAPTION_KEY = ""


def build_tables(grid: CellGrid, decimal_mark: str | None) -> list[SourceTable]:
    """Return the tables of `grid`. `decimal_mark` is the user's choice, or None to detect it.

    Blocks without a series of dated numbers are summaries, or details of the tables below them.
    """
    cells = grid.cells.dropna(how="all")
    if cells.empty:
        return [SourceTable(grid.source, cells, sheet_name=grid.sheet_name)]
    grid, sample = replace(grid, cells=cells), HeaderSample(cells)
    # A small table in which only the first row lacks a date has one block.
    is_date_column = sample.is_date[1:].all(axis=0)
    is_plain = (
        len(cells) == len(sample.is_date) > 2
        and is_date_column.any()
        and sample.is_number[1:].any(axis=1).all()
    )
    if is_plain or find_date_row(cells, sample) is not None:
        return [build_table(grid, decimal_mark, sample)]
    if (dated_grid := add_caption_dates(grid, sample)) is not grid:
        grid, sample = dated_grid, HeaderSample(dated_grid.cells)
    rows = GridRows(grid.cells, sample)
    if len(blocks := rows.find_blocks()) == 1:
        return [build_table(grid, decimal_mark, sample, len(blocks[0].preamble))]

    blocks_by_header = defaultdict(list)
    quantity = ""
    for block in blocks:
        if block.preamble:
            caption = " ".join(filter(None, rows.get_row(block.preamble[-1])))
            quantity = caption if column_names.get_weather_kind(caption) else ""
        blocks_by_header[quantity, *map(rows.get_row, block.header)].append(block)
    _validate_table_count(len(blocks_by_header), grid)
    for min_row_count in (2, 1):
        tables = [
            (group, replace(table, weather_caption=str(quantity)))
            for (quantity, *_), same_header in blocks_by_header.items()
            if sum(map(rows.count_data_rows, same_header)) >= min_row_count
            for group, table in _build_same_header_tables(grid, rows, same_header, decimal_mark)
        ]
        if tables:
            return _attach_context(rows, blocks, tables)
    return [build_table(grid, decimal_mark, sample)]


def _validate_table_count(count: int, grid: CellGrid) -> None:
    if count > MAX_TABLE_COUNT:
        raise InputError(Message("tables.too_many", source=grid.source, limit=MAX_TABLE_COUNT))


def _build_same_header_tables(
    grid: CellGrid, rows: GridRows, blocks: list[Block], decimal_mark: str | None
) -> list[tuple[list[Block], SourceTable]]:
    """Join `blocks` into a table for each meter and unit, or into none if they have no readings."""
    groups: dict[tuple[str, str | None], list[Block]] = defaultdict(list)
    unit = None
    for block, name in zip(blocks, _name_blocks(rows, blocks), strict=True):
        unit = find_title_unit(" ".join(map(" ".join, map(rows.get_row, block.preamble)))) or unit
        groups[name, unit].append(block)
    _validate_table_count(len(groups), grid)
    tables = []
    for (name, _), group in groups.items():
        preamble = group[0].preamble[-MAX_PREAMBLE_LENGTH:]
        ranges = [preamble, group[0].header, *(block.body for block in group)]
        indices: Ints = np.concatenate([np.arange(part.start, part.stop) for part in ranges])
        table = build_table(
            replace(grid, cells=grid.cells.iloc[indices]), decimal_mark, None, len(preamble)
        )
        if name and SERIES_COLUMN not in table.columns:
            table = replace(table, cells=table.cells.assign(**{SERIES_COLUMN: name}))
        tables.append((group, table))
    has_readings = any(
        has_dates(table)
        and any(is_number_like(table.get_sample(name)).any() for name in table.columns)
        for _, table in tables
    )
    return tables if has_readings else []


def _name_blocks(rows: GridRows, blocks: list[Block]) -> list[str]:
    """Return the series name that each block's preamble gives, or "" if they are one series.

    A detail holds until it is stated again. One that differs is a name if it mentions a meter or
    a forecast, or if the blocks cover the same dates.
    """
    stated: dict[str, str] = {}
    records = []
    for block in blocks:
        preamble = list(map(rows.get_row, [*block.preamble, *block.meter_rows]))
        stated = stated | extract_details(preamble)
        if captions := [row for row in preamble if not extract_details([row])]:
            stated[CAPTION_KEY] = " ".join(filter(None, captions[-1]))
        records.append(stated)
    # A period or a page number is not a name.
    pattern = rf"(?i)(?:{SEPARATED_DATE})(?:[ T]\d\d?:[\d:]+)?|\bpage \d+"
    details = pd.DataFrame(records, dtype="str").fillna("")
    details = details.map(lambda value: re.sub(pattern, "", value).strip(" ,-"))
    details = details.loc[:, details.mask(details == "").nunique() > 1]
    has_named_captions = any(
        is_meter_key(caption) or column_names.has_keyword(caption, "forecast", "plan")
        for caption in set(details.get(CAPTION_KEY, ()))
    )
    keys = [key for key in details.columns if is_meter_key(key) or (has_named_captions and not key)]
    if not keys and rows.has_date_column and len(details.columns):
        periods = {(len(block.body), rows.anchor.iloc[block.body.start]) for block in blocks}
        keys = list(details.columns[:1]) if len(periods) < len(blocks) else []
    return [" ".join(values).strip() for values in details[keys].to_numpy(object)]


def _attach_context(
    rows: GridRows, blocks: list[Block], tables: list[tuple[list[Block], SourceTable]]
) -> list[SourceTable]:
    """Give each table the text at the top of the grid, and say which blocks it joins and skips."""
    first_block, row_numbers = tables[0][0][0], rows.cells.index
    top_rows: list[Row] = list(map(rows.get_row, range(first_block.header.start)))
    title, details = " ".join(map(" ".join, top_rows)), extract_details(top_rows)
    used_blocks = {block for group, _ in tables for block in group}
    skipped_numbers = [
        int(row_numbers[block.header.start])
        for block in blocks
        if block not in used_blocks and block.body.start > first_block.body.start
    ]
    results = []
    for group, table in tables:
        table = replace(table, title=f"{table.title} {title}", details={**details, **table.details})
        if len(tables) > 1:
            number = int(row_numbers[min(group[0].meter_rows or group[0].header or group[0].body)])
            source = Message("tables.source", source=table.source, number=number)
            table = replace(table, source=source, header_number=number)
        if len({block.header for block in group}) > 1:
            table = table.add_detected_format(Message("tables.format.joined"))
        if skipped_numbers:
            numbers = describe_items(skipped_numbers, 3)
            table = table.add_detected_format(Message("tables.format.summaries", numbers=numbers))
        results.append(table)
    return results
