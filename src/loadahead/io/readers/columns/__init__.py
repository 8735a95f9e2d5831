"""Detection of the role of each column: load, tariff, series name or covariate."""
