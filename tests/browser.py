"""Headless Chromium for the tests of HTML pages."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM_PATH = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
needs_chromium = pytest.mark.skipif(not CHROMIUM_PATH, reason="Chromium is not installed")


@contextmanager
def launch_chromium():
    """Launch a headless browser, and stop it on exit."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM_PATH)


@contextmanager
def open_page(browser, url, width=1200):
    """Open `url` in a viewport of `width` pixels.

    On exit, assert that the page logged no error or warning, and requested nothing outside `url`.
    """
    page = browser.new_page(viewport={"width": width, "height": 900})
    problems = []

    def record_console_message(message):
        if message.type in ("error", "warning"):
            problems.append(message.text)

    def record_external_request(request):
        if not request.url.startswith((url, "data:", "blob:")):
            problems.append(request.url)

    page.on("console", record_console_message)
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", record_external_request)
    page.goto(url)
    yield page
    page.close()
    assert problems == []
