"""Figures, axes, traces and shapes as Plotly's JSON dicts, for both pages and notebooks.

Each builder's `**options` are Plotly attributes, which override its defaults.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from html import escape
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from loadahead.algorithms.downsampling import select_extreme_indices
from loadahead.arrays import Floats
from loadahead.reports.chart_data import (
    Column,
    label_ambiguous_times,
    to_json_values,
    to_times_of_day,
)
from loadahead.reports.translation import Translator

# A figure, or a part of one: a trace, an axis, a shape or a line style.
type FigureSpec = dict[str, Any]

# The Okabe-Ito palette, which color-blind readers can distinguish. Dashes and marker symbols encode
# the same information redundantly.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
BLUE, ORANGE, GREEN, PINK, RED = COLORS[:5]
BLACK, GRAY, GRID_COLOR = "#1c2430", "#7d8794", "#e6e9ee"
DASH_STYLES = ("solid", "dash", "dot", "dashdot", "longdash")
MARKER_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x")
FONT = 'system-ui, "Segoe UI", "PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC", sans-serif'
# A long line is downsampled to the minimum and maximum of each bucket. This count is several times
# a screen's width in pixels.
DEFAULT_BUCKET_COUNT = 6000
# `build_marked_line_trace` adds markers to a line with fewer points than this.
MARKER_POINT_LIMIT = 30
MAX_LABEL_LENGTH = 40
DAY_MILLISECONDS = 86_400_000


def escape_label(name: object) -> str:
    """Truncate `name` to `MAX_LABEL_LENGTH`, and escape what Plotly would interpret in it.

    Plotly interprets HTML tags, $TeX$ and %{fields} in any text, including a user's names.
    """
    label = str(name)
    if len(label) > MAX_LABEL_LENGTH:
        label = f"{label[: MAX_LABEL_LENGTH - 1]}…"
    return escape(label, quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def assign_line_styles(names: Iterable[str]) -> dict[str, FigureSpec]:
    """Map each name to a line style. "actual" is always black, and the baseline "naive" gray."""
    fixed_styles: dict[str, FigureSpec] = {
        "actual": {"color": BLACK},
        "naive": {"color": GRAY, "dash": "dot"},
    }
    colors, dash_styles = cycle(COLORS), cycle(DASH_STYLES)
    return {
        name: fixed_styles.get(name) or {"color": next(colors), "dash": next(dash_styles)}
        for name in names
    }


def build_figure(
    traces: Iterable[FigureSpec],
    x_axis: FigureSpec,
    y_axis: FigureSpec,
    height: int = 300,
    **layout: Any,
) -> FigureSpec:
    """Build a figure of `height` pixels, with a legend if several `traces` have an entry in it."""
    data = list(traces)
    default_layout = {
        "height": height,
        "font": {"family": FONT, "size": 12, "color": BLACK},
        "margin": {"l": 10, "r": 16, "t": 10, "b": 10},
        "showlegend": sum(trace.get("showlegend", True) for trace in data) > 1,
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.02,
            "yanchor": "bottom",
            "traceorder": "normal",
        },
        "hovermode": "x unified",
        "hoverlabel": {"namelength": -1},
        "xaxis": x_axis,
        "yaxis": y_axis,
    }
    return {"data": data, "layout": default_layout | layout}


def shift_time_axis(figure: FigureSpec, label_offset: int) -> FigureSpec:
    """Move the traces and shapes of `figure` from interval starts to interval labels, in place.

    Its x values must be local times. `label_offset` is that of `get_label_offset`, in seconds.
    """
    if not label_offset:
        return figure

    def shift_times(times: list[str | None]) -> list[str | None]:
        offset = timedelta(seconds=label_offset)
        return [time and (datetime.fromisoformat(time) + offset).isoformat() for time in times]

    for trace in figure["data"]:
        trace["x"] = shift_times(trace["x"])
    for shape in figure["layout"].get("shapes", ()):
        if shape.get("xref") != "paper":
            shape["x0"], shape["x1"] = shift_times([shape["x0"], shape["x1"]])
    return figure


def build_axis(title: str, **options: Any) -> FigureSpec:
    """Build an axis, whose `title` may be empty."""
    axis: FigureSpec = {
        "automargin": True,
        "gridcolor": GRID_COLOR,
        "zerolinecolor": GRAY,
        "tickangle": 0,
        "exponentformat": "none",
        "separatethousands": True,
        "ticklabelstandoff": 3,
    }
    if title:
        axis["title"] = {"text": title, "standoff": 8, "font": {"size": 12}}
    return axis | options


def format_load_title(translator: Translator, unit: str | None, key: str = "common.load") -> str:
    """Format the catalog entry `key` as the title of an axis whose values are in `unit`."""
    unit_label = unit or translator("common.unknown_unit")
    return translator("common.with_unit", name=translator(key), unit=unit_label)


def build_load_axis(
    translator: Translator, unit: str | None, key: str = "common.load", **options: Any
) -> FigureSpec:
    """Build an axis for values in the load's `unit`, titled with the catalog entry `key`."""
    title = format_load_title(translator, unit, key)
    return build_axis(title, **({"hoverformat": ",.5~r"} | options))


