import inspect
import io
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer
from helpers import assert_same_quantiles, make_load_table, mask_load_from
from typer.testing import CliRunner

import loadahead as la
from loadahead.cli import output
from loadahead.cli.app import app
from loadahead.interfaces import format_flag
from loadahead.models.registry import MODELS
from loadahead.options import (
    BacktestOptions,
    ForecastOptions,
    ModelOptions,
    ParallelOptions,
    ReadOptions,
)

READINGS = mask_load_from(make_load_table(), "2024-02-18")
BACKTEST = "backtest load.csv --from 2024-02-10 --to 2024-02-12 --issue 10:00 --model linear"


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    READINGS.to_csv("load.csv", index=False)
    return tmp_path


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr(output, "is_terminal", lambda: True)


def run_cli(command, **options):
    return CliRunner(**options).invoke(app, command, catch_exceptions=False)


def test_piped_forecast_equals_python_table():
    command = [sys.executable, "-m", "loadahead", "forecast", "load.csv", "--country", "DE"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    table = pd.read_csv(io.StringIO(process.stdout))
    assert list(table) == ["time", "issued_at", "forecast", "p10", "p90", "degraded"]
    assert table["time"][0] == "2024-02-18T00:00:00"
    assert_same_quantiles(table, la.forecast(la.read(READINGS, country="DE")).table)
    assert "covers 2024-02-18 00:00 to 2024-02-18 23:00" in process.stderr


@pytest.mark.parametrize("charset", ["utf-8", "ascii"])
def test_terminal_forecast_prints_short_summary(terminal, charset):
    screen = run_cli("forecast load.csv --model linear", charset=charset).stdout
    table = la.forecast(READINGS, model="linear").table
    peak, valley = (table.loc[table["forecast"].agg(method)] for method in ("idxmax", "idxmin"))
    line = f"Sun 18 Feb {peak.forecast:.2f} {peak.time:%H:%M} {peak.p10:.2f} to {peak.p90:.2f}"
    line += f" {valley.forecast:.2f} {valley.time:%H:%M} {table['forecast'].sum():,.0f}"
    assert line in " ".join(screen.replace("|", " ").split())
    assert len(screen.splitlines()) < 20
    assert ("█" if charset == "utf-8" else "#") in screen


def test_piped_backtest_prints_scores_to_stderr():
    result = run_cli(BACKTEST)
    assert len(pd.read_csv(io.StringIO(result.stdout))) == 72
    assert "at 10:00 on the day before" in " ".join(result.stderr.split())
    assert "naive" in result.stderr


def test_backtest_with_out_prints_scores_to_stdout():
    result = run_cli(BACKTEST + " --out backtest.parquet --pass-mark 95")
    assert "Days at 95% or better" in result.stdout
    assert len(pd.read_parquet("backtest.parquet")) == 72


@pytest.mark.usefixtures("reduce_training_steps")
def test_demo_is_labeled_simulated_and_writes_readable_sample():
    result = run_cli("demo --sample sample.csv")
    assert "SIMULATED" in result.stdout
    assert "Simulated data" in result.stderr
    assert "simulated load" in Path(result.stdout.split("report: ")[1].strip()).read_text("utf-8")
    assert run_cli("forecast sample.csv --country DE --model naive").exit_code == 0


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("forecast absent.csv", "absent.csv cannot be read"),
        ("forecast load.csv --out ./load.csv", "one of the inputs"),
        ("forecast other.csv --weather load.csv --out load.csv", "one of the inputs"),
        ("forecast other.csv --calendar load.csv --out load.csv", "one of the inputs"),
        ("forecast load.csv --out nowhere/out.csv", "does not exist"),
        ("forecast load.csv --out out.docx", "must end in .csv"),
        ("forecast load.csv --out out.csv --horizon soon", "not a duration"),
        ("forecast load.csv --quantiles low,high", "not a list"),
        ("forecast load.csv --set depth", "KEY=VALUE"),
        ("forecast load.csv --load [/bold]", "no column '[/bold]'"),
        ("forecast load.csv --report load.csv", "must end in .html"),
        ("inspect load.csv --report page.html --lang fr", "Choose from en, zh"),
        ("forecast load.csv --limit nan", "not a finite number"),
        ("forecast load.csv --reference 2024-02-01", "Add --report"),
        ("forecast load.csv --model Linear", "Did you mean linear?"),
        ("forecast load.csv --model naive --model naive", "List it once"),
        ("forecast load.csv --only a --only b", "selects one series"),
        ("forecast load.csv --lang zh", "Add --report"),
        ("forecast load.csv --layout wide", "Choose from long"),
        ("issued --store nowhere", "no store"),
        ("study load.csv", "Choose from sun"),
        ("study mu load.csv --folder .", "contains an input"),
        ("study mu load.csv --folder load.csv", "is a file"),
        ("study mu load.csv --from 2024-02-01 --from 2024-02-08 --to 2024-02-14", "for every"),
        ("study mu load.csv --set lags=3", "no such setting"),
    ],
)
def test_invalid_input_prints_one_line_exits_1_and_writes_nothing(directory, command, cause):
    before = (directory / "load.csv").read_bytes()
    result = run_cli(command)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr.splitlines()[-1]
    assert {path.name: path.read_bytes() for path in directory.iterdir()} == {"load.csv": before}


