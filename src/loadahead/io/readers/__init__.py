"""Readers for load, weather, calendar and forecast tables.

A file passes through these stages:

1. `formats` detects its type, and reads it into a `CellGrid` of text.
2. `layout` finds its tables and their column names, and produces a `SourceTable` for each.
3. `timestamps` parses the time of each row and produces a `TimestampedTable`.
4. `columns` assigns roles to the columns and splits the rows into `SeriesSlice`s.
5. `load` and `weather` join the slices of each series, which `reader` assembles.
"""
