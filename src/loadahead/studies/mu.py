"""Mu et al.: VMD and LSTMs tuned by the artificial hummingbird algorithm (AHA).

The comparison is with BP and RBF networks, and with LSTMs that use no decomposition.
"""

from typing import Any

import numpy as np
import pandas as pd

from loadahead.algorithms.vmd import vmd
from loadahead.analysis.titled_data import TitledFigure, TitledTable
from loadahead.data.history import History
from loadahead.messages import Message
from loadahead.models.networks.causal_vmd import CausalVmd
from loadahead.studies.experiment import ONE_STEP, Experiment
from loadahead.studies.labels import describe_label
from loadahead.studies.leakage_control import LeakingVmdLstm
from loadahead.studies.model_variants import (
    BASELINES,
    NO_DESEASONALIZATION,
    ModelVariant,
    TrainedForecasters,
)
from loadahead.studies.periods import Period
from loadahead.studies.results import (
    MAIN_PROTOCOLS,
    METRIC_LABELS,
    ExperimentResults,
    PlotRange,
    aggregate_over_seeds,
    select_last_day,
)
from loadahead.studies.study_result import StudyResult

TRAIN_DAYS, TEST_DAYS = 31, 14
PROPOSED_MODEL = "vmd-aha-lstm"
COMPARISON_MODELS = ("bp", "rbf", "lstm", "aha-lstm")
NO_SEARCH = frozendict(rounds=0)


def select_default_periods(history: History, candidates: list[Period]) -> list[Period]:
    """Select the latest candidate."""
    return candidates[:1]


def build_variants(experiment: Experiment) -> list[ModelVariant]:
    """List the variants to compare, including two controls that leak the test periods."""
    history = experiment.history
    schedules = [
        experiment.build_schedule(period, protocol)
        for period in experiment.periods
        for protocol in MAIN_PROTOCOLS
    ]
    future_histories = {
        int(schedule.issue_times[0]): history.slice_as_of(
            history.clock.get_interval_start(int(schedule.stop_intervals[-1]))
        )
        for schedule in schedules
    }

    def add_leakage(model: Any, forecasters: TrainedForecasters) -> Any:
        return LeakingVmdLstm.from_model(model, future_histories)

    def add_leakage_to_tuned_model(model: Any, forecasters: TrainedForecasters) -> Any:
        search_result = forecasters[PROPOSED_MODEL].networks[0].search_result
        return add_leakage(model.apply_search_result(search_result), forecasters)

    return [
        *BASELINES,
        *(ModelVariant(name, name) for name in COMPARISON_MODELS),
        ModelVariant("vmd-lstm", PROPOSED_MODEL, NO_SEARCH),
        ModelVariant(PROPOSED_MODEL, PROPOSED_MODEL),
        ModelVariant(
            "LEAKS: vmd-aha-lstm",
            PROPOSED_MODEL,
            adapt_model=add_leakage_to_tuned_model,
            has_leakage=True,
        ),
        ModelVariant("lstm, plain load", "lstm", NO_DESEASONALIZATION),
        ModelVariant("vmd-lstm, plain load", PROPOSED_MODEL, {**NO_SEARCH, **NO_DESEASONALIZATION}),
        ModelVariant(
            "LEAKS: vmd-lstm, plain load",
            PROPOSED_MODEL,
            NO_DESEASONALIZATION,
            adapt_model=add_leakage,
            has_leakage=True,
        ),
    ]


def replicate_paper(experiment: Experiment) -> StudyResult:
    """Run the variants, and build the paper's tables and figures under the paper's numbers."""
    results = ExperimentResults(experiment, experiment.run_variants(build_variants(experiment)))
    tables = {
        **{
            f"table-1-{protocol.replace(' ', '-')}": _build_metric_table(results, protocol)
            for protocol in MAIN_PROTOCOLS
        },
        "margins": _build_margin_table(results),
        "tuning": _build_search_table(results),
    }
    period = experiment.periods[0]
    load = experiment.get_training_history(period).load.interpolate(limit_direction="both")
    forecaster = results.get_first_run(PROPOSED_MODEL, period, ONE_STEP).forecaster
    figures = {
        "figure-4": TitledFigure.from_panels(
            Message("studies.mu.load_figure"), "lines", {("load", "actual"): load.reset_index()}
        ),
        "figure-5": _build_mode_figure(load, forecaster.decomposition),
        "figure-6": results.build_forecast_figure(
            Message("studies.mu.forecast_figure"),
            [*COMPARISON_MODELS, PROPOSED_MODEL],
            [PlotRange(Message("studies.panel.last_test_day"), period, select_last_day)],
        ),
    }
    return results.build_study_result(
        Message("studies.mu.title"), tables, figures, [Message("studies.mu.leaking_rows")]
    )


def _build_metric_table(results: ExperimentResults, protocol: str) -> TitledTable:
    """Tabulate each variant's MAE, RMSE and relative error under `protocol`."""
    scores = results.scores[results.scores["protocol"] == protocol].rename(columns=METRIC_LABELS)
    metric_columns = [METRIC_LABELS[name] for name in ("mae", "rmse", results.relative_metric)]
    long_scores = scores.melt(["model", "seed"], metric_columns, "metric")
    return TitledTable(
        Message("studies.mu.metric_table", protocol=describe_label(protocol)),
        aggregate_over_seeds(long_scores, "metric", "value"),
    )


def _build_margin_table(results: ExperimentResults) -> TitledTable:
    """Tabulate each comparison model's mean errors minus those of the proposed model."""
    metrics = ["mae", "rmse", results.relative_metric]
    means = results.scores.groupby(["protocol", "model"])[metrics].mean()
    means = means.rename(columns=METRIC_LABELS)
    margins = {}
    for protocol in MAIN_PROTOCOLS:
        errors = pd.DataFrame(means.xs(protocol))
        margins[protocol] = errors.loc[list(COMPARISON_MODELS)] - errors.loc[PROPOSED_MODEL]
    table = pd.concat(margins, names=["protocol", "rival"]).reset_index()
    return TitledTable(Message("studies.mu.margin_table", model=PROPOSED_MODEL), table)


def _build_search_table(results: ExperimentResults) -> TitledTable:
    """Tabulate the hyperparameters that AHA selected in each fit, for its first network."""
    rows = []
    for label in ("aha-lstm", PROPOSED_MODEL):
        for run in (run for run in results.runs if run.label == label):
            search_result = getattr(run.forecaster, "networks", [run.forecaster])[0].search_result
            rows.append(
                {
                    "model": run.label,
                    "from": str(run.period.first.date()),
                    "protocol": run.protocol,
                    "seed": run.seed,
                    "units": search_result.units,
                    "learning rate": search_result.learning_rate,
                    "tried": len(search_result.losses),
                    "diverged": int(np.isinf(list(search_result.losses.values())).sum()),
                }
            )
    return TitledTable(Message("studies.mu.search_table"), pd.DataFrame(rows))


def _build_mode_figure(load: pd.Series, decomposition: CausalVmd) -> TitledFigure:
    """Plot the modes of `load`, computed with the mode count and alpha of `decomposition`."""
    result = vmd(load.to_numpy(), len(decomposition.center_frequencies), alpha=decomposition.alpha)
    # The paper numbers the modes from the highest frequency, so the last one is the trend.
    components = {f"IMF{number}": mode for number, mode in enumerate(result.modes[::-1], 1)}
    components["residual"] = result.residual
    return TitledFigure.from_panels(
        Message("studies.mu.mode_figure"),
        "lines",
        {
            (name, "mode"): pd.DataFrame({"time": load.index, "load": values})
            for name, values in components.items()
        },
    )
