"""The alerts at the top of a forecast report: degraded rows and stale data."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from loadahead.data.history import History
from loadahead.data.time_grid import to_seconds
from loadahead.forecasting.diagnostics import is_stale_warning
from loadahead.forecasting.schedule import find_readings_end
from loadahead.messages import Message
from loadahead.reports.formatting import format_time_span
from loadahead.reports.translation import Translator

MAX_LISTED_REASONS = 4


def translate_degradation_reason(
    text: str, degradation_reasons: Mapping[str, Message], translator: Translator
) -> str:
    """Translate the `text` of a `degraded` cell, unless `degradation_reasons` lacks its message."""
    return translator.translate_message(degradation_reasons.get(text, text))


def build_degradation_alerts(
    table: pd.DataFrame, degradation_reasons: Mapping[str, Message], translator: Translator
) -> list[str]:
    """Return a heading and each reason with its time span, or nothing if no row is degraded."""
    degraded_rows = table[table["degraded"] != ""]
    alerts = [
        translator(
            "forecast.degradation_reason",
            reason=translate_degradation_reason(str(text), degradation_reasons, translator),
            span=format_time_span(rows, translator, days_only=False),
        )
        for text, rows in degraded_rows.groupby("degraded", sort=False)
    ]
    return [translator("forecast.degraded"), *alerts[:MAX_LISTED_REASONS]] if alerts else []


def build_stale_alerts(
    messages: Sequence[Message],
    table: pd.DataFrame,
    histories: Iterable[History],
    translator: Translator,
) -> list[str]:
    """Return the first stale-data warning in `messages`, if any, as an alert.

    There is no alert if one of `histories` has readings after the issue time of `table`, because
    the user then chose a past issue time deliberately.
    """
    warning = next(filter(is_stale_warning, messages), None)
    if warning is None:
        return []
    issue_seconds = to_seconds(table["issued_at"].iloc[:1])[0]
    if any(find_readings_end(history) > issue_seconds for history in histories):
        return []
    return [translator.translate_message(warning)]
