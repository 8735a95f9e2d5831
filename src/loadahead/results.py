"""The result types of the public functions."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, override

import pandas as pd

from loadahead.analysis.attribution import Attribution
from loadahead.analysis.data_quality import (
    build_facts_table,
    clean_history,
    get_inspection_messages,
)
from loadahead.analysis.scenarios import Risk
from loadahead.data.fleet import Fleet
from loadahead.data.history import History
from loadahead.data.time_grid import TimeLike
from loadahead.errors import InputError, OutputRedirectedError
from loadahead.evaluation.backtest_analysis import BacktestAnalysis
from loadahead.forecasting.forecast_table import SeriesForecast
from loadahead.io.writers.atomic_write import (
    check_destination,
    check_output_directory,
    check_outside_store,
    find_unused_path,
    write_table,
)
from loadahead.io.writers.day_sheet import DaySheet, build_day_sheet
from loadahead.io.writers.formats import OutputTable
from loadahead.io.writers.wide_layout import LAYOUTS, pivot_to_day_rows
from loadahead.messages import Message, Option, list_languages
from loadahead.options import check_choice
from loadahead.reports.translation import Translator, get_translator
from loadahead.studies.study_result import StudyResult
lazy from loadahead.analysis.forecast_analysis import ForecastAnalysis
lazy from loadahead.reports.attribution import build_attribution_page
lazy from loadahead.reports.backtest import build_backtest_page
lazy from loadahead.reports.data_quality import build_fleet_quality_page, build_quality_page
lazy from loadahead.reports.fleet import (
    ExcludedSeries,
    build_fleet_backtest_page,
    build_fleet_forecast_page,
)
lazy from loadahead.reports.forecast import build_forecast_page
lazy from loadahead.reports.issued_forecasts import build_issued_page
lazy from loadahead.reports.load_profile import build_profile_sections
lazy from loadahead.reports.page import Page
lazy from loadahead.reports.study import build_study_page, save_study

type Destination = str | PathLike[str]


class ReportMixin(ABC):
    """A result that has an HTML report."""

    def report(self, path: Destination, lang: str = "en", **options: Any) -> None:
        """Write a self-contained HTML file to `path`, in the language `lang`: "en" or "zh".

        A forecast also takes `limit`, `reference` and `model`, as its `risk` and `explain` do.
        """
        self.build_page(get_translator(lang), **options).save(Path(path))

    def plot(self, chart: str | None = None, lang: str = "en", **options: Any) -> Any:
        """Return the report's chart named `chart`, by default its first, as a Plotly figure."""
        return self.build_page(get_translator(lang), **options).plot_chart(chart)

    @abstractmethod
    def build_page(self, translator: Translator) -> Page:
        """Build the report's contents in the language of `translator`."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ReportMixin):
    """A long `table` made from a `history`, with `notes` about it.

    For a fleet, `skipped` has the reason for each empty, new or retired series, and `failed` for
    each series with an error. `messages`, `skip_reasons` and `failures` are the same as data.
    """

    table: pd.DataFrame
    history: History | Fleet
    messages: tuple[Message, ...] = ()
    skip_reasons: Mapping[str, Message] = field(default_factory=dict)
    failures: Mapping[str, Message] = field(default_factory=dict)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(message.render() for message in self.messages)

    @property
    def skipped(self) -> dict[str, str]:
        return {name: reason.render() for name, reason in self.skip_reasons.items()}

    @property
    def failed(self) -> dict[str, str]:
        return {name: reason.render() for name, reason in self.failures.items()}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.table):,} rows in .table, and .notes>"

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        return f"{self.table.to_html(max_rows=10, show_dimensions=True)}<ul>{notes}</ul>"

    def arranged(self, layout: str, lang: str = "en") -> pd.DataFrame:
        """Return the table as it is ("long"), or with one day per row.

        The columns of "days-start" run from 00:00 to 23:45, and those of "days-end" from 00:15 to
        24:00. "days" has the input's headings, orientation and decimals, and only whole days of a
        forecast. `lang` is the language of the headings that the input does not supply.
        """
        table = self.build_output(layout, lang)
        return table.to_frame() if isinstance(table, DaySheet) else table

    def build_output(self, layout: str, lang: str = "en") -> OutputTable:
        """Arrange the table as `arranged` does, with the notations that its files need."""
        check_layout(layout)
        check_choice("lang", lang, list_languages())
        if layout == "long":
            return self.table
        fleet = Fleet.from_histories(self.history)
        is_end_labeled = {"days-start": False, "days-end": True}
        grids = {
            (history.clock.step, is_end_labeled.get(layout, history.is_end_labeled))
            for history in fleet.values()
        }
        if len(grids) > 1:
            raise InputError(Message("workflows.mixed_grids"))
        if layout == "days":
            return build_day_sheet(self._select_curves(), fleet, lang, self._get_reasons())
        return pivot_to_day_rows(self._select_curves(), *grids.pop())

    def save(self, path: Destination, layout: str = "long", lang: str = "en") -> None:
        """Write the table atomically to `path`, as .csv, .xlsx, .parquet or .json.

        Raises:
            InputError: If `path` is one of the input files or is inside their store; or if it is
                open in Excel, and then the error's `.path` is where the table was written.
        """
        fleet = Fleet.from_histories(self.history)
        inputs = {file for history in fleet.values() for file in history.provenance.input_paths}
        check_destination(Path(path), inputs)
        check_outside_store(Path(path), fleet.first_history.provenance.store)
        write_table(self.build_output(layout, lang), Path(path))

    @override
    def build_page(self, translator: Translator) -> Page:
        if isinstance(self.history, Fleet):
            facts = build_facts_table(self.history)
            return build_fleet_quality_page(self.history, facts, self._list_excluded(), translator)
        messages = dict.fromkeys([*self.messages, *get_inspection_messages(self.history)])
        return build_quality_page(self.history, list(messages), translator)

    def _select_curves(self) -> pd.DataFrame:
        """Return the rows of `table` that the layouts with a day per row show."""
        return self.table

    def _get_reasons(self) -> Mapping[str, Message]:
        """Return the message for each text of the `degraded` column, where it is known."""
        return {}

    def _list_excluded(self, reasons: Mapping[str, Message] = frozendict()) -> ExcludedSeries:
        return ExcludedSeries(list(self.skip_reasons), list(self.failures), self.messages, reasons)


@dataclass(frozen=True, eq=False)
class Explanation(Attribution, ReportMixin):
    __doc__ = Attribution.__doc__

    @override
    def build_page(self, translator: Translator) -> Page:
        return build_attribution_page(self, translator)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Forecast(Result):
    """`table` has `time`, `issued_at`, `forecast`, a column per quantile, and `degraded`.

    With a store, `past_scores` are the scores of its forecasts in the last 90 days, once any are
    known. The methods need a single series, and by default use the first model.
    """

    past_scores: pd.DataFrame | None
    details: SeriesForecast | None
    requested_start: pd.Timestamp
    degradation_reasons: Mapping[str, Message]

    def days(self, model: str | None = None) -> pd.DataFrame:
        """Return each date's peak, valley and energy, and the likely hours of the peak."""
        return self._analyze_model(model).daily_summary

    def explain(self, reference: TimeLike | None = None, model: str | None = None) -> Explanation:
        """Split the difference from a past day into weather, calendar and recent level.

        Args:
            reference: That day. By default the latest of the same type as the day of the peak.
            model: The name of one of the forecast's models.
        """
        return Explanation(**vars(self._analyze_model(model).compute_attribution(reference)))

    def risk(self, limit: float, model: str | None = None) -> Risk:
        """Return the probability of exceeding the load `limit`, and when it is highest.

        A negative `limit` is exceeded by falling below it.
        """
        return self._analyze_model(model).scenarios.compute_risk(limit)

    def similar_days(self, model: str | None = None) -> pd.DataFrame:
        """Return the past days closest to that of the peak in type, weather, season and age."""
        return self._analyze_model(model).find_similar_days()

    @override
    def build_page(
        self,
        translator: Translator,
        limit: float | None = None,
        reference: TimeLike | None = None,
        model: str | None = None,
    ) -> Page:
        if isinstance(self.history, Fleet) and (limit, reference, model) == (None, None, None):
            requested_rows = self.table[self.table["time"] >= self.requested_start]
            excluded = self._list_excluded(self.degradation_reasons)
            return build_fleet_forecast_page(
                self.table, requested_rows, self.history, self.past_scores, excluded, translator
            )
        return build_forecast_page(self._analyze_model(model), translator, limit, reference)

    @override
    def _get_reasons(self) -> Mapping[str, Message]:
        return self.degradation_reasons

    def _analyze_model(self, model: str | None) -> ForecastAnalysis:
        history = require_single_history(self.history)
        assert self.details
        return ForecastAnalysis.from_forecast(self.details, history, model)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Backtest(Result):
    """`table` has a forecast's columns and `actual`. `scores` is as from `score`, with `naive`."""

    scores: pd.DataFrame
    protocol_message: Message
    analysis: BacktestAnalysis | None

    @property
    def protocol(self) -> str:
        """What was forecast, when and from which weather, in one sentence."""
        return self.protocol_message.render()

    def comparison(self) -> pd.DataFrame:
        """Return the `change` in MAE, in percent, and its significance for each pair of models."""
        return self._require_analysis().compare_models()

    def errors(self, by: str) -> pd.DataFrame:
        """Return each model's MAE by "lead", "time of day", "month" or "day type"."""
        return self._require_analysis().compute_grouped_mae(by)

    @override
    def build_page(self, translator: Translator) -> Page:
        protocol = self.protocol_message
        if self.analysis is None:
            excluded = self._list_excluded()
            return build_fleet_backtest_page(
                self.table, self.scores, protocol, excluded, translator
            )
        return build_backtest_page(self.analysis, self.scores, protocol, self.messages, translator)

    def _require_analysis(self) -> BacktestAnalysis:
        require_single_history(self.history)
        assert self.analysis
        return self.analysis


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Issued(Result):
    """`table` has every forecast of a store, with `horizon`, `revision`, `asked` and `actual`.

    `scores` are by horizon, model and score; None until some actual load is known.
    """

    scores: pd.DataFrame | None

    @override
    def build_page(self, translator: Translator) -> Page:
        history = require_single_history(self.history)
        return build_issued_page(self.table, self.scores, history, translator)

    @override
    def _select_curves(self) -> pd.DataFrame:
        """Return the last revision of each forecast. Horizons with one issue time are joined."""
        keys = self.table.columns.intersection(["series", "model", "issued_at", "time"]).tolist()
        rows = self.table.sort_values(["created_at", "revision"], na_position="first")
        return rows.drop_duplicates(keys, keep="last").sort_index()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Inspection(Result):
    """`table` lists the gaps and faults, and `facts` has a row for each series.

    `tables` has the load profile's tables by name; a fleet has none.
    """

    facts: pd.DataFrame
    tables: dict[str, pd.DataFrame]

    @override
    def build_output(self, layout: str, lang: str = "en") -> OutputTable:
        if layout != "long":
            raise InputError(Message("workflows.inspection_layout"))
        return self.table

    @override
    def build_page(self, translator: Translator) -> Page:
        if isinstance(self.history, Fleet):
            excluded = self._list_excluded()
            return build_fleet_quality_page(self.history, self.facts, excluded, translator)
        sections = build_profile_sections(self.tables, clean_history(self.history).unit, translator)
        return build_quality_page(self.history, self.messages, translator, sections)


