"""The section of a forecast report that plots the weather and other covariates."""

import numpy as np

from loadahead.analysis.attribution import get_weather_on_day
from loadahead.analysis.forecast_analysis import ForecastAnalysis
from loadahead.arrays import Floats, Ints
from loadahead.data.covariates import Covariate
from loadahead.data.time_grid import DAY, HOUR, to_seconds
from loadahead.reports import charts
from loadahead.reports.page import Chart, Section
from loadahead.reports.translation import Translator

MAX_COVARIATE_CHARTS = 4
MIN_SAMPLE_SECONDS = HOUR // 4


def build_covariate_section(
    analysis: ForecastAnalysis, reference_day: int | None, translator: Translator
) -> Section | None:
    """Build a chart for each covariate except wind direction, or return None if there is none.

    `reference_day` is the day number of the attribution's reference, which is plotted too.
    """
    covariates = [
        covariate
        for covariate in analysis.daily_matrix.covariates
        if covariate.kind != "wind_direction"
    ][:MAX_COVARIATE_CHARTS]
    if not covariates:
        return None
    is_half_width = len(covariates) > 1
    blocks = [
        _build_covariate_chart(analysis, covariate, reference_day, translator, is_half_width)
        for covariate in covariates
    ]
    is_weather_only = all(covariate.kind != "unknown" for covariate in covariates)
    title = translator("covariates.weather_title" if is_weather_only else "covariates.title")
    return Section(title, blocks)


def _build_covariate_chart(
    analysis: ForecastAnalysis,
    covariate: Covariate,
    reference_day: int | None,
    translator: Translator,
    is_half_width: bool,
) -> Chart:
    """Plot `covariate` for the 24 hours before the forecast, the horizon and the reference day."""
    history, grid = analysis.history_as_of, analysis.history_as_of.clock
    stride = max(MIN_SAMPLE_SECONDS // grid.step, 1)
    horizon_seconds = to_seconds(analysis.table["time"])[::stride]
    past_seconds = np.arange(
        horizon_seconds[0] - DAY, horizon_seconds[0], max(grid.step, MIN_SAMPLE_SECONDS)
    )

    def build_trace(
        epoch_seconds: Ints, values: Floats, key: str, **style: object
    ) -> charts.FigureSpec:
        times = grid.to_timestamps(epoch_seconds)
        return charts.build_line_trace(times, values, translator(key), style)

    horizon_values = covariate.interpolate_as_of(history.as_of, horizon_seconds)
    past_values = covariate.interpolate_as_of(history.as_of, past_seconds)
    traces = [
        build_trace(past_seconds, past_values, "covariates.past", color=charts.BLACK),
        build_trace(
            horizon_seconds, horizon_values, "covariates.horizon", color=charts.BLUE, width=2.2
        ),
    ]
    if reference_day is not None:
        values = get_weather_on_day(history, covariate, reference_day, horizon_seconds)
        traces.append(
            build_trace(
                horizon_seconds, values, "covariates.reference_day", color=charts.GRAY, dash="dot"
            )
        )
    y_axis = charts.build_axis(_format_axis_title(covariate, translator), hoverformat=",.4~r")
    figure = charts.build_figure(traces, charts.build_time_axis(translator), y_axis, height=260)
    index = analysis.daily_matrix.covariates.index(covariate)
    name = f"weather-{index + 1}" if index else "weather"
    caption = translator("covariates.unavailable") if np.isnan(horizon_values).all() else ""
    return Chart(name, covariate.name, figure, caption, is_half_width)


def _format_axis_title(covariate: Covariate, translator: Translator) -> str:
    """A temperature's unit is a bare "°", because files seldom state Celsius or Fahrenheit."""
    name = charts.escape_label(covariate.name)
    if covariate.kind.startswith("temperature"):
        return translator("common.with_unit", name=name, unit="°")
    return name