@pytest.mark.parametrize(
    "command", ["forecast load.csv --model naive", BACKTEST, "convert load.csv", "inspect load.csv"]
)
def test_report_does_not_change_stdout(directory, command):
    assert run_cli(command + " --report page.html --lang zh").stdout == run_cli(command).stdout
    assert '<html lang="zh-Hans">' in (directory / "page.html").read_text("utf-8")


def test_piped_forecast_prints_exceedance_probability_to_stderr():
    result = run_cli("forecast load.csv --model linear --limit 1")
    assert len(pd.read_csv(io.StringIO(result.stdout))) == 24
    assert "The probability of exceeding 1 is >99%" in result.stderr


def test_fleet_messages_are_shortened_and_end_with_skipped_series():
    spiked = [
        READINGS.assign(series=f"s{k}", load=READINGS["load"].mask(READINGS.index == 500 + k, 9000))
        for k in range(6)
    ]
    pd.concat([READINGS[:48].assign(series="new"), *spiked]).to_csv("fleet.csv", index=False)
    lines = run_cli(
        "forecast fleet.csv --model naive --workers 1 --out out.csv"
    ).stderr.splitlines()
    assert sum("Cleaning" in line for line in lines) == 1
    assert lines[-1].startswith("Warning: Series new is skipped")


def test_warnings_have_prefix_and_routine_notes_do_not():
    lines = run_cli("forecast load.csv --model naive --as-of 2024-02-19").stderr.splitlines()
    (degraded,) = (line for line in lines if "Degraded" in line)
    (coverage,) = (line for line in lines if "The forecast covers" in line)
    assert degraded.startswith("Warning: ")
    assert coverage.startswith("The forecast covers")


@pytest.mark.parametrize(
    ("command", "function", "groups"),
    [
        ("convert", la.read, [ReadOptions]),
        ("forecast", la.forecast, [ForecastOptions, ModelOptions, ParallelOptions]),
        ("backtest", la.backtest, [BacktestOptions, ModelOptions, ParallelOptions]),
    ],
)
def test_declared_options_are_both_flags_and_keywords(command, function, groups):
    names = {name for group in groups for name in group.get_specs()}
    parameters = typer.main.get_command(app).commands[command].params
    assert set(map(format_flag, names)) <= {flag for each in parameters for flag in each.opts}
    assert names <= set(inspect.signature(function).parameters)


def test_help_does_not_import_numerical_libraries():
    code = "import sys, loadahead.cli.app; print({'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_default_model_does_not_import_jax():
    code = "import sys, loadahead as la; la.forecast('load.csv'); print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_plain_forecast_does_not_import_reports_store_or_pool():
    unused_modules = (
        "plotly jinja2 sklearn loky filelock loadahead.reports.page loadahead.store.directory"
    )
    command = [sys.executable, "-X", "importtime", "-m", "loadahead", "forecast", "load.csv"]
    process = subprocess.run(
        [*command, "--model", "naive"], capture_output=True, text=True, check=True
    )
    assert not set(unused_modules.split()) & set(process.stderr.split())


def test_help_lists_every_model():
    assert set(MODELS) <= set(re.findall(r"[a-z-]+", run_cli("forecast -h").stdout))


@pytest.mark.usefixtures("reduce_training_steps", "stub_models_with_naive")
@pytest.mark.parametrize("charset", ["utf-8", "ascii"])
def test_study_prints_tables_and_preserves_existing_directory(directory, charset):
    (directory / "study-yuan").mkdir()
    settings = "--set dimension=13 --set delay=2 --set lags=6 --set units=2 --set refine=none"
    result = run_cli(f"study yuan load.csv --from 2024-02-10 --seeds 2 {settings}", charset=charset)
    table = pd.read_csv("study-yuan-2/errors.csv").set_index("model")
    row = re.search(r"paper: LM[ |]+([\d.]+)\s(?:±|\+-)([\d.]+)", result.stdout)
    expected = table.loc["paper: LM", ["one step", "one step sd"]].tolist()
    assert list(map(float, row.groups())) == pytest.approx(expected, abs=0.006)
    assert not list((directory / "study-yuan").iterdir())


@pytest.mark.parametrize(
    ("module", "command", "package"),
    [
        ("python_multipart", "serve --port 0", "uvicorn"),
        ("distributed", "inspect two.csv --cluster nowhere", "distributed"),
    ],
)
def test_missing_extra_error_lists_its_packages(monkeypatch, module, command, package):
    pd.concat([READINGS.assign(series=name) for name in "ab"]).to_csv("two.csv", index=False)
    monkeypatch.setitem(sys.modules, module, None)
    line = run_cli(command).stderr.splitlines()[-1]
    assert re.fullmatch(rf'Error: .* pip install( "[\w>=.-]+")* "{package}>=[\d.]+"', line)
