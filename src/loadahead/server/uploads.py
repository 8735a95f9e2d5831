"""The routes of the page's jobs: upload files, poll the status, and download the outputs."""

import asyncio
import json
import re
import secrets
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Request, UploadFile
from fastapi.responses import FileResponse
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from loadahead.interfaces import Interface
from loadahead.io.writers.atomic_write import INVALID_WINDOWS_NAME
from loadahead.messages import Message, list_languages
from loadahead.options import check_choice
from loadahead.server import upload_worker
from loadahead.server.dependencies import QueuedRoute, ServerState, State
from loadahead.server.responses import build_http_error
from loadahead.workflows.fleet import describe_error

submission_router = APIRouter(prefix="/jobs", include_in_schema=False, route_class=QueuedRoute)
result_router = APIRouter(prefix="/jobs", include_in_schema=False)

MAX_FILE_COUNT = 40
MAX_FILE_NAME_LENGTH = 50
MAX_RETAINED_JOBS, RETENTION_SECONDS = 50, 3600


@dataclass(eq=False)
class UploadJob:
    directory: Path
    task: asyncio.Task[dict[str, Any]]
    start_time: float = field(default_factory=time.monotonic)


@submission_router.post("", status_code=202)
async def submit_job(
    request: Request,
    state: State,
    load: list[UploadFile],
    settings: Annotated[str, Form()] = "{}",
    weather: list[UploadFile] = [],  # noqa: B006
) -> dict[str, str]:
    """Save the uploads, start a job with `settings` (`JobSettings` as JSON), and return its ID."""
    try:
        job_settings = upload_worker.JobSettings.model_validate_json(settings)
    except ValidationError as error:
        raise HTTPException(422, str(error)) from None
    check_choice("lang", job_settings.lang, list_languages())
    if len(load) + len(weather) > MAX_FILE_COUNT:
        raise build_http_error(413, Message("server.too_many_files", limit=MAX_FILE_COUNT))
    job_id = secrets.token_urlsafe(16)
    directory = state.temporary_directory / job_id
    names = await run_in_threadpool(
        _save_uploads, [*load, *weather], directory / upload_worker.INPUT_DIRECTORY
    )
    state.queue.retain_slot()
    job = _run_job(state, directory, names[: len(load)], names[len(load) :], job_settings)
    request.app.state.jobs[job_id] = UploadJob(directory, asyncio.create_task(job))
    delete_expired_jobs(request.app.state.jobs)
    return {"job": job_id}


@result_router.get("/{job_id}")
async def get_job_status(request: Request, job_id: str) -> dict[str, Any]:
    """Return the job's `stage`, with its progress or its final status."""
    job = _get_job(request, job_id)
    if job.task.done():
        return {"stage": "done"} | job.task.result()
    try:
        return dict(json.loads((job.directory / upload_worker.PROGRESS_FILE).read_text()))
    except OSError, ValueError:  # The job has not started, or is writing the file.
        return {"stage": "waiting"}


@result_router.get("/{job_id}/{name}")
async def get_job_output(request: Request, job_id: str, name: str) -> FileResponse:
    """Return the output file `name` of a finished job."""
    job = _get_job(request, job_id)
    path = job.directory / name
    if name not in upload_worker.OUTPUT_FILES or not job.task.done() or not path.is_file():
        raise build_http_error(404, Message("server.unknown_output"))
    return FileResponse(path, filename=name)


def delete_expired_jobs(jobs: dict[str, UploadJob]) -> None:
    """Delete the finished jobs, and their files, that are past the retention limits."""
    finished_ids = [job_id for job_id, job in jobs.items() if job.task.done()]
    for newer_count, job_id in enumerate(reversed(finished_ids)):
        age_seconds = time.monotonic() - jobs[job_id].start_time
        if newer_count >= MAX_RETAINED_JOBS or age_seconds > RETENTION_SECONDS:
            shutil.rmtree(jobs.pop(job_id).directory, ignore_errors=True)


async def _run_job(
    state: ServerState,
    directory: Path,
    load_files: list[str],
    weather_files: list[str],
    settings: upload_worker.JobSettings,
) -> dict[str, Any]:
    arguments = directory, load_files, weather_files, settings.model_dump()
    try:
        return await state.queue.run_job(upload_worker.run_upload_job, *arguments)
    except Exception as error:  # The page is polling, and must be told of any failure.
        return {"error": describe_error(error).render(Interface.WEB, settings.lang)}
    finally:
        state.queue.release_slot()
        shutil.rmtree(directory / upload_worker.INPUT_DIRECTORY, ignore_errors=True)


def _get_job(request: Request, job_id: str) -> UploadJob:
    if job_id not in request.app.state.jobs:
        raise build_http_error(404, Message("server.unknown_job"))
    return request.app.state.jobs[job_id]


def _save_uploads(uploads: list[UploadFile], directory: Path) -> list[str]:
    """Save `uploads` under names that the user recognizes and that cannot leave `directory`."""
    names: list[str] = []
    try:
        directory.mkdir(parents=True)
        for upload in uploads:
            name = re.sub(r"[^\w .()-]", "_", upload.filename or "")
            name = name[-MAX_FILE_NAME_LENGTH:].strip(" .") or "file"
            while INVALID_WINDOWS_NAME.search(name) or (directory / name).exists():
                name = f"_{name}"
            with (directory / name).open("xb") as file:
                shutil.copyfileobj(upload.file, file)
            names.append(name)
    except OSError as error:
        shutil.rmtree(directory.parent, ignore_errors=True)
        raise build_http_error(
            507, Message("server.upload_failed", reason=error.strerror)
        ) from None
    return names
