"""Compatibility with each store format.

The fixtures in `format-N/` are never regenerated: every later release must open them unchanged.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet
import pytest
from helpers import (
    assert_same_quantiles,
    make_load_table,
    make_weather_vintages,
    snapshot_directory,
)

import loadahead as la
from loadahead.store.directory import hash_bytes

FORMAT_1, FORMAT_2 = (Path(__file__).parent / f"format-{version}" for version in (1, 2))


def read_manifest(store):
    return json.loads((store / "store.json").read_text("utf-8"))


def assert_has_format_1_contents(store):
    fleet = la.read(store=store)
    table, expected_table = la.convert(fleet).table, pd.read_csv(FORMAT_1 / "readings.csv")
    pd.testing.assert_frame_equal(table[list(expected_table)[2:]], expected_table.iloc[:, 2:])
    assert [time.isoformat() for time in table["time"]] == list(expected_table["time"])
    calendar = fleet["北区"].calendar
    assert (calendar.region, calendar.overrides[0].name) == ("DE-BE", "Works outing")
    assert len(fleet["south"].covariates[0].forecast.value) == 658
    issued_table = la.issued(store).table.query("horizon == '1d'")
    expected_issued_table = pd.read_csv(FORMAT_1 / "issued.csv")
    assert_same_quantiles(issued_table, expected_issued_table, rtol=1e-12)
    assert list(issued_table["revision"]) == list(expected_issued_table["revision"])


@pytest.fixture
def format_1_store(tmp_path):
    return shutil.copytree(FORMAT_1 / "store", tmp_path / "store")


def test_format_1_store_is_read_completely_without_being_modified(format_1_store):
    assert_has_format_1_contents(format_1_store)
    assert la.Store(format_1_store).log().empty
    assert snapshot_directory(format_1_store) == snapshot_directory(FORMAT_1 / "store")


def test_first_write_migrates_format_1_store_without_loss(format_1_store):
    fleet = la.read(store=format_1_store, country="DE-BE")
    result = la.forecast(fleet, model="linear", horizon="2d", store=format_1_store)
    assert len(result.table) == 2 * 47
    assert read_manifest(format_1_store)["format"] == 2
    assert_has_format_1_contents(format_1_store)
    with pytest.raises(la.InputError, match="no change left"):
        la.Store(format_1_store).undo()


def test_undo_of_first_change_restores_contents_of_format_1_store(format_1_store):
    store = la.Store(format_1_store)
    store.remove(only="北区")
    store.undo()
    assert_has_format_1_contents(format_1_store)


def test_saved_read_options_of_format_1_are_migrated(tmp_path):
    """The fixture has no saved options, so a manifest is rewritten with those of format 1."""
    table = make_load_table(days=2)
    table = table[["time"]].assign(feeder="north", energy=table["load"].cumsum())
    options = {"series": "feeder", "cumulative": True, "dayfirst": True, "decimal": "point"}
    expected = la.read(table, load="energy", stamps="end", store=tmp_path, **options).raw_series
    (entry,) = read_manifest(tmp_path)["series"]
    header = entry.pop("saved_options")[0]["header"]
    entry["habits"] = {f"the load table {header}": options | {"load": ["energy"], "stamps": "end"}}
    for old_key, key in {
        "zone": "timezone",
        "ends": "end_labeled",
        "weather": "covariates",
    }.items():
        entry[old_key] = entry.pop(key)
    checksum = hash_bytes(json.dumps([entry], sort_keys=True).encode())
    manifest = {"format": 1, "checksum": checksum, "series": [entry]}
    (tmp_path / "store.json").write_text(json.dumps(manifest))
    migrated = la.read(store=tmp_path).raw_series
    assert (migrated.saved_options, migrated.is_end_labeled) == (expected.saved_options, True)


def build_format_2_store(store):
    """Write a store with each kind of content, as the fixture was written."""
    table = make_load_table("2024-03-24", 10, timezone="Europe/Berlin")
    fleet_table = pd.concat(table.assign(series=name, unit="MW") for name in ("北区", "south"))
    fleet = la.read(
        fleet_table.drop(columns="temperature"),
        weather=make_weather_vintages(table).rename(columns={"temperature": "temperature (°C)"}),
        country="DE-BE",
        calendar=pd.DataFrame({"date": ["2024-03-26"], "kind": ["holiday"], "name": ["Outing"]}),
        store=store,
    )
    la.forecast(fleet, model="naive", store=store, workers=1)
    la.read(fleet_table[-30:].eval("load = load + 1"), store=store)
    la.Store(store).remove(only="北区")


def format_contents(store):
    """Return the readings, observed weather and issued forecasts of `store` as CSV."""
    tables = la.convert(la.read(store=store)).table, la.issued(store).table
    columns = ["series", "time", "load", "temperature", "issued_at", "forecast", "backdated"]
    table = pd.concat(tables).reindex(columns=columns)
    return table.to_csv(index=False, float_format="%.6g", lineterminator="\n")


def extract_schema(node):
    """Replace the values of a manifest by their type names."""
    if isinstance(node, dict):
        return {name: extract_schema(child) for name, child in node.items()}
    return list(map(extract_schema, node)) if isinstance(node, list) else type(node).__name__


def read_parquet_schemas(store):
    """Return the distinct column names and types of the Parquet files of `store`."""
    paths = [*store.glob("files/*.parquet"), *store.glob("files/*.deltas")]
    schemas = map(pyarrow.parquet.read_schema, paths)
    return {tuple(zip(schema.names, schema.types, strict=True)) for schema in schemas}


def test_format_2_store_opens_completely_at_each_revision(tmp_path):
    store = shutil.copytree(FORMAT_2 / "store", tmp_path / "store")
    assert list(la.Store(store).log()["action"]) == ["ingest", "ingest", "remove"]
    for revision in (3, 2, 1):
        assert format_contents(store) == (FORMAT_2 / f"revision-{revision}.csv").read_text("utf-8")
        la.Store(store).undo()
    la.Store(store).redo()
    fleet = la.read(store=store)
    assert (fleet["北区"].calendar.region, fleet["北区"].unit) == ("DE-BE", "MW")
    assert len(la.forecast(fleet, model="naive", store=store, workers=1).table) == 2 * 24


def test_new_store_has_keys_and_columns_of_format_2(tmp_path):
    build_format_2_store(tmp_path)
    expected_store = FORMAT_2 / "store"
    assert extract_schema(read_manifest(tmp_path)) == extract_schema(read_manifest(expected_store))
    assert read_parquet_schemas(tmp_path) == read_parquet_schemas(expected_store)
