"""The report of one series' backtest: its layout, summary, scores and significance tests.

The *best model* has the lowest MAE, apart from the baseline `naive`. It is the subject of the
summary, the cards and the charts that show a single model.
"""

from collections.abc import Iterator, Sequence

import pandas as pd

from loadahead.evaluation.backtest_analysis import BacktestAnalysis
from loadahead.evaluation.metrics import select_relative_metric
from loadahead.messages import Message
from loadahead.reports.backtest_charts import (
    build_accuracy_section,
    build_calibration_section,
    build_error_section,
    build_overview_chart,
    build_worst_days_section,
    get_load_unit,
    get_nominal_coverage,
)
from loadahead.reports.formatting import (
    MISSING_VALUE,
    format_heading,
    format_scores,
    format_time_span,
    join_details,
    make_formatter,
    make_percent_formatter,
)
from loadahead.reports.page import Block, MetricCard, Page, ReportTable, Section
from loadahead.reports.translation import Translator


def build_backtest_page(
    analysis: BacktestAnalysis,
    scores: pd.DataFrame,
    protocol: Message,
    messages: Sequence[Message],
    translator: Translator,
) -> Page:
    """Build the report of a backtest.

    Args:
        scores: Indexed by model and score.
        protocol: The description of how the backtest was run, for the subtitle.
        messages: The page's notes.
    """
    score_matrix = scores["value"].astype(float).unstack().loc[list(analysis.tables)]
    candidates = [model for model in analysis.tables if model != "naive"] or ["naive"]
    best_model = str(score_matrix["mae"][candidates].fillna(0).idxmin())
    best_scores, baseline_scores = (
        score_matrix.loc[[model]].iloc[0] for model in (best_model, "naive")
    )
    best_rows, comparisons = analysis.tables[best_model], analysis.compare_models()

    def build_sections() -> Iterator[Section]:
        blocks: list[Block] = [
            build_overview_chart(analysis, best_model, translator),
            _build_score_table(analysis, scores, translator),
        ]
        if len(comparisons):
            blocks.append(_build_comparison_table(comparisons, translator))
        yield Section(translator("backtest.results"), blocks)
        if analysis.actual.notna().any():
            yield build_error_section(analysis, translator)
            yield build_worst_days_section(analysis, best_model, translator)
            if section := build_calibration_section(analysis, translator):
                yield section
            if section := build_accuracy_section(analysis, best_model, best_scores, translator):
                yield section

    alerts = []
    if degraded_fraction := (best_rows["degraded"] != "").mean():
        percentage = make_percent_formatter()(100 * degraded_fraction)
        alerts.append(translator("backtest.degraded", percentage=percentage))
    return Page(
        translator,
        translator("backtest.title", span=format_time_span(best_rows, translator)),
        join_details(analysis.history.name, translator.translate_message(protocol)),
        build_sections(),
        alerts=alerts,
        summary=_describe_baseline_comparison(comparisons, best_model, translator),
        cards=list(_build_cards(analysis, best_scores, baseline_scores, translator)),
        messages=messages,
    )


def _describe_baseline_comparison(
    comparisons: pd.DataFrame, model: str, translator: Translator
) -> str:
    """State how the MAE of `model` differs from the baseline's, or return "" if it is unknown."""
    is_baseline_pair = (comparisons["model"] == model) & (comparisons["rival"] == "naive")
    rows = comparisons[is_baseline_pair].dropna(subset="change")
    if rows.empty:
        return ""
    change, verdict = rows["change"].iloc[0], rows["verdict"].iloc[0]
    format_change = make_percent_formatter(1 if abs(change) < 10 else 0)
    difference = translator(
        "backtest.lower_mae" if change <= 0 else "backtest.higher_mae",
        model=model,
        change=format_change(abs(change)),
    )
    return translator.join_sentences([difference, translator(f"significance_sentences.{verdict}")])


