"""The sections on a load profile: typical days, weather dependence, modes and chaos diagnostics.

`tables` is the result of `analysis.load_profile.build_load_profile`, and `unit` that of the load.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from loadahead.analysis.titled_data import TitledFigure
from loadahead.arrays import Floats
from loadahead.models.features.day_types import DAY_KINDS
from loadahead.reports import charts, study
from loadahead.reports.chart_data import to_times_of_day
from loadahead.reports.formatting import (
    append_unit,
    format_column,
    make_formatter,
    make_percent_formatter,
)
from loadahead.reports.page import Block, Chart, ReportTable, Section
from loadahead.reports.translation import Translator

type Tables = Mapping[str, pd.DataFrame]


def build_profile_sections(
    tables: Tables, unit: str | None, translator: Translator
) -> Iterator[Section]:
    """Yield a section for each analysis in `tables`, then one on what the absent ones require."""
    builders = {
        "typical days": _build_typical_days_section,
        "temperature": _build_temperature_section,
        "spearman": _build_weather_section,
        "modes": _build_modes_section,
        "chaos": _build_chaos_section,
    }
    for name, build_section in builders.items():
        if name in tables:
            yield build_section(tables, unit, translator)
    requirements = [translator(f"requirements.{name}") for name in builders if name not in tables]
    if requirements:
        yield Section(translator("requirements.title"), bullet_points=requirements)


def describe_sensitivities(tables: Tables, unit: str | None, translator: Translator) -> list[str]:
    """Return a sentence per significant temperature slope, or one that says there is none.

    The list is empty if the history has no temperature.
    """
    if "sensitivity" not in tables:
        return []
    rows = tables["sensitivity"].itertuples(index=False)
    sentences = [
        translator(
            f"sensitivity.{side}",
            threshold=f"{threshold:z.1f}°",
            slope=append_unit(make_formatter(slope, 3, "+")(slope), unit),
            margin=make_formatter(slope, 3)(margin),
            percentage=make_percent_formatter(1, "+")(percentage),
        )
        for side, threshold, slope, margin, percentage in rows
    ]
    return sentences or [translator("sensitivity.not_significant")]


def _build_typical_days_section(
    tables: Tables, unit: str | None, translator: Translator
) -> Section:
    """Plot the median intraday profile by day type, and that of workdays by season."""
    blocks = []
    for name, title_key, label_table in (
        ("typical days", "profile.by_day_type", "day_types"),
        ("typical workdays", "profile.by_season", "seasons"),
    ):
        if name not in tables:
            continue
        profiles, times = tables[name].iloc[:, 1:], to_times_of_day(tables[name]["hour"])
        traces = [
            charts.build_line_trace(
                times, profiles[group], translator(f"{label_table}.{group}"), style
            )
            for group, style in charts.assign_line_styles(profiles.columns).items()
        ]
        x_axis = charts.build_time_of_day_axis(translator)
        y_axis = charts.build_load_axis(translator, unit)
        figure = charts.build_figure(traces, x_axis, y_axis, showlegend=True)
        chart_name = name.replace(" ", "-")
        blocks.append(Chart(chart_name, translator(title_key), figure, is_half_width=True))
    return Section(
        translator("profile.typical_days"), blocks, translator("profile.typical_days_introduction")
    )


def _build_temperature_section(tables: Tables, unit: str | None, translator: Translator) -> Section:
    """Plot daily mean load against temperature, with the fitted piecewise-linear response."""
    days, sensitivities = tables["temperature"], tables["sensitivity"]
    traces = [
        charts.build_scatter_trace(
            rows["temperature"],
            rows["load"],
            translator(f"day_types.{day_type}"),
            style_index,
            size=5,
            text=rows["date"].dt.strftime("%Y-%m-%d").tolist(),
        )
        for style_index, day_type in enumerate(DAY_KINDS)
        if len(rows := days[days["kind"] == day_type])
    ]
    if len(sensitivities) and (days["kind"] == "workday").any():
        traces.append(_build_response_trace(days, sensitivities, translator))
    x_axis = charts.build_axis(
        translator("profile.temperature_axis"), zeroline=False, hoverformat=".1f"
    )
    y_axis = charts.build_load_axis(translator, unit, "profile.daily_mean_load")
    figure = charts.build_figure(traces, x_axis, y_axis, height=360, hovermode="closest")
    return Section(
        translator("profile.temperature"),
        [Chart("temperature", "", figure, translator("profile.temperature_caption"))],
        bullet_points=describe_sensitivities(tables, unit, translator),
    )


def _build_response_trace(
    days: pd.DataFrame, sensitivities: pd.DataFrame, translator: Translator
) -> charts.FigureSpec:
    """Build the line base + sum(slope * max(sign * (temperature - threshold), 0)) for workdays.

    The sum is over the rows of `sensitivities`. `base` is the workdays' median residual.
    """
    workdays = days[days["kind"] == "workday"]
    signs = sensitivities["side"].map({"cold": -1, "heat": 1}).to_numpy(float)
    thresholds, slopes = sensitivities[["threshold", "per degree"]].to_numpy(float).T

    def compute_effect(temperatures: Floats) -> Floats:
        return np.maximum(signs * (temperatures[:, None] - thresholds), 0) @ slopes

    knots = np.sort([*days["temperature"].agg(["min", "max"]), *thresholds])
    base_load = (workdays["load"] - compute_effect(workdays["temperature"].to_numpy())).median()
    label, style = translator("profile.workday_fit"), {"color": charts.BLACK, "width": 2.4}
    return charts.build_line_trace(knots, base_load + compute_effect(knots), label, style)


def _build_weather_section(tables: Tables, unit: str | None, translator: Translator) -> Section:
    """Tabulate each weather factor's rank correlation with the load, and plot any regimes."""
    correlations = tables["spearman"]
    factors = [study.format_factor(name, translator) for name in correlations["factor"]]
    coefficients = list(map(make_formatter(1, 3, "+"), correlations["rho"]))
    check_marks = ["✓" if is_selected else "" for is_selected in correlations["kept"]]
    columns = [
        (translator("profile.factor"), factors),
        (translator("profile.rho"), coefficients),
        (translator("profile.used_for_regimes"), check_marks),
    ]
    title, caption = translator("profile.spearman"), translator("profile.spearman_caption")
    blocks: list[Block] = [ReportTable("spearman", title, columns, caption, is_half_width=True)]
    if "regimes" in tables:
        blocks += _build_regime_blocks(tables["regimes"], tables["regime days"], unit, translator)
    return Section(translator("profile.weather"), blocks)


