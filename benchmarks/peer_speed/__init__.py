"""End-to-end run time of loadahead and of other forecasting libraries. See `__main__.py`."""
