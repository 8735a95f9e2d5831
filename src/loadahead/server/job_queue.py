"""A bounded queue of jobs on the process pool, so that the server stays responsive."""

import asyncio
from collections.abc import Callable
from typing import Any

from loadahead.messages import Message
from loadahead.parallel.processes import ProcessPool
from loadahead.server.responses import build_http_error

MAX_JOB_COUNT = 16
# Reads run on threads of the server's own process, and each may load a whole store.
MAX_CONCURRENT_READS = 8
RETRY_SECONDS = 5


class JobQueue:
    """A slot is reserved before a request's body is read, which also bounds pending uploads."""

    def __init__(self, worker_count: int, max_job_count: int) -> None:
        self._pool = ProcessPool(worker_count)
        self._max_job_count, self._job_count = max_job_count, 0
        self.read_slots = asyncio.Semaphore(MAX_CONCURRENT_READS)

    def reserve_slot(self) -> None:
        """Count one more job, or raise status 429 if the queue is full."""
        if self._job_count >= self._max_job_count:
            message = Message("server.busy", count=self._max_job_count)
            raise build_http_error(429, message, {"Retry-After": str(RETRY_SECONDS)})
        self.retain_slot()

    def retain_slot(self) -> None:
        """Count one more job regardless of the limit, for a job that outlives its request."""
        self._job_count += 1

    def release_slot(self) -> None:
        """Count one job fewer."""
        self._job_count -= 1

    async def run_job[Result](self, job: Callable[..., Result], *arguments: Any) -> Result:
        """Return `job(*arguments)` from a worker process."""
        return await asyncio.wrap_future(self._pool.submit(job, *arguments))

    def stop_workers(self) -> None:
        """Cancel the queued jobs and kill the worker processes."""
        self._pool.shutdown()
