"""What the routes share: the server's state, and admission to the job queue."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, override

from fastapi import Depends, Request, Response
from fastapi.routing import APIRoute

from loadahead.server.job_queue import JobQueue


@dataclass(frozen=True, eq=False)
class ServerState:
    queue: JobQueue
    store: Path | None
    temporary_directory: Path


def _get_state(request: Request) -> ServerState:
    return request.app.state.server


State = Annotated[ServerState, Depends(_get_state)]


class QueuedRoute(APIRoute):
    """A write occupies a slot of the job queue, and is rejected at once if none is free.

    A read is never rejected, and waits only for other reads.
    """

    @override
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle_request = super().get_route_handler()

        async def handle_in_slot(request: Request) -> Response:
            queue = _get_state(request).queue
            if request.method == "GET":
                async with queue.read_slots:
                    return await handle_request(request)
            queue.reserve_slot()
            try:
                return await handle_request(request)
            finally:
                queue.release_slot()

        return handle_in_slot
