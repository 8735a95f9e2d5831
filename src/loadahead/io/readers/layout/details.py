"""Extraction of the key and value pairs that a file states above a table's header."""

import re
from collections.abc import Iterator, Sequence
from itertools import batched, takewhile

from loadahead.data import column_names

# The colon of a time of day, or of a URL, does not separate a key from its value.
PAIR_PATTERN = re.compile(
    r"(?s)([^:=\uff1a]*[^\W\d][^:=\uff1a]*?) *(?:=|\uff1a|:(?!\d\d\b|//)|(?<!\d):) *(.*)"
)
NUMBER_PATTERN = re.compile(r"[-+]?\d[\d.,]*")
COMMENT_PREFIX = "#"
# A word for a meter, or for its customer, site or channel. It matches a name in snake case.
IDENTIFIER_PATTERN = re.compile(
    r"(?<![a-z])(meter(ing)?|account|customer|premises?|site|feeder|(sub)?station|channel|nmi|mpan"
    r"|mprn|icp|esi_?id|ean|cups|prm|pdl|pod|obis|zahl(er|punkt)[a-z]*|[a-z]*lokation|compteur"
    r"|contador|name)(?![a-z])|户号|户名|表号|电表|计量点|线路|馈线|台区|地点"
    r"|(nr|nummer|_number|_no|_id|_code)$"
)
# A detail with such a word describes the block, even if it mentions a meter or has a number.
DESCRIPTION_PATTERN = re.compile(
    r"(?i)read|stand|page|seite|sheet|block|report|record|bill|invoice|rechnung|status|week|day"
    "|file|datei|export|request"
)

type Row = Sequence[str]
"""The cells of a row, with "" for blanks."""


def extract_details(rows: Sequence[Row]) -> dict[str, str]:
    """Return the pairs in `rows`: `key,value`, `key: value`, or a row of keys above their values.

    If several rows of values follow the keys, each key has its distinct values, joined by ", ".
    """
    details: dict[str, str] = {}
    index = 0
    while index < len(rows):
        row = rows[index]
        value_rows = _find_value_rows(row, rows[index + 1 :])
        if value_rows:
            for key, *values in zip(row, *value_rows, strict=True):
                details.setdefault(key, ", ".join(dict.fromkeys(filter(None, values))))
        else:
            for key, value in _split_pairs([cell for cell in row if cell]):
                details.setdefault(key, value)
        index += 1 + len(value_rows)
    return {key: value for key, value in details.items() if key and value}


def is_meter_key(key: str) -> bool:
    """Return whether the value of the detail `key` identifies a meter."""
    return column_names.get_column_role(key) == "series" or bool(
        IDENTIFIER_PATTERN.search(column_names.to_snake_case(key))
        and not DESCRIPTION_PATTERN.search(key)
        and not column_names.has_keyword(key, "summary", "start", "end", "quality")
    )


def _find_value_rows(keys: Row, next_rows: Sequence[Row]) -> list[Row]:
    """Return the first `next_rows` that hold values for `keys`, or none if they are not keys."""
    names = [key for key in keys if key]
    if (
        len(names) < 2
        or not next_rows
        or any(re.search(r"^[-+#\d]|[:=\uff1a]", name) for name in names)
    ):
        return []
    if value_rows := list(takewhile(lambda row: NUMBER_PATTERN.fullmatch(row[0]), next_rows)):
        return value_rows
    # Two rows of two cells are two pairs.
    values = [value for value in next_rows[0] if value]
    return [next_rows[0]] if len(values) > 2 and len(names) >= len(values) else []


def _split_pairs(cells: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the pairs in the non-blank `cells` of one row."""
    if cells and cells[0].startswith(COMMENT_PREFIX):
        cells = [cells[0].lstrip(COMMENT_PREFIX + " "), *cells[1:]]
        if (match := PAIR_PATTERN.fullmatch(cells[0])) and match[2]:
            # The field separator has split the comment's text.
            cells = [", ".join(cells)]
    other_cells: list[str] = []
    for cell in cells:
        if (match := PAIR_PATTERN.fullmatch(cell)) and match[2] and len(other_cells) % 2 == 0:
            yield match[1], match[2]
        else:
            other_cells.append(cell)
    for key, *values in batched(other_cells, 2, strict=False):
        yield key.rstrip(" :=\uff1a"), "".join(values)
