"""Markdown tables of saved forecasts. Each comparison uses only rows that all its models have."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import pandas as pd

QUANTILE_LEVELS = frozendict(p10=0.1, forecast=0.5, p90=0.9)
MEAN_LABEL = "geometric mean"

type ForecastsByModel = dict[str, pd.DataFrame]
type ResultsByTask = dict[str, ForecastsByModel]
type Metric = Callable[[pd.DataFrame], float]


def compute_nmae(rows: pd.DataFrame) -> float:
    """Return the MAE of `rows`, as a percentage of the mean absolute load."""
    return 100 * (rows["actual"] - rows["forecast"]).abs().mean() / rows["actual"].abs().mean()


def compute_pinball_loss(rows: pd.DataFrame) -> float:
    """Return the mean pinball loss of `rows`, as a percentage of the mean absolute load."""
    residuals = rows[["actual"]].to_numpy() - rows[list(QUANTILE_LEVELS)].to_numpy()
    levels = np.array(list(QUANTILE_LEVELS.values()))
    return 100 * (residuals * (levels - (residuals < 0))).mean() / rows["actual"].abs().mean()


def select_common_rows(forecasts: ForecastsByModel) -> ForecastsByModel:
    """Restrict each table in `forecasts` to the (`issued_at`, `time`) pairs that all have."""
    indexed = {name: rows.set_index(["issued_at", "time"]) for name, rows in forecasts.items()}
    common_index = reduce(pd.Index.intersection, (rows.index for rows in indexed.values()))
    return {name: rows.loc[common_index].reset_index() for name, rows in indexed.items()}


def build_score_table(results: ResultsByTask, metric: Metric, candidate: str) -> pd.DataFrame:
    """Tabulate `metric` on each task's common rows, and the ratio of `candidate` to the best."""
    ratio_column, task_rows = f"{candidate} / best", {}
    for task_name, forecasts in results.items():
        common_rows = select_common_rows(forecasts)
        scores = {name: metric(rows) for name, rows in common_rows.items()}
        peer_scores = [score for name, score in scores.items() if name != candidate]
        if candidate in scores and peer_scores:
            scores[ratio_column] = scores[candidate] / min(peer_scores)
        issue_count = _format_issue_count(next(iter(common_rows.values())))
        task_rows[task_name] = {"issue times": issue_count, **scores}
    return _append_geometric_mean(pd.DataFrame.from_dict(task_rows, orient="index"), [ratio_column])


def build_pairwise_table(results: ResultsByTask, candidate: str) -> pd.DataFrame:
    """Tabulate the ratio of the nMAE of `candidate` to each peer's, on all rows that both have."""
    task_rows = {}
    for task_name, forecasts in results.items():
        pairs = {
            name: select_common_rows({name: rows, candidate: forecasts[candidate]})
            for name, rows in forecasts.items()
            if name != candidate and candidate in forecasts
        }
        ratios = {
            name: compute_nmae(pair[candidate]) / compute_nmae(pair[name])
            for name, pair in pairs.items()
        }
        if ratios:
            best_peer = max(ratios, key=ratios.__getitem__)
            task_rows[task_name] = {
                "best peer": best_peer,
                "its issue times": _format_issue_count(pairs[best_peer][best_peer]),
                "best": ratios[best_peer],
                **ratios,
            }
    table = pd.DataFrame.from_dict(task_rows, orient="index")
    return _append_geometric_mean(table, list(table.columns[2:]))


def build_cpu_time_table(results: ResultsByTask) -> pd.DataFrame:
    """Tabulate the CPU seconds and the number of issue times of each backtest in `results`."""
    task_rows = {
        task_name: {
            name: f"{rows.attrs['seconds']:.0f} ({_format_issue_count(rows)})"
            for name, rows in forecasts.items()
        }
        for task_name, forecasts in results.items()
    }
    return pd.DataFrame.from_dict(task_rows, orient="index")


def format_report(results: ResultsByTask, candidate: str) -> str:
    """Format `results` as Markdown tables that compare the model `candidate` with the others."""
    tables = {
        "Error: MAE as % of mean |load|": build_score_table(results, compute_nmae, candidate),
        "Pinball loss at 0.1, 0.5 and 0.9, as % of mean |load|": build_score_table(
            results, compute_pinball_loss, candidate
        ),
        f"MAE ratio of {candidate} to each peer, on all that peer's rows": build_pairwise_table(
            results, candidate
        ),
        "CPU seconds (and number of issue times)": build_cpu_time_table(results),
    }
    return "\n\n".join(
        f"{title}\n\n{_format_markdown(table.reindex([*results, MEAN_LABEL]).dropna(how='all'))}"
        for title, table in tables.items()
        if len(table)
    )


def _format_issue_count(rows: pd.DataFrame) -> str:
    return f"{rows['issued_at'].nunique():,}"


def _append_geometric_mean(table: pd.DataFrame, ratio_columns: list[str]) -> pd.DataFrame:
    """Append the geometric mean of each of `ratio_columns` that has a value for every task."""
    complete_columns = table.filter(ratio_columns).dropna(axis=1)
    if complete_columns.empty:
        return table
    return pd.concat([table, np.exp(np.log(complete_columns).mean()).to_frame(MEAN_LABEL).T])


def _format_markdown(table: pd.DataFrame) -> str:
    cells = table.map(lambda x: x if isinstance(x, str) else f"{x:.3f}", na_action="ignore")
    lines = [["task", *table.columns], ["---"] * (table.shape[1] + 1)]
    lines += cells.fillna("").reset_index().to_numpy().tolist()
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
