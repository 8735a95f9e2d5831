"""The report of one series' forecast: its layout, headline cards and daily table."""

from collections.abc import Iterator

import pandas as pd

from loadahead.analysis.forecast_analysis import ForecastAnalysis
from loadahead.analysis.scenarios import Risk
from loadahead.data.interval_labels import get_label_offset
from loadahead.data.time_grid import TimeLike
from loadahead.reports.alerts import build_degradation_alerts, build_stale_alerts
from loadahead.reports.attribution import build_attribution_section
from loadahead.reports.covariates import build_covariate_section
from loadahead.reports.forecast_charts import build_forecast_figure
from loadahead.reports.formatting import (
    Formatter,
    format_heading,
    format_hour_ranges,
    format_interval_bounds,
    format_issue_time,
    format_probability,
    format_time_span,
    get_energy_unit,
    join_details,
    make_formatter,
)
from loadahead.reports.issued_forecasts import build_issued_section
from loadahead.reports.page import Chart, MetricCard, Page, ReportTable, Section
from loadahead.reports.risk import build_risk_card, build_risk_section
from loadahead.reports.similar_days import build_similar_days_section
from loadahead.reports.translation import Translator

# If fewer hours of a day are forecast, the likely hours of its peak are not informative.
MIN_HOURS_FOR_PEAK_TIMING = 4


def build_forecast_page(
    analysis: ForecastAnalysis,
    translator: Translator,
    limit: float | None,
    reference: TimeLike | None,
) -> Page:
    """Build the report of a forecast.

    Args:
        limit: A load whose probability of being exceeded is reported, in the load's unit.
        reference: The reference day of the attribution, or None to select one automatically.
    """
    forecast, table, history = analysis.forecast, analysis.table, analysis.history
    risk = None if limit is None else analysis.scenarios.compute_risk(limit)
    span = format_time_span(
        analysis.requested_rows, translator, days_only=forecast.schedule.horizon.is_whole_days
    )
    subtitle = join_details(
        history.name,
        format_issue_time(table, translator),
        translator("forecast.model", model=analysis.model),
        translator.translate_message(history.weather_basis.message),
    )
    cards = list(_build_cards(analysis, translator))
    if risk:
        cards.append(build_risk_card(risk, analysis, translator))
    return Page(
        translator,
        translator("forecast.title", span=span),
        subtitle,
        _build_sections(analysis, translator, risk, reference),
        alerts=[
            *build_degradation_alerts(table, forecast.degradation_reasons, translator),
            *build_stale_alerts(forecast.messages, table, [history], translator),
        ],
        cards=cards,
        messages=forecast.messages,
    )


def _build_sections(
    analysis: ForecastAnalysis,
    translator: Translator,
    risk: Risk | None,
    reference: TimeLike | None,
) -> Iterator[Section]:
    forecast, history = analysis.forecast, analysis.history_as_of
    figure = build_forecast_figure(analysis, translator, risk.limit if risk else None)
    has_transition = _has_dst_transition(analysis.table)
    caption = translator("forecast.dst_transition") if has_transition else ""
    yield Section(
        translator("forecast.curve"),
        [Chart("forecast", "", figure, caption), _build_daily_table(analysis, translator, risk)],
    )
    if risk:
        yield build_risk_section(risk, history, translator)
    if (issued_rows := forecast.past_forecasts.get(analysis.model)) is not None:
        assert forecast.past_scores is not None
        yield build_issued_section(
            issued_rows,
            forecast.past_scores,
            history.clock.step,
            translator,
            label_offset=get_label_offset(history),
        )

    # The default reference day and the similar days need a complete day in the history.
    has_complete_day = analysis.daily_matrix.is_complete_day.any()
    reference_day = None
    if reference is not None or has_complete_day:
        reference_day = analysis.select_reference_day(reference)
        attribution = analysis.compute_attribution(reference, requested_rows_only=True)
        yield build_attribution_section(attribution, analysis.summary["peak_time"], translator)
    if covariate_section := build_covariate_section(analysis, reference_day, translator):
        yield covariate_section
    if has_complete_day:
        yield build_similar_days_section(analysis, translator)