def build_time_axis(translator: Translator, days_only: bool = False, **options: Any) -> FigureSpec:
    """Build a date axis whose tick labels depend on the zoom. `days_only` omits times of day."""
    max_hourly_spacing, min_monthly_spacing = DAY_MILLISECONDS - 1, 27 * DAY_MILLISECONDS
    day_format = translator("ticks.days")
    hour_format = day_format if days_only else translator("ticks.hours")
    tick_formats = [
        {"dtickrange": [None, max_hourly_spacing], "value": hour_format},
        {"dtickrange": [max_hourly_spacing, min_monthly_spacing], "value": day_format},
        {"dtickrange": [min_monthly_spacing, None], "value": translator("ticks.months")},
    ]
    hover_format = "%Y-%m-%d" if days_only else "%Y-%m-%d %H:%M"
    return build_axis(
        "", type="date", tickformatstops=tick_formats, hoverformat=hover_format, **options
    )


def build_time_of_day_axis(translator: Translator) -> FigureSpec:
    """Build a 24-hour axis for the values of `to_times_of_day`."""
    return build_axis(
        translator("common.time_of_day"),
        type="date",
        range=to_times_of_day(np.array([0, 24])),
        dtick=DAY_MILLISECONDS / 4,
        tickformat="%H:%M",
    )


def build_line_trace(
    x: Column,
    y: Column,
    name: str,
    style: FigureSpec,
    *,
    buckets: int = DEFAULT_BUCKET_COUNT,
    **options: Any,
) -> FigureSpec:
    """Build a line, downsampled to the minimum and maximum of each of `buckets` spans.

    If no two consecutive values are finite, a line would be invisible, so markers are used.
    """
    y_values = np.asarray(y, float)
    selected_indices = select_extreme_indices(y_values, buckets)
    x_values = pd.Index(x)[selected_indices]
    trace: FigureSpec = {
        "type": "scatter",
        "x": to_json_values(x_values),
        "y": to_json_values(y_values[selected_indices]),
        "name": escape_label(name),
        "mode": "lines" if np.isfinite(np.diff(y_values)).any() else "markers",
        "line": {"width": 1.8} | style,
    }
    if hover_labels := label_ambiguous_times(x_values):
        trace["hovertext"] = hover_labels
    return trace | options


def build_marked_line_trace(
    x: Column, y: Column, name: str, style: FigureSpec, **options: Any
) -> FigureSpec:
    """Build a line that also has markers if it has fewer than `MARKER_POINT_LIMIT` points."""
    trace = build_line_trace(x, y, name, style, **options)
    if len(y) < MARKER_POINT_LIMIT:
        trace |= {"mode": "lines+markers", "marker": {"size": 5}}
    return trace


def build_interval_traces(x: Column, lower: Column, upper: Column, name: str) -> list[FigureSpec]:
    """Build the two traces that fill the area between `lower` and `upper`."""
    edge_style = {"width": 0, "color": BLUE}
    fill_color = "rgba(0, 114, 178, 0.18)"
    return [
        build_line_trace(x, lower, name, edge_style, showlegend=False, legendgroup=name),
        build_line_trace(
            x, upper, name, edge_style, fill="tonexty", fillcolor=fill_color, legendgroup=name
        ),
    ]


def build_scatter_trace(
    x: Column, y: Column, name: str, style_index: int, size: int = 6, **options: Any
) -> FigureSpec:
    """Build markers of `size` pixels. `style_index` selects their color and symbol, cyclically."""
    trace = {
        "type": "scatter",
        "mode": "markers",
        "x": to_json_values(x),
        "y": to_json_values(y),
        "name": escape_label(name),
        "marker": {
            "color": COLORS[style_index % len(COLORS)],
            "symbol": MARKER_SYMBOLS[style_index % len(MARKER_SYMBOLS)],
            "size": size,
            "opacity": 0.75,
        },
    }
    return trace | options


def build_bar_trace(x: Column, y: Column, name: str, color: str, **options: Any) -> FigureSpec:
    """Build bars of one `color`."""
    trace = {
        "type": "bar",
        "x": to_json_values(x),
        "y": to_json_values(y),
        "name": escape_label(name),
        "marker": {"color": color},
    }
    return trace | options


def build_heat_map_trace(x: Column, y: Column, z: Floats, title: str, **options: Any) -> FigureSpec:
    """Build a heat map of `z`, of shape (len(y), len(x)), with `title` on its color bar."""
    trace = {
        "type": "heatmap",
        "x": to_json_values(x),
        "y": to_json_values(y),
        "z": to_json_values(z),
        "name": "",
        "colorscale": "Cividis",
        "colorbar": {
            "title": {"text": title, "side": "right"},
            "thickness": 12,
            "outlinewidth": 0,
            "exponentformat": "none",
            "separatethousands": True,
        },
        "hoverongaps": False,
    }
    return trace | options


def build_reference_line(
    position: object, is_vertical: bool = False, color: str = GRAY, **options: Any
) -> FigureSpec:
    """Build a layout shape: a dashed line across the chart at the y (or x) value `position`."""
    fixed_axis, spanned_axis = ("x", "y") if is_vertical else ("y", "x")
    shape = {
        "type": "line",
        f"{fixed_axis}0": position,
        f"{fixed_axis}1": position,
        f"{spanned_axis}0": 0,
        f"{spanned_axis}1": 1,
        f"{spanned_axis}ref": "paper",
        "line": {"color": color, "width": 1.2, "dash": "dash"},
    }
    return shape | options


def build_shaded_region(start: object, end: object, **options: Any) -> FigureSpec:
    """Build a layout shape that shades the x values from `start` to `end`, behind the traces."""
    shape = {
        "type": "rect",
        "x0": start,
        "x1": end,
        "y0": 0,
        "y1": 1,
        "yref": "paper",
        "fillcolor": "rgba(230, 159, 0, 0.16)",
        "line": {"width": 0},
        "layer": "below",
    }
    return shape | options
