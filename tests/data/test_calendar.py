"""Day types from public holidays and from a user's calendar table."""

from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from helpers import make_ramp

import loadahead as la
from loadahead.data.calendar import Calendar
from loadahead.interfaces import Interface


def get_day_row(calendar_or_region, iso_date):
    """Return one row of the day table of a `Calendar` or a region code."""
    calendar = calendar_or_region
    if not isinstance(calendar, Calendar):
        calendar = Calendar.from_region(calendar)
    day = date.fromisoformat(iso_date)
    return calendar.get_day_table(day, day).iloc[0]


def read_user_calendar(*rows):
    table = pd.DataFrame(rows, columns=["date", "type", "name"])
    return la.read(make_ramp(), country="CN", calendar=table).calendar


def test_china_has_makeup_workdays_around_spring_festival():
    days = Calendar.from_region("CN").get_day_table(date(2014, 1, 25), date(2014, 2, 9))
    pattern = "".join("w" if is_workday else "." for is_workday in days["workday"])
    assert pattern == ".wwwww.......ww."
    assert list(days.index[days["makeup"]].strftime("%m-%d")) == ["01-26", "02-08"]


def test_weekend_day_inside_a_holiday_break_is_part_of_the_break():
    sunday = get_day_row("CN", "2014-10-05")
    assert not sunday["holiday"]
    assert (sunday["break_days"], sunday["break_day"], sunday["name"]) == (7, 5, "National Day")
    assert get_day_row("CN", "2014-10-12")["break_days"] == 0


def test_substitute_day_off_is_marked_as_moved_and_the_holiday_is_not():
    assert not get_day_row("CN", "2014-10-01")["moved"]
    substitute_day = get_day_row("CN", "2014-10-06")
    assert substitute_day[["holiday", "moved", "name"]].tolist() == [True, True, "National Day"]


@pytest.mark.parametrize("festival", ["2008-02-07", "2012-01-23", "2015-02-19", "2024-02-10"])
def test_spring_festival_column_counts_signed_days_from_the_festival(festival):
    festival_date, margin = date.fromisoformat(festival), timedelta(days=40)
    days = Calendar.from_region("CN").get_day_table(festival_date - margin, festival_date + margin)
    assert days["spring_festival"].tolist() == list(range(-40, 41))
    assert days["christmas"].isna().all()


def test_workday_between_a_holiday_and_a_weekend_is_a_bridge_day():
    days = Calendar.from_region("DE").get_day_table(date(2024, 4, 28), date(2024, 5, 31))
    assert list(days.index[days["bridge"]].strftime("%m-%d")) == ["05-10"]


def test_regional_holiday_applies_only_to_its_subdivision():
    assert get_day_row("us-ma", "2006-04-17")["name"] == "Patriots' Day"
    assert get_day_row("US-NY", "2006-04-17")["name"] == ""


@pytest.mark.parametrize(
    ("region", "day", "category"),
    [
        ("BR", "2024-02-13", "optional"),
        ("HK", "2024-03-29", "optional"),
        ("JP", "2024-01-02", "bank"),
        ("ID", "2024-04-08", "government"),
        ("SE", "2024-04-30", "half_day"),
        ("DE-BY", "2024-08-15", "community"),
        ("US-MA", "2006-04-17", "regional"),
        ("US-TX", "2024-08-27", "regional"),
        ("US", "2024-02-14", ""),
    ],
)
def test_optional_holiday_is_a_workday_with_a_category(region, day, category):
    row = get_day_row(region, day)
    assert row[["workday", "holiday", "optional"]].tolist() == [True, False, category]


@pytest.mark.parametrize(
    ("region", "day"),
    [
        ("SE", "2024-06-21"),
        ("SE", "2024-12-24"),
        ("US-MA", "2004-12-24"),
        ("US-MA", "2004-12-31"),
        ("DE-BY", "2024-05-30"),
        ("AU-VIC", "2024-11-05"),
    ],
)
def test_general_day_off_is_a_full_holiday(region, day):
    assert get_day_row(region, day)[["holiday", "optional"]].tolist() == [True, ""]


@pytest.mark.parametrize(
    ("region", "day", "name", "is_moved"),
    [
        ("JP", "2024-02-12", "Foundation Day", True),
        ("KR", "2024-05-06", "Children's Day", True),
        ("TH", "2024-02-26", "Makha Bucha", True),
        ("NL", "2025-04-26", "King's Day", False),
    ],
)
def test_substitute_day_has_the_name_of_its_holiday(region, day, name, is_moved):
    assert get_day_row(region, day)[["holiday", "moved", "name"]].tolist() == [True, is_moved, name]


