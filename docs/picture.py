"""Save a screenshot of the top of the demo report as `report.png`, for the README.

It needs the `test` extra and Chromium.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from playwright.sync_api import sync_playwright

import loadahead as la
from loadahead.cli.demo import DEMO_LOCALE
from loadahead.data.synthetic import simulate_demo_town

WIDTH_PIXELS, VIEWPORT_HEIGHT_PIXELS, BOTTOM_MARGIN_PIXELS = 1100, 900, 10


def save_screenshot(output_path: Path) -> None:
    """Write to `output_path` a PNG of the demo report, cropped below the forecast chart."""
    # Issue the forecast at the next midnight, so that the report shows one complete future day.
    issue_time = pd.Timestamp.now(DEMO_LOCALE["timezone"]).ceil("D")
    history = la.read(simulate_demo_town(**DEMO_LOCALE, now=issue_time), **DEMO_LOCALE)
    forecast = la.forecast(history)
    with TemporaryDirectory() as directory, sync_playwright() as playwright:
        report_path = Path(directory, "report.html")
        forecast.report(report_path)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH_PIXELS, "height": VIEWPORT_HEIGHT_PIXELS})
        page.goto(report_path.as_uri())
        page.wait_for_selector("body.drawn")
        chart_box = page.locator("#forecast").bounding_box()
        assert chart_box is not None, "The #forecast chart is not visible."
        height = chart_box["y"] + chart_box["height"] + BOTTOM_MARGIN_PIXELS
        page.screenshot(
            path=output_path, clip={"x": 0, "y": 0, "width": WIDTH_PIXELS, "height": height}
        )


if __name__ == "__main__":
    save_screenshot(Path(__file__).with_name("report.png"))
