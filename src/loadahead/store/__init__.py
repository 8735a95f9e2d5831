"""The store: a directory that persists readings, fitted models and every issued forecast."""