def _build_cards(
    analysis: BacktestAnalysis,
    model_scores: pd.Series,
    baseline_scores: pd.Series,
    translator: Translator,
) -> Iterator[MetricCard]:
    """Yield a card for each headline score that has a value. Both series are indexed by score."""
    formatters = {
        "mae": make_formatter(model_scores["mae"]),
        select_relative_metric(model_scores): make_percent_formatter(2),
        "coverage": make_percent_formatter(),
    }
    # Like MAPE, daily accuracy is meaningful only for a load that stays away from zero.
    if "mape" in formatters:
        formatters["days_passed"] = make_percent_formatter(0)
    for score, format_score in formatters.items():
        if pd.isna(model_scores[score]):
            continue
        if score == "coverage":
            coverage = f"{100 * get_nominal_coverage(analysis):g}%"
            detail = translator("calibration.nominal_coverage", coverage=coverage)
        else:
            detail = translator("backtest.baseline", value=format_score(baseline_scores[score]))
        label = translator(f"scores.{score}", mark=analysis.pass_mark)
        unit = get_load_unit(analysis) if score == "mae" else None
        yield MetricCard(score, label, format_score(model_scores[score]), unit, [detail])


def _build_score_table(
    analysis: BacktestAnalysis, scores: pd.DataFrame, translator: Translator
) -> ReportTable:
    """Build the table with a row per score and a column per model."""
    cells, unit = format_scores(scores, translator), get_load_unit(analysis)
    has_load_unit = scores["unit"].groupby("score", sort=False).first() == "load"
    labels = [
        format_heading(
            translator(f"scores.{score}", mark=analysis.pass_mark),
            unit if has_load_unit[score] else None,
            translator,
        )
        for score in cells
    ]
    cells_by_model = zip(*cells.values(), strict=True)
    model_columns = zip(scores.index.unique("model"), cells_by_model, strict=True)

    counts = scores.iloc[0]
    sentences = [translator("backtest.scored_points", count=counts["used"])]
    if counts["skipped"]:
        sentences.append(translator("backtest.skipped_points", count=counts["skipped"]))
    sentences.append(translator("backtest.baseline_definition"))
    if analysis.tables["naive"]["time"].duplicated().any():
        sentences.append(translator("backtest.overlap"))
    if select_relative_metric(scores["value"].astype(float).unstack().iloc[0]) != "mape":
        sentences.append(translator("backtest.near_zero"))
    return ReportTable(
        "scores",
        translator("backtest.scores_title"),
        [("", labels), *model_columns],
        translator.join_sentences(sentences),
        is_half_width=len(analysis.tables) <= 2,
    )


def _build_comparison_table(comparisons: pd.DataFrame, translator: Translator) -> ReportTable:
    """Build the table of `BacktestAnalysis.compare_models`, with a row per pair of models."""
    format_change, format_bound = make_percent_formatter(1, "+"), make_percent_formatter(0, "+")
    pair_labels = [
        translator("comparison.pair", model=model, rival=rival)
        for model, rival in zip(comparisons["model"], comparisons["rival"], strict=True)
    ]
    results = [translator(f"significance.{verdict}") for verdict in comparisons["verdict"]]
    confidence_intervals = [
        translator("common.span", first=format_bound(lower), last=format_bound(upper))
        if pd.notna(lower)
        else MISSING_VALUE
        for lower, upper in zip(comparisons["low"], comparisons["high"], strict=True)
    ]
    columns = [
        (translator("comparison.models"), pair_labels),
        (translator("comparison.result"), results),
        (translator("comparison.change"), list(map(format_change, comparisons["change"]))),
        (translator("comparison.confidence_interval"), confidence_intervals),
    ]
    return ReportTable(
        "comparison",
        translator("comparison.title"),
        columns,
        translator("comparison.caption"),
        label_column_count=2,
        is_half_width=len(comparisons) == 1,
    )
