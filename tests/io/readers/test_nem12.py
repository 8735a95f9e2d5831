"""NEM12 files: channels, steps, quality flags and the market's clock."""

import numpy as np
import pandas as pd
import pytest

import loadahead as la

HEADER = "100,NEM12,202401200900,FROM,TO"
DAY_VALUES = np.resize([0.25, 0.5, 1.0], 48)


def build_channel(suffix="E1", days=(15, 16), values=DAY_VALUES, unit="kWh", nmi="6001", flag="A"):
    cells = ",".join(map(str, values))
    return [
        f"200,{nmi},E1B1,1,{suffix},N1,M7,{unit},{1440 // len(values)},",
        *(f"300,202401{day},{cells},{flag},,,20240120010000," for day in days),
    ]


@pytest.fixture
def convert_records(read_text):
    def convert(*records, **options):
        return la.convert(read_text("\r\n".join(records), **options)).table

    return convert


@pytest.mark.parametrize("header", [[HEADER], [HEADER + "," * 50], []])
def test_consumption_channels_are_summed_without_export_or_reactive_energy(convert_records, header):
    records = [
        *header,
        *build_channel("B1", values=7 * DAY_VALUES),
        *build_channel("E1"),
        "500,O,S01,20240120010000,",
        *build_channel("E2", values=1000 * DAY_VALUES, unit="WH"),
        *build_channel("Q1", unit="kVArh"),
        *build_channel("K1", unit="kVArh"),
        "900",
    ]
    table = convert_records(*records)
    assert table["time"].iloc[0] == pd.Timestamp("2024-01-15")
    assert list(table["load"]) == 2 * list(2 * DAY_VALUES)
    assert set(table["unit"]) == {"kWh"}
    assert list(convert_records(*records, load="B1")["load"]) == 2 * list(7 * DAY_VALUES)


def test_each_nmi_with_consumption_is_a_series(convert_records):
    records = *build_channel(nmi="0061"), *build_channel(nmi="0062"), *build_channel("B1", nmi="9")
    for options in ({}, {"load": "E1"}):
        assert set(convert_records(HEADER, *records, **options)["series"]) == {"0061", "0062"}


def test_shorter_intervals_are_summed_to_the_longest(convert_records):
    five_minutes = build_channel(days=[17], values=np.resize([0.1, 0.2], 288))
    table = convert_records(HEADER, *build_channel(), *five_minutes)
    assert list(table["load"]) == [*DAY_VALUES, *DAY_VALUES, *[0.9] * 48]


def test_null_quality_is_a_gap(convert_records):
    table = convert_records(
        *build_channel(days=[15], flag="V"),
        *("400,1,10,A,,", "400,11,12,N,,", "400,13,48,S53,0,"),
        *build_channel(days=[16], values=np.zeros(48), flag="N"),
        *build_channel(days=[17]),
    )
    assert list(np.flatnonzero(table["load"].isna())) == [10, 11, *range(48, 96)]


def test_day_without_a_channel_is_a_gap_only_while_the_channel_is_installed(convert_records):
    table = convert_records(*build_channel(days=range(15, 19)), *build_channel("E2", days=[16, 18]))
    np.testing.assert_array_equal(table["load"][::48], [0.25, 0.5, np.nan, 0.5])


def test_latest_update_of_a_day_applies(convert_records):
    update = [
        row.replace("0120010000", "0121010000") for row in build_channel(values=DAY_VALUES + 1)
    ]
    assert convert_records(*update, *build_channel())["load"].iloc[0] == 1.25


@pytest.mark.parametrize(
    ("nmi", "city", "expected_time"),
    [("4102", "Sydney", "01:00:00+11:00"), ("8001", "Perth", "00:00:00+08:00")],
)
def test_market_time_is_converted_to_the_time_zone(convert_records, nmi, city, expected_time):
    table = convert_records(*build_channel(nmi=nmi), timezone=f"Australia/{city}")
    assert table["time"].iloc[0].isoformat() == f"2024-01-15T{expected_time}"


def test_day_record_without_values_is_a_gap(convert_records):
    empty_day = "300,20240116,V,,,20240120010000,", "400,1,48,N,,"
    table = convert_records(*build_channel(days=[15]), *empty_day, *build_channel(days=[17]))
    assert list(np.flatnonzero(table["load"].isna())) == list(range(48, 96))


@pytest.mark.parametrize(
    ("records", "error_pattern"),
    [
        (build_channel("B1"), "no readings in a consumption channel"),
        (build_channel("Q1", unit="kVArh"), "no readings in a consumption channel"),
        ([*build_channel(), "300,20240117,0.5,0.2"], "row 5 is not a valid NEM12 record"),
        ([build_channel()[0], build_channel(values=np.ones(96))[1]], "row 3 is not"),
    ],
)
def test_unusable_file_is_rejected(convert_records, records, error_pattern):
    with pytest.raises(la.InputError, match=error_pattern):
        convert_records(HEADER, *records)


def test_market_time_is_converted_to_the_time_zone_of_the_store(convert_records, tmp_path):
    convert_records(*build_channel(), timezone="Australia/Sydney", store=tmp_path / "store")
    table = convert_records(*build_channel(days=[17]), store=tmp_path / "store")
    assert list(table["load"]) == 3 * list(DAY_VALUES)
