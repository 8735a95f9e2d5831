"""The charts of a backtest: forecasts, grouped errors, worst days, calibration, daily accuracy."""

import pandas as pd

from loadahead.data.actuals import get_scorable_load
from loadahead.data.interval_labels import get_label_offset
from loadahead.data.time_grid import to_seconds
from loadahead.evaluation.backtest_analysis import GROUPINGS, BacktestAnalysis
from loadahead.evaluation.metrics import select_relative_metric
from loadahead.models.features.day_types import get_day_kinds
from loadahead.reports import charts
from loadahead.reports.alerts import translate_degradation_reason
from loadahead.reports.chart_data import Column, to_times_of_day
from loadahead.reports.charts import FigureSpec
from loadahead.reports.forecast_charts import build_forecast_traces, insert_gap_rows
from loadahead.reports.formatting import append_unit, join_details, make_formatter
from loadahead.reports.page import Chart, Section
from loadahead.reports.translation import Translator

WORST_DAY_COUNT = 4
# More months than this are plotted as lines.
MAX_MONTH_BARS = 3
# A longer backtest is plotted as daily peaks, because its two curves would be illegible.
MAX_FULL_RESOLUTION_DAYS = 45


def get_load_unit(analysis: BacktestAnalysis) -> str | None:
    """Return the unit of the backtest's tables, or None if the input states none."""
    rows = analysis.tables["naive"]
    return rows["unit"].iloc[0] if "unit" in rows else None


def get_nominal_coverage(analysis: BacktestAnalysis) -> float:
    """Return the probability between the outermost quantiles, or 0 if there is no interval."""
    levels = list(analysis.quantile_levels.values())
    return round(levels[-1] - levels[0], 9) if levels else 0


def build_overview_chart(analysis: BacktestAnalysis, model: str, translator: Translator) -> Chart:
    """Plot the actual load and the latest forecast by `model` over the whole backtest."""
    rows = analysis.get_latest_forecasts(model)
    is_daily = rows["date"].nunique() > MAX_FULL_RESOLUTION_DAYS
    if is_daily:
        rows = rows.groupby("date")[["actual", "forecast"]].max().rename_axis("time").reset_index()
    else:
        rows = _fill_gaps_with_actuals(rows, analysis)
    styles = charts.assign_line_styles(["actual", *analysis.tables])
    traces = [
        charts.build_line_trace(
            rows["time"], rows[column], label, {"color": style["color"], "width": 1}
        )
        for column, label, style in (
            ("actual", translator("common.actual"), styles["actual"]),
            ("forecast", model, styles[model]),
        )
    ]
    x_axis = charts.build_time_axis(translator, days_only=is_daily)
    y_axis = charts.build_load_axis(translator, get_load_unit(analysis))
    title = translator("backtest.daily_peaks") if is_daily else ""
    label_offset = 0 if is_daily else get_label_offset(analysis.history)
    figure = charts.shift_time_axis(charts.build_figure(traces, x_axis, y_axis), label_offset)
    return Chart("backtest", title, figure)


def build_error_section(analysis: BacktestAnalysis, translator: Translator) -> Section:
    """Plot each model's MAE for each of `GROUPINGS`."""
    styles, unit = charts.assign_line_styles(analysis.tables), get_load_unit(analysis)
    blocks = []
    for grouping in GROUPINGS:
        y_axis = charts.build_load_axis(translator, unit, "scores.mae", rangemode="tozero")
        grouped_mae = analysis.compute_grouped_mae(grouping)
        figure = _build_grouped_figure(grouped_mae, grouping, styles, y_axis, translator)
        name, title = f"by-{grouping.replace(' ', '-')}", translator(f"groupings.{grouping}")
        blocks.append(Chart(name, title, figure, is_half_width=True))
    return Section(translator("backtest.errors_title"), blocks)


