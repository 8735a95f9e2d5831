"""Faults of a Dask cluster on the loopback address, whose workers are threads of this process."""

import time
from functools import partial

import dask
import pandas as pd
import pytest
from distributed import LocalCluster
from helpers import make_load_table
from typer.testing import CliRunner

import loadahead as la
from loadahead.cli.app import app
from loadahead.parallel import jobs

pytestmark = pytest.mark.filterwarnings("ignore")

NAMES = list("abcdefgh")
TIMEOUT_SECONDS = 2
FORECAST_COMMAND = "forecast fleet.csv --model naive --store grid --out out.csv --cluster"


@pytest.fixture
def cluster(monkeypatch, tmp_path):
    monkeypatch.setattr("loadahead.parallel.cluster.HEARTBEAT_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    monkeypatch.setattr("loadahead.parallel.cluster.CONNECTION_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    monkeypatch.setattr("loadahead.parallel.cluster.POLL_INTERVAL_SECONDS", 0.1)
    monkeypatch.chdir(tmp_path)
    table = make_load_table("2024-01-01", 15)[["time", "load"]]
    pd.concat([table.assign(series=name) for name in NAMES]).to_csv("fleet.csv", index=False)
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=50,
    ) as local_cluster:
        yield local_cluster
        # Closing waits this long for a scheduler that a test has stopped.
        with dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
            local_cluster.close()


def stop_workers(cluster):
    for worker in list(cluster.workers.values()):
        cluster.sync(worker.close)


def stop_scheduler(cluster):
    cluster.sync(cluster.scheduler.close)


def run_forecast(cluster):
    return CliRunner().invoke(app, [*FORECAST_COMMAND.split(), cluster.scheduler_address])


@pytest.mark.parametrize(
    ("inject_fault", "cause"),
    [(stop_workers, "no live worker"), (stop_scheduler, "scheduler was lost")],
)
def test_lost_cluster_writes_finished_series_and_exits_3(cluster, monkeypatch, inject_fault, cause):
    def run_jobs_with_fault(*arguments):
        for index, outcome in enumerate(jobs.run_jobs(*arguments)):
            if index == 2:
                inject_fault(cluster)
            yield outcome

    monkeypatch.setattr("loadahead.workflows.fleet.run_jobs", run_jobs_with_fault)
    result = run_forecast(cluster)
    assert (result.exit_code, cause in result.stderr) == (3, True)
    finished_names = set(pd.read_csv("out.csv")["series"])
    assert 3 <= len(finished_names) < len(NAMES)
    assert set(la.issued("grid").table["series"]) == finished_names


def test_cluster_that_never_has_worker_exits_3(cluster):
    stop_workers(cluster)
    result = run_forecast(cluster)
    assert (result.exit_code, "no live worker" in result.stderr) == (3, True)


def test_job_longer_than_heartbeat_timeout_finishes(cluster):
    def create_job(seconds):
        return partial(time.sleep, seconds)

    durations = [0, TIMEOUT_SECONDS + 1]
    results = jobs.run_jobs(durations, create_job, cluster=cluster.scheduler_address)
    assert dict(results) == dict.fromkeys(durations)


def test_job_that_fails_for_lack_of_memory_is_retried_after_others(cluster, tmp_path):
    def run_job(name):
        if name == "a" and not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            raise MemoryError
        return name.upper()

    address = cluster.scheduler_address
    results = list(jobs.run_jobs("abc", lambda name: partial(run_job, name), cluster=address))
    assert (sorted(results), results[-1]) == ([("a", "A"), ("b", "B"), ("c", "C")], ("a", "A"))
