"""Thread map, process pool and Dask executor."""