@pytest.mark.parametrize(
    ("region", "year", "expected_categories"),
    [
        ("LK", 2090, ["public"]),
        ("NP", 2090, ["public"]),
        ("ID", 2090, ["government"]),
        ("DE", 1980, ["public"]),
        ("DE", 2090, []),
        ("ID", 2024, []),
    ],
)
def test_year_that_the_package_does_not_cover_is_reported(region, year, expected_categories):
    messages = Calendar.from_region(region).get_messages(date(year, 3, 1), date(year, 3, 2))
    texts = [message.render() for message in messages if message.code == "calendar.uncovered_year"]
    assert len(texts) == len(expected_categories)
    for text, category in zip(texts, expected_categories, strict=True):
        assert f"{year} in {region} (category {category})" in text


@pytest.mark.parametrize(
    ("key", "expected_country"),
    [
        ("Asia/Shanghai", "CN"),
        ("Europe/Oslo", "NO"),
        ("Asia/Calcutta", "IN"),
        ("US/Eastern", "US"),
        ("UTC", None),
        ("CET", None),
        ("Etc/GMT-8", None),
    ],
)
def test_country_is_inferred_from_a_time_zone_that_names_one(key, expected_country):
    assert Calendar.from_region(None, timezone=ZoneInfo(key)).country == expected_country


@pytest.mark.parametrize(("region", "expected_region"), [("AT-9", "AT-9"), ("none", "")])
def test_inferred_country_never_replaces_a_given_one(region, expected_region):
    zone = ZoneInfo("Europe/Berlin")
    given, inferred = (Calendar.from_region(code, timezone=zone) for code in (region, None))
    for calendar in (given, inferred.merge_over(given), given.merge_over(inferred)):
        assert calendar.region == expected_region
        assert calendar.get_messages(date(2024, 1, 1), date(2024, 1, 1)) == []
    assert inferred.merge_over(Calendar()).region == "DE"


def test_weekend_days_depend_on_the_country():
    assert not get_day_row("SA", "2024-01-12")["workday"]
    assert get_day_row("SA", "2024-01-14")["workday"]
    assert not get_day_row("SE", "2024-01-14")["holiday"]


def test_calendar_without_a_country_has_no_holidays_and_reports_it():
    assert get_day_row(None, "2024-12-25")["workday"]
    (message,) = Calendar().get_messages(date(2024, 1, 1), date(2024, 1, 1))
    assert "holidays are ignored" in message.render()


@pytest.mark.parametrize(
    ("region", "expected_error"),
    [("Narnia", "ISO code"), ("US-XX", "MA, "), ("ECB", "ISO"), ("SG-XX", "no subdivisions")],
)
def test_unknown_region_is_rejected(region, expected_error):
    with pytest.raises(la.InputError, match=expected_error):
        Calendar.from_region(region)


def test_user_calendar_overrides_both_holidays_and_workdays():
    calendar = read_user_calendar(
        ("2014-01-26", "holiday", "Shutdown"),
        ("2014-01-31", " Workday", None),
        ("2014-03-02", "workday", None),
    )
    assert get_day_row(calendar, "2014-01-26")[["workday", "name"]].tolist() == [False, "Shutdown"]
    assert get_day_row(calendar, "2014-01-31")[["workday", "holiday"]].tolist() == [True, False]
    assert get_day_row(calendar, "2014-03-02")["makeup"]


@pytest.mark.parametrize(
    ("rows", "expected_error"),
    [
        ([("2014-01-26", "off", "")], "row 0: .*'off'"),
        ([("2014-01-26", "holiday", ""), ("2014-01-26", "workday", "")], "both"),
    ],
)
def test_invalid_user_calendar_is_rejected(rows, expected_error):
    with pytest.raises(la.InputError, match=expected_error):
        read_user_calendar(*rows)


def test_year_with_unknown_makeup_days_is_reported_unless_the_user_lists_them():
    china, future_dates = Calendar.from_region("CN"), (date(2060, 1, 5), date(2060, 1, 6))
    assert "2060 in CN are not yet known" in china.get_messages(*future_dates)[0].render()
    assert read_user_calendar(("2060-02-01", "workday", "")).get_messages(*future_dates) == []
    assert china.get_messages(date(2014, 1, 1), date(2015, 1, 1)) == []
    assert Calendar.from_region("DE-BY").get_messages(*future_dates) == []


def test_country_with_subdivisions_suggests_one():
    (message,) = Calendar.from_region("GB").get_messages(date(2024, 1, 1), date(2024, 1, 1))
    assert "--country GB-ENG" in message.render(Interface.CLI)
