"""A real server on the loopback address."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import numpy as np
import pandas as pd
import pytest
from browser import launch_chromium, needs_chromium, open_page
from helpers import assert_same_quantiles, format_lines, make_load_table
from playwright.sync_api import expect
from starlette.testclient import TestClient

import loadahead as la
from loadahead.server.app import create_app, run_server
from loadahead.server.job_queue import MAX_JOB_COUNT

TOKEN = "a token of some length"
READINGS = make_load_table()


@contextmanager
def start_server(directory, *options):
    command = [sys.executable, "-m", "loadahead", "serve", "--port", "0", *options]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stderr.readline())[0]
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="module")
def address(directory):
    with start_server(directory, "--store", "store") as server_address:
        yield server_address


@pytest.fixture
def client(address):
    with httpx2.Client(base_url=address, timeout=120, trust_env=False) as session:
        yield session


def to_records(table):
    return table.assign(time=table["time"].map(pd.Timestamp.isoformat)).to_dict("records")


def test_posted_readings_give_library_forecast_and_series_name_is_not_a_path(client, directory):
    name, forecast_body = "../../escaped", {"series": "../../escaped", "model": "linear"}
    body = {
        "readings": to_records(READINGS[:-48].assign(series=name)),
        "weather": to_records(READINGS[["time", "temperature"]][-48:]),
    }
    assert (
        client.post("api/readings", json=body).json()["series"][0]["readings"] == len(READINGS) - 48
    )
    issued = pd.DataFrame(client.post("api/forecasts", json=forecast_body).json()["rows"])
    assert_same_quantiles(issued, la.forecast(READINGS, as_of="2024-02-17", model="linear").table)
    client.post(
        "api/readings", json={"readings": to_records(READINGS[-48:-47].assign(series=name))}
    )
    retrieved = pd.DataFrame(client.get("api/forecasts", params={"series": name}).json()["rows"])
    assert_same_quantiles(retrieved, issued, rtol=0)
    scores = {
        row["score"]: row["value"]
        for row in client.get("api/scores", params={"series": name}).json()
    }
    assert scores["mae"] == pytest.approx(abs(issued["forecast"][0] - READINGS["load"].iloc[-48]))
    assert [path.name for path in directory.iterdir()] == ["store"]
    assert not list(directory.parent.glob("escaped*"))


def test_concurrent_clients_get_their_forecast_or_429(client):
    def request_forecast(number):
        table = READINGS.assign(series=f"feeder {number}", load=READINGS["load"] + number)
        response = client.post("api/readings", json={"readings": to_records(table)})
        if response.status_code == 200:
            response = client.post(
                "api/forecasts", json={"series": f"feeder {number}", "model": "naive"}
            )
        if response.status_code == 200:
            forecast = pd.DataFrame(response.json()["rows"])["forecast"]
            np.testing.assert_allclose(forecast, table["load"][-168:-144])
        else:
            assert "busy" in response.json()["detail"]
        return response.status_code

    with ThreadPoolExecutor(20) as clients:
        statuses = list(clients.map(request_forecast, range(20)))
    assert set(statuses) <= {200, 429}
    assert statuses.count(200) >= MAX_JOB_COUNT - 2


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("api/readings", {"readings": [{"time": "soon", "load": 1}]}, "no column holds dates"),
        ("api/readings", {"readings": [{"load": [1]}]}, "readings.0.load"),
        ("api/readings", {"readings": [{"time": "2024-01-01T00:00", "volts": 1}]}, "'load'"),
        ("api/readings", {"readings": [{"load": True}]}, "readings.0.load"),
        ("api/forecasts", {"series": "nobody"}, "`series`"),
        ("api/forecasts", {"horizon": "soon"}, "`horizon`"),
        ("api/forecasts", {"settings": {"checkpoint": "x"}}, "settings"),
    ],
)
def test_invalid_request_returns_422_with_cause(client, path, body, cause):
    response = client.post(path, json=body)
    assert (response.status_code, cause in response.json()["detail"]) == (422, True)


def test_form_body_error_names_content_type(client):
    response = client.post("api/forecasts", data={"horizon": "2d"})
    assert response.status_code == 422
    assert "Content-Type: application/json" in response.json()["detail"]


def test_openapi_and_docs_list_routes(client):
    assert "/api/readings" in client.get("openapi.json").json()["paths"]
    assert "POST /api/forecasts" in client.get("docs").text


@pytest.mark.parametrize(
    ("token", "headers", "status"),
    [
        (None, {}, 404),
        (None, {"origin": "http://localhost"}, 404),
        (None, {"host": "grid.example"}, 404),
        (None, {"host": "other.example"}, 400),
        (None, {"host": "["}, 400),
        (None, {"origin": "http://other.example"}, 403),
        (None, {"origin": "http://localhost:81"}, 403),
        (None, {"origin": "null"}, 403),
        (TOKEN, {}, 401),
        (TOKEN, {"authorization": "Bearer wrong"}, 401),
        (TOKEN, {"authorization": f"Bearer {TOKEN}"}, 404),
    ],
)
def test_middleware_checks_host_origin_and_token(token, headers, status):
    """In this process, with no socket. 404 is the response of a server that has no store."""
    with TestClient(
        create_app(None, token, ["grid.example"], 1), "http://localhost"
    ) as test_client:
        assert test_client.get("/api/series", headers=headers).status_code == status


def test_oversized_body_and_full_queue_are_rejected():
    with TestClient(
        create_app(None, None, [], 1, max_body_bytes=100), "http://localhost"
    ) as test_client:
        for body in (b" " * 200, iter([b" " * 200])):
            assert test_client.post("/api/readings", content=body).status_code == 413
    with TestClient(
        create_app(None, None, [], 1, max_job_count=0), "http://localhost"
    ) as test_client:
        assert test_client.post("/jobs").status_code == 429
        assert test_client.get("/").status_code == 200


def test_reads_succeed_while_queue_is_full(tmp_path):
    la.forecast(la.read(READINGS, store=tmp_path), store=tmp_path, model="naive")
    app = create_app(tmp_path, None, [], 1, max_job_count=0)
    with TestClient(app, "http://localhost") as test_client:
        assert test_client.post("/api/forecasts", json={}).status_code == 429
        for path in ("series", "forecasts", "scores"):
            assert test_client.get(f"/api/{path}").status_code == 200


def test_non_loopback_host_requires_token():
    with pytest.raises(la.InputError, match="needs `token`"):
        run_server("grid.example", 0, None, None, [], None, print)


@needs_chromium
def test_uploaded_wide_workbook_returns_forecast_in_same_layout(address, tmp_path):
    table = make_load_table(step="15min")
    points = [f"{minutes // 60:02}:{minutes % 60:02}" for minutes in range(15, 1441, 15)]
    workbook = pd.DataFrame(table["load"].to_numpy().reshape(-1, 96), columns=points)
    workbook.insert(0, "日期", [f"{t.year}年{t.month}月{t.day}日" for t in table["time"][::96]])
    workbook.to_excel(tmp_path / "负荷.xlsx", index=False)
    with launch_chromium() as browser, open_page(browser, address) as page:
        page.select_option("#lang", "zh")
        page.select_option("#country", "CN")
        page.set_input_files("#load", tmp_path / "负荷.xlsx")
        page.wait_for_selector("text=负荷.xlsx：每行一天，96 点")
        page.select_option("#model", "linear")
        page.click("text=开始预测")
        peak = (
            page.frame_locator("#report")
            .locator("body.drawn #tile-peak .value")
            .inner_text(timeout=90_000)
        )
        with page.expect_download() as download:
            page.click("text=下载预测表")
        sheet = pd.read_excel(download.value.path(), engine="openpyxl")
    expected = la.forecast(la.read(table[["time", "load"]], country="CN"), model="linear").table
    assert list(sheet) == list(workbook)
    assert sheet["日期"].tolist() == ["2024年2月19日"]
    np.testing.assert_allclose(sheet[points].iloc[0], expected["forecast"], atol=0.005)
    assert float(peak) == pytest.approx(expected["forecast"].max(), abs=0.05)


@needs_chromium
def test_ambiguous_upload_shows_controls_and_no_flags(address, tmp_path):
    table = make_load_table("2024-03-01", 10)
    text = format_lines(table, "time,east,<b>west</b>", "{t},1{v},{v}", "1h")
    (tmp_path / "load.csv").write_text(text)
    with launch_chromium() as browser, open_page(browser, address, 375) as page:
        page.set_input_files("#load", tmp_path / "load.csv")
        page.select_option("#answer-load", "<b>west</b>")
        page.select_option("#answer-stamps", label="Interval end")
        page.wait_for_selector("text=from 2024-03-01 00:00 to 2024-03-10 23:00")
        assert "load from '<b>west</b>'" in page.inner_text("#summary")
        assert "--" not in page.inner_text("main")


@needs_chromium
def test_every_report_in_one_tab_is_painted(address, tmp_path):
    READINGS[["time", "load"]].to_csv(tmp_path / "load.csv", index=False)
    with launch_chromium() as browser, open_page(browser, address) as page:
        page.set_input_files("#load", tmp_path / "load.csv")
        page.select_option("#model", "linear", timeout=90_000)
        for horizon in ("1d", "2d"):
            page.select_option("#horizon", horizon)
            page.click("#submit")
            page.wait_for_selector("#result", timeout=90_000)
            report = page.frame_locator("#report")
            report.locator("body.drawn").wait_for(state="attached")
            image = page.locator("#report").screenshot()
            # A blank frame of this size compresses to about 5 kB.
            assert len(image) > 25_000
            expect(report.locator("#tile-peak")).to_be_in_viewport()
            chart_width = report.locator(".chart .main-svg").first.bounding_box()["width"]
            assert chart_width == pytest.approx(
                report.locator(".chart").first.bounding_box()["width"], abs=2
            )
