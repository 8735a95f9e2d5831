"""Loads that a table divides among tariff columns or tariff labels."""

import numpy as np
import pandas as pd
import pytest

import loadahead as la

# From a Thursday to a Sunday.
TIMES = pd.date_range("2024-03-14", periods=96, freq="1h")
LOADS = np.random.default_rng(1).integers(1, 900, len(TIMES)) / 100
IS_HIGH = (TIMES.hour >= 7) & (TIMES.hour < 22) & (TIMES.day_of_week < 5)
FRIDAY_END, SUNDAY_START = TIMES[47], TIMES[72]


def make_columns(high, low, idle=np.nan):
    columns = {high: np.where(IS_HIGH, LOADS, idle), low: np.where(IS_HIGH, idle, LOADS)}
    return pd.DataFrame({"time": TIMES} | columns)


def make_rows(high, low, column="Register", factor=1, **constants):
    labels = {column: np.where(IS_HIGH, high, low)}
    return pd.DataFrame({"time": TIMES, **constants, **labels, "kWh": factor * LOADS})


def make_registers():
    table = make_columns("Zählerstand HT (kWh)", "Zählerstand NT (kWh)", 0).set_index("time")
    return (table.cumsum().shift(fill_value=0) + np.array([5000, 3000])).reset_index()


@pytest.mark.parametrize("idle", [np.nan, 0])
@pytest.mark.parametrize(
    "names",
    [
        ("Verbrauch HT (kWh)", "Verbrauch NT (kWh)"),
        ("Peak kWh", "Off-peak kWh"),
        ("Heures pleines", "Heures creuses"),
        ("F1", "F3"),
        ("High (kWh)", "Low (kWh)"),
        ("VerbrauchHT", "VerbrauchNT"),
        ("Consumo P1", "Consumo P6"),
        ("峰电量", "谷电量"),
        ("Höglast kWh", "Låglast kWh"),
        ("Consumo Fora de Vazio", "Consumo Vazio"),
    ],
)
def test_tariff_columns_are_summed_with_note(names, idle):
    table = make_columns(*names, idle)
    history = la.read(table)
    np.testing.assert_allclose(history.load, LOADS)
    assert f"sum of {names[0]!r} and {names[1]!r}" in " ".join(history.notes)
    np.testing.assert_allclose(la.read(table[72:]).load, LOADS[72:])


@pytest.mark.parametrize("idle", [np.nan, 0])
def test_blank_in_active_tariff_column_is_gap(idle):
    table = make_columns("HT", "NT", idle)
    table.loc[10, "HT"] = np.nan
    assert list(np.flatnonzero(la.read(table).load.isna())) == [10]


def test_interval_that_spans_tariff_change_is_summed():
    table = make_columns("Peak kWh", "Shoulder kWh")
    table.loc[TIMES.hour % 6 == 0, ["Peak kWh", "Shoulder kWh"]] = 1
    np.testing.assert_allclose(la.read(table).load, np.where(TIMES.hour % 6 == 0, 2, LOADS))


@pytest.mark.parametrize(
    "names", [("Peak usage (kWh)", "Shoulder (kWh)"), ("Peak kWh", "Saver kWh")]
)
def test_store_sums_differently_worded_tariffs(tmp_path, names):
    table = make_columns(*names, 0)
    la.read(table[:48], store=tmp_path)
    la.read(table[48:], store=tmp_path)
    np.testing.assert_allclose(la.read(store=tmp_path, clean=False).load, LOADS)


def test_alternately_blank_columns_with_unknown_names_are_summed():
    table = make_columns("Høy (kWh)", "Lav (kWh)")
    np.testing.assert_allclose(la.read(table).load, LOADS)


def test_one_of_overlapping_tariffs_is_not_read_alone():
    table = pd.DataFrame({"time": TIMES, "Peak kWh": LOADS, "Shoulder kWh": LOADS[::-1]})
    with pytest.raises(la.InputError, match="any of Peak kWh, Shoulder kWh"):
        la.read(table)


