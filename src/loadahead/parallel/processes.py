"""The pool of local worker processes, for fleets and for the server."""

import os
import signal
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Condition, Lock, Thread
from typing import Any, override

lazy import psutil
lazy from loky import ProcessPoolExecutor, cpu_count

from loadahead.errors import InputError
from loadahead.messages import Message
from loadahead.parallel.allocator import disable_gpu_preallocation
from loadahead.parallel.memory import get_available_bytes
from loadahead.parallel.threads import get_cpu_count

# The memory that `auto` needs for a long history.
BYTES_PER_WORKER = 1_200_000_000
# The environment variables that limit each library's threads. NPROC is JAX's.
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NPROC")
WORKER_FAILURES = (BrokenExecutor, MemoryError)


class WorkerLostError(InputError):
    """The process that ran a job was killed, and so was the one that retried it."""

    def __init__(self, *_: object) -> None:
        super().__init__(Message("workflows.worker_lost"))


def get_max_worker_count(min_core_count: int = 1) -> int:
    """Return one worker for each core, or `min_core_count` if more, as far as memory allows."""
    core_count = max(_get_core_quota(), min_core_count)
    return max(min(core_count, get_available_bytes() // BYTES_PER_WORKER), 1)


class ProcessPool(Executor):
    """Worker processes that divide the cores among them, and are replaced when one is killed.

    A killed worker interrupts only its own job. Since another job may have taken the memory, that
    job is retried once while no other runs, and then fails with `WorkerLostError`. The same applies
    to a `MemoryError`. Processes start on demand, and a script needs no `__main__` guard.
    """

    def __init__(self, worker_count: int) -> None:
        self._environment = dict.fromkeys(
            THREAD_LIMITS, str(max(_get_core_quota() // worker_count, 1))
        )
        # Each running job has a thread here that waits for its result, and retries it if needed.
        self._supervisors = ThreadPoolExecutor(worker_count)
        # Each worker is an executor of one process, because a death breaks a whole executor.
        self._idle_workers: list[Any] = []
        self._busy_workers: set[Any] = set()
        self._workers_changed = Condition()
        # Held to start a job, and throughout a retry.
        self._admission_lock = Lock()
        self._is_shut_down = False

    @override
    def submit[Result](
        self, function: Callable[..., Result], /, *args: Any, **kwargs: Any
    ) -> Future[Result]:
        return self._supervisors.submit(self._run_with_retry, partial(function, *args, **kwargs))

    @override
    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """Cancel the queued jobs and kill the workers."""
        with self._workers_changed:
            self._is_shut_down = True
            workers = [*self._idle_workers, *self._busy_workers]
        self._supervisors.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.shutdown(kill_workers=True)
        self._supervisors.shutdown(wait)

    def _run_with_retry[Result](self, job: Callable[[], Result]) -> Result:
        with self._admission_lock:
            worker = self._acquire_worker()
        with suppress(*WORKER_FAILURES):
            return self._run_job(job, worker)
        with self._admission_lock:
            with self._workers_changed:
                self._workers_changed.wait_for(lambda: not self._busy_workers)
                idle_workers, self._idle_workers = self._idle_workers, []
            for worker in idle_workers:  # They hold memory, or may have been killed too.
                worker.shutdown(kill_workers=True)
            try:
                return self._run_job(job, self._acquire_worker())
            except WORKER_FAILURES:
                raise WorkerLostError from None

    def _acquire_worker(self) -> Any:
        """Mark an idle or new worker as busy, and return it."""
        with self._workers_changed:
            if self._is_shut_down:
                raise WorkerLostError
            worker = (
                self._idle_workers.pop()
                if self._idle_workers
                else ProcessPoolExecutor(1, env=self._environment, initializer=_initialize_worker)
            )
            self._busy_workers.add(worker)
            return worker

    def _run_job[Result](self, job: Callable[[], Result], worker: Any) -> Result:
        """Run `job` on the busy `worker`, which then becomes idle, or is discarded if it failed."""
        is_reusable = True
        try:
            return worker.submit(job).result()
        except WORKER_FAILURES:
            is_reusable = False
            worker.shutdown(kill_workers=True)
            raise
        finally:
            with self._workers_changed:
                self._busy_workers.remove(worker)
                if is_reusable:
                    self._idle_workers.append(worker)
                self._workers_changed.notify_all()


def _get_core_quota() -> int:
    """Return the number of usable cores within a container's CPU quota, which loky reads."""
    return min(get_cpu_count(), cpu_count())


def _initialize_worker() -> None:
    """Share the GPU, leave Ctrl+C to the parent process, and exit if the parent is killed."""

    def exit_after_parent(parent: psutil.Process) -> None:
        with suppress(psutil.Error):
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    disable_gpu_preallocation()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=exit_after_parent, args=(psutil.Process(os.getppid()),), daemon=True).start()
