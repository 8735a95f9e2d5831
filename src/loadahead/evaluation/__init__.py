"""Metrics, backtest tables and model comparison."""
