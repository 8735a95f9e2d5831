"""Reading weather and other covariates, with their cells, clocks and stations."""
