"""The data model: load series with their time grid, calendar, covariates and cleaning."""
