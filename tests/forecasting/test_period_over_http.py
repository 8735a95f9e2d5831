"""The period of a forecast from the JSON API, under the real wall clock."""

import pandas as pd
from helpers import make_load_table, snapshot_directory
from starlette.testclient import TestClient

import loadahead as la
from loadahead.server.app import create_app


def test_json_api_forecasts_tomorrow_and_rejects_far_future_as_of(tmp_path):
    # In this zone it is about noon, so the date cannot change during the test.
    timezone = f"Etc/GMT{pd.Timestamp.now('UTC').hour - 12:+}"
    today = pd.Timestamp.now(timezone).normalize()
    start, tomorrow, far_future = (f"{today + pd.Timedelta(days=n):%F}" for n in (-14, 1, 90))
    la.read(make_load_table(start, 14, timezone=timezone)[["time", "load"]], store=tmp_path)

    with TestClient(create_app(tmp_path, None, [], 1), base_url="http://localhost") as client:

        def post_forecast(**fields):
            return client.post("api/forecasts", json={"model": "naive", **fields})

        rows = post_forecast().json()["rows"]
        assert (len(rows), rows[-1]["time"][:10]) == (48, tomorrow)
        rows = post_forecast(days=tomorrow, data_delay="1d").json()["rows"]
        assert [row["time"][:10] for row in rows] == [tomorrow] * 24
        assert not any(row["degraded"] for row in rows)

        expected = snapshot_directory(tmp_path)
        response = post_forecast(as_of=far_future)
        assert (response.status_code, "in the future" in response.json()["detail"]) == (422, True)
        assert snapshot_directory(tmp_path) == expected