@dataclass(frozen=True, eq=False)
class Study(StudyResult, ReportMixin):
    """`scores` has every fit's errors. `tables` and `figures` map names to `title` and `data`."""

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(message.render() for message in self.messages)

    def save(self, folder: Destination, lang: str = "en") -> None:
        """Write `report.html`, and a CSV per table and figure, to the directory `folder`."""
        directory, translator = Path(folder), get_translator(lang)
        check_output_directory(directory, [])
        try:
            save_study(self, directory, translator)
        except OutputRedirectedError as error:
            # The files belong together, so all of them go to another directory.
            error.path.unlink()
            other_directory = find_unused_path(directory.resolve())
            save_study(self, other_directory, translator)
            raise OutputRedirectedError(error.locked_path, other_directory) from None

    @override
    def build_page(self, translator: Translator) -> Page:
        return build_study_page(self, translator)


def check_layout(layout: str) -> None:
    """Raise `InputError` unless `layout` is one that `Result.arranged` accepts."""
    check_choice("layout", layout, LAYOUTS)


def require_single_history(histories: History | Fleet, option: Option | None = None) -> History:
    """Return the only history, or raise `InputError`, naming any `option` that requires one."""
    fleet = Fleet.from_histories(histories)
    if fleet.is_single_series:
        return fleet.first_history
    subject = option or Message("workflows.this_operation")
    raise InputError(
        Message(
            "workflows.needs_one_series", count=len(fleet), subject=subject, name=next(iter(fleet))
        )
    )
