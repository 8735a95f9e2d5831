"""The output of a study. This module has few imports, because every command loads it."""

from dataclasses import dataclass

import pandas as pd

from loadahead.analysis.titled_data import TitledFigure, TitledTable
from loadahead.messages import Message


@dataclass(frozen=True, eq=False)
class StudyResult:
    """The output of a study.

    Attributes:
        scores: A row for each fit and protocol.
        tables: Summaries of the scores by name, in the paper's order.
        figures: The figures by name, in the paper's order.
        unit: The unit of the load.
        leaking_models: The values of `scores["model"]` whose inputs contain the test data.
    """

    title_message: Message
    protocol_message: Message
    scores: pd.DataFrame
    tables: dict[str, TitledTable]
    figures: dict[str, TitledFigure]
    messages: tuple[Message, ...]
    unit: str | None
    leaking_models: frozenset[str]

    @property
    def title(self) -> str:
        """The title in English."""
        return self.title_message.render()

    @property
    def protocol(self) -> str:
        """The test periods and the evaluation procedure, in English."""
        return self.protocol_message.render()
