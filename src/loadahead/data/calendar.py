"""Day types: workdays, weekends, holidays and their breaks, bridge days and make-up workdays."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date, tzinfo
from functools import lru_cache
from typing import Self

import holidays
import numpy as np
import pandas as pd

from loadahead.arrays import Floats
from loadahead.data.public_holidays import (
    PUBLIC,
    SUBSTITUTE_DAY_NAME,
    Holiday,
    find_uncovered_categories,
    list_holidays,
    load_holidays,
)
from loadahead.data.timezones import find_timezone_country
from loadahead.errors import InputError, format_suggestions
from loadahead.messages import Message, Severity

SPRING_FESTIVAL_COUNTRIES = frozenset({"CN", "HK", "KR", "MO", "MY", "SG", "TW", "VN"})
# These countries set make-up workdays by a yearly decree, so no rule predicts them.
DECREE_COUNTRIES = frozenset({"BY", "CN", "HU", "RU", "UZ", "VN"})
# The region that selects no public holidays.
NO_REGION = "NONE"
DEFAULT_HOLIDAY_NAME = "Holiday"
# With this many holidays in a year, the user's calendar covers a year that the package lacks.
MIN_LISTED_HOLIDAY_COUNT = 5


@dataclass(frozen=True)
class CalendarOverride:
    """One row of a user's calendar file. It makes `day` a holiday if `holiday`, else a workday."""

    day: date
    holiday: bool
    name: str = ""


