"""A store survives interruptions, full disks and concurrent runs, and detects corruption."""

import errno
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_quantiles, make_load_table, snapshot_directory

import loadahead as la

LOAD_TABLE = make_load_table()


def run_forecast(store, start_day, stop_day):
    """Add the readings from `start_day` up to `stop_day` to `store`, and forecast from it."""
    history = la.read(LOAD_TABLE[24 * start_day : 24 * stop_day], store=store)
    return la.forecast(history, model="naive", store=store)


@pytest.fixture
def store(tmp_path):
    run_forecast(tmp_path / "store", 0, 30)
    return tmp_path / "store"


def copy_store_at_each_write(store, monkeypatch, run):
    """Call `run`, and return a copy of `store` from before each file operation, and its result.

    A copy has what a process killed at that point would leave. The clock stays frozen afterward, so
    that a repeated run writes the same bytes.
    """
    now, store_copies = time.time(), []
    monkeypatch.setattr(time, "time", lambda: now)

    def wrap_with_copy(operation):
        def copy_then_call(*args, **kwargs):
            store_copies.append(shutil.copytree(store, store.parent / str(len(store_copies))))
            return operation(*args, **kwargs)

        return copy_then_call

    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "unlink"):
            patch.setattr(os, name, wrap_with_copy(getattr(os, name)))
        return store_copies, run()


def test_interruption_at_any_write_loses_no_data_and_next_run_succeeds(store, monkeypatch):
    issued_table = la.issued(store).table
    store_copies, expected_table = copy_store_at_each_write(
        store, monkeypatch, lambda: run_forecast(store, 30, 31).table
    )
    assert len(store_copies) > 15
    for store_copy in store_copies:
        assert la.read(store=store_copy).reading_count in (24 * 30, 24 * 31)
        assert_same_quantiles(la.issued(store_copy).table[:24], issued_table, rtol=0)
        assert_same_quantiles(run_forecast(store_copy, 30, 31).table, expected_table, rtol=0)
        assert snapshot_directory(store_copy) == snapshot_directory(store)


@pytest.mark.parametrize(
    "change_store",
    [
        lambda store: la.Store(store).remove(only="south"),
        lambda store: la.Store(store).undo(),
    ],
    ids=["migration", "undo"],
)
def test_interrupted_migration_or_undo_leaves_state_before_or_after_it(
    tmp_path, monkeypatch, change_store, request
):
    store = shutil.copytree(Path(__file__).parent / "format-1" / "store", tmp_path / "store")
    if request.node.callspec.id == "undo":
        la.Store(store).remove(only="south")

    def read_state(path):
        return pd.concat([la.convert(la.read(store=path)).table, la.issued(path).table])

    before = read_state(store)
    store_copies, _ = copy_store_at_each_write(store, monkeypatch, lambda: change_store(store))
    after, is_committed = read_state(store), []
    for store_copy in store_copies:
        is_committed.append(not read_state(store_copy).equals(before))
        if not is_committed[-1]:
            change_store(store_copy)
        assert read_state(store_copy).equals(after)
    assert set(is_committed) == {False, True}


@pytest.mark.parametrize("successful_sync_count", range(8))
def test_full_disk_leaves_store_consistent(store, monkeypatch, successful_sync_count):
    issued_table, original_fsync = la.issued(store).table, os.fsync
    remaining_syncs = iter(range(successful_sync_count))

    def sync_until_full(descriptor):
        if next(remaining_syncs, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        original_fsync(descriptor)

    with monkeypatch.context() as patch, pytest.raises(la.InputError, match="No space left"):
        patch.setattr(os, "fsync", sync_until_full)
        run_forecast(store, 30, 31)
    assert_same_quantiles(la.issued(store).table, issued_table, rtol=0)
    assert not list(store.rglob("*.tmp"))
    assert len(run_forecast(store, 30, 31).table) == 24


def test_concurrent_runs_all_store_their_readings(tmp_path):
    command = [sys.executable, "-m", "loadahead", "forecast", "--store=store", "--model=naive"]
    for index in range(3):
        LOAD_TABLE[336 * index : 336 * (index + 1)].to_csv(tmp_path / f"{index}.csv", index=False)
    processes = [
        subprocess.Popen([*command, f"{index}.csv"], cwd=tmp_path, stdout=subprocess.DEVNULL)
        for index in range(3)
    ]
    assert [process.wait() for process in processes] == [0, 0, 0]
    np.testing.assert_array_equal(la.read(store=tmp_path / "store").load, LOAD_TABLE["load"])


def edit_manifest(store, edit):
    manifest = json.loads((store / "store.json").read_text())
    edit(manifest)
    (store / "store.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("modify_store", "expected_error"),
    [
        (
            lambda store: edit_manifest(store, lambda manifest: manifest.update(format=3)),
            "from a newer loadahead",
        ),
        (
            lambda store: edit_manifest(
                store, lambda manifest: manifest["series"][0].update(step=60)
            ),
            "is corrupt",
        ),
        (lambda store: (store / "store.json").write_text("[1"), "is corrupt"),
        (lambda store: (store / "store.json").unlink(), "not a store, or a corrupt one"),
        (lambda store: next(store.glob("files/*.safetensors")).write_bytes(b"x"), "is corrupt"),
        (lambda store: next(store.glob("files/*.parquet")).unlink(), "is corrupt"),
    ],
)
def test_corrupt_or_newer_store_is_rejected_and_unchanged(store, modify_store, expected_error):
    modify_store(store)
    snapshot = snapshot_directory(store)
    with pytest.raises(la.InputError, match=expected_error):
        run_forecast(store, 30, 31)
    assert snapshot_directory(store) == snapshot


def test_outdated_manifest_does_not_cause_deletion_of_newer_files(store):
    outdated_manifest, history = (store / "store.json").read_bytes(), la.read(store=store)
    run_forecast(store, 30, 31)
    (store / "store.json").write_bytes(outdated_manifest)
    snapshot = snapshot_directory(store)
    with pytest.raises(la.InputError, match="is missing"):
        la.forecast(history, model="naive", store=store)
    assert snapshot_directory(store) == snapshot


def test_directory_with_other_files_is_rejected_and_unchanged(tmp_path):
    (tmp_path / "unrelated.txt").write_text("text")
    with pytest.raises(la.InputError, match="contains other files"):
        run_forecast(tmp_path, 0, 30)
    assert [path.name for path in tmp_path.iterdir()] == ["unrelated.txt"]
