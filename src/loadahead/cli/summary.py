"""Terminal summaries of a forecast and of scores."""

import numpy as np
import pandas as pd
from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from loadahead.analysis.daily_summary import summarize_days, summarize_fleet
from loadahead.analysis.scenarios import Risk
from loadahead.arrays import Floats
from loadahead.data.fleet import Fleet
from loadahead.data.history import History
from loadahead.data.interval_labels import format_interval_label, get_label_offset
from loadahead.data.units import is_energy_unit
from loadahead.evaluation.metrics import parse_quantile_columns
from loadahead.messages import Message
from loadahead.reports.formatting import (
    Formatter,
    format_probability,
    format_scores,
    make_formatter,
    make_percent_formatter,
)
from loadahead.reports.translation import get_translator

# The size of the text chart, in characters.
CHART_HEIGHT, MIN_CHART_WIDTH, MAX_CHART_WIDTH = 6, 16, 96
MAX_COLUMNS_PER_VALUE = 4
# A character cell filled from zero to eight eighths.
BLOCK_GLYPHS = " ▁▂▃▄▅▆▇█"
ASCII_GLYPHS = "  ...ooo#"
# A day with a lower probability of exceeding the limit is not listed.
MIN_LISTED_PROBABILITY = 0.01


def build_forecast_summary(
    table: pd.DataFrame, title: str, history: History, width: int, is_ascii_only: bool
) -> Group:
    """Build a text chart of at most `width` characters, and a row per day, for each model."""
    parts: list[Text | Table] = []
    for model, rows in table.groupby("model", sort=False) if "model" in table else [("", table)]:
        heading = f"{title} by {model!s}" if model else title
        if "unit" in rows:
            heading += f" in {rows['unit'].iloc[0]}"
        heading += f", issued {rows['issued_at'].iloc[0]:%Y-%m-%d %H:%M}"
        format_load = make_formatter(rows["forecast"].abs().max())
        parts += [
            Text(f"\n{heading}\n", "bold"),
            _draw_chart(rows, format_load, get_label_offset(history), width, is_ascii_only),
            _build_day_table(rows, format_load, history),
        ]
    return Group(*parts)


