"""Yuan et al.: lags selected in phase space, and an MLP trained by Levenberg-Marquardt (LM).

Its weights are then refined by differential evolution (DE) or particle swarm optimization (PSO).
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from loadahead.analysis.chaos_diagnostics import compute_chaos_diagnostics
from loadahead.analysis.titled_data import TitledFigure, TitledTable
from loadahead.data.history import History
from loadahead.messages import Message
from loadahead.studies.experiment import ONE_STEP, Experiment
from loadahead.studies.labels import describe_label
from loadahead.studies.model_variants import (
    BASELINES,
    NO_DESEASONALIZATION,
    ModelVariant,
    TrainedForecasters,
)
from loadahead.studies.periods import Period
from loadahead.studies.results import (
    MAIN_PROTOCOLS,
    ExperimentResults,
    PlotRange,
    aggregate_over_seeds,
    select_last_day,
)
from loadahead.studies.study_result import StudyResult

TRAIN_DAYS, TEST_DAYS = 40, 7
SEASON_COUNT, WEEKS_PER_SEASON = 4, 13
PROPOSED_MODEL = "chaos-mlp"
LM_LABEL, DE_LABEL = "paper: LM", "paper: LM + DE"
PAPER_SETTINGS = frozendict(NO_DESEASONALIZATION, split="last-day", decay=False, guard=False)


def select_default_periods(history: History, candidates: list[Period]) -> list[Period]:
    """Select one week from each season that the candidates cover, earliest first."""
    return candidates[::WEEKS_PER_SEASON][:SEASON_COUNT][::-1]


def build_variants() -> list[ModelVariant]:
    """List the variants to compare. The paper's variants all reuse one architecture search."""

    def reuse_architecture(model: Any, forecasters: TrainedForecasters) -> Any:
        shape = forecasters[LM_LABEL].search.shape
        return replace(
            model, dimension=shape.dimension, delay=shape.delay, lags=shape.lags, units=shape.units
        )

    def build_paper_variant(label: str, **settings: object) -> ModelVariant:
        return ModelVariant(
            label, PROPOSED_MODEL, {**PAPER_SETTINGS, **settings}, reuse_architecture
        )

    return [
        *BASELINES,
        ModelVariant(LM_LABEL, PROPOSED_MODEL, {**PAPER_SETTINGS, "refine": "none"}),
        build_paper_variant("paper: LM + PSO", refine="pso"),
        build_paper_variant(DE_LABEL, refine="de"),
        build_paper_variant("paper: LM, guard day out", refine="none", guard=True),
        build_paper_variant("paper: LM + guarded DE", refine="de", guard=True),
        build_paper_variant("paper: LM, direct", refine="none", strategy="direct"),
        ModelVariant("chaos-mlp, plain load", PROPOSED_MODEL, NO_DESEASONALIZATION),
        ModelVariant(PROPOSED_MODEL, PROPOSED_MODEL),
        ModelVariant("chaos-mlp, direct", PROPOSED_MODEL, {"strategy": "direct"}),
    ]


def replicate_paper(experiment: Experiment) -> StudyResult:
    """Run the variants, and build the paper's figures and the tables that test its conclusion."""
    results = ExperimentResults(experiment, experiment.run_variants(build_variants()))
    chaos_table, chaos_figure = compute_chaos_diagnostics(
        [experiment.get_training_history(period) for period in experiment.periods]
    )
    tables = {
        "errors": results.build_error_table(Message("studies.yuan.error_table")),
        **{
            f"periods-{protocol.replace(' ', '-')}": _build_period_table(results, protocol)
            for protocol in MAIN_PROTOCOLS
        },
        "search": _build_search_table(results),
        "refinement": _build_refinement_table(results),
        "chaos": chaos_table,
    }
    figures = {
        **_build_training_figures(results),
        **_build_forecast_figures(results),
        "chaos-curves": chaos_figure,
    }
    return results.build_study_result(
        Message("studies.yuan.title"), tables, figures, [Message("studies.yuan.paper_rows")]
    )


def _build_period_table(results: ExperimentResults, protocol: str) -> TitledTable:
    """Tabulate the errors under `protocol`, with a column for each period's first date."""
    scores = results.scores[results.scores["protocol"] == protocol]
    first_dates = {str(period): str(period.first.date()) for period in results.experiment.periods}
    scores = scores.assign(period=scores["period"].map(first_dates))
    title = Message("studies.yuan.period_table", protocol=describe_label(protocol))
    return TitledTable(
        results.append_metric_name(title),
        aggregate_over_seeds(scores, "period", results.relative_metric),
    )


