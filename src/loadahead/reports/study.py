"""A study's HTML page, and its directory of CSV files."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from pathlib import Path

import pandas as pd

from loadahead.analysis.chaos_diagnostics import X_AXIS_LABELS
from loadahead.analysis.titled_data import SD_SUFFIX, TitledFigure
from loadahead.errors import InputError
from loadahead.io.writers.atomic_write import write_table
from loadahead.messages import Message
from loadahead.reports import charts
from loadahead.reports.formatting import format_column, format_standard_deviations
from loadahead.reports.page import Chart, Page, ReportTable, Section
from loadahead.reports.translation import Translator
from loadahead.studies.labels import describe_label
from loadahead.studies.study_result import StudyResult

PAGE_FILE_NAME = "report.html"
SUBPLOT_HEIGHT_PIXELS = 84
# A time axis with more days than this takes the page's full width.
MAX_HALF_WIDTH_DAYS = 2


def save_study(study: StudyResult, output_directory: Path, translator: Translator) -> None:
    """Write the scores and each table and figure as CSV files, and the page that shows them."""
    try:
        output_directory.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(
            Message("studies.error.directory", path=output_directory, reason=error.strerror)
        ) from None
    write_table(study.scores, output_directory / "scores.csv")
    for outputs in (study.tables, study.figures):
        for name, output in outputs.items():
            write_table(output.data, output_directory / f"{name}.csv")
    build_study_page(study, translator).save(output_directory / PAGE_FILE_NAME)


def build_study_page(study: StudyResult, translator: Translator) -> Page:
    """Build a page with one section for all tables, and one for each figure."""
    translate = translator.translate_message

    def iterate_sections() -> Iterator[Section]:
        tables = [
            build_report_table(name, translate(table.title_message), table.data, translator)
            for name, table in study.tables.items()
        ]
        yield Section(translate(Message("studies.page.tables")), tables)
        for name, figure in study.figures.items():
            panel_charts = build_panel_charts(name, figure, translator, study.unit)
            yield Section(translate(figure.title_message), panel_charts)

    return Page(
        translator,
        translate(study.title_message),
        translate(study.protocol_message),
        iterate_sections(),
        summary=translate(Message("common.sentences", sentences=_describe_best_models(study))),
        messages=study.messages,
    )


def build_report_table(
    name: str, title: str, data: pd.DataFrame, translator: Translator
) -> ReportTable:
    """Format `data` with translated labels, and each standard deviation in its mean's cell."""
    columns, label_column_count = [], 0
    headings = (heading for heading in data.columns if not heading.endswith(SD_SUFFIX))
    for index, heading in enumerate(headings):
        cells = format_column(data[heading])
        if not pd.api.types.is_numeric_dtype(data[heading]):
            translate_cell = format_factor if heading == "factor" else _translate_label
            cells = [translate_cell(cell, translator) for cell in cells]
            # Only the leading text columns are row labels.
            if label_column_count == index:
                label_column_count += 1
        suffixes = format_standard_deviations(data, heading, "±")
        cells = [cell + suffix for cell, suffix in zip(cells, suffixes, strict=True)]
        columns.append((_translate_label(heading, translator), cells))
    return ReportTable(name, title, columns, label_column_count=label_column_count)


def format_factor(factor_name: str, translator: Translator) -> str:
    """Translate the statistic in a weather factor's column name, but not the covariate's name."""
    covariate_name, _, statistic = factor_name.rpartition(", daily ")
    if covariate_name and statistic in ("max", "min"):
        message = Message(f"studies.page.daily_{statistic}", name=covariate_name)
        return translator.translate_message(message)
    return factor_name


def build_panel_charts(
    name: str, figure: TitledFigure, translator: Translator, unit: str | None = None
) -> list[Chart]:
    """Build the charts of `figure`, named `name`, `name-2` and so on.

    Each panel is one chart, except that modes are stacked in a single chart, and points get a chart
    for each pair of axes.
    """
    rows_by_panel = {str(panel): rows for panel, rows in figure.data.groupby("panel", sort=False)}
    titles = {panel: _translate_figure_label(figure, panel, translator) for panel in rows_by_panel}
    if figure.kind == "points":
        # A three-dimensional scatter plot is not readable on paper or on a phone.
        titled_specs = [
            ("", _build_scatter_chart(figure, axis_pair, translator))
            for axis_pair in combinations(figure.axes, 2)
        ]
    elif figure.kind == "heat map":
        titled_specs = [
            (titles[panel], _build_heat_map(rows, figure.axes, translator))
            for panel, rows in rows_by_panel.items()
        ]
    elif set(figure.data["series"]) == {"mode"}:
        modes = {
            titles[panel]: rows.set_index("time")["load"] for panel, rows in rows_by_panel.items()
        }
        titled_specs = [("", build_stacked_chart(modes, translator))]
    else:
        titled_specs = [
            (titles[panel], _build_line_chart(figure, panel, rows, unit, translator))
            for panel, rows in rows_by_panel.items()
        ]
    is_full_width = figure.axes[0] == "time" and any(
        rows["time"].dt.date.nunique() > MAX_HALF_WIDTH_DAYS for rows in rows_by_panel.values()
    )
    return [
        Chart(
            f"{name}-{number}" if number > 1 else name,
            title[:1].upper() + title[1:] if len(titled_specs) > 1 else "",
            spec,
            is_half_width=not is_full_width,
        )
        for number, (title, spec) in enumerate(titled_specs, 1)
    ]


