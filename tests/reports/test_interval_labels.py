"""Reports show peak and valley times in the timestamp convention of the input."""

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

import loadahead as la
from loadahead.cli.output import summarize_forecast

parametrize_conventions = pytest.mark.parametrize(
    ("first_minute", "peak_label", "valley_label"), [(15, "16:15", "24:00"), (0, "16:00", "23:45")]
)


def make_sheet(first_minute):
    """Make 21 day rows with the peak from 16:00 to 16:15 and the valley from 23:45 to 24:00."""
    labels = [f"{minute // 60:02}:{minute % 60:02}" for minute in np.arange(96) * 15 + first_minute]
    profile = 100 + 10 * np.sin(np.arange(96) * np.pi / 96)
    profile[[64, 95]] = 114, 97
    loads = profile + np.random.default_rng(0).normal(0, 0.1, (21, 96))
    sheet = pd.DataFrame(loads, columns=labels)
    sheet.insert(0, "date", pd.date_range("2024-03-04", periods=21).strftime("%Y-%m-%d"))
    return sheet


def render_report(result, directory, **options):
    result.report(directory / "report.html", **options)
    return (directory / "report.html").read_text("utf-8")


@parametrize_conventions
def test_forecast_report_uses_input_labels(first_minute, peak_label, valley_label, tmp_path):
    result = la.forecast(make_sheet(first_minute), model="naive")
    html = render_report(result, tmp_path, limit=112)
    # The card and the attribution table.
    assert html.count(f"Mon 25 Mar {peak_label}") == 2
    assert f"Mon 25 Mar {valley_label}" in html
    assert f" · {peak_label}" in html
    assert f" · {valley_label}" in html
    assert f"3月25日 {valley_label}" in render_report(result, tmp_path, lang="zh")
    for trace in result.plot().data:
        if trace.name in ("Forecast", "Peak"):
            assert trace.x[np.argmax(trace.y)] == f"2024-03-25T{peak_label}:00"


@parametrize_conventions
def test_terminal_summary_uses_input_labels(first_minute, peak_label, valley_label, capsys):
    sheet = make_sheet(first_minute)
    Console(width=100).print(summarize_forecast(la.forecast(sheet, model="naive"), ""))
    day_line = next(line for line in capsys.readouterr().out.splitlines() if "25 Mar" in line)
    assert [cell for cell in day_line.split() if ":" in cell] == [peak_label, valley_label]
    fleet = pd.concat([sheet.assign(series=name) for name in "ab"])
    Console(width=100).print(summarize_forecast(la.forecast(fleet, model="naive"), ""))
    assert capsys.readouterr().out.count(f"Mon {peak_label}") == 2


@parametrize_conventions
def test_fleet_report_uses_input_labels(first_minute, peak_label, valley_label, tmp_path):
    fleet = pd.concat([make_sheet(first_minute).assign(series=name) for name in "ab"])
    html = render_report(la.forecast(fleet, model="naive"), tmp_path)
    assert html.count(f"Mon 25 Mar {peak_label}") == 2


@parametrize_conventions
def test_inspection_report_uses_input_labels(first_minute, peak_label, valley_label, tmp_path):
    sheet = make_sheet(first_minute)
    sheet.loc[2, peak_label] += 1
    html = render_report(la.inspect(sheet), tmp_path)
    assert f"2024-03-06 {peak_label}" in html
    assert f"2024-03-24 {valley_label}" in html
