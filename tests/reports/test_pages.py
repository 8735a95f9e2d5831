"""Reports as Chromium renders them."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from browser import launch_chromium, needs_chromium, open_page
from helpers import make_load_table

import loadahead as la

pytestmark = [needs_chromium, pytest.mark.usefixtures("reduce_training_steps")]

# User-supplied names with HTML, TeX, Plotly and Jinja syntax, which must be displayed literally.
MARKUP_NAME = "</script><b>$x$ %{y}&amp;"
TEMPERATURE_COLUMN = "temperature (<i>{{C}}</i>)"
COVARIATE_COLUMN = "<img src=x onerror=alert(1)>"
# Names that are the same in every language: models, settings, time zones and the user's names.
UNTRANSLATED_NAMES = re.compile(
    r"loadahead|linear|naive|auto|script|amp|img_\w+|'\w+'|temperature|Europe|"
    r"Berlin|min|Diebold|Mariano|Cao|lstm|vmd|aha|rbf|\w+=|stale"
)
RESULT_KINDS = ["forecast", "backtest", "inspect", "convert", "fleet", "fleet inspect", "study"]


def make_faulty_table():
    """Return a table with a DST transition, a gap, a spike, and weather that ends too early."""
    table = make_load_table("2024-09-10", 48, timezone="Europe/Berlin")
    table.loc[300:320, "load"] = np.nan
    table.loc[1000, "load"] = 1e6
    table.loc[len(table) - 5 :, "temperature"] = np.nan
    return table


@cache
def compute_result(kind):
    table = make_faulty_table()
    weather = table[["time"]].assign(
        **{TEMPERATURE_COLUMN: table["temperature"], COVARIATE_COLUMN: np.cos(table.index / 50)}
    )
    load = table[["time", "load"]].assign(series=MARKUP_NAME, unit="MW")
    history = la.read(load, weather=weather, country="DE-BE")
    fleet = pd.concat(
        [
            table.assign(series=MARKUP_NAME),
            table[:-30].assign(series="stale"),
            table[-40:].assign(series="新"),
        ]
    )
    fast_settings = {"units": 4, "steps": 0, "rounds": 0, "modes": 2}
    return {
        "forecast": lambda: la.forecast(history, as_of="2024-10-27", model="linear,naive"),
        "backtest": lambda: la.backtest(
            history, start="2024-10-10", end="2024-10-27", model="linear"
        ),
        "inspect": lambda: la.inspect(history),
        "convert": lambda: la.convert(history),
        "fleet": lambda: la.forecast(fleet, as_of="2024-10-27 10:00", model="naive"),
        "fleet inspect": lambda: la.inspect(fleet),
        "study": lambda: la.study(
            "mu", history, periods=[("2024-10-26", None)], seeds=1, settings=fast_settings
        ),
    }[kind]()


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as instance:
        yield instance


@pytest.fixture
def open_report(browser, tmp_path):
    """A function that saves a result's report and returns a context manager for its page."""

    def save_and_open(result, lang="en", width=1200, **options):
        result.report(tmp_path / "page.html", lang, **options)
        return open_page(browser, (tmp_path / "page.html").as_uri(), width)

    return save_and_open


def get_page_text(page):
    """Wait for the charts, and return the title, the body text and the charts' labels."""
    page.wait_for_selector("body.drawn")
    chart_labels = page.locator("svg text").all_text_contents()
    return "\n".join([page.title(), page.inner_text("main"), *chart_labels])


@pytest.mark.parametrize(
    ("kind", "lang", "width"),
    [("backtest", "en", 1200), *((kind, "zh", 375) for kind in RESULT_KINDS)],
)
def test_page_opens_offline_fits_the_viewport_and_escapes_names(open_report, kind, lang, width):
    options = {"limit": 100} if kind == "forecast" else {}
    with open_report(compute_result(kind), lang, width, **options) as page:
        text = get_page_text(page)
        assert page.locator(".chart .cartesianlayer").count() == page.locator(".chart").count() > 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("main :is(b, i, img)").count() == 0
    assert MARKUP_NAME in text or kind == "study"
    assert not re.search(r"\b(nan|NaN|None|NaT)\b", text)
    assert not re.search("--[a-z]", text)
    if lang == "zh":
        assert re.findall("[a-z]{3,}", UNTRANSLATED_NAMES.sub("", text)) == []


def test_degraded_forecast_page_starts_with_the_alert_and_matches_the_table(open_report):
    table = compute_result("forecast").table.query("model == 'linear'")
    peak_row = table.loc[table["forecast"].idxmax()]
    with open_report(compute_result("forecast")) as page:
        assert get_page_text(page).splitlines()[1].startswith("Degraded")
        assert page.inner_text("#tile-peak .figure") == f"{peak_row['forecast']:.2f} MW"
        assert page.inner_text("#tile-peak-time .value") == f"{peak_row['time']:%H:%M}"
        assert page.inner_text("#tile-energy .figure") == f"{table['forecast'].sum():,.0f} MWh"
        traces = page.evaluate("document.querySelector('#forecast').data")
    forecast_trace = next(trace for trace in traces if trace.get("meta") == "forecast")
    np.testing.assert_allclose(forecast_trace["y"], table["forecast"], rtol=1e-6)
    assert len(set(forecast_trace["x"])) == 25
    assert forecast_trace["x"] == sorted(forecast_trace["x"])


def test_legend_displays_a_model_name_with_markup_literally(open_report):
    class ConstantModel:
        name = MARKUP_NAME
        fit = update = staticmethod(lambda *_: None)

        def predict(self, state, task):
            return np.full(len(task.times), 90)

    history = compute_result("forecast").history
    forecast = la.forecast(history, as_of="2024-10-20", model=["naive", ConstantModel()])
    with open_report(forecast) as page:
        page.wait_for_selector("body.drawn")
        assert MARKUP_NAME in page.locator("#forecast .legendtext").all_text_contents()


def test_printing_resizes_the_charts_to_the_paper_width(open_report):
    with open_report(compute_result("backtest")) as page:
        page.wait_for_selector("body.drawn")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert max(svg.bounding_box()["width"] for svg in page.locator(".main-svg").all()) == 680
