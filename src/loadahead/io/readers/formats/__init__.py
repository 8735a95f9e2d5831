"""Opening a file of any supported format as tables, within the size limits."""
