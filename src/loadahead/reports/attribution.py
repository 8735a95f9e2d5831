"""The section that attributes a forecast's difference from a reference day to its components."""

import pandas as pd

from loadahead.analysis.attribution import ATTRIBUTION_COMPONENTS, Attribution
from loadahead.data.time_grid import HOUR
from loadahead.reports import charts
from loadahead.reports.formatting import append_unit, count_decimals, make_formatter
from loadahead.reports.page import Block, Chart, Page, ReportTable, Section
from loadahead.reports.translation import Translator

COMPONENT_COLORS = frozendict(
    zip(ATTRIBUTION_COMPONENTS, (charts.ORANGE, charts.GREEN, charts.PINK), strict=True)
)
# A smaller weight would be labeled "0%".
MIN_PLOTTED_WEIGHT = 0.005


def build_attribution_page(attribution: Attribution, translator: Translator) -> Page:
    """Build a report that has only the attribution section."""
    table = attribution.table
    peak_time = table["time"].iloc[table["forecast"].argmax()]
    section = build_attribution_section(attribution, peak_time, translator)
    return Page(translator, translator("attribution.title"), "", [section])


def build_attribution_section(
    attribution: Attribution, peak_time: pd.Timestamp, translator: Translator
) -> Section:
    """Build the chart of the components, their values at `peak_time`, and any member weights."""
    table = attribution.table.set_index("time")
    magnitude = table["forecast"].abs().max()
    format_load, format_change = make_formatter(magnitude), make_formatter(magnitude, sign="+")

    peak_day_rows = table[pd.DatetimeIndex(table.index).date == peak_time.date()]
    breakdown = pd.DataFrame([table.iloc[table.index.get_loc(peak_time)], peak_day_rows.mean()])
    breakdown = breakdown.round(count_decimals(magnitude))
    # `level` absorbs the rounding error, so that the displayed values add up.
    other_terms = breakdown[["reference", "weather", "calendar"]].sum(axis=1)
    breakdown["level"] = breakdown["forecast"] - other_terms
    at_peak, daily_mean = breakdown.iloc[0], breakdown.iloc[1]

    is_higher = at_peak["forecast"] >= at_peak["reference"]
    difference = format_load(abs(at_peak["forecast"] - at_peak["reference"]))
    introduction = translator(
        "attribution.introduction_higher" if is_higher else "attribution.introduction_lower",
        difference=append_unit(difference, attribution.unit),
        day=translator.format_date(attribution.reference, "long"),
        **{component: format_change(at_peak[component]) for component in ATTRIBUTION_COMPONENTS},
    )

    def format_terms(terms: pd.Series) -> list[str]:
        return [
            format_change(value) if name in ATTRIBUTION_COMPONENTS else format_load(value)
            for name, value in terms.items()
        ]

    reference_label = translator.format_date(attribution.reference, "short")
    row_labels = [
        translator("attribution.reference_row", day=reference_label),
        *(translator(f"components.{component}") for component in ATTRIBUTION_COMPONENTS),
        translator("common.forecast"),
    ]
    peak_label = translator.format_date(peak_time, "day_and_time", attribution.label_offset)
    hours = len(peak_day_rows) * attribution.step / HOUR
    columns = [
        (attribution.unit or "", row_labels),
        (translator("attribution.peak_column", time=peak_label), format_terms(at_peak)),
        (translator("attribution.mean_column", hours=f"{hours:.3g}"), format_terms(daily_mean)),
    ]
    table_title, caption = translator("attribution.table_title"), translator("attribution.caption")
    blocks: list[Block] = [
        Chart("reasons", "", _build_components_figure(attribution, translator)),
        ReportTable("reasons", table_title, columns, caption, is_half_width=True),
    ]
    if len(weights := attribution.weights.loc[[peak_time.date()]].mean()) > 1:
        blocks.append(_build_weights_chart(weights[weights >= MIN_PLOTTED_WEIGHT], translator))
    return Section(translator("attribution.title"), blocks, introduction)


def _build_components_figure(attribution: Attribution, translator: Translator) -> charts.FigureSpec:
    """Plot each component over time, above their sum as a filled area."""
    table = attribution.table
    total_trace = charts.build_line_trace(
        table["time"],
        table["forecast"] - table["reference"],
        translator("attribution.total"),
        {"color": charts.BLACK, "width": 1.2},
        fill="tozeroy",
        fillcolor="rgba(28, 36, 48, 0.07)",
    )
    component_traces = [
        charts.build_line_trace(
            table["time"],
            table[component],
            translator(f"components.{component}"),
            {"color": COMPONENT_COLORS[component], "dash": dash, "width": 2.2},
        )
        for component, dash in zip(ATTRIBUTION_COMPONENTS, charts.DASH_STYLES, strict=False)
    ]
    y_axis = charts.build_load_axis(
        translator, attribution.unit, "attribution.difference_axis", hoverformat="+,.4~r"
    )
    figure = charts.build_figure(
        [total_trace, *component_traces], charts.build_time_axis(translator), y_axis
    )
    return charts.shift_time_axis(figure, attribution.label_offset)


def _build_weights_chart(weights: pd.Series, translator: Translator) -> Chart:
    """Plot `weights`, which are fractions indexed by ensemble member, as horizontal bars."""
    percentages = 100 * weights.sort_values()
    member_labels = [translator(f"members.{member}") for member in percentages.index]
    trace = charts.build_bar_trace(
        percentages,
        member_labels,
        "",
        charts.BLUE,
        orientation="h",
        hoverinfo="skip",
        text=[f"{percentage:.0f}%" for percentage in percentages],
        textposition="outside",
        cliponaxis=False,
    )
    x_axis = charts.build_axis(
        translator("attribution.weight_axis"),
        range=[0, 1.15 * percentages.max()],
        tickvals=list(range(0, 101, 20)),
    )
    y_axis = charts.build_axis("", ticklabelstandoff=6)
    figure = charts.build_figure([trace], x_axis, y_axis, height=60 + 24 * len(member_labels))
    title = translator("attribution.weights_title")
    caption = translator("attribution.weights_caption")
    return Chart("weights", title, figure, caption, is_half_width=True)
