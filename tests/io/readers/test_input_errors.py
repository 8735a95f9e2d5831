"""Common mistakes in files and arguments, and the messages that they produce."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_load_table

import loadahead as la

TABLE = make_load_table("2024-10-14", 14)
LOAD, WEATHER = TABLE[["time", "load"]], TABLE[["time", "temperature"]]
IS_SHUTDOWN = (TABLE["time"].dt.day == 20).to_numpy()
LOAD_WITH_REPEATED_HOUR = pd.concat(
    [LOAD, LOAD[LOAD["time"] == "2024-10-27 02:00"].assign(load=1.0)]
)


@pytest.mark.parametrize(
    ("true_text", "false_text"), [("TRUE", "FALSE"), ("yes", "No"), ("是", "否")]
)
def test_boolean_covariate_is_read_as_one_and_zero(tmp_path, true_text, false_text):
    path = tmp_path / "load.csv"
    LOAD.assign(shutdown=np.where(IS_SHUTDOWN, true_text, false_text)).to_csv(path, index=False)
    table = la.convert(la.read(path, covariates="shutdown")).table
    np.testing.assert_array_equal(table["shutdown"], IS_SHUTDOWN)


@pytest.mark.parametrize(
    ("tables", "options", "error_pattern"),
    [
        (LOAD.assign(sky="clear"), {"covariates": "sky"}, "holds text, such as clear"),
        (WEATHER.assign(weather_id=800 + IS_SHUTDOWN), {}, "has weather but no load"),
        ([LOAD, WEATHER], {}, r"Pass each weather file with read\(weather="),
        (WEATHER.assign(gauge=TABLE["load"]), {"weather": LOAD}, "swapped"),
        (LOAD, {"weather": WEATHER.set_index("time")["temperature"].rename(None)}, "has no name"),
        (LOAD, {"sheet": "Load"}, "not a workbook"),
        (LOAD, {"cumulative": True}, r"Omit read\(cumulative=True\)"),
        (LOAD, {"load": 0}, r"\b0\b.*column"),
        (LOAD, {"country": 86}, "ISO"),
        (LOAD, {"country": "Japan"}, r"Did you mean JP\?"),
        (LOAD, {"timezone": "Tokio"}, r"Did you mean Asia/Tokyo\?"),
        (LOAD.assign(series="PJM-AP"), {"only": "PJM"}, r"Did you mean PJM-AP\?"),
        (
            LOAD,
            {"calendar": pd.DataFrame({"date": ["2024-12-24"], "name": "Eve"})},
            "needs a column",
        ),
        (LOAD_WITH_REPEATED_HOUR, {"country": "DE"}, "occurs twice.*timezone.*Europe/Berlin"),
        (LOAD, {"only": "x"}, "`only`"),
    ],
)
def test_invalid_input_raises_error_with_fix(tables, options, error_pattern):
    with pytest.raises(la.InputError, match=error_pattern):
        la.read(tables, **options)


def test_overlapping_files_raise_specific_error(tmp_path):
    LOAD.to_csv(tmp_path / "a.csv", index=False)
    LOAD[-48:].assign(load=1.0).to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(la.InputError, match="at 48 time"):
        la.read([tmp_path / "a.csv", tmp_path / "b.csv"])


def test_unread_weather_sheet_produces_note(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "two.xlsx") as writer:
        LOAD.to_excel(writer, sheet_name="Load", index=False)
        WEATHER.to_excel(writer, sheet_name="Weather", index=False)
    note = la.read(path).notes[0]
    assert "sheet" in note
    assert "weather" in note
    assert not la.read(path, weather=path).notes


def test_utc_offsets_without_country_select_well_known_timezone():
    table = make_load_table("2024-10-20", 9, timezone="Europe/Paris")[["time", "load"]]
    assert str(la.read(table.astype({"time": str})).clock.timezone) == "Europe/Berlin"
