"""The forecasts that a store has issued, with their actual load and scores."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from loadahead.data.fleet import Fleet
from loadahead.data.history import History
from loadahead.errors import InputError
from loadahead.evaluation import issued_scores
from loadahead.evaluation.selection import group_comparable_models
from loadahead.messages import Message, Severity
from loadahead.store import forecast_archive
from loadahead.store.directory import StoreDirectory, read_snapshot
from loadahead.workflows.fleet import FleetResult
from loadahead.workflows.ingest import load_stored_fleet


@dataclass(frozen=True, eq=False)
class IssuedSeries:
    """One series' issued forecasts, and their scores by horizon, model and metric if any."""

    table: pd.DataFrame
    scores: pd.DataFrame | None
    messages: tuple[Message, ...] = ()


def load_issued_forecasts(store: Path, only: str | None) -> FleetResult[IssuedSeries]:
    """Load the issued forecasts of every series of `store`, or of the one named `only`."""

    def read_tables(directory: StoreDirectory) -> tuple[Fleet, dict[str, pd.DataFrame]]:
        fleet, tables = load_stored_fleet(directory, only, is_cleaned=True), {}
        for name, history in fleet.items():
            table = forecast_archive.load_archive_table(directory, name, history.clock)
            if table is not None:
                tables[name] = issued_scores.add_score_columns(table, history)
        return fleet, tables

    fleet, tables = read_snapshot(store, read_tables)
    if not tables:
        raise InputError(
            Message("workflows.nothing_issued_for", series=only)
            if only
            else Message("workflows.nothing_issued")
        )
    results = {name: _score_by_horizon(table, fleet[name]) for name, table in tables.items()}
    return FleetResult(fleet, results)


def _score_by_horizon(table: pd.DataFrame, history: History) -> IssuedSeries:
    scores, messages = {}, list[Message]()
    for horizon in sorted(table["horizon"].unique()):
        if tables := issued_scores.split_scored_rows(table, history, horizon):
            scores[horizon] = issued_scores.score_issued_tables(tables, history.clock)
            messages += _describe_scored_rows(tables, horizon)
    all_scores = pd.concat(scores, names=["horizon"]) if scores else None
    return IssuedSeries(table, all_scores, tuple(messages))


def _describe_scored_rows(tables: Mapping[str, pd.DataFrame], horizon: str) -> Iterator[Message]:
    """Yield a message if the scores include backdated forecasts, or are not on all points."""
    common_rows = issued_scores.select_common_rows(tables)
    if any(rows["backdated"].any() for rows in common_rows.values()):
        yield Message("evaluation.includes_backdated", horizon=horizon)
    if any(len(common_rows[name]) < len(table) for name, table in tables.items()):
        yield Message("evaluation.common_points", horizon=horizon)
    _, *other_groups = group_comparable_models(tables)
    if other_models := tuple(name for group in other_groups for name in group):
        yield Message(
            "evaluation.no_common_points", Severity.WARNING, horizon=horizon, models=other_models
        )
