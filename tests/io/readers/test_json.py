"""JSON documents, in the shapes that services, pandas and loadahead write."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import make_alternating_load, make_load_table

import loadahead as la
from loadahead.io.readers.formats.files import open_table
from loadahead.options import ReadOptions

LOAD = make_alternating_load(days=3)
TIMES = list(LOAD["time"].dt.strftime("%Y-%m-%dT%H:%M"))
EPOCH_SECONDS = [int(time.timestamp()) for time in LOAD["time"]]
VALUES = list(map(float, LOAD["load"]))
PAIRS, EPOCH_PAIRS = (list(zip(times, VALUES, strict=True)) for times in (TIMES, EPOCH_SECONDS))
RECORDS = [{"time": time, "load": value} for time, value in PAIRS]
DAYS = {TIMES[index][:10]: PAIRS[index : index + 24] for index in range(0, len(PAIRS), 24)}
TEMPERATURES = list(map(float, np.resize([4.5, 5.0, 6.5], len(LOAD))))

DOCUMENTS = {
    "records": RECORDS,
    "nested records": {"links": [{"rel": "self"}], "result": {"total": 72, "records": RECORDS}},
    "nested fields": [{"at": t, "values": {"demand": v, "price": 2 * v}} for t, v in PAIRS],
    "forecast object": [{"time": t, "load": v, "forecast": {"load": v + 1}} for t, v in PAIRS],
    "null object": [{"time": t, "load": v, "tag": {"a": "b"} if v % 2 else None} for t, v in PAIRS],
    "numbers as strings": {"data": [{"period": t, "value": f"{v:.3f}"} for t, v in PAIRS]},
    "columns": {"bbox": [1, 2], "hourly": {"time": TIMES, "load": VALUES}},
    "chart": {"labels": TIMES, "datasets": [{"label": "load", "data": VALUES}]},
    "pairs": {"series": [[1000 * t, v] for t, v in EPOCH_PAIRS]},
    "reversed pairs": [{"target": "a", "datapoints": [[v, t] for t, v in EPOCH_PAIRS]}],
    "unrecognized epoch name": [{"x": t, "y": v} for t, v in EPOCH_PAIRS],
    "dotnet dates": [{"Date": f"/Date({1000 * t})/", "Value": v} for t, v in EPOCH_PAIRS],
    "header row": [["time", "load"], *PAIRS],
    "header key": {"results": [{"series": [{"columns": ["time", "load"], "values": PAIRS}]}]},
    "mapping": {"data": dict(PAIRS)},
    "pages": [RECORDS[:30], RECORDS[30:]],
    "days of records": [
        {"date": day, "load": 9e4, "hours": [{"time": t[11:], "load": v} for t, v in pairs]}
        for day, pairs in DAYS.items()
    ],
    "days of arrays": [{"day": day, "values": [v for _, v in x]} for day, x in DAYS.items()],
    "start and step": {"history": {"start": TIMES[0], "interval": "1h", "data": VALUES}},
    "days of positions": [
        {
            "resolution": "PT60M",
            "timeInterval": {"start": pairs[0][0]},
            "Point": [{"position": str(n), "load": v} for n, (_, v) in enumerate(pairs, 1)][::-1],
        }
        for pairs in DAYS.values()
    ],
    "days of mappings": {day: {t[11:]: v for t, v in pairs} for day, pairs in DAYS.items()},
}


def assert_is_load(history):
    table = la.convert(history).table
    assert list(table["time"].dt.strftime("%Y-%m-%dT%H:%M")) == TIMES
    assert list(table["load"]) == VALUES


@pytest.mark.parametrize("shape", DOCUMENTS)
def test_document_shape_is_read(read_text, shape):
    assert_is_load(read_text(json.dumps(DOCUMENTS[shape], indent=1)))


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "values"])
def test_pandas_orient_is_read(read_text, orient):
    tables = [LOAD] if orient in ("records", "values") else [LOAD, LOAD.set_index("time")]
    for table in tables:
        assert_is_load(read_text(table.to_json(orient=orient, date_format="iso")))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_lines_are_read(read_text, encoding):
    assert_is_load(read_text("\r\n".join(map(json.dumps, RECORDS)).encode(encoding)))


@pytest.mark.parametrize(
    "document",
    [
        {"meta": {"unit": "kWh"}, "data": RECORDS},
        [{"unit": "kWh", "data": RECORDS}],
        [{"time": t, "energy": {"value": v, "unit": "kWh"}} for t, v in PAIRS],
    ],
    ids=["beside", "parent", "field"],
)
def test_load_unit_is_read(read_text, document):
    assert set(la.convert(read_text(json.dumps(document))).table["unit"]) == {"kWh"}


@pytest.mark.parametrize(("offset", "expected_suffix"), [(0, "+00:00"), (3600, "")])
def test_epoch_column_applies_only_if_the_text_times_are_utc(read_text, offset, expected_suffix):
    records = [x | {"dt": t - offset} for x, t in zip(RECORDS, EPOCH_SECONDS, strict=True)]
    table = la.convert(read_text(json.dumps(records))).table
    assert table["time"].iloc[0].isoformat() == f"{TIMES[0]}:00{expected_suffix}"


def test_parent_objects_name_the_series(read_text):
    document = [{"tags": {"meter": name}, "readings": RECORDS} for name in ("north", "south")]
    assert list(read_text(json.dumps(document))) == ["north", "south"]


def test_numeric_meter_ids_name_the_series(read_text):
    by_key = {"17": RECORDS[:36], "6001234567": RECORDS[36:]}
    by_field = [{"meter": name, "data": RECORDS} for name in ("2012345678", "2012345679")]
    assert list(read_text(json.dumps(by_key))) == list(by_key)
    assert list(read_text(json.dumps(by_field))) == ["2012345678", "2012345679"]


def test_title_of_parent_object_is_preferred_to_its_id(read_text):
    titles = ["actual", "scheduled"]
    document = [{"id": str(n), "title": title, "values": RECORDS} for n, title in enumerate(titles)]
    assert list(read_text(json.dumps(document))) == titles


@pytest.mark.parametrize("serialize", [json.dumps, lambda rows: ",".join(rows[0]) + "\n1\n"])
def test_table_with_too_many_columns_is_rejected(read_text, serialize):
    with pytest.raises(la.InputError, match="more than 20,000 columns"):
        read_text(serialize([{f"c{n}": 1 for n in range(20_001)}]))


def test_sheet_option_selects_one_of_several_tables(read_text):
    forecast = [record | {"load": 1.0} for record in RECORDS]
    text = json.dumps({"actual": RECORDS, "forecast": forecast})
    with pytest.raises(la.InputError, match="sheet"):
        read_text(text)
    assert_is_load(read_text(text, sheet="actual"))


@pytest.mark.parametrize("is_in_array", [False, True])
def test_weather_columns_have_their_units_and_details(tmp_path, is_in_array):
    document = {
        "utc_offset_seconds": 3600,
        "hourly_units": {"time": "iso8601", "temperature_2m": "°F"},
        "hourly": {"time": TIMES, "temperature_2m": TEMPERATURES},
    }
    (path := tmp_path / "weather.json").write_text(
        json.dumps([document] if is_in_array else document)
    )
    table = open_table(path, "", ReadOptions())
    assert table.columns == ["time", "temperature_2m (°F)"]
    assert table.details["utc_offset_seconds"] == "3600"


@pytest.mark.parametrize(
    "text",
    [
        '{"error": true, "reason": "Too many requests"}',
        '{"timestamp": "2024-03-13T06:00:00Z", "status": 503}',
        '{"errors": [{"time": "2024-03-13T06:00:00Z", "code": 503}]}',
        '[{"time": "2024-03-13T06:00:00Z", "code": 503, "error": "Unavailable"}]',
        '{"hourly": {"time": [], "temperature_2m": []}}',
        '{"hourly": {"time": ["2024-03',
        "[]",
        "[" * 100_000,
    ],
    ids=lambda text: text[:30],
)
def test_json_without_table_is_a_warning_as_weather_and_an_error_as_load(tmp_path, text):
    (path := tmp_path / "response.json").write_text(text)
    assert any("There is no weather" in note for note in la.read(LOAD, weather=path).notes)
    with pytest.raises(la.InputError, match="JSON"):
        la.read(path)


def test_records_that_each_have_another_key_are_rejected(read_text):
    with pytest.raises(la.InputError, match="cells"):
        read_text(json.dumps([{f"key {n}": 1} for n in range(5000)]))


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_own_json_output_is_read_as_own_csv_output_is(tmp_path, zone):
    history = la.read(make_load_table("2024-03-04", days=21), timezone=zone)
    paths = tmp_path / "out.csv", tmp_path / "out.json"
    backtest = la.backtest(history, start="2024-03-22", end="2024-03-23", model="naive")
    for result in (la.convert(history), la.forecast(history, model="naive"), backtest):
        options = {} if "load" in result.table else {"load": "forecast"}
        for layout in ("days", "long"):
            for path in paths:
                result.save(path, layout=layout)
            pd.testing.assert_frame_equal(
                *(la.convert(la.read(path, **options)).table for path in paths)
            )
    pd.testing.assert_frame_equal(*(la.score(path, history) for path in paths))
