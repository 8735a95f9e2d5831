"""The page's job, in a worker process: read the uploaded files and, if requested, forecast."""

import json
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, create_model

import loadahead as la
from loadahead.errors import AmbiguousInputError
from loadahead.interfaces import WEB_CONTROLS, Interface
from loadahead.io.writers.day_sheet import NoWholeDayError
from loadahead.messages import DEFAULT_LANGUAGE, Message
from loadahead.options import ModelOptions, ReadOptions
from loadahead.reports.data_quality import describe_sources
from loadahead.reports.translation import Translator, get_translator
from loadahead.server.schemas import build_option_field

INPUT_DIRECTORY, PROGRESS_FILE = "inputs", "progress.json"
REPORT_FILE, FORECAST_FILE, INTERVAL_FILE = OUTPUT_FILES = (
    "report.html",
    "forecast.xlsx",
    "forecast-with-interval.xlsx",
)


def _build_read_controls() -> type[BaseModel]:
    """Build the model of the read options that the page has a control for. None names a file."""
    fields: dict[str, Any] = {
        name: (spec.value_type | (list[str] if spec.is_repeatable else None) | None, None)
        for name, spec in ReadOptions.get_specs().items()
        if name in WEB_CONTROLS and spec.value_type is not Path
    }
    return create_model("ReadControls", __config__=ConfigDict(extra="forbid"), **fields)


ReadControls: Any = _build_read_controls()


class JobSettings(BaseModel):
    """The state of the page's controls. `forecast` is false for a job that only reads."""

    model_config = ConfigDict(extra="forbid")

    read_options: ReadControls = ReadControls()
    forecast: bool = False
    horizon: str = build_option_field(ModelOptions, "horizon")
    model: Literal["auto", "linear"] = build_option_field(ModelOptions, "model")
    limit: float | None = None
    lang: str = DEFAULT_LANGUAGE


def run_upload_job(
    directory: Path, load_files: list[str], weather_files: list[str], settings: dict[str, Any]
) -> dict[str, Any]:
    """Run one job in `directory`, and return its final status for the page.

    Args:
        directory: Has the uploads in `INPUT_DIRECTORY`, and receives the progress and outputs.
        load_files: The names of the load uploads.
        weather_files: The names of the weather uploads.
        settings: The fields of `JobSettings`.
    """
    options = JobSettings.model_validate(settings)
    translator = get_translator(options.lang, Interface.WEB)

    def write_progress(stage: str, finished: int = 0, total: int = 0) -> None:
        progress = {"stage": stage, "finished": finished, "total": total}
        (directory / PROGRESS_FILE).write_text(json.dumps(progress))

    try:
        write_progress("reading")
        # A worker runs one job at a time. With relative paths, messages name files as users do.
        with chdir(directory / INPUT_DIRECTORY):
            histories = la.read(load_files, weather=weather_files, **settings["read_options"])
        fleet = la.Fleet.from_histories(histories)
        status = {
            "summary": _describe_input(fleet, translator),
            "isFleet": not fleet.is_single_series,
        }
        if not options.forecast:
            return status
        write_progress("forecasting")
        result = la.forecast(
            fleet,
            horizon=options.horizon,
            model=options.model,
            workers=1,
            progress=lambda finished, total: write_progress("forecasting", finished, total),
        )
        write_progress("reporting")
        limit = options.limit if fleet.is_single_series else None
        result.report(directory / REPORT_FILE, options.lang, limit=limit)
        return status | {"sheets": _save_sheets(result, fleet, directory, options.lang)}
    except AmbiguousInputError as error:
        question = {"keyword": error.keyword, "choices": error.choices}
        return {"question": question, "error": translator.translate_message(error.message)}
    except la.InputError as error:
        return {"error": translator.translate_message(error.message)}


def _describe_input(fleet: la.Fleet, translator: Translator) -> list[str]:
    first = fleet.first_history
    summary = Message(
        "server.input_summary",
        count=sum(history.reading_count for history in fleet.values()),
        series_count=len(fleet),
        minutes=first.clock.step // 60,
        start=min(history.span[0] for history in fleet.values()),
        end=max(history.span[1] for history in fleet.values()),
    )
    return [
        translator.translate_message(summary),
        *describe_sources(first, translator),
        *map(translator.translate_message, [*first.messages, *fleet.failures.values()]),
    ]


def _save_sheets(result: la.Forecast, fleet: la.Fleet, directory: Path, lang: str) -> list[str]:
    """Save the forecast in the input's layout. One day per row has no quantiles, so add a file."""
    if fleet.first_history.sources[0].is_wide_format:
        with suppress(NoWholeDayError):
            result.save(directory / FORECAST_FILE, "days", lang)
            result.save(directory / INTERVAL_FILE)
            return [FORECAST_FILE, INTERVAL_FILE]
    result.save(directory / FORECAST_FILE)
    return [FORECAST_FILE]
