"""Real publishers' files, checked against their expected contents."""

import json
from io import BytesIO

import pandas as pd
import pytest
from helpers import BENCH_DIRECTORY
from typer.testing import CliRunner

from loadahead.cli.app import app

CASES = [
    case | {"directory": path.parent}
    for path in sorted(BENCH_DIRECTORY.parents[1].glob("*files/cases.json"))
    for case in json.loads(path.read_text("utf-8"))
]


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_publisher_file_is_read_correctly_or_rejected_with_cause(case, monkeypatch):
    monkeypatch.chdir(case["directory"])
    result = CliRunner().invoke(app, ["convert", *case["files"], *case["args"]])
    if error_keywords := case.get("refuse"):
        assert result.exit_code == 1
        assert any(keyword in result.stderr.lower() for keyword in error_keywords)
        return
    table, expected = pd.read_csv(BytesIO(result.stdout_bytes)), case["expect"]
    assert (len(table), table["load"].isna().sum()) == (expected["rows"], expected["missing"])
    assert table["time"].iloc[[0, -1]].tolist() == [expected["first_time"], expected["last_time"]]
    assert table["load"].sum() == pytest.approx(expected["load_sum"])
    for time, load in expected.get("probes", {}).items():
        assert table.set_index("time")["load"][time] == pytest.approx(load)