@dataclass(frozen=True)
class Calendar:
    """The public holidays of a region, with the user's overrides.

    Attributes:
        country: An ISO 3166-1 code. Without public holidays, it is "" if the user chose that, and
            None if no country was given.
        subdivision: A subdivision code of the `holidays` package, or None for national holidays.
        overrides: Days that take precedence over the `holidays` package.
        is_country_inferred: Whether `country` is that of the time zone, and was not given.
    """

    country: str | None = None
    subdivision: str | None = None
    overrides: tuple[CalendarOverride, ...] = ()
    is_country_inferred: bool = field(default=False, compare=False, repr=False)

    @classmethod
    def from_region(
        cls,
        region: str | None,
        overrides: tuple[CalendarOverride, ...] = (),
        timezone: tzinfo | None = None,
    ) -> Self:
        """Build the calendar of a `region` such as `CN` or `US-MA`. "none" gives weekends only.

        If `region` is None, the country is that of `timezone`, if it has one with known holidays.
        """
        if region is None:
            inferred = find_timezone_country(timezone)
            if inferred not in {code for _, code, *_ in holidays.registry.COUNTRIES.values()}:
                return cls(overrides=overrides)
            return cls(inferred, None, overrides, is_country_inferred=True)
        country, _, subdivision = str(region).strip().upper().partition("-")
        if country == NO_REGION and not subdivision:
            return cls("", None, overrides)
        try:
            public_holidays = holidays.country_holidays(country)
        except NotImplementedError, TypeError:
            public_holidays = None
        # Financial market calendars such as "ECB" have no `country`.
        if public_holidays is None or not hasattr(public_holidays, "country"):
            codes_by_name = {name: code for name, code, *_ in holidays.registry.COUNTRIES.values()}
            suggestion = format_suggestions(region, codes_by_name)
            raise InputError(
                Message("data.calendar.unknown_country", region=str(region), suggestion=suggestion)
            )
        subdivisions = {name.upper(): name for name in public_holidays.subdivisions}
        if subdivision and not subdivisions:
            raise InputError(
                Message("data.calendar.no_subdivisions", region=str(region), country=country)
            )
        if subdivision and subdivision not in subdivisions:
            raise InputError(
                Message(
                    "data.calendar.unknown_subdivision",
                    region=str(region),
                    country=country,
                    subdivisions=tuple(subdivisions.values()),
                )
            )
        return cls(public_holidays.country, subdivisions.get(subdivision), overrides)

    @property
    def region(self) -> str:
        """The region code, such as `US-MA`, or "" without a country."""
        return "-".join(filter(None, [self.country, self.subdivision]))

    def merge_over(self, older: Calendar) -> Calendar:
        """Return this calendar, with the region or the overrides of `older` if it has none.

        An inferred country never replaces the region of `older`, or its choice of none.
        """
        is_given = self.country is not None and not self.is_country_inferred
        source = self if is_given or older.country is None else older
        return replace(source, overrides=self.overrides or older.overrides)

    def find_custom_holidays(self) -> dict[date, str]:
        """Return the name of each holiday in `overrides` that the `holidays` package does not know.

        The package knows a holiday if it has a public holiday on that date, or one of that name.
        """
        return dict(_find_custom_holidays(self))

    def get_day_table(self, first_date: date, last_date: date) -> pd.DataFrame:
        """Return one row for each date from `first_date` to `last_date`, inclusive.

        Columns:
            workday: Whether it is a working day, on any day of the week.
            weekend: Whether its day of the week is in the country's weekend.
            holiday: Whether it is a named day off.
            moved: Whether it is a day off for a holiday on another date. Industry observes such
                days less strictly.
            optional: Its category, such as "bank", if it is an optional holiday: a workday on which
                only part of the economy closes. Otherwise "".
            makeup: Whether it is a working day on a weekend.
            bridge: Whether it is a single workday between a holiday and another day off.
            break_days: The length of the holiday break that contains it, or 0. A holiday break is
                a run of days off that includes a holiday.
            break_day: Its 1-based index in that break, or 0.
            name: The name of the holiday, which also applies to the rest of its break, or of the
                optional holiday.
            spring_festival, christmas: Days since the nearest one, negative before it. NaN if the
                country does not observe it.
        """
        # One year of margin on each side makes breaks and distances independent of the date range.
        table = _build_day_table(self, first_date.year - 1, last_date.year + 1)
        # Threads share the cached table, and pandas' lookup by label is not thread-safe.
        origin = date(first_date.year - 1, 1, 1).toordinal()
        return table.iloc[first_date.toordinal() - origin : last_date.toordinal() - origin + 1]

    def get_messages(self, first_date: date, last_date: date) -> list[Message]:
        """Report the holiday information that is missing from `first_date` to `last_date`."""
        if not self.country:
            is_missing = self.country is None and not self.overrides
            return [Message("data.calendar.no_country", Severity.WARNING)] if is_missing else []
        messages = [
            Message(
                "data.calendar.unknown_makeup_days",
                Severity.WARNING,
                year=year,
                country=self.country,
            )
            for year in self._find_years_without_decree(first_date.year, last_date.year)
        ]
        if self.is_country_inferred:
            messages.insert(0, Message("calendar.country_from_timezone", country=self.country))
        holiday_counts = Counter(row.day.year for row in self.overrides if row.holiday)
        messages += [
            Message(
                "calendar.uncovered_year",
                Severity.WARNING,
                year=year,
                country=self.country,
                categories=categories,
            )
            for year in range(first_date.year, last_date.year + 1)
            if holiday_counts[year] < MIN_LISTED_HOLIDAY_COUNT
            and (categories := find_uncovered_categories(self.country, self.subdivision, year))
        ]
        subdivisions = load_holidays(self.country, None, ()).subdivisions
        if subdivisions and not self.subdivision:
            messages.append(
                Message(
                    "data.calendar.national_holidays_only",
                    country=self.country,
                    example=f"{self.country}-{subdivisions[0]}",
                )
            )
        return messages

    def _find_years_without_decree(self, first_year: int, last_year: int) -> list[int]:
        """List the years whose make-up workdays neither `holidays` nor the overrides give."""
        if self.country not in DECREE_COUNTRIES:
            return []
        # A year may have no make-up workdays, so later years are searched for a decree too.
        years = range(first_year, last_year + 6)
        makeup_days = load_holidays(self.country, self.subdivision, years).weekend_workdays
        last_decree_year = max((day.year for day in makeup_days), default=0)
        overridden_years = {row.day.year for row in self.overrides if not row.holiday}
        return [
            year
            for year in range(first_year, last_year + 1)
            if year > last_decree_year and year not in overridden_years
        ]


