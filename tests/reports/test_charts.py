"""The content of charts and pages, without a browser."""

import re

import numpy as np
import pytest
from helpers import MeanModel, make_load_table

import loadahead as la
from loadahead.messages import Message, Severity
from loadahead.reports.page import Page
from loadahead.reports.translation import get_translator


def test_page_of_three_years_at_five_minutes_is_small_and_retains_weekly_extremes(tmp_path):
    table = make_load_table("2021-01-04", 1096, "5min")
    result = la.convert(la.read(table, clean=False))
    result.report(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 7e6
    load_trace = result.plot().data[0]
    assert len(load_trace.y) < len(table) / 20
    for statistic in ("max", "min"):
        assert set(table.resample("7D", on="time")["load"].agg(statistic)) <= set(load_trace.y)
    assert np.nanmax(np.array(result.plot("heat-map").data[0].z, float)) == table["load"].max()


def test_plot_returns_every_chart_that_the_unknown_chart_error_lists():
    history = la.read(make_load_table())
    forecast = la.forecast(history, as_of="2024-02-15", model="linear")
    backtest = la.backtest(history, start="2024-02-01", end="2024-02-14", model="linear")
    for result in (forecast, forecast.explain(), backtest, la.inspect(history)):
        with pytest.raises(la.InputError, match=r"no chart 'none'\. Choose from \w") as error:
            result.plot("none")
        for name in error.value.message.parameters["choices"]:
            assert result.plot(name).data
    assert max(forecast.plot(lang="zh").data[3].y) == pytest.approx(
        forecast.table["forecast"].max()
    )
    assert forecast.plot("risk", limit=100).data


@pytest.mark.parametrize(
    "options",
    [
        {"horizon": "1h"},
        {"horizon": "14d"},
        {"horizon": "30h", "as_of": "2024-02-10 07:20"},
        {"as_of": "2024-09-01"},
        {"quantiles": [0.9]},
        {"quantiles": []},
        {"quantiles": [0.01, 0.25, 0.5, 0.75, 0.99]},
        {"model": MeanModel()},
        {"train": "8d"},
    ],
    ids=lambda options: "-".join(options),
)
@pytest.mark.parametrize("load_scale", [1, 0, -1e-6])
def test_forecast_and_backtest_pages_with_edge_case_options_have_no_nan(
    options, load_scale, tmp_path
):
    history = la.read(make_load_table().assign(load=lambda rows: load_scale * rows["load"]))
    options = {"model": "naive"} | options
    results = [la.forecast(history, **options)]
    options.pop("as_of", None)
    results.append(la.backtest(history, start="2024-02-08", end="2024-02-18", **options))
    for result in results:
        result.report(tmp_path / "page.html")
        body = (tmp_path / "page.html").read_text("utf-8").split("</main>")[0]
        assert 'class="value"' in body
        assert "nan" not in body


def test_backtest_chart_with_gaps_between_forecasts_breaks_only_the_forecast_line():
    table = make_load_table()
    backtest = la.backtest(
        table, start="2024-02-08", end="2024-02-08", model="naive", horizon="2h", every="6h"
    )
    actual_trace, forecast_trace = backtest.plot().data
    assert list(actual_trace.y) == list(table.set_index("time")["load"]["2024-02-08"][:20])
    assert [value is not None for value in forecast_trace.y] == [hour % 6 < 2 for hour in range(20)]


def test_risk_card_covers_the_requested_days_and_lists_the_issue_day_separately():
    friday_forecast = la.forecast(make_load_table(), as_of="2024-02-16 08:00", model="linear")
    friday_peak, saturday_peak = friday_forecast.days()["peak"]
    page = friday_forecast.build_page(get_translator("en"), limit=(friday_peak + saturday_peak) / 2)
    assert page.cards[-1].value == "<1%"
    assert re.fullmatch("Rest of today: >?9.%", page.cards[-1].details[-1])
    assert not page.alerts


def test_quality_page_with_a_unit_change_has_it_as_the_first_alert():
    table = make_load_table().assign(
        load=lambda rows: rows["load"] * np.where(rows.index < 900, 1, 1000)
    )
    first_alert = la.convert(table).build_page(get_translator("en")).alerts[0]
    assert re.search(r"\bunit\b", first_alert)
    assert "2024-02-14" in first_alert


def test_page_notes_mark_warnings_and_errors_but_not_information():
    messages = [Message("common.text", severity, text=severity.name) for severity in Severity]
    html = Page(get_translator("en"), "", "", [], messages=messages).render_html()
    assert re.findall("<li.*</li>", html.split("</main>")[0]) == [
        "<li>INFO</li>",
        '<li class="warning"><strong>Warning:</strong> WARNING</li>',
        '<li class="warning"><strong>Warning:</strong> ERROR</li>',
    ]
