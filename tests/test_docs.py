"""The manual's examples run, and its links resolve."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import typer
from helpers import make_load_table, mask_load_from
from typer.testing import CliRunner

from loadahead.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
# These take minutes, or need a server, a download or real data, so they are only parsed.
PARSE_ONLY = re.compile(r"loadahead (study|serve)|--cluster|chronos|mkfc|new_england")


def find_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def find_commands(page):
    lines = "".join(find_code_blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line.split(" > ")[0] for line in lines if line.startswith("loadahead ")]


def parametrize_pages(predicate):
    return pytest.mark.parametrize(
        "page", list(filter(predicate, PAGES)), ids=lambda page: page.name
    )


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@parametrize_pages(lambda page: find_code_blocks(page, "python"))
def test_python_examples_run(page, capsys, reduce_training_steps):
    table = mask_load_from(make_load_table(), "2024-02-18")
    table[["time", "load"]].to_csv("load.csv", index=False)
    table[["time", "temperature"]].to_csv("weather.csv", index=False)
    exec("\n".join(find_code_blocks(page, "python")), {})
    expected = {"python.md": "LastWeeksProfile", "algorithms.md": "Hummingbirds"}
    assert expected.get(page.name, "2024-02-18 23:00") in capsys.readouterr().out


def write_example_files(lines):
    """A year that the backtests cover, with a last day that comes in a file of its own."""
    table = make_load_table("2023-12-01", 400)
    load, weather = table[["time", "load"]][:-48], table[["time", "temperature"]]
    writers = {
        "load.csv": lambda name: load.to_csv(name, index=False),
        "today.csv": lambda name: load[-24:].to_csv(name, index=False),
        "weather.csv": lambda name: weather.to_csv(name, index=False),
        "forecast.csv": lambda name: weather[-48:].to_csv(name, index=False),
        "history.xlsx": lambda name: load[-999:-24].to_excel(name, index=False),
        "负荷.xlsx": lambda name: load[-999:].to_excel(name, index=False),
        "feeders.parquet": pd.concat(load.assign(series=name) for name in "ab").to_parquet,
    }
    for name in writers.keys() & set(" ".join(lines).split()):
        writers[name](name)
    return load["time"].iloc[-1] + pd.Timedelta("1h")


@parametrize_pages(find_commands)
def test_shell_examples_run(page, stub_models_with_naive):
    now = write_example_files(find_commands(page))
    program = typer.main.get_command(app)
    for line in find_commands(page):
        _, name, *arguments = shlex.split(
            line.replace("as-of now", f"as-of '{now}'"), comments=True
        )
        if PARSE_ONLY.search(line):
            assert program.commands[name].make_context(name, arguments).params
        else:
            result = CliRunner().invoke(app, [name, *arguments], catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"


@parametrize_pages(bool)
def test_links_resolve_to_file_and_heading(page):
    for link in re.findall(r"\]\((?!https:)([^)\s]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link
