"""Detection of a text file's encoding."""

import pandas as pd
import pytest
from helpers import assert_history_equals, format_lines, make_alternating_load, make_ramp

import loadahead as la

HOURLY = make_alternating_load()
ROW_TEMPLATE = "{t:%Y-%m-%d %H:%M},{v}"
SPANISH_HEADER = "Día,Demanda [MWh] eléctrica"


def encode_table(header, encoding):
    return format_lines(HOURLY, header, ROW_TEMPLATE).encode(encoding)


@pytest.mark.parametrize(
    ("header", "encoding", "unit"),
    [
        ("时间,负荷", "gbk", None),
        ("Date,Puissance prélevée (MW)", "cp1252", "MW"),
        ("数据时间,总有功功率（万千瓦）", "gb18030", "万kW"),
        ("日時,実績(万kW)", "cp932", "万kW"),
        ("일시,사용량(kWh)", "cp949", "kWh"),
        (SPANISH_HEADER, "cp1252", "MWh"),
        ("Date,Électricité (MW)", "cp1252", "MW"),
        ("时间,负荷 (MW)", "utf-16", "MW"),
        ("时间,负荷 (MW)", "utf-16-le", "MW"),
        ("时间,load_kw", "utf-8-sig", "kW"),
    ],
)
def test_common_encoding_preserves_header_and_unit(read_text, header, encoding, unit):
    history = read_text(encode_table(header, encoding))
    assert repr(header.split(",")[1]) in history.reading
    assert history.unit == unit


@pytest.mark.parametrize(
    ("name", "encoding"), [("北区", "utf-8"), ("Créteil", "cp1252"), ("北区", "gbk")]
)
def test_non_ascii_text_only_at_end_of_large_file_is_decoded(read_text, name, encoding):
    table = make_ramp(periods=20_000).assign(series="North")
    table.loc[19_900:, "series"] = name
    assert list(read_text(table.to_csv(index=False).encode(encoding))) == ["North", name]


@pytest.mark.parametrize("temperature_name", ["temperature", "temperature(℃)", "temp(°C)"])
@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["朝阳变电站", "海淀变电站"], "gb18030"),
        (["A区", "B区"], "gb18030"),
        (["東京電力", "関西電力"], "cp932"),
        (["Köln", "Süd"], "utf-8"),
    ],
)
def test_series_names_are_decoded_under_a_nearly_ascii_header(
    read_text, temperature_name, names, encoding
):
    table = make_ramp().assign(**{temperature_name: 3.5})
    text = pd.concat([table.assign(series=name) for name in names]).to_csv(index=False)
    assert sorted(read_text(text.encode(encoding))) == sorted(names)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("temperature℃", "gb18030"), ("temperature℃", "cp932"), ("temp(°C)", "cp1252")],
)
def test_header_with_one_non_ascii_character_matches_utf8(read_text, name, encoding):
    text = make_ramp().assign(**{name: 3.5}).to_csv(index=False)
    actual, expected = (la.convert(read_text(text.encode(codec))) for codec in (encoding, "utf-8"))
    pd.testing.assert_frame_equal(actual.table, expected.table)
    assert actual.table.shape[1] == 3


def test_encoding_option_overrides_detection(read_text):
    text = format_lines(HOURLY, "время,нагрузка,цена", ROW_TEMPLATE + ",1").encode("cp1251")
    assert_history_equals(read_text(text, encoding="cp1251", load="нагрузка"), HOURLY)


def test_separator_inside_quotes_is_text(read_text):
    lines = format_lines(HOURLY, '"time","area","load"', '"{t:%Y-%m-%d %H:%M}","BZN|PL","{v}"')
    assert_history_equals(read_text(lines), HOURLY)
