"""Running named jobs in this process, on the process pool or on a Dask cluster."""

import time
import traceback
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Any

lazy import cloudpickle

from loadahead.errors import InputError
from loadahead.parallel.allocator import configure_allocator, disable_gpu_preallocation
from loadahead.parallel.cluster import Cluster, ClusterLostError, connect_cluster
from loadahead.parallel.processes import ProcessPool, WorkerLostError, get_max_worker_count

type JobFactory[Result] = Callable[[str], Callable[[], Result]]

# Workers take about a second to start, so less work than this finishes sooner without them.
MIN_PARALLEL_SECONDS = 4


class RemoteError(RuntimeError):
    """Replaces an unexpected exception in a worker, which itself may not survive pickling."""

    def __init__(self, type_name: str, text: str) -> None:
        super().__init__(type_name, text)
        self.type_name, self.text = type_name, text

    def __str__(self) -> str:
        return f"{self.type_name}: {self.text}"


def run_jobs[Result](
    names: Sequence[str],
    create_job: JobFactory[Result],
    worker_count: int | None = None,
    cluster: str | None = None,
    min_parallel_seconds: float = MIN_PARALLEL_SECONDS,
) -> Iterator[tuple[str, Result | Exception]]:
    """Run a job for each name, and yield the name with its result or error as each finishes.

    Args:
        names: The names of the jobs. A single job always runs in this process.
        create_job: Returns the job for a name. It is called just before the job is submitted.
        worker_count: The number of local processes. By default jobs run in this process, until
            the estimated remaining time exceeds `min_parallel_seconds`.
        cluster: The address of a Dask scheduler to use instead of local processes. If the cluster
            is lost, each unfinished name is yielded with a `ClusterLostError`.
        min_parallel_seconds: See `worker_count`.
    """
    pending = deque(names)
    if cluster is not None and len(pending) > 1:
        with connect_cluster(str(cluster)) as connection:
            yield from _run_on_cluster(connection, names, create_job)
        return
    start_time = time.perf_counter()
    max_count = 1 if len(pending) == 1 else worker_count or get_max_worker_count()
    if max_count > 1:
        disable_gpu_preallocation()  # The first jobs run here, and workers may share the GPU later.

    def should_start_workers() -> bool:
        if max_count == 1 or len(pending) == 1:
            return False
        finished_count, elapsed = len(names) - len(pending), time.perf_counter() - start_time
        return worker_count is not None or (
            finished_count > 0 and elapsed / finished_count * len(pending) > min_parallel_seconds
        )

    while pending and not should_start_workers():
        name = pending.popleft()
        yield name, _run_job(create_job(name))
    if pending:
        count = min(max_count, len(pending))
        with ProcessPool(count) as pool:
            yield from _submit_jobs(
                pool.submit, _wait_for_any, lambda: 2 * count, pending, create_job
            )


def _run_on_cluster[Result](
    cluster: Cluster, names: Sequence[str], create_job: JobFactory[Result]
) -> Iterator[tuple[str, Result | Exception]]:
    """Run the jobs, and then retry one at a time those that lost their workers.

    Dask fails every job that was assigned to several workers that died, not only the cause.
    """
    unfinished = dict.fromkeys(names)
    submit_jobs = partial(_submit_jobs, cluster.submit, cluster.wait_for_any)
    try:
        for name, result in submit_jobs(lambda: 2 * cluster.thread_count, names, create_job):
            if not isinstance(result, WorkerLostError):
                del unfinished[name]
                yield name, result
        for name, result in submit_jobs(lambda: 1, list(unfinished), create_job):
            del unfinished[name]
            yield name, result
    except ClusterLostError as error:
        yield from ((name, error) for name in unfinished)


def _submit_jobs[Result](
    submit: Callable[..., Future[Any]],
    wait_for_any: Callable[[Collection[Future[Any]]], set[Future[Any]]],
    get_max_running_count: Callable[[], int],
    names: Sequence[str],
    create_job: JobFactory[Result],
) -> Iterator[tuple[str, Result | Exception]]:
    """Yield each job's outcome. Few run at a time, so memory does not grow with their number."""
    pending = deque(names)
    running: dict[Future[Any], str] = {}
    while pending or running:
        while pending and len(running) < get_max_running_count():
            name = pending.popleft()
            # Sent as bytes, because Dask would traverse the dataclasses in the job.
            running[submit(_run_pickled_job, cloudpickle.dumps(create_job(name)))] = name
        for future in wait_for_any(running):
            yield running.pop(future), WorkerLostError() if future.exception() else future.result()


def _wait_for_any(futures: Collection[Future[Any]]) -> set[Future[Any]]:
    return wait(futures, return_when=FIRST_COMPLETED).done


def _run_pickled_job(payload: bytes) -> object:
    configure_allocator()
    disable_gpu_preallocation()
    result = _run_job(lambda: cloudpickle.loads(payload)())
    if isinstance(result, MemoryError):
        raise result  # Another job may have taken the memory, so this one is retried alone.
    if isinstance(result, Exception) and not isinstance(result, InputError):
        return RemoteError(type(result).__name__, str(result))
    return result


def _run_job[Result](job: Callable[[], Result]) -> Result | Exception:
    """Return the job's result or its exception, so that one failure does not stop other jobs."""
    try:
        return job()
    except Exception as error:
        traceback.clear_frames(error.__traceback__)  # Releases the job's arrays.
        return error