def _build_regime_blocks(
    regime_means: pd.DataFrame, days: pd.DataFrame, unit: str | None, translator: Translator
) -> tuple[Chart, ReportTable]:
    """Plot daily load against the first weather factor by regime, and tabulate the means.

    Columns are selected by position, because a user's weather factor may have any name.

    Args:
        regime_means: Has the columns regime, days, load, and one per factor.
        days: Has the columns date, regime, load, and one per factor.
    """
    regimes, loads, first_factor = (days.iloc[:, index] for index in (1, 2, 3))
    factors = [study.format_factor(name, translator) for name in days.columns[3:]]
    labels = {
        regime: translator("profile.regime", number=regime) for regime in regime_means.iloc[:, 0]
    }
    traces = [
        charts.build_scatter_trace(
            first_factor[regimes == regime], loads[regimes == regime], label, style_index, size=5
        )
        for style_index, (regime, label) in enumerate(labels.items())
    ]
    x_axis = charts.build_axis(charts.escape_label(factors[0]), zeroline=False)
    y_axis = charts.build_load_axis(translator, unit, "profile.daily_mean_load")
    figure = charts.build_figure(traces, x_axis, y_axis, hovermode="closest")
    headings = [translator("profile.day_count"), translator("profile.daily_mean_load"), *factors]
    columns = [("", list(labels.values()))] + [
        (heading, format_column(regime_means.iloc[:, index]))
        for index, heading in enumerate(headings, 1)
    ]
    return (
        Chart("regimes", translator("profile.regimes"), figure, is_half_width=True),
        ReportTable("regimes", "", columns, translator("profile.regimes_caption")),
    )


def _build_modes_section(tables: Tables, unit: str | None, translator: Translator) -> Section:
    """Plot the variational mode decomposition, and tabulate each mode's period and variance."""
    modes, curves = tables["modes"], tables["mode curves"].set_index("time")
    labels = {"load": translator("common.load"), "residual": translator("profile.residual")}
    figure = study.build_stacked_chart(
        {labels.get(name, name): curves[name] for name in curves.columns}, translator
    )
    periods = [
        translator("profile.trend") if pd.isna(hours) else f"{hours:,.1f}"
        for hours in modes["period, h"]
    ]
    variances = list(map(make_percent_formatter(), modes["variance %"]))
    columns = [
        (translator("profile.mode"), modes["mode"].tolist()),
        (translator("profile.period"), periods),
        (translator("profile.variance"), variances),
    ]
    caption = translator("profile.modes_caption")
    blocks: list[Block] = [
        Chart("modes", "", figure),
        ReportTable("modes", "", columns, caption, is_half_width=True),
    ]
    unit_label = unit or translator("common.unknown_unit")
    introduction = translator("profile.modes_introduction", unit=unit_label)
    return Section(translator("profile.modes"), blocks, introduction)


def _build_chaos_section(tables: Tables, unit: str | None, translator: Translator) -> Section:
    """Tabulate the chaos diagnostics, and plot the curves that they are estimated from."""
    curves = TitledFigure("", "lines", tables["chaos curves"])
    blocks: list[Block] = [
        study.build_report_table("chaos", "", tables["chaos"], translator),
        *study.build_panel_charts("chaos", curves, translator),
    ]
    return Section(translator("profile.chaos"), blocks, translator("profile.chaos_caption"))
