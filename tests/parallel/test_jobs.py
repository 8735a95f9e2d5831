import math
import os
import time

import pytest

from loadahead.parallel.jobs import run_jobs
from loadahead.parallel.processes import ProcessPool, WorkerLostError


@pytest.mark.parametrize(("min_parallel_seconds", "expected_count"), [(math.inf, 0), (0, 2)])
def test_default_moves_remaining_jobs_to_workers_only_if_they_are_slow(
    monkeypatch, min_parallel_seconds, expected_count
):
    monkeypatch.setattr("loadahead.parallel.jobs.get_max_worker_count", lambda: 2)
    results = run_jobs("abc", lambda name: os.getpid, min_parallel_seconds=min_parallel_seconds)
    assert sum(pid != os.getpid() for _, pid in results) == expected_count


def test_pool_fails_only_job_that_kills_its_worker_and_stays_usable():
    with ProcessPool(2) as pool:
        before, fatal = pool.submit(math.sqrt, 4), pool.submit(os._exit, 1)
        with pytest.raises(WorkerLostError):
            fatal.result()
        assert (before.result(), pool.submit(math.sqrt, 9).result()) == (2, 3)


@pytest.mark.parametrize("failure", ["exit", "MemoryError"])
def test_retry_runs_alone_and_other_job_is_not_interrupted(tmp_path, failure):
    log, started, failed = (tmp_path / name for name in ("log", "started", "failed"))

    def append_line(line):
        with log.open("a") as file:
            print(line, file=file)

    def wait_until_exists(path):
        while not path.exists():
            time.sleep(0.01)

    def run_large_job():
        append_line("large job starts")
        started.touch()
        wait_until_exists(failed)
        time.sleep(1)
        append_line("large job ends")

    def run_small_job():
        wait_until_exists(started)
        if not failed.exists():
            failed.touch()
            if failure == "exit":
                os._exit(1)
            raise MemoryError
        append_line("retry")

    with ProcessPool(2) as pool:
        for future in [pool.submit(run_large_job), pool.submit(run_small_job)]:
            future.result(timeout=60)
    assert log.read_text().splitlines() == ["large job starts", "large job ends", "retry"]
