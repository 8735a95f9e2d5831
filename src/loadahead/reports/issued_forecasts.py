"""The accuracy of a store's issued forecasts, as a section or a whole report."""

import pandas as pd

from loadahead.data.history import History
from loadahead.data.interval_labels import get_label_offset
from loadahead.evaluation.issued_scores import select_common_rows, split_scored_rows
from loadahead.options import DEFAULT_PASS_MARK
from loadahead.reports import charts
from loadahead.reports.forecast_charts import build_forecast_traces, insert_gap_rows
from loadahead.reports.formatting import format_scores, join_details
from loadahead.reports.page import Block, Chart, Page, ReportTable, Section
from loadahead.reports.translation import Translator

PLOTTED_DURATION = pd.Timedelta(days=14)
LISTED_SCORES = ("mae", "mape", "nmae", "bias", "coverage", "peak_mae", "days_passed")


def build_issued_page(
    table: pd.DataFrame, scores: pd.DataFrame | None, history: History, translator: Translator
) -> Page:
    """Build a report with a section per horizon, which plots its alphabetically first model.

    `scores` is indexed by horizon, model and score. It is None if no actual load is available.
    """
    title = translator("issued.title")
    if scores is None:
        return Page(translator, title, history.name, [], summary=translator("issued.no_actuals"))
    sections = []
    for horizon in scores.index.unique("horizon"):
        tables = select_common_rows(split_scored_rows(table, history, horizon))
        model_rows = tables[min(tables)].dropna(subset="actual")
        horizon_scores = pd.DataFrame(scores.xs(horizon))
        sections.append(
            build_issued_section(
                model_rows,
                horizon_scores,
                history.clock.step,
                translator,
                horizon,
                get_label_offset(history),
            )
        )
    return Page(translator, title, history.name, sections)


def build_issued_section(
    rows: pd.DataFrame,
    scores: pd.DataFrame,
    step_seconds: int,
    translator: Translator,
    horizon: str = "",
    label_offset: int = 0,
) -> Section:
    """Build a chart of the last `PLOTTED_DURATION` of issued forecasts, and a table of scores.

    Args:
        rows: One model's issued forecasts, with `actual`.
        scores: Indexed by model and score.
        horizon: A suffix for the section's title and the chart's name.
        label_offset: That of `get_label_offset`, in seconds.
    """
    latest_rows = rows.drop_duplicates("time", keep="last").sort_values("time")
    is_recent = latest_rows["time"] > latest_rows["time"].max() - PLOTTED_DURATION
    plotted_rows = insert_gap_rows(latest_rows[is_recent], step_seconds)
    actual = plotted_rows.set_index("time")["actual"]
    traces = build_forecast_traces(plotted_rows, actual, translator, translator("common.forecast"))
    unit = rows["unit"].iloc[-1] if "unit" in rows else None
    figure = charts.build_figure(
        traces, charts.build_time_axis(translator), charts.build_load_axis(translator, unit)
    )
    charts.shift_time_axis(figure, label_offset)

    cells = format_scores(scores, translator)
    labels = [translator(f"scores.{score}", mark=DEFAULT_PASS_MARK) for score in LISTED_SCORES]
    columns = [("", labels)] + [
        (model, [cells[score][model_index] for score in LISTED_SCORES])
        for model_index, model in enumerate(scores.index.unique("model"))
    ]
    introduction = translator(
        "issued.introduction",
        count=rows["issued_at"].nunique(),
        day=translator.format_date(rows["time"].min(), "long"),
    )
    name = f"record-{horizon}" if horizon else "record"
    blocks: list[Block] = [Chart(name, "", figure), ReportTable(name, "", columns)]
    return Section(join_details(translator("issued.section_title"), horizon), blocks, introduction)
