"""The chart of a forecast: recent readings, prediction intervals and the point forecast."""

import numpy as np
import pandas as pd

from loadahead.analysis.forecast_analysis import ForecastAnalysis
from loadahead.data.history import History
from loadahead.data.interval_labels import get_label_offset
from loadahead.data.time_grid import DAY, HOUR
from loadahead.evaluation.metrics import parse_quantile_columns
from loadahead.reports import charts
from loadahead.reports.chart_data import to_json_values
from loadahead.reports.charts import FigureSpec
from loadahead.reports.formatting import format_nominal_coverage
from loadahead.reports.translation import Translator

# The plotted history is twice as long as the forecast, within these bounds.
MIN_HISTORY_SECONDS, MAX_HISTORY_SECONDS = 12 * HOUR, 3 * DAY
# Older readings are not plotted, because the forecast would occupy too little of the time axis.
MAX_DATA_AGE_SECONDS = 7 * DAY


def build_forecast_traces(
    table: pd.DataFrame, actual: pd.Series, translator: Translator, name: str
) -> list[FigureSpec]:
    """Build the traces of the actual load, the prediction intervals and the point forecast.

    Quantiles are paired from the outside in. An unpaired quantile is plotted as a dotted line.

    Args:
        table: One model's rows, with `time`, `forecast` and any quantile columns.
        actual: The load, indexed by time.
        name: The point forecast's label in the legend.
    """
    times, actual_label = table["time"], translator("common.actual")
    traces = [charts.build_line_trace(actual.index, actual, actual_label, {"color": charts.BLACK})]
    levels = parse_quantile_columns(
        [column for column in table.columns if table[column].notna().any()]
    )
    columns = list(levels)
    for lower, upper in zip(columns[: len(columns) // 2], columns[::-1], strict=False):
        coverage = format_nominal_coverage(levels[lower], levels[upper])
        label = translator("forecast.interval", coverage=coverage)
        traces += charts.build_interval_traces(times, table[lower], table[upper], label)
    if len(columns) % 2:
        unpaired = columns[len(columns) // 2]
        style = {"color": charts.BLUE, "dash": "dot", "width": 1}
        traces.append(charts.build_line_trace(times, table[unpaired], unpaired, style))
    style = {"color": charts.BLUE, "width": 2.6}
    traces.append(charts.build_line_trace(times, table["forecast"], name, style, meta="forecast"))
    return traces


def select_recent_load(history_as_of: History, table: pd.DataFrame) -> pd.Series:
    """Return the load to plot before the forecast `table`, indexed by time."""
    grid = history_as_of.clock
    readings_end = grid.get_interval_start(int(history_as_of.reading_intervals[-1]) + 1)
    is_recent = history_as_of.as_of - readings_end <= MAX_DATA_AGE_SECONDS
    window_end = readings_end if is_recent else history_as_of.as_of
    window_seconds = int(
        np.clip(2 * len(table) * grid.step, MIN_HISTORY_SECONDS, MAX_HISTORY_SECONDS)
    )
    return history_as_of.drop_before(grid.find_interval(window_end - window_seconds)).load


def build_forecast_figure(
    analysis: ForecastAnalysis, translator: Translator, limit: float | None
) -> FigureSpec:
    """Build a report's main figure, with every model, the peak, degraded spans and any `limit`."""
    table, tables, history = analysis.table, analysis.forecast.tables, analysis.history_as_of
    times, summary = table["time"], analysis.summary
    name = analysis.model if len(tables) > 1 else translator("common.forecast")
    traces = build_forecast_traces(table, select_recent_load(history, table), translator, name)

    styles = charts.assign_line_styles(dict.fromkeys([analysis.model, *tables]))
    traces += [
        charts.build_line_trace(times, tables[model]["forecast"], model, style)
        for model, style in styles.items()
        if model != analysis.model
    ]
    start_time, peak_time = to_json_values(pd.DatetimeIndex([times.iloc[0], summary["peak_time"]]))
    traces.append(
        charts.build_scatter_trace(
            [peak_time],
            [summary["peak"]],
            translator("common.peak"),
            style_index=0,
            size=10,
            showlegend=False,
            hoverinfo="skip",
            cliponaxis=False,
        )
    )

    shapes = [
        charts.build_reference_line(start_time, is_vertical=True),
        *_build_degraded_regions(table, translator),
    ]
    if limit is not None:
        shapes.append(
            charts.build_reference_line(
                limit, color=charts.RED, name=translator("risk.limit"), showlegend=True
            )
        )

    # On a narrow screen, page.js limits the plotted history to the minimum.
    narrow_start = times.iloc[0] - pd.Timedelta(seconds=MIN_HISTORY_SECONDS)
    label_offset = get_label_offset(history)
    narrow_end = times.iloc[-1] + pd.Timedelta(seconds=label_offset)
    narrow_range = to_json_values(pd.DatetimeIndex([narrow_start, narrow_end]))
    figure = charts.build_figure(
        traces,
        charts.build_time_axis(translator),
        charts.build_load_axis(translator, history.unit),
        height=380,
        shapes=shapes,
        meta={"narrow_range": narrow_range},
    )
    return charts.shift_time_axis(figure, label_offset)


def insert_gap_rows(table: pd.DataFrame, step_seconds: int) -> pd.DataFrame:
    """Insert NaN rows between non-contiguous forecasts, so that a line breaks there.

    If there are gaps, the quantile columns are dropped, because a filled area cannot break.
    """
    times = pd.date_range(
        table["time"].iloc[0], table["time"].iloc[-1], freq=f"{step_seconds}s", name="time"
    )
    if len(times) == len(table):
        return table
    quantile_columns = list(parse_quantile_columns(table.columns))
    return table.drop(columns=quantile_columns).set_index("time").reindex(times).reset_index()


def _build_degraded_regions(table: pd.DataFrame, translator: Translator) -> list[FigureSpec]:
    """Build a shaded region for each run of degraded rows, with one legend entry for all."""
    # These alternate between the first row of a run and the row after its last.
    edge_indices = np.flatnonzero(np.diff(table["degraded"] != "", prepend=False, append=False))
    edge_times = to_json_values(table["time"].iloc[np.minimum(edge_indices, len(table) - 1)])
    label = translator("common.degraded")
    return [
        charts.build_shaded_region(start, end, name=label, showlegend=index == 0)
        for index, (start, end) in enumerate(zip(edge_times[::2], edge_times[1::2], strict=True))
    ]