def _build_cards(analysis: ForecastAnalysis, translator: Translator) -> Iterator[MetricCard]:
    """Yield the peak, its time, the valley and the energy of the requested rows."""
    summary, unit = analysis.summary, analysis.history_as_of.unit
    format_load, label_offset = _make_load_formatter(analysis), get_label_offset(analysis.history)

    peak_details = [translator.format_date(summary["peak_time"], "day_and_time", label_offset)]
    if bounds := format_interval_bounds(summary, format_load):
        peak_details.append(translator("forecast.interval_bounds", **bounds))
    if (overall_peak := analysis.table["forecast"].max()) > summary["peak"]:
        peak_details.append(translator("forecast.higher_today", load=format_load(overall_peak)))
    peak = format_load(summary["peak"])
    yield MetricCard("peak", translator("common.peak"), peak, unit, peak_details)

    peak_day = analysis.daily_summary.set_index("date").loc[summary["peak_time"].date()]
    if analysis.scenarios.has_interval and peak_day["hours"] >= MIN_HOURS_FOR_PEAK_TIMING:
        is_single_day = summary["hours"] <= peak_day["hours"]
        timing = translator(
            "forecast.peak_timing" if is_single_day else "forecast.peak_timing_on_day",
            probability=format_probability(peak_day["peak_hours_chance"]),
            hours=format_hour_ranges(peak_day["peak_hours"], translator),
        )
        peak_time = translator.format_date(summary["peak_time"], "time", label_offset)
        yield MetricCard("peak-time", translator("forecast.peak_time"), peak_time, None, [timing])

    valley = format_load(summary["valley"])
    valley_time = translator.format_date(summary["valley_time"], "day_and_time", label_offset)
    yield MetricCard("valley", translator("common.valley"), valley, unit, [valley_time])

    energy = make_formatter(summary["energy"])(summary["energy"])
    duration = translator(
        "forecast.energy_duration" if unit else "forecast.energy_duration_without_unit",
        hours=f"{summary['hours']:.4g}",
    )
    energy_unit = get_energy_unit(unit)
    yield MetricCard("energy", translator("common.energy"), energy, energy_unit, [duration])


def _build_daily_table(
    analysis: ForecastAnalysis, translator: Translator, risk: Risk | None
) -> ReportTable:
    """Build the table with one row per date, including the rest of the issue day."""
    days, unit = analysis.daily_summary, analysis.history_as_of.unit
    format_load, label_offset = _make_load_formatter(analysis), get_label_offset(analysis.history)

    def format_day(day: pd.Timestamp, hours: float) -> str:
        label = translator.format_date(day, "short")
        if hours == 24:
            return label
        return translator("forecast.day_with_length", day=label, hours=f"{hours:.3g}")

    def build_extremum_column(column: str, heading: str) -> tuple[str, list[str]]:
        cells = [
            join_details(format_load(load), translator.format_date(time, "time", label_offset))
            for load, time in zip(days[column], days[f"{column}_time"], strict=True)
        ]
        return format_heading(heading, unit, translator), cells

    day_labels = list(map(format_day, days["date"], days["hours"].round(6), strict=True))
    columns = [
        (translator("common.day"), day_labels),
        build_extremum_column("peak", translator("common.peak")),
    ]
    if risk:
        probabilities = list(map(format_probability, risk.by_day["chance"]))
        columns.append((translator("risk.column"), probabilities))
    daily_bounds = [format_interval_bounds(day, format_load) for _, day in days.iterrows()]
    if all(daily_bounds):
        intervals = [translator("common.span", **bounds) for bounds in daily_bounds]
        columns.append((translator("forecast.interval_at_peak"), intervals))
    columns.append(build_extremum_column("valley", translator("common.valley")))

    energy_heading = format_heading(translator("common.energy"), get_energy_unit(unit), translator)
    format_energy = make_formatter(days["energy"].abs().max())
    columns.append((energy_heading, list(map(format_energy, days["energy"]))))
    if "peak_hours" in days and days["hours"].max() >= MIN_HOURS_FOR_PEAK_TIMING:
        peak_hours = [format_hour_ranges(ranges, translator) for ranges in days["peak_hours"]]
        columns.append((translator("forecast.peak_hours"), peak_hours))
    return ReportTable("days", "", columns)


def _make_load_formatter(analysis: ForecastAnalysis) -> Formatter:
    return make_formatter(analysis.table["forecast"].abs().max())


def _has_dst_transition(table: pd.DataFrame) -> bool:
    first_time, last_time = table["time"].iloc[[0, -1]]
    return bool(first_time.utcoffset() != last_time.utcoffset())
