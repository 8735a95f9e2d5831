"""The components of a report, and their rendering as one self-contained HTML file.

Text fields are already translated, except for `Page.messages`. The template escapes all of them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

lazy from jinja2 import Environment, PackageLoader, StrictUndefined, Template
lazy from plotly.graph_objects import Figure
lazy from plotly.offline import get_plotlyjs

from loadahead.errors import InputError
from loadahead.io.writers.atomic_write import check_destination, write_atomically
from loadahead.messages import Message, Severity
from loadahead.reports.charts import FigureSpec
from loadahead.reports.translation import Translator

HTML_SUFFIXES = (".html", ".htm")

type Block = Chart | ReportTable


@dataclass(frozen=True)
class MetricCard:
    """A headline value at the top of a page. `name` determines its HTML id."""

    name: str
    label: str
    value: str
    unit: str | None = None
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Chart:
    """A Plotly figure. `name` is its HTML id and its public name in `plot`."""

    name: str
    title: str
    figure: FigureSpec
    caption: str = ""
    is_half_width: bool = False


@dataclass(frozen=True)
class ReportTable:
    """A table of formatted cells, whose `columns` are (heading, cells) pairs.

    The first `label_column_count` columns are aligned as text, and the others as numbers.
    """

    name: str
    title: str
    columns: Sequence[tuple[str, Sequence[str]]]
    caption: str = ""
    label_column_count: int = 1
    is_half_width: bool = False

    @property
    def rows(self) -> Iterable[tuple[str, ...]]:
        return zip(*(cells for _, cells in self.columns), strict=True)


@dataclass(frozen=True)
class Section:
    """A heading, followed by the `introduction`, the `bullet_points` and the `blocks`."""

    title: str
    blocks: Sequence[Block] = ()
    introduction: str = ""
    bullet_points: Sequence[str] = ()


@dataclass(frozen=True)
class Page:
    """A report, with `alerts` above its title and `messages` in a final section of notes.

    `sections` may be a generator, so that `plot_chart` builds none after the requested chart. Such
    a page can be rendered or plotted only once.
    """

    translator: Translator
    title: str
    subtitle: str
    sections: Iterable[Section]
    alerts: Sequence[str] = ()
    summary: str = ""
    cards: Sequence[MetricCard] = ()
    messages: Sequence[Message] = ()

    def render_html(self) -> str:
        """Return the HTML document, with its styles, scripts and Plotly inlined."""
        notes = [
            (self.translator.translate_message(message), message.severity >= Severity.WARNING)
            for message in self.messages
        ]
        return _load_template().render(
            page=self, translator=self.translator, notes=notes, plotly_source=get_plotlyjs()
        )

    def save(self, path: Path) -> None:
        """Write the HTML document to `path` atomically."""
        check_destination(path, [], HTML_SUFFIXES)
        content = self.render_html().encode(errors="replace")
        write_atomically(path, lambda stream: stream.write(content))

    def plot_chart(self, name: str | None) -> Any:
        """Return the chart `name` as a Plotly figure, or the first chart if `name` is None."""
        chart_names = []
        for block in (block for section in self.sections for block in section.blocks):
            if isinstance(block, Chart):
                if name in (None, block.name):
                    return Figure(block.figure).update_layout(template="none")
                chart_names.append(block.name)
        raise InputError(
            Message("reports.errors.unknown_chart", name=name, choices=tuple(chart_names))
        )


@cache
def _load_template() -> Template:
    loader = PackageLoader("loadahead.reports", "assets")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "ensure_ascii": False,
        "allow_nan": False,
    }
    return environment.get_template("page.html")
