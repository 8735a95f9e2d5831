"""Feature construction: lagged load, calendar and weather for each block of a forecast."""
