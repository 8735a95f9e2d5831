"""The FastAPI server: the upload page and the JSON API, on the public functions."""
