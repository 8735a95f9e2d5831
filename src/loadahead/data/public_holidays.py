"""The holidays of a region according to the `holidays` package, and the years that it covers."""

import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from statistics import median_low
from typing import NamedTuple

import holidays

PUBLIC, HALF_DAY, REGIONAL, COMMUNITY = "public", "half_day", "regional", "community"
OPTIONAL_CATEGORIES = ("government", "bank", "optional", REGIONAL, COMMUNITY, HALF_DAY)
"""The kinds of optional holiday: a workday on which only part of the economy closes.

A date in several categories gets the first. `COMMUNITY` pools the package's categories for one
religion or ethnic group.
"""
# "de_facto" days are treated as public holidays by law, as are Sweden's three Eves.
FULL_CATEGORIES = frozenset({PUBLIC, "de_facto"})
# Commemorations on which business is as usual, and school vacations.
IGNORED_CATEGORIES = frozenset({"workday", "unofficial", "armed_forces", "school"})
# In these countries a subdivision's list is that of its own public offices. Business follows the
# national list, so the subdivision's other days are `REGIONAL`.
NATIONAL_LIST_COUNTRIES = frozenset({"US"})

# The name that the package gives to a day off in exchange for a make-up workday.
SUBSTITUTE_DAY_NAME = "Day off"
SUBSTITUTE_PATTERN = re.compile(r"\((observed|substituted)")
NAME_QUALIFIER_PATTERN = re.compile(
    r" \((observed|estimated|substitute|in lieu)[^)]*\)|^Alternative holiday for "
)
# As in "Christmas Eve (from 2pm)".
START_TIME_PATTERN = re.compile(r"\(from \d")

# Every supported version of the package covers these years, so later years are compared with them.
REFERENCE_YEARS = range(2022, 2026)
# A later year is incomplete with less than this fraction of their median number of holiday names.
MIN_NAME_FRACTION = 0.65
# A category with fewer names than this varies too much for that comparison.
MIN_REFERENCE_NAME_COUNT = 3


class Holiday(NamedTuple):
    """A holiday on one date.

    Attributes:
        name: The English name, or `SUBSTITUTE_DAY_NAME` for a substitute day that names no holiday.
        category: `PUBLIC`, or one of `OPTIONAL_CATEGORIES`.
        is_substitute: Whether it is a day off for a public holiday on another date.
    """

    name: str
    category: str = PUBLIC
    is_substitute: bool = False


def load_holidays(
    country: str | None,
    subdivision: str | None,
    years: Iterable[int],
    category: str = PUBLIC,
    observed: bool = True,
) -> holidays.HolidayBase:
    """Return the package's holidays in one `category`, with English names; none without a country.

    Substitute days are omitted unless `observed`.
    """
    if not country:
        return holidays.HolidayBase()
    return holidays.country_holidays(
        country, subdivision, years, observed=observed, language="en_US", categories=category
    )


def list_holidays(
    country: str | None, subdivision: str | None, years: range
) -> dict[date, Holiday]:
    """Return the public and optional holidays in `years`, by date."""
    has_national_list = country in NATIONAL_LIST_COUNTRIES
    holidays_by_date = _list_public_holidays(
        country, None if has_national_list else subdivision, years
    )
    candidates = [
        (day, _classify_holiday(name, category))
        for category in _list_categories(country)
        if category != PUBLIC or has_national_list
        for day, name in load_holidays(country, subdivision, years, category).items()
    ]
    priorities = (PUBLIC, *OPTIONAL_CATEGORIES)
    for day, holiday in sorted(candidates, key=lambda item: priorities.index(item[1].category)):
        holidays_by_date.setdefault(day, holiday)
    return holidays_by_date


@lru_cache(maxsize=256)
def find_uncovered_categories(country: str, subdivision: str | None, year: int) -> tuple[str, ...]:
    """Return the package's categories whose holidays in `year` it lacks, wholly or in large part.

    Dates that depend on a yearly decree or on a lunar table end before the package's last year.
    """
    supported = load_holidays(country, subdivision, ())
    if not supported.start_year <= year <= supported.end_year:
        return (PUBLIC,)
    if year <= REFERENCE_YEARS[-1]:
        return ()

    def is_uncovered(category: str) -> bool:
        name_count, *reference_counts = (
            len(
                set(
                    map(
                        _normalize_name, load_holidays(country, subdivision, [y], category).values()
                    )
                )
            )
            for y in (year, *REFERENCE_YEARS)
        )
        typical = median_low(reference_counts)
        return typical >= MIN_REFERENCE_NAME_COUNT and name_count < MIN_NAME_FRACTION * typical

    return tuple(filter(is_uncovered, _list_categories(country)))


def _list_categories(country: str | None) -> list[str]:
    """List the package's categories for `country`, without `IGNORED_CATEGORIES`."""
    return sorted(set(load_holidays(country, None, ()).supported_categories) - IGNORED_CATEGORIES)


def _list_public_holidays(
    country: str | None, subdivision: str | None, years: range
) -> dict[date, Holiday]:
    """Return the package's `PUBLIC` category, with its substitute days identified.

    Their wording differs by country, so they are found as the dates that `observed` adds.
    """
    observed = dict(load_holidays(country, subdivision, years))
    nominal = dict(load_holidays(country, subdivision, years, observed=False))
    nominal_names = {
        _normalize_name(part) for name in nominal.values() for part in name.split("; ")
    }
    # A holiday that leaves its nominal date is rescheduled, and has no substitute day.
    rescheduled = {(day.year, name) for day, name in nominal.items() if day not in observed}
    holidays_by_date = {}
    for day, full_name in observed.items():
        name = _normalize_name(full_name)
        is_added = day not in nominal and (day.year, full_name) not in rescheduled
        is_substitute = is_added or all(map(SUBSTITUTE_PATTERN.search, full_name.split("; ")))
        if is_added and name not in nominal_names:
            name = SUBSTITUTE_DAY_NAME
        # Swedish law counts every Sunday as a holiday.
        if name != "Sunday":
            holidays_by_date[day] = Holiday(name, PUBLIC, is_substitute)
    return holidays_by_date


def _classify_holiday(name: str, package_category: str) -> Holiday:
    """Build the `Holiday` for a date that is not in the list of `_list_public_holidays`."""
    if package_category == PUBLIC:
        category = REGIONAL
    elif package_category in FULL_CATEGORIES:
        category = PUBLIC
    elif START_TIME_PATTERN.search(name):
        category = HALF_DAY
    else:
        category = package_category if package_category in OPTIONAL_CATEGORIES else COMMUNITY
    return Holiday(_normalize_name(name), category)


def _normalize_name(name: str) -> str:
    """Return the first of a date's holiday names, without a qualifier such as "(observed)"."""
    return NAME_QUALIFIER_PATTERN.sub("", name.split("; ")[0])
