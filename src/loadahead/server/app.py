"""The FastAPI application, and the server that runs it."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

import loadahead as la
from loadahead.errors import InputError
from loadahead.messages import Message
from loadahead.parallel.processes import WorkerLostError, get_max_worker_count
from loadahead.server import json_api, pages, uploads
from loadahead.server.dependencies import ServerState
from loadahead.server.job_queue import MAX_JOB_COUNT, JobQueue
from loadahead.server.middleware import MAX_BODY_BYTES, AccessControlMiddleware, is_loopback
from loadahead.server.responses import build_error_response
from loadahead.store.directory import StoreDirectory

MIN_TOKEN_LENGTH = 16
# With two workers, a short job need not wait for a long one.
MIN_DEFAULT_WORKERS = 2
CLEANUP_INTERVAL_SECONDS, SHUTDOWN_TIMEOUT_SECONDS = 60, 5
DESCRIPTION = (
    "Post readings to a store, and get its forecasts. An error has its reason in `detail`: 422 for "
    "input that cannot be used, 413 for too much of it, and 429 when the server is busy. A server "
    "with a token needs the header `Authorization: Bearer TOKEN`."
)


def create_app(
    store: Path | None,
    token: str | None,
    allowed_hosts: Sequence[str],
    worker_count: int,
    *,
    max_body_bytes: int = MAX_BODY_BYTES,
    max_job_count: int = MAX_JOB_COUNT,
) -> FastAPI:
    """Create the application.

    Args:
        store: The store directory of the JSON API, if it has one.
        token: The bearer token that requests must have, if any.
        allowed_hosts: The host names to accept beside loopback.
        worker_count: The number of worker processes.
        max_body_bytes: The largest request body.
        max_job_count: The most jobs that may be queued or running.
    """

    @asynccontextmanager
    async def manage_lifespan(app: FastAPI) -> AsyncIterator[None]:
        async def delete_jobs_periodically() -> None:
            while True:
                await asyncio.sleep(CLEANUP_INTERVAL_SECONDS)
                uploads.delete_expired_jobs(app.state.jobs)

        with TemporaryDirectory(prefix="loadahead-", ignore_cleanup_errors=True) as directory:
            queue = JobQueue(worker_count, max_job_count)
            app.state.server, app.state.jobs = ServerState(queue, store, Path(directory)), {}
            cleanup = asyncio.create_task(delete_jobs_periodically())
            yield
            for task in (cleanup, *(job.task for job in app.state.jobs.values())):
                task.cancel()
            queue.stop_workers()

    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(
        title="loadahead",
        version=la.__version__,
        description=DESCRIPTION,
        lifespan=manage_lifespan,
        docs=None,
    )
    for router in (json_api.router, uploads.submission_router, uploads.result_router, pages.router):
        app.include_router(router)
    app.exception_handler(InputError)(_handle_input_error)
    app.exception_handler(RequestValidationError)(_handle_validation_error)
    app.add_middleware(
        AccessControlMiddleware,
        token=token,
        allowed_hosts={name.lower() for name in allowed_hosts},
        max_body_bytes=max_body_bytes,
    )
    return app


def run_server(
    host: str,
    port: int,
    store: Path | None,
    token: str | None,
    allowed_hosts: Sequence[str],
    worker_count: int | None,
    announce: Callable[[Message], None],
) -> None:
    """Serve on `host` and `port` until interrupted, after passing the address to `announce`.

    The other arguments are those of `create_app`; `worker_count` is by default one per core.
    """
    if not is_loopback(host):
        allowed_hosts = [*allowed_hosts, host, socket.gethostname()]
        if not token:
            raise InputError(Message("server.token_required", host=host))
    if token and not (len(token) >= MIN_TOKEN_LENGTH and token.isascii()):
        raise InputError(Message("server.weak_token", length=MIN_TOKEN_LENGTH))
    if store:
        StoreDirectory.open(store)
    worker_count = worker_count or get_max_worker_count(MIN_DEFAULT_WORKERS)
    app = create_app(store and store.resolve(), token, allowed_hosts, worker_count)
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET
        )
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise InputError(
            Message("server.port_unavailable", port=port, host=host, reason=reason)
        ) from None
    url_host = f"[{host}]" if is_ipv6 else host
    announce(Message("server.started", url=f"http://{url_host}:{listener.getsockname()[1]}/"))
    config = uvicorn.Config(
        app, log_level="warning", ws="none", timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS
    )
    uvicorn.Server(config).run([listener])


async def _handle_input_error(request: Request, error: InputError) -> JSONResponse:
    return build_error_response(503 if isinstance(error, WorkerLostError) else 422, error.message)


async def _handle_validation_error(request: Request, error: RequestValidationError) -> JSONResponse:
    """Report only the first problem. FastAPI's default response repeats all of a large body."""
    if isinstance(error.body, bytes):
        return build_error_response(422, Message("server.not_json"))
    problem = error.errors()[0]
    location = ".".join(map(str, problem["loc"]))
    message = Message("server.invalid_field", location=location, reason=problem["msg"])
    return build_error_response(422, message)
