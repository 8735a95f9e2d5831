"""Chronos as a member of `auto`. The model is stubbed, so PyTorch is not needed."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_load_table, mask_load_from

import loadahead as la
from loadahead.models.ensemble import chronos_member
from loadahead.models.pretrained.chronos import Chronos

pytestmark = pytest.mark.usefixtures("reduce_training_steps")

FORECAST_DAY = pd.Timestamp("2024-02-14")
SETTINGS = {"chronos": "on"}
WEEK = pd.Timedelta(days=7)
LOAD_PER_DEGREE = -1.5


@pytest.fixture
def chronos_tasks(monkeypatch):
    """Stub Chronos with the temperature-adjusted load of last week, and record its tasks."""
    tasks = []

    def predict_from_last_week(model, history, task):
        tasks.append(task)
        temperature, earlier_temperature = (
            history.weather(times)["temperature"].to_numpy()
            for times in (task.times, task.times - WEEK)
        )
        earlier_load = history.load.reindex(task.times - WEEK).to_numpy()
        return (earlier_load + LOAD_PER_DEGREE * (temperature - earlier_temperature))[:, None]

    monkeypatch.setattr(chronos_member, "load_pipeline", lambda checkpoint: None)
    monkeypatch.setattr(Chronos, "predict", predict_from_last_week)
    return tasks


@pytest.mark.usefixtures("chronos_tasks")
def test_explain_attributes_a_temperature_change_to_weather_only():
    table = mask_load_from(make_load_table(), FORECAST_DAY)
    colder_table = table.assign(temperature=table["temperature"] - 4 * table["load"].isna())
    mild, cold = (
        la.forecast(rows, settings=SETTINGS).explain(reference="2024-02-07")
        for rows in (table, colder_table)
    )
    assert (cold.weights["chronos"] > 0.1).all()
    change = cold.table.set_index("time") - mild.table.set_index("time")
    assert change["forecast"].mean() > 1
    np.testing.assert_allclose(change["level"], 0, atol=1e-6)
    np.testing.assert_allclose(change["weather"], change["forecast"], atol=1e-6)


def test_forecast_with_several_lead_segments_calls_chronos_once_per_origin(chronos_tasks):
    la.forecast(make_load_table(), as_of="2024-02-14 10:00", settings=SETTINGS)
    assert len(chronos_tasks) == len(set(chronos_tasks)) == chronos_member.BACKTEST_DAYS + 1
