"""Reports of a fleet, with one row per series and the series that need attention first."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from loadahead.analysis.daily_summary import summarize_fleet
from loadahead.data.fleet import Fleet
from loadahead.data.interval_labels import get_label_offset
from loadahead.data.time_grid import to_seconds
from loadahead.evaluation.metrics import summarize_series_scores
from loadahead.messages import Message
from loadahead.reports import charts
from loadahead.reports.alerts import build_stale_alerts, translate_degradation_reason
from loadahead.reports.forecast_charts import build_forecast_traces, select_recent_load
from loadahead.reports.formatting import (
    append_unit,
    format_issue_time,
    format_names,
    format_time_span,
    get_energy_unit,
    join_details,
    make_formatter,
    make_percent_formatter,
)
from loadahead.reports.page import Block, Chart, MetricCard, Page, ReportTable, Section
from loadahead.reports.translation import Translator

MAX_SERIES_CHARTS = 12


class ExcludedSeries(NamedTuple):
    """The names of a fleet's series that have no result, and the messages that give the reasons.

    `degradation_reasons` maps each non-empty text of the result's `degraded` column to its message.
    """

    skipped: list[str]
    failed: list[str]
    messages: Sequence[Message]
    degradation_reasons: Mapping[str, Message] = frozendict()


def build_fleet_page(
    title: str,
    subtitle: str,
    sections: Iterable[Section],
    translator: Translator,
    *,
    excluded: ExcludedSeries,
    completed_count: int,
    series_by_status: Mapping[str, list[str]],
    alerts: Sequence[str] = (),
) -> Page:
    """Build a fleet's page, whose cards count the series and whose alerts name problem series.

    Args:
        completed_count: The number of series that have a result.
        series_by_status: The series that have a result but need attention, by their status: a key
            of the catalog's `[series_status]` and `[series_alerts]` tables.
        alerts: Further alerts, which follow those on the series.
    """
    problem_series = {"failed": excluded.failed, **series_by_status}
    series_alerts = [
        translator(
            f"series_alerts.{status}", count=len(names), names=format_names(names, translator)
        )
        for status, names in problem_series.items()
        if names
    ]
    cards = [MetricCard("completed", translator("series_status.completed"), f"{completed_count:,}")]
    for status, names in (problem_series | {"skipped": excluded.skipped}).items():
        label, details = translator(f"series_status.{status}"), [format_names(names, translator)]
        cards.append(MetricCard(status, label, f"{len(names):,}", details=details))
    return Page(
        translator,
        title,
        subtitle,
        sections,
        alerts=[*series_alerts, *alerts],
        cards=cards,
        messages=excluded.messages,
    )


def describe_chart_limit(series_count: int, translator: Translator) -> str:
    """State that only `MAX_SERIES_CHARTS` series have a chart, or return "" if all of them do."""
    if series_count <= MAX_SERIES_CHARTS:
        return ""
    return translator("fleet.chart_limit", count=MAX_SERIES_CHARTS)


def build_fleet_forecast_page(
    table: pd.DataFrame,
    requested_rows: pd.DataFrame,
    fleet: Fleet,
    past_scores: pd.DataFrame | None,
    excluded: ExcludedSeries,
    translator: Translator,
) -> Page:
    """Build the report of a fleet's forecast by its first model, with degraded series first.

    Args:
        table: All forecast rows, which the charts plot.
        requested_rows: The rows that are summarized: `table` without the rest of the issue day.
        past_scores: The scores of a store's issued forecasts, by series, model and score.
    """
    details = [format_issue_time(table, translator)]
    if "model" in table:
        model = table["model"].iloc[0]
        details.append(translator("forecast.model", model=model))
        table, requested_rows = (rows[rows["model"] == model] for rows in (table, requested_rows))
    summary = summarize_fleet(requested_rows, fleet)
    summary = summary.assign(is_degraded=summary["degraded"] != "")
    summary = summary.sort_values(["is_degraded", "peak"], ascending=False)
    if past_scores is not None:
        summary = summary.join(summarize_series_scores(past_scores)["error"], "series")
    reasons = excluded.degradation_reasons

    def build_sections() -> Iterator[Section]:
        summary_table = _build_forecast_table(summary, fleet, reasons, translator)
        yield Section(translator("fleet.series_title"), [summary_table])
        blocks = [
            _build_forecast_chart(table, fleet, name, rank, reasons, translator)
            for rank, name in enumerate(summary["series"][:MAX_SERIES_CHARTS], 1)
        ]
        introduction = describe_chart_limit(len(summary), translator)
        yield Section(translator("forecast.curve"), blocks, introduction)

    return build_fleet_page(
        translator("forecast.title", span=format_time_span(requested_rows, translator)),
        join_details(*details),
        build_sections(),
        translator,
        excluded=excluded,
        completed_count=len(summary),
        series_by_status={"degraded": summary["series"][summary["is_degraded"]].tolist()},
        alerts=build_stale_alerts(excluded.messages, table, fleet.values(), translator),
    )


def build_fleet_backtest_page(
    table: pd.DataFrame,
    scores: pd.DataFrame,
    protocol: Message,
    excluded: ExcludedSeries,
    translator: Translator,
) -> Page:
    """Build the report of a fleet's backtest, in descending order of the first model's nMAE.

    Args:
        scores: Indexed by series, model and score.
        protocol: The description of how the backtest was run, for the subtitle.
    """
    summary = summarize_series_scores(scores).sort_values("error", ascending=False)
    names = summary.index.tolist()
    nmae_by_model = scores["value"].xs("nmae", level="score").unstack(sort=False)
    format_nmae, format_coverage = make_percent_formatter(2), make_percent_formatter()
    columns = [(translator("common.series"), names)]
    columns += [
        (str(model), list(map(format_nmae, nmae_by_model[model][names])))
        for model in nmae_by_model.columns
    ]
    columns.append((translator("scores.coverage"), list(map(format_coverage, summary["coverage"]))))

    first_model, model_nmae = str(nmae_by_model.columns[0]), summary["error"]
    baseline_nmae = nmae_by_model["naive"][names].astype(float)
    blocks: list[Block] = [
        _build_nmae_chart(first_model, model_nmae, baseline_nmae, translator),
        ReportTable("series", translator("scores.nmae"), columns),
    ]
    introduction = translator(
        "fleet.median_nmae",
        model=first_model,
        model_nmae=format_nmae(model_nmae.median()),
        baseline_nmae=format_nmae(baseline_nmae.median()),
    )
    return build_fleet_page(
        translator("backtest.title", span=format_time_span(table, translator)),
        translator.translate_message(protocol),
        [Section(translator("fleet.series_title"), blocks, introduction)],
        translator,
        excluded=excluded,
        completed_count=len(summary),
        series_by_status={"below_baseline": summary.index[model_nmae > baseline_nmae].tolist()},
    )


def _build_forecast_table(
    summary: pd.DataFrame,
    fleet: Fleet,
    degradation_reasons: Mapping[str, Message],
    translator: Translator,
) -> ReportTable:
    """Tabulate `summary`. Each cell has a unit and a precision, because series differ in both."""
    load_units = [fleet[name].unit for name in summary["series"]]

    def format_quantities(column: str, units: Iterable[str | None]) -> list[str]:
        magnitudes = summary[[column, "peak"]].abs().max(axis=1)
        return [
            append_unit(make_formatter(magnitude)(value), unit)
            for value, magnitude, unit in zip(summary[column], magnitudes, units, strict=True)
        ]

    label_columns = [(translator("common.series"), summary["series"].tolist())]
    if summary["is_degraded"].any():
        reasons = [
            translate_degradation_reason(text, degradation_reasons, translator)
            for text in summary["degraded"]
        ]
        label_columns.append((translator("common.degraded"), reasons))
    peak_times = [
        translator.format_date(time, "day_and_time", get_label_offset(fleet[name]))
        for name, time in zip(summary["series"], summary["peak_time"], strict=True)
    ]
    columns = [
        *label_columns,
        (translator("common.peak"), format_quantities("peak", load_units)),
        (translator("forecast.peak_time"), peak_times),
        (translator("common.valley"), format_quantities("valley", load_units)),
        (
            translator("common.energy"),
            format_quantities("energy", map(get_energy_unit, load_units)),
        ),
    ]
    if "error" in summary:
        past_nmae = list(map(make_percent_formatter(2), summary["error"]))
        columns.append((translator("fleet.past_nmae"), past_nmae))
    return ReportTable("series", "", columns, label_column_count=len(label_columns))


def _build_forecast_chart(
    table: pd.DataFrame,
    fleet: Fleet,
    name: str,
    rank: int,
    degradation_reasons: Mapping[str, Message],
    translator: Translator,
) -> Chart:
    """Plot the forecast of the series `name`, which is row `rank` (from 1) of the summary."""
    rows = table[table["series"] == name]
    history_as_of = fleet[name].slice_as_of(int(to_seconds(rows["issued_at"])[0]))
    recent_load = select_recent_load(history_as_of, rows)
    figure = charts.build_figure(
        build_forecast_traces(rows, recent_load, translator, translator("common.forecast")),
        charts.build_time_axis(translator),
        charts.build_load_axis(translator, history_as_of.unit),
        height=260,
    )
    charts.shift_time_axis(figure, get_label_offset(history_as_of))
    longest_reason = max(rows["degraded"], key=len)
    caption = translate_degradation_reason(longest_reason, degradation_reasons, translator)
    return Chart(f"series-{rank}", name, figure, caption, is_half_width=True)


def _build_nmae_chart(
    model: str, model_nmae: pd.Series, baseline_nmae: pd.Series, translator: Translator
) -> Chart:
    """Plot the nMAE of `model` against the baseline's. Both are in percent, indexed by series."""
    series_labels = list(map(charts.escape_label, model_nmae.index))
    diagonal = [0, float(baseline_nmae.fillna(0).max())]
    diagonal_style = {"color": charts.GRAY, "dash": "dash"}
    traces = [
        charts.build_scatter_trace(
            baseline_nmae, model_nmae, model, style_index=0, size=7, text=series_labels
        ),
        charts.build_line_trace(diagonal, diagonal, translator("fleet.diagonal"), diagonal_style),
    ]
    x_axis, y_axis = (
        charts.build_axis(
            translator("fleet.nmae_axis", model=charts.escape_label(name)), rangemode="tozero"
        )
        for name in ("naive", model)
    )
    figure = charts.build_figure(traces, x_axis, y_axis, height=340, hovermode="closest")
    return Chart("backtest", "", figure)
