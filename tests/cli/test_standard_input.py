"""Tables from standard input and from pipes."""

import gzip
import os
from pathlib import Path

import pytest
from helpers import make_alternating_load
from typer.testing import CliRunner

from loadahead.cli.app import app
from loadahead.cli.inputs import resolve_inputs
from loadahead.io.readers.formats import streams
from loadahead.options import ReadOptions

LOAD = make_alternating_load(days=2)
CSV = LOAD.to_csv(index=False).encode()


@pytest.fixture(autouse=True)
def save_load_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("load.csv").write_bytes(CSV)


def run_command(command, data=b""):
    return CliRunner().invoke(app, command.split(), input=data)


@pytest.mark.parametrize("data", [CSV, gzip.compress(CSV)], ids=["plain", "gzip"])
def test_load_is_read_from_standard_input(data):
    result = run_command("convert -", data)
    assert result.exit_code == 0
    assert result.stdout == run_command("convert load.csv").stdout


def test_weather_is_read_from_standard_input():
    weather = LOAD[["time"]].assign(temperature=4.5).to_csv(index=False)
    assert "temperature" in run_command("convert load.csv --weather -", weather).stdout


def test_inspect_reads_standard_input():
    assert "48 readings" in run_command("inspect -", CSV).stderr


def test_standard_input_cannot_be_given_twice():
    assert "only once" in run_command("convert - --weather -", CSV).stderr


def test_standard_input_is_bounded_by_the_file_size_limit(monkeypatch):
    monkeypatch.setattr(streams, "MAX_FILE_BYTES", 100)
    assert "exceeds the limit" in run_command("convert -", CSV).stderr


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="needs /dev/fd")
def test_pipe_can_be_read_repeatedly():
    reader, writer = os.pipe()
    os.write(writer, CSV)
    os.close(writer)
    try:
        (source,), _ = resolve_inputs([Path(f"/dev/fd/{reader}")], ReadOptions())
        assert streams.read_bytes(source) == streams.read_bytes(source) == CSV
    finally:
        os.close(reader)
