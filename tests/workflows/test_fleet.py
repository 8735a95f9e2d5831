import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from helpers import assert_same_quantiles, make_load_table, mask_load_from

import loadahead as la

READINGS = make_load_table("2024-01-01", 70)[["time", "load"]]
WEATHER = make_load_table("2024-01-01", 72)[["time", "temperature"]]
NOON = np.maximum(np.cos((READINGS["time"].dt.hour - 12) / 4), 0)
NORMAL = {
    "plain": READINGS,
    "constant": READINGS.assign(load=7.0),
    "solar": READINGS.assign(
        load=READINGS["load"] - 160 * NOON * (READINGS["time"] >= "2024-02-15")
    ),
    "new": READINGS[-50:],
    "retired": READINGS[:500],
    "empty": READINGS.assign(load=np.nan),
}
BAD = {
    "clash": pd.concat([READINGS, READINGS[5:6].assign(load=1.0)]),
    "text": READINGS.assign(
        load=READINGS["load"].astype(object).where(READINGS.index != 9, "12x4")
    ),
}


def stack_series(tables):
    return pd.concat([table.assign(series=name) for name, table in tables.items()])


FLEET = la.read(stack_series(NORMAL | BAD), weather=WEATHER)


@pytest.fixture(scope="module")
def in_process_result():
    return la.forecast(FLEET, model="linear", workers=1)


def test_skipped_and_failed_series_are_named_and_others_are_forecast(in_process_result):
    assert (set(in_process_result.skipped), list(in_process_result.failed)) == (
        {"new", "retired", "empty"},
        list(BAD),
    )
    assert "12x4" in in_process_result.failed["text"]
    by_series = in_process_result.table.groupby("series", sort=False)["forecast"]
    assert list(by_series.groups) == ["plain", "constant", "solar"]
    np.testing.assert_allclose(by_series.get_group("constant"), 7, rtol=1e-5)
    assert by_series.min()["solar"] < -30
    single_result = la.forecast(la.read(READINGS, weather=WEATHER), model="linear")
    assert_same_quantiles(in_process_result.table[:24], single_result.table, rtol=0)


def test_worker_processes_give_identical_forecasts(in_process_result):
    result = la.forecast(FLEET, model="linear", workers=2)
    pd.testing.assert_frame_equal(result.table, in_process_result.table, check_exact=True)
    assert result.notes == in_process_result.notes


def make_crashing_model(marker, once):
    """A model that kills its process on the constant series."""

    class CrashingModel:
        fit = update = staticmethod(lambda history, task: history.load.mean())

        def predict(self, mean, task):
            if mean == 7 and not (once and marker.exists()):
                marker.touch()
                os._exit(1)
            return np.full(len(task.times), mean)

    return CrashingModel()


@pytest.mark.parametrize("once", [True, False])
def test_killed_worker_fails_only_series_that_kills_it_twice(tmp_path, once):
    result = la.forecast(FLEET, model=make_crashing_model(tmp_path / "died", once), workers=2)
    assert list(result.table["series"].unique()) == ["plain", *["constant"] * once, "solar"]
    assert ("worker process was lost" in result.failed.get("constant", "")) != once


@pytest.mark.filterwarnings("ignore")
def test_cluster_gives_identical_forecasts_despite_killed_worker(in_process_result, tmp_path):
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        models = ["linear", make_crashing_model(tmp_path / "died", once=True)]
        result = la.forecast(FLEET, model=models, cluster=cluster.scheduler_address)
    assert (tmp_path / "died").exists()
    assert_same_quantiles(result.table.query("model == 'linear'"), in_process_result.table, rtol=0)
    assert (result.skipped, result.failed) == (in_process_result.skipped, in_process_result.failed)


def test_fleet_backtest_scores_equal_single_series_scores(tmp_path):
    period = {"start": "2024-03-01", "end": "2024-03-05", "model": "linear"}
    backtest = la.backtest(FLEET, **period)
    single_result = la.backtest(FLEET["solar"], **period)
    pd.testing.assert_frame_equal(backtest.scores.loc["solar"], single_result.scores)
    assert set(backtest.skipped) == {"new", "retired", "empty"}
    assert len(backtest.plot().data[0].x) == 3


def test_fleet_report_energy_equals_single_series_energy(tmp_path):
    fleet = stack_series({"a": READINGS, "b": READINGS.assign(load=READINGS["load"] + 1)})
    options = {"as_of": "2024-03-05 10:00", "model": "naive"}
    la.forecast(fleet, **options).report(tmp_path / "fleet.html")
    energy = la.forecast(READINGS, **options).days()["energy"][1]
    assert f"<td>{energy:,.0f}</td>" in (tmp_path / "fleet.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("command", "tables", "status"),
    [
        ("forecast --model naive", NORMAL, 0),
        ("forecast --model naive", NORMAL | BAD, 3),
        ("backtest --model naive --from 2024-03-01 --to 2024-03-02", NORMAL | BAD, 3),
        ("inspect", NORMAL | BAD, 3),
        ("forecast", BAD, 1),
        ("forecast", {"a": mask_load_from(READINGS, "2024-01-03"), "b": READINGS[:30]}, 1),
    ],
)
def test_exit_status_distinguishes_success_partial_and_failure(tmp_path, command, tables, status):
    stack_series(tables).to_csv(tmp_path / "fleet.csv", index=False)
    arguments = [*command.split(), "fleet.csv", "--out", "out.csv", "--report", "page.html"]
    process = subprocess.run(
        [sys.executable, "-m", "loadahead", *arguments], cwd=tmp_path, capture_output=True
    )
    assert (process.returncode, b"Traceback" in process.stderr) == (status, False)
    assert (tmp_path / "out.csv").exists() == (tmp_path / "page.html").exists() == (status != 1)


def test_one_mistyped_date_does_not_retire_other_series():
    mistyped = pd.concat([READINGS, READINGS[-1:].assign(time=pd.Timestamp("2024-10-03"))])
    result = la.forecast(stack_series({"a": READINGS, "b": READINGS, "c": mistyped}), model="naive")
    assert result.skipped == {}
    assert result.table.query("series == 'a'")["degraded"].str.startswith("no load").all()


def test_single_series_raises_exception_of_its_model_unchanged():
    class FailingModel:
        fit = update = predict = staticmethod(lambda *arguments: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        la.forecast(READINGS, model=FailingModel())


@pytest.mark.parametrize("workers", [1, 2])
def test_unexpected_exception_has_same_text_in_worker_and_caller(workers):
    class SelectivelyFailingModel:
        update = staticmethod(lambda state, history: state)
        fit = staticmethod(lambda history, task: {"plain": 1.0}[history.series])
        predict = staticmethod(lambda state, task: np.full(len(task.times), state))

    fleet = la.Fleet({name: FLEET[name] for name in ("plain", "constant")})
    result = la.forecast(fleet, model=SelectivelyFailingModel(), workers=workers)
    assert result.failed == {"constant": "KeyError: 'constant'"}


def test_fleet_that_caller_reduces_to_one_series_keeps_series_column():
    result = la.forecast(la.Fleet({"plain": FLEET["plain"]}), model="naive")
    assert set(result.table["series"]) == {"plain"}
    assert isinstance(result.history, la.Fleet)


def test_single_series_in_long_gap_is_degraded_and_not_retired():
    table = make_load_table("2024-01-01", 90)[["time", "load"]]
    table = table[~table["time"].between("2024-02-01", "2024-03-20")]
    result = la.forecast(table, as_of="2024-03-15", model="naive")
    assert result.table["degraded"].str.startswith("no load").all()