def build_stacked_chart(
    series_by_name: Mapping[str, pd.Series], translator: Translator
) -> charts.FigureSpec:
    """Stack time series vertically, with a shared time axis and a y-axis for each."""
    traces, y_axes, subplot_count = [], {}, len(series_by_name)
    for number, (name, values) in enumerate(series_by_name.items(), 1):
        style = {"color": charts.BLUE, "width": 1}
        traces.append(
            charts.build_line_trace(
                values.index, values, name, style, yaxis=f"y{number}", buckets=2000
            )
        )
        # The subplot's extent as fractions of the chart's height, with a gap below it.
        bottom, top = 1 - (number - 0.16) / subplot_count, 1 - (number - 1) / subplot_count
        y_axes[f"yaxis{number}"] = charts.build_axis(
            name, domain=[bottom, top], nticks=5, zeroline=False, hoverformat=",.4~r"
        )
    x_axis = charts.build_time_axis(translator, anchor=f"y{subplot_count}")
    height = 40 + SUBPLOT_HEIGHT_PIXELS * subplot_count
    return charts.build_figure(
        traces, x_axis, y_axes.pop("yaxis1"), height, showlegend=False, **y_axes
    )


def _translate_label(label: str, translator: Translator) -> str:
    return translator.translate_message(describe_label(label))


def _translate_figure_label(figure: TitledFigure, label: str, translator: Translator) -> str:
    """Translate the name of a panel or a series of `figure`."""
    return translator.translate_message(figure.label_messages.get(label, describe_label(label)))


def _describe_best_models(study: StudyResult) -> tuple[Message, ...]:
    """Name the model with the lowest MAE under each protocol, excluding the leakage controls."""
    scores = study.scores[~study.scores["model"].isin(study.leaking_models)]
    messages = []
    for protocol, rows in scores.groupby("protocol", sort=False):
        mae_by_model = rows.groupby("model")["mae"].mean().dropna()
        if mae_by_model.get("naive", 0) > 0:
            messages.append(
                Message(
                    "studies.page.best_model",
                    protocol=describe_label(str(protocol)),
                    model=describe_label(str(mae_by_model.idxmin())),
                    ratio=float(mae_by_model.min() / mae_by_model["naive"]),
                )
            )
    return tuple(messages)


def _build_line_chart(
    figure: TitledFigure, panel: str, rows: pd.DataFrame, unit: str | None, translator: Translator
) -> charts.FigureSpec:
    """Plot the `rows` of one `panel`, with a line for each series."""
    x_column, y_column = figure.axes
    # A series has the same color in all panels, except that the chaos panels have unrelated series.
    is_chaos_panel = panel in X_AXIS_LABELS
    styles = charts.assign_line_styles((rows if is_chaos_panel else figure.data)["series"].unique())
    traces = [
        charts.build_marked_line_trace(
            series_rows[x_column],
            series_rows[y_column],
            _translate_figure_label(figure, str(series), translator),
            styles[str(series)] | {"width": 1.4},
            buckets=1000,
        )
        for series, series_rows in rows.groupby("series", sort=False)
    ]
    if x_column == "time":
        if panel in figure.error_panels:
            y_axis = _build_error_axis(unit, translator)
        else:
            y_axis = charts.build_load_axis(translator, unit)
        return charts.build_figure(traces, charts.build_time_axis(translator), y_axis)
    axis_labels = figure.axes
    if is_chaos_panel:
        y_label = rows["series"].iloc[0] if len(traces) == 1 else "ratio"
        axis_labels = [X_AXIS_LABELS[panel], y_label]
    x_axis, y_axis = (
        charts.build_axis(_translate_label(label, translator), hoverformat=",.4~r")
        for label in axis_labels
    )
    return charts.build_figure(traces, x_axis, y_axis | {"exponentformat": "power"}, 260)


def _build_error_axis(unit: str | None, translator: Translator) -> charts.FigureSpec:
    title = Message("studies.page.error_axis", unit=unit or translator("common.unknown_unit"))
    return charts.build_axis(translator.translate_message(title), hoverformat=",.5~r")


def _build_scatter_chart(
    figure: TitledFigure, axis_pair: tuple[str, str], translator: Translator
) -> charts.FigureSpec:
    """Plot two columns of `figure` against each other, with a color for each series."""
    x_column, y_column = axis_pair
    traces = [
        charts.build_scatter_trace(
            rows[x_column],
            rows[y_column],
            _translate_figure_label(figure, str(series), translator),
            index,
            8,
        )
        for index, (series, rows) in enumerate(figure.data.groupby("series", sort=False))
    ]

    def build_column_axis(column: str) -> charts.FigureSpec:
        if pd.api.types.is_datetime64_any_dtype(figure.data[column]):
            return charts.build_time_axis(translator, True)
        title = charts.escape_label(format_factor(column, translator))
        return charts.build_axis(title, zeroline=False)

    return charts.build_figure(
        traces, build_column_axis(x_column), build_column_axis(y_column), hovermode="closest"
    )


def _build_heat_map(
    rows: pd.DataFrame, axes: list[str], translator: Translator
) -> charts.FigureSpec:
    """Plot the third of the columns `axes` as a color over the first two."""
    x_column, y_column, value_column = axes
    grid = rows.pivot_table(value_column, y_column, x_column)
    trace = charts.build_heat_map_trace(
        grid.columns, grid.index, grid.to_numpy(), _translate_label(value_column, translator)
    )
    x_axis, y_axis = (
        charts.build_axis(_translate_label(column, translator), type="category")
        for column in (x_column, y_column)
    )
    return charts.build_figure([trace], x_axis, y_axis, hovermode="closest")
