"""Derived views of a history or a forecast: data quality, load profile, risk and attribution."""
