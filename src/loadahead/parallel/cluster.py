"""Running jobs on a Dask cluster that may lose its workers or scheduler. It needs an extra."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from typing import Any

lazy import distributed

from loadahead.errors import InputError, build_missing_extra_error
from loadahead.messages import Message

CONNECTION_TIMEOUT_SECONDS = 10
# A cluster is lost after this long with no result and no heartbeat from any worker. It allows for a
# worker's restart, and does not limit the duration of a job.
HEARTBEAT_TIMEOUT_SECONDS = 30
POLL_INTERVAL_SECONDS = 1


class ClusterLostError(InputError):
    """A Dask cluster has no live worker, or its scheduler no longer responds."""


class Cluster:
    """Submits jobs through `client`, and monitors the heartbeats of the workers.

    Attributes:
        thread_count: The number of worker threads at the last poll, or 1 if there were none.
    """

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._executor = client.get_executor(pure=False)
        self._heartbeats: set[float] = set()
        self._poll_time = self._activity_time = time.monotonic()
        self.thread_count = 1
        self._poll_workers()

    def submit[Result](self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Start `function(*arguments)`. The future is cancelled if the scheduler is lost."""
        with suppress(OSError, distributed.client.ClosedClientError):
            return self._executor.submit(function, *arguments)
        future: Future[Result] = Future()
        future.cancel()
        future.set_running_or_notify_cancel()
        return future

    def wait_for_any(self, futures: Collection[Future[Any]]) -> set[Future[Any]]:
        """Return those of `futures` that have a result or an exception, once there are any.

        Raises:
            ClusterLostError: Dask cancelled a job, as it does when it loses the scheduler, or
                `HEARTBEAT_TIMEOUT_SECONDS` passed with no activity.
        """
        # Time that the caller spent between two waits does not count toward the timeout.
        self._activity_time = time.monotonic()
        while True:
            done = wait(futures, POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done
            finished = {future for future in done if not future.cancelled()}
            if done and not finished:
                raise self._build_error(has_scheduler=False)
            if time.monotonic() - self._poll_time >= POLL_INTERVAL_SECONDS:
                has_scheduler = self._poll_workers()
                idle_seconds = time.monotonic() - self._activity_time
                if not finished and idle_seconds > HEARTBEAT_TIMEOUT_SECONDS:
                    raise self._build_error(has_scheduler)
            if finished:
                return finished

    def _poll_workers(self) -> bool:
        """Record any new heartbeat, and return whether the scheduler responded."""
        try:
            identity = self._client.sync(
                self._client.scheduler.identity,
                n_workers=-1,
                callback_timeout=CONNECTION_TIMEOUT_SECONDS,
            )
        except Exception:  # A timeout, or one of Dask's several errors for a closed connection.
            return False
        finally:
            self._poll_time = time.monotonic()
        workers = identity["workers"].values()
        heartbeats = {worker["last_seen"] for worker in workers}
        if heartbeats - self._heartbeats:
            self._activity_time = self._poll_time
        self._heartbeats = heartbeats
        self.thread_count = max(sum(worker["nthreads"] for worker in workers), 1)
        return True

    def _build_error(self, has_scheduler: bool) -> ClusterLostError:
        address, seconds = self._address, HEARTBEAT_TIMEOUT_SECONDS
        return ClusterLostError(
            Message("workflows.cluster_empty", address=address, seconds=seconds)
            if has_scheduler
            else Message("workflows.scheduler_lost", address=address)
        )


@contextmanager
def connect_cluster(address: str) -> Iterator[Cluster]:
    """Connect to the scheduler at `address`. Jobs that are unfinished on exit are cancelled."""
    try:
        client: Any = distributed.Client(
            address, timeout=CONNECTION_TIMEOUT_SECONDS, set_as_default=False
        )
    except ImportError as error:
        raise build_missing_extra_error(Message("workflows.cluster"), "cluster") from error
    except (OSError, ValueError) as error:
        raise InputError(
            Message("workflows.cluster_unreachable", address=address, reason=str(error))
        ) from None
    try:
        yield Cluster(client, address)
    finally:
        _close_client(client)


def _close_client(client: Any) -> None:
    """Close `client` without the error, or Dask's logged traceback, for a lost scheduler."""
    logger = logging.getLogger("distributed.client")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with suppress(OSError):
            client.close(timeout=CONNECTION_TIMEOUT_SECONDS)
    finally:
        logger.disabled = was_disabled
