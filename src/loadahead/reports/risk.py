"""The card and the section on the probability of exceeding a load limit.

A negative limit is an export limit, which the load exceeds by falling below it.
"""

from loadahead.analysis.forecast_analysis import ForecastAnalysis
from loadahead.analysis.scenarios import Risk
from loadahead.data.history import History
from loadahead.data.interval_labels import get_label_offset
from loadahead.reports import charts
from loadahead.reports.formatting import append_unit, format_hour_ranges, format_probability
from loadahead.reports.page import Chart, MetricCard, Section
from loadahead.reports.translation import Translator

MIN_LISTED_PROBABILITY = 0.01


def build_risk_card(risk: Risk, analysis: ForecastAnalysis, translator: Translator) -> MetricCard:
    """Build the card for the requested days. The rest of the issue day is a separate detail."""
    limit = _format_limit(risk, analysis.history_as_of.unit)
    label = translator("risk.card_below" if risk.limit < 0 else "risk.card_above", limit=limit)
    issue_day_row_count = len(analysis.table) - len(analysis.requested_rows)
    requested_risk = analysis.scenarios.compute_risk(risk.limit, issue_day_row_count)
    details = _describe_daily_risks(requested_risk, translator)[:1]
    if issue_day_row_count:
        probability = format_probability(risk.by_day["chance"][0])
        details.append(translator("risk.rest_of_today", probability=probability))
    return MetricCard("risk", label, format_probability(requested_risk.chance), details=details)


def build_risk_section(risk: Risk, history: History, translator: Translator) -> Section:
    """Build the section with the probability for the whole forecast, each day and each interval."""
    limit, probabilities = _format_limit(risk, history.unit), risk.by_time
    introduction = translator(
        "risk.introduction_below" if risk.limit < 0 else "risk.introduction_above",
        limit=limit,
        probability=format_probability(risk.chance),
    )
    trace = charts.build_line_trace(
        probabilities.index,
        100 * probabilities,
        translator("risk.probability"),
        {"color": charts.RED},
        fill="tozeroy",
        fillcolor="rgba(213, 94, 0, 0.2)",
    )
    y_axis = charts.build_axis(
        translator("risk.probability_axis"),
        range=[0, min(max(130 * probabilities.max(), 10), 102)],
        hoverformat=".0f",
    )
    figure = charts.build_figure([trace], charts.build_time_axis(translator), y_axis, height=220)
    charts.shift_time_axis(figure, get_label_offset(history))
    return Section(
        translator("risk.title", limit=limit),
        [Chart("risk", "", figure, translator("risk.caption"))],
        introduction,
        _describe_daily_risks(risk, translator),
    )


def _describe_daily_risks(risk: Risk, translator: Translator) -> list[str]:
    """Describe each day with at least `MIN_LISTED_PROBABILITY`, the most probable first."""
    days = risk.by_day[risk.by_day["chance"] >= MIN_LISTED_PROBABILITY]
    days = days.sort_values("chance", ascending=False, kind="stable")
    return [
        translator(
            "risk.day",
            day=translator.format_date(day, "short"),
            hours=format_hour_ranges(hour_ranges, translator),
            probability=format_probability(probability),
        )
        for day, probability, hour_ranges in days.itertuples(index=False)
    ]


def _format_limit(risk: Risk, unit: str | None) -> str:
    return append_unit(f"{risk.limit:,.12g}", unit)
