"""Timestamps as meter portals write them, and the filler rows of numbered hours."""

import pandas as pd
import pytest
from helpers import assert_history_equals, format_lines, make_alternating_load

import loadahead as la

HOURLY, QUARTER_HOURLY = make_alternating_load(), make_alternating_load(step="15min")
TIMEZONE = "Europe/Athens"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("dd,mm,yyyy,time,load", "{t:%d,%m,%Y,%R},{v}"),
        ("#YY,MM,DD,hh,mm,load", "{t:%y,%m,%d,%H,%M},{v}"),
        ("YEAR,DOY,HR,MIN,load", "{t:%Y,%j,%H,%M},{v}"),
        ("date,time,load", "{t:%d.%m.%Y.,%H.%M},{v}"),
        ("date,time,load", lambda t, v: f"{t.year - 1911}/{t:%m/%d,%R},{v}"),
        ("time,load", lambda t, v: f"{t:%d/%m}/{t.year + 543} {t:%R},{v}"),
        *(
            ("time,load", f"{{t:{notation}}},{{v}}")
            for notation in [
                "%Y%m%d%H%M%SAD",
                "%Y%m%d:%H%M",
                "%Y%m%dT%H%M",
                "%Y_%m_%d_%H-%M-%S",
                "%d/%m/%Y %H.%M.%S",
                "%d. %m. %Y %R",
                "%Y.%m.%d. %R",
                "keskiviikko %d.%m.%Y klo %H.%M",
                "%Y년 %m월 %d일 %H시 %M분",
                "%R %d/%m/%Y",
                "%a %b %d %T %Y",
            ]
        ),
    ],
)
def test_timestamp_notation_is_read(read_text, header, row):
    assert_history_equals(read_text(format_lines(QUARTER_HOURLY, header, row)), QUARTER_HOURLY)


@pytest.mark.parametrize(
    "row",
    [
        lambda t, v: f"{t:%Y%m%d%H%M%S}{'ED' if t.dst() else 'ES'},{v}",
        lambda t, v: f"{t:%F} {('3A' if t.dst() else '3B') if t.hour == 3 else t.hour}:00,{v}",
        lambda t, v: f"{t:%a %b %d %Y %T GMT%z} (Eastern European Time),{v}",
        lambda t, v: f"{t.isoformat()}/{(t + pd.Timedelta('1h')).isoformat()},{v}",
    ],
)
def test_repeated_hour_is_read_with_markers(read_text, row):
    table = make_alternating_load("2024-10-26", zone=TIMEZONE)
    text = "\n".join(map(row, table["time"], table["load"], strict=True))
    assert_history_equals(read_text(text, timezone=TIMEZONE), table)


@pytest.mark.parametrize("notation", ["%d.%m.%y", "%y.%m.%d"])
def test_dotted_short_year_reads_alike_in_long_and_daily_files(read_text, tmp_path, notation):
    table = make_alternating_load("2024-04-05")
    for part in (table[:48], table[48:]):
        text = format_lines(part, "time,load", f"{{t:{notation} %R}},{{v}}")
        history = read_text(text, store=tmp_path / "store")
    assert_history_equals(history, table)


def format_padded_days(table, count, filler, label="{}"):
    """Number the periods of each day in elapsed time, and pad it to `count` rows."""
    rows = [
        f"{day},{label.format(number)},{value},7"
        for day, load in table.groupby(table["time"].dt.date)["load"]
        for number, value in enumerate([*load, *[filler] * (count - len(load))], 1)
    ]
    return "\n".join(["date,period,load,price", *rows])


@pytest.mark.parametrize("filler", ["0.000", ""])
@pytest.mark.parametrize(
    ("step", "count", "label"), [("1h", 25, "{}"), ("1h", 25, "{}:00"), ("15min", 100, "{}")]
)
@pytest.mark.parametrize(
    ("start", "timezone"),
    [("2024-03-13", None), ("2024-03-30", TIMEZONE), ("2024-10-26", TIMEZONE)],
)
def test_filler_rows_are_dropped(read_text, start, timezone, step, count, label, filler):
    table = make_alternating_load(start, step=step, zone=timezone)
    text = format_padded_days(table, count, filler, label)
    assert_history_equals(read_text(text, timezone=timezone), table)
    if timezone:
        with pytest.raises(la.InputError, match=r"periods, not .*timezone="):
            read_text(text)


def test_zero_in_last_hour_of_long_day_is_a_reading(read_text):
    table = make_alternating_load("2024-10-26", zone=TIMEZONE)
    table.loc[48, "load"] = 0
    assert_history_equals(read_text(format_padded_days(table, 25, 0), timezone=TIMEZONE), table)


def test_nonzero_hour_25_on_ordinary_day_is_rejected(read_text):
    with pytest.raises(la.InputError, match="only 24 periods"):
        read_text(format_padded_days(HOURLY, 25, 5), timezone=TIMEZONE)