@lru_cache(maxsize=16)
def _build_day_table(calendar: Calendar, first_year: int, last_year: int) -> pd.DataFrame:
    """Build the table of `Calendar.get_day_table` for whole years."""
    years = range(first_year, last_year + 1)
    public_holidays = load_holidays(calendar.country, calendar.subdivision, years)
    index = pd.date_range(date(first_year, 1, 1), date(last_year, 12, 31), name="date")
    holidays_by_date = list_holidays(calendar.country, calendar.subdivision, years)
    forced_workdays = set(public_holidays.weekend_workdays)
    for override in calendar.overrides:
        listed = holidays_by_date.pop(override.day, None)
        if not override.holiday:
            forced_workdays.add(override.day)
            continue
        holiday = listed or Holiday(DEFAULT_HOLIDAY_NAME)
        holidays_by_date[override.day] = holiday._replace(
            name=override.name or holiday.name, category=PUBLIC
        )
        forced_workdays.discard(override.day)
    names_by_date = {
        day: row.name for day, row in holidays_by_date.items() if row.category == PUBLIC
    }
    rows = [holidays_by_date.get(day, Holiday("")) for day in index.date]

    is_weekend = np.array([public_holidays.is_weekend(day) for day in index.date])
    is_forced_workday = np.array([day in forced_workdays for day in index.date])
    names = pd.Series([names_by_date.get(day) for day in index.date], index, dtype="str")
    names = names.mask(is_forced_workday)
    is_holiday = names.notna().to_numpy()
    is_day_off = (is_weekend | is_holiday) & ~is_forced_workday
    is_between_days_off = np.roll(is_day_off, 1) & np.roll(is_day_off, -1)
    is_beside_holiday = np.roll(is_holiday, 1) | np.roll(is_holiday, -1)

    # A run is a maximal sequence of workdays or of days off.
    run_ids = np.cumsum(is_day_off != np.roll(is_day_off, 1))
    is_in_break = np.bincount(run_ids, is_holiday)[run_ids] > 0
    day_in_run = np.arange(len(run_ids)) - np.searchsorted(run_ids, run_ids) + 1
    specific_names = names.mask(names == SUBSTITUTE_DAY_NAME)
    break_names = specific_names.groupby(run_ids).transform("first")

    optional_names = pd.Series([row.name for row in rows], index, dtype="str")
    is_optional = ~is_day_off & np.array([row.category != PUBLIC for row in rows])

    christmas_dates = [day for year in years if (day := date(year, 12, 25)) in names_by_date]
    has_spring_festival = calendar.country in SPRING_FESTIVAL_COUNTRIES
    spring_festival_dates = _list_spring_festivals(years) if has_spring_festival else []
    columns = {
        "workday": ~is_day_off,
        "weekend": is_weekend,
        "holiday": is_holiday,
        "moved": is_holiday & np.array([row.is_substitute for row in rows]),
        "optional": np.where(is_optional, [row.category for row in rows], ""),
        "makeup": is_weekend & ~is_day_off,
        "bridge": ~is_day_off & ~is_weekend & is_between_days_off & is_beside_holiday,
        "break_days": np.where(is_in_break, np.bincount(run_ids)[run_ids], 0),
        "break_day": np.where(is_in_break, day_in_run, 0),
        "name": specific_names.fillna(break_names)
        .fillna(names)
        .fillna("")
        .mask(is_optional, optional_names),
        "spring_festival": _count_days_since_nearest(index, spring_festival_dates),
        "christmas": _count_days_since_nearest(index, christmas_dates),
    }
    return pd.DataFrame(columns, index)


@lru_cache(maxsize=16)
def _find_custom_holidays(calendar: Calendar) -> dict[date, str]:
    """Compute the result of `Calendar.find_custom_holidays`."""
    dates = [override.day for override in calendar.overrides if override.holiday]
    if not dates:
        return {}
    years = range(min(dates).year, max(dates).year + 1)
    listed = list_holidays(calendar.country, calendar.subdivision, years)
    public_names = {day: row.name for day, row in listed.items() if row.category == PUBLIC}
    known_names = set(public_names.values())
    names = _build_day_table(calendar, years[0], years[-1])["name"].to_numpy()
    origin = date(years[0], 1, 1)
    return {
        day: name
        for day in dates
        if day not in public_names and (name := names[(day - origin).days]) not in known_names
    }


def _list_spring_festivals(years: range) -> list[date]:
    """List the first day of the Spring Festival (Lunar New Year) in each of `years`."""
    china_holidays = holidays.country_holidays("CN", years=years, language="en_US")
    dates = china_holidays.get_named("Chinese New Year (Spring Festival)", lookup="exact")
    return list({day.year: day for day in sorted(dates, reverse=True)}.values())


def _count_days_since_nearest(index: pd.DatetimeIndex, event_dates: list[date]) -> Floats:
    """Return the signed days from the nearest of `event_dates` to each date, or NaN if none."""
    if not event_dates:
        return np.full(len(index), np.nan)
    differences = index.to_numpy("datetime64[D]")[:, None] - np.array(event_dates, "datetime64[D]")
    elapsed_days = differences.astype(float)
    return elapsed_days[np.arange(len(index)), np.abs(elapsed_days).argmin(axis=1)]
