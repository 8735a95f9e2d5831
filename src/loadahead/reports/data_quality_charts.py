"""Charts of a history's readings: a time series with its gaps and faults, and a heat map."""

import numpy as np
import pandas as pd

from loadahead.algorithms.downsampling import compute_block_maxima, select_extreme_indices
from loadahead.analysis.daily_matrix import DailyMatrix
from loadahead.analysis.data_quality import clean_history
from loadahead.analysis.gaps_and_faults import GAP, label_intervals, list_problems
from loadahead.data.cleaning.fault_flags import FAULT_NAMES, describe_fault
from loadahead.data.history import History
from loadahead.data.interval_labels import get_label_offset
from loadahead.data.time_grid import HOUR
from loadahead.reports import charts
from loadahead.reports.chart_data import to_json_values, to_times_of_day
from loadahead.reports.charts import FigureSpec
from loadahead.reports.page import Chart
from loadahead.reports.translation import Translator

MAX_PLOTTED_GAPS = 2000
# The markers of each fault are downsampled to the minimum and maximum of this many buckets.
FAULT_BUCKET_COUNT = 1000
# The first two colors are those of the load and the gaps.
FIRST_FAULT_STYLE_INDEX = 2
MAX_HEAT_MAP_DAYS, MAX_HEAT_MAP_SLOTS = 1100, 96


def build_readings_figure(
    history: History,
    translator: Translator,
    height: int,
    bucket_count: int = charts.DEFAULT_BUCKET_COUNT,
) -> FigureSpec:
    """Plot the valid load as a line, gaps as bars below it, and flagged readings as markers.

    `height` is in pixels, and the line is downsampled to the extremes of `bucket_count` spans.
    """
    cleaned_history = clean_history(history)
    raw_load, valid_load = history.load, cleaned_history.load
    min_load, max_load = (valid_load if valid_load.count() else raw_load).agg(["min", "max"])
    margin = (max_load - min_load or 1) / 12
    traces = [
        charts.build_line_trace(
            valid_load.index,
            valid_load,
            translator("common.load"),
            {"color": charts.BLUE, "width": 1},
            buckets=bucket_count,
        )
    ]

    problems = list_problems(history)
    gaps = problems[problems["problem"] == GAP].nlargest(MAX_PLOTTED_GAPS, "intervals")
    if len(gaps):
        traces.append(_build_gap_trace(gaps, min_load - margin, translator))

    interval_labels = label_intervals(history).to_numpy()
    for style_index, fault in enumerate(FAULT_NAMES, FIRST_FAULT_STYLE_INDEX):
        if (flagged_load := raw_load[interval_labels == fault]).empty:
            continue
        selected_indices = select_extreme_indices(flagged_load.to_numpy(), FAULT_BUCKET_COUNT)
        flagged_load = flagged_load.iloc[selected_indices]
        # Outliers are clipped so that they do not set the y range. Hover labels are not clipped.
        traces.append(
            charts.build_scatter_trace(
                flagged_load.index,
                flagged_load.clip(min_load - margin / 2, max_load + margin / 2),
                translator.translate_message(describe_fault(fault)),
                style_index,
                size=8,
                customdata=flagged_load.tolist(),
                hovertemplate="%{x}<br>%{customdata:,.6~g}",
            )
        )
    x_axis = charts.build_time_axis(translator)
    y_axis = charts.build_load_axis(translator, cleaned_history.unit)
    figure = charts.build_figure(traces, x_axis, y_axis, height, hovermode="closest")
    return charts.shift_time_axis(figure, get_label_offset(history))


def build_heat_map_chart(cleaned_history: History, translator: Translator) -> Chart:
    """Plot the valid load by date and time of day, downsampled to block maxima if it is large."""
    matrix = DailyMatrix.from_history(cleaned_history)
    cells, days_per_cell, slots_per_cell = compute_block_maxima(
        matrix.loads, MAX_HEAT_MAP_DAYS, MAX_HEAT_MAP_SLOTS
    )
    step = cleaned_history.clock.step
    center_hours = (np.arange(cells.shape[1]) + 0.5) * slots_per_cell * step / HOUR
    trace = charts.build_heat_map_trace(
        matrix.dates[::days_per_cell],
        to_times_of_day(center_hours),
        cells.T,
        charts.format_load_title(translator, cleaned_history.unit),
        hovertemplate="%{x} %{y}<br>%{z:,.5~r}<extra></extra>",
    )
    figure = charts.build_figure(
        [trace],
        charts.build_time_axis(translator, days_only=True),
        charts.build_time_of_day_axis(translator),
        height=320,
        hovermode="closest",
    )
    sentences = [translator("heat_map.caption")]
    if days_per_cell * slots_per_cell > 1:
        sentences.append(translator("heat_map.downsampled"))
    caption = translator.join_sentences(sentences)
    return Chart("heat-map", translator("heat_map.title"), figure, caption)


def _build_gap_trace(gaps: pd.DataFrame, y_position: float, translator: Translator) -> FigureSpec:
    """Build a horizontal bar per gap, with end markers that stay visible at any zoom."""
    bounds = zip(to_json_values(gaps["start"]), to_json_values(gaps["end"]), strict=True)
    # None breaks the line between two gaps.
    x_values = [time for start, end in bounds for time in (start, end, None)]
    trace = charts.build_line_trace(
        range(len(x_values)),
        np.full(len(x_values), y_position),
        translator.translate_message(describe_fault(GAP)),
        {"color": charts.ORANGE, "width": 6},
        mode="lines+markers",
        marker={"symbol": "line-ns-open", "size": 10},
    )
    return trace | {"x": x_values, "hoverinfo": "x+name"}
