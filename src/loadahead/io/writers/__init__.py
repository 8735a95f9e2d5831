"""Output table layouts, file formats and atomic writes."""
