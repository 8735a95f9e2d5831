"""Behavior that differs on Windows, with the operating system mocked."""

import errno
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from helpers import make_load_table
from typer.testing import CliRunner

import loadahead as la
from loadahead.cli import app as program
from loadahead.cli import output
from loadahead.io.writers import atomic_write
from loadahead.reports.page import Page
from loadahead.reports.translation import get_translator
from loadahead.studies.study_result import StudyResult

READINGS = make_load_table(days=16)[["time", "load"]]
FORECAST = "forecast load.csv --model naive"


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(atomic_write, "RETRY_DELAYS_SECONDS", (0, 0))
    READINGS.to_csv("load.csv", index=False)
    return tmp_path


@pytest.fixture
def locked_files(monkeypatch):
    """By file name, the number of replacements that will still raise `PermissionError`."""
    remaining_failures, replace = {}, os.replace

    def replace_unless_locked(source, target):
        if remaining_failures.get(name := Path(target).name):
            remaining_failures[name] -= 1
            if Path(target).exists():
                raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_locked)
    return remaining_failures


def lock_files(locked_files, *names):
    for name in names:
        Path(name).write_text("yesterday")
        locked_files[Path(name).name] = 99


def mock_windows(monkeypatch, module, **attributes):
    """Patch `sys.platform` for `module` alone, because libraries would act on it too."""
    monkeypatch.setattr(
        module, "sys", SimpleNamespace(**vars(sys) | {"platform": "win32"} | attributes)
    )


def run_cli(command, **options):
    return CliRunner(**options).invoke(program.app, command, catch_exceptions=False)


def test_locked_outputs_are_preserved_and_results_written_beside_them(directory, locked_files):
    lock_files(locked_files, "out.xlsx", "page.html")
    result = run_cli(FORECAST + " --out out.xlsx --report page.html --limit 1")
    assert result.exit_code == 1
    assert "The probability of exceeding" in result.stdout
    for line, name in zip(
        result.stderr.splitlines()[-2:], ["out-2.xlsx", "page-2.html"], strict=True
    ):
        assert str(directory / name) in line
    assert len(pd.read_excel("out-2.xlsx", engine="openpyxl")) == 24
    assert Path("out.xlsx").read_text() == Path("page.html").read_text() == "yesterday"
    assert len(list(directory.iterdir())) == 5


def test_save_to_locked_file_reports_new_path(directory, locked_files):
    lock_files(locked_files, "out.csv", "out-2.csv")
    with pytest.raises(la.InputError, match=r"out-3\.csv instead") as error:
        la.convert(READINGS).save("out.csv")
    assert len(pd.read_csv(error.value.path)) == len(READINGS)


def test_study_with_locked_file_is_saved_to_another_directory(directory, locked_files, monkeypatch):
    blank = Page(get_translator("en"), "", "", [])
    monkeypatch.setattr(
        "loadahead.reports.study.build_study_page", lambda result, translator: blank
    )
    empty = dict.fromkeys(StudyResult.__dataclass_fields__, "")
    study = la.Study(**empty | {"scores": READINGS, "tables": {}, "figures": {}, "messages": ()})
    study.save("study")
    lock_files(locked_files, "study/scores.csv")
    with pytest.raises(la.InputError, match="study-2 instead"):
        study.save("study")
    for name in ("study", "study-2"):
        assert {file.name for file in Path(name).iterdir()} == {"scores.csv", "report.html"}


def test_store_retries_locked_manifest_and_never_redirects_it(locked_files):
    la.read(READINGS[:48], store="grid")
    locked_files["store.json"] = 2
    assert la.read(READINGS[:72], store="grid").reading_count == 72
    locked_files["store.json"] = 99
    with pytest.raises(la.InputError, match="cannot be written"):
        la.read(READINGS, store="grid")
    assert [file.name for file in Path("grid").glob("*.json")] == ["store.json"]
    assert la.read(store="grid").reading_count == 72


def test_glob_patterns_match_files_except_excel_lock_files():
    Path("[a]").mkdir()
    for name, rows in {"1.csv": READINGS[:48], "2.csv": READINGS[48:]}.items():
        rows.to_csv(f"[a]/load{name}", index=False)
        rows[["time"]].assign(temperature=5).to_csv(f"[a]/weather{name}", index=False)
    Path("[a]/~$load1.csv").write_text("Anna")
    assert run_cli("convert [a]/*load?.csv --weather [a]/weather*.csv --out all.csv").exit_code == 0
    assert pd.read_csv("all.csv").count().to_dict() == dict.fromkeys(
        ["time", "load", "temperature"], len(READINGS)
    )
    assert "one of the inputs" in run_cli("convert *.csv --out all.csv").stderr


def test_column_pattern_is_not_glob_expanded(monkeypatch):
    mock_windows(monkeypatch, program, argv=["loadahead", "convert", "--load", "l*"])
    monkeypatch.setattr(program.TyperGroup, "main", lambda self, args: args)
    assert program.CommandGroup().main() == ["convert", "--load", "l*"]


@pytest.mark.parametrize(("charset", "name"), [("cp1252", "北区"), ("cp936", "Süßen ☀")])
def test_name_outside_code_page_is_printed_and_piped(charset, name):
    pd.concat([READINGS.assign(series=name), READINGS.assign(series="b")]).to_csv(
        "two.csv", index=False
    )
    command = "backtest two.csv --from 2024-01-20 --to 2024-01-20 --model naive"
    assert "\\u" in run_cli(command + " --out out.csv", charset=charset).stdout
    piped = run_cli(command, charset=charset).stdout_bytes
    assert name.encode() in piped
    assert b"\r" not in piped


def test_closed_pipe_is_not_an_error_and_report_is_written(monkeypatch):
    def raise_closed_pipe(table, stream):
        raise OSError(errno.EINVAL, "Invalid argument")

    mock_windows(monkeypatch, output)
    monkeypatch.setattr(output, "write_csv", raise_closed_pipe)
    assert "Error" not in run_cli(FORECAST + " --report page.html").stderr
    assert Path("page.html").exists()


@pytest.mark.parametrize("name", ["at 10:00.csv", "NUL.csv", "com1.xlsx"])
def test_reserved_windows_name_is_rejected(monkeypatch, name):
    mock_windows(monkeypatch, atomic_write)
    atomic_write.check_destination(Path("console.csv"), [])
    with pytest.raises(la.InputError, match="Windows does not allow"):
        atomic_write.check_destination(Path(name), [])
