"""Reports on how the input was parsed, and on its gaps and flagged readings."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from loadahead.analysis.data_quality import build_facts_table, clean_history
from loadahead.analysis.gaps_and_faults import GAP, list_problems
from loadahead.data.cleaning.fault_flags import describe_fault
from loadahead.data.fleet import Fleet
from loadahead.data.history import History
from loadahead.data.interval_labels import get_label_offset
from loadahead.forecasting.diagnostics import is_unit_change_warning
from loadahead.messages import Message
from loadahead.reports.data_quality_charts import build_heat_map_chart, build_readings_figure
from loadahead.reports.fleet import (
    MAX_SERIES_CHARTS,
    ExcludedSeries,
    build_fleet_page,
    describe_chart_limit,
)
from loadahead.reports.formatting import (
    format_names,
    join_details,
    make_formatter,
    make_percent_formatter,
)
from loadahead.reports.page import Block, Chart, MetricCard, Page, ReportTable, Section
from loadahead.reports.translation import Translator

MAX_LISTED_PROBLEMS = 10
# The downsampling of a fleet's half-width charts.
FLEET_BUCKET_COUNT = 500
# An alert names a fleet's series with fewer valid readings. The catalog repeats this value.
MIN_VALID_PERCENT = 90


def build_quality_page(
    history: History,
    messages: Sequence[Message],
    translator: Translator,
    extra_sections: Iterable[Section] = (),
) -> Page:
    """Build the data quality report of one series, with `extra_sections` after the standard ones.

    All `messages` are listed as notes. Those about a change of unit are also alerts.
    """
    facts, label_offset = build_facts_table(history).iloc[0], get_label_offset(history)
    span = translator(
        "common.span",
        first=translator.format_timestamp(facts["first"], label_offset),
        last=translator.format_timestamp(facts["last"], label_offset),
    )

    def build_sections() -> Iterator[Section]:
        yield _build_readings_section(history, translator)
        yield _build_sources_section(history, translator)
        yield from extra_sections

    return Page(
        translator,
        translator("quality.title"),
        join_details(history.name, span),
        build_sections(),
        alerts=list(map(translator.translate_message, filter(is_unit_change_warning, messages))),
        cards=list(build_quality_cards(facts, history, translator)),
        messages=messages,
    )


def build_fleet_quality_page(
    fleet: Fleet, facts: pd.DataFrame, excluded: ExcludedSeries, translator: Translator
) -> Page:
    """Build the data quality report of a fleet, in ascending order of valid readings.

    `facts` is the table of `build_facts_table`, with a row per series.
    """
    facts = facts.sort_values("sound_percent", kind="stable")
    names, valid_percent = facts["series"], facts["sound_percent"]
    label_offsets = [get_label_offset(fleet[name]) for name in names]
    last_times = list(map(translator.format_timestamp, facts["last"], label_offsets, strict=True))
    columns = [
        (translator("common.series"), names.tolist()),
        (translator("quality.valid"), list(map(_format_valid_percent, valid_percent))),
        (translator("quality.readings"), _format_counts(facts["readings"])),
        (translator("quality.missing"), _format_counts(facts["missing"])),
        (translator("quality.flagged"), _format_counts(facts["set_aside"])),
        (translator("quality.last_reading"), last_times),
        (translator("common.peak"), [make_formatter(peak)(peak) for peak in facts["peak"]]),
    ]

    def build_sections() -> Iterator[Section]:
        yield Section(translator("fleet.series_title"), [ReportTable("series", "", columns)])
        blocks = []
        for rank, name in enumerate(names[:MAX_SERIES_CHARTS], 1):
            figure = build_readings_figure(
                fleet[name], translator, height=260, bucket_count=FLEET_BUCKET_COUNT
            )
            blocks.append(Chart(f"series-{rank}", name, figure, is_half_width=True))
        introduction = describe_chart_limit(len(facts), translator)
        yield Section(translator("quality.readings_title"), blocks, introduction)
        yield _build_sources_section(next(iter(fleet.values())), translator)

    return build_fleet_page(
        translator("quality.title"),
        translator("fleet.single_series_report"),
        build_sections(),
        translator,
        excluded=excluded,
        completed_count=len(facts),
        series_by_status={"low_quality": names[valid_percent < MIN_VALID_PERCENT].tolist()},
    )


def build_quality_cards(
    facts: pd.Series, history: History, translator: Translator
) -> Iterator[MetricCard]:
    """Yield the cards for `facts`, the row of `build_facts_table` for `history`."""
    unit = clean_history(history).unit
    step = translator("quality.step", minutes=facts["step_minutes"])
    reading_count = f"{facts['readings']:,}"
    yield MetricCard("readings", translator("quality.readings"), reading_count, details=[step])

    counts = [
        translator("quality.missing_count", count=facts["missing"]),
        translator("quality.flagged_count", count=facts["set_aside"]),
    ]
    valid_percent = _format_valid_percent(facts["sound_percent"])
    yield MetricCard("valid", translator("quality.valid"), valid_percent, details=counts)

    if pd.isna(facts["peak"]):
        return
    format_load = make_formatter(max(abs(facts["peak"]), abs(facts["valley"])))
    peak = format_load(facts["peak"])
    peak_time = translator.format_timestamp(facts["peak_time"], get_label_offset(history))
    yield MetricCard("peak", translator("common.peak"), peak, unit, [peak_time])

    details = []
    if pd.notna(facts["load_factor"]):
        percentage = make_percent_formatter(0)(100 * facts["load_factor"])
        details.append(translator("quality.load_factor", percentage=percentage))
    yield MetricCard("mean", translator("quality.mean"), format_load(facts["mean"]), unit, details)


def describe_sources(history: History, translator: Translator) -> list[str]:
    """Return a line per source's detected format, then the time zone, unit, holidays, weather."""
    lines = []
    for source in history.sources:
        line = format_names(source.tables, translator)
        if source.detected_format:
            line = translator("sources.format", tables=line, details=source.detected_format)
        lines.append(line)
    timezone = str(history.clock.timezone or translator("sources.naive_timestamps"))
    covariate_names = tuple(covariate.name for covariate in history.covariates)
    none_label = translator("sources.none")
    return [
        *lines,
        translator("sources.timezone", timezone=timezone),
        translator("sources.unit", unit=history.unit or translator("sources.not_stated")),
        translator("sources.holidays", region=history.calendar.region or none_label),
        translator("sources.weather", names=covariate_names or none_label),
    ]