def build_worst_days_section(
    analysis: BacktestAnalysis, model: str, translator: Translator
) -> Section:
    """Plot the `WORST_DAY_COUNT` days with the highest MAE of the latest forecast by `model`."""
    rows, unit = analysis.get_latest_forecasts(model), get_load_unit(analysis)
    daily_mae = (rows["forecast"] - rows["actual"]).abs().groupby(rows["date"]).mean().dropna()
    worst_mae = daily_mae.nlargest(WORST_DAY_COUNT)
    blocks = []
    for rank, (date, mae) in enumerate(zip(worst_mae.index, worst_mae, strict=True), 1):
        day_rows = rows[rows["date"] == date]
        plotted_rows = _fill_gaps_with_actuals(day_rows, analysis)
        actual = plotted_rows.set_index("time")["actual"]
        figure = charts.build_figure(
            build_forecast_traces(plotted_rows, actual, translator, model),
            charts.build_time_axis(translator),
            charts.build_load_axis(translator, unit),
            height=260,
        )
        charts.shift_time_axis(figure, get_label_offset(analysis.history))
        day_type = get_day_kinds(analysis.history.calendar.get_day_table(date, date)).iloc[0]
        longest_reason = max(day_rows["degraded"], key=len)
        caption = join_details(
            f"{translator('scores.mae')} {append_unit(make_formatter(mae)(mae), unit)}",
            translator("day_types.holiday") if day_type == "holiday" else "",
            translate_degradation_reason(longest_reason, analysis.degradation_reasons, translator),
        )
        title = translator.format_date(date, "long")
        blocks.append(Chart(f"worst-{rank}", title, figure, caption, is_half_width=True))
    return Section(translator("backtest.worst_days_title", model=model), blocks)


def build_calibration_section(analysis: BacktestAnalysis, translator: Translator) -> Section | None:
    """Plot quantile calibration and interval coverage, or return None without quantiles."""
    observed_percentages = 100 * analysis.compute_calibration()
    if observed_percentages.empty:
        return None
    styles = charts.assign_line_styles(analysis.tables)
    blocks = [_build_calibration_chart(observed_percentages, styles, translator)]
    if nominal_percentage := 100 * get_nominal_coverage(analysis):
        blocks.append(_build_coverage_chart(analysis, nominal_percentage, styles, translator))
    return Section(translator("calibration.title"), blocks)


def build_accuracy_section(
    analysis: BacktestAnalysis, model: str, model_scores: pd.Series, translator: Translator
) -> Section | None:
    """Plot each model's daily accuracy against the pass mark, or return None if no day has one.

    The introduction and the y range refer to `model`, whose `model_scores` are indexed by score.
    """
    accuracies, pass_mark = analysis.compute_daily_accuracy().dropna(how="all"), analysis.pass_mark
    if accuracies.empty:
        return None
    styles = charts.assign_line_styles(analysis.tables)
    marker_size = 5 if len(accuracies) > 100 else 7
    traces = []
    for index, name in enumerate(accuracies.columns):
        trace = charts.build_scatter_trace(
            accuracies.index, accuracies[name], name, index, marker_size
        )
        trace["marker"]["color"] = styles[name]["color"]
        traces.append(trace)
    pass_mark_label = translator("accuracy.pass_mark", mark=pass_mark)
    pass_mark_line = charts.build_reference_line(
        pass_mark, color=charts.RED, name=pass_mark_label, showlegend=True
    )

    # The range ignores other models, because the baseline's worst days would compress the rest.
    model_accuracies = accuracies[model].dropna()
    lowest = min(model_accuracies.min(), pass_mark)
    y_axis = charts.build_axis(
        translator("accuracy.axis"),
        range=[lowest - (100 - lowest) / 5, 100 + (100 - lowest) / 30],
        hoverformat=".2f",
    )
    x_axis = charts.build_time_axis(translator, days_only=True)
    figure = charts.build_figure(traces, x_axis, y_axis, shapes=[pass_mark_line], showlegend=True)

    introduction = translator(
        "accuracy.introduction",
        model=model,
        passed_count=(model_accuracies >= pass_mark).sum(),
        day_count=len(model_accuracies),
        mark=pass_mark,
    )
    sentences = [translator("accuracy.caption")]
    if select_relative_metric(model_scores) != "mape":
        sentences.append(translator("backtest.near_zero"))
    chart = Chart("daily-accuracy", "", figure, translator.join_sentences(sentences))
    return Section(translator("scores.daily_accuracy"), [chart], introduction)


