import json
from types import SimpleNamespace

import pandas as pd
import pytest
from helpers import make_load_table

import loadahead as la
from loadahead.forecasting import schedule
from loadahead.server.json_api import _ingest_readings, get_forecast
from loadahead.server.schemas import ReadingsRequestBody


@pytest.mark.parametrize("row", [{"series": "\ud800"}, {"\ud800": 1.0}])
def test_readings_body_rejects_lone_surrogate(row):
    with pytest.raises(ValueError, match="unicode"):
        ReadingsRequestBody(readings=[row])


def test_latest_forecast_is_last_one_made_even_if_its_issue_time_is_earlier(tmp_path, monkeypatch):
    table = make_load_table(days=29)[["time", "load"]]
    for minute, stop_row in ((0, -14), (5, -24)):
        now = pd.Timestamp(f"2024-02-05 11:0{minute}", tz="Asia/Tokyo").timestamp()
        monkeypatch.setattr(schedule, "time", SimpleNamespace(time=lambda now=now: now))
        history = la.read(table[:stop_row], country="JP", store=tmp_path)
        expected_table = la.forecast(history, model="naive", store=tmp_path).table
        la.Store(tmp_path).remove(start="2024-02-04 23:00")
    response = get_forecast(SimpleNamespace(store=tmp_path))
    assert len(json.loads(response.body)["rows"]) == len(expected_table) == 48


def test_weather_timezone_localizes_posted_weather(tmp_path):
    body = ReadingsRequestBody(
        readings=[{"time": f"2024-07-03T{hour}:00", "load": hour} for hour in (10, 11)],
        weather=[{"time": f"2024-07-03T0{hour}:00", "temperature": 20 + hour} for hour in (1, 2)],
        timezone="Asia/Tokyo",
        weather_timezone="UTC",
    )
    _ingest_readings(tmp_path, body)
    history = la.read(store=tmp_path)
    assert history.weather(history.load.index)["temperature"].tolist() == [21, 22]