@pytest.mark.parametrize("labels", [("Peak", "Off-peak", "Total"), ("1.8.1", "1.8.2", "1.8.0")])
def test_total_rows_replace_tariff_rows(labels):
    table = make_columns(*labels[:2], 0).assign(**{labels[2]: LOADS})
    rows = table.melt("time", var_name="Register", value_name="kWh")
    np.testing.assert_allclose(la.read(rows).load, LOADS)
    # A total that is not the sum of the tariffs is another series.
    rows.loc[rows["Register"] == labels[2], "kWh"] *= 2
    assert list(la.read(rows)) == list(labels)


@pytest.mark.parametrize(
    ("column", "labels"), [("feeder", ("T1", "T2")), ("Rate type", ("General", "Solar"))]
)
def test_alternating_feeders_and_directions_are_not_merged(column, labels):
    rows = make_columns(*labels, 0).melt("time", var_name=column, value_name="kWh")
    assert list(la.read(rows)) == list(labels)


def test_day_rows_for_each_tariff_are_merged():
    rows = make_columns("峰", "谷", 0).melt("time", var_name="时段类型")
    rows = rows.assign(date=rows["time"].dt.date, point=rows["time"].dt.strftime("%H:%M"))
    table = rows.pivot(index=["date", "时段类型"], columns="point", values="value").reset_index()
    np.testing.assert_allclose(la.read(table).load, LOADS)


def test_tariff_registers_are_summed_and_differenced():
    table = make_registers()
    np.testing.assert_allclose(la.read(table, cumulative=True).load, LOADS[:-1])
    with pytest.raises(la.InputError, match="cumulative"):
        la.read(table)


@pytest.mark.parametrize("total", ["Consumption (kWh)", "Total (kWh)", "Meter 7"])
def test_total_column_is_preferred_to_sum(total):
    table = make_columns("Consumption day (kWh)", "Consumption night (kWh)")
    history = la.read(table.assign(**{total: LOADS}))
    np.testing.assert_allclose(history.load, LOADS)
    assert "sum of" not in " ".join(history.notes)


def test_export_and_price_tariff_columns_are_not_summed():
    others = [make_columns(f"{name} T1 kWh", f"{name} T2 kWh") for name in ("Export", "Price")]
    tables = [make_columns("Import T1 kWh", "Import T2 kWh"), *others]
    table = pd.concat([table.set_index("time") for table in tables], axis=1)
    np.testing.assert_allclose(la.read(table).load, LOADS)


def test_load_option_selects_tariffs_or_sums_any_columns():
    table = make_columns("HT", "NT", 0).assign(other=LOADS[::-1])
    np.testing.assert_allclose(la.read(table, load="HT").load, table["HT"])
    assert list(la.read(table, load=["HT", "NT"])) == ["HT", "NT"]
    table.loc[5, "other"] = np.nan
    np.testing.assert_allclose(la.read(table, load="NT + other").load, table["NT"] + table["other"])
    with pytest.raises(la.InputError, match="both kW and MW"):
        la.read(make_columns("a (kW)", "b (MW)"), load="a + b")


@pytest.mark.parametrize("is_first_active", [True, np.arange(96) < 48])
def test_feeder_columns_named_like_tariffs_are_ambiguous(is_first_active):
    is_second_active = is_first_active is True or ~is_first_active
    table = pd.DataFrame(
        {"time": TIMES, "F1": LOADS * is_first_active, "F2": LOADS[::-1] * is_second_active}
    )
    with pytest.raises(la.InputError, match="any of F1, F2"):
        la.read(table)


@pytest.mark.parametrize(
    ("high", "low"), [("Day", "Night"), ("HP", "HC"), ("(peak)", "(off-peak)"), ("T1", "T2")]
)
@pytest.mark.parametrize("start", [TIMES[0], SUNDAY_START])
def test_tariff_labels_give_same_series_in_long_and_weekend_files(high, low, start):
    table = pd.concat(
        make_rows(f"{name} {high}", f"{name} {low}", "Kind", factor)
        for factor, name in enumerate(["Import", "Export"], 1)
    )
    fleet = la.read(table[table["time"] >= start])
    assert list(fleet) == ["Import", "Export"]
    np.testing.assert_allclose(fleet["Export"].load, 2 * LOADS[start <= TIMES])


