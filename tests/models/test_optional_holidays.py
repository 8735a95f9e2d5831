"""The effects of optional holidays and of a user's own holidays are learned from the history."""

from datetime import date

import pandas as pd
import pytest
from helpers import make_load_table

import loadahead as la
from loadahead.data.calendar import Calendar


def compute_energy_errors(table, first_day, last_day, **read_options):
    """Return each day's relative error in energy, in a backtest of the `linear` model."""
    history = la.read(table, **read_options)
    rows = la.backtest(history, model="linear", start=first_day, end=last_day).table
    energies = rows.groupby(rows["time"].dt.date)[["forecast", "actual"]].sum()
    return energies["forecast"] / energies["actual"] - 1


@pytest.mark.parametrize("load_factor", [0.75, 1])
def test_optional_holiday_has_the_effect_that_the_history_shows(load_factor):
    table = make_load_table("2022-01-03", 775)
    calendar = Calendar.from_region("BR").get_day_table(date(2022, 1, 1), date(2024, 3, 1))
    days = calendar.loc[table["time"].dt.normalize()].set_axis(table.index)
    table.loc[days["holiday"] & ~days["weekend"], "load"] *= 0.75
    table.loc[days["optional"] != "", "load"] *= load_factor
    # Carnival, Ash Wednesday and the next workday.
    errors = compute_energy_errors(table, "2024-02-12", "2024-02-15", country="BR")
    assert errors.abs().max() < 0.07


def test_custom_holiday_is_learned_from_its_earlier_occurrences():
    table = make_load_table("2024-01-08", 150)
    days = pd.to_datetime(["2024-03-06", "2024-04-10", "2024-05-15", "2024-06-04"])
    table.loc[table["time"].dt.normalize().isin(days), "load"] *= 0.95
    calendar = pd.DataFrame({"date": days, "type": "holiday", "name": "Plant shutdown"})
    errors = compute_energy_errors(table, "2024-06-04", "2024-06-04", calendar=calendar)
    assert errors.abs().max() < 0.05
