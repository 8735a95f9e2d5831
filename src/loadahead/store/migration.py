"""Conversion of an older manifest to the current store format.

It happens in memory when a store is opened, and persists with the next commit. No data file is
rewritten, so an interrupted migration leaves the older store intact.
"""

from typing import Any

# Format 1 key of a series -> format 2 key.
RENAMED_SERIES_KEYS = frozendict(
    zone="timezone", ends="end_labeled", habits="saved_options", weather="covariates"
)
# Format 1 prefix of a key in "habits" -> table role.
TABLE_ROLES = frozendict({"the load table": "load", "the weather table": "weather"})


def migrate_from_format_1(series_entries: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the contents of the format 2 manifest for the "series" of a format 1 manifest."""
    return {"series": list(map(_migrate_series, series_entries)), "revisions": []}


def _migrate_series(entry: dict[str, Any]) -> dict[str, Any]:
    saved_options = []
    for table_key, options in entry["habits"].items():
        label, header_hash = table_key.rsplit(" ", 1)
        saved_options.append({"table": TABLE_ROLES[label], "header": header_hash, **options})
    renamed = {RENAMED_SERIES_KEYS.get(key, key): value for key, value in entry.items()}
    # A fit is valid only for the source code that made it, so none from format 1 can be reused.
    return renamed | {"saved_options": saved_options, "fits": []}
