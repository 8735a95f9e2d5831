"""Selection of the load column, the series columns and the unit."""

import numpy as np
import pandas as pd
import pytest

import loadahead as la
from loadahead.data.units import find_unit

TIMES = pd.date_range("2024-03-14", periods=72, freq="1h")
LOADS, OTHERS = np.random.default_rng(2).integers(100, 900, (2, len(TIMES))) / 100


def make_table(columns):
    return pd.DataFrame({"time": TIMES} | columns)


@pytest.mark.parametrize(
    ("load_column", "other_columns"),
    [
        ("VALUE", {"LOAD_TYPE": 0}),
        ("VALUE", {"LOAD_TYPE": np.arange(72) % 2}),
        ("VALUE", {"LOAD_MODE": 0}),
        ("value", {"load_id": np.arange(72), "Load Step": 4 * np.arange(72)}),
        ("Value", {"Load Step": 1000 + 10 * (np.arange(72) // 24)}),
        ("reading", {"upload_batch": np.arange(72) // 5}),
        ("F7", {"load level": 3, "account": 12345678}),
        ("F7", {"row": np.arange(72), "Voltage": OTHERS}),
        ("kW", {"Rated load (kW)": 500}),
        ("Read value", {"other": OTHERS}),
        ("Area load (MW)", {"Hydro (MW)": OTHERS, "Exchange (MW)": -OTHERS}),
        (
            "需要\u3014MWh\u3015",
            {"水力\u3014MWh\u3015": OTHERS, "太陽光実績\u3014MWh\u3015": OTHERS},
        ),
        ("Electricity (kWh)", {"Gas consumption (m3)": OTHERS}),
        ("Bezug (kWh)", {"Einspeisung (kWh)": OTHERS}),
        ("feeder", {"temperature": OTHERS}),
        ("GrossConsumptionMWh", {"ExchangeNO_MWh": OTHERS}),
        ("kW", {"kVA": OTHERS, "PF": OTHERS / 9}),
        ("Apparent power (kVA)", {"other": OTHERS}),
        ("Demand (MW)", {"Demand (MW) (Adjusted)": OTHERS}),
        ("Energy consumed (Wh)", {"Imported (Wh)": OTHERS, "Energy produced (Wh)": OTHERS}),
        ("Active energy Wh", {"Returned energy Wh": OTHERS}),
        ("MW", {"Import": OTHERS, "load_lag24": OTHERS}),
        ("kWh", {"Usage charge": OTHERS, "Last year": OTHERS}),
        ("Wartosc[kWh/kvar]", {"Nr platnika": 60100001}),
        ("Energy received (kWh)", {}),
    ],
)
def test_load_outranks_other_columns(load_column, other_columns):
    history = la.read(make_table(other_columns | {load_column: LOADS}))
    np.testing.assert_array_equal(history.load, LOADS)


@pytest.mark.parametrize(
    "names",
    [
        ("North zone", "South"),
        ("North load", "South demand"),
        ("a (kW)", "b (kW)"),
        ("Actual (MW)", "Import (MW)"),
        ("House kW", "Pump load kW"),
    ],
)
def test_equally_likely_loads_are_rejected(names):
    with pytest.raises(la.InputError, match=r"could be any of .*load="):
        la.read(make_table(dict(zip(names, (np.rint(100 * LOADS), OTHERS), strict=True))))


def test_constant_is_not_read_in_place_of_excluded_column():
    with pytest.raises(la.InputError, match="no column that looks like load"):
        la.read(make_table({"payer": 60100001, "Peak Hill (MW)": LOADS}))


def test_tables_of_one_row_rank_columns_by_name():
    table = make_table({"Area load": LOADS, "Hydro (MW)": OTHERS})
    np.testing.assert_array_equal(la.read(table[:1], table[1:2]).load, LOADS[:2])


def test_replaced_meter_continues_series():
    table = make_table({"MPRN": 1001, "Meter Serial Number": np.repeat([7, 8], 36), "kW": LOADS})
    np.testing.assert_array_equal(la.read(table).load, LOADS)


def test_unnamed_store_accepts_new_header_with_supply_point(tmp_path):
    table = make_table({"kW": LOADS})
    la.read(table[:48], store=tmp_path)
    la.read(table[48:].assign(MPRN=1001), store=tmp_path)
    np.testing.assert_array_equal(la.read(store=tmp_path, clean=False).load, LOADS)


def test_remarks_and_prices_give_no_series_or_unit():
    remarks = np.where(np.arange(72) == 7, "generation outage", "ok")
    history = la.read(make_table({"load": LOADS, "remark": remarks, "tariff": "0.3 EUR/kWh"}))
    assert (len(history.load), history.unit) == (72, None)


def test_unit_is_read_from_detail_with_qualified_key(read_text):
    details = "price-units: EUR/kWh\nvalue-units: megawatthours\n"
    assert read_text(details + make_table({"value": LOADS}).to_csv(index=False)).unit == "MWh"


def test_zero_load_outranks_column_with_weaker_name():
    table = make_table({"Area load (MW)": 0, "Hydro (MW)": OTHERS})
    assert not la.read(table).load.any()


def test_store_keeps_load_column_of_switched_off_feeder(tmp_path):
    table = make_table({"meter": "a", "a (kW)": LOADS, "b (kW)": 0.0})
    table.loc[48:, ["a (kW)", "b (kW)"]] = np.column_stack([np.zeros(24), OTHERS[48:]])
    la.read(table[:48], store=tmp_path)
    la.read(table[48:], store=tmp_path)
    np.testing.assert_array_equal(la.read(store=tmp_path, clean=False).load, table["a (kW)"])


@pytest.mark.parametrize(("column", "options"), [("Volume", {}), ("x", {"load": "x"})])
def test_load_with_few_values_does_not_name_series(column, options):
    table = pd.concat([make_table({column: value}) for value in (1, 2)])
    with pytest.raises(la.InputError, match="two different"):
        la.read(table, **options)


def test_two_columns_name_series_in_later_file_of_one_meter(tmp_path):
    table = pd.concat(
        make_table({"meter": meter, "serial": 10 + meter, "register": register, "x": meter * loads})
        for meter in (1, 2)
        for register, loads in (("import", LOADS), ("export", OTHERS))
    )
    is_early = table["time"] < TIMES[48]
    la.read(table[is_early], store=tmp_path)
    la.read(table[~is_early & (table["meter"] == 2)], store=tmp_path)
    fleet = la.read(store=tmp_path)
    assert sorted(fleet) == ["1 export", "1 import", "2 export", "2 import"]
    np.testing.assert_array_equal(fleet["2 import"].load, 2 * LOADS)


def test_successive_meters_with_same_registers_stay_apart():
    meters = np.repeat(["old", "new"], 36)
    table = pd.concat(make_table({"meter": meters, "kind": kind, "kW": LOADS}) for kind in "AB")
    assert sorted(la.read(table)) == ["new A", "new B", "old A", "old B"]


@pytest.mark.parametrize(
    "labels",
    [
        {"quantity": ("active", "reactive"), "unit": ("kWh", "kVArh")},
        {"quantity": ("Active import (kWh)", "Reactive import (kvarh)")},
        {"unit": ("kWh", "kvarh")},
    ],
)
def test_each_quantity_label_has_its_own_unit(labels):
    table = pd.concat(
        make_table({name: pair[index] for name, pair in labels.items()} | {"value": values})
        for index, values in enumerate((LOADS, OTHERS))
    )
    assert [history.unit for history in la.read(table).values()] == ["kWh", "kvarh"]


def test_repeated_unit_column_describes_preceding_column():
    units = np.where(np.arange(72) == 5, "-", "kW")
    table = make_table({"a": OTHERS, "Units": "kWh", "b": LOADS, "Units (2)": units})
    assert la.read(table, load="b").unit == "kW"


def test_forecast_rows_do_not_continue_actual_rows():
    fleet = la.read(make_table({"kind": ["Actual"] * 48 + ["Forecast"] * 24, "MW": LOADS}))
    np.testing.assert_array_equal(fleet["Actual"].load, LOADS[:48])


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("负荷【W】", "W"),
        ("电量(kW·h)", "kWh"),
        ("Power (Watts)", "W"),
        ("Import T1 kWh", "kWh"),
        ("watt-hours", "Wh"),
        ("Mains (kWatts)", "kW"),
        ("Mains (kWhs)", "kWh"),
        ("power_W", "W"),
        ("Rate 1 kWh", "kWh"),
        ("consumptionKWh", "kWh"),
        ("MW hour ending", "MW"),
        ("Watt Street", None),
    ],
)
def test_find_unit_normalizes_spellings(text, unit):
    assert find_unit(text) == unit
