"""Random load and weather, alone or mixed with real series. Arrays have shape (days, 24)."""
