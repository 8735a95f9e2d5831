"""The section that compares the day of a forecast's peak with the most similar past days."""

import numpy as np
import pandas as pd

from loadahead.analysis.forecast_analysis import ForecastAnalysis
from loadahead.arrays import Floats
from loadahead.data.interval_labels import get_label_offset
from loadahead.data.time_grid import DAY, HOUR, parse_day_number, to_seconds
from loadahead.evaluation.metrics import MIN_DAY_FRACTION
from loadahead.reports import charts
from loadahead.reports.chart_data import to_times_of_day
from loadahead.reports.formatting import make_formatter
from loadahead.reports.page import Block, Chart, ReportTable, Section
from loadahead.reports.translation import Translator


def build_similar_days_section(analysis: ForecastAnalysis, translator: Translator) -> Section:
    """Build the chart and the table of the similar days. The history must have a complete day."""
    similar_days, matrix = analysis.find_similar_days(), analysis.daily_matrix
    row_indices = [parse_day_number(day) - matrix.day_numbers[0] for day in similar_days["date"]]
    loads = matrix.loads[row_indices]
    forecast = _select_peak_day_forecast(analysis)
    blocks: list[Block] = [
        _build_chart(analysis, similar_days, loads, forecast, translator),
        _build_table(analysis, similar_days, loads, forecast, translator),
    ]
    title, introduction = translator("similar_days.title"), translator("similar_days.introduction")
    return Section(title, blocks, introduction)


def _select_peak_day_forecast(analysis: ForecastAnalysis) -> pd.Series:
    """Return the forecast for the day of the peak, indexed by seconds since local midnight.

    Only the first occurrence of a repeated hour is included.
    """
    table = analysis.table
    rows = table[table["time"].dt.date == analysis.summary["peak_time"].date()]
    forecast = rows["forecast"].set_axis(to_seconds(rows["time"].dt.tz_localize(None)) % DAY)
    return forecast[~forecast.index.duplicated()]


def _build_chart(
    analysis: ForecastAnalysis,
    similar_days: pd.DataFrame,
    loads: Floats,
    forecast: pd.Series,
    translator: Translator,
) -> Chart:
    """Plot `forecast` and `loads`, of shape (similar days, slots), against the time of day."""
    step = analysis.history_as_of.clock.step
    slot_times = to_times_of_day(np.arange(forecast.index[0] % step, DAY, step) / HOUR)
    styles = charts.assign_line_styles(map(str, range(len(similar_days) + 1)))
    forecast_style, *day_styles = styles.values()
    traces = [
        charts.build_line_trace(
            to_times_of_day(forecast.index / HOUR),
            forecast,
            translator("common.forecast"),
            forecast_style | {"width": 2.6},
        )
    ]
    for day, load, style in zip(similar_days["date"], loads, day_styles, strict=True):
        traces.append(charts.build_line_trace(slot_times, load, str(day), style))
    x_axis = charts.build_time_of_day_axis(translator)
    y_axis = charts.build_load_axis(translator, analysis.history_as_of.unit)
    figure = charts.build_figure(traces, x_axis, y_axis, height=320)
    return Chart("similar", "", charts.shift_time_axis(figure, get_label_offset(analysis.history)))


def _build_table(
    analysis: ForecastAnalysis,
    similar_days: pd.DataFrame,
    loads: Floats,
    forecast: pd.Series,
    translator: Translator,
) -> ReportTable:
    """Tabulate each day's type, mean temperature and peak within the slots of `forecast`."""
    matrix = analysis.daily_matrix
    peak_day_index = analysis.peak_day - matrix.day_numbers[0]
    peak_day_label = translator.format_date(analysis.summary["peak_time"], "short")
    day_labels = [
        translator("similar_days.forecast_row", day=peak_day_label),
        *(translator.format_date(day, "long") for day in similar_days["date"]),
    ]
    day_types = [
        translator(f"day_types.{day_type}")
        for day_type in (matrix.kinds.iloc[peak_day_index], *similar_days["kind"])
    ]
    slots = forecast.index.to_numpy() // analysis.history_as_of.clock.step
    peaks = [forecast.max(), *np.fmax.reduce(loads[:, slots], axis=1)]
    is_whole_day = len(slots) >= MIN_DAY_FRACTION * matrix.series.slots
    peak_heading = translator("common.peak" if is_whole_day else "similar_days.partial_day_peak")
    columns = [
        (translator("common.day"), day_labels),
        (translator("common.day_type"), day_types),
        (peak_heading, list(map(make_formatter(np.nanmax(np.abs(peaks))), peaks))),
    ]
    if matrix.temperature:
        hourly_temperatures = matrix.get_hourly_covariate(matrix.temperature)[peak_day_index]
        temperatures = [pd.Series(hourly_temperatures).mean(), *similar_days["temperature"]]
        cells = list(map(make_formatter(1, 2, suffix="°"), temperatures))
        columns.append((translator("similar_days.mean_temperature"), cells))
    return ReportTable("similar", "", columns, label_column_count=2)
