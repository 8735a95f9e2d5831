"""Accuracy of other forecasting libraries and of `auto` on the same data. See `__main__.py`."""
