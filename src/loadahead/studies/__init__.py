"""Replications of three papers' experiments on the user's data."""