def _build_search_table(results: ExperimentResults) -> TitledTable:
    """Tabulate the architecture that the search selected for each period and protocol."""
    rows = []
    for period in results.experiment.periods:
        for protocol in MAIN_PROTOCOLS:
            search = results.get_first_run(LM_LABEL, period, protocol).forecaster.search
            rows.append(
                {
                    "from": str(period.first.date()),
                    "protocol": protocol,
                    "dimension": search.shape.dimension,
                    "delay": search.shape.delay,
                    "lags": search.shape.lags,
                    "units": search.shape.units,
                    "best lags": " ".join(map(str, search.lags[:5])),
                }
            )
    return TitledTable(Message("studies.yuan.search_table"), pd.DataFrame(rows))


def _build_refinement_table(results: ExperimentResults) -> TitledTable:
    """Tabulate the effort and the gain of DE or PSO, averaged over each variant's fits."""
    rows = []
    for run in results.runs:
        if refinement := getattr(run.forecaster, "refinement", None):
            initial_loss, final_loss = refinement.trace[0], refinement.value
            is_accepted = run.forecaster.is_refinement_used and final_loss < initial_loss
            rows.append(
                {
                    "model": run.label,
                    "LM epochs": len(run.forecaster.trace) - 1,
                    "generations": len(refinement.trace) - 1,
                    "fitness gain %": 100 * (1 - final_loss / initial_loss) if initial_loss else 0,
                    "kept %": 100.0 if is_accepted else 0.0,
                }
            )
    table = pd.DataFrame(rows).groupby("model", sort=False).mean().reset_index()
    return TitledTable(Message("studies.yuan.refinement_table"), table)


def _build_training_figures(results: ExperimentResults) -> dict[str, TitledFigure]:
    """Plot the search stages and the loss curves of the fits before the last period."""
    period = results.experiment.periods[-1]
    searches, lm_losses, de_losses = {}, {}, {}
    for protocol in MAIN_PROTOCOLS:
        searches[protocol] = results.get_first_run(LM_LABEL, period, protocol).forecaster.search
        forecaster = results.get_first_run(DE_LABEL, period, protocol).forecaster
        lm_losses[protocol], de_losses[protocol] = forecaster.trace, forecaster.refinement.trace
    return {
        "figure-1": _build_stage_figure(
            Message("studies.yuan.embedding_figure"), searches, 0, ["dimension", "delay"]
        ),
        "figure-2": _build_stage_figure(Message("studies.yuan.lag_figure"), searches, 1, ["lags"]),
        "hidden-units": _build_stage_figure(
            Message("studies.yuan.hidden_unit_figure"), searches, 2, ["units"]
        ),
        "figure-3": _build_loss_figure(Message("studies.yuan.lm_figure"), "epoch", lm_losses),
        "figure-4": _build_loss_figure(Message("studies.yuan.de_figure"), "generation", de_losses),
    }


def _build_forecast_figures(results: ExperimentResults) -> dict[str, TitledFigure]:
    periods = results.experiment.periods
    last_days = [PlotRange(str(period.last.date()), period, select_last_day) for period in periods]
    whole_periods = [PlotRange(period.message, period) for period in periods]
    return {
        "figure-5": results.build_forecast_figure(
            Message("studies.yuan.de_effect_figure"), [LM_LABEL, DE_LABEL], last_days[-1:]
        ),
        "figure-6": results.build_forecast_figure(
            Message("studies.yuan.day_figure"), [DE_LABEL, PROPOSED_MODEL], last_days
        ),
        "figure-7": results.build_forecast_figure(
            Message("studies.yuan.period_figure"),
            [DE_LABEL, PROPOSED_MODEL],
            whole_periods,
            [ONE_STEP],
        ),
    }


def _build_stage_figure(
    title: Message, searches: Mapping[str, Any], stage_index: int, hyperparameters: list[str]
) -> TitledFigure:
    """Plot the validation error against the `hyperparameters` of one search stage, by protocol."""
    return TitledFigure.from_panels(
        title,
        "lines" if len(hyperparameters) == 1 else "heat map",
        {
            (protocol, LM_LABEL): pd.DataFrame(
                {name: getattr(shape, name) for name in hyperparameters}
                | {"validation error %": error}
                for shape, error in search.stages[stage_index].items()
            )
            for protocol, search in searches.items()
        },
    )


def _build_loss_figure(title: Message, x_label: str, losses: Mapping[str, Any]) -> TitledFigure:
    """Plot each protocol's validation loss by iteration."""
    return TitledFigure.from_panels(
        title,
        "lines",
        {
            (protocol, DE_LABEL): pd.DataFrame(
                {x_label: np.arange(len(values)), "validation MSE": values}
            )
            for protocol, values in losses.items()
        },
    )