def build_fleet_summary(table: pd.DataFrame, fleet: Fleet, title: str) -> Group:
    """Build a row for each series, with its peak, valley and degradation reasons."""
    summary = Table("Series", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("Peak", "at", "Valley"):
        summary.add_column(heading, justify="right")
    summary.add_column("Degraded")
    for _, row in summarize_fleet(table, fleet).iterrows():
        format_load = make_formatter(max(abs(row["peak"]), abs(row["valley"])))
        peak_label = format_interval_label(row["peak_time"], get_label_offset(fleet[row["series"]]))
        summary.add_row(
            ", ".join(row[column] for column in ("series", "model") if column in row),
            format_load(row["peak"]),
            f"{row['peak_time']:%a} {peak_label}",
            format_load(row["valley"]),
            row["degraded"],
            style="yellow" if row["degraded"] else None,
        )
    heading = f"\n{title}, issued {table['issued_at'].iloc[0]:%Y-%m-%d %H:%M}"
    return Group(Text(heading, "bold"), summary)


def format_risk(risk: Risk) -> str:
    """Format the probability of exceeding the limit, overall and on each likely day."""
    total = Message(
        "cli.risk.below" if risk.limit < 0 else "cli.risk.above",
        limit=risk.limit,
        probability=format_probability(risk.chance),
    )
    days = risk.by_day[risk.by_day["chance"] >= MIN_LISTED_PROBABILITY]
    if len(days) == len(risk.by_day) == 1:
        return Message("cli.risk.one_day", total=total, hours=days["hours"].iloc[0]).render()
    lines = [
        Message("cli.risk.day", date=date, probability=format_probability(probability), hours=hours)
        for date, probability, hours in days.itertuples(index=False)
    ]
    return "\n".join(message.render() for message in (total, *lines))


def build_score_table(scores: pd.DataFrame, title: str, pass_mark: float) -> Group:
    """Build a row for each metric and a column for each model."""
    translator, table = get_translator("en"), Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in [*scores.index.unique("model"), "Skipped"]:
        table.add_column(heading, justify="right")
    cells = format_scores(scores, translator)
    for metric, rows in scores.groupby("score", sort=False):
        skipped_count = rows["skipped"].max()
        total_count = skipped_count + rows["used"].min()
        table.add_row(
            translator(f"scores.{metric}", mark=pass_mark),
            *cells[str(metric)],
            f"{skipped_count:,} of {total_count:,} {rows['of'].iloc[0]}" if skipped_count else "0",
        )
    return Group(Text(f"\n{title}", "bold"), table)


def build_fleet_score_table(scores: pd.DataFrame, title: str) -> Group:
    """Build a row for each series, with every model's normalized MAE."""
    errors = scores["value"].xs("nmae", level="score").astype(float).unstack(sort=False)
    table = Table("MAE / mean |load|", box=box.SIMPLE_HEAD, pad_edge=False)
    format_percent = make_percent_formatter(2)
    for model in errors.columns:
        table.add_column(str(model), justify="right")
    for name, row in errors.iterrows():
        table.add_row(str(name), *map(format_percent, row))
    table.add_row("Median", *map(format_percent, errors.median()), style="bold")
    return Group(Text(f"\n{title}", "bold"), table)


def _build_day_table(rows: pd.DataFrame, format_load: Formatter, history: History) -> Table:
    columns = list(parse_quantile_columns(list(rows.columns)))
    bounds = [columns[0], columns[-1]] if len(columns) > 1 else columns
    table = Table("Day", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in ("Peak", "at", f"{' to '.join(bounds)} there", "Valley", "at", "Energy"):
        table.add_column(heading, justify="right")
    label_offset = get_label_offset(history)
    for _, day in summarize_days(rows, history.clock.step).iterrows():
        length = "" if np.isclose(day["hours"], 24) else f", {day['hours']:.3g} h"
        table.add_row(
            f"{day['date']:%a %d %b}{length}{' !' if day['degraded'] else ''}",
            format_load(day["peak"]),
            format_interval_label(day["peak_time"], label_offset),
            " to ".join(format_load(day[column]) for column in bounds),
            format_load(day["valley"]),
            format_interval_label(day["valley_time"], label_offset),
            make_formatter(day["energy"])(day["energy"]),
            style="yellow" if day["degraded"] else None,
        )
    is_energy = "unit" in rows and is_energy_unit(rows["unit"].iloc[0])
    captions = [] if is_energy else ["Energy is load x hours."]
    if (rows["degraded"] != "").any():
        captions.append("! marks a degraded day.")
    table.caption, table.caption_justify = " ".join(captions), "left"
    return table


def _draw_chart(
    rows: pd.DataFrame, format_load: Formatter, label_offset: int, width: int, is_ascii_only: bool
) -> Text:
    values: Floats = rows["forecast"].to_numpy()
    low, high = values.min(), values.max()
    labels = [format_load(high), *[""] * (CHART_HEIGHT - 2), format_load(low)]
    label_width = max(map(len, labels))
    column_count = max(min(width - label_width - 2, MAX_CHART_WIDTH), MIN_CHART_WIDTH)
    if len(values) <= column_count:
        column_count = len(values) * min(column_count // len(values), MAX_COLUMNS_PER_VALUE)
    # Each column shows its maximum, so that downsampling never hides the peak.
    maxima = np.maximum.reduceat(values, np.arange(column_count) * len(values) // column_count)
    eighths = 1 + np.rint((maxima - low) / (high - low or 1) * (8 * CHART_HEIGHT - 1)).astype(int)
    glyphs, chart = ASCII_GLYPHS if is_ascii_only else BLOCK_GLYPHS, Text(no_wrap=True)
    for line, label in enumerate(labels):
        fills = np.clip(eighths - 8 * (CHART_HEIGHT - 1 - line), 0, 8)
        chart.append(f"{label:>{label_width}} ", "dim")
        chart.append("".join(glyphs[fill] for fill in fills) + "\n", "cyan")
    axis, last_time = (
        f"{time:%a} {format_interval_label(time, label_offset)}"
        for time in rows["time"].iloc[[0, -1]]
    )
    if column_count > 2 * len(axis):
        axis += last_time.rjust(column_count - len(axis))
    return chart.append(" " * (label_width + 1) + axis, "dim")
