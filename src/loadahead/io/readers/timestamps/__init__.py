"""Detection, parsing and localization of a table's timestamps.

`local_seconds` count from 1970-01-01 00:00 on the local clock, and `epoch_seconds` from the same
time in UTC. UTC offsets are in seconds, and equal `local_seconds - epoch_seconds`.
"""