def _fill_gaps_with_actuals(rows: pd.DataFrame, analysis: BacktestAnalysis) -> pd.DataFrame:
    """Add the rows between non-contiguous forecasts, with the actual load and a NaN forecast."""
    grid = analysis.history.clock
    rows = insert_gap_rows(rows, grid.step)
    intervals = grid.find_interval(to_seconds(rows["time"]))
    return rows.assign(actual=get_scorable_load(analysis.history, intervals))


def _build_grouped_figure(
    table: pd.DataFrame,
    grouping: str,
    styles: dict[str, FigureSpec],
    y_axis: FigureSpec,
    translator: Translator,
) -> FigureSpec:
    """Plot `table`, with a row per group and a column per model, as bars or as lines."""
    x_values: Column
    has_few_months = grouping == "month" and len(table) <= MAX_MONTH_BARS
    if grouping == "day type" or has_few_months or table.empty:
        x_values = [
            translator(f"day_types.{group}") if grouping == "day type" else str(group)
            for group in table.index
        ]
        traces = [
            charts.build_bar_trace(x_values, table[model], model, styles[model]["color"])
            for model in table.columns
        ]
        x_axis = charts.build_axis("", type="category")
        return charts.build_figure(traces, x_axis, y_axis, height=260, bargap=0.45)

    if grouping == "month":
        x_values = pd.PeriodIndex(table.index).to_timestamp()
        x_axis = charts.build_time_axis(translator, days_only=True)
    elif grouping == "lead":
        x_values, x_axis = table.index, charts.build_axis(translator("backtest.lead_time_axis"))
    else:
        x_values, x_axis = to_times_of_day(table.index), charts.build_time_of_day_axis(translator)
    traces = [
        charts.build_marked_line_trace(x_values, table[model], model, styles[model])
        for model in table.columns
    ]
    return charts.build_figure(traces, x_axis, y_axis, height=260)


def _build_calibration_chart(
    observed_percentages: pd.DataFrame, styles: dict[str, FigureSpec], translator: Translator
) -> Chart:
    """Plot a reliability diagram. The table has a row per quantile level and a column per model."""
    diagonal_style = {"color": charts.BLACK, "width": 1}
    traces = [
        charts.build_line_trace(
            [0, 100], [0, 100], translator("calibration.ideal"), diagonal_style, hoverinfo="skip"
        )
    ]
    traces += [
        charts.build_marked_line_trace(
            100 * observed_percentages.index, observed_percentages[model], model, styles[model]
        )
        for model in observed_percentages.columns
    ]
    x_axis, y_axis = (
        charts.build_axis(translator(key), range=[0, 100], hoverformat=".1f")
        for key in ("calibration.level_axis", "calibration.observed_axis")
    )
    return Chart(
        "calibration",
        translator("calibration.quantiles_title"),
        charts.build_figure(traces, x_axis, y_axis, height=280),
        translator("calibration.quantiles_caption"),
        is_half_width=True,
    )


def _build_coverage_chart(
    analysis: BacktestAnalysis,
    nominal_percentage: float,
    styles: dict[str, FigureSpec],
    translator: Translator,
) -> Chart:
    """Plot each model's interval coverage by time of day, against the nominal coverage."""
    y_axis = charts.build_axis(
        translator("calibration.coverage_axis"), range=[0, 102], hoverformat=".1f"
    )
    coverage = 100 * analysis.compute_coverage("time of day")
    figure = _build_grouped_figure(coverage, "time of day", styles, y_axis, translator)
    nominal_label = translator("calibration.nominal_coverage", coverage=f"{nominal_percentage:g}%")
    nominal_line = charts.build_reference_line(
        nominal_percentage, color=charts.BLACK, name=nominal_label, showlegend=True
    )
    figure["layout"] |= {"height": 280, "showlegend": True, "shapes": [nominal_line]}
    return Chart("coverage", translator("calibration.coverage_title"), figure, is_half_width=True)
