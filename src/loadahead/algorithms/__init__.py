"""Numerical methods on NumPy arrays, independent of tables and timestamps."""
