"""A study's tables, formatted for a terminal."""

import pandas as pd
from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from loadahead.analysis.titled_data import SD_SUFFIX
from loadahead.reports.formatting import format_column, format_standard_deviations
from loadahead.studies.study_result import StudyResult


def build_study_summary(study: StudyResult, ascii_only: bool) -> Group:
    """Lay out the title, the protocol and the tables. `ascii_only` writes "+-" for "±"."""
    renderables: list[Text | Table] = [Text(f"\n{study.title}", "bold"), Text(study.protocol)]
    for table in study.tables.values():
        renderables += [
            Text(f"\n{table.title}", "bold"),
            build_data_table(table.data, "+-" if ascii_only else "±"),
        ]
    return Group(*renderables)


def build_data_table(data: pd.DataFrame, plus_minus: str = "+-") -> Table:
    """Format `data`, with each standard deviation after `plus_minus` in the cell of its mean."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    columns = []
    for name in (name for name in data.columns if not name.endswith(SD_SUFFIX)):
        suffixes = format_standard_deviations(data, name, plus_minus)
        suffix_width = max(map(len, suffixes), default=0)
        cells = [
            value + suffix.ljust(suffix_width)
            for value, suffix in zip(format_column(data[name]), suffixes, strict=True)
        ]
        column_width = None
        if pd.api.types.is_numeric_dtype(data[name]):
            # Rich's right alignment would strip the padding of a cell with no standard deviation.
            column_width = max(map(len, [*cells, *name.split()]))
            cells = [cell.rjust(column_width) for cell in cells]
        table.add_column(name, overflow="fold", max_width=column_width)
        columns.append(cells)
    for row in zip(*columns, strict=True):
        table.add_row(*map(Text, row))
    return table
