"""Sun et al.: weather regimes and a stacked BiLSTM, against shallower and unclustered networks."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from operator import itemgetter
from typing import override

import numpy as np

from loadahead.algorithms.training import TrainedNetwork
from loadahead.analysis.titled_data import TitledFigure, TitledTable
from loadahead.arrays import compute_nanmean
from loadahead.data.history import History
from loadahead.data.time_grid import to_seconds
from loadahead.errors import InputError
from loadahead.messages import Message, Severity
from loadahead.models.features.daily_weather import DailyWeather
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.features.weather_regimes import WeatherRegimes
from loadahead.models.networks.mkfc_bilstm import MkfcBilstm
from loadahead.studies import clustering
from loadahead.studies.experiment import DAY_AHEAD, Experiment
from loadahead.studies.model_variants import BASELINES, NO_DESEASONALIZATION, ModelVariant
from loadahead.studies.periods import Period
from loadahead.studies.results import ExperimentResults, PlotRange, select_last_day
from loadahead.studies.study_result import StudyResult

TRAIN_DAYS, TEST_DAYS = 31, 14
PROPOSED_MODEL = "mkfc-bilstm"
STACKED_LABEL = "bilstm, 3 layers"
POOLED_LABEL = "mkfc, pooled only"
LAYER_COUNTS = frozendict(
    {"bilstm": 1, "bilstm, 2 layers": 2, STACKED_LABEL: 3, "bilstm, 4 layers": 4}
)


@dataclass(frozen=True, kw_only=True)
class PooledOnlyBilstm(MkfcBilstm):
    """The control for the regimes: the same validation days and pooled network, and no others."""

    @override
    def train_regime_networks(self, *_: object) -> dict[int, TrainedNetwork]:
        return {}


def select_default_periods(history: History, candidates: list[Period]) -> list[Period]:
    """Select the warmest and the coldest candidate, like the paper's summer and winter periods.

    With no temperature, select the latest candidate.
    """
    for covariate in history.covariates:
        if not covariate.kind.startswith("temperature"):
            continue
        period_times = [
            history.clock.get_interval_start(period.get_intervals(history)) for period in candidates
        ]
        mean_temperatures = np.array(
            [
                compute_nanmean(covariate.interpolate_as_of(history.as_of, times), 0)
                for times in period_times
            ]
        )
        if np.isfinite(mean_temperatures).any():
            warmest = candidates[np.nanargmax(mean_temperatures)]
            coldest = candidates[np.nanargmin(mean_temperatures)]
            return [warmest] if warmest == coldest else [warmest, coldest]
    return candidates[:1]


def build_variants(has_weather: bool) -> list[ModelVariant]:
    """List the variants to compare, with those that need weather only if `has_weather`."""
    variants = [
        *BASELINES,
        ModelVariant("bp", "bp"),
        ModelVariant("lstm", "lstm"),
        *(
            ModelVariant(label, "bilstm", {"layers": count})
            for label, count in LAYER_COUNTS.items()
        ),
        ModelVariant("3 layers, plain load", "bilstm", {"layers": 3, **NO_DESEASONALIZATION}),
    ]
    if not has_weather:
        return variants
    return [
        *variants,
        ModelVariant("3 layers, weather inputs", "bilstm", {"layers": 3, "weather_inputs": True}),
        ModelVariant(
            POOLED_LABEL,
            PROPOSED_MODEL,
            adapt_model=lambda model, _: PooledOnlyBilstm(**asdict(model)),
        ),
        ModelVariant(PROPOSED_MODEL, PROPOSED_MODEL),
        ModelVariant("mkfc, 2 regimes", PROPOSED_MODEL, {"clusters": 2}),
        ModelVariant("mkfc, regimes chosen", PROPOSED_MODEL, {"clusters": 0}),
        ModelVariant("fcm regimes", PROPOSED_MODEL, {"clustering": "fcm"}),
        ModelVariant("kfcm regimes", PROPOSED_MODEL, {"clustering": "kfcm"}),
        ModelVariant("dbscan regimes", PROPOSED_MODEL, {"clustering": "dbscan"}),
        ModelVariant(
            "mkfc, plain load, as paper",
            PROPOSED_MODEL,
            {"regime_start": "fresh", **NO_DESEASONALIZATION},
        ),
    ]


def replicate_paper(experiment: Experiment) -> StudyResult:
    """Run the variants, and build the paper's tables and figures under the paper's numbers."""
    periods, first_period = experiment.periods, experiment.periods[0]
    period_without_weather = _find_period_without_weather(experiment)
    has_weather = period_without_weather is None
    has_full_weeks = all(period.day_count >= 7 for period in periods)
    runs = experiment.run_variants(build_variants(has_weather), include_week_ahead=has_full_weeks)
    results = ExperimentResults(experiment, runs)
    tables: dict[str, TitledTable] = {}
    figures: dict[str, TitledFigure] = {}
    messages: list[Message] = []

    if period_without_weather is None:
        regimes = {
            period: results.get_first_run(PROPOSED_MODEL, period, DAY_AHEAD).forecaster.regimes
            for period in periods
        }
        weather = {str(period.first.date()): regimes[period].weather for period in periods}
        tables["table-1"] = clustering.build_correlation_table(weather)
        tables["regime-count"] = clustering.build_cluster_count_table(weather, experiment.seeds[0])
        panel = Message("studies.panel.before", date=str(first_period.first.date()))
        figures["figure-4"] = clustering.build_regime_scatter_figure(regimes[first_period], panel)
        messages += _describe_days_without_weather(experiment.history, regimes)
    else:
        date = str(period_without_weather.first.date())
        messages.append(Message("studies.sun.too_little_weather", Severity.WARNING, date=date))
    if not has_full_weeks:
        messages.append(Message("studies.sun.no_week_ahead"))

    tables["table-2"] = clustering.build_agreement_table(experiment.seeds)
    tables["table-3"] = results.build_error_table(
        Message("studies.sun.depth_table"), {"model": ["bp", "lstm", *LAYER_COUNTS]}
    )
    figures["figure-5"] = results.build_forecast_figure(
        Message("studies.sun.networks_figure"),
        ["bp", "lstm", "bilstm", STACKED_LABEL],
        [PlotRange(Message("studies.panel.last_test_day"), first_period, select_last_day)],
    )
    if has_weather:
        figures["figure-6"] = _build_regime_day_figure(results, first_period)
    for index, period in enumerate(periods):
        table_number, figure_number = 4 + index, 7 + index
        tables[f"table-{table_number}"] = _build_period_table(results, period, table_number)
        if has_weather:
            figures[f"figure-{figure_number}"] = results.build_forecast_figure(
                Message("studies.sun.regime_effect_figure", number=figure_number),
                [POOLED_LABEL, PROPOSED_MODEL],
                [PlotRange(period.message, period)],
            )
    return results.build_study_result(Message("studies.sun.title"), tables, figures, messages)


def _find_period_without_weather(experiment: Experiment) -> Period | None:
    """Return the first period whose training days have too little weather to cluster."""
    for period in experiment.periods:
        try:
            history = experiment.get_training_history(period)
            DailyWeather.from_series(ScaledSeries.from_history(history, experiment.window_days))
        except InputError:
            return period
    return None


def _describe_days_without_weather(
    history: History, regimes_by_period: dict[Period, WeatherRegimes]
) -> Iterator[Message]:
    """Yield a warning for each period with test days whose regime cannot be assigned."""
    clock, series = history.clock, ScaledSeries.from_history(history, TRAIN_DAYS)
    for period, regimes in regimes_by_period.items():
        times = clock.get_interval_start(period.get_intervals(history))
        days = np.unique(clock.to_local_days(times))
        factors = regimes.weather.get_factors(series, clock.get_day_starts(days), days)
        if day_count := int(np.isnan(factors).any(axis=1).sum()):
            yield Message(
                "studies.sun.days_without_weather",
                Severity.WARNING,
                period=period.message,
                count=day_count,
            )


def _build_period_table(results: ExperimentResults, period: Period, number: int) -> TitledTable:
    """Tabulate each variant's errors in `period`, and its shortest day-ahead run time."""
    title = Message("studies.sun.period_table", number=number, period=period.message)
    errors, scores = results.build_error_table(title, {"period": [str(period)]}), results.scores
    day_ahead = scores[(scores["period"] == str(period)) & (scores["protocol"] == DAY_AHEAD)]
    return replace(
        errors,
        title_message=Message("studies.sun.title_with_timing", title=errors.title_message),
        data=errors.data.join(day_ahead.groupby("model")["seconds"].min(), on="model"),
    )


def _build_regime_day_figure(results: ExperimentResults, period: Period) -> TitledFigure:
    """Plot the last test day of each regime in `period`."""
    run = results.get_first_run(PROPOSED_MODEL, period, DAY_AHEAD)
    history = results.experiment.history
    days = history.clock.to_local_days(to_seconds(run.table["time"]))
    labels = run.forecaster.regimes.assign_regimes(
        ScaledSeries.from_history(history, TRAIN_DAYS), history.clock.get_day_starts(days), days
    )
    ranges = []
    for label in np.unique(labels):
        is_last_day = days == days[labels == label].max()
        ranges.append(PlotRange(clustering.describe_regime(label), period, itemgetter(is_last_day)))
    return results.build_forecast_figure(
        Message("studies.sun.regime_day_figure"), [PROPOSED_MODEL], ranges
    )
