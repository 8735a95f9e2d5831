"""Tables and figures as data with translatable titles.

Column names and row labels in `data` are English, and are part of the public output. A report
translates a fixed label by its entry in the `[label]` table of the studies catalog, and a label
with parameters by `TitledFigure.label_messages`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

import pandas as pd

from loadahead.messages import Message, Text, render_text

# The column `NAME + SD_SUFFIX` holds the standard deviation over seeds of the column `NAME`.
SD_SUFFIX = " sd"

type FigureKind = Literal["lines", "heat map", "points"]


@dataclass(frozen=True, eq=False)
class TitledTable:
    """A table with a translatable title."""

    title_message: Text
    data: pd.DataFrame

    @property
    def title(self) -> str:
        """The title in English."""
        return render_text(self.title_message)


@dataclass(frozen=True, eq=False)
class TitledFigure:
    """The data of a figure, with a translatable title.

    Attributes:
        data: The columns `panel` and `series`, followed by one for each axis, named after it.
        label_messages: The message of each panel or series name that has parameters, by its
            English text.
        error_panels: The panels that show forecast minus actual load instead of the load.
    """

    title_message: Text
    kind: FigureKind
    data: pd.DataFrame
    label_messages: Mapping[str, Message] = frozendict()
    error_panels: frozenset[str] = frozenset()

    @classmethod
    def from_panels(
        cls, title: Text, kind: FigureKind, points: Mapping[tuple[Text, Text], pd.DataFrame]
    ) -> Self:
        """Stack the `points` of each (panel, series) into one table."""
        by_english_names = {
            (render_text(panel), render_text(series)): rows
            for (panel, series), rows in points.items()
        }
        data = pd.concat(by_english_names, names=["panel", "series"]).droplevel(-1).reset_index()
        label_messages = frozendict(
            (name.render(), name) for key in points for name in key if isinstance(name, Message)
        )
        return cls(title, kind, data, label_messages)

    @property
    def title(self) -> str:
        """The title in English."""
        return render_text(self.title_message)

    @property
    def axes(self) -> list[str]:
        """The names of the axis columns."""
        return list(self.data.columns[2:])
