"""Use cases: ingest, forecast and backtest, mapped over the series of a fleet."""
