"""Detection of the tables, headers and data rows in a grid of cells."""
