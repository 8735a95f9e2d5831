"""Summarizes an experiment's runs as error tables and forecast figures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from loadahead.analysis.titled_data import SD_SUFFIX, TitledFigure, TitledTable
from loadahead.data.durations import Duration
from loadahead.data.time_grid import DAY
from loadahead.evaluation.metrics import compute_point_scores, select_relative_metric
from loadahead.messages import Message, Text
from loadahead.studies.experiment import DAY_AHEAD, ONE_STEP, Experiment, VariantRun
from loadahead.studies.labels import describe_label
from loadahead.studies.periods import Period
from loadahead.studies.study_result import StudyResult

# The metrics that a study computes, with their column names in its tables.
METRIC_LABELS = frozendict(mae="MAE", rmse="RMSE", mape="MAPE %", nmae="MAE as % of mean |load|")
# The protocols that every study has, and that its figures show.
MAIN_PROTOCOLS = (ONE_STEP, DAY_AHEAD)


class PlotRange(NamedTuple):
    """A named part of a test period. `select_rows` filters the table of a run."""

    name: Text
    period: Period
    select_rows: Callable[[pd.DataFrame], pd.DataFrame] = lambda table: table


@dataclass(frozen=True, eq=False)
class ExperimentResults:
    """The `runs` of an `experiment`, with the summaries that the papers have in common."""

    experiment: Experiment
    runs: list[VariantRun]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each run, with its metrics, its number of scored points and its run time."""
        return pd.DataFrame(
            {
                "model": run.label,
                "period": str(run.period),
                "protocol": run.protocol,
                "seed": run.seed,
                **{
                    score.score: score.value
                    for score in compute_point_scores(run.table)
                    if score.score in METRIC_LABELS
                },
                "points": run.table["actual"].count(),
                "seconds": run.seconds,
            }
            for run in self.runs
        )

    @cached_property
    def relative_metric(self) -> str:
        """The column of `scores` to report in percent: "mape", or "nmae" for a load near zero."""
        return select_relative_metric(self.scores)

    def get_first_run(self, label: str, period: Period, protocol: str) -> VariantRun:
        """Return the run of the variant `label` with the first seed."""
        key = (label, period, protocol)
        return next(run for run in self.runs if (run.label, run.period, run.protocol) == key)

    def append_metric_name(self, title: Message) -> Message:
        """Return `title` followed by the name of `relative_metric`."""
        metric = describe_label(METRIC_LABELS[self.relative_metric])
        return Message("studies.title_with_metric", title=title, metric=metric)

    def build_error_table(
        self, title: Message, filters: Mapping[str, Sequence[str]] = frozendict()
    ) -> TitledTable:
        """Tabulate `relative_metric` by model and protocol.

        `filters` gives the values to include, by column of `scores`.
        """
        scores = self.scores
        for column, values in filters.items():
            scores = scores[scores[column].isin(values)]
        table = aggregate_over_seeds(scores, "protocol", self.relative_metric)
        return TitledTable(self.append_metric_name(title), table)

    def build_forecast_figure(
        self,
        title: Message,
        labels: Sequence[str],
        ranges: Sequence[PlotRange],
        protocols: Sequence[str] = MAIN_PROTOCOLS,
    ) -> TitledFigure:
        """Plot the actual load and the variants `labels`, in a panel per range and protocol."""
        points: dict[tuple[Text, Text], pd.DataFrame] = {}
        error_panels = set()
        for name, period, select_rows in ranges:
            for protocol in protocols:
                panel = Message(
                    "studies.panel.forecast", name=name, protocol=describe_label(protocol)
                )
                tables = {
                    label: select_rows(self.get_first_run(label, period, protocol).table)
                    for label in labels
                }
                actual = tables[labels[0]].set_index("time")["actual"]
                forecasts = {
                    label: table.set_index("time")["forecast"] for label, table in tables.items()
                }
                for label, load in {"actual": actual, **forecasts}.items():
                    points[panel, label] = load.rename("load").reset_index()
                if protocol == ONE_STEP:
                    # One-step forecasts overlap the actual load, so their errors are plotted too.
                    error_panel = Message("studies.panel.error", panel=panel)
                    error_panels.add(error_panel.render())
                    for label, load in forecasts.items():
                        points[error_panel, label] = (load - actual).rename("load").reset_index()
        figure = TitledFigure.from_panels(title, "lines", points)
        return replace(figure, error_panels=frozenset(error_panels))

    def build_study_result(
        self,
        title: Message,
        tables: dict[str, TitledTable],
        figures: dict[str, TitledFigure],
        messages: Sequence[Message],
    ) -> StudyResult:
        """Assemble the result, appending each distinct message of the fits to `messages`."""
        history = self.experiment.history
        fit_messages = dict.fromkeys(message for run in self.runs for message in run.messages)
        return StudyResult(
            title_message=title,
            protocol_message=_describe_protocol(self.experiment),
            scores=self.scores,
            tables=tables,
            figures=figures,
            messages=(*messages, *fit_messages),
            unit=history.slice_as_of(history.as_of).unit,
            leaking_models=frozenset(run.label for run in self.runs if run.variant.has_leakage),
        )


def aggregate_over_seeds(
    scores: pd.DataFrame, pivot_column: str, value_column: str
) -> pd.DataFrame:
    """Tabulate the mean and standard deviation of `value_column` over seeds.

    The result has a row for each model, and two columns for each value of `pivot_column`. A seed's
    value is its mean over all remaining rows, such as those of different periods.
    """
    by_seed = scores.groupby(["model", pivot_column, "seed"], sort=False)[value_column].mean()
    groups = by_seed.groupby(["model", pivot_column], sort=False)
    means, standard_deviations = groups.mean().unstack(), groups.std().unstack()
    columns = {
        f"{name}{suffix}": statistics[name]
        for name in scores[pivot_column].unique()
        for suffix, statistics in (("", means), (SD_SUFFIX, standard_deviations))
    }
    return pd.DataFrame(columns).loc[scores["model"].unique()].reset_index()


def select_last_day(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the last day among those with the highest fraction of actual loads."""
    dates = table["time"].dt.date
    return table[dates == table["actual"].notna().groupby(dates).mean()[::-1].idxmax()]


def _describe_protocol(experiment: Experiment) -> Message:
    """Describe the test periods, the training window, the seeds and the user's hyperparameters."""
    seed_count = len(experiment.seeds)
    settings = tuple(f"{name}={value}" for name, value in experiment.settings.items())
    return Message(
        "studies.protocol.description",
        periods=tuple(period.message for period in experiment.periods),
        weather=experiment.history.weather_basis.message,
        duration=_describe_exact_duration(experiment.training_duration),
        seeds=Message("studies.protocol.seeds", count=seed_count) if seed_count > 1 else "",
        settings=Message("studies.protocol.settings", settings=settings) if settings else "",
    )


def _describe_exact_duration(duration: Duration) -> Text:
    """Spell out a number of whole days. Any other duration stays as written, to avoid rounding."""
    if duration.is_whole_days:
        return Message("common.duration.days", count=duration.seconds // DAY)
    return str(duration)