def _build_sources_section(history: History, translator: Translator) -> Section:
    return Section(translator("sources.title"), bullet_points=describe_sources(history, translator))


def _build_readings_section(history: History, translator: Translator) -> Section:
    """Build the chart of the readings, the table of gaps and faults, and the heat map."""
    problems = list_problems(history)
    has_flagged_readings = (problems["problem"] != GAP).any()
    caption = translator("quality.flagged_caption") if has_flagged_readings else ""
    figure = build_readings_figure(history, translator, height=340)
    blocks: list[Block] = [Chart("readings", "", figure, caption)]
    if len(problems):
        blocks.append(_build_problem_table(problems, get_label_offset(history), translator))
    if len((cleaned_history := clean_history(history)).reading_intervals):
        blocks.append(build_heat_map_chart(cleaned_history, translator))
    return Section(translator("quality.readings_title"), blocks)


def _build_problem_table(
    problems: pd.DataFrame, label_offset: int, translator: Translator
) -> ReportTable:
    """Tabulate the `MAX_LISTED_PROBLEMS` longest of `problems`, in chronological order."""
    longest = problems.nlargest(MAX_LISTED_PROBLEMS, "intervals").sort_values("start")
    labels = [translator.translate_message(describe_fault(name)) for name in longest["problem"]]
    start_times = [translator.format_timestamp(time, label_offset) for time in longest["start"]]
    columns = [
        (translator("problems.problem"), labels),
        (translator("problems.start"), start_times),
        (translator("problems.intervals"), _format_counts(longest["intervals"])),
    ]
    caption = ""
    if len(problems) > len(longest):
        caption = translator("problems.truncated", listed_count=len(longest), count=len(problems))
    return ReportTable("problems", translator("problems.title"), columns, caption)


def _format_counts(counts: Iterable[int]) -> list[str]:
    return [f"{count:,}" for count in counts]


def _format_valid_percent(percentage: float) -> str:
    """Round down to two decimals, so that 100% means that no reading is missing or flagged."""
    return make_percent_formatter(2)(np.floor(100 * percentage + 1e-9) / 100)