@pytest.mark.parametrize("idle", [np.nan, 0])
@pytest.mark.parametrize("start", [TIMES[0], SUNDAY_START])
def test_rows_of_idle_tariffs_are_merged_for_each_meter(idle, start):
    rows = make_columns("HT", "NT", idle).melt("time", var_name="Type", value_name="kWh")
    rows = rows[rows["time"] >= start]
    np.testing.assert_allclose(la.read(rows).load, LOADS[start <= TIMES])
    fleet = la.read(
        pd.concat([rows.assign(meter="a"), rows.assign(meter="b", kWh=2 * rows["kWh"])])
    )
    assert list(fleet) == ["a", "b"]
    np.testing.assert_allclose(fleet["b"].load, 2 * LOADS[start <= TIMES])


def test_idle_tariff_rows_keep_repeated_hour():
    times = pd.date_range("2023-10-29", periods=25, freq="1h", tz="Europe/Berlin")
    table = pd.DataFrame({"time": times.tz_localize(None), "HT": 0.0, "NT": LOADS[:25]})
    rows = table.melt("time", var_name="Tarif", value_name="kWh")
    np.testing.assert_allclose(la.read(rows, timezone="Europe/Berlin").load, LOADS[:25])


def test_cumulative_tariff_rows_are_summed():
    rows = make_registers().melt("time", var_name="Register", value_name="value")
    np.testing.assert_allclose(la.read(rows, cumulative=True).load, LOADS[:-1])


@pytest.mark.parametrize("column", ["meter", "name"])
def test_meters_of_different_periods_are_not_merged(column):
    table = make_rows("", "", column).assign(**{column: np.repeat(["Site T1", "Site T2"], 48)})
    fleet = la.read(pd.concat([table, make_rows("Other", "Other", column)]))
    assert list(fleet) == ["Site T1", "Site T2", "Other"]


@pytest.mark.parametrize("names", [["North Peak load", "South load"], ["A T1 power", "B T1 power"]])
def test_names_that_contain_tariff_words_are_kept(names):
    assert list(la.read(pd.concat(make_rows(name, name, "name") for name in names))) == names


def test_numbered_labels_in_tariff_column_are_merged():
    rows = make_columns(1, 2, 0).melt("time", var_name="Tariff", value_name="kWh")
    np.testing.assert_allclose(la.read(rows).load, LOADS)


def test_registers_with_rows_only_while_active_are_summed():
    registers = 5000 + np.cumsum(LOADS * IS_HIGH), 3000 + np.cumsum(LOADS * ~IS_HIGH)
    table = make_rows("HT", "NT").assign(kWh=np.where(IS_HIGH, *registers))
    # The total is known from the first row of the second register.
    np.testing.assert_allclose(la.read(table, cumulative=True).load, LOADS[8:])


def test_switched_off_feeder_is_not_merged():
    table = pd.concat([make_rows("F1", "F1", "name", 0), make_rows("F2", "F2", "name")])
    assert list(la.read(table)) == ["F1", "F2"]


@pytest.mark.parametrize("form", ["columns", "idle rows", "known words", "unknown words"])
def test_store_reads_weekend_file_into_same_series(tmp_path, form):
    high, low = ("Alto", "Baixo") if form == "unknown words" else ("Day", "Night")
    table = pd.concat(make_rows(f"{name} {high}", f"{name} {low}") for name in ("In", "Out"))
    if form in ("columns", "idle rows"):
        table = make_columns("F1", "F3", 0)
    if form == "idle rows":
        table = table.melt("time", var_name="band", value_name="kWh")
    la.read(table[table["time"] <= FRIDAY_END], store=tmp_path)
    la.read(table[table["time"] > FRIDAY_END], store=tmp_path)
    result = la.read(store=tmp_path)
    if "words" in form:
        assert list(result) == ["In", "Out"]
        result = result["In"]
    np.testing.assert_allclose(result.load, LOADS)
