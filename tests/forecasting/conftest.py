from types import SimpleNamespace

import pandas as pd
import pytest

from loadahead.forecasting import schedule


@pytest.fixture
def set_wall_clock(monkeypatch):
    """Return a function that sets the current time that forecasts see, given in `timezone`."""

    def set_time(time, timezone="Europe/Berlin"):
        epoch_seconds = pd.Timestamp(time, tz=timezone).timestamp()
        monkeypatch.setattr(schedule, "time", SimpleNamespace(time=lambda: epoch_seconds))

    return set_time
