"""The JSON API: post readings to the store, and get its forecasts. Docstrings appear in /docs."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, Query, Response

import loadahead as la
from loadahead.data.time_grid import parse_timestamp
from loadahead.forecasting.diagnostics import get_future_reading_messages
from loadahead.interfaces import Interface
from loadahead.io.writers.formats import to_json_records
from loadahead.messages import Message, Option, Severity
from loadahead.options import ReadOptions
from loadahead.server.dependencies import QueuedRoute, State
from loadahead.server.responses import build_http_error
from loadahead.server.schemas import (
    ForecastRequestBody,
    ForecastResponse,
    ReadingsRequestBody,
    SeriesListResponse,
    StoredSeries,
)
from loadahead.workflows.fleet import merge_series_messages
from loadahead.workflows.ingest import ingest_sources

router = APIRouter(prefix="/api", route_class=QueuedRoute)

SeriesQuery = Annotated[str | None, Query(description=ReadOptions.get_specs()["only"].description)]


@router.post("/readings", response_model=SeriesListResponse)
async def add_readings(body: ReadingsRequestBody, state: State) -> SeriesListResponse:
    """Add readings or weather. A new value replaces a stored one, and a null erases nothing.

    The store retains `country`, `timezone` and `weather_timezone`.
    """
    return await state.queue.run_job(_ingest_readings, _require_store(state), body)


@router.post("/forecasts", response_model=ForecastResponse)
async def issue_forecast(body: ForecastRequestBody, state: State) -> Response:
    """Issue a forecast from the store, and save it there. The response waits for the forecast."""
    return _build_json_response(
        await state.queue.run_job(_run_forecast, _require_store(state), body)
    )


@router.get("/forecasts", response_model=ForecastResponse)
def get_forecast(
    state: State,
    series: SeriesQuery = None,
    issued_at: Annotated[str | None, Query(description="By default the latest.")] = None,
) -> Response:
    """Get the last revision of an issued forecast, with any actual load."""
    table = la.issued(_require_store(state), only=series).table
    issue_times = table["issued_at"]
    if issued_at is None:
        # After an undo, the last forecast that was made may not have the latest issue time.
        live_rows = table[table["created_at"].notna() & ~table["backdated"]]
        latest_rows = live_rows[live_rows["created_at"] == live_rows["created_at"].max()]
        requested = (latest_rows if len(latest_rows) else table)["issued_at"].max()
    else:
        requested = parse_timestamp(issued_at, Option("issued_at"))
    rows = table[(issue_times if requested.tz else issue_times.dt.tz_localize(None)) == requested]
    if rows.empty:
        raise build_http_error(404, Message("server.no_forecast", issued_at=issued_at))
    keys = [column for column in ("series", "model", "horizon", "time") if column in rows]
    rows = rows.drop_duplicates(keys, keep="last").dropna(axis=1, how="all")
    response = ForecastResponse(rows=to_json_records(rows), skipped={}, failed={}, notes=[])
    return _build_json_response(response.model_dump_json())


@router.get("/series", response_model=SeriesListResponse)
def list_series(state: State) -> SeriesListResponse:
    """List the store's series."""
    return _describe_series(la.read(store=_require_store(state)))


@router.get("/scores")
def get_scores(state: State, series: SeriesQuery = None) -> list[dict[str, Any]]:
    """Get the scores of the issued forecasts, for each horizon, model and metric."""
    scores = la.issued(_require_store(state), only=series).scores
    return [] if scores is None else to_json_records(scores.reset_index())


def _require_store(state: State) -> Path:
    if state.store is None:
        raise build_http_error(404, Message("server.no_store"))
    return state.store


def _build_json_response(text: str) -> Response:
    return Response(text, media_type="application/json")


def _ingest_readings(store: Path, body: ReadingsRequestBody) -> SeriesListResponse:
    loads, weather = (
        [pd.DataFrame(rows)] if rows else [] for rows in (body.readings, body.weather)
    )
    names, only = {row.get("series") for row in body.readings}, None
    affects_all_series = weather or body.country or body.timezone
    if len(names) == 1 and isinstance(name := names.pop(), str) and not affects_all_series:
        only = name.strip()  # So that one reading does not load a whole fleet.
    options = ReadOptions.from_keywords(
        weather=weather,
        load="load",
        series="series" if loads and "series" in loads[0] else None,
        only=only,
        stamps="start",
        country=body.country,
        timezone=body.timezone,
        weather_timezone=body.weather_timezone,
        store=store,
        force=body.force,
    )
    return _describe_series(ingest_sources(loads, options, scope=only).fleet)


def _run_forecast(store: Path, body: ForecastRequestBody) -> str:
    """Return the response as JSON text, so that the worker serializes it and not the event loop."""
    histories = la.read(store=store, only=body.series)
    result = la.forecast(histories, store=store, workers=1, **body.model_dump(exclude={"series"}))
    response = ForecastResponse(
        rows=to_json_records(result.table),
        skipped=_render_reasons(result.skip_reasons),
        failed=_render_reasons(result.failures),
        notes=_render_messages(result.messages),
    )
    return response.model_dump_json()


def _describe_series(histories: la.History | la.Fleet) -> SeriesListResponse:
    fleet = la.Fleet.from_histories(histories)
    series = [
        StoredSeries(
            name=name,
            readings=history.reading_count,
            first=history.span[0].isoformat(),
            last=history.span[1].isoformat(),
            unit=history.unit,
        )
        for name, history in fleet.items()
    ]
    messages = merge_series_messages(
        {
            name: [*history.messages, *get_future_reading_messages(history)]
            for name, history in fleet.items()
        }
    )
    messages += [
        Message("server.not_stored", Severity.WARNING, series=name) for name in fleet.empty
    ]
    return SeriesListResponse(
        series=series, failed=_render_reasons(fleet.failures), notes=_render_messages(messages)
    )


def _render_messages(messages: Iterable[Message]) -> list[str]:
    return [message.render(Interface.HTTP) for message in messages]


def _render_reasons(reasons: Mapping[str, Message]) -> dict[str, str]:
    return {name: reason.render(Interface.HTTP) for name, reason in reasons.items()}
