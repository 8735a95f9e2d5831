"""The terminal summary of a history's data quality and load profile."""

from collections.abc import Iterator

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from loadahead.analysis.data_quality import clean_history
from loadahead.cli.study_summary import build_data_table
from loadahead.data.history import History
from loadahead.reports import data_quality, load_profile
from loadahead.reports.translation import get_translator
from loadahead.results import Inspection

PROFILE_TABLES = ("spearman", "regimes", "modes", "chaos")
MAX_LISTED_FAULTS = 5
FLEET_COLUMNS = ["series", "readings", "missing", "set_aside", "peak"]


def build_inspection_summary(result: Inspection) -> Group:
    """Build the figures and tables of one series, or a row for each series of a fleet."""
    if isinstance(result.history, History):
        return Group(*_build_series_parts(result, result.history))
    return Group(build_data_table(result.facts[FLEET_COLUMNS]))


def _build_series_parts(result: Inspection, history: History) -> Iterator[Text | Table]:
    translator, cards_table = (
        get_translator("en"),
        Table(box=box.SIMPLE, show_header=False, pad_edge=False),
    )
    for card in data_quality.build_quality_cards(result.facts.iloc[0], history, translator):
        cards_table.add_row(card.label, f"{card.value} {card.unit or ''}", ", ".join(card.details))
    yield cards_table
    if len(result.table):
        yield Text("The latest gaps and faults (--out writes them all)", "bold")
        yield Text(result.table.tail(MAX_LISTED_FAULTS).to_string(index=False, na_rep="") + "\n")
    unit = clean_history(history).unit
    for sentence in load_profile.describe_sensitivities(result.tables, unit, translator):
        yield Text(sentence.replace("°", "").replace("±", "+-"))
    for name in PROFILE_TABLES:
        if name in result.tables:
            caption = translator(f"profile.{name}_caption")
            yield Text("\n" + translator(f"profile.{name}"), "bold")
            yield Text(caption.replace("\N{GREEK SMALL LETTER RHO}", "rho"), "dim")
            yield build_data_table(result.tables[name])
