"""Time zone rules come from the `tzdata` package, whatever the operating system has."""

import os
import pickle
import subprocess
import sys
from importlib.resources import files
from zoneinfo import ZoneInfo

import pytest

from loadahead.data.time_grid import HOUR, TimeGrid
from loadahead.data.zone_rules import _has_equal_offsets, read_packaged_zone

SCRIPT = """
import pickle, sys, zoneinfo
import pandas as pd
import loadahead as la
from helpers import make_load_table

search_path = zoneinfo.TZPATH
naive = make_load_table("2024-06-03", 14)
in_utc = naive.assign(time=naive["time"].dt.tz_localize("Etc/GMT-2").dt.tz_convert("UTC"))
in_utc.assign(time=in_utc["time"].dt.tz_convert("Europe/Berlin")).to_parquet("load.parquet")
fleet = pd.concat([naive.assign(series=name) for name in "ab"])
results = [
    la.forecast(la.read(naive, timezone="Europe/Berlin"), model="naive", store="store"),
    la.forecast(la.read([], store="store"), model="naive"),
    la.forecast(la.read(in_utc, country="DE"), model="naive"),
    la.forecast("load.parquet", model="naive"),
    la.forecast(la.read(fleet, timezone="Europe/Berlin"), model="naive", workers=2),
]
for result in results:
    result.save("forecast.csv")
    print(pd.read_csv("forecast.csv")["time"][0])
    result.save("forecast.parquet")
    print(pd.read_parquet("forecast.parquet")["time"][0].tz_convert("Etc/GMT-2").isoformat())
print(pickle.loads(bytes.fromhex(sys.argv[1])).to_timestamp(1718575200).isoformat())
assert zoneinfo.TZPATH == search_path
assert pd.Timestamp("2024-06-17", tz="Europe/Berlin").utcoffset() == pd.Timedelta(hours=9)
"""


def test_outdated_system_rules_are_neither_used_nor_replaced(tmp_path):
    (system_file := tmp_path / "zoneinfo" / "Europe" / "Berlin").parent.mkdir(parents=True)
    system_file.write_bytes((files("tzdata") / "zoneinfo" / "Asia" / "Tokyo").read_bytes())
    pickled_grid = pickle.dumps(TimeGrid(HOUR, timezone=ZoneInfo("Europe/Berlin")))
    environment = {
        "PYTHONTZPATH": str(tmp_path / "zoneinfo"),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    process = subprocess.run(
        [sys.executable, "-c", SCRIPT, pickled_grid.hex()],
        cwd=tmp_path,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.split() == ["2024-06-17T00:00:00+02:00"] * 11


@pytest.mark.parametrize(
    ("key", "other_key", "is_equal"),
    [
        ("Europe/Berlin", "Europe/Berlin", True),
        ("Europe/Zurich", "Europe/Busingen", True),
        ("Europe/Berlin", "Europe/Zurich", False),  # They differ only in the summer of 1980.
    ],
)
def test_zones_are_compared_by_their_offsets(key, other_key, is_equal):
    assert _has_equal_offsets(read_packaged_zone(key), read_packaged_zone(other_key)) == is_equal
