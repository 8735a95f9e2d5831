"""Page text in one language, from `locales/LANGUAGE/reports.toml`."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd

from loadahead.data.interval_labels import format_interval_label
from loadahead.interfaces import Interface
from loadahead.messages import Message, Text, list_languages, render_text
from loadahead.options import check_choice


@dataclass(frozen=True)
class Translator:
    """Renders text for a report or the server's page, in the language `code`."""

    code: str
    interface: Interface = Interface.REPORT

    def __call__(self, key: str, /, **parameters: Any) -> str:
        """Render the entry `key` of the reports catalog."""
        return self.translate_message(Message(f"reports.{key}", **parameters))

    def translate_message(self, text: Text) -> str:
        """Render a `Message`, or return a user's text unchanged."""
        return render_text(text, self.interface, self.code)

    def format_date(self, value: date, style: str, label_offset: int = 0) -> str:
        """Format a date or datetime with a `style` from the catalog's `[dates]` table.

        If `value` is the start of an interval, `label_offset` is that of `get_label_offset`.
        """
        timestamp = pd.Timestamp(value)
        return self(
            f"dates.{style}",
            t=timestamp,
            time=format_interval_label(timestamp, label_offset),
            weekday=self("dates.weekdays").split()[value.weekday()],
            month_name=self("dates.months").split()[value.month - 1],
        )

    def format_timestamp(self, value: date, label_offset: int = 0) -> str:
        """Format a datetime numerically, to the minute."""
        return self.format_date(value, "timestamp", label_offset)

    def join_items(self, items: Iterable[Text]) -> str:
        """Join the non-empty `items` with the language's list separator."""
        return self.translate_message(Message("common.list", items=tuple(items)))

    def join_sentences(self, sentences: Iterable[Text]) -> str:
        """Join the non-empty `sentences` into a paragraph."""
        return self.translate_message(Message("common.sentences", sentences=tuple(sentences)))


def get_translator(code: str, interface: Interface = Interface.REPORT) -> Translator:
    """Return the translator for a language code, or raise `InputError` if it has no catalogs."""
    check_choice("lang", code, list_languages())
    return Translator(code, interface)
